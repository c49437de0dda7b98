"""A run in one line: how far it is, its pace, what it has spent and how long it still needs."""

from collections import Counter
from collections.abc import Iterator
from typing import Literal

from signoff.config.team import Team
from signoff.core import events as e
from signoff.core.budget import RUN
from signoff.core.errors import counted
from signoff.core.records import Task
from signoff.core.state import State
from signoff.core.tasks import ROOT

Ending = Literal["accepted", "reused", "not accepted"]
_NAMED: tuple[Ending, ...] = ("reused", "not accepted")


class StatusLine:
    """The counts and the spend are the whole run's. The pace is that of this process alone."""

    def __init__(self, state: State, team: Team, now: float) -> None:
        self._state, self._began, self._last_end = state, now, now
        self._account = state.spent.of[RUN]
        self._by_item = team.traits.independent and bool(state.started.items)
        """Each item is one piece of work. In other topologies, nobody knows how many there are."""
        self._needs_all = team.quorum is None
        self._ended: dict[str, Ending] = {}
        self._counts: Counter[Ending] = Counter()
        self._running: set[str] = set()
        self._most_running = 0
        for task in state.tasks.values():
            self._note(task)
        self._worked_before = self._worked
        waived = state.waivers.keys() - self._ended.keys()
        self._total = len(state.started.items) - sum(x in state.started.items for x in waived)

    def count(self, event: e.Event, now: float) -> None:
        """A large run has a million events, for which `match` is slow."""
        if type(event) is e.StepStarted:
            if event.kind == "attempt" and self._counts_for(self._state.tasks[event.task]):
                self._running.add(event.task)
                self._most_running = max(self._most_running, len(self._running))
        elif type(event) is e.AttemptJudged or type(event) is e.TaskEnded:
            self._running.discard(event.task)
            self._note(task := self._state.tasks[event.task])
            if task.ended and not task.reused and self._counts_for(task):
                self._last_end = now
        elif type(event) is e.StepInterrupted and event.blocked:
            self._running.discard(self._state.steps[event.step].started.task)
        elif type(event) is e.MarksApplied and event.subject in self._state.tasks:
            worked = self._worked
            self._note(self._state.tasks[event.subject])
            self._worked_before += self._worked - worked

    def text(self, now: float) -> str:
        return ", ".join([*self._done(), *self._spent(), *self._timing(now - self._began)])

    def _counts_for(self, task: Task) -> bool:
        opened = task.opened
        is_an_item = opened.frame == ROOT and opened.purpose == "work" and bool(opened.items)
        return is_an_item if self._by_item else not opened.team

    def _note(self, task: Task) -> None:
        if not self._counts_for(task):
            return
        name = task.opened.items[0] if self._by_item else task.id
        if task.state == "canceled" and name in self._ended:  # it lost to another try at the item
            return
        if before := self._ended.pop(name, None):
            self._counts[before] -= 1
        if task.ended:
            self._ended[name] = ending = _ending(task)
            self._counts[ending] += 1

    @property
    def _worked(self) -> int:
        return len(self._ended) - self._counts["reused"]

    def _done(self) -> Iterator[str]:
        some = ", ".join(f"{self._counts[name]:,} {name}" for name in _NAMED if self._counts[name])
        done, some = len(self._ended), some and f" ({some})"
        if self._by_item:
            yield f"{done:,} of {self._total:,} done{some}"
        else:
            yield f"{counted(done, 'task')} done{some}, {len(self._running)} running"

    def _spent(self) -> Iterator[str]:
        spent = self._account.charged
        if spent.tokens:
            yield f"{spent.tokens:,} tokens"
        if spent.usd:
            yield f"${spent.usd:,.{2 if spent.usd >= 1 else 4}f}"

    def _timing(self, seconds: float) -> Iterator[str]:
        """Tasks that start together end together, so the pace counts from the first such wave."""
        worked = self._worked - self._worked_before
        if worked < max(1, self._most_running) or self._last_end <= self._began:
            yield f"{duration(seconds)} so far"
            return
        # If nothing has ended for long, the pace is no better than if all that runs ended now.
        at_best = (worked + max(1, len(self._running))) / seconds
        pace = min(worked / (self._last_end - self._began), at_best)
        yield _pace_in_words(pace)
        to_do = self._total - len(self._ended)
        if not (self._by_item and self._needs_all and to_do > 0):
            yield f"{duration(seconds)} so far"
        else:
            # Nothing says beforehand which of the rest will be reused.
            about = "up to" if self._state.started.reuses else "about"
            yield f"{about} {duration(max(1, (worked + to_do) / pace - seconds))} left"


def _ending(task: Task) -> Ending:
    if not task.accepted:
        return "not accepted"
    return "reused" if task.reused else "accepted"


def _pace_in_words(per_second: float) -> str:
    units = {"a second": per_second, "a minute": per_second * 60, "an hour": per_second * 3600}
    unit = next((name for name, count in units.items() if count >= 1), "an hour")
    return f"{units[unit]:,.{int(units[unit] < 10)}f} {unit}"


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"
