"""What one process promises, several keep."""

import asyncio
import threading

import pytest
from cluster.rig import needs_servers
from confined import until
from services import free_port, sql

import signoff
from signoff import SignoffError, Team, Tool, Worker
from signoff.core.chat import Message, Reply, Usage
from signoff.store import open_store
from signoff.testing import ScriptedModel, call
from support import fanout, honest, items, safe

pytestmark = needs_servers

DAWDLE = """
CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql
AS 'BEGIN PERFORM pg_sleep(0.15); RETURN NEW; END';
CREATE TRIGGER dawdle BEFORE INSERT ON signoff.events FOR EACH ROW
WHEN (NEW.body ~ 'errand_taken|step_started') EXECUTE FUNCTION dawdle()
"""


def passes(*_):
    return True


def run(rig, team, scope=(), **options):
    return signoff.run("Do it.", scope, team=team, **rig.options | options)


@pytest.fixture
def slow_ledger(rig):
    """Writes queue up, so each process passes the gate before the others' intents have landed."""
    open_store(rig.url, create=True).close()
    sql(rig.url, DAWDLE)


def test_a_budget_holds_when_processes_spend_at_once(rig, slow_ledger):
    async def costly(request):
        said = Message(role="assistant", text='{"result": "Done."}')
        return Reply(message=said, usage=Usage(input=400, output=1000))

    model = ScriptedModel({"max_tokens": 1000}, work=costly)
    team = fanout(Worker(checks=[passes]), model=model)
    rig.threads(team, 3, slots=1)
    result = run(rig, team, items(3), budget={"tokens": 2000})
    assert result.stop_reason == "budget_exhausted"
    assert (len(model.requests), result.spent.tokens) == (1, 1400)
    result = signoff.resume(result.run, team=team, ledger=rig.url, budget={"tokens": 99_000})
    assert (result.status, len(model.requests)) == ("complete", 3)


def test_two_processes_with_the_same_unsafe_work_do_it_once(rig, slow_ledger):
    done = []

    async def twice(ctx):
        await ctx.gather([ctx.delegate(key, "payer", task="Pay it.") for key in "abcd"])

    payer = Worker(python=lambda brief: done.append(1) or {"result": "Paid."}, checks=[passes])
    team = Team(topology=twice, workers={"payer": payer})
    rig.threads(team, 4, slots=1)
    assert (run(rig, team).status, done) == ("partial", [1])


def test_questions_from_many_processes_are_numbered_once(rig):
    paid, together = [], threading.Barrier(3)

    def pay(lease: str):
        paid.append(lease)
        return "Paid."

    async def work(request):
        if request.messages[-1].role == "tool":
            return {"result": "Done."}
        await asyncio.to_thread(together.wait, 30)
        return call("pay", lease=request.messages[-1].text.partition("Lease ")[2][0])

    payer = Worker(tools=[Tool(python=pay, approval=True)], checks=[passes])
    team = fanout(payer, model=ScriptedModel(work=work))
    rig.threads(team, 3, slots=1)
    result = run(rig, team, items(3))
    assert ([question.id for question in result.questions], paid) == (["q1", "q2", "q3"], [])
    rig.ledger.answer(result.run, {"q1": "approve", "q2": "approve", "q3": "deny"})
    assert signoff.resume(result.run, team=team, ledger=rig.url).status == "complete"
    assert len(paid) == len(set(paid)) == 2


def test_teams_in_teams_need_only_one_slot_and_give_a_true_receipt(rig):
    team = fanout(Worker(team=fanout(Worker(team=fanout(safe(honest))))))
    rig.threads(team, slots=1)
    result = run(rig, team, items(4))
    assert (result.status, result.coverage.accepted) == ("complete", 4)
    signoff.write_receipt(result.run, "receipt.json", ledger=rig.url)
    assert signoff.verify_receipt("receipt.json", ledger=rig.url).signed_off


def test_a_cancel_reaches_what_runs_and_what_waits(rig):
    began, ended = [], []

    async def hanging(brief):
        began.append(brief)
        try:
            await asyncio.Event().wait()
        finally:
            ended.append(brief)

    team = fanout(safe(hanging))
    rig.threads(team, slots=2)
    running = rig.submit("Do it.", items(5), team=team)
    until(lambda: len(began) == 2)
    rig.ledger.cancel("r")
    assert running.result(60).stop_reason == "canceled"
    assert len(rig.events("r", "task_ended")) == 5 and len(began) == len(ended) == 2


def test_the_slower_copy_of_a_hedged_task_is_recalled(rig):
    calls = []

    async def slow_at_first(brief):
        calls.append(brief)
        await asyncio.sleep(600 if len(calls) == 1 else 0)
        return honest(brief)

    team = fanout(safe(slow_at_first), hedge=0.5)
    rig.threads(team)
    result = run(rig, team, items(1))
    assert result.status == "complete" and len(rig.events(result.run, "task_ended")) == 1
    assert not any(event.lost for event in rig.events(result.run, "errand_ended"))


@pytest.mark.parametrize("queue", ["default", "far"])
def test_a_process_with_another_team_refuses_and_the_run_can_go_on(rig, queue):
    team, other = (fanout(safe(honest, job=job, queue="far")) for job in ("Read.", "Guess."))
    rig.threads(team, queues=[{"default": "far", "far": "default"}[queue]])
    rig.threads(other, queues=[queue])
    result = run(rig, team, items(1))
    assert (result.status, result.stop_reason) == ("failed", "error")
    assert "different team definition" in result.reason and "the worker reader" in result.reason
    assert not rig.events(result.run, "step_started")
    rig.close()
    rig.threads(team, queues=["default", "far"])
    assert signoff.resume(result.run, team=team, ledger=rig.url).status == "complete"


def test_what_cannot_work_is_refused_before_a_run_is_recorded(rig):
    team = fanout(safe(honest))
    with pytest.raises(SignoffError, match="--ledger postgresql://"):
        run(rig, team, items(1), ledger="a.db")
    with pytest.raises(SignoffError, match=r"Cannot use Temporal at 127\.0\.0\.1"):
        run(rig, team, items(1), temporal=f"127.0.0.1:{free_port()}")
    with pytest.raises(SignoffError, match="cannot run on the queue far"):
        run(rig, fanout(safe(honest, workspace=True, queue="far")), items(1))
    with pytest.raises(SignoffError, match="no queue 'fra'"):
        signoff.work(team, queues=["fra"], **rig.options)
    assert rig.ledger.runs() == []
