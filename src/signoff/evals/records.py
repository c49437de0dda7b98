"""Saves an eval's plan and its trials' scores, in a folder beside the ledger.

The plan has fingerprints of the tasks and the team, so that a resume cannot mix the trials of two
different evals.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count, product
from typing import TypeVar

from filelock import Timeout
from pydantic import BaseModel, ValidationError

from signoff.core.budget import Budget
from signoff.core.contract import Record
from signoff.core.errors import LedgerError, UsageError, describe, suggest
from signoff.evals.report import Evaluation, Side, Trial, evaluation
from signoff.outputs import files
from signoff.store import DEFAULT_LEDGER, Location, evals_folder, permissions, shown
from signoff.store.secrets import Secrets

M = TypeVar("M", bound=BaseModel)


class Plan(Record):
    source: str
    team: str
    model: str | None
    k: int
    sides: list[Side]
    tasks: dict[str, str]
    """The fingerprint of each, in order."""
    crews: list[str]
    """For each task, the fingerprint of the team that works on it."""
    budget: Budget
    notes: list[str]

    def trials(self, name: str) -> Iterator[Trial]:
        """Round by round, alternating sides, so that stopping early leaves a balanced sample."""
        places = enumerate(self.tasks, 1)
        for number, (place, task), side in product(range(1, self.k + 1), places, self.sides):
            yield Trial(task=task, number=number, side=side, run=f"{name}.{side}.{place}.{number}")

    def change_from(self, was: "Plan") -> str | None:
        """Describe what changed, or None if the eval only grew, which is allowed."""
        if self.k < was.k or len(self.tasks) < len(was.tasks) or len(self.sides) < len(was.sides):
            return f"it has {len(was.tasks)} tasks, -k {was.k} and {' and '.join(was.sides)} trials"
        for old, new in zip(was.tasks.items(), self.tasks.items(), strict=False):
            if old != new:
                return f"task {old[0]}, or a file of it, has changed"
        same_crews = self.crews[: len(was.crews)] == was.crews
        return None if same_crews else "its team or its model has changed"


class EvalFolder:
    """One eval's folder. Its files are written atomically."""

    def __init__(self, ledger: Location, name: str) -> None:
        if not re.fullmatch(r"\w[\w-]{0,63}", name):
            raise UsageError(f"{name!r} cannot be an eval's id. Use letters, digits, _ and - only.")
        self.name, self.path = name, evals_folder(ledger) / name

    @classmethod
    def new(cls, ledger: Location, runs: list[str]) -> "EvalFolder":
        taken = {run.partition(".")[0] for run in runs}
        folders = (cls(ledger, f"e{n}") for n in count(1) if f"e{n}" not in taken)
        return next(folder for folder in folders if folder._make())

    def _make(self) -> bool:
        try:
            permissions.make_folder(self.path, exist_ok=False)
        except FileExistsError:
            return False
        except OSError as error:
            raise LedgerError(f"Cannot make {self.path}: {error.strerror}.") from None
        return True

    @contextmanager
    def locked(self) -> Iterator[None]:
        self._make()
        permissions.restrict(self.path)
        try:
            lock = permissions.lock(self.path / "lock").acquire(blocking=False)
        except Timeout:
            raise LedgerError(f"Another process is running eval {self.name}.") from None
        with lock:
            yield

    def plan(self) -> Plan | None:
        return self._read("plan", Plan)

    def trials(self, plan: Plan) -> list[Trial]:
        return [self.trial(str(one.run)) or one for one in plan.trials(self.name)]

    def trial(self, run: str) -> Trial | None:
        return self._read(run, Trial)

    def save(self, record: Plan | Trial) -> None:
        name = record.run if isinstance(record, Trial) else "plan"
        data = Secrets.of_environment().mask(record.model_dump_json().encode())
        files.write(self.path / f"{name}.json", data)

    def report(self, plan: Plan) -> Evaluation:
        about = plan.model_dump(include={"source", "team", "model", "notes"})
        return evaluation(self.trials(plan), id=self.name, **about)

    def _read(self, name: str, kind: type[M]) -> M | None:
        file = self.path / f"{name}.json"
        try:
            return kind.model_validate_json(file.read_bytes())
        except FileNotFoundError:
            return None
        except (OSError, ValidationError) as error:
            raise LedgerError(f"{file} is damaged: {describe(error)}.") from None


def saved_ids(ledger: Location = DEFAULT_LEDGER) -> list[str]:
    """The evals of a ledger, from the one that was started or resumed longest ago."""
    plans = sorted(
        evals_folder(ledger).glob("*/plan.json"), key=lambda file: file.stat().st_mtime_ns
    )
    return [file.parent.name for file in plans]


def saved(id: str, ledger: Location = DEFAULT_LEDGER) -> Evaluation:
    """An eval's report as it stands. Nothing is run."""
    folder = EvalFolder(ledger, id)
    if (plan := folder.plan()) is None:
        hint = suggest(id, saved_ids(ledger))
        raise UsageError(f"There is no eval {id!r} in {shown(ledger)}. {hint}")
    return folder.report(plan)


def upgrade_fingerprints(now: list[str], then: list[str]) -> list[str]:
    """Give a format-1 fingerprint today's code digest, if its keys still match."""
    kept = [new if new.split()[0] == old else old for old, new in zip(then, now, strict=False)]
    return kept + then[len(kept) :]
