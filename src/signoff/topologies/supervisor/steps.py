"""The steps of the supervisor's plan, indexed so that a round need not go through all of them."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from signoff.runtime.delegation import Outcome
from signoff.topologies.supervisor.forms import Step

Batch = tuple[str, ...]
"""The items of one task. A step has a task for each of its items, or one task for them all."""


@dataclass
class StepState:
    step: Step
    """Change it with `Steps.restate`."""
    batches: list[Batch]
    todo: list[Batch]
    outcomes: dict[Batch, Outcome] = field(default_factory=dict)
    why: str = "It is in the plan."
    rejection: str = ""
    """Why the root check rejected the answer. This step's next tasks get it as feedback."""
    held: bool = False
    running: bool = False
    given_up: str = ""
    """The model's reason."""

    @property
    def items(self) -> list[str]:
        return [item for batch in self.batches for item in batch]


class Steps(Mapping[str, StepState]):
    """By id, in the order in which they were added. A replay depends on that order."""

    def __init__(self, entries: Iterable[StepState] = ()) -> None:
        self._entries: dict[str, StepState] = {}
        self._places: dict[str, int] = {}
        self._index: dict[Hashable, set[str]] = defaultdict(set)
        for entry in entries:
            self.add(entry)

    def __getitem__(self, name: str) -> StepState:
        return self._entries[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def add(self, entry: StepState) -> None:
        name = entry.step.id
        self._entries[name], self._places[name] = entry, len(self._entries)
        self.restate(entry, entry.step)

    def restate(self, entry: StepState, step: Step) -> None:
        for key in _keys(entry.step):
            self._index[key].discard(step.id)
        for key in _keys(step):
            self._index[key].add(step.id)
        entry.step = step

    def in_order(self, names: Iterable[str]) -> list[StepState]:
        return [self._entries[name] for name in sorted(names, key=self._places.__getitem__)]

    def needing(self, name: str) -> list[StepState]:
        return self.in_order(self._index.get(("needs", name), ()))

    def meeting(self, criterion: str) -> Iterator[StepState]:
        return map(self.__getitem__, self._index.get(("meets", criterion), ()))

    def briefed_like(self, step: Step) -> Iterator[StepState]:
        return map(self.__getitem__, self._index.get(brief_of(step), ()))


def brief_of(step: Step) -> Hashable:
    """Equal for steps that give the same worker the same task and inputs."""
    return step.worker, step.task, frozenset(step.needs)


def _keys(step: Step) -> Iterator[Hashable]:
    yield brief_of(step)
    yield from (("needs", name) for name in step.needs)
    yield from (("meets", name) for name in step.meets)
