"""Figures, their targets, and the table that shows them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

RUNS = 3


@dataclass(frozen=True)
class Figure:
    """With a baseline the target is for the ratio to it, and otherwise for the figure itself."""

    name: str
    weir: float
    baseline: float | None = None
    at_least: float | None = None
    at_most: float | None = None
    spread: tuple[float, float] | None = None  # Of what is judged, over several runs.
    is_headline: bool = False  # The chart shows it.

    @property
    def judged(self) -> float:
        return self.weir if self.baseline is None else self.weir / self.baseline

    @property
    def missed(self) -> bool:
        too_low = self.at_least is not None and self.judged < self.at_least
        return too_low or (self.at_most is not None and self.judged > self.at_most)

    def cells(self) -> list[str]:
        target = ""
        if self.at_least is not None:
            target = f">= {self.at_least:.4g}"
        elif self.at_most is not None:
            target = f"<= {self.at_most:g}"
        return [
            self.name,
            number(self.weir),
            "" if self.baseline is None else number(self.baseline),
            "" if self.baseline is None else number(self.judged),
            "" if self.spread is None else " to ".join(map(number, self.spread)),
            target,
            target and ("MISSED" if self.missed else "met"),
        ]


def combine(runs: Sequence[Sequence[Figure]]) -> list[Figure]:
    """Each run gives the same figures. This gives the median run of each, with the spread."""
    medians = []
    for figures in zip(*runs, strict=True):
        ordered = sorted(figures, key=attrgetter("judged"))
        spread = (ordered[0].judged, ordered[-1].judged)
        medians.append(replace(ordered[len(ordered) // 2], spread=spread))
    return medians


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def summary(figures: Sequence[Figure]) -> str:
    """One line, to show progress."""
    return ", ".join(
        number(figure.weir) + (f" vs {number(figure.baseline)}" if figure.baseline else "")
        for figure in figures
    )


def table(figures: Sequence[Figure]) -> str:
    rows = [["", "Weir", "Baseline", "Ratio", "Spread", "Target", ""]]
    rows += [figure.cells() for figure in figures]
    widths = [max(len(cell) for cell in column) for column in zip(*rows, strict=True)]
    lines = []
    for name, *cells in rows:
        aligned = [cell.rjust(width) for cell, width in zip(cells, widths[1:], strict=True)]
        lines.append("  ".join([name.ljust(widths[0]), *aligned]).rstrip())
    return "\n".join(lines)
