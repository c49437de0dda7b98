"""Supervisor: a model plans and reviews, in Magentic-One's two loops, and code tracks the state.

The outer loop makes a plan. The inner one runs it, and starts each step as soon as its inputs are
accepted. The model reviews progress (a round) when a step fails, raises a finding or is on hold, or
when nothing is left to run and code cannot tell that the work is done.

The first plan draws the goal's acceptance criteria, and no later plan can change them. The model
only claims that a step meets one. The root check decides.
"""

from collections.abc import Collection
from functools import partial
from itertools import count
from typing import Any

from signoff.core.contract import StopReason
from signoff.core.errors import clip, counted
from signoff.core.failures import Code
from signoff.core.quotes import sentences
from signoff.runtime.context import News
from signoff.runtime.planning import PlanningContext
from signoff.topologies.prompts import describe_goal, describe_workers
from signoff.topologies.supervisor import forms, validation, view
from signoff.topologies.supervisor.forms import Facts, Plan, Round, Step
from signoff.topologies.supervisor.plan import PlanState
from signoff.topologies.supervisor.runner import StepRunner

NO_NEWS = News(notes=[], waived=[], budget_left={})
MOST_READ = 3
LONGEST_SIMPLE_GOAL = 200
PAGES_TO_WRITE_FROM = 8


async def supervisor(ctx: PlanningContext) -> None:
    await Supervisor(ctx).run()


class Supervisor:
    def __init__(self, ctx: PlanningContext) -> None:
        self.ctx = ctx
        self.state = PlanState(ctx.team, ctx.items)
        self.facts, self.news = Facts(), NO_NEWS
        self.runner = StepRunner(ctx, self.state, self.key)
        self.notice = ""
        """Feedback for the model on its last reply."""
        self.rejection = ""
        """Why the root check rejected the answer. Cleared once a step has been given it."""
        self.was_refused = False
        """Unlike `rejection`, this lasts."""
        self.answers: list[str] = []
        """What it asked the user, and was told."""
        self.reading: list[str] = []
        self.has_read: set[tuple[str, int]] = set()
        self.rounds = 0
        self._keys = count(1)

    async def run(self) -> None:
        for plans in count(1):
            self.adopt((plans == 1 and self.direct_plan()) or await self.plan())
            if await self.execute():
                return
            await self.runner.drain()
            if not self.state.workers:
                await self.stop("attempts_exhausted", "Every worker keeps failing.", "work_failed")
            elif plans > self.ctx.team.replans:
                await self.stall(f"It made no headway with {counted(plans, 'plan')}.")
            self.notice += " The plan has stalled. Make a new one that avoids what went wrong."

    # The outer loop

    def direct_plan(self) -> Plan | None:
        """A simple goal, with no items and one model worker, leaves nothing to decide."""
        ctx, (name, *others) = self.ctx, self.state.workers
        goal = ctx.task or ctx.goal
        is_simple = len(goal) <= LONGEST_SIMPLE_GOAL and len(sentences(goal)) == 1
        has_no_choice = not (others or ctx.items) and ctx.team.workers[name].traits.is_model
        wants_a_plan = ctx.team.review_plan or ctx.model.profile.always_plans
        if wants_a_plan or not (is_simple and has_no_choice):
            return None
        self.state.is_direct = True
        return Plan(steps=[Step(id="s1", worker=name, task=goal)])

    async def plan(self) -> Plan:
        ctx, state = self.ctx, self.state
        state.is_direct = False
        while True:
            prompt = self.prompt(previews=not ctx.model.profile.plan_limits)
            choices = self.choices(state.kept_steps())
            plan = await ctx.think(
                self.key("plan"),
                prompt,
                Plan,
                instructions=forms.plan_instructions(choices),
                check=partial(validation.check_plan, state),
                shape=forms.plan_shape(choices),
            )
            if plan.ask:
                await self.ask(plan.ask)
            elif plan.stop and not plan.steps:
                await self.give_up(plan.stop)
            elif await self.approved(plan.steps, plan.acceptance or ()):
                return plan

    def adopt(self, plan: Plan) -> None:
        self.facts, self.notice, self.reading = plan.facts, "", []
        self.state.note_how_to_write(plan.write)
        self.ctx.record(self.key("task-ledger"), lambda: plan.model_dump(exclude_defaults=True))
        if plan.acceptance is not None:
            self.require(plan.acceptance)
        self.state.replan(plan.steps, self.rejection)
        self.rejection = ""

    def require(self, criteria: list[str]) -> None:
        """Only the first criteria count. With none, the goal is its own."""
        if not self.state.criteria:
            texts = criteria or [self.ctx.task or self.ctx.goal]
            self.state.set_criteria(self.ctx.require(texts), texts, is_the_goal=not criteria)

    # The inner loop

    async def execute(self) -> bool:
        """True once the ledger has signed off. False once the plan has stalled."""
        stalls = 0
        while stalls <= self.ctx.team.stalls:
            known = len(self.state.results)
            needs_review = await self.runner.work()
            if not self.state.workers:
                return False
            idle = len(self.state.results) == known
            looks_done = not (needs_review or idle) and self.is_plainly_done()
            if looks_done and await self.propose(trial=self.state.goal_is_the_criterion):
                return True
            verdict = await self.review()
            nothing_new = await self.act_on(verdict)
            if verdict.satisfied and not verdict.ask and await self.propose():
                return True
            learns = self.read(verdict.read) or verdict.ask
            bad = verdict.looping or not verdict.progress or nothing_new or (idle and not learns)
            stalls = stalls + 1 if bad else max(0, stalls - 1)
        return False

    def is_plainly_done(self) -> bool:
        """All that the plan said "done" takes is accepted, and the user has said nothing new.

        If the goal is its own criterion, the steps may be only the first of several, so that is a
        guess. It is made once, and costs no attempt.
        """
        state = self.state
        if not (state.criteria or state.is_direct) or self.rejection or state.what_is_open():
            return False
        if state.goal_is_the_criterion and self.was_refused:
            return False
        return self.ctx.news(self.key("news")).notes == self.news.notes

    async def review(self) -> Round:
        ctx, state = self.ctx, self.state
        if ctx.team.rounds and self.rounds and self.rounds % ctx.team.rounds == 0:
            await self.stall(f"It has had {self.rounds} rounds.")
        self.rounds += 1

        prompt, choices = self.prompt(), self.choices(state.entries)
        verdict = await ctx.think(
            self.key("round"),
            "\n".join([prompt, *view.in_full(state, self.reading)]),
            Round,
            instructions=forms.round_instructions(choices),
            check=lambda said: validation.check_round(state, self.assignments(said), said.give_up),
            shape=forms.round_shape(choices),
            shorter=f"{prompt}\nWhat you asked to read does not fit." if self.reading else None,
        )
        ctx.record(self.key("progress"), partial(verdict.model_dump, exclude_defaults=True))
        return verdict

    def assignments(self, verdict: Round) -> list[Step]:
        """The round's new steps. They are ignored beside a valid "done", even if they are wrong."""
        is_done = verdict.satisfied and not (self.rejection or self.state.what_is_open())
        return [] if is_done else verdict.next

    async def act_on(self, verdict: Round) -> bool:
        """True if it gave assignments, and all of them had been given before."""
        self.notice = ""
        self.state.note_how_to_write(verdict.write)
        steps = self.assignments(verdict)
        for one in verdict.give_up:
            self.give_up_step(one.step, one.reason)
        self.record_what_is_given_up()
        nothing_new = bool(steps) and await self.assign(steps)
        if verdict.ask:
            await self.ask(verdict.ask)
        elif verdict.stop and not verdict.satisfied:
            await self.give_up(verdict.stop, after=steps)
        return nothing_new

    async def assign(self, steps: list[Step]) -> bool:
        """True if all of them had been given before."""
        unseen = [step for step in steps if self.state.is_changed_by(step)]
        if unseen and not await self.approved(unseen):
            return False
        why = f"The supervisor asked for it in round {self.rounds}."
        fresh = [self.state.assign(step, why, self.rejection) for step in steps]
        self.rejection = ""
        return not any(fresh)

    def read(self, names: list[str]) -> bool:
        """Show these steps in full next round. True if that can tell the model anything new."""
        self.reading = [name for name in names if self.state.has_result(name)][:MOST_READ]
        before = len(self.has_read)
        self.has_read |= {(name, len(self.state.results)) for name in self.reading}
        return len(self.has_read) > before

    # The answer

    async def propose(self, *, trial: bool = False) -> bool:
        """The model's "done" is only a proposal."""
        if still_open := self.state.what_is_open():
            self.notice = f"You said that the goal is met, and that is refused. {still_open}"
            return False
        if self.state.how_to_write and not (self.ctx.team.integrator or self.can_write()):
            self.state.how_to_write = ""
            self.notice = "The results are too long for you to write from. Give a worker that step."
            return False
        if self.state.has_set_work_aside:
            self.require([])
        self.record_what_is_given_up()
        answer, claims = await self.answer(), self.state.claims()
        feedback = await self.ctx.claim(self.key("done"), answer, claims, trial=trial)
        self.rejection, self.was_refused = clip(feedback, 1000), bool(feedback)
        return not feedback

    async def answer(self) -> Any:
        """The results of the last steps or, if the model has said how, a text written from all."""
        if not (self.state.how_to_write and self.can_write() and self.state.accepted()):
            return self.state.answer() or None
        work = view.for_the_answer(self.state, self.rejection)
        prompt = "\n".join([describe_goal(self.ctx), *self.answers, *self.news.notes, work])
        return await self.ctx.think(self.key("answer"), prompt, instructions=forms.WRITE)

    def can_write(self) -> bool:
        room = PAGES_TO_WRITE_FROM * self.ctx.model.profile.page_size
        return len(view.for_the_answer(self.state)) <= room and not self.ctx.team.integrator

    # Giving up

    def give_up_step(self, name: str, reason: str) -> None:
        """One that never ran has no task by which the result could name it."""
        entry = self.state.entries[name]
        if not (entry.outcomes or entry.given_up):
            said = f"The step {clip(entry.step.task)!r} was given up before it ran: {clip(reason)}"
            self.ctx.leave_open(self.key("given-up"), said)
        self.state.give_up(name, reason)

    def record_what_is_given_up(self) -> None:
        for outcome, reason in self.state.take_given_up():
            self.ctx.give_up(outcome, reason)

    async def give_up(self, reason: str, after: Collection[Step] = ()) -> None:
        """Finish these steps, and any other that changes nothing. Then stop."""
        self.state.hold_what_has_effects(but=[step.id for step in after])
        while True:
            self.state.give_up_what_failed(reason)
            if not await self.runner.work():
                break
        why = f"The supervisor gave up: {clip(reason, 1000)}"
        await self.stop("attempts_exhausted", why, "gave_up")

    async def stall(self, why: str) -> None:
        await self.stop("stalled", why, None if self.state.what_is_open() else "never_finished")

    async def stop(self, stop_reason: StopReason, why: str, code: Code | None = None) -> None:
        """Returns only on a resume, after a person has left a note or a waiver."""
        self.record_what_is_given_up()
        if self.state.criteria:
            answer = await self.answer()
            await self.ctx.offer(self.key("offer"), answer, self.state.claims())
        reason = f"{why} {self.state.what_is_open()}".strip()
        self.ctx.stop_unless_news(self.key("reprieve"), self.news, stop_reason, reason, code=code)
        self.state.failures.clear()

    # The model and the user

    def prompt(self, *, previews: bool = False) -> str:
        ctx, state = self.ctx, self.state
        self.news = ctx.news(self.key("news"))
        state.waived = set(self.news.waived)
        lines = [
            describe_goal(ctx),
            describe_workers(ctx, state.workers),
            *(view.items(ctx) if previews else ()),
            view.progress(state, self.facts, self.news),
            *self.answers[-view.MOST_DONE :],
        ]
        if self.rejection:
            lines.append(f"The answer was refused. Redo a step, or add one: {self.rejection}")
        return "\n".join(filter(None, [*lines, self.notice.strip()]))

    def choices(self, steps: Collection[str]) -> forms.Choices:
        return forms.Choices(
            self.state.workers,
            steps,
            has_items=bool(self.state.items),
            limits=self.ctx.model.profile.plan_limits,
            draws_criteria=not self.state.entries,
            may_write=not self.ctx.team.integrator,
        )

    async def ask(self, question: str) -> None:
        answer = await self.ctx.ask(self.key("question"), question)
        self.answers.append(f"You asked the user: {clip(question, 1000)} They said: {answer}")

    async def approved(self, steps: list[Step], criteria: Collection[str] = ()) -> bool:
        if not self.ctx.team.review_plan:
            return True
        text = view.outline(steps, criteria)
        answer = await self.ctx.ask(self.key("review"), f"Go ahead with this plan?\n{text}", "plan")
        if answer == "approve":
            return True
        if not answer.reason:
            why = "A person denied the plan. Leave a note and resume to get another."
            self.ctx.stop_unless_news(self.key("reprieve"), self.news, "risk_blocked", why)
        heed = answer.why or " Heed their note."
        self.notice = f"The user denied this plan.{heed}\n{clip(text, 2000)}"
        return False

    def key(self, name: str) -> str:
        return f"{next(self._keys)}-{name}"
