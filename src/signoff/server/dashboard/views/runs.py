"""Where a run stands: alone, and in the list of all runs."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Any, Literal

from signoff.core import closure, result
from signoff.core.accounts import RUN
from signoff.core.budget import Budget, Spend
from signoff.core.contract import Checker, StopReason
from signoff.core.details import Fork
from signoff.core.errors import SignoffError
from signoff.core.origins import Origin
from signoff.core.state import State
from signoff.core.tasks import ROOT
from signoff.outputs.summary import left_out_names, own_answer
from signoff.roster import bundled
from signoff.server.dashboard.digests import Digests
from signoff.server.dashboard.folds import Fold, Folds
from signoff.server.dashboard.shapes import Page, Paging, Shape, page
from signoff.server.dashboard.views.items import Counts, counts
from signoff.server.refusals import Unknown
from signoff.teams.reading import result_of

Status = Literal["complete", "blocked", "partial", "failed", "running", "unreadable"]
Need = Literal["answer", "resume", "decision"]

MOST_UNRESOLVED = 200
LISTED_GOAL = 300

_QUEUED = "It has not begun. The server that a caller gave it to starts it in its turn."


class Run(Shape):
    run: str
    goal: str
    """A list has its first 300 characters."""
    team: str
    status: Status
    """Only a list has `unreadable`. `reason` then says why, and the other fields are empty."""
    stop_reason: StopReason | None = None
    reason: str | None = None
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
    """The open ones."""
    only_waits: bool = False
    """It stopped for its questions, and until one is settled a resume would do nothing."""
    spent: Spend = Spend()
    budget: Budget = Budget()
    started: float | None = None
    """In seconds since the epoch."""
    updated: float | None = None
    events: int = 0
    """The number of the last event that this reflects."""
    queue: str | None = None
    """The Temporal queue, if worker processes carry it out."""
    forked_from: Fork | None = None
    eval: str | None = None
    """The eval that it is a trial of, which alone can resume it."""


class Runs(Page[Run]):
    by_status: dict[Status, int]
    """How many match, leaving the filter by status aside."""


class RunQuery(Paging):
    search: str = ""
    """Words that must all be in the id, goal, team or stop reason, in any case."""
    status: Status | None = None
    needs: Need | None = None


class Answer(Shape):
    answer: Any
    """Null if there is none, or it only repeats the items' results."""
    signed_off: bool
    checked_by: list[Checker]
    refusals: list[str]
    """What the root check said against each answer that it refused."""
    unresolved: list[str]
    """The first 200. The export has them all."""
    left_out: list[str]
    """The hidden and ignored files that a folder or a glob left out. A folder has its count."""


class Listing:
    def __init__(self, folds: Folds) -> None:
        self._folds, self._digests = folds, Digests(folds, Run, _recorded)

    def runs(self, query: RunQuery) -> Runs:
        names, words = self._folds.store.runs(), query.search.casefold().split()
        self._digests.forget_all_but(names)
        found = [
            run
            for run in filter(None, map(self.row, reversed(names)))
            if query.needs in (None, run.needs) and _has_words(run, words)
        ]
        chosen = page([run for run in found if query.status in (None, run.status)], query, _short)
        return Runs(**dict(chosen), by_status=Counter(run.status for run in found))

    def row(self, name: str) -> Run | None:
        """None if it has just been deleted."""
        try:
            run = self._digests.of(name)
            if run.status != "running":
                return run
            # Read again, or a run that ends in between would seem to have died.
            driven = self._folds.is_driven(name)
            return _live(run if driven else self._digests.of(name), driven)
        except Unknown:
            return None
        except SignoffError as error:
            return Run(run=name, goal="", team="", status="unreadable", reason=str(error))


def run(fold: Fold) -> Run:
    recorded = fold.once(_recorded)
    if fold.is_past:
        return recorded.model_copy(update={"needs": None})
    return _live(recorded, fold.driven)


def answer(fold: Fold) -> Answer:
    whole = result_of(fold.store, fold.run, fold.state)
    checks = fold.state.proposals[ROOT].history.values()
    return Answer(
        answer=own_answer(whole),
        signed_off=whole.status == "complete",
        checked_by=whole.checked_by,
        refusals=[check.feedback for check in checks if not check.accepted],
        unresolved=whole.unresolved[:MOST_UNRESOLVED],
        left_out=left_out_names(whole.coverage.left_out),
    )


def team_name(origin: Origin) -> str:
    if origin.team_file is None:
        return origin.flow
    file = PurePath(origin.team_file.removeprefix(bundled.PREFIX))
    return file.parent.name if file.name == bundled.FILE else file.stem


def _recorded(fold: Fold) -> Run:
    """All that follows from the events alone, and so can be saved."""
    state, status = fold.state, result.status(fold.state)
    questions = len(closure.open_questions(state))
    final = status == "complete" or (state.canceled and state.stopped is not None)
    return Run(
        run=fold.run,
        goal=state.started.goal,
        team=team_name(state.origin),
        status=status,
        stop_reason=state.stopped.stop_reason if state.stopped else None,
        reason=_QUEUED if state.origin.caller and fold.seq == 1 else result.stated_reason(state),
        needs=None if final else _need(state, status),
        final=final,
        items=counts(fold),
        tasks=len(state.tasks),
        questions=questions,
        only_waits=_only_waits(state, questions),
        spent=replace(state.spent[RUN], seconds=round(state.seconds, 3)),
        budget=state.budget,
        started=state.started_at,
        updated=fold.at,
        events=fold.seq,
        queue=state.origin.queue if state.origin.temporal else None,
        forked_from=next((Fork(run=f.run, at=f.at) for f in reversed(state.forks)), None),
        eval=state.eval,
    )


def _only_waits(state: State, questions: int) -> bool:
    if not (questions and state.stopped) or state.awaits_resume:
        return False
    # A waiver settles a question without an answer.
    none_waived = questions == sum(one.answer is None for one in state.questions.values())
    return none_waived and state.stopped.stop_reason in ("needs_input", "risk_blocked")


def _need(state: State, status: result.Status) -> Need | None:
    asked = {one.asked.kind for one in closure.open_questions(state)}
    if state.eval:  # which scores a trial as it stands, unless an effect is in doubt
        return "answer" if "unknown_effect" in asked else None
    if asked:
        return "answer"
    if (stopped := state.stopped) is None:
        return None
    is_paused = stopped.interrupted or stopped.stop_reason == "human_takeover"
    can_go_on = is_paused or status == "blocked" or closure.lacks_only_a_resume(state)
    return "resume" if can_go_on else "decision"


def _live(run: Run, driven: bool) -> Run:
    """With no process, a run on Temporal waits for a worker. Any other has lost its own."""
    if run.status != "running":
        return run
    if driven:
        since = max(0.0, time.time() - run.updated) if run.updated else 0.0
        spent = replace(run.spent, seconds=round(run.spent.seconds + since, 3))
        return run.model_copy(update={"driven": True, "spent": spent})
    if run.reason == _QUEUED:
        return run
    if run.queue:
        return run.model_copy(update={"reason": run.reason or result.no_worker([run.queue])})
    return run.model_copy(update={"needs": run.needs or "resume"})


def _short(some: Sequence[Run]) -> list[Run]:
    return [one.model_copy(update={"goal": one.goal[:LISTED_GOAL]}) for one in some]


def _has_words(run: Run, words: list[str]) -> bool:
    text = f"{run.run} {run.goal} {run.team} {run.stop_reason or ''}".casefold() if words else ""
    return all(word in text for word in words)
