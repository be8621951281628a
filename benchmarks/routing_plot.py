"""Draws recall against the number of examples, as SVG."""

from itertools import cycle

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7")
LEFT, RIGHT, TOP, BOTTOM = 60, 520, 20, 280
LOWEST = 60


def plot(curves: dict[str, dict[int, float]]) -> str:
    counts = sorted({count for curve in curves.values() for count in curve})

    def x(count: int) -> float:
        return round(LEFT + (RIGHT - LEFT) * count / counts[-1], 1)

    def y(recall: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * (recall - LOWEST) / (100 - LOWEST), 1)

    parts = [
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 560 330" font-family="sans-serif" '
        'font-size="13" text-anchor="middle">',
        '<rect width="560" height="330" fill="white"/>',
        f'<text x="{(LEFT + RIGHT) / 2}" y="320">Examples for each skill</text>',
        '<text transform="translate(18 150) rotate(-90)">Recall at 5, in percent</text>',
    ]
    for recall in range(LOWEST, 101, 10):
        parts.append(f'<path d="M{LEFT} {y(recall)}H{RIGHT}" stroke="#ddd"/>')
        parts.append(f'<text x="{LEFT - 18}" y="{y(recall) + 4}">{recall}</text>')
    parts += [f'<text x="{x(count)}" y="{BOTTOM + 18}">{count}</text>' for count in counts]
    for row, ((name, curve), colour) in enumerate(zip(curves.items(), cycle(COLOURS))):
        points = [(x(count), y(recall)) for count, recall in curve.items()]
        line = " ".join(f"{left},{top}" for left, top in points)
        parts.append(f'<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="2"/>')
        parts += [f'<circle cx="{a}" cy="{b}" r="3" fill="{colour}"/>' for a, b in points]
        parts.append(f'<text x="{RIGHT - 40}" y="{175 + 18 * row}" fill="{colour}">{name}</text>')
    return "\n".join([*parts, "</svg>\n"])
