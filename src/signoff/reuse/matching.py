"""Matches a run's tasks with those of the run that it reuses, and says what prevents a match."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from signoff.config.code_digests import UNKNOWN
from signoff.core import closure
from signoff.core.cells import has_fields
from signoff.core.errors import LedgerError
from signoff.core.events import Hash, TaskOpened, Verdict
from signoff.core.records import Task
from signoff.core.same_items import same_text
from signoff.core.schemas import Schema
from signoff.core.state import State
from signoff.core.stored import Values
from signoff.core.tasks import ROOT
from signoff.reuse.columns import column_digests, same_columns, schema_for
from signoff.reuse.earlier_run import EarlierRun, TaskDigests, read_earlier
from signoff.reuse.work import Work, with_new_ids, work_of
from signoff.runtime.bound_team import BoundTeam, BoundWorker
from signoff.store.base import Store

JUDGE = "judge model"
"""The part of a fingerprint that counts only for work that a model checked."""
MODEL = "model"
"""The part that only a model worker has."""
RESULT_TYPE = "result type"
"""The part that counts column by column, for a model's rows."""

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


class Match(NamedTuple):
    task: Task
    work: Work
    """Under the new run's ids."""
    columns: dict[str, str] | None
    """If the result type has changed: for each column that is the same, its name now."""


class Reuse:
    """Matches this run's tasks with the work of an earlier run."""

    def __init__(self, run: str, earlier: EarlierRun, state: State, values: Values) -> None:
        self.run, self._earlier, self._state, self._values = run, earlier, state, values
        self._items = same_text(earlier.state.started, state.started)
        self._then = TaskDigests(earlier.state, values, self._items)
        self._now = TaskDigests(state, values)
        self._same_columns: dict[tuple[str, str], dict[str, str]] = {}
        self._candidates: dict[str, list[Task]] = defaultdict(list)
        self._workers: dict[tuple[str | None, ...], str] = {}
        # Each old task is used once, so that five samples of one task stay five different samples.
        taken = {task.reused.task for task in state.tasks.values() if task.reused}
        for task in sorted(earlier.work(), key=lambda task: not task.accepted):
            if task.id not in earlier.unusable and task.id not in taken:
                self._candidates[self._then.of(task.opened)].append(task)
                for above in (one.opened for one in task.lineage() if one.opened.purpose == "work"):
                    team, items = above.worker.rpartition(".")[0], map(self._items.get, above.items)
                    self._workers[team, *items] = above.worker
        self._verdicts: dict[tuple[str, str | None], Verdict | None] = {}
        for task in earlier.judged_teams():
            proposal, judge = earlier.state.proposals[task.frame], earlier.workers[task.id]
            if judge and task.id not in earlier.unusable:
                shown = self._then.of_answer(task.opened, proposal.answer)
                self._verdicts[shown, judge[JUDGE]] = proposal.verdict

    def take(self, task: TaskOpened) -> Match | None:
        if task.team or self._state.notes:
            return None
        candidates = self._candidates.get(self._now.of(task), [])
        for place, old in enumerate(candidates):
            if not self._change(old, task.worker) and (work := self._work(old, task)):
                del candidates[place]
                return Match(old, work, self._columns(old, task.worker))
        return None

    def _work(self, old: Task, task: TaskOpened) -> Work | None:
        try:
            work = work_of(old, self._values)
        except LedgerError:
            return None  # its run has just been deleted
        pairs = zip(self._then.inputs(old.opened), self._now.inputs(task), strict=True)
        items = dict(zip(old.opened.items, task.items, strict=True))
        return with_new_ids(work, items | {then.id: now.id for then, now in pairs})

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
        checked_by = old.verdicts[-1].checked_by if old.accepted else []
        ignored = {JUDGE} if "code" in checked_by and "model" not in checked_by else set()
        ignored |= {RESULT_TYPE} if self._columns(old, worker) else set()
        for name in then | now:
            if UNKNOWN in (then.get(name), now.get(name)):
                return f"holds something in its {name} that cannot be compared, such as a lock"
            if then.get(name) != now.get(name) and name not in ignored:
                return f"has changed in its {name}"
        return None

    def _columns(self, old: Task, worker: str) -> dict[str, str] | None:
        """If the worker's result type has changed, the columns that the change leaves alone."""
        then, now = self._earlier.workers[old.id], self._state.workers[worker]
        if then.get(RESULT_TYPE) == now.get(RESULT_TYPE):
            return None
        # The ledger has the types with which each run started, and a resume may have changed them.
        started = self._earlier.state.started
        at_start = started.workers.get(old.opened.worker, {})
        is_known = at_start.get(RESULT_TYPE) == then.get(RESULT_TYPE) and not old.opened.form
        schema = schema_for(old.opened, started, self._values)
        if not (is_known and schema and MODEL in now):
            return {}
        if (pair := (old.opened.worker, worker)) not in self._same_columns:
            types = self._state.started.result_types
            self._same_columns[pair] = self._compare(schema, types.get(worker))
        return self._same_columns[pair]

    def _compare(self, then: Schema, now: Schema | None) -> dict[str, str]:
        """A type's own description is about all of its columns. That of `--field` is our own."""
        if not (now and has_fields(then) and has_fields(now)):
            return {}
        is_ours = self._earlier.state.origin.fields and self._state.origin.fields
        if not is_ours and (then == now or then.get("description") != now.get("description")):
            return {}
        return same_columns(column_digests(then), column_digests(now))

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
            elif other := [item for item in task.opened.items if item not in self._items]:
                is_reread = all(now.has_same_file(item, then) for item in other)
                yield (
                    task,
                    _READ_AGAIN if is_reread else "its items have changed, or have other names",
                )
            else:
                yield task, None

    def likely_cells(self, bound_team: BoundTeam) -> dict[str, set[str] | None]:
        """By item, the columns that look reusable before the run starts. None stands for all."""
        deciding = closure.deciding_tasks(self._earlier.state, ROOT)
        redone = {
            item for task, why in self._outlook(bound_team) if why for item in task.opened.items
        }
        found = {}
        for item, task in deciding.items():
            if item in self._items and item not in redone and (task.accepted or task.assessment):
                found[self._items[item]] = self._likely(task)
        return found

    def _likely(self, task: Task) -> set[str] | None:
        inner = self._earlier.state.children.get(task.frame) if task.opened.team else None
        if inner or task.opened.worker not in self._state.workers:
            return self._likely(inner[-1]) if inner else set()
        names = self._columns(task, task.opened.worker)
        if task.accepted and names is None:
            return None
        rulings = self._values.assessment(task.assessment).cells if task.assessment else {}
        names = {name: name for name in rulings} if names is None else names
        return {new for old, new in names.items() if old not in rulings or rulings[old].support}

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
