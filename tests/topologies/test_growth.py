"""A late turn of a long run costs no more than an early one. The cost is lines of our code run."""

import json
import sys
from pathlib import Path
from statistics import median

import pytest
from topologies.supervising import plan, step, then

import signoff
from signoff import Team, Tool, Worker
from signoff.testing import ScriptedModel
from support import DONE, MET, completion, items, model_server, safe

TURNS = 48
SOURCE = str(Path(signoff.__file__).parent)


class Meter:
    """Its worker notes how many lines the event loop's thread has run so far."""

    def __init__(self):
        self.lines, self.readings = 0, []

    def trace(self, frame, event, _):
        self.lines += event == "line"
        return self.trace if frame.f_code.co_filename.startswith(SOURCE) else None

    def read(self):
        self.readings.append(self.lines)
        return len(self.readings)

    def worker(self, **keys):
        async def work(brief):
            return {"result": f"Result {self.read()}."}

        return safe(work, checks=[passes], **keys)

    def growth(self):
        """The usual cost of a turn in the last quarter, over that in the second."""
        costs = [b - a for a, b in zip(self.readings, self.readings[1:], strict=False)]
        assert len(costs) >= TURNS - 2
        return median(costs[-TURNS // 4 :]) / median(costs[TURNS // 4 : TURNS // 2])


async def passes(report, brief):
    return True


async def act(n: int):
    return n


def supervised(meter, turn, scope=(), **first):
    rounds = [*map(turn, range(1, TURNS)), DONE]
    opening = plan(step("s0", items=["*"] if scope else [], together=True), **first)
    model = ScriptedModel(plan=[opening], round=rounds, accept=lambda request: MET)
    signoff.run("The goal.", scope, team=Team(workers={"echo": meter.worker()}), model=model)


def a_chain_of_steps(meter):
    supervised(meter, lambda n: then(step(f"s{n}", needs=[f"s{n - 1}"])))


def steps_on_items_with_an_open_criterion(meter):
    supervised(meter, lambda n: then(step(f"s{n}", items=["doc1"])), items(3), acceptance=["All."])


def one_step_again_and_again(meter):
    supervised(meter, lambda n: then(step("s0", task=f"Draft {n}.")))


def steps_that_are_given_up(meter):
    def turn(n):
        given_up = [{"step": f"held{n - 1}", "reason": "Not needed."}] * (n > 1)
        return then(step(f"s{n}"), step(f"held{n}", hold=True), give_up=given_up)

    supervised(meter, turn)


def a_blackboard(meter):
    workers = {"a": meter.worker(watches=["b"]), "b": meter.worker(watches=["a"])}
    signoff.run("The goal.", team=Team(topology="blackboard", workers=workers, rounds=TURNS // 2))


def a_debate(meter):
    workers = dict.fromkeys(["a", "b", "judge"], meter.worker())
    signoff.run("The goal.", team=Team(topology="debate", workers=workers, rounds=TURNS // 2))


def handoffs(meter):
    async def work(brief):
        return {"status": "partial", "handoff": f"w{meter.read()}", "reason": "Yours."}

    workers = {f"w{n}": safe(work, handoffs=[f"w{(n + 1) % TURNS}"]) for n in range(TURNS)}
    signoff.run("The goal.", team=Team(topology="handoff", workers=workers, rounds=TURNS))


def a_flow(meter):
    async def flow(ctx):
        last = []
        for n in range(TURNS):
            await ctx.think(f"think{n}", "What next?")
            await ctx.call(f"call{n}", Tool(python=act, effects="unsafe"), n=n)
            job = ctx.start(ctx.delegate(str(n), "echo", inputs=last, replaces=last))
            last = [await job]

    team = Team(topology=flow, workers={"echo": meter.worker()})
    signoff.run("The goal.", team=team, model=ScriptedModel(text=lambda request: "Go on."))


@pytest.mark.parametrize(
    "run",
    [
        a_chain_of_steps,
        steps_on_items_with_an_open_criterion,
        one_step_again_and_again,
        steps_that_are_given_up,
        a_blackboard,
        a_debate,
        handoffs,
        a_flow,
    ],
)
def test_a_late_turn_costs_what_an_early_one_does(run):
    meter, before = Meter(), sys.gettrace()
    sys.settrace(meter.trace)
    try:
        run(meter)
    finally:
        sys.settrace(before)
    assert meter.growth() < 1.02


def ledger_size_of_a_tool_loop(steps):
    """A round count of tokens looks like a cut, so each request is sent again with padding."""

    def respond(body):
        done = sum(one["role"] == "assistant" for one in body["messages"])
        usage = 1000 * (done + 1) + 48 * (" . ." in str(body)), 9
        if done < steps:
            function = {"name": "act", "arguments": json.dumps({"n": done})}
            calls = [{"id": f"c{done}", "type": "function", "function": function}]
            return completion("Thinking. " * 100, calls=calls, usage=usage)
        quote = "0" if done > steps else "A false quote, so that it goes on from the ledger."
        report = {"result": "0", "evidence": [{"source": "call-1", "quote": quote}]}
        return completion(report, usage=usage)

    worker = Worker(tools=[Tool(python=act, effects="none")], max_turns=steps + 1)
    team = Team(topology="pipeline", workers={"walker": worker}, accept=[bool])
    with model_server(respond) as server:
        result = signoff.run("The goal.", team=team, model=server.model(), ledger=f"{steps}.db")
    assert result.status == "complete" and len(server.requests) > 2 * steps, result.reason
    results = [one["content"] for one in server.requests[-1]["messages"] if one["role"] == "tool"]
    assert results == [f"Result of call-{n + 1}:\n{n}" for n in range(steps)]
    return Path(f"{steps}.db").stat().st_size


def test_the_ledger_of_a_tool_loop_grows_in_step_with_it():
    assert ledger_size_of_a_tool_loop(40) <= 2 * ledger_size_of_a_tool_loop(20)
