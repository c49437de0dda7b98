"""The result of a run, as users get it. It is computed from the ledger, never stored."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from pydantic import Field, PrivateAttr

from signoff.core import closure
from signoff.core.audit import report as audits
from signoff.core.budget import RUN, Spend
from signoff.core.citations import citations
from signoff.core.closure import inherited_waiver
from signoff.core.contract import (
    Artifact,
    Checker,
    Evidence,
    Record,
    StopReason,
)
from signoff.core.errors import clip, listed
from signoff.core.events import (
    ArtifactRef,
    Decisions,
    Marked,
    QuestionAsked,
    QuestionKind,
    RunStarted,
)
from signoff.core.follow_up import Covers, covers, table_citations
from signoff.core.patch import Patch
from signoff.core.rows import ItemResult, item_results
from signoff.core.state import State
from signoff.core.stored import Values
from signoff.core.tasks import ROOT

Status = Literal["complete", "blocked", "partial", "failed", "running"]


STALE = {
    "changed": "{} has changed since the run began. The result is about the file as it was.",
    "gone": "{} is gone since the run began. The result is about the file as it was.",
}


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
    tool: str | None = None
    arguments: dict[str, Any] | None = None
    """With `tool`, the call that waits for approval, if a person may change its arguments."""

    @classmethod
    def of(cls, asked: QuestionAsked, values: Values) -> Self:
        call = asked.call if asked.call and asked.call.parameters else None
        return cls(
            id=asked.question,
            kind=asked.kind,
            text=asked.full_text,
            choices=asked.choices,
            grant=asked.grant,
            tool=call.name if call else None,
            arguments=values.load(call.arguments) if call else None,
        )


class Mark(Record):
    """What a person said of a cell."""

    item: str
    field: str
    verdict: Literal["right", "wrong", "value"]
    value: Any
    """The value that they gave, or else the one that they judged."""
    was: Any
    reason: str | None
    by: str
    at: float
    """In seconds since the epoch."""


@dataclass(frozen=True)
class _Start:
    """It is no part of a result's value, so that a result still equals its JSON, read back."""

    event: RunStarted | None = field(default=None, compare=False)


class Result(Record):
    run: str
    goal: str
    status: Status
    stop_reason: StopReason | None
    interrupted: bool = False
    """Its process was told to stop, as by Ctrl-C. Nobody canceled it, and it can be resumed."""
    reason: str | None
    """The stop reason in words, with what to do about it."""
    answer: Any
    citations: dict[str, list[Evidence]] = Field(default_factory=dict)
    """For each [id] that the answer cites, the evidence of that work."""
    covers: list[Covers] = Field(default_factory=list)
    """For a follow-up: how many of the earlier run's items its work rests on."""
    checked_by: list[Checker]
    """What checked the answer and the work under it. Empty unless the root check passed."""
    coverage: Coverage
    criteria: list[closure.Criterion] = Field(default_factory=list)
    """What a supervisor found that the goal demands, and how each stands."""
    items: list[ItemResult]
    unresolved: list[str]
    questions: list[OpenQuestion]
    spent: Spend
    workspace: str | None = None
    """The folder with the files that the run made, if its team works in one."""
    patch: Patch | None = None
    """Its changes to its project, if its team has one. They are signed off only if the run is."""
    marks: list[Mark] = Field(default_factory=list)
    """Every mark, oldest first."""
    audit: audits.Audit | None = None
    """The latest audit."""
    started_at: float = 0.0
    """In seconds since the epoch. It tells the run from another ledger's run of the same id."""
    _start: _Start = PrivateAttr(default=_Start())
    """Where the run's own files are, which `export` must not replace."""

    @property
    def ending(self) -> str:
        return ending(self.status, self.stop_reason, interrupted=self.interrupted)


class Draft(Record):
    """What a root check is shown."""

    goal: str
    answer: Any
    items: list[ItemResult]
    workspace: str | None = None


def result(run: str, state: State, values: Values, workspace: str | None = None) -> Result:
    items = item_results(state, ROOT, state.scope, values)
    caveats = [*unresolved(state, ROOT, values)]
    verdict, written = state.proposals[ROOT].verdict, answer(state, ROOT, items, values)
    whole = Result(
        run=run,
        goal=state.started.goal,
        status=status(state),
        stop_reason=stop_reason(state),
        interrupted=is_interrupted(state),
        reason=stated_reason(run, state),
        answer=written,
        citations=citations(written, state, values) | table_citations(written, state, values)
        if state.proposals[ROOT].answer
        else {},
        covers=covers(state, values),
        checked_by=checkers(state, ROOT) if verdict and verdict.accepted else [],
        coverage=Coverage(
            total=len(items),
            accepted=sum(item.status == "accepted" for item in items),
            waived=[item.id for item in items if item.status == "waived"],
            missing=[item.id for item in items if item.status == "missing"],
            parts=sum(item.parts for item in items if item.status == "accepted"),
            left_out=state.started.left_out,
        ),
        criteria=[*criteria(state, ROOT)],
        items=items,
        unresolved=[
            *_inherited(state),
            *_not_carried_over(state),
            *_not_read_whole(items, caveats),
            *(STALE[how].format(name) for name, how in state.stale.items()),
            *_rejected_but_waived(state),
            *caveats,
            *(q.asked.text for q in closure.unapproved_risks(state) if q.answer),
        ],
        questions=[OpenQuestion.of(one.asked, values) for one in closure.open_questions(state)],
        spent=replace(state.spent[RUN], seconds=round(state.seconds, 3)),
        workspace=workspace,
        patch=patch_of(state, values),
        started_at=state.started_at,
        marks=[_mark(event, at, values) for event, at in state.marks.entered],
        audit=audits.report(state.audits),
    )
    whole._start = _Start(state.started)
    return whole


def patch_of(state: State, values: Values) -> Patch | None:
    return Patch.model_validate(values.load(state.patch.patch)) if state.patch else None


def _mark(event: Marked, at: float, values: Values) -> Mark:
    return Mark(
        item=event.item,
        field=event.field,
        verdict=event.verdict,
        value=values.load(event.value),
        was=values.load(event.was),
        reason=event.reason or None,
        by=event.by,
        at=at,
    )


def stop_reason(state: State) -> StopReason | None:
    """A mark that takes a sign-off away leaves the run in a person's hands, until a resume."""
    if state.stopped is None:
        return None
    if _has_failed_its_audit(state):
        return "audit_failed"
    if waits_for_audit(state):
        return "needs_input"
    was_signed_off = state.stopped.stop_reason == "satisfied"
    return (
        "human_takeover"
        if was_signed_off and closure.has_marks_to_act_on(state)
        else state.stopped.stop_reason
    )


def status(state: State) -> Status:
    if state.stopped is None:
        return "running"
    if state.stopped.stop_reason == "satisfied" and closure.is_signed_off(state):
        return "complete"
    if closure.open_questions(state) or _stopped_for_questions(state) or waits_for_audit(state):
        return "blocked"
    if state.patch and state.patch.files:
        return "partial"
    return "partial" if closure.accepted_work(state, ROOT) or state.marks.entered else "failed"


def is_interrupted(state: State) -> bool:
    return state.stopped is not None and state.stopped.interrupted


def ending(status: str, stop_reason: str | None, *, interrupted: bool) -> str:
    """An interrupted run's status is `failed` if nothing is accepted yet, and its stop reason is
    `canceled`. Both would mislead a reader."""
    if interrupted:
        return "interrupted"
    return f"{status} ({stop_reason})" if stop_reason else status


def waits_for_audit(state: State) -> bool:
    return closure.audit_hold(state) == "needed" and closure.has_finished_its_work(state)


def _has_failed_its_audit(state: State) -> bool:
    return bool(state.stopped) and not state.canceled and closure.audit_hold(state) == "failed"


def _stopped_for_questions(state: State) -> bool:
    return bool(state.waits_for) and not state.canceled


def stated_reason(run: str, state: State) -> str | None:
    reasons = [_reason_of_the_work(state)]
    if _has_failed_its_audit(state) or waits_for_audit(state):
        reasons.insert(0, audits.reason(state.audits, state.origin.max_wrong, run))
    return " ".join(filter(None, reasons)) or None


def _reason_of_the_work(state: State) -> str | None:
    if _stopped_for_questions(state) and not closure.open_questions(state):
        return "Its questions are settled, and it waits to be resumed."
    if closure.has_marks_to_act_on(state) and not closure.open_questions(state):
        return "A person has marked a cell, and it waits to be resumed."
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
        "there or all are busy, with the run's own team, server and ledger: "
        f"signoff worker --queue {queues[0]} --team TEAM --temporal HOST:PORT --ledger LEDGER"
    )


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
        **ref.model_dump(exclude={"labels", "assessment"}),
        result=report.result,
        nothing_found=report.nothing_found,
        evidence=values.evidence(ref.hash, ref.assessment),
        unresolved=report.unresolved,
    )


def checkers(state: State, frame: str) -> list[Checker]:
    verdicts = [task.verdicts[-1] for task in closure.accepted_work(state, frame)]
    verdicts += filter(None, [state.proposals[frame].verdict])
    by_hand: set[Checker] = {"person"} if frame == ROOT and state.marks.entered else set()
    return sorted(by_hand.union(*(verdict.checked_by for verdict in verdicts)))


def criteria(state: State, frame: str) -> Iterator[closure.Criterion]:
    """The frame's own, then those of its teams. To waive a team is to waive what it left open."""
    yield from closure.criteria(state, frame)
    for task in closure.live(state, frame) if len(state.proposals) > 1 else ():
        if task.opened.team and closure.is_waived(state, task):
            why = state.waivers.get(task.id, "Its items are waived.")
            unmet = (one for one in criteria(state, task.frame) if one.status != "met")
            yield from (one.model_copy(update={"status": "waived", "note": why}) for one in unmet)
        elif task.opened.team and not task.given_up:
            yield from criteria(state, task.frame)


def unresolved(state: State, frame: str, values: Values) -> Iterator[str]:
    """What workers left open, and the tasks that fell short and have no row to show it."""
    yield from state.proposals[frame].left_open.values()
    for task in state.children.get(frame, ()):
        if task.replaced_by or task.opened.purpose == "advice":
            continue
        if task.report and task.state in ("complete", "partial"):
            yield from closure.open_points(state, task, values.report(task.report).unresolved)
        has_no_row = not task.opened.items or any(old.accepted for old in task.replaces)
        if has_no_row and task.id in state.waivers:
            yield f"{task.id} was waived: {state.waivers[task.id]}"
        elif has_no_row and task.ended and not task.accepted:
            name = clip(task.opened.instruction.partition("\n")[0]) or task.opened.worker
            given_up = f" It was given up: {task.given_up}" if task.given_up else ""
            yield f"{task.id} ({name}) is {task.state}: {task.reason}{given_up}"


def _inherited(state: State) -> Iterator[str]:
    for name, one in state.started.inherited.items():
        what = "has no result in" if one.is_missing else "was left open by"
        said, waiver = f"{name} {what} run {one.run}: {one.reason}", inherited_waiver(state, name)
        yield f"{said} Waived: {waiver}" if waiver else said


def _not_carried_over(state: State) -> Iterator[str]:
    """The marks and waivers of a reused run that do not hold in this one."""
    if not (decisions := state.started.decisions):
        return
    yield from decisions.voided
    kept = (mark for one in decisions.kept for mark in one.marks)
    entered = {(mark.item, mark.field.casefold(), at) for mark, at in state.marks.entered}
    lost = [x.name for x in kept if (x.item, x.field.casefold(), x.made_at) not in entered]
    is_over = state.stopped and (state.stopped.final or state.stopped.stop_reason == "satisfied")
    if is_over and lost:
        yield Decisions.notice(str(state.started.reuses), "no task had the same brief", lost)


def _rejected_but_waived(state: State) -> Iterator[str]:
    """These are listed because later work may have been built on them."""
    for name, fault in state.rejected.items():
        if closure.is_waived(state, state.tasks[name]):
            yield f"{name} was waived after a changed check rejected it: {fault}"


def _not_read_whole(rows: Sequence[ItemResult], stated: Sequence[str]) -> Iterator[str]:
    """The rows' caveats that no worker has stated, which are about the reading."""
    known = set(stated)
    yield from (caveat for row in rows for caveat in row.caveats if caveat not in known)
    if searched := [row.id for row in rows if row.by_passage]:
        yield f"Searched by passage, and not read whole: {listed(searched)}."
