"""Keeps related runs from repeating each other's unsafe steps.

A run's branches are its forks, the runs with the same goal that it reuses or that reuse it, and
their branches in turn. When a run starts or resumes, it records the unsafe steps that its branches
have started, and asks a person before it does similar work. A copy in another ledger is a branch
too, but all we know of it is that it was made.
"""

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
from signoff.core.same_items import same_source, same_text
from signoff.core.state import State
from signoff.core.stored import Values
from signoff.runtime import approvals, attempts
from signoff.runtime.bound_team import BoundWorker
from signoff.runtime.delegation import TaskRequest
from signoff.runtime.flow import Flow
from signoff.runtime.frame import Extension, Frame
from signoff.runtime.planning import PlanningContext
from signoff.runtime.signals import WorkWaived
from signoff.runtime.steps import first_work, work_by_content
from signoff.store import base
from signoff.store.base import Store
from signoff.store.journal import BlobCache, row
from signoff.store.runs import state_of


class Branches:
    """Which runs of a ledger are branches of each other."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._goals: dict[str, str] = {}
        # By goal and name, so that runs stay linked through one that has been deleted.
        self._reuse_edges: dict[tuple[str, str], list[str]] = defaultdict(list)
        for run in store.runs():
            with suppress(LedgerError, UsageError):  # it is damaged, or has just been deleted
                started = store.read(run, until=1)[0].event
                assert isinstance(started, e.RunStarted), "a run begins with its start"
                goal = self._goals[run] = started.goal
                if started.reuses:
                    self._reuse_edges[goal, run].append(started.reuses)
                    self._reuse_edges[goal, started.reuses].append(run)

    def of(self, run: str) -> list[str]:
        goal = self._goals.get(run, "")
        return [other for other in self.around(run, goal) if other != run]

    def around(self, run: str, goal: str) -> list[str]:
        """The branches that a new run with this goal would have, if it reused `run`."""
        reached, waiting = {run}, [run]
        while waiting:
            one = waiting.pop()
            forks = self._store.branches(one) if self._goals.get(one) == goal else []
            new = {*forks, *self._reuse_edges.get((goal, one), ())} - reached
            reached |= new
            waiting += new
        return [one for one, its in self._goals.items() if one in reached and its == goal]


def before_start(store: Store, started: e.RunStarted, team: Team) -> list[str]:
    """The branches whose unsafe steps a new run must record. Raises if one of them is running."""
    if not (started.reuses and may_act(team)):
        return []
    others = Branches(store).around(started.reuses, started.goal)
    for other in (one for one in others if _is_running(store, one)):
        raise UsageError(
            f"Run {other} is still running, and a run that reuses {started.reuses} might do the "
            "same unsafe step. Run the command again once it has stopped."
        )
    return others


def before_resume(store: Store, run: str, team: Team) -> list[str]:
    """The same for a resume. Branches take turns, since none sees another's steps as it runs."""
    others = Branches(store).of(run) if may_act(team) else []
    for other in (one for one in others if _is_running(store, one)):
        raise UsageError(
            f"Run {other} shares its history with {run}, and is still running, so both might do "
            f"the same unsafe step. Once it has stopped, `signoff resume {store.argument(run)}`."
        )
    return others


def _is_running(store: Store, run: str) -> bool:
    """A run on a cluster counts as running even while it is waiting for a coordinator."""
    if store.is_driven(run):
        return True
    turns = (e.RunStarted, e.RunResumed, e.RunForked, e.RunStopped)
    last = next(one.event for one in reversed(store.read(run)) if isinstance(one.event, turns))
    return isinstance(last, e.RunStarted | e.RunResumed) and last.origin.temporal is not None


def new_steps(store: Store, others: Sequence[str], state: State) -> list[e.BranchesActed]:
    """An event with the unsafe steps of `others` that `state` has not recorded, if any."""
    known = {(one.step, one.at) for steps in state.branch_steps.values() for one in steps}
    known |= state.own_unsafe_steps
    found = {
        (one.step, one.at): one
        for run in reversed(others)
        for one in _on_our_rows(run, store.read(run), state)
        if (one.step, one.at) not in known
    }
    return [e.BranchesActed(deeds=list(found.values()))] if found else []


def _on_our_rows(run: str, entries: Sequence[e.Entry], state: State) -> Iterator[e.UnsafeStep]:
    """Another branch's unsafe steps. A row that has moved has the id that this run gives it."""
    started = entries[0].event
    assert isinstance(started, e.RunStarted), "a run begins with its start"
    ids = same_text(started, state.started)
    for step in _unsafe_steps(run, entries, state):
        yield step.model_copy(update={"items": [ids.get(item, item) for item in step.items]})


def _unsafe_steps(run: str, entries: Sequence[e.Entry], state: State) -> Iterator[e.UnsafeStep]:
    tasks: dict[str, e.TaskOpened] = {}
    branch: e.Branch = "fork" if entries[0].at == state.started_at else "reuse"
    for entry in entries:
        match entry.event:
            case e.TaskOpened() as opened:
                tasks[opened.task] = opened
            case e.BranchesActed(deeds=recorded):
                yield from recorded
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


class RepeatGuard(Extension):
    async def before_attempt(
        self, parent: Frame, member: BoundWorker, task: Task, request: TaskRequest
    ) -> None:
        """Ask a person before an unsafe worker starts on items that another branch has acted on.

        Names and arguments are not compared, since another plan may do the same thing differently.
        """
        state, worker, items = parent.state, member.worker, task.opened.items
        if not (worker.team or _worker_may_act(worker)):
            return
        near = [None, *items] if items else list(state.branch_steps)
        steps = [one for item in near for one in state.branch_steps.get(item, ())]
        steps = [one for one in steps if one.branch != "copy"]
        if worker.team:  # only its flow's own calls, since its workers are asked separately
            steps = [one for one in steps if one.worker == member.account]
        frame = attempts.frame_for(parent, member, task)
        if not steps or (frame.id in state.steps and state.steps[frame.id].finished):
            return
        on = f" on {listed(items)}" if items else ""
        text = f"{_describe(steps)} {member.account}{on} may do the same again."
        if reason := approvals.refusal_to_repeat(frame, _question_key(task.id, steps), text):
            for step in sorted(state.unsettled):
                if step.startswith(f"{task.id}#"):
                    frame.journal.record(Waived(subject=step, reason=reason))
            raise WorkWaived(reason)


def guarded(flow: Flow, state: State, team: Team) -> Flow:
    """If the root's flow has acted in another branch, ask a person before any of it runs."""
    if not (questions := list(_root_questions(state)) if may_act(team) else []):
        return flow

    async def asking_first(ctx: PlanningContext) -> Any:
        for key, text in questions:
            if await ctx.ask(key, text, "approval") == "deny":
                why = "A person would not let it repeat what another branch did."
                ctx.stop("risk_blocked", why)
        return await flow(ctx)

    return asking_first


def _root_questions(state: State) -> Iterator[tuple[str, str]]:
    """The key and the text of each question to ask before the root's flow may run at all."""
    steps = [one for one in state.branch_steps.get(None, ()) if one.worker is None]
    for copy in (one for one in steps if one.branch == "copy"):
        text = (
            f"Run {copy.run} was copied to {copy.name}, and may have gone on there. What it did "
            "there is not known here, so unsafe steps may be done twice. Allow this run to go on?"
        )
        yield _question_key("~copy", [copy]), text
    if calls := [one for one in steps if one.branch != "copy"]:
        yield (
            _question_key("~fork", calls),
            f"{_describe(calls)} Allow this run's flow to do the same again?",
        )


def _describe(steps: Sequence[UnsafeStep]) -> str:
    runs = listed(dict.fromkeys(one.run for one in steps))
    names = listed(dict.fromkeys(f"{one.name} ({one.step})" for one in steps))
    when = "After the fork" if all(one.branch == "fork" for one in steps) else "For the same goal"
    return f"{when}, run {runs} started what is unsafe to repeat: {names}."


def _question_key(task: str, steps: Sequence[UnsafeStep]) -> str:
    """It covers the steps, so a new unsafe step means a new question."""
    return f"{task} kin {digest(sorted({(one.step, one.at) for one in steps}))}"


def may_act(team: Team) -> bool:
    return team.traits.is_users or any(
        may_act(worker.team) if worker.team else _worker_may_act(worker)
        for worker in team.workers.values()
    )


def _worker_may_act(worker: Worker) -> bool:
    return "unsafe" in {worker.own_effects, *(tool.effects for tool in worker.tools or ())}


def before_delete(store: Store, runs: Sequence[str]) -> None:
    """Record these runs' unsafe steps in all their unfinished branches, or else in none."""
    for run in runs:
        store.head(run)
        if store.is_driven(run):
            raise base.driven(store, run, "deleted")
    with ExitStack() as held:
        pending = []
        for survivor, others in _survivors(store, runs).items():
            if not (events := _steps_to_keep(store, survivor, others)):
                continue
            if (lease := store.claim(survivor)) is None:
                raise UsageError(
                    f"Run {survivor} is still running, and must first record the unsafe steps of "
                    f"{others[0]}, so nothing was deleted. Try again once it has stopped."
                )
            held.callback(lease.release)
            pending.append((lease, events))
        for lease, events in pending:
            store.append(lease.run, [row(event) for event in events], {}, lease.epoch)


def _survivors(store: Store, runs: Sequence[str]) -> dict[str, list[str]]:
    """Each branch that will remain, with its branches that are being deleted."""
    if (deleted := set(runs)).issuperset(store.runs()):
        return {}
    branches, survivors = Branches(store), defaultdict(list)
    for run in runs:
        for survivor in (one for one in branches.of(run) if one not in deleted):
            survivors[survivor].append(run)
    return survivors


def _steps_to_keep(store: Store, survivor: str, others: Sequence[str]) -> list[e.BranchesActed]:
    """Damaged runs are skipped, so that they never block a deletion."""
    events: list[e.BranchesActed] = []
    with suppress(LedgerError):
        state = state_of(store, survivor)
        for other in others if result.status(state) != "complete" else ():
            with suppress(LedgerError):
                for event in new_steps(store, [other], state):
                    state.apply(event, state.started_at)
                    events.append(event)
    return events


def keys_to_keep(store: Store, started: e.RunStarted, team: Team) -> e.Keys | None:
    """A run keeps the idempotency keys of the run it reuses, if goal and settings match."""
    is_harmless = not team.traits.is_users and all(w.is_harmless for w in team.workers.values())
    if is_harmless or not started.reuses:
        return None
    before = state_of(store, started.reuses)
    was = before.started
    if (was.goal, before.origin.settings) != (started.goal, started.origin.settings):
        return None
    line = before.forks[-1].line if before.forks else started.reuses
    keys = was.keys or e.Keys(line=line, at=before.started_at)
    same = {new: old for old, new in same_source(was, started).items()}
    gone = {f"{old} (gone)": old for old in sorted(was.items.keys() - same.values())}
    revisions = {
        item: keys.revisions.get(same[item])
        if item in same
        else digest(keys.revisions.get(item), content, before.started_at)
        for item, content in (started.items | gone).items()
    }
    first_ids = {new: keys.first_ids.get(old, old) for new, old in same.items()}
    return e.Keys(
        line=keys.line,
        at=keys.at,
        revisions=_of_gone_items(keys, was) | {x: known for x, known in revisions.items() if known},
        first_ids={new: first for new, first in first_ids.items() if new != first},
        work=keys.work | _work_on_rows(before, BlobCache(store)),
    )


def _of_gone_items(keys: e.Keys, was: e.RunStarted) -> dict[str, str]:
    """They still count for the tasks that name no item."""
    return {name: known for name, known in keys.revisions.items() if name not in was.items}


def _work_on_rows(state: State, values: Values) -> dict[str, str]:
    """An input's hash depends on the ids that it cites, so these cannot be worked out again."""
    tasks = (task.opened for task in state.tasks.values() if state.started.table)
    return {
        work_by_content(task, state, values): first_work(task, state, values)
        for task in tasks
        if task.items and task.inputs
    }
