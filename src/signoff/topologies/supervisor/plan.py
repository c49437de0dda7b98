"""The state of the supervisor's plan, and the runner that starts its steps."""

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

MOST_FAILURES = 3
"""A worker whose steps fail this many times in a row gets no more steps."""
LONGEST_FEEDBACK = 4000

Batch = tuple[str, ...]
"""The items of one task. A step has a task for each of its items, or one task with none."""


@dataclass
class StepState:
    step: Step
    batches: list[Batch]
    todo: list[Batch]
    outcomes: dict[Batch, Outcome] = field(default_factory=dict)
    why: str = "It is in the plan."
    rejection: str = ""
    """Why the root check rejected the answer. This step's next tasks get it as feedback."""
    held: bool = False
    running: bool = False

    @property
    def items(self) -> list[str]:
        return [item for batch in self.batches for item in batch]


class PlanState:
    """What each step needs, how far it has got, and what must be done again."""

    def __init__(self, workers: dict[str, Worker], items: list[str]) -> None:
        self._workers, self.items = workers, items
        self.entries: dict[str, StepState] = {}
        self.dropped: dict[str | None, list[Outcome]] = {}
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

    def has_result(self, name: str) -> bool:
        outcomes = self.entries[name].outcomes if name in self.entries else {}
        return any(outcome.accepted for outcome in outcomes.values())

    def is_done(self, entry: StepState) -> bool:
        return not (entry.todo or entry.running or self.unfinished(entry))

    def open(self) -> list[StepState]:
        return [entry for entry in self.entries.values() if not self.is_done(entry)]

    def ready(self) -> list[StepState]:
        return [
            entry
            for entry in self.entries.values()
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
        entry.outcomes |= outcomes
        self._keep(entry, entry.batches)
        self.results |= {(batch, as_text(o.result)) for batch, o in outcomes.items() if o.accepted}
        for worker in {outcome.worker for outcome in outcomes.values()}:
            failed = all(outcome.status == "failed" for outcome in outcomes.values())
            self.failures[worker] = self.failures[worker] + 1 if failed else 0

    def answer(self) -> list[Outcome]:
        """The results that no step builds on. If there are none, the answer is the item table."""
        needed = {need for entry in self.entries.values() for need in entry.step.needs}
        last = (entry for name, entry in self.entries.items() if name not in needed)
        return [entry.outcomes[()] for entry in last if () in entry.outcomes]

    def check(self, steps: Sequence[Step], *, replanning: bool) -> None:
        """Fill in the steps' defaults in place. Raises ValueError, naming the valid choices."""
        kept = self.kept_steps() if replanning else self.entries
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
        """The items that have no accepted work, or that still have other work pending."""
        accepted, pending = set[str](), set(self.dropped)
        for entry in self.entries.values():
            settled = self._settled(entry)
            for batch in entry.outcomes:
                (accepted if batch in settled else pending).update(batch)
        covered = (accepted - pending) | self.waived
        return [item for item in self.items if item not in covered]

    def unreplaced(self) -> list[Outcome]:
        """Dropped tasks that had no items. The run cannot complete until a task replaces each."""
        dropped = self.dropped.get(None, ())
        return [one for one in dropped if not (one.accepted or one.id in self.waived)]

    def replan(self, steps: Sequence[Step], rejection: str) -> None:
        """Keep accepted work and drop the rest. The new plan's tasks replace what is dropped."""
        left, kept = self.uncovered(), self.kept_steps()
        why = "It is in the new plan." if self.entries else "It is in the plan."
        for entry in self.entries.values():
            self._keep(entry, list(self._settled(entry)))
        self.entries = kept
        for step in steps:
            # "All items" means those still to do, and those of the results that it builds on.
            given = [item for need in step.needs if need in kept for item in kept[need].items]
            self.assign(step, why, rejection, [*given, *left] if left else ())

    def is_changed_by(self, step: Step) -> bool:
        entry = self.entries.get(step.id)
        return entry is None or not (
            _same_brief(entry.step, step) and entry.step.criteria == step.criteria
        )

    def assign(self, step: Step, why: str, rejection: str, all_items: Sequence[str] = ()) -> bool:
        """Add a step, or release, change or repeat one. False if the brief is nothing new."""
        named = list(all_items or self.items) if ALL_ITEMS in step.items else step.items
        if (entry := self.entries.get(step.id)) is None:
            batches = self._batches(step, named)
            repeats = any(
                _same_brief(e.step, step) and e.batches == batches for e in self.entries.values()
            )
            self.entries[step.id] = StepState(
                step, batches, list(batches), why=why, rejection=rejection, held=step.hold
            )
            return not repeats
        changed = bool(rejection) or self.is_changed_by(step)
        was_held, before = entry.held, set(entry.batches)
        entry.step, entry.held, entry.why = step, False, why
        entry.rejection = rejection or entry.rejection
        self._keep(entry, self._batches(step, [*entry.items, *named]))
        unfinished = self.unfinished(entry)
        pending = [
            batch for batch in entry.batches if batch in unfinished or batch not in entry.outcomes
        ]
        if entry.running:
            pending = [batch for batch in entry.batches if changed or batch not in before]
        self._redo(entry, pending or (entry.batches if changed else []))
        return changed or was_held or set(entry.batches) != before

    def take_dropped(self, batch: Batch) -> list[Outcome]:
        return [outcome for key in (None, *batch) for outcome in self.dropped.pop(key, ())]

    def _batches(self, step: Step, items: Sequence[str]) -> list[Batch]:
        items = list(dict.fromkeys(items))
        together = not items or self._workers[step.worker].team is not None
        return [tuple(items)] if together else [(item,) for item in items]

    def _keep(self, entry: StepState, batches: list[Batch]) -> None:
        wanted = set(batches)
        for batch in [batch for batch in entry.outcomes if batch not in wanted]:
            outcome = entry.outcomes.pop(batch)
            for key in batch or [None]:
                self.dropped.setdefault(key, []).append(outcome)
        entry.batches, entry.todo = batches, [batch for batch in entry.todo if batch in wanted]

    def _redo(self, entry: StepState, batches: Sequence[Batch]) -> None:
        """Queue these batches again, along with any work that was built on their results."""
        entry.todo = list(dict.fromkeys([*entry.todo, *batches]))
        untouched = set(entry.batches).difference(batches)
        for other in self.entries.values() if batches else ():
            if entry.step.id in other.step.needs and (other.outcomes or other.running):
                other.why = f"It was built on {entry.step.id}, which has been superseded."
                unaffected = untouched.union(other.todo)
                self._redo(other, [batch for batch in other.batches if batch not in unaffected])

    def _settled(self, entry: StepState) -> dict[Batch, None]:
        """The batches that are finished and need no redo, as an ordered set."""
        pending = {*entry.todo, *self.unfinished(entry)}
        return dict.fromkeys(batch for batch in entry.outcomes if batch not in pending)

    def kept_steps(self) -> dict[str, StepState]:
        return {name: entry for name, entry in self.entries.items() if self._settled(entry)}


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


class StepRunner:
    """Starts each step as soon as its inputs are accepted."""

    def __init__(self, ctx: Context, state: PlanState, key: Callable[[str], str]) -> None:
        self._ctx, self._state, self._key = ctx, state, key
        self._running: dict[str, asyncio.Future[dict[Batch, Outcome]]] = {}
        self.finished: dict[str, None] = {}
        """The ids of the steps that have finished, oldest first."""

    async def work(self) -> None:
        """Run steps until the model has to review progress."""
        while True:
            for entry in self._state.ready():
                self._start(entry)
            if not self._running or await self._collect():
                return

    async def drain(self) -> None:
        """Let the running steps finish, and start no more."""
        while self._running:
            await self._collect()

    def _start(self, entry: StepState) -> None:
        ctx, worker, key = self._ctx, entry.step.worker, self._key(entry.step.id)
        tasks = {
            batch: (f"{key}.{place}" if len(entry.batches) > 1 else key, self._terms(entry, batch))
            for place, batch in enumerate(entry.todo, 1)
        }

        async def job() -> dict[Batch, Outcome]:
            delegated = (ctx.delegate(name, worker, **options) for name, options in tasks.values())
            return dict(zip(tasks, await ctx.gather(delegated), strict=True))

        self._running[entry.step.id] = ctx.start(job())
        entry.todo, entry.running, entry.rejection = [], True, ""

    def _terms(self, entry: StepState, batch: Batch) -> TaskOptions:
        earlier, inputs = entry.outcomes.get(batch), list(self._state.inputs(entry, batch))
        return TaskOptions(
            task=entry.step.task,
            items=batch,
            inputs=inputs,
            reason=entry.why,
            criteria=entry.step.criteria,
            feedback="\n".join(_feedback(entry, earlier, inputs)),
            replaces=[*filter(None, [earlier]), *self._state.take_dropped(batch)],
        )

    async def _collect(self) -> bool:
        """Wait for the next step to finish. True if the model should review it."""
        name = await self._ctx.first(self._key("wait"), self._running)
        assert name is not None, "there is no timeout"
        entries, outcomes = self._state.entries, await self._running.pop(name)
        self._state.finish(entries[name], outcomes)
        self.finished.pop(name, None)
        self.finished[name] = None
        awaited = any(entry.held and name in entry.step.needs for entry in entries.values())
        return awaited or any(not o.accepted or o.report.unresolved for o in outcomes.values())


def _feedback(entry: StepState, earlier: Outcome | None, inputs: list[Outcome]) -> Iterator[str]:
    if entry.rejection:
        yield f"The team's answer was refused: {entry.rejection}"
    if findings := [found for one in inputs if one.accepted for found in one.report.unresolved]:
        yield f"Your inputs raise this: {clip('; '.join(findings), LONGEST_FEEDBACK)}"
    if earlier and earlier.status == "partial":
        so_far = clip(as_text(earlier.report.result), LONGEST_FEEDBACK)
        yield f"Continue from this partial result: {so_far}\n{earlier.reason}"
    elif earlier and not earlier.accepted:
        yield f"An earlier try by {earlier.worker} failed: {earlier.reason}"
