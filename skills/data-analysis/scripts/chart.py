"""Draws chart.png: bars for groups, a line through time, or a histogram."""

import warnings

import matplotlib as mpl
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager, get_font

_BLUE, _RED = "#2f6fde", "#d9534f"
_MOST_BARS = 15
_STYLE = {
    # A label such as "$5 to $10" is not a formula.
    "text.parse_math": False,
    "font.size": 13,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-6, 15),
    "date.converter": "concise",
}


def draw(kind: str, values: pd.Series, title: str, source: str) -> None:
    if kind == "bars" and len(values) > _MOST_BARS:
        source += f". The first {_MOST_BARS} of {len(values):,} groups"
        values = values.iloc[:_MOST_BARS]
    names = list(values.index) if kind == "bars" else []
    fonts, lacking = _fonts(title + source + "".join(names))
    with mpl.rc_context(_STYLE | {"font.family": fonts}), warnings.catch_warnings(action="ignore"):
        figure = Figure((12, 7.2), dpi=100, layout="constrained")
        figure.suptitle(title, x=0.02, ha="left", size=20)
        axes = figure.subplots()
        axes.set_title(source, loc="left", color="#6b7280", size=12)
        numbers = values.astype(float)
        if kind == "bars":
            colours = [_RED if number < 0 else _BLUE for number in numbers]
            bars = axes.barh(range(len(names)), numbers, color=colours, tick_label=names)
            axes.bar_label(
                bars, [f"{round(n, 2) if abs(n) > 1 else n:.15g}" for n in numbers], padding=4
            )
            axes.margins(x=0.12)
            axes.invert_yaxis()
        elif kind == "line":
            days = pd.to_datetime(numbers.index, format="ISO8601")
            axes.plot(days, numbers, color=_BLUE, marker="o" if len(days) <= 62 else "")
            axes.grid(axis="y", color="#e5e7eb")
        else:
            axes.hist(numbers, min(20, len(numbers) // 3 + 3), color=_BLUE, edgecolor="white")
            axes.locator_params(axis="y", integer=True)
        figure.savefig("chart.png")
    print(f"chart.png: {title}")
    if lacking:
        print("Note: no font here has some of the chart's letters. Install the Noto fonts.")


def _fonts(text: str) -> tuple[list[str], set[int]]:
    """The font families that the text needs, and the letters that none has."""
    families, lacking = [], {ord(letter) for letter in text if letter.isprintable()}
    for font in sorted(
        fontManager.ttflist, key=lambda font: (font.name != "DejaVu Sans", font.name)
    ):
        if lacking and not font.name.startswith("Last Resort"):
            has = lacking & get_font(font.fname).get_charmap().keys()
            families += [font.name] * bool(has)
            lacking -= has
    return families, lacking
