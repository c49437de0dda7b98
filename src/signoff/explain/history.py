"""A run's state, together with the numbers of the events that made it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeVar

from signoff.core import closure, result
from signoff.core import events as e
from signoff.core.records import Task
from signoff.core.state import fold
from signoff.core.stored import Values
from signoff.core.tasks import CHECK, attempt_id, owner

E = TypeVar("E", bound=e.Event)


class Attempt(NamedTuple):
    """A verdict on one attempt."""

    seq: int
    event: e.AttemptJudged
    task: Task
    report: e.Hash | None


class History:
    def __init__(self, entries: Sequence[e.Entry], values: Values) -> None:
        self.entries, self.values = entries, values
        self.state = fold(entries)
        self.status = result.status(self.state)
        self.finished = {event.step: seq for seq, event in self.each(e.StepFinished)}
        self.attempts: dict[str, list[Attempt]] = defaultdict(list)
        for seq, event in self.each(e.AttemptJudged):
            earlier = self.attempts[event.task]
            step = self.state.steps.get(attempt_id(event.task, len(earlier) + 1))
            report = step.finished.value if step and step.finished else None
            earlier.append(Attempt(seq, event, self.state.tasks[event.task], report))

    def each(self, kind: type[E]) -> Iterator[tuple[int, E]]:
        return ((one.seq, one.event) for one in self.entries if isinstance(one.event, kind))

    def outcomes(self, kind: e.StepKind) -> Iterator[tuple[int, e.StepStarted, e.Hash]]:
        """The finished steps of one kind, in the order in which they began."""
        for name, step in self.state.steps.items():
            if step.finished and step.started.kind == kind:
                yield self.finished[name], step.started, step.finished.value

    def task_of(self, frame: str) -> Task | None:
        return self.state.tasks.get(owner(frame))

    def stands(self, task: Task) -> bool:
        """Nothing has taken its place, nor that of the attempt that it works for."""
        return not any(
            one.replaced_by or (one.parent and not one.opened.frame.startswith(one.parent.frame))
            for one in task.lineage()
        )

    def is_owed(self, task: Task) -> bool:
        """The run cannot be signed off without it."""
        return (
            self.status != "complete"
            and self.stands(task)
            and not any(
                one.accepted
                or closure.is_waived(self.state, one)
                or self._is_excused(one)
                or (one.opened.purpose == "advice" and not one.opened.frame.endswith(CHECK))
                for one in task.lineage()
            )
        )

    def _is_excused(self, task: Task) -> bool:
        """It was given up, and it is not the work of a criterion that is still open."""
        if not closure.is_done_without(self.state, task):
            return False
        claims = self.state.proposals[task.opened.frame].criteria
        found = closure.criteria(self.state, task.opened.frame)
        return not any(task.id in claims[one.id].tasks for one in found if one.status == "open")
