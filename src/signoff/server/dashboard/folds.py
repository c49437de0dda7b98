"""The folds of the runs that are being looked at, each kept up to date by reading what is new."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from signoff.core import events as e
from signoff.core.errors import UsageError, clip
from signoff.core.records import Task
from signoff.core.state import State
from signoff.core.values import Values
from signoff.server.refusals import Unknown
from signoff.store.base import Store
from signoff.teams.reading import check_point

MOST_EVENTS = 250_000
MOST_FOLDS = 32

T = TypeVar("T")

_MAY_ABANDON = (e.RunResumed, e.RunTaken, e.RunForked, e.RunStopped, e.ErrandEnded)


@dataclass(slots=True)
class Span:
    """One try at a step. Its times are the run's own seconds, which stand still while it does."""

    started: e.StepStarted
    start: float
    end: float | None = None
    interruption: str | None = None


class Fold(Values):
    """A run's state after some event, and the times that the state does not keep."""

    state: State

    def __init__(self, store: Store, run: str) -> None:
        self.store, self.run, self.lock = store, run, threading.Lock()
        self.driven = False
        self.is_past = False
        self._forget()

    def _forget(self) -> None:
        self.seq, self.hash, self.at = 0, "", 0.0
        self.spans: list[Span] = []
        self._open: dict[str, Span] = {}
        self._memo: dict[Callable[[Fold], Any], Any] = {}

    def data(self, name: e.Hash) -> bytes:
        return self.store.blob(name)

    def task(self, name: str) -> Task:
        if name not in self.state.tasks:
            raise Unknown(f"Run {self.run} has no task {clip(name, 80)!r}{' yet' * self.is_past}.")
        return self.state.tasks[name]

    def once(self, project: Callable[["Fold"], T]) -> T:
        """What this gives until the next event."""
        if project not in self._memo:
            self._memo[project] = project(self)
        return cast(T, self._memo[project])

    def move_to(self, seq: int) -> None:
        # A run that was deleted may have left its id to another.
        if seq < self.seq or (self.seq and self.store.hash_at(self.run, self.seq) != self.hash):
            self._forget()
        if seq == self.seq:
            return
        try:
            for entry in self.store.read(self.run, self.seq, seq):
                self._apply(entry)
            self.hash = self.store.hash_at(self.run, seq) or ""
        except BaseException:
            self._forget()
            raise
        self._memo.clear()

    def _apply(self, entry: e.Entry) -> None:
        event, self.seq, self.at = entry.event, entry.seq, entry.at
        if entry.seq == 1:
            assert isinstance(event, e.RunStarted), "a store only yields runs that have started"
            self.state = State(event, entry.at)
            return
        self.state.apply(event, entry.at)
        kind = type(event)
        if kind is e.StepStarted:
            self._begin(cast(e.StepStarted, event))
        elif kind is e.StepFinished:
            self._end(cast(e.StepFinished, event).step, None)
        elif kind is e.StepInterrupted:
            cut = cast(e.StepInterrupted, event)
            self._end(cut.step, cut.reason)
        elif kind in _MAY_ABANDON:
            for step in self._open.keys() - self.state.in_flight.keys():
                self._end(step, "Its process ended before it did.")

    def _begin(self, started: e.StepStarted) -> None:
        if started.kind != "value":
            span = self._open[started.step] = Span(started, self.state.seconds)
            self.spans.append(span)

    def _end(self, step: str, interruption: str | None) -> None:
        if span := self._open.pop(step, None):
            span.end, span.interruption = self.state.seconds, interruption


class Folds:
    """Each run has at most two: one at its head, and one in its past. Any thread may call."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._held: OrderedDict[tuple[str, bool], Fold] = OrderedDict()
        self._lock, self._probing = threading.Lock(), threading.Lock()

    def head(self, run: str) -> tuple[int, str]:
        try:
            return self.store.head(run)
        except UsageError:
            raise Unknown(f"There is no run {clip(run, 80)!r}.") from None

    def is_driven(self, run: str) -> bool:
        """A store may find out by trying the lease, and two tries at once would see each other."""
        with self._probing:
            return self.store.is_driven(run)

    @contextmanager
    def open(self, run: str, at: int | None = None) -> Iterator[Fold]:
        """The caller has it to itself."""
        length, _ = self.head(run)
        is_past = at is not None and check_point(self.store, run, at) < length
        with self._lock:
            fold = self._held.setdefault((run, is_past), Fold(self.store, run))
            self._held.move_to_end((run, is_past))
        with fold.lock:
            # In this order, or a run that ends in between would seem to have died.
            fold.driven, fold.is_past = not is_past and self.is_driven(run), is_past
            fold.move_to(at if at and is_past else self.head(run)[0])
            self._make_room(fold)
            yield fold

    def _make_room(self, spared: Fold) -> None:
        """Those that a process drives go last, since they are the ones that are read again."""
        with self._lock:
            events = sum(fold.seq for fold in self._held.values())
            for key, fold in sorted(self._held.items(), key=lambda held: held[1].driven):
                if fold is not spared and (events > MOST_EVENTS or len(self._held) > MOST_FOLDS):
                    events -= self._held.pop(key).seq
