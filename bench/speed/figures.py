"""What a row of the benchmark gives: figures, and targets that are worked out from them."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from .lab import Lab, Timed

Figures = dict[str, float]
"""Each name ends with its unit."""

RELATIONS = {
    "above": operator.gt,
    "at least": operator.ge,
    "at most": operator.le,
    "under": operator.lt,
}


@dataclass(frozen=True)
class Target:
    """A bound on a figure, or on its ratio to another."""

    figure: str
    over: str | None
    relation: Literal["above", "at least", "at most", "under"]
    bound: float

    @property
    def name(self) -> str:
        return f"{self.figure} / {self.over}" if self.over else self.figure

    def value(self, figures: Figures) -> float | None:
        """None if a side was left out."""
        if self.figure not in figures or (self.over and self.over not in figures):
            return None
        return figures[self.figure] / (figures[self.over] if self.over else 1)

    def holds(self, figures: Figures) -> bool | None:
        value = self.value(figures)
        return None if value is None else RELATIONS[self.relation](value, self.bound)


@dataclass(frozen=True)
class Row:
    work: str
    measure: Callable[[Lab], Figures]
    targets: Sequence[Target]
    warms_up: bool = True


def costs(side: str, timed: Timed) -> Figures:
    return {f"{side} s": timed.wall, f"{side} CPU s": timed.cpu, f"{side} MiB": timed.mib}
