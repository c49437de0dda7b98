"""A run's status, answer and items, and the list of all runs."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Any, Literal, NamedTuple, get_args

from signoff.config import loader
from signoff.core import closure, result
from signoff.core.budget import RUN, Budget, Spend
from signoff.core.cells import Cell
from signoff.core.contract import Checker, Evidence, StopReason
from signoff.core.details import Fork
from signoff.core.errors import SignoffError
from signoff.core.events import NoteLeft, Origin
from signoff.core.failures import Limit
from signoff.core.records import Task
from signoff.core.rows import item_results
from signoff.core.tasks import ROOT
from signoff.explain.rejections import cause_of
from signoff.server.dashboard.schemas import AsOf, Page, Paging, Schema, page
from signoff.server.dashboard.trials import Score, Trials
from signoff.server.errors import NotFound
from signoff.server.run_cache import Fold, RunCache, ShownState
from signoff.server.status import (
    Need,
    OnAnswer,
    RunState,
    is_final,
    need,
    on_answer,
    only_waits,
    run_state,
)

Status = Literal["complete", "blocked", "partial", "failed", "running", "unreadable"]

MAX_LISTED_GOAL = 300

_QUEUED = "It is queued. The server that received it will start it when there is room."

Standing = Literal["missing", "open", "waived", "accepted"]


class Counts(Schema):
    """A run's items. The last four add up to the first."""

    total: int
    missing: int
    open: int
    """Not accepted yet, in a run that is still running. Once it stops, they are missing."""
    waived: int
    accepted: int


class Run(Schema):
    run: str
    goal: str
    """A list has its first 300 characters."""
    team: str
    status: Status
    """Only a list has `unreadable`. `reason` then says why, and the other fields are empty."""
    state: RunState
    """Its status, refined. `abandoned` is running with no process, and `stopping` is running after
    a takeover or a cancel."""
    stop_reason: StopReason | None = None
    reason: str | None = None
    limit: Limit | None = None
    """The budget that ran out, if it stopped for that."""
    queued: bool = False
    """A server has received it, and has not started it yet."""
    driven: bool = False
    """A live process holds its lease."""
    needs: Need | None = None
    """What a person can do for it: `answer` a question, `resume` it, or make a `decision`,
    which is to waive, to resume with more budget or a note, or to cancel."""
    final: bool = False
    """It is signed off or canceled, and cannot change."""
    items: Counts = Counts(total=0, missing=0, open=0, waived=0, accepted=0)
    tasks: int = 0
    questions: int = 0
    """The number of open questions."""
    only_waits: bool = False
    """It stopped for its questions, and until one is settled a resume would do nothing."""
    on_answer: OnAnswer = "stays"
    """A running run `continues` with an answer at once. A caller's run `resumes` by itself, and one
    that stopped to ask `may_resume` with the last answer. Any other `stays` as it is."""
    waivers: int = 0
    """Of items, tasks, criteria and unread parts."""
    notes: int = 0
    takes_notes: bool = False
    """It may still give out work, so someone would read a note."""
    spent: Spend = Spend()
    budget: Budget = Budget()
    started: float | None = None
    """In seconds since the epoch."""
    updated: float | None = None
    events: int = 0
    """The number of the last event that this reflects."""
    queue: str | None = None
    """The Temporal queue, if worker processes execute it."""
    forked_from: Fork | None = None
    eval: str | None = None
    """The eval that it is a trial of. Only that eval can resume it."""
    score: Score | None = None
    """How that eval scored it."""


class Runs(Page[Run]):
    by_status: dict[Status, int]
    """How many runs match, ignoring the `status` and `state` filters."""
    by_state: dict[RunState, int]
    trials: int
    """How many trials of evals match, ignoring those filters and `trials`."""


class RunQuery(Paging):
    search: str = ""
    """Words that must all be in the id, goal, team or stop reason, in any case."""
    status: Status | None = None
    state: RunState | None = None
    needs: Need | None = None
    trials: bool | None = None
    """Only the trials of evals, or none of them."""


class Note(Schema):
    seq: int
    at: float
    text: str


class Unread(Schema):
    """A part of an item that could not be read. It keeps the item missing until it is waived."""

    name: str
    """Such as `lease.pdf (page 3)`. It is the `subject` of its waiver."""
    reason: str
    waiver: str | None


class ItemRow(Schema):
    id: str
    standing: Standing
    task: str | None
    """The task that decides whether it is accepted."""
    state: ShownState | None
    """The state of that task."""
    result: Any
    nothing_found: bool
    evidence: list[Evidence]
    checked_by: list[Checker]
    attempts: int
    cause: str | None
    """The kind of its last rejection, in a few words."""
    reason: str | None
    cells: dict[str, Cell]
    """An open cell's `value` is only what the worker proposed."""
    caveats: list[str]
    by_passage: bool
    """The model was shown passages of it, and did not read it whole."""
    unread: list[Unread]


class ItemQuery(Paging, AsOf):
    standing: Standing | None = None
    search: str = ""
    """A part of the id, in any case."""


class RunList:
    def __init__(self, cache: RunCache, trials: Trials) -> None:
        self._cache, self._summaries = cache, cache.summaries(Run, _recorded)
        self._trials = trials

    def runs(self, query: RunQuery) -> Runs:
        names, words = self._cache.store.runs(), query.search.casefold().split()
        self._summaries.forget_all_but(names)
        found = [
            run
            for run in filter(None, map(self.row, reversed(names)))
            if query.needs in (None, run.needs) and _has_words(run, words)
        ]
        kept = [run for run in found if query.trials in (None, run.eval is not None)]
        wanted = [
            run
            for run in kept
            if query.status in (None, run.status) and query.state in (None, run.state)
        ]
        return Runs(
            **dict(page(wanted, query, lambda some: [*map(self._listed, some)])),
            by_status=Counter(run.status for run in kept),
            by_state=Counter(run.state for run in kept),
            trials=sum(run.eval is not None for run in found),
        )

    def run(self, name: str, at: int | None = None) -> Run:
        with self._cache.open(name, at) as fold:
            if fold.is_past:
                return fold.once(_recorded).model_copy(update={"needs": None})
            run = _with_lease(fold.once(_recorded), fold.driven)
        return self._scored(run)

    def _listed(self, run: Run) -> Run:
        return self._scored(run.model_copy(update={"goal": run.goal[:MAX_LISTED_GOAL]}))

    def _scored(self, run: Run) -> Run:
        score = self._trials.score(run.eval, run.run) if run.eval else None
        return run.model_copy(update={"score": score})

    def row(self, name: str) -> Run | None:
        """None if it has just been deleted."""
        try:
            run = self._summaries.of(name)
            if run.status != "running":
                return run
            # Read again, or a run that ends in between would look crashed.
            driven = self._cache.is_driven(name)
            return _with_lease(run if driven else self._summaries.of(name), driven)
        except NotFound:
            return None
        except SignoffError as error:
            return Run(
                run=name,
                goal="",
                team="",
                status="unreadable",
                state="unreadable",
                reason=str(error),
            )


def notes(fold: Fold) -> list[Note]:
    return [
        Note(seq=one.seq, at=one.at, text=one.event.text)
        for one in fold.milestones
        if isinstance(one.event, NoteLeft)
    ]


def items(fold: Fold, query: ItemQuery) -> Page[ItemRow]:
    """A page of the run's items, the missing ones first."""
    wanted, chosen = query.search.casefold(), fold.once(_in_order)
    if wanted or query.standing:
        chosen = [
            one
            for one in chosen
            if query.standing in (None, one.standing) and wanted in one.id.casefold()
        ]
    return page(chosen, query, lambda some: _item_rows(fold, some))


def team_name(origin: Origin) -> str:
    if origin.team_file is None:
        return origin.flow
    file = PurePath(origin.team_file.removeprefix(loader.PREFIX))
    return file.parent.name if file.name == loader.FILE else file.stem


def _recorded(fold: Fold) -> Run:
    """The fields that depend only on the events, and so can be cached."""
    state = fold.state
    queued = state.origin.caller is not None and fold.seq == 1
    return Run(
        run=fold.run,
        goal=state.started.goal,
        team=team_name(state.origin),
        status=result.status(state),
        state=run_state(state),
        stop_reason=result.stop_reason(state),
        limit=state.stopped.limit if state.stopped else None,
        reason=_QUEUED if queued else result.stated_reason(fold.run, state),
        queued=queued,
        needs=need(state),
        final=is_final(state),
        items=_counts(fold),
        tasks=len(state.tasks),
        questions=len(closure.open_questions(state)),
        only_waits=only_waits(state),
        on_answer=on_answer(state),
        waivers=len(state.waivers),
        notes=len(state.notes),
        takes_notes=not is_final(state) and closure.may_do_more(state),
        spent=replace(state.spent[RUN], seconds=round(state.seconds, 3)),
        budget=state.budget,
        started=state.started_at,
        updated=fold.at,
        events=fold.seq,
        queue=state.origin.queue if state.origin.temporal else None,
        forked_from=next((Fork(run=f.run, at=f.at) for f in reversed(state.forks)), None),
        eval=state.eval,
    )


def _with_lease(run: Run, driven: bool) -> Run:
    """A running run with no process needs a resume, unless it is queued or on Temporal."""
    if run.status != "running":
        return run
    if driven:
        since = max(0.0, time.time() - run.updated) if run.updated else 0.0
        spent = replace(run.spent, seconds=round(run.spent.seconds + since, 3))
        return run.model_copy(update={"driven": True, "spent": spent})
    if run.queued:
        return run.model_copy(update={"state": "queued"})
    if run.queue:
        reason = run.reason or result.no_worker([run.queue])
        return run.model_copy(update={"state": "queued", "reason": reason})
    needs = run.needs or "resume"
    return run.model_copy(update={"state": "abandoned", "needs": needs, "on_answer": "stays"})


def _has_words(run: Run, words: list[str]) -> bool:
    text = (
        f"{run.run} {run.goal} {run.team} {run.state} {run.stop_reason or ''}".casefold()
        if words
        else ""
    )
    return all(word in text for word in words)


class _Entry(NamedTuple):
    id: str
    standing: Standing
    task: Task | None


def _counts(fold: Fold) -> Counts:
    found = Counter(item.standing for item in fold.once(_in_order))
    return Counts(total=found.total(), **{name: found[name] for name in get_args(Standing)})


def _in_order(fold: Fold) -> list[_Entry]:
    state, speakers = fold.state, closure.deciding_tasks(fold.state, ROOT)

    def standing(item: str, task: Task | None) -> Standing:
        if state.waivers and closure.waiver(state, item, task):
            return "waived"
        if item in marked:
            return marked[item]
        if item in held_up:
            return "missing"
        if task and task.accepted:
            return "accepted"
        is_stuck = (task.ended or task.state == "blocked") if task else False
        return "missing" if state.stopped or is_stuck else "open"

    rows = item_results(
        state, ROOT, [one for one in state.scope if one in state.marks.by_item], fold
    )
    marked = {row.id: row.status for row in rows}
    held_up = closure.partly_read(state).union(
        state.started.unreadable, closure.rejected_gaps(state, state.rejected)
    )
    groups: dict[Standing, list[_Entry]] = {name: [] for name in get_args(Standing)}
    for item in state.scope:
        task = speakers.get(item)
        groups[found := standing(item, task)].append(_Entry(item, found, task))
    groups["open"].sort(key=lambda one: not (one.task and one.task.state == "running"))
    return [one for group in groups.values() for one in group]


def _item_rows(fold: Fold, some: Sequence[_Entry]) -> list[ItemRow]:
    results = item_results(fold.state, ROOT, [one.id for one in some], fold)
    return [
        ItemRow(
            id=one.id,
            standing=one.standing,
            task=one.task.id if one.task else None,
            state=fold.shown_state(one.task) if one.task else None,
            result=row.result,
            nothing_found=row.nothing_found,
            evidence=row.evidence,
            checked_by=row.checked_by,
            attempts=row.attempts,
            cause=cause_of(one.task) if one.task and one.standing == "missing" else None,
            reason=None if one.standing == "open" else row.reason,
            cells=row.cells,
            caveats=row.caveats,
            by_passage=row.by_passage,
            unread=unread_parts(fold, [one.id]),
        )
        for one, row in zip(some, results, strict=True)
    ]


def unread_parts(fold: Fold, items: Sequence[str]) -> list[Unread]:
    waivers = fold.state.waivers
    return [
        Unread(name=name, reason=part.reason, waiver=waivers.get(name) or waivers.get(item))
        for item in items
        for part in fold.state.started.unread.get(item, ())
        for name in [closure.part_name(item, part)]
    ]
