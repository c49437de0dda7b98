"""Reads and controls runs, from any process."""

import asyncio
import shlex
from collections.abc import AsyncIterator
from contextlib import closing
from typing import Any, Literal

from signoff.api import audit, marks
from signoff.api.marks import Marking
from signoff.api.prepare import BudgetLike, ModelLike, read_budget
from signoff.api.scope import unread_parts
from signoff.core import closure, result
from signoff.core import events as e
from signoff.core.details import Details, details
from signoff.core.errors import UsageError, listed, suggest
from signoff.core.result import Result
from signoff.core.state import State, fold
from signoff.core.tasks import ROOT
from signoff.explain import Explanation, explain
from signoff.forks import branches, copy, fork
from signoff.runtime import remote_tasks
from signoff.runtime.flow import stopping_events
from signoff.runtime.questions import Answers, answered, said
from signoff.store import DEFAULT_LEDGER, Location, open_store
from signoff.store.base import Store
from signoff.store.journal import POLL_SECONDS, BlobCache, row
from signoff.store.runs import result_of, state_of


class Ledger:
    """A ledger, by its path or its postgresql:// URL. Nothing is held open between calls."""

    def __init__(self, location: Location = DEFAULT_LEDGER) -> None:
        self.location = location

    def runs(self) -> list[str]:
        """The ids of its runs, oldest first."""
        with self._store() as store:
            return store.runs()

    def result(self, run: str, *, at: int | None = None) -> Result:
        """With `at`, as it stood after the event with that number."""
        with self._store() as store:
            return result_of(store, run, state_of(store, run, at))

    def details(self, run: str, *, at: int | None = None) -> Details:
        """Each task with its verdicts, and the cost of each task, worker and model."""
        with self._store() as store:
            return details(state_of(store, run, at), BlobCache(store))

    def explain(self, run: str) -> Explanation:
        """Why the run is not complete and what to change, with the events that show it."""
        with self._store() as store:
            # Ask before reading, or a run that ends in between would look as if it had crashed.
            return explain(store, run, driven=store.is_driven(run))

    def is_driven(self, run: str) -> bool:
        """False for a `running` run means that its process has died."""
        with self._store() as store:
            return store.is_driven(run)

    def events(self, run: str, after: int = 0) -> list[e.Entry]:
        with self._store() as store:
            return store.read(run, after)

    async def follow(self, run: str, after: int = 0) -> AsyncIterator[e.Entry]:
        """Events as they are written, until no process is driving the run."""
        with self._store() as store:
            while True:
                driven = store.is_driven(run)
                for entry in store.read(run, after):
                    after = entry.seq
                    yield entry
                if not driven:
                    return
                await asyncio.sleep(POLL_SECONDS)

    def content(self, name: e.Hash) -> Any:
        """The value that an event refers to by its hash."""
        with self._store() as store:
            return BlobCache(store).load(name)

    def answer(self, run: str, answers: Answers) -> None:
        """Answer questions by their ids: all of them, or none. An answer is final.

        One is text, or a mapping: `{"answer": "deny", "reason": …}`, or
        `{"answer": "approve", "arguments": {…}}` to change some of a tool call's arguments.
        """
        with self._store() as store:
            self._write(store, run, answered(fold(store.scan(run)), BlobCache(store), answers))

    def waive(self, run: str, item: str, reason: str) -> None:
        """Let the run be signed off without this item, or the task or criterion with this id.

        A part that could not be read is named as in "lease.pdf (page 3)". In a follow-up, the
        earlier run's id stands for all that it left open.
        """
        with self._store() as store:
            state = self._unfinished(store, run)
            task = state.tasks.get(item) if item not in state.scope else None
            parts = unread_parts(state)
            criteria = {one.id: one.status for one in result.criteria(state, ROOT)}
            if criteria.get(item) == "met":
                raise UsageError(f"{item} is already met.")
            known = [*state.scope, *parts, *state.started.inherited, *criteria]
            if state.started.inherited:
                known.append(state.started.follows or "")
            if task is None and item not in known:
                raise UsageError(f"Run {run} has no item {item!r}. {suggest(item, known)}")
            task = task or closure.deciding_tasks(state, ROOT).get(item)
            still_open = {*state.rejected, *closure.rejected_gaps(state, state.rejected)}
            still_open |= {parts[gap.name] for gap in closure.unread_gaps(state)}
            if item in state.waivers or (task and task.accepted and item not in still_open):
                raise UsageError(
                    f"{item} is already {'waived' if item in state.waivers else 'accepted'}."
                )
            self._write(store, run, [e.Waived(subject=item, reason=said(reason, "reason"))])

    def waive_unread(self, run: str, reason: str) -> list[str]:
        """Waive each part that could not be read, such as a scanned page, and return their names.

        A file of which nothing was read is a missing item, and is waived only by its name.
        """
        with self._store() as store:
            state, reason = self._unfinished(store, run), said(reason, "reason")
            before = (gap.name for gap in closure.inherited_gaps(state))
            names = [gap.name for gap in closure.unread_gaps(state)]
            names += [name for name in before if state.started.inherited[name].part_of]
            if not names:
                left = f"Run {run} has no unread part that is not waived."
                raise UsageError(f"{left} {unreadable_hint(state, store.argument(run))}".strip())
            self._write(store, run, [e.Waived(subject=name, reason=reason) for name in names])
            return names

    def mark(
        self,
        run: str,
        item: str,
        *,
        field: str | None = None,
        right: bool = False,
        wrong: str | None = None,
        value: Any = ...,
        by: str | None = None,
    ) -> int:
        """Say that a cell is `right`, give its `value`, or send it back as `wrong`, with a reason.

        `item` may be "answer". With no `field`, the mark is for each of its cells. `by` is by
        default your user name. Returns how many cells were marked.
        """
        if right + (wrong is not None) + (value is not ...) != 1:
            raise UsageError("Give one of right=True, wrong=REASON and value=VALUE.")
        marking = Marking(item, field, "right")
        if not right:
            marking = (
                Marking(item, field, "value", value)
                if wrong is None
                else Marking(item, field, "wrong", reason=wrong)
            )
        with self._store() as store:
            return marks.record(store, run, [marking], by)

    def audit(
        self,
        run: str,
        *,
        max_wrong: float | None = None,
        confidence: float | None = None,
        model: ModelLike | None = None,
        budget: BudgetLike | None = None,
    ) -> Result:
        """Draw a sample of the run's cells, or take its audit up again.

        The cells in the result's `audit.waiting` then need a `mark`, unless a `model` checks them.
        `budget` raises the run's caps, which that model is held to.
        """
        if budget and not model:
            raise UsageError("A budget is for a model's audit. Name one with --model.")
        caps = read_budget(budget) if budget else None
        audit.check(asked := audit.Asked(max_wrong, confidence, budget=caps))
        with self._store() as store:
            if model:
                from signoff.api import model_audit  # it imports the whole engine

                model_audit.run(store, run, asked, model)
            else:
                audit.begin(store, run, asked)
        return self.result(run)

    def note(self, run: str, text: str) -> None:
        """Tell the supervisor, and every worker that starts from now on."""
        with self._store() as store:
            if not closure.may_do_more(self._unfinished(store, run)):
                raise UsageError(
                    f"Run {run} has no work left to give out, so nobody would read the note. "
                    f"To try again, put it in the goal of a new run. To sign off without what is "
                    "missing, waive that first."
                )
            self._write(store, run, [e.NoteLeft(text=said(text, "note"))])

    def cancel(self, run: str) -> None:
        """Stop the run at once and for good. What was accepted stays."""
        self._stop(run, "canceled")

    def takeover(self, run: str) -> None:
        """Let the work in flight finish, and start no more. A resume hands the run back."""
        self._stop(run, "human_takeover")

    def fork(
        self,
        run: str,
        *,
        at: int | None = None,
        id: str | None = None,
        answers: Answers | None = None,
    ) -> str:
        """Copy a run up to an event, and return the copy's id. `resume` continues from there."""
        with self._store() as store:
            return fork.fork(store, run, at, id, answers or {})

    def copy(self, *runs: str, to: Location) -> list[str]:
        """Copy runs to another ledger, all or none, and return those that were not there yet.

        An unfinished run can resume there. If it has unsafe steps, resuming here needs approval.
        """
        with self._store() as store:
            return copy.copy(store, list(dict.fromkeys(runs)), to)

    def delete(self, *runs: str) -> None:
        """Erase runs for good, with their workspaces and the content that no other run has."""
        with self._store() as store:
            branches.before_delete(store, unique := list(dict.fromkeys(runs)))
            store.delete(unique)

    def _stop(self, run: str, stop_reason: Literal["canceled", "human_takeover"]) -> None:
        with self._store() as store:
            self._unfinished(store, run)
            self._write(store, run, [e.StopRequested(stop_reason=stop_reason)])
            # If a process is driving the run, it sees the request. If not, we record the stop.
            if lease := store.claim(run):
                try:
                    state = fold(store.scan(run))
                    if result.status(state) != "complete":
                        self._write(store, run, stopping_events(state), lease.epoch)
                        remote_tasks.cancel_all(run, state, BlobCache(store))
                finally:
                    lease.release()

    def _unfinished(self, store: Store, run: str) -> State:
        state = fold(store.scan(run))
        if (state.canceled and state.stopped) or result.status(state) == "complete":
            ending = "canceled" if state.canceled else "complete"
            raise UsageError(
                f"Run {run} is {ending}, and cannot change. To follow it up: "
                f"`signoff run GOAL --after {store.argument(run)}`."
            )
        return state

    def _write(
        self, store: Store, run: str, events: list[e.Event], epoch: int | None = None
    ) -> None:
        store.append(run, [row(event) for event in events], {}, epoch)

    def _store(self) -> closing[Store]:
        return closing(open_store(self.location))


def unreadable_hint(state: State, run: str) -> str:
    """How to waive the files that were not read at all. Empty if there are none."""
    if not (names := [name for name in state.started.unreadable if name not in state.waivers]):
        return ""
    return (
        f"Nothing was read of {listed(names)}. To sign off without such a file, waive it by name: "
        f"signoff waive {run} {shlex.quote(names[0])} REASON"
    )
