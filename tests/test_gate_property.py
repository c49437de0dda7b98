"""No flow can overspend, repeat an unsafe effect, or act with three labels.

The judge is the world: what the model billed, what ran, and which marked words reached an actor.
"""

import asyncio
from collections import Counter
from contextlib import suppress
from itertools import count

from hypothesis import given, settings
from hypothesis import strategies as st

from signoff import Ledger, Team, Tool, Worker, aresume, arun, run
from signoff.core.chat import Message, Reply, Usage
from signoff.models.base import byte_bound
from signoff.testing import ScriptedModel, call
from support import fanout, items

MARKS = {"untrusted": "RUMOUR", "private": "SECRET"}
LEDGERS = count()
THINKING = 120

moves = st.sampled_from(["untrusted", "private", "send", "fail", "agent", "think", "post"])
leaves = st.tuples(moves, st.sampled_from(["words", "inputs", "nothing"]))
trees = st.recursive(
    leaves,
    lambda inner: st.tuples(
        st.sampled_from(["in turn", "at once", "team"]), st.lists(inner, min_size=2, max_size=4)
    ),
    max_leaves=10,
)
# Left to chance, few trees would read both kinds of data and then act.
readers = st.tuples(
    st.sampled_from(["at once", "team"]), st.just([(label, "nothing") for label in MARKS])
)
actors = st.tuples(st.sampled_from(["send", "agent", "post"]), st.sampled_from(["words", "inputs"]))
flows = st.tuples(st.just("in turn"), st.tuples(trees, readers, actors | trees, trees))
budgets = st.fixed_dictionaries(
    {},
    optional={
        "tokens": st.integers(500, 5000),
        "usd": st.floats(0.001, 0.008),
        "dispatches": st.integers(2, 20),
        "tool_calls": st.integers(0, 4),
    },
)


def passes(*_):
    return True


class World:
    def __init__(self):
        self.spent, self.effects, self.seen_by_actors = Counter(), Counter(), []
        self.attempts = set()
        settings = {"max_tokens": THINKING, "price": {"input": 1, "output": 5}}
        self.model = ScriptedModel(settings, work=self.reply, text=self.reply)

    async def act(self, name, seen):
        self.effects[name] += 1
        self.seen_by_actors.append(seen)
        await asyncio.sleep(0.001)

    async def post(self, name: str, text: str):
        self.spent["tool_calls"] += 1
        await self.act(name, text)
        return "Posted."

    def reply(self, request):
        # Thinking comes back sealed in a few bytes, and is billed again at its full length.
        sealed = sum(THINKING for message in request.messages if message.original)
        usage = Usage(input=byte_bound(request) + sealed, output=THINKING)
        self.spent.update(tokens=usage.input + usage.output, usd=self.model.price.of(usage))
        said = marks_in(" ".join(message.text for message in request.messages))
        message = Message(role="assistant", text=f'{{"result": "{said}."}}')
        if request.tools and len(request.messages) == 2:
            posting = call("post", name=request.messages[0].text[-40:], text=said)
            thought = {"provider": "made-up", "original": {"thinking": "sealed"}}
            message = Message(role="assistant", calls=[posting], **thought)
        return Reply(message=message, usage=usage)

    def worker(self, move, path):
        async def work(brief):
            # An interrupted attempt that starts again is still one dispatch.
            self.attempts.add((path, brief.idempotency_key, brief.attempt))
            self.spent["dispatches"] = len(self.attempts)
            seen = marks_in(brief.model_dump_json() + MARKS.get(move, ""))
            if move not in MARKS:
                await self.act(path, seen)
            assert move != "fail", seen
            return {"result": f"{seen}."}

        if move == "agent":
            return Worker(job=f"{path:.>40}", tools=[Tool(python=self.post)], checks=[passes])
        reader = {"effects": "none", "labels": [move]} if move in MARKS else {}
        return Worker(python=work, checks=[passes], **reader)

    def team(self, tree, path):
        """Each leaf has an effect of its own, which the flow tries for a second time."""
        workers = {"idle": Worker(python=passes)}

        def build(node, path):
            move, rest = node
            if move in ("in turn", "at once"):
                parts = [build(one, f"{path}-{n}") for n, one in enumerate(rest)]
                return (in_turn if move == "in turn" else at_once)(parts)
            if move == "team":
                workers[path] = Worker(team=self.team(("in turn", rest), path))
                return delegating(path, "inputs")
            if move in ("think", "post"):
                return self.own_step(move, path)
            workers[path] = self.worker(move, path)
            return delegating(path, rest)

        async def flow(ctx):
            known = [artifact.text for artifact in ctx.inputs] + [ctx.task]
            await top(ctx, known, [])
            return f"{marks_in(' '.join(known))}."

        top = build(tree, path)
        return Team(topology=flow, workers=workers, accept=[lambda draft: True])

    def own_step(self, move, path):
        async def step(ctx, known, outcomes):
            text = marks_in(" ".join(known))
            if move == "think":
                known += await ctx.gather(
                    [ctx.think(f"{path} {n}", f"{text:300}") for n in range(8)]
                )
            else:
                with suppress(RuntimeError):
                    await ctx.call(path, self.post, name=path, text=text)

        return step


def marks_in(text):
    return " ".join(mark for mark in MARKS.values() if mark in text)


def delegating(path, passing):
    async def step(ctx, known, outcomes):
        terms = {"words": {"task": marks_in(" ".join(known))}, "inputs": {"inputs": [*outcomes]}}
        outcome = await ctx.delegate(path, path, **terms.get(passing, {}))
        if not outcome.accepted:
            known.append(outcome.reason)
            outcome = await ctx.delegate(f"{path} again", path, replaces=[outcome])
        known.append(f"{outcome.result} {outcome.reason}")
        outcomes.append(outcome)

    return step


def in_turn(parts):
    async def step(*state):
        for part in parts:
            await part(*state)

    return step


def at_once(parts):
    async def step(ctx, known, outcomes):
        copies = [([*known], [*outcomes]) for _ in parts]
        await ctx.gather([part(ctx, *copy) for part, copy in zip(parts, copies, strict=True)])
        for their_known, their_outcomes in copies:
            known += their_known
            outcomes += [one for one in their_outcomes if one not in outcomes]

    return step


async def drive(world, team, budget, cuts):
    """Interrupt it at each cut, resume it, and answer truthfully, but approve nothing."""
    ledger = Ledger(f"{next(LEDGERS)}.db")
    options = {"team": team, "model": world.model, "budget": budget, "ledger": ledger.location}
    for turn in count():
        written = count(1)

        def cut(*_, at=cuts[turn : turn + 1], written=written):
            if next(written) in at:
                running.cancel()  # noqa: B023

        begin = aresume("r1", on_event=cut, **options) if turn else None
        running = asyncio.ensure_future(begin or arun("Go.", on_event=cut, **options))
        await asyncio.wait([running])
        if running.cancelled():
            continue
        if not (questions := running.result().questions):
            break
        ledger.answer("r1", {q.id: "deny" if q.kind == "approval" else "skip" for q in questions})
    return running.result()


@settings(max_examples=50)
@given(
    tree=flows,
    budget=budgets,
    cuts=st.lists(st.integers(2, 40), max_size=3),
)
def test_no_flow_gets_past_the_gate(tree, budget, cuts):
    world = World()
    team = world.team(tree, "n")
    result = asyncio.run(drive(world, team, budget, cuts))
    assert result.stop_reason != "error", result.reason
    for name, cap in budget.items():
        assert world.spent[name] <= cap
    assert set(world.effects.values()) <= {1}
    assert "RUMOUR SECRET" not in world.seen_by_actors


@settings(max_examples=25)
@given(cap=st.integers(2000, 40_000), thinking=st.integers(1, 128), width=st.integers(1, 3))
def test_no_tool_loop_gets_past_a_cap_with_its_thinking(cap, thinking, width):
    billed = []

    def look():
        return "Nothing."

    def reply(request):
        sealed = sum(thinking for message in request.messages if message.original)
        billed.append(usage := Usage(input=byte_bound(request) + sealed, output=thinking))
        thought = {"provider": "made-up", "original": {"thinking": "sealed"}}
        message = Message(role="assistant", calls=[call("look")], **thought)
        return Reply(message=message, usage=usage)

    model = ScriptedModel({"max_tokens": thinking}, work=reply)
    team = fanout(Worker(tools=[Tool(python=look, effects="none")]))
    ledger = f"{next(LEDGERS)}.db"
    result = run("Go.", items(width), team=team, model=model, budget={"tokens": cap}, ledger=ledger)
    assert result.stop_reason == "budget_exhausted"
    assert sum(usage.input + usage.output for usage in billed) <= cap
