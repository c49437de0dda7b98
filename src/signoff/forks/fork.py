"""Forks a run: a new run that starts with a copy of its events up to some point."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from signoff.core import events as e
from signoff.core import result
from signoff.core.errors import LedgerError, UsageError, suggest
from signoff.core.state import fold
from signoff.forks import branches
from signoff.runtime import inherited_marks
from signoff.runtime.questions import Answers, answered
from signoff.store import permissions
from signoff.store.base import Store, check_run_id
from signoff.store.journal import BlobCache, Journal, row
from signoff.store.runs import check_point


def fork(store: Store, run: str, at: int | None, name: str | None, answers: Answers) -> str:
    check_run_id(name)
    entries = store.read(run)
    at = _point(run, entries, at if at is None else check_point(store, run, at), answers)
    state = fold(entries[:at])
    BlobCache(store).fetch(state.contents())  # so that damage is found before it is copied
    if result.status(state) == "complete":
        raise UsageError(
            f"Run {run} is complete at event {at}, so a fork would have nothing to do. "
            "Choose an earlier one with --at, from "
            f"`signoff show {store.argument(run)} --events`."
        )
    folder = _workspace(store, run, entries, at)
    line = next((one.event.line for one in entries if isinstance(one.event, e.RunForked)), run)
    original = fold(entries)
    limit, marks = original.audits.failed_limit, inherited_marks.left_behind(original, state)
    events: list[e.Event] = [e.RunForked(run=run, at=at, line=line, max_wrong=limit, marks=marks)]
    events += branches.new_steps(store, [run, *branches.Branches(store).of(run)], state)
    events += answered(state, BlobCache(store), answers)
    lease = store.fork(run, at, name, [row(event) for event in events])
    try:
        _copy(folder, store.workspace(lease.run))
        if marks:
            journal = Journal(store, lease.run, lease.epoch, state)
            inherited_marks.record_due(journal)
            journal.commit()
    except OSError as error:
        lease.release()
        store.delete([lease.run])
        raise LedgerError(f"Cannot copy the workspace {folder}: {error}.") from error
    finally:
        lease.release()
    return lease.run


def _point(run: str, entries: Sequence[e.Entry], at: int | None, answers: Answers) -> int:
    """By default the last event, but before any cancel and any answer that is being changed."""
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
    at = latest if at is None else at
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
    """The copy is atomic."""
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
    """Symlinks are not followed, so nothing outside the folder is copied."""
    permissions.make_folder(copy, exist_ok=False)
    shutil.copytree(folder, copy, symlinks=True, dirs_exist_ok=True)
    permissions.restrict(copy)  # copytree gave it the original's mode
