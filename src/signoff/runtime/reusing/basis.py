"""What a task's work rests on, apart from its worker, named by content and not by place."""

from msgspec import structs

from signoff.core.contract import Evidence
from signoff.core.encoding import digest
from signoff.core.events import ArtifactRef, Hash, TaskOpened
from signoff.core.state import State
from signoff.core.stored import Filed, Values
from signoff.core.tasks import ROOT


class Basis:
    def __init__(self, state: State, values: Values) -> None:
        self._state, self._values = state, values
        self._said: dict[Hash, str] = {}

    def of(self, task: TaskOpened) -> str:
        """Equal for tasks of two runs if their workers are told the same, but for input ids."""
        return digest(
            self._state.started.goal,
            [task.purpose, task.instruction, task.stop_when, task.criteria, task.feedback],
            [task.reason, task.form, task.missing],
            self._items(task.items),
            [self._input(ref) for ref in self.inputs(task)],
        )

    def of_answer(self, task: TaskOpened, answer: Hash | None) -> str:
        """All that the judge of a team's answer is shown."""
        return digest(self._state.started.goal, task.instruction, answer)

    def inputs(self, task: TaskOpened) -> list[ArtifactRef]:
        return self._state.artifacts.given(task)

    def _items(self, names: list[str]) -> list[tuple[str, Hash | None]]:
        return [(name, self._state.started.items.get(name)) for name in names]

    def _input(self, ref: ArtifactRef) -> str:
        if ref.hash not in self._said:
            filed, items = self._values.report(ref.hash), self._state.started.items
            quotes = [(one.source in items and one.source, one.quote) for one in filed.evidence]
            self._said[ref.hash] = digest(_own_words(filed), quotes)
        maker = self._state.tasks.get(ref.id)
        purpose = maker and maker.opened.purpose
        return digest(self._said[ref.hash], ref.worker, purpose, self._items(ref.items))


def _own_words(filed: Filed) -> str:
    return bytes(structs.replace(filed, evidence=[]).encoded()).decode()


def renamed(filed: Filed, ids: dict[str, str]) -> Filed | None:
    """A report that cites its inputs by their new ids, or None if its own words may name one."""
    if all(old == new for old, new in ids.items()):
        return filed
    if f"{ROOT}/" in _own_words(filed):
        return None
    evidence = [
        Evidence(source=ids.get(one.source, one.source), quote=one.quote) for one in filed.evidence
    ]
    return structs.replace(filed, evidence=evidence)
