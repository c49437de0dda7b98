"""Supervisor: a model plans and reviews, in Magentic-One's two loops, and code keeps the books.

The outer loop makes a plan. The inner one lets the plan run, each step starting as soon as its
inputs are accepted, and holds a round when a step falls short, raises a finding or is held, or
when nothing is left to run.
"""

import asyncio
from functools import partial
from itertools import count

from signoff.core.contract import StopReason, as_text
from signoff.core.errors import clip, listed
from signoff.runtime.context import Context, News
from signoff.runtime.orders import Outcome, Terms
from signoff.topologies.rosters import the_goal
from signoff.topologies.supervisor import forms
from signoff.topologies.supervisor.agenda import Agenda, Entry, Lot
from signoff.topologies.supervisor.forms import Facts, Plan, Round, Step
from signoff.topologies.supervisor.view import in_full, outline, view

NO_NEWS = News(notes=[], waived=[], budget_left={})


async def supervisor(ctx: Context) -> None:
    await Supervisor(ctx).run()


class Supervisor:
    def __init__(self, ctx: Context) -> None:
        self.ctx = ctx
        self.agenda = Agenda(ctx.team.leads, ctx.items)
        self.facts, self.news = Facts(), NO_NEWS
        self.jobs: dict[str, asyncio.Future[dict[Lot, Outcome]]] = {}
        self.finished: dict[str, None] = {}
        self.notice = ""
        """What code has to tell the model about its last move."""
        self.reading: list[str] = []
        self.has_read: set[tuple[str, int]] = set()
        self.rounds = 0
        self._keys = count(1)

    async def run(self) -> None:
        for plans in count(1):
            await self.plan()
            if await self.pursue():
                return
            while self.jobs:
                await self.collect()
            why = f"It made no headway with {plans} plan{'s' * (plans > 1)}. {self.what_is_open()}"
            if not self.agenda.workers:
                self.give_up(
                    "attempts_exhausted", f"Every worker keeps failing. {self.what_is_open()}"
                )
            elif plans > self.ctx.team.replans:
                self.give_up("stalled", why.strip())
            self.notice += " The plan has stalled. Make a new one that avoids what went wrong."

    async def plan(self) -> None:
        ctx, agenda = self.ctx, self.agenda
        while True:
            plan = await ctx.think(
                self.key("plan"),
                self.prompt(),
                Plan,
                instructions=forms.PLAN.format(items=forms.ITEMS if ctx.items else ""),
                check=lambda plan: agenda.check(plan.steps, replanning=True),
                shape=forms.plan_shape(agenda.workers, bool(ctx.items)),
            )
            if await self.approved(plan.steps):
                break
        self.facts, self.notice, self.reading = plan.facts, "", []
        ctx.record(self.key("task-ledger"), lambda: plan.model_dump(exclude_defaults=True))
        agenda.replan(plan.steps)

    async def pursue(self) -> bool:
        """True once the ledger has signed off. False once the plan has stalled."""
        stalls = 0
        while stalls <= self.ctx.team.stalls:
            known = len(self.agenda.results)
            await self.work()
            if not self.agenda.workers:
                return False
            verdict = await self.review()
            self.ctx.record(
                self.key("progress"), partial(verdict.model_dump, exclude_defaults=True)
            )
            nothing_new = await self.act_on(verdict)
            if verdict.satisfied and await self.is_signed_off():
                return True
            idle = len(self.agenda.results) == known and not self.reading
            bad = verdict.looping or not verdict.progress or nothing_new or idle
            stalls = stalls + 1 if bad else max(0, stalls - 1)
        return False

    # Letting the plan run

    async def work(self) -> None:
        """Until something calls for a round."""
        while True:
            for entry in self.agenda.ready():
                self.start(entry)
            if not self.jobs or await self.collect():
                return

    def start(self, entry: Entry) -> None:
        step, key = entry.step, self.key(entry.step.id)
        tasks = []
        for place, lot in enumerate(entry.todo, 1):
            earlier = entry.outcomes.get(lot)
            terms = Terms(
                task=step.task,
                items=lot,
                inputs=list(self.agenda.inputs(entry, lot)),
                reason=entry.why,
                criteria=step.criteria,
                feedback=_feedback(earlier),
                replaces=[*filter(None, [earlier]), *self.agenda.take_dropped(lot)],
            )
            tasks.append((f"{key}.{place}" if len(entry.lots) > 1 else key, terms))

        async def job(lots: list[Lot]) -> dict[Lot, Outcome]:
            delegated = (self.ctx.delegate(name, step.worker, **terms) for name, terms in tasks)
            return dict(zip(lots, await self.ctx.gather(delegated), strict=True))

        self.jobs[step.id] = self.ctx.start(job(entry.todo))
        entry.todo, entry.running = [], True

    async def collect(self) -> bool:
        """Take in the next step to finish, and say whether the model should look at it."""
        name = await self.ctx.first(self.key("wait"), self.jobs)
        assert name is not None, "there is no timeout"
        entry, outcomes = self.agenda.entries[name], await self.jobs.pop(name)
        self.agenda.finish(entry, outcomes)
        self.finished.pop(name, None)
        self.finished[name] = None
        awaited = any(e.held and name in e.step.needs for e in self.agenda.entries.values())
        return awaited or any(not o.accepted or o.report.unresolved for o in outcomes.values())

    # A round

    async def review(self) -> Round:
        ctx, agenda = self.ctx, self.agenda
        if ctx.team.rounds and self.rounds and self.rounds % ctx.team.rounds == 0:
            self.give_up(
                "stalled", f"It has had {self.rounds} rounds. {self.what_is_open()}".strip()
            )
        self.rounds += 1

        def check(verdict: Round) -> None:
            agenda.check(verdict.next, replanning=False)
            verdict.read = [name for name in verdict.read if name in agenda.entries]

        prompt = self.prompt()
        return await ctx.think(
            self.key("round"),
            "\n".join([prompt, *in_full(agenda, self.reading)]),
            Round,
            instructions=forms.ROUND,
            check=check,
            shape=forms.round_shape(agenda.workers, bool(ctx.items)),
            shorter=f"{prompt}\nWhat you asked to read does not fit." if self.reading else None,
        )

    async def act_on(self, verdict: Round) -> bool:
        """True if it gave assignments, and all of them had been given before."""
        agenda = self.agenda
        asked = {(name, len(agenda.results)) for name in verdict.read}
        self.notice, self.reading = "", verdict.read if asked - self.has_read else []
        self.has_read |= asked
        if verdict.satisfied and not self.what_is_open():
            return False
        added = [step for step in verdict.next if step.id not in agenda.entries]
        if added and not await self.approved(added):
            return False
        why = f"The supervisor asked for it in round {self.rounds}."
        fresh = [agenda.assign(step, why) for step in verdict.next]
        return bool(fresh) and not any(fresh)

    async def is_signed_off(self) -> bool:
        """The model's "done" is only a proposal."""
        if still_open := self.what_is_open():
            self.notice = f"You said that the goal is met, and that is refused. {still_open}"
        elif feedback := await self.ctx.propose(self.key("done"), self.agenda.answer() or None):
            self.notice = f"The answer was refused. Redo a step, or add one: {clip(feedback, 1000)}"
        else:
            return True
        return False

    # Shared

    def prompt(self) -> str:
        self.news = self.ctx.news(self.key("news"))
        self.agenda.waived = set(self.news.waived)
        seen = view(self.agenda, self.facts, self.news, list(self.finished))
        return "\n".join([the_goal(self.ctx), seen, self.notice.strip()]).strip()

    def what_is_open(self) -> str:
        steps = listed(entry.step.id for entry in self.agenda.open())
        items = listed(self.agenda.uncovered())
        return " ".join(
            f"Open {what}: {names}."
            for what, names in [("steps", steps), ("items", items)]
            if names
        )

    async def approved(self, steps: list[Step]) -> bool:
        if not self.ctx.team.review_plan:
            return True
        text = outline(steps)
        if (
            await self.ctx.ask(self.key("review"), f"Go ahead with this plan?\n{text}", "plan")
            == "approve"
        ):
            return True
        self.give_up(
            "risk_blocked", "A person denied the plan. Leave a note and resume to get another."
        )
        self.notice = f"The user denied this plan, so heed their note:\n{clip(text, 2000)}"
        return False

    def give_up(self, stop_reason: StopReason, reason: str) -> None:
        """Returns only on a resume after a person has left a note or a waiver."""
        self.ctx.stop_unless_news(self.key("reprieve"), self.news, stop_reason, reason)
        self.agenda.strikes.clear()

    def key(self, name: str) -> str:
        return f"{next(self._keys)}-{name}"


def _feedback(earlier: Outcome | None) -> str:
    if earlier is None or earlier.accepted:
        return ""
    if earlier.status == "partial":
        so_far = clip(as_text(earlier.report.result), 4000)
        return f"Continue from this partial result: {so_far}\n{earlier.reason}"
    return f"An earlier try by {earlier.worker} failed: {earlier.reason}"
