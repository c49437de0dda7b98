"""Supervisor: a model plans and reviews, in Magentic-One's two loops, and code tracks the state.

The outer loop makes a plan. The inner one runs it, and starts each step as soon as its inputs are
accepted. The model reviews progress (a round) when a step fails, raises a finding or is on hold, or
when nothing is left to run.
"""

from collections.abc import Collection
from functools import partial
from itertools import count

from signoff.core.contract import StopReason
from signoff.core.errors import clip, listed
from signoff.core.failures import Code
from signoff.runtime.context import Context, News
from signoff.topologies.prompts import describe_goal
from signoff.topologies.supervisor import forms
from signoff.topologies.supervisor.forms import Facts, Plan, Round, Step
from signoff.topologies.supervisor.plan import PlanState, StepRunner
from signoff.topologies.supervisor.view import in_full, outline, view

NO_NEWS = News(notes=[], waived=[], budget_left={})
MOST_READ = 3


async def supervisor(ctx: Context) -> None:
    await Supervisor(ctx).run()


class Supervisor:
    def __init__(self, ctx: Context) -> None:
        self.ctx = ctx
        self.state = PlanState(ctx.team.leads, ctx.items)
        self.facts, self.news = Facts(), NO_NEWS
        self.runner = StepRunner(ctx, self.state, self.key)
        self.notice = ""
        """Feedback for the model on its last reply."""
        self.rejection = ""
        """Why the root check rejected the answer. Cleared once a step has been given it."""
        self.reading: list[str] = []
        self.has_read: set[tuple[str, int]] = set()
        self.rounds = 0
        self._keys = count(1)

    async def run(self) -> None:
        for plans in count(1):
            await self.plan()
            if await self.execute():
                return
            await self.runner.drain()
            if not self.state.workers:
                self.give_up(
                    "attempts_exhausted",
                    f"Every worker keeps failing. {self.what_is_open()}",
                    "work_failed",
                )
            elif plans > self.ctx.team.replans:
                self.stall(f"It made no headway with {plans} plan{'s' * (plans > 1)}.")
            self.notice += " The plan has stalled. Make a new one that avoids what went wrong."

    async def plan(self) -> None:
        ctx, state = self.ctx, self.state
        while True:
            prompt, choices = self.prompt(), self.choices(state.kept_steps())
            plan = await ctx.think(
                self.key("plan"),
                prompt,
                Plan,
                instructions=forms.plan_instructions(choices),
                check=lambda plan: state.check(plan.steps, replanning=True),
                shape=forms.plan_shape(choices),
            )
            if await self.approved(plan.steps):
                break
        self.facts, self.notice, self.reading = plan.facts, "", []
        ctx.record(self.key("task-ledger"), lambda: plan.model_dump(exclude_defaults=True))
        state.replan(plan.steps, self.rejection)
        self.rejection = ""

    async def execute(self) -> bool:
        """True once the ledger has signed off. False once the plan has stalled."""
        stalls = 0
        while stalls <= self.ctx.team.stalls:
            known = len(self.state.results)
            await self.runner.work()
            if not self.state.workers:
                return False
            verdict = await self.review()
            self.ctx.record(
                self.key("progress"), partial(verdict.model_dump, exclude_defaults=True)
            )
            nothing_new = await self.act_on(verdict)
            if verdict.satisfied and await self.propose_answer():
                return True
            reads_anew = self.read(verdict.read)
            idle = len(self.state.results) == known and not reads_anew
            bad = verdict.looping or not verdict.progress or nothing_new or idle
            stalls = stalls + 1 if bad else max(0, stalls - 1)
        return False

    async def review(self) -> Round:
        ctx, state = self.ctx, self.state
        if ctx.team.rounds and self.rounds and self.rounds % ctx.team.rounds == 0:
            self.stall(f"It has had {self.rounds} rounds.")
        self.rounds += 1

        prompt = self.prompt()
        return await ctx.think(
            self.key("round"),
            "\n".join([prompt, *in_full(state, self.reading)]),
            Round,
            instructions=forms.ROUND,
            check=lambda verdict: state.check(self.assignments(verdict), replanning=False),
            shape=forms.round_shape(self.choices(state.entries)),
            shorter=f"{prompt}\nWhat you asked to read does not fit." if self.reading else None,
        )

    def assignments(self, verdict: Round) -> list[Step]:
        """The round's new steps. They are ignored beside a valid "done", even if they are wrong."""
        is_done = verdict.satisfied and not (self.rejection or self.what_is_open())
        return [] if is_done else verdict.next

    async def act_on(self, verdict: Round) -> bool:
        """True if it gave assignments, and all of them had been given before."""
        state, self.notice = self.state, ""
        if not self.assignments(verdict):
            return False
        unseen = [step for step in verdict.next if state.is_changed_by(step)]
        if unseen and not await self.approved(unseen):
            return False
        why = f"The supervisor asked for it in round {self.rounds}."
        fresh = [state.assign(step, why, self.rejection) for step in verdict.next]
        self.rejection = ""
        return not any(fresh)

    def read(self, names: list[str]) -> bool:
        """Show these steps in full next round. True if that can tell the model anything new."""
        self.reading = [name for name in names if self.state.has_result(name)][:MOST_READ]
        before = len(self.has_read)
        self.has_read |= {(name, len(self.state.results)) for name in self.reading}
        return len(self.has_read) > before

    async def propose_answer(self) -> bool:
        """The model's "done" is only a proposal."""
        if still_open := self.what_is_open():
            self.notice = f"You said that the goal is met, and that is refused. {still_open}"
            return False
        feedback = await self.ctx.propose(self.key("done"), self.state.answer() or None)
        self.rejection = clip(feedback, 1000)
        return not feedback

    def prompt(self) -> str:
        self.news = self.ctx.news(self.key("news"))
        self.state.waived = set(self.news.waived)
        seen = view(self.state, self.facts, self.news, list(self.runner.finished))
        if self.rejection:
            seen += f"\nThe answer was refused. Redo a step, or add one: {self.rejection}"
        return "\n".join([describe_goal(self.ctx), seen, self.notice.strip()]).strip()

    def choices(self, steps: Collection[str]) -> forms.Choices:
        limits = self.ctx.model.profile.plan_limits
        return forms.Choices(self.state.workers, steps, bool(self.state.items), limits)

    def what_is_open(self) -> str:
        steps = listed(entry.step.id for entry in self.state.open())
        items = listed(self.state.uncovered())
        dropped = listed(outcome.worker for outcome in self.state.unreplaced())
        kinds = {"steps": steps, "items": items, "work that needs a step in its place, by": dropped}
        return " ".join(f"Open {what}: {names}." for what, names in kinds.items() if names)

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

    def stall(self, why: str) -> None:
        if still_open := self.what_is_open():
            self.give_up("stalled", f"{why} {still_open}")
        else:
            self.give_up("stalled", why, "never_finished")

    def give_up(self, stop_reason: StopReason, reason: str, code: Code | None = None) -> None:
        """Stop the run. Returns only on a resume, after a person has left a note or a waiver."""
        self.ctx.stop_unless_news(self.key("reprieve"), self.news, stop_reason, reason, code=code)
        self.state.failures.clear()

    def key(self, name: str) -> str:
        return f"{next(self._keys)}-{name}"
