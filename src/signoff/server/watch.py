"""A served run as its ledger has it, kept up to date by reading only what is new."""

from typing import Literal

from signoff.core import closure, result
from signoff.core.events import FROM_PEOPLE, Entry, RunResumed
from signoff.core.origins import Caller
from signoff.core.state import fold
from signoff.core.tasks import ROOT
from signoff.store.base import Store

Phase = Literal["queued", "running", "blocked", "complete", "partial", "failed", "canceled"]
UNDER_WAY: frozenset[Phase] = frozenset({"queued", "running"})
ENDED: frozenset[Phase] = frozenset({"complete", "partial", "failed", "canceled"})


class Watch:
    def __init__(self, store: Store, run: str) -> None:
        self.run, self._store = run, store
        first, *rest = store.read(run)
        self.state = fold([first])
        self.seq, self.at = first.seq, first.at
        self._has_news = False
        """A person has written since a process last took the run up."""
        self._stuck = False
        self._apply(rest)

    def catch_up(self) -> None:
        if self._store.head(self.run)[0] != self.seq:
            self._apply(self._store.read(self.run, self.seq))

    def _apply(self, entries: list[Entry]) -> None:
        for entry in entries:
            self.state.apply(entry.event, entry.at)
            self.seq, self.at, self._stuck = entry.seq, entry.at, False
            if isinstance(entry.event, (RunResumed, *FROM_PEOPLE)):
                self._has_news = not isinstance(entry.event, RunResumed)
        self.phase: Phase = self._phase()

    def give_up(self) -> None:
        """This process could not go on with the run, and will not try again until it changes."""
        self.catch_up()
        self._stuck = True
        self.phase = self._phase()

    @property
    def caller(self) -> Caller:
        caller = self.state.started.origin.caller
        assert caller, "only a run that a caller started is watched"
        return caller

    def _phase(self) -> Phase:
        state, status = self.state, result.status(self.state)
        if status == "complete":
            return status
        if state.canceled and state.stopped:
            return "canceled"
        if self._can_go_on(status):
            return "blocked" if self._stuck else "running" if self.seq > 1 else "queued"
        return "blocked" if self.is_taken_over else status

    def _can_go_on(self, status: result.Status) -> bool:
        stopped = self.state.stopped
        if stopped is None or self.is_interrupted:
            return True
        waited = status == "blocked" or stopped.stop_reason == "risk_blocked"
        settled = self.state.awaits_resume or not closure.open_questions(self.state)
        return waited and settled and self._has_news and not self.is_taken_over

    @property
    def is_interrupted(self) -> bool:
        return self.state.stopped is not None and self.state.stopped.interrupted

    @property
    def is_taken_over(self) -> bool:
        return self.state.stopped is not None and self.state.stopped.stop_reason == "human_takeover"

    @property
    def is_stuck(self) -> bool:
        return self._stuck and self._can_go_on(result.status(self.state))

    @property
    def progress(self) -> tuple[int, int | None]:
        """Accepted items, and all items. With no items, accepted tasks, whose total is unknown."""
        if not self.state.scope:
            return len(closure.accepted_work(self.state, ROOT)), None
        speakers = closure.speakers(self.state, ROOT).values()
        return sum(task.accepted for task in speakers), len(self.state.scope)
