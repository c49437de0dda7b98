import asyncio
import threading

import pytest

from signoff import Ledger, Team, Tool, Worker, arun, resume, run
from signoff.testing import ScriptedModel, call
from support import MET, events, fanout, honest, items, safe

REPORT = {"result": "2031", "evidence": [{"source": "doc1", "quote": "2031"}]}


def interrupted(team, began):
    """Cancel a run, as Ctrl-C does, once something has begun."""

    async def main():
        running = asyncio.ensure_future(arun("When?", items(1), team=team))
        while not (began or running.done()):
            await asyncio.sleep(0.002)
        running.cancel()
        await asyncio.wait([running])

    asyncio.run(main())


def hanging_once(briefs):
    async def work(brief):
        briefs.append(brief)
        if len(briefs) == 1:
            await asyncio.Event().wait()
        return honest(brief)

    return work


@pytest.fixture(params=["interrupt", "timeout"])
def cut_short(request):
    """Gives the team, the briefs that its worker got, and the result with no answers given."""

    def cut_short(**keys):
        briefs, timeout = [], 0.1 if request.param == "timeout" else None
        team = fanout(Worker(python=hanging_once(briefs), timeout=timeout, **keys))
        if timeout:
            return team, briefs, run("When?", items(1), team=team)
        interrupted(team, briefs)
        return team, briefs, resume("r1", team=team)

    return cut_short


def test_intent_is_durable_before_a_worker_or_a_tool_starts():
    seen = []

    def last_event():
        event = Ledger().events("r1")[-1].event
        seen.append((event.type, event.kind, event.effects))

    async def flow(ctx):
        await ctx.call("look", last_event)
        await ctx.delegate("read", "reader", items=ctx.items)

    worker = Worker(python=lambda brief: last_event() or honest(brief))
    run("When?", items(1), team=Team(topology=flow, workers={"reader": worker}))
    assert seen == [("step_started", "tool", "unsafe"), ("step_started", "attempt", "unsafe")]


@pytest.mark.parametrize(
    "keys", [{"effects": "none"}, {"effects": "idempotent"}, {"probe": lambda brief: False}]
)
def test_work_that_is_safe_to_repeat_runs_again_with_the_same_key(cut_short, keys):
    _, (first, second), result = cut_short(**keys)
    assert result.status == "complete"
    assert first.idempotency_key == second.idempotency_key != ""


@pytest.mark.parametrize("probe", [None, lambda _: True, lambda _: None, lambda _: 1 / 0])
def test_other_work_becomes_a_question_that_is_asked_once(cut_short, probe):
    team, briefs, result = cut_short(probe=probe)
    assert [question.kind for question in result.questions] == ["unknown_effect"]
    assert resume("r1", team=team).questions == result.questions
    assert len(briefs) == 1


@pytest.mark.parametrize(
    ("answer", "runs", "status"),
    [("retry", 2, "accepted"), ("applied", 1, "waived"), ("skip", 1, "waived")],
)
def test_a_person_decides(cut_short, answer, runs, status):
    team, briefs, _ = cut_short()
    Ledger().answer("r1", {"q1": answer})
    result = resume("r1", team=team)
    assert (result.status, len(briefs), result.items[0].status) == ("complete", runs, status)


@pytest.mark.parametrize("probe", [None, lambda _: False])
def test_leave_to_retry_is_not_for_ever(probe):
    tries = []

    async def hang(brief):
        tries.append(brief)
        await asyncio.Event().wait()

    team = fanout(Worker(python=hang, timeout=0.02, probe=probe))
    run("When?", items(1), team=team)
    before = len(tries)
    Ledger().answer("r1", {"q1": "retry"})
    assert [question.id for question in resume("r1", team=team).questions] == ["q2"]
    assert len(tries) == before + 1


@pytest.mark.parametrize("cut_by", ["timeout", "interrupt"])
def test_a_thread_that_still_runs_is_not_probed_and_its_late_result_is_ignored(cut_by):
    release, began = threading.Event(), []

    def slow(brief):
        began.append(threading.current_thread())
        release.wait(60)
        return honest(brief)

    timeout = 0.05 if cut_by == "timeout" else None
    team = fanout(Worker(python=slow, timeout=timeout, probe=lambda _: False))
    run("When?", items(1), team=team) if timeout else interrupted(team, began)
    result = resume("r1", team=team)
    release.set()
    began[0].join()
    assert len(began) == 1 and "may still be running" in result.questions[0].text
    assert Ledger().result("r1").coverage.accepted == 0


@pytest.mark.parametrize("report", [lambda: 1 / 0, lambda: {"status": "failed"}])
def test_unsafe_work_that_fails_is_not_retried_even_under_another_key(report):
    tries = []

    async def flow(ctx):
        first = await ctx.delegate("one", "sender", items=ctx.items)
        assert "effects: none" in first.reason
        await ctx.delegate("two", "sender", items=ctx.items)
        await ctx.delegate("three", "sender", items=ctx.items, task="Reworded.", replaces=[first])

    sender = Worker(python=lambda brief: tries.append(brief) or report())
    result = run("When?", items(1), team=Team(topology=flow, workers={"sender": sender}))
    assert (result.stop_reason, len(tries)) == ("attempts_exhausted", 1)


@pytest.mark.parametrize(
    ("effects", "answer", "calls", "told"),
    [
        ("idempotent", None, 2, "Sent."),
        ("unsafe", "retry", 2, "Sent."),
        ("unsafe", "applied", 1, "Result of call-1:\nA person says that it was applied."),
        ("unsafe", "skip", 1, "A person skipped it."),
    ],
)
def test_a_tool_call_that_was_cut_short_keeps_the_same_rules(effects, answer, calls, told):
    keys = []

    async def send(to: str, idempotency_key):
        keys.append(idempotency_key)
        return "Sent." if len(keys) > 1 else await asyncio.Event().wait()

    model = ScriptedModel(work=[call("send", to="ann"), REPORT])
    team = fanout(Worker(tools=[Tool(python=send, effects=effects)]), model=model)
    interrupted(team, keys)
    if answer:
        assert 'send({"to":"ann"})' in resume("r1", team=team).questions[0].text
        Ledger().answer("r1", {"q1": answer})
    assert resume("r1", team=team).status == "complete"
    assert keys == keys[:1] * calls and told in model.requests[-1].messages[-1].text


def test_a_model_cannot_retry_an_unsafe_call_that_raised():
    tries = []

    def send(to: str):
        tries.append(to)
        raise TimeoutError

    model = ScriptedModel(work=[call("send", to="ann")] * 2 + [call("send", to="bob"), REPORT])
    run("When?", items(1), team=fanout(Worker(tools=[send])), model=model)
    assert tries == ["ann", "bob"]


def test_the_attempt_after_a_clarification_gets_the_result_of_a_call_already_made():
    sent = []

    def send(to: str):
        sent.append(to)
        return "Receipt 7."

    asks = {"status": "blocked", "reason": "Anyone else?"}
    script = [call("send", to="ann"), asks, call("send", to="ann"), REPORT]
    team = fanout(Worker(tools=[send]), model=(model := ScriptedModel(work=script)))
    run("When?", items(1), team=team)
    Ledger().answer("r1", {"q1": "No."})
    assert (resume("r1", team=team).status, sent) == ("complete", ["ann"])
    assert "Receipt 7." in model.requests[-1].messages[-1].text


def test_a_team_that_times_out_with_an_effect_in_doubt_waits_instead_of_looping():
    async def hang(brief):
        await asyncio.Event().wait()

    inner = Team(topology="fanout", workers={"send": Worker(python=hang), "read": safe(hang)})
    team = Team(topology="pipeline", workers={"desk": Worker(team=inner, timeout=0.3)})
    result = run("When?", items(2), team=team, budget={"seconds": 20})
    assert (result.stop_reason, result.questions[0].kind) == ("needs_input", "unknown_effect")
    assert len([e for e in events(result, "step_started") if e.name == "desk"]) == 2


@pytest.mark.parametrize(("check", "status"), [(True, "complete"), (False, "failed")])
def test_a_model_that_has_acted_may_fix_its_quotes_but_cannot_act_again(check, status):
    ordered = []

    def order(thing: str):
        ordered.append(thing)
        return "Order 17 is placed."

    def report(quote):
        return {"result": "17", "evidence": [{"source": "call-1", "quote": quote}]}

    work = [call("order", thing="tea"), report("It is 17."), call("order", thing="more tea")]
    buyer = Worker(tools=[order], checks=[lambda report, brief: check])
    model = ScriptedModel(work=[*work, report("Order 17 is placed.")], accept=[MET])
    team = Team(topology="pipeline", workers={"buyer": buyer})
    result = run("Order tea.", team=team, model=model)
    assert (result.status, ordered) == (status, ["tea"])
    assert "Fix only the report" in model.requests[2].messages[-1].text
