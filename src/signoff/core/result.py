"""The result of a run, as users get it. It is computed from the ledger, never stored."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from typing import Any, Literal, Self

from pydantic import Field

from signoff.core import closure, quotes
from signoff.core.budget import RUN, Spend
from signoff.core.closure import inherited_waiver
from signoff.core.contract import (
    Artifact,
    Checker,
    Evidence,
    Item,
    Record,
    StopReason,
    as_text,
    describe_unread,
)
from signoff.core.errors import clip
from signoff.core.events import ArtifactRef, Hash, QuestionAsked, QuestionKind
from signoff.core.records import Task
from signoff.core.state import State
from signoff.core.stored import Citation, StoredReport, Values
from signoff.core.tasks import ROOT

Status = Literal["complete", "blocked", "partial", "failed", "running"]


CACHED_REPORTS = 256

STALE = {
    "changed": "{} has changed since the run began. The result is about the file as it was.",
    "gone": "{} is gone since the run began. The result is about the file as it was.",
}


# Not frozen, because a frozen dataclass is several times slower to construct.
@dataclass(slots=True, kw_only=True)
class ItemResult:
    id: str
    status: Literal["accepted", "waived", "missing"]
    result: Any = None
    nothing_found: bool = False
    evidence: list[Evidence] = field(default_factory=list)
    checked_by: list[Checker] = field(default_factory=list)
    attempts: int = 0
    parts: int = 0
    """How many parts the accepted work read it in: 1 if it read it whole."""
    reason: str | None = None

    @property
    def text(self) -> str:
        return "(nothing found)" if self.nothing_found else as_text(self.result)


class Coverage(Record):
    total: int
    accepted: int
    waived: list[str]
    missing: list[str]
    parts: int = 0
    """The parts of all the accepted items."""
    left_out: dict[str, int] = Field(default_factory=dict)
    """The files and folders that were skipped in a named folder, each with its number of files."""


class OpenQuestion(Record):
    id: str
    kind: QuestionKind
    text: str
    choices: list[str] = Field(default_factory=list)
    """The answers that it takes. With none, it takes any text."""
    grant: str | None = None
    """What the answer `always` allows for the rest of the run."""

    @classmethod
    def of(cls, asked: QuestionAsked) -> Self:
        return cls(
            id=asked.question,
            kind=asked.kind,
            text=asked.full_text,
            choices=asked.choices,
            grant=asked.grant,
        )


class Result(Record):
    run: str
    goal: str
    status: Status
    stop_reason: StopReason | None
    reason: str | None
    """The stop reason in words, with what to do about it."""
    answer: Any
    checked_by: list[Checker]
    """What checked the answer and the work under it. Empty unless the root check passed."""
    coverage: Coverage
    items: list[ItemResult]
    unresolved: list[str]
    questions: list[OpenQuestion]
    spent: Spend
    workspace: str | None = None
    """The folder with the files that the run made, if its team works in one."""


class Draft(Record):
    """What a root check is shown."""

    goal: str
    answer: Any
    items: list[ItemResult]
    workspace: str | None = None


def result(run: str, state: State, values: Values, workspace: str | None = None) -> Result:
    rows = _without_rejected(state, item_results(state, ROOT, state.scope, values))
    items, unread = _with_quote_places(state, rows, values)
    verdict = state.proposals[ROOT].verdict
    return Result(
        run=run,
        goal=state.started.goal,
        status=status(state),
        stop_reason=state.stopped.stop_reason if state.stopped else None,
        reason=stated_reason(state),
        answer=answer(state, ROOT, items, values),
        checked_by=checkers(state, ROOT) if verdict and verdict.accepted else [],
        coverage=Coverage(
            total=len(items),
            accepted=sum(item.status == "accepted" for item in items),
            waived=[item.id for item in items if item.status == "waived"],
            missing=[item.id for item in items if item.status == "missing"],
            parts=sum(item.parts for item in items),
            left_out=state.started.left_out,
        ),
        items=items,
        unresolved=[
            *_inherited(state),
            *unread,
            *(STALE[how].format(name) for name, how in state.stale.items()),
            *_rejected_but_waived(state),
            *unresolved(state, ROOT, values),
            *(q.asked.text for q in closure.unapproved_risks(state) if q.answer),
        ],
        questions=[OpenQuestion.of(question.asked) for question in closure.open_questions(state)],
        spent=replace(state.spent[RUN], seconds=round(state.seconds, 3)),
        workspace=workspace,
    )


def status(state: State) -> Status:
    if state.stopped is None:
        return "running"
    if state.stopped.stop_reason == "satisfied" and closure.is_signed_off(state):
        return "complete"
    if closure.open_questions(state) or _stopped_for_questions(state):
        return "blocked"
    return "partial" if closure.accepted_work(state, ROOT) else "failed"


def _stopped_for_questions(state: State) -> bool:
    return bool(state.waits_for) and not state.canceled


def stated_reason(state: State) -> str | None:
    if _stopped_for_questions(state) and not closure.open_questions(state):
        return "Its questions are settled, and it waits to be resumed."
    if closure.lacks_only_a_resume(state):
        return "All that it lacked is waived, and it waits to be resumed."
    return (state.stopped.reason or None) if state.stopped else holdup(state)


def holdup(state: State) -> str | None:
    """Explain a run that is stuck because no worker process serves its queue."""
    if state.stopped or not state.origin.queue:
        return None
    if not state.coordinator:
        return no_worker([state.origin.queue])
    served = {remote.sent.queue for remote in state.remote_by_task.values() if remote.by}
    starved = {remote.sent.queue for remote in state.remote_by_task.values()} - served
    return no_worker(sorted(starved)) if starved else None


def no_worker(queues: Sequence[str]) -> str:
    return (
        f"It waits for a worker process on the queue {', '.join(queues)}. Start one, if none is "
        f"there or all are busy: signoff worker --queue {queues[0]} …"
    )


def item_results(
    state: State, frame: str, scope: Sequence[str], values: Values
) -> list[ItemResult]:
    """One row for each item of `scope`."""
    deciding = cache(lambda within: closure.deciding_tasks(state, within))
    reasons = cache(lambda: {gap.name: gap.reason for gap in closure.gaps(state, frame, scope)})
    # One report may cover many items. Nothing here modifies a report, so rows can share it.
    load, items = lru_cache(CACHED_REPORTS)(values.report), state.started.items

    def parts(item: str, task: Task, report: StoredReport) -> int:
        if task.opened.team and (inner := deciding(task.frame).get(item)):
            return parts(item, inner, load(inner.report) if inner.report else StoredReport())
        return report.parts.get(item, 1)

    def evidence(item: str, task: Task, report: StoredReport) -> list[Evidence]:
        cited = _traced_evidence(state, task, item, load) if task.opened.inputs else report.evidence
        found = [
            one.as_evidence() for one in cited if one.source == item or one.source not in items
        ]
        return list(dict.fromkeys(found)) if len(found) > 1 else found

    def row(item: str, task: Task | None) -> ItemResult:
        attempts = task.attempts if task else 0
        if state.waivers and (reason := closure.waiver(state, item, task)):
            return ItemResult(
                id=item, status="waived", checked_by=["person"], attempts=attempts, reason=reason
            )
        if not (task and task.report and task.state in ("complete", "partial")):
            return ItemResult(id=item, status="missing", attempts=attempts, reason=reasons()[item])
        report, accepted = load(task.report), task.accepted
        return ItemResult(
            id=item,
            status="accepted" if accepted else "missing",
            result=report.result,
            nothing_found=report.nothing_found,
            evidence=evidence(item, task, report) if accepted else [],
            checked_by=[*task.verdicts[-1].checked_by] if accepted else [],
            attempts=attempts,
            parts=parts(item, task, report) if accepted else 0,
            reason=None if accepted else reasons()[item],
        )

    deciders = deciding(frame)
    return [row(item, deciders.get(item)) for item in scope]


def _traced_evidence(
    state: State, task: Task, item: str, load: Callable[[Hash], StoredReport]
) -> Iterator[Citation]:
    """A task's evidence, then that of its inputs, back to a quote from the item itself."""
    seen, trail = {task.id}, [task]
    while trail:
        task = trail.pop()
        assert task.report, "only accepted work is followed"
        yield from (cited := load(task.report).evidence)
        if any(one.source == item for one in cited):
            return
        for earlier in map(state.tasks.get, task.opened.inputs):
            if earlier and earlier.id not in seen and item in earlier.opened.items:
                seen.add(earlier.id)
                trail.append(earlier)


def _without_rejected(state: State, rows: list[ItemResult]) -> list[ItemResult]:
    gaps = closure.rejected_gaps(state, state.rejected)
    return [
        ItemResult(id=row.id, status="missing", attempts=row.attempts, reason=gaps[row.id].reason)
        if row.id in gaps
        else row
        for row in rows
    ]


def _with_quote_places(
    state: State, rows: list[ItemResult], values: Values
) -> tuple[list[ItemResult], list[str]]:
    """Add a line or page to each quote from a file, and list the files that were not read whole."""
    files, unread = set(state.started.files), []

    def placed(row: ItemResult) -> ItemResult:
        item = values.item(row.id, state.started.items[row.id])
        if item.unread:
            unread.append(unread_part(item))
        if not (item.image or item.text.strip()):
            return replace(row, reason="The file is empty.")
        own = [one for one in row.evidence if one.source == item.id]
        found = dict(zip(own, quotes.of_quotes(item, [one.quote for one in own]), strict=True))
        evidence = [replace(one, where=found.get(one, one.where)) for one in row.evidence]
        return replace(row, evidence=evidence)

    rows = [placed(row) if row.status == "accepted" and row.id in files else row for row in rows]
    return rows, unread


def answer(state: State, frame: str, items: Sequence[ItemResult], values: Values) -> Any:
    """The frame's latest proposed answer or, if there is none, all its accepted work."""
    if proposed := state.proposals[frame].answer:
        return values.load(proposed)
    if rows := table(items):
        return rows
    work = closure.accepted_work(state, frame)
    return joined([artifact(state.artifacts[task.id], values) for task in work])


def joined(artifacts: Sequence[Artifact]) -> Any:
    """Accepted results, joined word for word."""
    if len(artifacts) == 1 and not artifacts[0].nothing_found:
        return artifacts[0].result
    return "\n\n".join(one.text for one in artifacts) or None


def table(items: Sequence[ItemResult]) -> str | None:
    def cell(text: str) -> str:
        return " ".join(text.replace("|", "\\|").split())

    rows = [
        f"| {cell(item.id)} | {cell(item.text)} |" for item in items if item.status == "accepted"
    ]
    return "\n".join(["| item | result |", "|---|---|", *rows]) if rows else None


def artifact(ref: ArtifactRef, values: Values) -> Artifact:
    report = values.report(ref.hash)
    return Artifact(
        **ref.model_dump(exclude={"labels"}),
        result=report.result,
        nothing_found=report.nothing_found,
        evidence=[one.as_evidence() for one in report.evidence],
        unresolved=report.unresolved,
    )


def checkers(state: State, frame: str) -> list[Checker]:
    verdicts = [task.verdicts[-1] for task in closure.accepted_work(state, frame)]
    verdicts += filter(None, [state.proposals[frame].verdict])
    return sorted({checker for verdict in verdicts for checker in verdict.checked_by})


def unresolved(state: State, frame: str, values: Values) -> Iterator[str]:
    """What workers left open, and the tasks that fell short and have no row to show it."""
    yield from state.proposals[frame].left_open.values()
    for task in state.children.get(frame, ()):
        if task.replaced_by or task.opened.purpose == "advice":
            continue
        if task.report and task.state in ("complete", "partial"):
            yield from values.report(task.report).unresolved
        has_no_row = not task.opened.items or any(old.accepted for old in task.replaces)
        if has_no_row and task.id in state.waivers:
            yield f"{task.id} was waived: {state.waivers[task.id]}"
        elif has_no_row and task.ended and not task.accepted:
            name = clip(task.opened.instruction.partition("\n")[0]) or task.opened.worker
            yield f"{task.id} ({name}) is {task.state}: {task.reason}"


def _inherited(state: State) -> Iterator[str]:
    for name, one in state.started.inherited.items():
        what = "has no result in" if one.is_missing else "was left open by"
        said, waiver = f"{name} {what} run {one.run}: {one.reason}", inherited_waiver(state, name)
        yield f"{said} Waived: {waiver}" if waiver else said


def _rejected_but_waived(state: State) -> Iterator[str]:
    """These are listed because later work may have been built on them."""
    for name, fault in state.rejected.items():
        if closure.is_waived(state, state.tasks[name]):
            yield f"{name} was waived after a changed check rejected it: {fault}"


def unread_part(item: Item) -> str:
    return f"{item.id} was not read whole: {describe_unread(item.unread)}"
