"""Draws bar charts, line charts and histograms."""

import math
from collections import Counter
from decimal import Decimal
from functools import cache
from pathlib import Path

from figures import Groups, plain, short
from PIL import Image, ImageDraw, ImageFont

# Drawn at twice the size and scaled down, since Pillow doesn't smooth lines.
_SCALE = 2
_WIDTH, _HEIGHT, _MARGIN, _TOP = 1200, 720, 48, 130
_INK, _FAINT, _GRID, _BLUE, _RED = "#1f2937", "#6b7280", "#e5e7eb", "#2f6fde", "#d9534f"
_MOST_BARS = 15
_FONT_FOLDERS = ("/usr/share/fonts", "/usr/local/share/fonts", "/System/Library/Fonts")
_FONT_NAMES = (
    *("DejaVuSans.ttf", "NotoSans-Regular.ttf", "LiberationSans-Regular.ttf", "Arial Unicode.ttf"),
    *("NotoSansCJK*-Regular.*", "wqy-*", "DroidSansFallback*", "NotoSans*-Regular.ttf"),
)
Font = ImageFont.FreeTypeFont | ImageFont.ImageFont


class Chart:
    def __init__(self, title: str, source: str) -> None:
        self._image = Image.new("RGB", (_WIDTH * _SCALE, _HEIGHT * _SCALE), "white")
        self._draw = ImageDraw.Draw(self._image)
        self.lacks_letters = False
        self._text(_MARGIN, 52, self._fitted(title, _WIDTH - 2 * _MARGIN, 30), "lm", 30, _INK)
        self._text(_MARGIN, 90, short(source, 90), "lm")

    def save(self, path: str) -> None:
        self._image.reduce(_SCALE).save(path)

    def bars(self, groups: Groups) -> None:
        shown = list(groups.values.items())[:_MOST_BARS]
        if len(groups.values) > len(shown):
            more = f"The first {len(shown)} of {len(groups.values):,}"
            self._text(_WIDTH - _MARGIN, _HEIGHT - 26, more, "rm")
        names = [self._fitted(name, 320) for name, _ in shown]
        numbers = [float(value) for _, value in shown]
        low, high = min(0, *numbers), max(0, *numbers)
        left = _MARGIN + max(map(self._width, names)) + 16
        room = _WIDTH - _MARGIN - left - max(self._width(_figure(n)) for n in numbers) - 12
        scale = room / (high - low or 1)
        step = min((_HEIGHT - _TOP - _MARGIN) / len(shown), 110)
        zero = left - low * scale
        for at, (name, number) in enumerate(zip(names, numbers, strict=True)):
            y, end = _TOP + (at + 0.5) * step, zero + number * scale
            self._box(zero, y - step * 0.34, end, y + step * 0.34, _RED if number < 0 else _BLUE)
            self._text(left - 16, y, name, "rm", colour=_INK)
            self._text(max(zero, end) + 10, y, _figure(number), "lm")
        self._line([(zero, _TOP), (zero, _TOP + step * len(shown))], _FAINT, 1)

    def line(self, groups: Groups, positions: list[int]) -> None:
        numbers = [float(value) for value in groups.values.values()][: len(positions)]
        left, ys = self._axis(numbers)
        scale = (_WIDTH - _MARGIN - left - 110) / (positions[-1] - positions[0])
        xs = [left + 55 + (position - positions[0]) * scale for position in positions]
        self._line(list(zip(xs, ys, strict=True)), _BLUE, 3)
        for x, y in zip(xs, ys, strict=True) if len(xs) <= 62 else ():
            self._draw.ellipse([v * _SCALE for v in (x - 5, y - 5, x + 5, y + 5)], _BLUE)
        self._along(xs, list(groups.values))

    def histogram(self, values: list[Decimal]) -> None:
        edges = _ticks(float(min(values)), float(max(values)), min(20, len(values) // 3 + 3))
        start, step = Decimal(str(edges[0])), Decimal(str(edges[1])) - Decimal(str(edges[0]))
        bins = len(edges) - 1
        counts = Counter(min(int((value - start) / step), bins - 1) for value in values)
        left, (base, *ys) = self._axis([0, *(counts[at] for at in range(bins))], whole=True)
        xs = [left + 30 + at * (_WIDTH - _MARGIN - left - 60) / bins for at in range(bins + 1)]
        for at in counts:
            self._box(xs[at] + 1, ys[at], xs[at + 1] - 1, base, _BLUE)
        self._along(xs, [_figure(edge) for edge in edges])

    def _axis(self, numbers: list[float], whole: bool = False) -> tuple[float, list[float]]:
        """Draws the grid. Returns its left edge, and the height of each number on it."""
        ticks = _ticks(min(0, *numbers), max(5 if whole else 0, *numbers), 6)
        left = _MARGIN + max(self._width(_figure(tick)) for tick in ticks) + 12
        bottom = _HEIGHT - _MARGIN - 30
        scale = (bottom - _TOP - 10) / (ticks[-1] - ticks[0])
        for tick in ticks:
            y = bottom - (tick - ticks[0]) * scale
            self._line([(left, y), (_WIDTH - _MARGIN, y)], _GRID if tick else _FAINT, 1)
            self._text(left - 12, y, _figure(tick), "rm")
        return left, [bottom - (number - ticks[0]) * scale for number in numbers]

    def _along(self, xs: list[float], names: list[str]) -> None:
        free = 0.0
        for x, name in zip(xs, names, strict=False):
            if x - self._width(name) / 2 >= free:
                self._text(x, _HEIGHT - _MARGIN - 6, name, "mm")
                free = x + self._width(name) / 2 + 28

    def _fitted(self, text: str, width: float, size: int = 18) -> str:
        text = short(text, 120)
        while self._width(text, size) > width:
            text = short(text, len(text) - 1)
        return text

    def _width(self, text: str, size: int = 18) -> float:
        return _font(text, size).getlength(text) / _SCALE

    def _text(
        self, x: float, y: float, text: str, anchor: str, size: int = 18, colour: str = _FAINT
    ) -> None:
        font = _font(text, size)
        self.lacks_letters |= not _covers(font, text)
        self._draw.text((x * _SCALE, y * _SCALE), text, colour, font, anchor)

    def _box(self, x0: float, y0: float, x1: float, y1: float, colour: str) -> None:
        corners = (min(x0, x1), y0, max(x0, x1), y1)
        self._draw.rectangle([value * _SCALE for value in corners], colour)

    def _line(self, points: list[tuple[float, float]], colour: str, width: int) -> None:
        scaled = [(x * _SCALE, y * _SCALE) for x, y in points]
        self._draw.line(scaled, colour, width * _SCALE, "curve")


def _figure(number: float) -> str:
    if abs(number) < 1:
        return plain(number)
    return f"{number:,.2f}".removesuffix(".00").replace(",", " ")


def _ticks(low: float, high: float, most: int) -> list[float]:
    """Round numbers that span the range."""
    if high - low <= abs(high) * 1e-9:
        high = low + max(1, abs(low) / 10)
    least = (high - low) / most
    power = Decimal(10) ** math.floor(math.log10(least))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
    first, last = math.floor(Decimal(str(low)) / step), math.ceil(Decimal(str(high)) / step)
    return [float(at * step) for at in range(first, last + 1)]


@cache
def _font(text: str, size: int) -> Font:
    """The first system font that has all of the text's letters."""
    fonts = (_load(path, size) for path in _font_files())
    return next((font for font in fonts if _covers(font, text)), _load(_font_files()[0], size))


@cache
def _font_files() -> list[Path | None]:
    files = [file for folder in _FONT_FOLDERS for file in sorted(Path(folder).rglob("*.[ot]t[fc]"))]
    return [*(file for name in _FONT_NAMES for file in files if file.match(name)), None]


@cache
def _load(path: Path | None, size: int) -> Font:
    try:
        return ImageFont.truetype(path or "", size * _SCALE)
    except OSError:
        return ImageFont.load_default(size * _SCALE)


def _covers(font: Font, text: str) -> bool:
    """A font draws the same box for every letter that it lacks."""
    letters = [letter for letter in set(text) if not letter.isascii() and letter.isalpha()]
    return all(bytes(font.getmask(c)) != bytes(font.getmask("\U0010ffff")) for c in letters)
