import asyncio

import pytest

from signoff import Ledger, SignoffError, Team, Tool, Worker, resume, run
from signoff.core.chat import Message, Reply, Usage
from signoff.models.base import byte_bound
from signoff.testing import ScriptedModel, call
from support import MET, fanout, honest, items, safe

PRICE = {"input": 2, "output": 10}
COPIED = '{"result": "Lease", "evidence": [{"quote": "Lease"}]}'


class Meter:
    """A provider that bills the most that it may, and keeps its own count."""

    def __init__(self):
        self.tokens = self.usd = self.running = self.most_at_once = 0
        self.model = ScriptedModel({"max_tokens": 100, "price": PRICE}, work=self.reply)

    async def reply(self, request):
        usage = Usage(input=byte_bound(request), output=100)
        self.tokens += usage.input + usage.output
        self.usd += self.model.price.of(usage)
        self.running += 1
        self.most_at_once = max(self.most_at_once, self.running)
        await asyncio.sleep(0.01)
        self.running -= 1
        return Reply(message=Message(role="assistant", text=COPIED), usage=usage)


def capped(where, cap, worker=None):
    """A 64-wide team, and the run's own budget."""
    worker = worker or {}
    wide = fanout(Worker(**worker, budget=cap if where == "worker" else {}), concurrency=64)
    if where in ("run", "worker"):
        return wide, cap if where == "run" else {}
    inner = wide.model_copy(update={"budget": Worker(budget=cap).budget})
    desk = Worker(team=inner) if where == "team" else Worker(team=wide, budget=cap)
    return Team(topology="pipeline", workers={"desk": desk}), {}


PLACES = ["run", "worker", "team", "worker above"]


@pytest.mark.parametrize("where", PLACES)
@pytest.mark.parametrize(("name", "cap"), [("tokens", 40_000), ("usd", 0.1)])
def test_64_parallel_calls_cannot_pass_a_cap_and_go_on_under_a_larger_one(where, name, cap):
    meter = Meter()
    team, budget = capped(where, {name: cap})
    result = run("When?", items(64), team=team, model=meter.model, budget=budget)
    assert (result.status, result.stop_reason) == ("partial", "budget_exhausted")
    assert 0.9 * cap < getattr(meter, name) <= cap and meter.most_at_once > 8
    assert (result.spent.tokens, result.spent.usd) == (meter.tokens, pytest.approx(meter.usd))
    assert result.coverage.accepted == result.spent.model_calls
    team, budget = capped(where, {name: cap * 10})
    result = resume(result.run, team=team, model=meter.model, budget=budget)
    assert (result.status, len(meter.model.requests)) == ("complete", 64)


@pytest.mark.parametrize("where", ["run", "worker"])
def test_dispatches_are_capped(where):
    done = []
    work = {"python": lambda brief: done.append(brief) or honest(brief)}
    team, budget = capped(where, {"dispatches": 5}, work)
    result = run("When?", items(64), team=team, budget=budget)
    assert (result.stop_reason, result.coverage.accepted, len(done)) == ("budget_exhausted", 5, 5)


@pytest.mark.parametrize("where", PLACES)
def test_tool_calls_are_capped(where):
    done = []

    def look():
        done.append(1)

    model = ScriptedModel(work=lambda _: [call("look")] * 3)
    team, budget = capped(where, {"tool_calls": 7}, {"tools": [Tool(python=look, effects="none")]})
    result = run("When?", items(8), team=team, model=model, budget=budget)
    assert (result.stop_reason, len(done), result.spent.tool_calls) == ("budget_exhausted", 7, 7)


@pytest.mark.parametrize(("where", "why"), [("run", "timeout"), ("worker", "budget_exhausted")])
def test_seconds_are_capped_however_many_attempts_run_at_once(where, why):
    stuck = [True]

    async def work(brief):
        if stuck and brief.items[0].id != "doc1":
            await asyncio.Event().wait()
        return honest(brief)

    team, budget = capped(where, {"seconds": 1}, {"python": work, "effects": "none"})
    result = run("When?", items(9), team=team, budget=budget)
    assert (result.status, result.stop_reason) == ("partial", why)
    assert Ledger().details("r1").by_worker["reader"].seconds <= result.spent.seconds + 0.001
    stuck.clear()
    team, budget = capped(where, {"seconds": 60}, {"python": work, "effects": "none"})
    assert resume("r1", team=team, budget=budget).status == "complete"


def test_with_its_seconds_spent_a_resume_starts_no_work_but_signs_off_after_a_waiver():
    begun = []

    async def work(brief):
        begun.append(brief.items[0].id)
        if brief.items[0].id == "doc2":
            await asyncio.Event().wait()
        return honest(brief)

    team = fanout(safe(work))
    assert run("When?", items(2), team=team, budget={"seconds": 1}).stop_reason == "timeout"
    assert (resume("r1", team=team).stop_reason, begun) == ("timeout", ["doc1", "doc2"])
    Ledger().waive("r1", "doc2", "It is too slow.")
    assert (resume("r1", team=team).status, begun) == ("complete", ["doc1", "doc2"])


def test_time_spent_waiting_for_a_person_is_not_charged(monkeypatch):
    team = fanout(safe(honest, approval=True, budget={"seconds": 60}), budget={"seconds": 60})
    run("When?", items(1), team=team)
    a_day_later = Ledger().events("r1")[-1].at + 86_400
    monkeypatch.setattr("time.time", lambda: a_day_later)
    Ledger().answer("r1", {"q1": "approve"})
    result = resume("r1", team=team)
    assert result.status == "complete" and result.spent.seconds < 60


@pytest.mark.parametrize("where", ["run", "worker"])
def test_depth_is_capped_before_anything_runs(where):
    two = Team(workers={"inner": Worker(team=Team(workers={"a": safe(honest)}))})
    three = Team(workers={"middle": Worker(team=two)})
    team = three if where == "run" else fanout(Worker(team=two, budget={"depth": 1}))
    with pytest.raises(SignoffError, match=r"nested \d deep, and the budget allows depth="):
        run("When?", team=team)


def test_a_call_short_of_funds_waits_for_its_siblings_to_settle():
    model = ScriptedModel(work=lambda _: COPIED)
    options = {"model": model, "budget": {"tokens": 20_000}}
    assert run("When?", items(16), team=fanout(Worker()), **options).status == "complete"


def test_a_reply_that_the_budget_cut_short_is_asked_for_again_with_a_larger_one():
    cut = Reply(finish="length", usage=Usage(input=400, output=300))
    team = fanout(Worker(), model=ScriptedModel(work=[cut, COPIED]))
    assert run("When?", items(1), team=team, budget={"tokens": 3000}).stop_reason == (
        "budget_exhausted"
    )
    result = resume("r1", team=team, budget={"tokens": 9000})
    assert (result.status, result.items[0].attempts) == ("complete", 1)


@pytest.mark.parametrize("budget", [{"tokens": 20_000}, {"usd": 0.06}, {"dispatches": 6}])
def test_enough_is_kept_back_to_integrate_what_was_accepted(budget):
    writer = ScriptedModel({"price": PRICE}, work=lambda _: {"result": "Each says Lease [root/1]."})
    workers = {"reader": Worker(model=Meter().model), "writer": Worker(model=writer)}
    judge = ScriptedModel({"price": PRICE}, accept=[MET])
    team = Team(topology="fanout", workers=workers, integrator="writer", model=judge)
    result = run("When?", items(30), team=team, budget=budget)
    assert (result.status, result.stop_reason) == ("partial", "budget_exhausted")
    assert result.answer == "Each says Lease [root/1]."
    assert resume("r1", team=team, budget=dict.fromkeys(budget, 10**6)).status == "complete"
    assert len(writer.requests) == 2


def test_cost_is_shown_for_each_task_worker_and_model():
    meter = Meter()
    result = run("When?", items(3), team=capped("team", {})[0], model=meter.model)
    details = Ledger().details(result.run)
    desk, *readers = (task.spent for task in details.tasks)
    totals = [desk, *details.by_worker.values(), details.by_model["scripted"]]
    assert set(details.by_worker) == {"desk", "desk.reader"}
    assert [(spent.tokens, spent.usd) for spent in totals] == [
        (meter.tokens, pytest.approx(meter.usd))
    ] * 4
    assert [spent.tokens for spent in readers] == [meter.tokens / 3] * 3
