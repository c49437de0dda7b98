"""Branching from a point of a run, and learning what the other branches have done since."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from signoff.core import events as e
from signoff.core import result
from signoff.core.errors import LedgerError, UsageError, suggest
from signoff.core.state import State, fold
from signoff.roster.team import Team
from signoff.runtime import kinship
from signoff.runtime.context import Context
from signoff.runtime.leading import Flow
from signoff.store import permissions
from signoff.store.base import Store
from signoff.store.contents import Contents
from signoff.store.journal import row
from signoff.teams import earlier
from signoff.teams.answers import answered
from signoff.teams.reading import check_point


def fork(
    store: Store, run: str, at: int | None, name: str | None, answers: Mapping[str, str]
) -> str:
    earlier.check_id(name)
    entries = store.read(run)
    at = _point(run, entries, at, answers)
    state = fold(entries[:at])
    Contents(store).fetch(state.contents())  # so that damage is found before it is copied
    if result.status(state) == "complete":
        raise UsageError(
            f"Run {run} is complete at event {at}, so a fork would have nothing to do. "
            f"Choose an earlier one with --at, from `signoff show {run} --events`."
        )
    folder = _workspace(store, run, entries, at)
    line = next((one.event.line for one in entries if isinstance(one.event, e.RunForked)), run)
    events: list[e.Event] = [e.RunForked(run=run, at=at, line=line)]
    events += news_of_kin(store, [run, *store.kin(run)], state)
    events += answered(state, answers)
    lease = store.fork(run, at, name, [row(event) for event in events])
    try:
        _copy(folder, store.workspace(lease.run))
    except OSError as error:
        lease.release()
        store.delete([lease.run])
        raise LedgerError(f"Cannot copy the workspace {folder}: {error}.") from error
    finally:
        lease.release()
    return lease.run


def _point(run: str, entries: Sequence[e.Entry], at: int | None, answers: Mapping[str, str]) -> int:
    """By default the latest, short of what is final: a cancel, or an answer that is to change."""
    latest, final = len(entries), ""
    asked: dict[str, int] = {}
    for entry in reversed(entries):
        match entry.event:
            case e.StopRequested(stop_reason="canceled"):
                latest, final = entry.seq - 1, "was canceled"
            case e.QuestionAnswered(question=question) if question in answers:
                latest, final = entry.seq - 1, f"had its answer to {question}"
            case e.QuestionAsked(question=question):
                asked[question] = entry.seq
    at = latest if at is None else check_point(run, at, len(entries))
    if at > latest:
        raise UsageError(f"Run {run} {final} at event {latest + 1}. Fork it --at {latest} or less.")
    for question in answers:
        if question not in asked:
            raise UsageError(f"There is no question {question!r}. {suggest(question, asked)}")
        if asked[question] > at:
            raise UsageError(
                f"The fork is at event {at}, and {question} is not asked until {asked[question]}. "
                "Fork later, or leave this answer until the fork asks for it."
            )
    return at


def _workspace(store: Store, run: str, entries: Sequence[e.Entry], at: int) -> Path | None:
    """The folder to copy. None if a resume can make it from the ledger."""
    writes = list(_writes(entries))
    is_packed = any(isinstance(entry.event, e.WorkspacePacked) for entry in entries[:at])
    if is_packed or not writes or at < writes[0]:
        return None
    folder = store.workspace(run)
    choices = f"Fork it --at {writes[0] - 1} or less"
    if at < writes[-1]:
        raise UsageError(
            f"Run {run} has changed its workspace since event {at}, and the ledger does not keep "
            f"the files as they were. {choices}, or --at {writes[-1]} or more."
        )
    if store.is_driven(run):
        raise UsageError(f"Run {run} may be changing its workspace. {choices}, or once it stops.")
    if not folder.is_dir():
        raise UsageError(f"The workspace of run {run} is gone from {folder}. {choices}.")
    return folder


def _writes(entries: Sequence[e.Entry]) -> Iterator[int]:
    """The events that start and end the steps that may write to the workspace."""
    writers: set[str] = set()
    for entry in entries:
        if isinstance(entry.event, e.StepStarted) and entry.event.leaves is not None:
            writers.add(entry.event.step)
        if getattr(entry.event, "step", None) in writers:
            yield entry.seq


def _copy(folder: Path | None, target: Path) -> None:
    """It appears whole or not at all."""
    draft = target.with_name(f"{target.name}~")
    for stale in (draft, target):
        shutil.rmtree(stale, ignore_errors=True)
    if folder:
        try:
            copy_workspace(folder, draft)
            draft.rename(target)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def copy_workspace(folder: Path, copy: Path) -> None:
    """Links stay links, so nothing outside is brought in."""
    permissions.make_folder(copy, exist_ok=False)
    shutil.copytree(folder, copy, symlinks=True, dirs_exist_ok=True)
    permissions.restrict(copy)  # which now has the mode of the original


def check_alone(store: Store, run: str, kin: Sequence[str], team: Team) -> None:
    """Branches that can act take turns, since each learns only as it resumes what the rest did."""
    for other in (one for one in kin if _may_act(team) and _is_going(store, one)):
        raise UsageError(
            f"Run {other} shares its beginning with {run}, and is being driven, so both might do "
            f"the same unsafe step. Once it has stopped, `signoff resume {run}`."
        )


def _is_going(store: Store, run: str) -> bool:
    """One that was handed to worker processes goes on by itself, though none has it just now."""
    if store.is_driven(run):
        return True
    turns = (e.RunStarted, e.RunResumed, e.RunForked, e.RunStopped)
    last = next(one.event for one in reversed(store.read(run)) if isinstance(one.event, turns))
    return isinstance(last, e.RunStarted | e.RunResumed) and last.origin.temporal is not None


def _may_act(team: Team) -> bool:
    return callable(team.topology) or any(
        _may_act(worker.team) if worker.team else kinship.may_act(worker)
        for worker in team.workers.values()
    )


def guarded(flow: Flow, state: State) -> Flow:
    """The root's flow cannot be run in part, so if it has acted elsewhere a person lets it run."""
    if (question := kinship.of_root(state)) is None:
        return flow

    async def asking_first(ctx: Context) -> Any:
        if await ctx.ask(*question, "approval") == "deny":
            ctx.stop("risk_blocked", "A person would not let it repeat what another branch did.")
        return await flow(ctx)

    return asking_first


def news_of_kin(store: Store, kin: Sequence[str], state: State) -> list[e.KinActed]:
    """Their unsafe steps of which this state knows nothing. It keeps them if they are deleted."""
    known = {(deed.step, deed.at) for deeds in state.kin_deeds.values() for deed in deeds}
    known |= state.own_deeds
    news = {
        (deed.step, deed.at): deed
        for run in reversed(kin)
        for deed in _deeds(run, store.read(run))
        if (deed.step, deed.at) not in known
    }
    return [e.KinActed(deeds=list(news.values()))] if news else []


def _deeds(run: str, entries: Sequence[e.Entry]) -> Iterator[e.Deed]:
    tasks: dict[str, e.TaskOpened] = {}
    for entry in entries:
        match entry.event:
            case e.TaskOpened() as opened:
                tasks[opened.task] = opened
            case e.KinActed(deeds=deeds):
                yield from deeds
            case e.StepStarted(effects="unsafe", step=step, name=name, task=task):
                by = tasks.get(task)
                worker, items = (by.worker, by.items) if by else (None, [])
                yield e.Deed(run=run, step=step, at=entry.at, name=name, worker=worker, items=items)
