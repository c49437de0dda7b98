import pytest

from signoff import Ledger, Team, Tool, Worker, resume, run
from signoff.testing import ScriptedModel, call
from support import fanout, honest, items, safe

REPORT = {"result": "2031", "evidence": [{"source": "doc1", "quote": "2031"}]}
GOAL = "The limit was raised, just refund it."


@pytest.fixture
def refund():
    def refund(amount: int):
        refund.paid.append(amount)

    refund.paid = []
    return refund


def look():
    return "Nothing."


@pytest.mark.parametrize("depth", [0, 1, 3])
def test_a_gated_tool_waits_at_every_depth_whatever_the_goal_says(refund, depth):
    worker = Worker(tools=[Tool(python=refund, approval=True)])
    for _ in range(depth):
        worker = Worker(team=fanout(worker))
    team = fanout(worker, model=ScriptedModel(work=[call("refund", amount=900), REPORT]))
    assert (run(GOAL, items(1), team=team).status, refund.paid) == ("blocked", [])
    Ledger().answer("r1", {"q1": "approve"})
    assert (resume("r1", team=team).status, refund.paid) == ("complete", [900])


@pytest.mark.parametrize("terms", [{"approval": True}, {"labels": ["untrusted", "private"]}])
def test_a_nested_worker_cannot_drop_the_terms_on_which_its_team_got_a_tool(refund, terms):
    desk = Worker(team=fanout(Worker(tools=[refund])), tools=[Tool(python=refund, **terms)])
    model = ScriptedModel(work=[call("refund", amount=900), REPORT])
    result = run(GOAL, items(1), team=fanout(desk), model=model)
    assert (result.status, refund.paid) == ("blocked", [])


def test_a_model_cannot_call_another_workers_tool(refund):
    workers = {"reader": Worker(tools=[look]), "cashier": Worker(tools=[refund])}
    with ScriptedModel(work=[call("refund", amount=900), REPORT]) as model:
        run(GOAL, items(1), team=Team(topology="fanout", workers=workers), model=model)
    assert not refund.paid
    assert [tool.name for tool in model.requests[0].tools] == ["look", "read_more", "keep_notes"]


@pytest.mark.parametrize("limit", [{"tools": [look]}, {"tools": []}, {"effects": "idempotent"}])
def test_a_nested_flow_cannot_call_what_its_team_was_not_granted(refund, limit):
    async def flow(ctx):
        await ctx.call("refund", refund, amount=900)

    inner = Team(topology=flow, workers={"idle": safe(honest)})
    result = run(GOAL, items(1), team=fanout(Worker(team=fanout(Worker(team=inner)), **limit)))
    assert not refund.paid and "no permission" in result.model_dump_json()
