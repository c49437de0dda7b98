"""Letting a plan run: each step starts as soon as its inputs are accepted."""

import asyncio
from collections.abc import Callable, Iterator

from signoff.core.contract import as_text
from signoff.core.errors import clip
from signoff.runtime.context import Context
from signoff.runtime.delegation import Outcome, Terms
from signoff.topologies.supervisor.agenda import Agenda, Entry, Lot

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
            delegated = (ctx.delegate(name, worker, **terms) for name, terms in tasks.values())
            return dict(zip(tasks, await ctx.gather(delegated), strict=True))

        self._running[entry.step.id] = ctx.start(job())
        entry.todo, entry.running, entry.objection = [], True, ""

    def _terms(self, entry: Entry, lot: Lot) -> Terms:
        earlier, inputs = entry.outcomes.get(lot), list(self._agenda.inputs(entry, lot))
        return Terms(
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
