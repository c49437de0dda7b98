"""Which tasks of an earlier run can be reused, and digests to match them with new tasks."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from msgspec import structs

from signoff.core import events as e
from signoff.core.encoding import digest
from signoff.core.events import ArtifactRef, Hash, TaskOpened
from signoff.core.records import Task
from signoff.core.state import State, fold
from signoff.core.stored import Values
from signoff.core.tasks import ROOT
from signoff.reuse.work import without_ids

_Work = e.StepStarted | e.AttemptJudged | e.CellsCarried | e.QuestionAsked | e.RootChecked


@dataclass(frozen=True, slots=True)
class EarlierRun:
    state: State
    workers: dict[str, dict[str, str]]
    """By task: its worker's fingerprint while it was worked on."""
    unusable: dict[str, str]
    """By task: why no later run can reuse its work."""

    def work(self) -> list[Task]:
        """The accepted tasks, and the rows that have only some of their cells."""
        tasks = (t for t in self.state.tasks.values() if not t.opened.team)
        done = (t for t in tasks if t.accepted or (t.assessment and t.opened.items))
        return [*filter(self._is_upheld, done)]

    def judged_teams(self) -> list[Task]:
        """The teams whose answer a model accepted."""
        teams = (t for t in self.state.tasks.values() if t.accepted and t.opened.team)
        verdicts = ((task, self.state.proposals[task.frame].verdict) for task in teams)
        return [
            t
            for t, verdict in verdicts
            if verdict and verdict.accepted and "model" in verdict.checked_by
        ]

    def _is_upheld(self, task: Task) -> bool:
        """Work that led to a rejected answer is redone, or the new answer would fail too."""
        opened, parent = task.opened, task.parent
        if task.replaced_by or not task.id.startswith(f"{ROOT}/"):
            return False
        if opened.purpose == "answer":
            verdict = self.state.proposals[opened.frame].verdict
            answers = [t for t in self.state.children[opened.frame] if t.opened.purpose == "answer"]
            if task is not answers[-1] or (verdict and not verdict.accepted):
                return False
        if parent is None:
            return True
        in_last_attempt = f"{opened.frame}-".startswith(f"{parent.frame}-")
        # A team fails for want of a row that is not accepted, which says nothing of its cells.
        has_failed = parent.state == "failed" and task.accepted
        upheld = parent.accepted if opened.draft else not has_failed
        return in_last_attempt and upheld and self._is_upheld(parent)


def read_earlier(entries: Sequence[e.Entry]) -> EarlierRun:
    state = fold(entries[:1])
    workers: dict[str, dict[str, str]] = defaultdict(dict)
    unusable: dict[str, str] = {}
    for entry in entries[1:]:
        event = entry.event
        if isinstance(event, e.CellsCarried):  # its feedback is no part of what the flow asked for
            event = structs.replace(event, feedback="")
        state.apply(event, entry.at)
        if not isinstance(event, _Work):
            continue
        name = event.frame.rpartition("#")[0] if isinstance(event, e.RootChecked) else event.task
        for task in state.lineage(name or ROOT):
            now = state.workers.get(task.opened.worker, {})
            if workers.setdefault(task.id, now) != now:
                unusable[task.id] = "changed while it worked"
            elif not task.opened.team and (why_not := _why_unusable(state, task, event)):
                unusable[task.id] = why_not
    return EarlierRun(state, workers, unusable)


def _why_unusable(state: State, task: Task, event: e.Event) -> str | None:
    if isinstance(event, e.CellsCarried):
        return None
    if isinstance(event, e.QuestionAsked):
        return "asked a person"
    if isinstance(event, e.StepStarted) and event.kind == "tool":
        return "called tools, whose answers may have changed"
    # A run reads a note some time after it is written, so we cannot tell which workers saw it.
    if state.notes:
        return "was given a person's notes"
    if state.waivers and any(item in state.waivers for item in task.opened.items):
        return "worked on a waived item"
    return None


class TaskDigests:
    """Digests of what tasks were given. They cover content, since ids differ between runs."""

    def __init__(self, state: State, values: Values, ids: Mapping[str, str] | None = None) -> None:
        """For an earlier run, `ids` has the id that each unchanged item has in the later one."""
        self._state, self._values, self._ids = state, values, ids
        self._reports: dict[Hash, str] = {}

    def of(self, task: TaskOpened) -> str:
        """Equal for two tasks whose briefs are the same, apart from the ids of their inputs."""
        return digest(
            self._state.started.goal,
            [task.purpose, task.instruction, task.stop_when, task.criteria, task.feedback],
            [task.reason, task.form, task.missing],
            self._items(task.items),
            [self._input(ref) for ref in self.inputs(task)],
        )

    def of_answer(self, task: TaskOpened, answer: Hash | None) -> str:
        """Covers everything that the judge of a team's answer sees."""
        return digest(self._state.started.goal, task.instruction, answer)

    def inputs(self, task: TaskOpened) -> list[ArtifactRef]:
        return self._state.artifacts.given(task)

    def _items(self, names: list[str]) -> list[tuple[str | None, Hash | None]]:
        return [(self._id(name), self._state.started.items.get(name)) for name in names]

    def _id(self, name: str) -> str | None:
        is_earlier = self._ids is not None and name in self._state.started.items
        return (self._ids or {}).get(name) if is_earlier else name

    def _input(self, ref: ArtifactRef) -> str:
        if ref.hash not in self._reports:
            report, items = self._values.report(ref.hash), self._state.started.items
            quotes = [(x.source in items and self._id(x.source), x.quote) for x in report.evidence]
            self._reports[ref.hash] = digest(without_ids(report), quotes)
        producer = self._state.tasks.get(ref.id)
        purpose = producer and producer.opened.purpose
        return digest(self._reports[ref.hash], ref.worker, purpose, self._items(ref.items))
