"""Starts each step of the supervisor's plan as soon as its inputs are accepted."""

import asyncio
from collections.abc import Callable, Iterator

from signoff.core.contract import as_text
from signoff.core.errors import clip
from signoff.runtime.context import Context
from signoff.runtime.delegation import Outcome, TaskOptions
from signoff.topologies.supervisor.plan import PlanState
from signoff.topologies.supervisor.steps import Batch, StepState

LONGEST_FEEDBACK = 4000


class StepRunner:
    def __init__(self, ctx: Context, state: PlanState, key: Callable[[str], str]) -> None:
        self._ctx, self._state, self._key = ctx, state, key
        self._running: dict[str, asyncio.Future[dict[Batch, Outcome]]] = {}

    async def work(self) -> bool:
        """Run steps until none is left to run (False), or the model has to review one (True)."""
        while True:
            for entry in self._state.ready():
                self._start(entry)
            if not self._running:
                return False
            if await self._collect():
                return True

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
            feedback="\n".join([*_feedback(entry, earlier, inputs), *self._lacking(entry)]),
            replaces=[*filter(None, [earlier]), *self._state.take_dropped(entry.step, batch)],
        )

    def _lacking(self, entry: StepState) -> Iterator[str]:
        for need in map(self._state.entries.__getitem__, entry.step.needs):
            if need.given_up:
                yield f"This was not done, so say so: {clip(need.step.task)} {need.given_up}"

    async def _collect(self) -> bool:
        """Wait for the next step to finish. True if the model should review it."""
        name = await self._ctx.first(self._key("wait"), self._running)
        assert name is not None, "there is no timeout"
        entries, outcomes = self._state.entries, await self._running.pop(name)
        self._state.finish(entries[name], outcomes)
        awaited = any(entry.held for entry in entries.needing(name))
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
