"""The state of the supervisor's plan: its steps, what they are to meet, and what was set aside.

A round looks only at the open steps, so that a late one costs no more than an early one. Only a new
plan and an answer go through them all.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from signoff.config.team import Team, Worker
from signoff.core.contract import Artifact, as_text
from signoff.core.errors import listed
from signoff.runtime.delegation import Outcome
from signoff.topologies.supervisor.forms import ALL_ITEMS, Step
from signoff.topologies.supervisor.steps import Batch, Steps, StepState, brief_of

MOST_FAILURES = 3
"""A worker whose steps fail this many times in a row gets no more steps."""
LEFT_OUT = "The new plan left it out."


class Criterion(NamedTuple):
    id: str
    """In the ledger. The model knows it by a shorter name."""
    text: str


class Dropped(NamedTuple):
    step: Step
    outcome: Outcome


class _Stale(NamedTuple):
    entry: StepState
    need: str
    """The step that it was built on, which is to be redone."""
    untouched: set[Batch]
    """That step's batches that are not."""


class PlanState:
    """What each step needs, how far it has got, and what must be done again."""

    def __init__(self, team: Team, items: list[str]) -> None:
        self._workers, self.items = team.leads, items
        self._has_integrator, self.how_to_write = bool(team.integrator), ""
        self.entries = Steps()
        self._maybe_open: set[str] = set()
        """A step that is done stays so until it is queued again, which puts it back here."""
        self._finished: dict[str, None] = {}
        """The steps that have run, in the order in which they last finished."""
        self._given_up: set[str] = set()
        self._to_record: list[tuple[Outcome, str]] = []
        """The tasks that were given up since `take_given_up`, with the reason."""
        self._tasks_by_item: Counter[str] = Counter()
        """How many of the steps' outcomes are for each item."""
        self.criteria: dict[str, Criterion] = {}
        self.goal_is_the_criterion = False
        self._named: Counter[str] = Counter()
        """For each criterion, the steps of all plans so far that are to meet it."""
        self.is_direct = False
        """The goal went to the only worker, with no plan."""
        self._has_changed_course = False
        """A failed step got another task, or an earlier plan gave one up."""
        self.dropped: dict[str | None, list[Dropped]] = {}
        """Work that was dropped from the plan, by item, until a later task replaces it."""
        self.waived: set[str] = set()
        self.failures: Counter[str] = Counter()
        self.results: set[tuple[Batch, str]] = set()
        """Each different result so far. Only a new one is progress."""

    @property
    def workers(self) -> dict[str, Worker]:
        return {name: w for name, w in self._workers.items() if self.failures[name] < MOST_FAILURES}

    def unfinished(self, entry: StepState) -> dict[Batch, Outcome]:
        """The step's tasks that failed or are partial, and are not waived."""
        return {
            batch: outcome
            for batch, outcome in entry.outcomes.items()
            if outcome.status not in ("complete", "canceled")
            and not self._is_waived(batch, outcome)
        }

    def _is_waived(self, batch: Batch, outcome: Outcome) -> bool:
        left = set(batch).difference(outcome.covered)
        return outcome.id in self.waived or (bool(left) and left <= self.waived)

    def has_only_waived_work(self, step: Step, entry: StepState | None) -> bool:
        items = self.items if ALL_ITEMS in step.items else step.items
        waived = [item in self.waived for item in items]
        waived += [self._is_waived(*task) for task in entry.outcomes.items()] if entry else []
        return bool(waived) and all(waived)

    def has_result(self, name: str) -> bool:
        outcomes = self.entries[name].outcomes if name in self.entries else {}
        return any(outcome.accepted for outcome in outcomes.values())

    def is_done(self, entry: StepState) -> bool:
        return bool(entry.given_up) or not (entry.todo or entry.running or self.unfinished(entry))

    def open(self) -> list[StepState]:
        self._maybe_open = {one for one in self._maybe_open if not self.is_done(self.entries[one])}
        return self.entries.in_order(self._maybe_open)

    def count_finished(self) -> int:
        return len(self._finished) - sum(one.step.id in self._finished for one in self.open())

    def last_finished(self, most: int) -> list[StepState]:
        """Oldest first."""
        done = filter(self.is_done, map(self.entries.__getitem__, reversed(self._finished)))
        return [*islice(done, most)][::-1]

    def ready(self) -> list[StepState]:
        return [
            entry
            for entry in self.open()
            if entry.todo
            and not (entry.held or entry.running)
            and entry.step.worker in self.workers
            and all(self.is_done(self.entries[need]) for need in entry.step.needs)
        ]

    def inputs(self, entry: StepState, batch: Batch) -> Iterator[Outcome]:
        """A task on one item gets a needed step's result for that item, if it has one."""
        for need in entry.step.needs:
            outcomes = self.entries[need].outcomes
            yield from [outcomes[batch]] if batch in outcomes else outcomes.values()

    def finish(self, entry: StepState, outcomes: dict[Batch, Outcome]) -> None:
        entry.running = False
        self._finished.pop(entry.step.id, None)
        self._finished[entry.step.id] = None
        self._tasks_by_item.update(chain(*outcomes.keys() - entry.outcomes.keys()))
        entry.outcomes |= outcomes
        self._keep(entry, entry.batches)
        self.results |= {(batch, as_text(o.result)) for batch, o in outcomes.items() if o.accepted}
        for worker in {outcome.worker for outcome in outcomes.values()}:
            failed = all(outcome.status == "failed" for outcome in outcomes.values())
            self.failures[worker] = self.failures[worker] + 1 if failed else 0

    def accepted(self) -> list[Artifact]:
        outcomes = (one for entry in self.entries.values() for one in entry.outcomes.values())
        return [one.artifact for one in outcomes if one.artifact]

    def answer(self) -> list[Outcome]:
        """The results that no step builds on. If there are none, the answer is the item table."""
        done = {name: e for name, e in self.entries.items() if e.outcomes and not e.given_up}
        needed = {need for entry in done.values() for need in entry.step.needs}
        return [
            outcome
            for entry in (done[name] for name in done if name not in needed)
            for batch, outcome in entry.outcomes.items()
            if not batch or (outcome.accepted and self._has_one_result(entry))
        ]

    def note_how_to_write(self, how: str | None) -> None:
        """Each reply says it anew. One that lacks the key changes nothing."""
        self.how_to_write = self.how_to_write if how is None else how

    def _has_one_result(self, entry: StepState) -> bool:
        return entry.step.together or (bool(self.criteria) and len(self.items) == 1)

    # Acceptance criteria

    def set_criteria(self, ids: list[str], texts: list[str], *, is_the_goal: bool) -> None:
        self.criteria = dict(zip(criterion_names(texts), map(Criterion, ids, texts), strict=True))
        self.goal_is_the_criterion = is_the_goal

    def claims(self) -> dict[str, list[Outcome]]:
        """For each criterion's id, all the work that was to meet it, accepted or not."""
        work = [
            (entry.step, outcome)
            for entry in self.entries.values()
            for outcome in entry.outcomes.values()
            if not (entry.todo and outcome.accepted)  # the step is unfinished, or is to be redone
        ]
        work += self._dropped_failures()
        return {
            criterion.id: [outcome for step, outcome in work if self._is_for(step, name)]
            for name, criterion in self.criteria.items()
        }

    def _is_for(self, step: Step, criterion: str) -> bool:
        return criterion in step.meets or self._takes_all_work(criterion)

    def _takes_all_work(self, criterion: str) -> bool:
        """A written answer, and so all the work behind it, is for what no step is given."""
        is_written = bool(self.how_to_write or self._has_integrator)
        return self.goal_is_the_criterion or (is_written and not self._named[criterion])

    def unclaimed(self) -> list[str]:
        """The criteria that have no finished step, and that no person has waived."""
        return [
            name
            for name, criterion in self.criteria.items()
            if criterion.id not in self.waived and not self._is_claimed(name)
        ]

    def _is_claimed(self, criterion: str) -> bool:
        takes_all = self._takes_all_work(criterion)
        entries = self.entries.values() if takes_all else self.entries.meeting(criterion)
        if any(self.is_done(entry) and not entry.given_up for entry in entries):
            return True
        set_aside = self._tasks_set_aside() if self.waived else ()
        return any(
            one.id in self.waived and self._is_for(step, criterion) for step, one in set_aside
        )

    def what_is_open(self) -> str:
        kinds = {
            "steps": [entry.step.id for entry in self.open()],
            "items": self.uncovered(),
            "criteria, which no accepted step meets": self.unclaimed(),
            "work, to be given again to its worker or in the same words": [
                f"{step.worker} ({step.task[:200]!r})" for step in self._still_owed()
            ],
        }
        return " ".join(f"Open {what}: {listed(names)}." for what, names in kinds.items() if names)

    # Work that was set aside

    def give_up(self, name: str, reason: str) -> None:
        """What needs it waits, since it may be unsafe to go on without it."""
        entry = self.entries[name]
        if self.is_done(entry):
            return
        entry.given_up = reason
        self._given_up.add(name)
        self._to_record += [(outcome, reason) for outcome in self.unfinished(entry).values()]
        for other in self.entries.needing(name):
            other.held |= not self.is_done(other)

    def hold_what_has_effects(self, but: Collection[str]) -> None:
        for entry in self.open():
            if entry.todo and entry.step.id not in but:
                entry.held |= not self._workers[entry.step.worker].is_harmless

    def give_up_what_failed(self, reason: str) -> None:
        for entry in self.open():
            if self.unfinished(entry) and not (entry.todo or entry.running):
                self.give_up(entry.step.id, reason)

    def take_given_up(self) -> list[tuple[Outcome, str]]:
        """The tasks that the ledger may not know are given up, with the reason."""
        latest, self._to_record = self._to_record, []
        left_out = self._dropped_failures() if self.criteria else ()
        return [*latest, *((outcome, LEFT_OUT) for _, outcome in left_out)]

    @property
    def has_set_work_aside(self) -> bool:
        """Then only a judge can tell whether the work that is left does the whole job."""
        return self._has_changed_course or bool(self._given_up)

    def _tasks_set_aside(self) -> Iterator[Dropped]:
        for entry in self.entries.in_order(self._given_up):
            yield from (Dropped(entry.step, outcome) for outcome in entry.outcomes.values())
        yield from self._dropped_failures()

    def _dropped_failures(self) -> list[Dropped]:
        """Those with no items. The others keep their items open."""
        return [one for one in self.dropped.get(None, ()) if not one.outcome.accepted]

    def _still_owed(self) -> list[Step]:
        """With no criteria to hold a new plan to, a failed step itself must be done."""
        failures = () if self.criteria else self._dropped_failures()
        return [step for step, outcome in failures if outcome.id not in self.waived]

    def take_dropped(self, step: Step, batch: Batch) -> list[Outcome]:
        """What a new task replaces. A failure is replaced only by another try at the same job."""
        loose = self.dropped.pop(None, [])
        taken = [one for one in loose if one.outcome.accepted or _same_job(one.step, step)]
        if left := [one for one in loose if one not in taken]:
            self.dropped[None] = left
        taken += [one for item in batch for one in self.dropped.pop(item, ())]
        self._has_changed_course |= any(
            old.task != step.task and not outcome.accepted for old, outcome in taken
        )
        return [one.outcome for one in taken]

    # Changing the plan

    def uncovered(self) -> list[str]:
        """The items that have no accepted work, or that still have other work pending."""
        if not self.items:
            return []
        pending = set(self.dropped)
        for entry in [*self.open(), *self.entries.in_order(self._given_up)]:
            pending.update(*entry.outcomes.keys() - self._settled(entry))
        left = (item for item in self.items if item in pending or not self._tasks_by_item[item])
        return [item for item in left if item not in self.waived]

    def replan(self, steps: Sequence[Step], rejection: str) -> None:
        """Keep accepted work and drop the rest. The new plan's tasks replace what is dropped."""
        left, kept = self.uncovered(), self.kept_steps()
        why = "It is in the new plan." if self.entries else "It is in the plan."
        for entry in self.entries.values():
            self._keep(entry, list(self._settled(entry)))
        self._has_changed_course = self.has_set_work_aside
        for entry in kept.values():
            needs = [need for need in entry.step.needs if need in kept]
            entry.given_up, entry.step = "", entry.step.model_copy(update={"needs": needs})
        self.entries, self._maybe_open, self._given_up = Steps(kept.values()), set(), set()
        self._finished = {name: None for name in self._finished if name in kept}
        for step in steps:
            # "All items" means those still to do, and those of the results that it builds on.
            given = [item for need in step.needs if need in kept for item in kept[need].items]
            self.assign(step, why, rejection, [*given, *left] if left else ())

    def is_changed_by(self, step: Step) -> bool:
        entry = self.entries.get(step.id)
        return entry is None or not (
            brief_of(entry.step) == brief_of(step) and entry.step.criteria == step.criteria
        )

    def assign(self, step: Step, why: str, rejection: str, all_items: Sequence[str] = ()) -> bool:
        """Add a step, or release, change or repeat one. False if the brief is nothing new."""
        self._named.update(step.meets)
        self._maybe_open.add(step.id)
        self._given_up.discard(step.id)
        named = list(all_items or self.items) if ALL_ITEMS in step.items else step.items
        if (entry := self.entries.get(step.id)) is None:
            batches = self._batches(step, named)
            repeats = any(one.batches == batches for one in self.entries.briefed_like(step))
            self.entries.add(
                StepState(step, batches, [*batches], why=why, rejection=rejection, held=step.hold)
            )
            return not repeats
        self._named.subtract(entry.step.meets)
        changed = bool(rejection) or self.is_changed_by(step)
        was_held, before = entry.held or bool(entry.given_up), set(entry.batches)
        claims_more = not set(step.meets) <= set(entry.step.meets)
        self._has_changed_course |= step.task != entry.step.task and bool(self.unfinished(entry))
        self.entries.restate(entry, step)
        entry.held, entry.given_up, entry.why = False, "", why
        entry.rejection = rejection or entry.rejection
        self._keep(entry, self._batches(step, [*entry.items, *named]))
        unfinished = self.unfinished(entry)
        pending = [
            batch for batch in entry.batches if batch in unfinished or batch not in entry.outcomes
        ]
        if entry.running:
            pending = [batch for batch in entry.batches if changed or batch not in before]
        self._redo(entry, pending or (entry.batches if changed else []))
        return changed or was_held or claims_more or set(entry.batches) != before

    def _batches(self, step: Step, items: Sequence[str]) -> list[Batch]:
        items = list(dict.fromkeys(items))
        together = step.together or not items or self._workers[step.worker].team is not None
        return [tuple(items)] if together else [(item,) for item in items]

    def _keep(self, entry: StepState, batches: list[Batch]) -> None:
        wanted = set(batches)
        for batch in [batch for batch in entry.outcomes if batch not in wanted]:
            outcome = entry.outcomes.pop(batch)
            self._tasks_by_item.subtract(batch)
            for key in batch or [None]:
                self.dropped.setdefault(key, []).append(Dropped(entry.step, outcome))
        entry.batches, entry.todo = batches, [batch for batch in entry.todo if batch in wanted]

    def _redo(self, entry: StepState, batches: Sequence[Batch]) -> None:
        """Queue these batches again, along with any work that was built on their results."""
        stale = self._queue(entry, batches)
        while stale:  # a chain of steps may be too long for recursion
            other, need, untouched = stale.pop()
            other.why = f"It was built on {need}, which has been superseded."
            unaffected = untouched.union(other.todo)
            stale += self._queue(other, [one for one in other.batches if one not in unaffected])

    def _queue(self, entry: StepState, batches: Sequence[Batch]) -> list[_Stale]:
        """Returns the steps that were built on this one, the last first."""
        entry.todo = list(dict.fromkeys([*entry.todo, *batches]))
        self._maybe_open.add(name := entry.step.id)
        untouched = set(entry.batches).difference(batches)
        later = reversed(self.entries.needing(name)) if batches else ()
        return [_Stale(one, name, untouched) for one in later if one.outcomes or one.running]

    def _settled(self, entry: StepState) -> dict[Batch, None]:
        """The batches that are finished and need no redo, as an ordered set."""
        pending = {*entry.todo, *self.unfinished(entry)}
        return dict.fromkeys(batch for batch in entry.outcomes if batch not in pending)

    def kept_steps(self) -> Steps:
        return Steps(filter(self._settled, self.entries.values()))


def criterion_names(criteria: Collection[str]) -> list[str]:
    return [f"c{number}" for number in range(1, len(criteria) + 1)]


def _same_job(old: Step, new: Step) -> bool:
    if old.meets:
        return set(old.meets) <= set(new.meets)
    return old.task == new.task or old.worker == new.worker
