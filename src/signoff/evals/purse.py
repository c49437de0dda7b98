"""One budget for all the runs of an eval.

They go one at a time, each capped at what the others have left, so the gate that holds a run to
its budget holds the eval to this one.
"""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace

from signoff.core.accounts import RUN
from signoff.core.budget import NOTHING, RESERVED, Budget, Spend
from signoff.core.result import Result
from signoff.core.state import fold
from signoff.evals.report import Trial
from signoff.store import Location, open_store

_SHARED = (*RESERVED, "seconds")


class Purse:
    def __init__(self, total: Budget, name: str, ledger: Location, known: Iterable[Trial]) -> None:
        self.total = total
        # A run that has been deleted since it was scored was still paid for.
        self._spent = {t.run: t.spent for t in known if t.run and t.score is not None}
        with closing(open_store(ledger, create=True)) as store:
            for run in store.runs():
                if run.startswith(f"{name}.") and run not in self._spent:
                    state = fold(store.scan(run))
                    # Calls that were in flight when a process died may have been billed in full.
                    spent = state.spent[RUN] + state.held(RUN)
                    self._spent[run] = replace(spent, seconds=state.seconds)

    def knows(self, run: str) -> bool:
        return run in self._spent

    def charge(self, result: Result) -> None:
        self._spent[result.run] = result.spent

    def spent_on(self, run: str) -> Spend:
        return self._spent.get(run, NOTHING)

    def spent_under(self, prefix: str) -> Spend:
        return sum((one for run, one in self._spent.items() if run.startswith(prefix)), NOTHING)

    def left_for(self, run: str, own: Budget) -> dict[str, float]:
        """The caps on a run where what is left is less than its team allows it."""
        others = sum((one for name, one in self._spent.items() if name != run), NOTHING)
        left = {
            name: max(0, cap - (getattr(others, name) or 0))
            for name in _SHARED
            if (cap := getattr(self.total, name)) is not None
        }
        allowed = own.model_dump(exclude_none=True)
        return {name: cap for name, cap in left.items() if cap < allowed.get(name, float("inf"))}
