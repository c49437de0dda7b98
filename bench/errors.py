"""Count how many of a worker's errors reach the result, with and without verification.

    python bench/errors.py --items 2000 --rate 0.3 --seed 1

A scripted model fills in the columns of made-up leases, and then a function reads others. Each
attempt errs with the chance `rate`, whatever went before. The seed fixes each attempt, so every arm
meets the same errors. With no verification, the first report is taken at its word. The other arms
are real runs, with up to three attempts. Errors are counted by comparing answers with the truth,
which no arm is shown.
"""

import argparse
import random
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, get_args

import cell_errors

from signoff import Brief, Evidence, Item, Report, Team, Worker, run
from signoff.testing import ScriptedModel

Error = Literal[
    "invented quote",
    "wrong answer, true quote",
    "wrong answer from another true quote",
    'wrong "nothing found"',
    "skipped item",
    "crash",
]
ERRORS: tuple[Error, ...] = get_args(Error)
RIGHT, MISSING = "right", "reported as missing"
REFUSED = "right at first, yet refused"
UNCHECKED = FIRST, UNVERIFIED = "First reports", "Accepted, unverified"


@dataclass(frozen=True)
class Lease:
    id: str
    starts: str
    ends: str

    def sentence(self, verb: str, year: str) -> Evidence:
        return Evidence(source=self.id, quote=f"It {verb} in {year}.")

    @property
    def item(self) -> Item:
        return Item(id=self.id, text=f"It starts in {self.starts}. It ends in {self.ends}.")

    def report(self, error: Error | None) -> Report:
        wrong, true = str(int(self.ends) + 1), self.sentence("ends", self.ends)
        match error:
            case None:
                return Report(result=self.ends, evidence=[true])
            case "invented quote":
                return Report(result=wrong, evidence=[self.sentence("ends", wrong)])
            case "wrong answer, true quote":
                return Report(result=wrong, evidence=[true])
            case "wrong answer from another true quote":
                return Report(result=self.starts, evidence=[self.sentence("starts", self.starts)])
            case 'wrong "nothing found"':
                return Report(nothing_found=True)
            case "skipped item":
                return Report(result="All done.")
            case "crash":
                raise RuntimeError("The worker fell over.")


class Reader:
    def __init__(self, items: int, rate: float, seed: int) -> None:
        chance = random.Random(seed)
        years = ((chance.randrange(1990, 2025), chance.randrange(2030, 2060)) for _ in range(items))
        leases = (Lease(f"lease{n}", str(a), str(b)) for n, (a, b) in enumerate(years, 1))
        self.leases = {lease.id: lease for lease in leases}
        self.rate, self.seed = rate, seed

    def error(self, item: str, attempt: int) -> Error | None:
        chance = random.Random(f"{self.seed} {item} {attempt}")
        return chance.choice(ERRORS) if chance.random() < self.rate else None

    async def work(self, brief: Brief) -> Report:
        item = brief.items[0].id
        return self.leases[item].report(self.error(item, brief.attempt))

    def outcome(self, item: str, attempt: int, answer: object) -> str:
        """Of an answer that was accepted. The script only supplies the name of its error."""
        if answer == self.leases[item].ends:
            return RIGHT
        return self.error(item, attempt) or "wrong, though the worker was right"


def stands_in_its_quote(report: Report, brief: Brief) -> bool:
    return report.nothing_found or any(report.result in one.quote for one in report.evidence)


def unverified(reader: Reader) -> Counter[str]:
    """A crash leaves no word to take, so even here it is seen."""
    counts: Counter[str] = Counter()
    for lease in reader.leases.values():
        try:
            counts[reader.outcome(lease.id, 1, lease.report(reader.error(lease.id, 1)).result)] += 1
        except RuntimeError:
            counts[MISSING] += 1
    return counts


def verified(reader: Reader, checks: Sequence[Callable[[Report, Brief], bool]]) -> Counter[str]:
    worker = Worker(python=reader.work, effects="none", checks=list(checks))
    with TemporaryDirectory() as folder:
        result = run(
            "In which year does each lease end?",
            [lease.item for lease in reader.leases.values()],
            team=Team(topology="fanout", workers={"reader": worker}),
            ledger=Path(folder) / "ledger.db",
        )
    return Counter(
        reader.outcome(row.id, row.attempts, row.result) if row.status == "accepted" else MISSING
        for row in result.items
    )


def measure(items: int, rate: float, seed: int) -> dict[str, Counter[str]]:
    reader = Reader(items, rate, seed)
    return {
        FIRST: Counter(reader.error(item, 1) or RIGHT for item in reader.leases),
        UNVERIFIED: unverified(reader),
        "Accepted, verified": verified(reader, []),
        "Verified, with the check": verified(reader, [stands_in_its_quote]),
    }


def measure_model(items: int, rate: float, seed: int) -> dict[str, Counter[str]]:
    """A wrong cell that is accepted counts, even if its item is missing."""
    worker = cell_errors.Worker(items, rate, seed)
    model = ScriptedModel(
        work=worker, reread=cell_errors.second_reader, search=cell_errors.second_look
    )
    with model, TemporaryDirectory() as folder:
        result = run(
            "What are the terms of each lease?",
            [lease.item for lease in worker.leases.values()],
            fields=cell_errors.FIELDS,
            model=model,
            ledger=Path(folder) / "ledger.db",
        )
    counts: Counter[str] = Counter()
    for row in result.items:
        accepted = {name: one.value for name, one in row.cells.items() if one.status == "accepted"}
        is_whole = row.status == "accepted"
        is_refused = not worker.error(row.id, 1) and (worker.replies[row.id] > 1 or not is_whole)
        ending = REFUSED if is_refused else RIGHT if is_whole else MISSING
        counts[worker.error_in(row.id, accepted) or ending] += 1
    first = Counter[str](worker.error(item, 1) or RIGHT for item in worker.leases)
    return {FIRST: first, "Accepted, verified": counts}


def table(arms: dict[str, Counter[str]], errors: Sequence[str], *more: str) -> str:
    counts = list(arms.values())
    rows = {error: [one[error] for one in counts] for error in errors}
    rows["all errors"] = [one.total() - one[RIGHT] - one[MISSING] - one[REFUSED] for one in counts]
    rows |= {name: [one[name] for one in counts] for name in (RIGHT, MISSING, *more)}
    lines = [f"| Items | {' | '.join(arms)} |", "|---" * (len(arms) + 1) + "|"]
    for name, row in rows.items():
        lines.append(f"| {name.capitalize()} | {' | '.join(f'{n:,}' for n in row)} |")
    lines.append("")
    for arm, one in (pair for pair in arms.items() if pair[0] not in UNCHECKED):
        passed = "; ".join(error for error in errors if one[error]) or "none"
        lines.append(f"{arm}, and not caught: {passed}.")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--items", type=int, default=2000)
    parser.add_argument("--rate", type=float, default=0.3)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if options.items < 1 or not 0 <= options.rate <= 1:
        parser.error("--items is 1 or more, and --rate is from 0 to 1")
    given = options.items, options.rate, options.seed
    print(f"A model:\n\n{table(measure_model(*given), cell_errors.ERRORS, REFUSED)}\n")
    print(f"A function:\n\n{table(measure(*given), ERRORS)}")


if __name__ == "__main__":
    main()
