"""The headline figures as a chart: how many times better than its baseline each one is."""

from __future__ import annotations

import math
from collections.abc import Sequence
from html import escape

from report import Figure, number

LABEL_WIDTH = 400
DECADE_WIDTH = 90
LOWEST_POWER = -1
HIGHEST_POWER = 3
ROW_HEIGHT = 22
TOP = 64
WIDTH = LABEL_WIDTH + DECADE_WIDTH * (HIGHEST_POWER - LOWEST_POWER) + 70
MET = "#1f77b4"
MISSED = "#e08214"


def place(times: float) -> float:
    power = min(max(math.log10(times), LOWEST_POWER), HIGHEST_POWER)
    return round(LABEL_WIDTH + DECADE_WIDTH * (power - LOWEST_POWER), 1)


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'


def line(start: tuple[float, float], end: tuple[float, float], colour: str, width: int) -> str:
    path = f"M{start[0]} {start[1]}L{end[0]} {end[1]}"
    return f'<path d="{path}" stroke="{colour}" stroke-width="{width}"/>'


def bar(figure: Figure, y: float) -> list[str]:
    def better(ratio: float) -> float:
        return ratio if figure.at_most is None else 1 / ratio

    times = better(figure.judged)
    target = place(better(figure.at_least or figure.at_most or 1))
    low, high = sorted(place(better(ratio)) for ratio in figure.spread or [figure.judged] * 2)
    return [
        text(LABEL_WIDTH - 10, y + 4, figure.name, "end"),
        line((place(1), y), (place(times), y), MISSED if figure.missed else MET, 12),
        line((low, y), (high, y), "#333", 1),
        line((target, y - 9), (target, y + 9), "#000", 2),
        text(max(high, target, place(1)) + 6, y + 4, f"{number(times)}×"),
    ]


def draw(figures: Sequence[Figure]) -> str:
    height = TOP + ROW_HEIGHT * len(figures)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}"'
        ' font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        text(10, 18, "Times better than the baseline. A tick marks the target, and orange a miss."),
    ]
    for power in range(LOWEST_POWER, HIGHEST_POWER + 1):
        x = place(10**power)
        parts.append(text(x, TOP - 22, f"{10**power:g}×", "middle"))
        parts.append(line((x, TOP - 16), (x, height - 6), "#ddd" if power else "#888", 1))
    for row, figure in enumerate(figures):
        parts += bar(figure, TOP + ROW_HEIGHT * row)
    return "\n".join([*parts, "</svg>\n"])
