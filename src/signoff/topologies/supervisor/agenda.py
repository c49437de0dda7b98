"""The plan as code keeps it: what each step needs, how it stands, and what must be done again."""

import asyncio
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter

from signoff.config.team import Worker
from signoff.core.contract import as_text
from signoff.core.errors import clip, listed, suggest
from signoff.runtime.context import Context
from signoff.runtime.delegation import Outcome, TaskOptions
from signoff.topologies.prompts import match_worker
from signoff.topologies.supervisor.forms import ALL_ITEMS, Step

STRIKES = 3
"""A worker whose steps fail this many times in a row is taken off the job."""

Lot = tuple[str, ...]
"""The items of one task. A step has a task for each of its items, or one task with none."""


@dataclass
class Entry:
    step: Step
    lots: list[Lot]
    todo: list[Lot]
    outcomes: dict[Lot, Outcome] = field(default_factory=dict)
    why: str = "It is in the plan."
    objection: str = ""
    """What the root check had against the answer, for this step's next tasks."""
    held: bool = False
    running: bool = False

    @property
    def items(self) -> list[str]:
        return [item for lot in self.lots for item in lot]


class Agenda:
    def __init__(self, workers: dict[str, Worker], items: list[str]) -> None:
        self._workers, self.items = workers, items
        self.entries: dict[str, Entry] = {}
        self.dropped: dict[str | None, list[Outcome]] = {}
        """Work that the plan has given up on, by item, until a later task replaces it."""
        self.waived: set[str] = set()
        self.strikes: Counter[str] = Counter()
        self.results: set[tuple[Lot, str]] = set()
        """Each different result so far. Only a new one is progress."""

    @property
    def workers(self) -> dict[str, Worker]:
        return {name: w for name, w in self._workers.items() if self.strikes[name] < STRIKES}

    def shortfalls(self, entry: Entry) -> dict[Lot, Outcome]:
        return {
            lot: outcome
            for lot, outcome in entry.outcomes.items()
            if outcome.status not in ("complete", "canceled") and not self._is_excused(lot, outcome)
        }

    def _is_excused(self, lot: Lot, outcome: Outcome) -> bool:
        left = set(lot).difference(outcome.covered)
        return outcome.id in self.waived or (bool(left) and left <= self.waived)

    def has_result(self, name: str) -> bool:
        outcomes = self.entries[name].outcomes if name in self.entries else {}
        return any(outcome.accepted for outcome in outcomes.values())

    def is_done(self, entry: Entry) -> bool:
        return not (entry.todo or entry.running or self.shortfalls(entry))

    def open(self) -> list[Entry]:
        return [entry for entry in self.entries.values() if not self.is_done(entry)]

    def ready(self) -> list[Entry]:
        return [
            entry
            for entry in self.entries.values()
            if entry.todo
            and not (entry.held or entry.running)
            and entry.step.worker in self.workers
            and all(self.is_done(self.entries[need]) for need in entry.step.needs)
        ]

    def inputs(self, entry: Entry, lot: Lot) -> Iterator[Outcome]:
        """A task on one item gets a needed step's result for that item, if it has one."""
        for need in entry.step.needs:
            outcomes = self.entries[need].outcomes
            yield from [outcomes[lot]] if lot in outcomes else outcomes.values()

    def finish(self, entry: Entry, outcomes: dict[Lot, Outcome]) -> None:
        entry.running = False
        entry.outcomes |= outcomes
        self._keep(entry, entry.lots)
        self.results |= {(lot, as_text(o.result)) for lot, o in outcomes.items() if o.accepted}
        for worker in {outcome.worker for outcome in outcomes.values()}:
            failed = all(outcome.status == "failed" for outcome in outcomes.values())
            self.strikes[worker] = self.strikes[worker] + 1 if failed else 0

    def answer(self) -> list[Outcome]:
        """The results that no step builds on, word for word. With none, the table of items."""
        needed = {need for entry in self.entries.values() for need in entry.step.needs}
        last = (entry for name, entry in self.entries.items() if name not in needed)
        return [entry.outcomes[()] for entry in last if () in entry.outcomes]

    # Changing the plan

    def check(self, steps: Sequence[Step], *, replanning: bool) -> None:
        """Raises ValueError with the valid choices. The steps are mended in place."""
        kept = self.survivors() if replanning else self.entries
        ids = [step.id for step in steps]
        if twice := [name for name, count in Counter(ids).items() if count > 1]:
            raise ValueError(f"two steps have the id {twice[0]!r}")
        for step in steps:
            if step.id in kept:
                _inherit(step, kept[step.id].step)
        needs = {name: entry.step.needs for name, entry in kept.items()}
        needs |= {step.id: step.needs for step in steps}
        known_items = {*self.items, ALL_ITEMS}
        for step in steps:
            step.worker = match_worker(step.worker, self.workers)
            _check_known(step.needs, needs, "step")
            _check_known(step.items, known_items, "item")
        try:
            TopologicalSorter(needs).prepare()
        except CycleError as error:
            raise ValueError(f"these steps need each other: {' → '.join(error.args[1])}") from None
        named = {item for step in steps for item in step.items}
        if replanning and ALL_ITEMS not in named and (left := set(self.uncovered()) - named):
            raise ValueError(f'no step reads {listed(sorted(left))}. Add them, or "{ALL_ITEMS}"')

    def uncovered(self) -> list[str]:
        """The items with no accepted work, or with other work on them that does not stand."""
        accepted, owed = set[str](), set(self.dropped)
        for entry in self.entries.values():
            standing = self._standing(entry)
            for lot in entry.outcomes:
                (accepted if lot in standing else owed).update(lot)
        covered = (accepted - owed) | self.waived
        return [item for item in self.items if item not in covered]

    def unreplaced(self) -> list[Outcome]:
        """Dropped work on no item. The ledger signs nothing off until a task takes its place."""
        dropped = self.dropped.get(None, ())
        return [one for one in dropped if not (one.accepted or one.id in self.waived)]

    def replan(self, steps: Sequence[Step], objection: str) -> None:
        """Accepted work stays. The rest is dropped, and the new plan's tasks answer for it."""
        left, kept = self.uncovered(), self.survivors()
        why = "It is in the new plan." if self.entries else "It is in the plan."
        for entry in self.entries.values():
            self._keep(entry, list(self._standing(entry)))
        self.entries = kept
        for step in steps:
            # "All items" means those still to do, and those of the results that it builds on.
            given = [item for need in step.needs if need in kept for item in kept[need].items]
            self.assign(step, why, objection, [*given, *left] if left else ())

    def is_changed_by(self, step: Step) -> bool:
        entry = self.entries.get(step.id)
        return entry is None or not (
            _same_brief(entry.step, step) and entry.step.criteria == step.criteria
        )

    def assign(self, step: Step, why: str, objection: str, all_items: Sequence[str] = ()) -> bool:
        """Add a step, or release, change or repeat one. False if the brief is nothing new."""
        named = list(all_items or self.items) if ALL_ITEMS in step.items else step.items
        if (entry := self.entries.get(step.id)) is None:
            lots = self._lots(step, named)
            repeats = any(
                _same_brief(e.step, step) and e.lots == lots for e in self.entries.values()
            )
            self.entries[step.id] = Entry(
                step, lots, list(lots), why=why, objection=objection, held=step.hold
            )
            return not repeats
        changed = bool(objection) or self.is_changed_by(step)
        was_held, before = entry.held, set(entry.lots)
        entry.step, entry.held, entry.why = step, False, why
        entry.objection = objection or entry.objection
        self._keep(entry, self._lots(step, [*entry.items, *named]))
        short = self.shortfalls(entry)
        owed = [lot for lot in entry.lots if lot in short or lot not in entry.outcomes]
        if entry.running:
            owed = [lot for lot in entry.lots if changed or lot not in before]
        self._redo(entry, owed or (entry.lots if changed else []))
        return changed or was_held or set(entry.lots) != before

    def take_dropped(self, lot: Lot) -> list[Outcome]:
        return [outcome for key in (None, *lot) for outcome in self.dropped.pop(key, ())]

    def _lots(self, step: Step, items: Sequence[str]) -> list[Lot]:
        items = list(dict.fromkeys(items))
        together = not items or self._workers[step.worker].team is not None
        return [tuple(items)] if together else [(item,) for item in items]

    def _keep(self, entry: Entry, lots: list[Lot]) -> None:
        wanted = set(lots)
        for lot in [lot for lot in entry.outcomes if lot not in wanted]:
            outcome = entry.outcomes.pop(lot)
            for key in lot or [None]:
                self.dropped.setdefault(key, []).append(outcome)
        entry.lots, entry.todo = lots, [lot for lot in entry.todo if lot in wanted]

    def _redo(self, entry: Entry, lots: Sequence[Lot]) -> None:
        """Work that was built on a result which is about to be superseded is done again too."""
        entry.todo = list(dict.fromkeys([*entry.todo, *lots]))
        untouched = set(entry.lots).difference(lots)
        for other in self.entries.values() if lots else ():
            if entry.step.id in other.step.needs and (other.outcomes or other.running):
                other.why = f"It was built on {entry.step.id}, which has been superseded."
                spared = untouched.union(other.todo)
                self._redo(other, [lot for lot in other.lots if lot not in spared])

    def _standing(self, entry: Entry) -> dict[Lot, None]:
        """The lots that are settled and not due to be done again, as an ordered set."""
        owed = {*entry.todo, *self.shortfalls(entry)}
        return dict.fromkeys(lot for lot in entry.outcomes if lot not in owed)

    def survivors(self) -> dict[str, Entry]:
        return {name: entry for name, entry in self.entries.items() if self._standing(entry)}


def _inherit(step: Step, earlier: Step) -> None:
    """A step that is named again keeps what the model does not restate."""
    step.criteria = step.criteria or earlier.criteria
    if "needs" not in step.model_fields_set:
        step.needs = earlier.needs


def _same_brief(one: Step, other: Step) -> bool:
    return (one.worker, one.task, set(one.needs)) == (other.worker, other.task, set(other.needs))


def _check_known(names: Sequence[str], known: Collection[str], what: str) -> None:
    for name in names:
        if name not in known:
            raise ValueError(f"there is no {what} {name!r}. {suggest(name, sorted(known))}")


# Letting a plan run: each step starts as soon as its inputs are accepted.

LONGEST_FEEDBACK = 4000


class Jobs:
    def __init__(self, ctx: Context, agenda: Agenda, key: Callable[[str], str]) -> None:
        self._ctx, self._agenda, self._key = ctx, agenda, key
        self._running: dict[str, asyncio.Future[dict[Lot, Outcome]]] = {}
        self.finished: dict[str, None] = {}
        """The ids of the steps that have finished, oldest first."""

    async def work(self) -> None:
        """Until something calls for a round."""
        while True:
            for entry in self._agenda.ready():
                self._start(entry)
            if not self._running or await self._collect():
                return

    async def drain(self) -> None:
        """Let the running steps finish, and start no more."""
        while self._running:
            await self._collect()

    def _start(self, entry: Entry) -> None:
        ctx, worker, key = self._ctx, entry.step.worker, self._key(entry.step.id)
        tasks = {
            lot: (f"{key}.{place}" if len(entry.lots) > 1 else key, self._terms(entry, lot))
            for place, lot in enumerate(entry.todo, 1)
        }

        async def job() -> dict[Lot, Outcome]:
            delegated = (ctx.delegate(name, worker, **options) for name, options in tasks.values())
            return dict(zip(tasks, await ctx.gather(delegated), strict=True))

        self._running[entry.step.id] = ctx.start(job())
        entry.todo, entry.running, entry.objection = [], True, ""

    def _terms(self, entry: Entry, lot: Lot) -> TaskOptions:
        earlier, inputs = entry.outcomes.get(lot), list(self._agenda.inputs(entry, lot))
        return TaskOptions(
            task=entry.step.task,
            items=lot,
            inputs=inputs,
            reason=entry.why,
            criteria=entry.step.criteria,
            feedback="\n".join(_feedback(entry, earlier, inputs)),
            replaces=[*filter(None, [earlier]), *self._agenda.take_dropped(lot)],
        )

    async def _collect(self) -> bool:
        """Take in the next step to finish, and say whether the model should look at it."""
        name = await self._ctx.first(self._key("wait"), self._running)
        assert name is not None, "there is no timeout"
        entries, outcomes = self._agenda.entries, await self._running.pop(name)
        self._agenda.finish(entries[name], outcomes)
        self.finished.pop(name, None)
        self.finished[name] = None
        awaited = any(entry.held and name in entry.step.needs for entry in entries.values())
        return awaited or any(not o.accepted or o.report.unresolved for o in outcomes.values())


def _feedback(entry: Entry, earlier: Outcome | None, inputs: list[Outcome]) -> Iterator[str]:
    if entry.objection:
        yield f"The team's answer was refused: {entry.objection}"
    if findings := [found for one in inputs if one.accepted for found in one.report.unresolved]:
        yield f"Your inputs raise this: {clip('; '.join(findings), LONGEST_FEEDBACK)}"
    if earlier and earlier.status == "partial":
        so_far = clip(as_text(earlier.report.result), LONGEST_FEEDBACK)
        yield f"Continue from this partial result: {so_far}\n{earlier.reason}"
    elif earlier and not earlier.accepted:
        yield f"An earlier try by {earlier.worker} failed: {earlier.reason}"
