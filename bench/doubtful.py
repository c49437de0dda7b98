"""How many of a recorded run's errors are in the first fifth of its review order.

    python bench/doubtful.py LEDGER RUN ANSWERS.jsonl

It calls no model. Cells with equal scores count in proportion, so the table's order has no effect.
"""

import json
import sys
from itertools import groupby
from pathlib import Path

from signoff import Ledger
from signoff.core.doubts import Doubt, doubtful
from signoff.evals.cells import marks
from signoff.evals.matching import overlaps


def in_first_fifth(cells: list[Doubt], wrong: set[tuple[str, str]]) -> str:
    room, found, total = len(cells) / 5, 0.0, 0
    for _, alike in groupby(cells, lambda one: one.score):
        errors = [(one.item, one.field) in wrong for one in alike]
        taken = min(room, len(errors))
        found += taken * sum(errors) / len(errors)
        room, total = room - taken, total + sum(errors)
    return f"{len(cells)} cells, {total} errors, {found / max(total, 1):.0%} in the first fifth"


def main(ledger: str, run: str, answers: str) -> None:
    lines = map(json.loads, Path(answers).read_text().splitlines())
    labels = {Path(line.pop("file")).name: line for line in lines}
    rows = [row for row in Ledger(ledger).result(run).items if Path(row.id).name in labels]
    scored = [one for row in rows for one in marks(row, labels[Path(row.id).name], overlaps)]
    wrong = {(one.item, one.column) for one in scored if not one.right == one.given == one.labelled}
    accepted = {(one.item, one.column) for one in scored if one.status == "accepted"}
    cells = doubtful(rows)
    print("Accepted:", in_first_fifth([x for x in cells if (x.item, x.field) in accepted], wrong))
    print("With the open cells:", in_first_fifth(cells, wrong))


if __name__ == "__main__":
    main(*sys.argv[1:])
