"""`--reuse`: accepts a task on an earlier run's report, if nothing that it depends on changed."""

import asyncio
import logging
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import structs

from signoff.checks.verifier import verify_again
from signoff.config.code_digests import UNKNOWN
from signoff.core import closure
from signoff.core.errors import LedgerError
from signoff.core.events import Hash, Reused, RootChecked, TaskOpened, Verdict
from signoff.core.records import Task
from signoff.core.state import State
from signoff.core.stored import StoredReport, Values
from signoff.core.tasks import CHECK, ROOT
from signoff.reuse.earlier_run import EarlierRun, TaskDigests, read_earlier, with_new_ids
from signoff.runtime.attempts import frame_for
from signoff.runtime.bound_team import BoundTeam, BoundWorker
from signoff.runtime.delegation import TaskRequest
from signoff.runtime.dispatch import judged, submission_for
from signoff.runtime.frame import Extension, Frame
from signoff.store.base import Store

JUDGE = "judge model"
"""The part of a fingerprint that counts only for work that a model checked."""

_READ_AGAIN = "its files are the same, but are now converted to another text"

log = logging.getLogger("signoff")


def reusable(store: Store, state: State, bound_team: BoundTeam, values: Values) -> "Reuse | None":
    """What this run can still reuse. If that is nothing, log why and return None."""
    if (run := state.started.reuses) is None:
        return None
    if run not in store.runs():
        log.warning("Run %s has been deleted, so no more of its work is reused.", run)
        return None
    reuse = Reuse(run, read_earlier(store.read(run)), state, values)
    if why := reuse.why_none(bound_team):
        log.warning("No work of run %s can be reused: %s.", run, why)
        return None
    return reuse


class CarryOver(Extension):
    """Accepts tasks on an earlier run's reports. `reuse` is None if none can be reused."""

    def __init__(self, reuse: "Reuse | None") -> None:
        self._reuse = reuse

    def choose_worker(
        self, frame: Frame, task: str, member: BoundWorker, request: TaskRequest
    ) -> BoundWorker:
        """Keep each item with its earlier worker, though a new item shifts the round robin."""
        items = list(request.options.get("items", ()))
        if opened := frame.state.tasks.get(task):
            earlier_worker: str | None = opened.opened.worker
        else:
            earlier_worker = (
                self._reuse.earlier_worker(member.account, items) if self._reuse else None
            )
        if not (items and earlier_worker) or earlier_worker == member.account:
            return member
        return _peers(frame.bound_team, member).get(earlier_worker, member)

    async def before_attempt(
        self, parent: Frame, member: BoundWorker, task: Task, request: TaskRequest
    ) -> None:
        """Accept the task on an earlier report, if one still passes the code checks."""
        journal, reuse = parent.journal, self._reuse
        is_check_in_code = task.opened.draft and not member.worker.traits.is_model
        if not reuse or task.attempts or task.id in parent.state.remote_by_task or is_check_in_code:
            return
        await asyncio.sleep(0)  # let the journal write, and read a stop request, between tasks
        if task.ended or parent.state.stop_requested or not (carried := reuse.take(task.opened)):
            return
        old, report = carried
        frame = frame_for(parent, member, task, f"-reuse{CHECK}")
        frame.labels |= old.labels.difference(old.opened.labels)  # what its reviewer had read
        submission = submission_for(frame, parent, member, task, request, report)
        if verdict := await verify_again(submission, old.verdicts[-1]):
            accepted = judged(submission, (verdict, "complete", None))
            source = Reused(run=reuse.run, task=old.id, report=journal.put(report.encoded()))
            journal.record(structs.replace(accepted, reused=source))

    def known_verdict(self, frame: Frame, key: str, answer: Hash | None) -> RootChecked | None:
        reuse = self._reuse
        if reuse and frame.opened and (verdict := reuse.verdict(frame.opened, answer)):
            return RootChecked(frame=frame.id, key=key, verdict=verdict, reused_from=reuse.run)
        return None


class Carried(NamedTuple):
    task: Task
    report: StoredReport


class Reuse:
    """Matches this run's tasks with the accepted tasks of an earlier run."""

    def __init__(self, run: str, earlier: EarlierRun, state: State, values: Values) -> None:
        self.run, self._earlier, self._state, self._values = run, earlier, state, values
        self._then, self._now = TaskDigests(earlier.state, values), TaskDigests(state, values)
        self._candidates: dict[str, list[Task]] = defaultdict(list)
        self._workers: dict[tuple[str, ...], str] = {}
        # Each old task is used once, so that five samples of one task stay five different samples.
        taken = {task.reused.task for task in state.tasks.values() if task.reused}
        for task in earlier.work():
            if task.id not in earlier.unusable and task.id not in taken:
                self._candidates[self._then.of(task.opened)].append(task)
                for above in (one.opened for one in task.lineage() if one.opened.purpose == "work"):
                    self._workers[above.worker.rpartition(".")[0], *above.items] = above.worker
        self._verdicts: dict[tuple[str, str | None], Verdict | None] = {}
        for task in earlier.judged_teams():
            proposal, judge = earlier.state.proposals[task.frame], earlier.workers[task.id]
            if judge and task.id not in earlier.unusable:
                shown = self._then.of_answer(task.opened, proposal.answer)
                self._verdicts[shown, judge[JUDGE]] = proposal.verdict

    def take(self, task: TaskOpened) -> Carried | None:
        if task.team or self._state.notes:
            return None
        candidates = self._candidates.get(self._now.of(task), [])
        for place, old in enumerate(candidates):
            if not self._change(old, task.worker) and (report := self._report(old, task)):
                del candidates[place]
                return Carried(old, report)
        return None

    def _report(self, old: Task, task: TaskOpened) -> StoredReport | None:
        assert old.report, "accepted work has a report"
        try:
            report = self._values.report(old.report)
        except LedgerError:
            return None  # its run has just been deleted
        pairs = zip(self._then.inputs(old.opened), self._now.inputs(task), strict=True)
        return with_new_ids(report, {then.id: now.id for then, now in pairs})

    def verdict(self, team: TaskOpened, answer: Hash | None) -> Verdict | None:
        """The same judge's earlier verdict on the same answer of a nested team."""
        judge = self._state.workers.get(team.worker, {}).get(JUDGE)
        return self._verdicts.get((self._now.of_answer(team, answer), judge))

    def earlier_worker(self, worker: str, items: list[str]) -> str | None:
        """Which worker of this worker's team had these items in the earlier run."""
        return self._workers.get((worker.rpartition(".")[0], *items))

    def _change(self, old: Task, worker: str) -> str | None:
        then, now = self._earlier.workers[old.id], self._state.workers.get(worker)
        if not (then and now):
            return "is gone" if then else "was of a kind whose work is not carried over"
        judged = "model" in old.verdicts[-1].checked_by
        for name in then | now:
            if UNKNOWN in (then.get(name), now.get(name)):
                return f"holds something in its {name} that cannot be compared, such as a lock"
            if then.get(name) != now.get(name) and (judged or name != JUDGE):
                return f"has changed in its {name}"
        return None

    def _outlook(self, bound_team: BoundTeam) -> Iterator[tuple[Task, str | None]]:
        """Each earlier task, with the reason that it cannot be reused, if that is already known."""
        obstacles = {
            member.account: obstacle(team, member)
            for team, member in bound_team.members_with_teams()
        }
        then, now = self._earlier.state.started, self._state.started
        for task in self._earlier.work():
            worker = task.opened.worker
            why_not = obstacles.get(worker) or self._earlier.unusable.get(task.id)
            if then.goal != now.goal:
                yield task, "the goal is not the same"
            elif why := why_not or self._change(task, worker):
                yield task, f"{worker} {why}"
            elif other := [x for x in task.opened.items if then.items[x] != now.items.get(x)]:
                is_reread = all(now.has_same_file(item, then) for item in other)
                yield (
                    task,
                    _READ_AGAIN if is_reread else "its items have changed, or have other names",
                )
            else:
                yield task, None

    def likely_items(self, bound_team: BoundTeam) -> set[str]:
        """The accepted items whose work all looks reusable before the run starts."""
        deciding = closure.deciding_tasks(self._earlier.state, ROOT)
        redone = {
            item for task, why in self._outlook(bound_team) if why for item in task.opened.items
        }
        return {item for item, task in deciding.items() if task.accepted} - redone

    def why_none(self, bound_team: BoundTeam) -> str | None:
        """Why nothing can be carried over, if that is known at the start."""
        outlook = self._outlook(bound_team)
        reasons = Counter(why for task, why in outlook if task.opened.purpose == "work")
        if None in reasons:
            return None
        return "; ".join(str(why) for why, _ in reasons.most_common(3)) or "it has no accepted work"


def obstacle(bound_team: BoundTeam, member: BoundWorker) -> str | None:
    """Why no work of this worker can be carried over."""
    worker = member.worker
    if worker.traits.is_remote:
        return "is a remote agent"
    if worker.uses_workspace:
        return "uses the workspace"
    if worker.calls or worker.team:
        return "gives work to others"
    if not worker.is_harmless:
        return "has effects. If it changes nothing, declare `effects: none` on it or its tools"
    if worker.approval:
        return "needs a person's approval"
    if worker.reviewer and (why := obstacle(bound_team, bound_team.members[worker.reviewer])):
        return f"has a reviewer that {why}"
    return None


def _peers(bound_team: BoundTeam, member: BoundWorker) -> dict[str, BoundWorker]:
    """By account, the workers that share items with this one by round robin."""
    team = bound_team.team
    leads = [bound_team.members[name] for name, worker in team.leads.items() if worker.is_harmless]
    takes_turns = team.traits.takes_turns and not team.route and member in leads
    return {one.account: one for one in leads} if takes_turns else {}
