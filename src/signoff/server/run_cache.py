"""Reading runs incrementally, and caching what was read.

A `Fold` is one run's state, updated from only its new events. `RunCache` keeps the folds that were
used last. `Summaries` keeps a small value for every run, for lists.
"""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, Generic, Literal, TypeVar, cast

from pydantic import BaseModel, ValidationError

from signoff.core import events as e
from signoff.core.errors import LedgerError, SignoffError, UsageError, clip
from signoff.core.records import Task
from signoff.core.state import State
from signoff.core.stored import Values
from signoff.core.tasks import TaskState
from signoff.server.errors import NotFound
from signoff.store.base import Store
from signoff.store.runs import check_point

MAX_EVENTS = 250_000
MAX_FOLDS = 32
SECONDS_TO_REMEMBER_DAMAGE = 30
ABANDONED = "Its process ended before it finished."

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)

ShownState = Literal[TaskState, "interrupted"]

_VERSION = version("signoff")
_MAY_ABANDON = (e.RunResumed, e.RunTaken, e.RunForked, e.RunStopped, e.RemoteAttemptEnded)
_MINOR = {
    e.StepStarted,
    e.StepFinished,
    e.RemoteAttemptSent,
    e.RemoteAttemptTaken,
    e.RemoteAttemptEnded,
    e.WorkspacePacked,
}


@dataclass(slots=True)
class Span:
    """One try of a step. Its times are in the run's own seconds, which exclude pauses."""

    started: e.StepStarted
    start: float
    end: float | None = None
    interruption: str | None = None


class Fold(Values):
    """A run's state after some event, and the start and end times of its steps."""

    state: State

    def __init__(self, store: Store, run: str) -> None:
        self.store, self.run, self.lock = store, run, threading.Lock()
        self.driven = False
        self.is_past = False
        self._reset()

    def _reset(self) -> None:
        self.seq, self.hash, self.at = 0, "", 0.0
        self.spans: list[Span] = []
        self.milestones: list[e.Entry] = []
        """Its events, without the start and the end of each step."""
        self._open: dict[str, Span] = {}
        self._memo: dict[Callable[[Fold], Any], Any] = {}

    def data(self, name: e.Hash) -> bytes:
        return self.store.blob(name)

    def task(self, name: str) -> Task:
        if name not in self.state.tasks:
            raise NotFound(f"Run {self.run} has no task {clip(name, 80)!r}{' yet' * self.is_past}.")
        return self.state.tasks[name]

    def is_at_work(self, task: str) -> bool:
        """Is there a live process for the steps that this task has in flight?"""
        if self.is_past:
            return self.state.stopped is None
        remote = self.state.remote_by_task.get(task)
        return self.driven or bool(remote and remote.by not in (None, self.state.coordinator))

    def shown_state(self, task: Task) -> ShownState:
        """No event records that a process died, so the ledger still has its tasks as running."""
        has_begun = task.state == "running" or (
            task.state == "pending" and task.attempts > len(task.verdicts)
        )
        return "interrupted" if has_begun and not self.is_at_work(task.id) else task.state

    def once(self, project: Callable[["Fold"], T]) -> T:
        """The result of `project`, cached until the next event."""
        if project not in self._memo:
            self._memo[project] = project(self)
        return cast(T, self._memo[project])

    def move_to(self, seq: int) -> None:
        # The run may have been deleted, and its id given to another.
        if seq < self.seq or (self.seq and self.store.hash_at(self.run, self.seq) != self.hash):
            self._reset()
        if seq == self.seq:
            return
        try:
            for entry in self.store.read(self.run, self.seq, seq):
                self._apply(entry)
            self.hash = self.store.hash_at(self.run, seq) or ""
        except BaseException:
            self._reset()
            raise
        self._memo.clear()

    def _apply(self, entry: e.Entry) -> None:
        event, self.seq, self.at = entry.event, entry.seq, entry.at
        if (kind := type(event)) not in _MINOR:
            self.milestones.append(entry)
        if entry.seq == 1:
            assert isinstance(event, e.RunStarted), "a store only yields runs that have started"
            self.state = State(event, entry.at)
            return
        self.state.apply(event, entry.at)
        if kind is e.StepStarted:
            self._begin(cast(e.StepStarted, event))
        elif kind is e.StepFinished:
            self._end(step := cast(e.StepFinished, event).step, None)
            started = self.state.steps[step].started
            if started.name == "record" and started.kind == "value":  # such as a plan or a round
                self.milestones.append(entry)
        elif kind is e.StepInterrupted:
            cut = cast(e.StepInterrupted, event)
            self._end(cut.step, cut.reason)
        elif kind in _MAY_ABANDON:
            for step in self._open.keys() - self.state.in_flight.keys():
                self._end(step, ABANDONED)

    def interruption(self, span: Span) -> str | None:
        """Why a try was cut short. None if it finished, or still runs."""
        is_abandoned = span.end is None and not self.is_at_work(span.started.task)
        return ABANDONED if is_abandoned else span.interruption

    def _begin(self, started: e.StepStarted) -> None:
        if started.kind != "value":
            span = self._open[started.step] = Span(started, self.state.seconds)
            self.spans.append(span)

    def _end(self, step: str, interruption: str | None) -> None:
        if span := self._open.pop(step, None):
            span.end, span.interruption = self.state.seconds, interruption


class RunCache:
    """A thread-safe LRU cache, with at most two folds of a run: its latest and a past one."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._held: OrderedDict[tuple[str, bool], Fold] = OrderedDict()
        self._lock, self._probing = threading.Lock(), threading.Lock()

    def summaries(self, kind: type[M], project: Callable[[Fold], M]) -> "Summaries[M]":
        """Summaries that are also saved in the ledger, so that no server computes them twice."""
        return Summaries(self.store, lambda run: self._load_or_compute(run, kind, project))

    def is_driven(self, run: str) -> bool:
        """A store may check by taking the lease, so two checks at once would see each other."""
        with self._probing:
            return self.store.is_driven(run)

    @contextmanager
    def open(self, run: str, at: int | None = None) -> Iterator[Fold]:
        """Lock the run's fold, after event `at` or else its last event."""
        length, _ = head_of(self.store, run)
        is_past = at is not None and check_point(self.store, run, at) < length
        with self._lock:
            fold = self._held.setdefault((run, is_past), Fold(self.store, run))
            self._held.move_to_end((run, is_past))
        with fold.lock:
            # Check the lease first, or a run that ends in between would look crashed.
            fold.driven, fold.is_past = not is_past and self.is_driven(run), is_past
            fold.move_to(at if at and is_past else head_of(self.store, run)[0])
            self._evict(fold)
            yield fold

    def _load_or_compute(self, run: str, kind: type[M], project: Callable[[Fold], M]) -> M:
        name = f"dashboard-{kind.__name__.lower()}"
        stamp, _, data = (self.store.kept(run, name) or b"").partition(b"\n")
        if stamp == _stamp(kind, head_of(self.store, run)[1]):
            with suppress(ValidationError):
                return kind.model_validate_json(data)
        with self.open(run) as fold:
            stamp, summary = _stamp(kind, fold.hash), project(fold)
            is_growing = fold.driven and not fold.state.stopped
        if not is_growing:
            with suppress(SignoffError):  # a read-only ledger can still be shown
                self.store.keep(run, name, stamp + b"\n" + summary.model_dump_json().encode())
        return summary

    def _evict(self, spared: Fold) -> None:
        """Running runs are evicted last, since they are the most likely to be read again."""
        with self._lock:
            events = sum(fold.seq for fold in self._held.values())
            for key, fold in sorted(self._held.items(), key=lambda held: held[1].driven):
                if fold is not spared and (events > MAX_EVENTS or len(self._held) > MAX_FOLDS):
                    events -= self._held.pop(key).seq


class Summaries(Generic[T]):
    """One small value for each run, computed again only when the run has a new event."""

    def __init__(self, store: Store, summarize: Callable[[str], T]) -> None:
        self._store, self._summarize = store, summarize
        self._known: dict[str, tuple[str, T]] = {}
        self._damaged: dict[str, tuple[str, float, str]] = {}

    def of(self, run: str) -> T:
        _, head = head_of(self._store, run)
        if (known := self._known.get(run)) and known[0] == head:
            return known[1]
        damaged, until, message = self._damaged.get(run, ("", 0.0, ""))
        if damaged == head and time.monotonic() < until:
            raise LedgerError(message)
        self._damaged.pop(run, None)
        try:
            known = self._known[run] = head, self._summarize(run)
        except LedgerError as error:
            self._damaged[run] = head, time.monotonic() + SECONDS_TO_REMEMBER_DAMAGE, str(error)
            raise
        return known[1]

    def forget_all_but(self, runs: list[str]) -> None:
        for held in (self._known, self._damaged):
            for run in held.keys() - set(runs):
                held.pop(run, None)


def head_of(store: Store, run: str) -> tuple[int, str]:
    """The number and the hash of the run's last event."""
    try:
        return store.head(run)
    except UsageError:
        raise NotFound(f"There is no run {clip(run, 80)!r}.") from None


def _stamp(kind: type[BaseModel], head: str) -> bytes:
    """It has the fields' names, or a summary from before a new field would show its default."""
    return f"{_VERSION} {head} {','.join(kind.model_fields)}".encode()
