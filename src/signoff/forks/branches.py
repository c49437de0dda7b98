"""Runs that may do the same work, and how each avoids repeating the others' unsafe steps."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import Any

from signoff.config.team import Team, Worker
from signoff.core import events as e
from signoff.core import result
from signoff.core.encoding import digest
from signoff.core.errors import LedgerError, UsageError, listed
from signoff.core.events import UnsafeStep, Waived
from signoff.core.records import Task
from signoff.core.state import State
from signoff.runtime import approvals, attempts
from signoff.runtime.bound_team import BoundWorker
from signoff.runtime.context import Context
from signoff.runtime.delegation import TaskRequest
from signoff.runtime.flow import Flow
from signoff.runtime.frame import Extension, Frame
from signoff.runtime.signals import WorkWaived
from signoff.store import base
from signoff.store.base import Store
from signoff.store.journal import row
from signoff.store.runs import state_of

# No blind retry across branches: what one branch may have done, another does only if told to.


def _worker_may_act(worker: Worker) -> bool:
    return "unsafe" in {worker.own_effects, *(tool.effects for tool in worker.tools or ())}


class RepeatGuard(Extension):
    async def before_attempt(
        self, parent: Frame, member: BoundWorker, task: Task, request: TaskRequest
    ) -> None:
        """Ask before a worker that can act starts on items on which another branch has acted.

        Another plan may do the same in other words, so neither name nor arguments must match.
        """
        state, worker, items = parent.state, member.worker, task.opened.items
        if not (worker.team or _worker_may_act(worker)):
            return
        near = [None, *items] if items else list(state.branch_steps)
        deeds = [deed for item in near for deed in state.branch_steps.get(item, ())]
        deeds = [deed for deed in deeds if deed.branch != "copy"]
        if worker.team:  # its workers answer for themselves, and it for the calls of its flow
            deeds = [deed for deed in deeds if deed.worker == member.account]
        frame = attempts.frame_for(parent, member, task)
        if not deeds or (frame.id in state.steps and state.steps[frame.id].finished):
            return
        on = f" on {listed(items)}" if items else ""
        text = f"{_told(deeds)} {member.account}{on} may do the same again."
        if reason := approvals.refusal_to_repeat(frame, _about(task.id, deeds), text):
            for step in sorted(state.unsettled):
                if step.startswith(f"{task.id}#"):
                    frame.journal.record(Waived(subject=step, reason=reason))
            raise WorkWaived(reason)


def of_root(state: State) -> Iterator[tuple[str, str]]:
    """The key and the text of each question to ask before the root's flow may run at all."""
    deeds = [deed for deed in state.branch_steps.get(None, ()) if deed.worker is None]
    for copy in (deed for deed in deeds if deed.branch == "copy"):
        text = (
            f"Run {copy.run} was copied to {copy.name}, and may have gone on there. What it did "
            "there is not known here, so unsafe steps may be done twice. Allow this run to go on?"
        )
        yield _about("~copy", [copy]), text
    if calls := [deed for deed in deeds if deed.branch != "copy"]:
        yield _about("~fork", calls), f"{_told(calls)} Allow this run's flow to do the same again?"


def _told(deeds: Sequence[UnsafeStep]) -> str:
    runs = listed(dict.fromkeys(deed.run for deed in deeds))
    names = listed(dict.fromkeys(f"{deed.name} ({deed.step})" for deed in deeds))
    when = "After the fork" if all(deed.branch == "fork" for deed in deeds) else "For the same goal"
    return f"{when}, run {runs} started what is unsafe to repeat: {names}."


def _about(task: str, deeds: Sequence[UnsafeStep]) -> str:
    """An answer holds only until there is another deed."""
    return f"{task} kin {digest(sorted({(deed.step, deed.at) for deed in deeds}))}"


# Runs that may do the same work, and how each learns what unsafe steps the others have started.
#
# A run's branches are its forks, and the runs with the same goal that it reuses or that reuse it,
# with all of theirs. A copy in another ledger is one too, of which only the making is known.


class Branches:
    """Which runs of a ledger are branches of each other."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._goals: dict[str, str] = {}
        # By goal and name, so that runs stay linked through one that has been deleted.
        self._links: dict[tuple[str, str], list[str]] = defaultdict(list)
        for run in store.runs():
            with suppress(LedgerError, UsageError):  # it is damaged, or has just been deleted
                started = store.read(run, until=1)[0].event
                assert isinstance(started, e.RunStarted), "a run begins with its start"
                goal = self._goals[run] = started.goal
                if started.reuses:
                    self._links[goal, run].append(started.reuses)
                    self._links[goal, started.reuses].append(run)

    def of(self, run: str) -> list[str]:
        goal = self._goals.get(run, "")
        return [other for other in self.around(run, goal) if other != run]

    def around(self, run: str, goal: str) -> list[str]:
        """Those that a new run with this goal would have, if it reused `run`."""
        reached, waiting = {run}, [run]
        while waiting:
            one = waiting.pop()
            forks = self._store.branches(one) if self._goals.get(one) == goal else []
            new = {*forks, *self._links.get((goal, one), ())} - reached
            reached |= new
            waiting += new
        return [one for one, its in self._goals.items() if one in reached and its == goal]


def may_act(team: Team) -> bool:
    return team.traits.is_users or any(
        may_act(worker.team) if worker.team else _worker_may_act(worker)
        for worker in team.workers.values()
    )


def to_heed(store: Store, run: str, team: Team) -> list[str]:
    """Branches that can act take turns, since each learns only as it resumes what the rest did."""
    others = Branches(store).of(run) if may_act(team) else []
    for other in (one for one in others if _is_going(store, one)):
        raise UsageError(
            f"Run {other} shares its beginning with {run}, and is being driven, so both might do "
            f"the same unsafe step. Once it has stopped, `signoff resume {store.argument(run)}`."
        )
    return others


def to_heed_at_start(store: Store, started: e.RunStarted, team: Team) -> list[str]:
    if not (started.reuses and may_act(team)):
        return []
    others = Branches(store).around(started.reuses, started.goal)
    for other in (one for one in others if _is_going(store, one)):
        raise UsageError(
            f"Run {other} is being driven, and a run that reuses {started.reuses} might do the "
            "same unsafe step. Run the command again once it has stopped."
        )
    return others


def _is_going(store: Store, run: str) -> bool:
    """One that was handed to worker processes goes on by itself, though none has it just now."""
    if store.is_driven(run):
        return True
    turns = (e.RunStarted, e.RunResumed, e.RunForked, e.RunStopped)
    last = next(one.event for one in reversed(store.read(run)) if isinstance(one.event, turns))
    return isinstance(last, e.RunStarted | e.RunResumed) and last.origin.temporal is not None


def guarded(flow: Flow, state: State, team: Team) -> Flow:
    """The root's flow cannot be run in part, so if it has acted elsewhere a person lets it run."""
    if not (questions := list(of_root(state)) if may_act(team) else []):
        return flow

    async def asking_first(ctx: Context) -> Any:
        for key, text in questions:
            if await ctx.ask(key, text, "approval") == "deny":
                why = "A person would not let it repeat what another branch did."
                ctx.stop("risk_blocked", why)
        return await flow(ctx)

    return asking_first


def news(store: Store, others: Sequence[str], state: State) -> list[e.BranchesActed]:
    """Their unsafe steps of which this state knows nothing. It keeps them if they are deleted."""
    known = {(deed.step, deed.at) for deeds in state.branch_steps.values() for deed in deeds}
    known |= state.own_unsafe_steps
    found = {
        (deed.step, deed.at): deed
        for run in reversed(others)
        for deed in _deeds(run, store.read(run), state)
        if (deed.step, deed.at) not in known
    }
    return [e.BranchesActed(deeds=list(found.values()))] if found else []


def _deeds(run: str, entries: Sequence[e.Entry], heeding: State) -> Iterator[e.UnsafeStep]:
    tasks: dict[str, e.TaskOpened] = {}
    branch: e.Branch = "fork" if entries[0].at == heeding.started_at else "reuse"
    for entry in entries:
        match entry.event:
            case e.TaskOpened() as opened:
                tasks[opened.task] = opened
            case e.BranchesActed(deeds=deeds):
                yield from deeds
            case e.StepStarted(effects="unsafe", step=step, name=name, task=task):
                by = tasks.get(task)
                yield e.UnsafeStep(
                    run=run,
                    step=step,
                    at=entry.at,
                    name=name,
                    worker=by.worker if by else None,
                    items=by.items if by else [],
                    branch=branch,
                )


def bequeath(store: Store, doomed: Sequence[str]) -> None:
    """Before runs are deleted, tell all their unfinished branches what they did, or tell none."""
    for run in doomed:
        store.head(run)
        if store.is_driven(run):
            raise base.driven(store, run, "deleted")
    with ExitStack() as held:
        told = []
        for heir, others in _heirs(store, doomed).items():
            if not (events := _bequest(store, heir, others)):
                continue
            if (lease := store.claim(heir)) is None:
                raise UsageError(
                    f"Run {heir} is being driven, and has yet to learn of the unsafe steps of "
                    f"{others[0]}, so nothing was deleted. Try again once it has stopped."
                )
            held.callback(lease.release)
            told.append((lease, events))
        for lease, events in told:
            store.append(lease.run, [row(event) for event in events], {}, lease.epoch)


def _heirs(store: Store, doomed: Sequence[str]) -> dict[str, list[str]]:
    """Each surviving branch, with those of its branches that are to go."""
    if (going := set(doomed)).issuperset(store.runs()):
        return {}
    branches, heirs = Branches(store), defaultdict(list)
    for run in doomed:
        for heir in (one for one in branches.of(run) if one not in going):
            heirs[heir].append(run)
    return heirs


def _bequest(store: Store, heir: str, others: Sequence[str]) -> list[e.BranchesActed]:
    """A damaged run can neither teach nor learn, and must not stand in the way of a deletion."""
    events: list[e.BranchesActed] = []
    with suppress(LedgerError):
        state = state_of(store, heir)
        for other in others if result.status(state) != "complete" else ():
            with suppress(LedgerError):
                for event in news(store, [other], state):
                    state.apply(event, state.started_at)
                    events.append(event)
    return events


def keys_to_keep(store: Store, started: e.RunStarted, team: Team) -> e.Keys | None:
    """A run with the goal and the settings of the one that it reuses goes on with its keys."""
    is_harmless = not team.traits.is_users and all(w.is_harmless for w in team.workers.values())
    if is_harmless or not started.reuses:
        return None
    before = state_of(store, started.reuses)
    was = before.started
    if (was.goal, before.origin.settings) != (started.goal, started.origin.settings):
        return None
    line = before.forks[-1].line if before.forks else started.reuses
    keys = was.keys or e.Keys(line=line, at=before.started_at)
    revisions = {
        item: digest(keys.revisions.get(item), content)
        for item, content in started.items.items()
        if content != was.items.get(item)
    }
    return keys.model_copy(update={"revisions": keys.revisions | revisions})
