"""A run's history in words: one sentence for each event."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import Literal

from signoff.core import events as e
from signoff.core.contract import as_text
from signoff.core.errors import clip, clip_path, listed
from signoff.core.state import State
from signoff.core.tasks import CHECK, ROOT, owner
from signoff.server.dashboard.schemas import Page, Paging, Schema, page
from signoff.server.dashboard.tasks import title
from signoff.server.run_cache import Fold

MAX_LENGTH = 400

Kind = Literal["run", "work", "accepted", "rejected", "person", "step"]
Told = tuple[Kind, str]

_STEPS = {"model": "the model call", "tool": "the tool", "value": "the step"}
_RECORDS = {"task-ledger": "made a plan", "progress": "reviewed the work"}
_MARKS = {"right": "marked {} right", "wrong": "sent back {}", "value": "corrected {}"}


class HistoryRow(Schema):
    seq: int
    at: float
    kind: Kind
    text: str


class History(Page[HistoryRow]):
    place: int | None
    """The offset of the last row at or before the event `find`."""


class HistoryQuery(Paging):
    steps: bool = False
    """Also list the start and the end of each attempt, model call and tool call."""
    find: int | None = None


def history(fold: Fold, query: HistoryQuery) -> History:
    def rows(entries: Sequence[e.Entry]) -> list[HistoryRow]:
        return [
            HistoryRow(seq=one.seq, at=one.at, kind=kind, text=clip(text, MAX_LENGTH))
            for one in entries
            for kind, text in [_told(fold.state, one.event)]
        ]

    def read(numbers: Sequence[int]) -> list[HistoryRow]:
        return rows(fold.store.read(fold.run, numbers[0] - 1, numbers[-1]) if numbers else [])

    if query.steps:
        found, count = page(range(1, fold.seq + 1), query, read), min(query.find or 0, fold.seq)
    else:
        found = page(fold.milestones, query, rows)
        count = bisect_right(fold.milestones, query.find or 0, key=lambda one: one.seq)
    return History(**dict(found), place=count - 1 if count > 0 else None)


def _told(state: State, event: e.Event) -> Told:
    of_work = (_of_a_task, _of_a_verdict, _of_the_answer, _of_a_step)
    for tell in (_of_the_run, *of_work, _of_an_audit, _of_people):
        if told := tell(state, event):
            return told
    return "step", event.type.replace("_", " ").capitalize() + "."


def _of_the_run(state: State, event: e.Event) -> Told | None:
    match event:
        case e.RunStarted():
            return "run", f"Started: {event.goal}"
        case e.RunResumed():
            return "run", "Resumed."
        case e.RunTaken():
            return "run", f"The worker process {event.by} took charge of the run."
        case e.RunForked():
            return "run", f"Forked from run {event.run} at event {event.at}."
        case e.BranchesActed():
            names = listed(dict.fromkeys(one.run for one in event.deeds))
            return "run", f"Another branch may have acted: {names}."
        case e.RunStopped(stop_reason="satisfied"):
            return "accepted", "Finished, and passed its checks."
        case e.RunStopped(limit=limit) if limit:
            whose = f"{limit.worker}'s" if limit.worker else "the"
            return "run", f"Stopped: {whose} budget of {limit.name} ran out."
        case e.RunStopped():
            return "run", f"Stopped. {event.reason}"
    return None


def _of_a_task(state: State, event: e.Event) -> Told | None:
    match event:
        case e.TaskOpened():
            return "work", f"Given to {event.worker}: {_subject(event)}"
        case e.TaskReopened(opened=opened):
            return "work", f"Reopened after a mark: {_work(state, opened.task)}"
        case e.TaskReplaced() if event.by == event.task:
            return "work", f"No longer needed: {_work(state, event.task)}"
        case e.TaskReplaced():
            return "work", f"{_work(state, event.by)} replaces {_work(state, event.task)}"
        case e.TaskGivenUp():
            return "rejected", f"Given up: {_work(state, event.task)}. {event.reason}"
        case e.TaskEnded():
            return "rejected", f"Ended: {_work(state, event.task)}. {event.reason}"
        case e.MarksApplied():
            return "work", f"Marks applied to {_work(state, event.subject)}"
    return None


def _of_a_verdict(state: State, event: e.Event) -> Told | None:
    match event:
        case e.AttemptJudged(reused=reused) if reused:
            return "accepted", f"Reused from run {reused.run}: {_work(state, event.task)}"
        case e.AttemptJudged(verdict=e.Verdict(accepted=True)):
            return "accepted", f"Accepted: {_work(state, event.task)}"
        case e.AttemptJudged(verdict=verdict):
            return "rejected", f"Not accepted: {_work(state, event.task)}. {verdict.feedback}"
        case e.CellsCarried():
            return "work", f"Kept some cells of run {event.run}: {_work(state, event.task)}"
        case e.CheckedAgain(fault=None):
            return "accepted", f"Passed the changed checks: {_work(state, event.task)}"
        case e.CheckedAgain():
            return "rejected", f"Failed a changed check: {_work(state, event.task)}. {event.fault}"
    return None


def _of_the_answer(state: State, event: e.Event) -> Told | None:
    match event:
        case e.AnswerProposed():
            return "work", f"{_who(state, owner(event.frame))} asked for sign-off."
        case e.RootChecked(verdict=verdict):
            whose = "the" if event.frame == ROOT else f"{_who(state, owner(event.frame))}'s"
            if verdict.accepted:
                return "accepted", f"The root check accepted {whose} answer."
            return "rejected", f"The root check refused {whose} answer. {verdict.feedback}"
        case e.LeftOpen():
            return "work", f"Left unresolved: {event.text}"
        case e.CriteriaSet():
            return "work", f"Acceptance criteria: {' '.join(event.criteria)}"
        case e.CriteriaJudged(unmet=unmet) if unmet:
            name, why = next(iter(unmet.items()))
            return "rejected", f"Not met: {_work(state, name)}. {why}"
        case e.CriteriaJudged():
            return "accepted", f"Met: {listed(_work(state, name) for name in event.met)}"
        case e.PointSettled():
            return "work", f"Settled by {_work(state, event.by)}: {event.text}"
    return None


def _of_an_audit(state: State, event: e.Event) -> Told | None:
    match event:
        case e.AuditStarted():
            return "run", f"A sample was drawn, for an audit by {event.model or 'a person'}."
        case e.CellAudited():
            kind: Kind = "accepted" if event.finding == "right" else "rejected"
            return kind, f"Audited as {event.finding}: {event.field} of {_name(event.item)}"
        case e.AuditKept():
            return "run", "The audit still holds."
        case e.AuditLapsed():
            return "rejected", "After these marks, the audit no longer holds."
    return None


def _of_people(state: State, event: e.Event) -> Told | None:
    match event:
        case e.QuestionAsked():
            return "person", f"Question {event.question}: {event.text}"
        case e.QuestionAnswered(arguments=dict(changed)):
            return "person", f"A person approved {event.question}, changed to {as_text(changed)}"
        case e.QuestionAnswered():
            said = ": ".join(filter(None, [event.answer, event.reason]))
            return "person", f"A person answered {event.question}: {said}"
        case e.Waived():
            return "person", f"Waived {_work(state, event.subject)}: {event.reason}"
        case e.Marked():
            did = _MARKS[event.verdict].format(f"{event.field} of {_name(event.item)}")
            return "person", f"{event.by} {did}. {event.reason}"
        case e.NoteLeft():
            return "person", f"A person left a note: {event.text}"
        case e.StopRequested(stop_reason="canceled"):
            return "person", "A person canceled the run."
        case e.StopRequested():
            return "person", "A person took the run over."
    return None


def _of_a_step(state: State, event: e.Event) -> Told | None:
    match event:
        case e.StepStarted():
            return "step", f"Began {_step(state, event.step)}"
        case e.StepFinished(step=step) if _key(step) in _RECORDS:
            team = state.steps[step].started.task
            who = "The supervisor" if team == ROOT else f"The supervisor of {_who(state, team)}"
            return "work", f"{who} {_RECORDS[_key(step)]}."
        case e.StepFinished():
            return "step", f"Finished {_step(state, event.step)}"
        case e.StepInterrupted():
            return "work", f"Put off {_step(state, event.step)}. {event.reason}"
        case e.RemoteAttemptSent():
            return "step", f"Sent to the queue {event.queue}: {_work(state, event.task)}"
        case e.RemoteAttemptTaken():
            task = state.remote_attempts[event.errand].sent.task
            return "step", f"Taken by the worker process {event.by}: {_work(state, task)}"
        case e.RemoteAttemptEnded():
            task, how = (
                state.remote_attempts[event.errand].sent.task,
                "Lost with" if event.lost else "Back from",
            )
            return "step", f"{how} its worker process: {_work(state, task)}"
    return None


def _step(state: State, name: str) -> str:
    started = state.steps[name].started
    if started.kind == "attempt":
        return f"attempt {name.rpartition('#')[2]} of {_work(state, started.task)}"
    what = f"{_STEPS[started.kind]} “{_key(name) if started.kind == 'value' else started.name}”"
    if started.task == ROOT:
        return what
    checking = "the check of " * name.rpartition("/")[0].endswith(CHECK)
    return f"{what} for {checking}{_work(state, started.task)}"


def _key(step: str) -> str:
    """Without its frame, or a supervisor's serial number."""
    return step.rpartition("/")[2].lstrip("0123456789-~")


def _who(state: State, task: str) -> str:
    return "The team" if task == ROOT else state.tasks[task].opened.worker


def _work(state: State, subject: str) -> str:
    """The subject of a waiver or a mark may be an item, or an acceptance criterion."""
    proposal = state.proposals.get(subject.rpartition("/")[0])
    if proposal and subject in proposal.criteria:
        return f"“{clip(proposal.criteria[subject].text, 80)}”"
    if not (task := state.tasks.get(subject)):
        return _name(subject)
    return f"{task.opened.worker} on {_subject(task.opened)}"


def _subject(task: e.TaskOpened) -> str:
    return _name(task.items[0]) if len(task.items) == 1 else f"“{clip(title(task), 80)}”"


def _name(item: str) -> str:
    return clip_path(item, 50)
