"""The made-up work that every side is given, and its right answers."""

import random
from pathlib import Path
from typing import NamedTuple

GOAL = "When does the lease end?"
REPORT_LENGTH = 1000
PLAN_WIDTH = 10


def years(rows: int) -> list[str]:
    return [str(2030 + row % 50) for row in range(rows)]


def write_leases(folder: Path, rows: int) -> Path:
    lines = [f"{row},Lease {row} ends in {year}.\n" for row, year in enumerate(years(rows))]
    (table := folder / "leases.csv").write_text("".join(["number,text\n", *lines]))
    return table


def report(number: int) -> str:
    words = (f"Finding {number}.{n} is in order." for n in range(REPORT_LENGTH))
    return " ".join(words)[: REPORT_LENGTH - 1] + "."


class Step(NamedTuple):
    id: str
    seconds: float
    needs: list[str]


def planned_steps(size: int) -> list[Step]:
    """Layers of ten. A step needs the one above it, and one more from the layer above."""
    chance, steps = random.Random(1), []
    for number in range(size):
        above = number - PLAN_WIDTH
        other = above - above % PLAN_WIDTH + chance.randrange(PLAN_WIDTH)
        needs = [f"s{need}" for need in sorted({above, other}) if need >= 0]
        steps.append(Step(f"s{number}", chance.choice([0.05, 0.1, 0.2, 0.4, 0.8]), needs))
    return steps


def critical_path(steps: list[Step]) -> float:
    ends: dict[str, float] = {}
    for step in steps:
        ends[step.id] = step.seconds + max((ends[need] for need in step.needs), default=0)
    return max(ends.values())


def in_rounds(steps: list[Step]) -> float:
    """The time if each layer waited for the whole of the one before."""
    layers = (steps[start : start + PLAN_WIDTH] for start in range(0, len(steps), PLAN_WIDTH))
    return sum(max(step.seconds for step in layer) for layer in layers)
