"""What must work with every provider, against a strict stand-in for each API.

To run the same against a real model, which costs money, see docs/models.md.
"""

import json
import os
from dataclasses import dataclass

import pytest

import providers
from signoff import Item, Ledger, Model, Team, Tool, Worker, resume, run
from support import events, fanout

USERS = dict(os.environ)
"""As it is before the tests take every key out of it."""

STAND_INS = ["Anthropic", "Bedrock", "Responses", "Azure", "Gemini"]
STAND_INS += ["Chat", "Gateway", "VLLM", "Ollama"]
REAL = ["real"] if "SIGNOFF_TEST_MODEL" in USERS else []

COLUMNS = {
    "Tenant's name": "Who is the tenant?",
    'Monthly "rent", in €/$': {"type": "money", "ask": "The rent."},
    "May sublet 转租": {"type": "boolean", "ask": "May the tenant sublet?"},
    "Guarantor": "Who guarantees the lease?",
}


@dataclass
class Real:
    window = int(USERS.get("SIGNOFF_TEST_WINDOW", 0))
    rejections = ()

    def model(self, **settings):
        given = USERS["SIGNOFF_TEST_MODEL"]
        return Model(**(json.loads(given) if given[0] == "{" else {"name": given}) | settings)


@pytest.fixture(params=STAND_INS + REAL)
def api(request, monkeypatch):
    if request.param == "real":
        for name in USERS.keys() - os.environ.keys():
            monkeypatch.setenv(name, USERS[name])
        yield Real()
        return
    with getattr(providers, request.param)().serving(monkeypatch) as stand_in:
        yield stand_in
    assert stand_in.rejections == []


def lease(tenant, rent, more=""):
    text = f"The tenant is {tenant}. The rent is ${rent}. The tenant may sublet. {more}"
    return Item(id=tenant.lower(), text=text.strip())


def look(shelf: int):
    """Look on shelf 1 or shelf 2 for the number of the drawer's key."""
    return "The drawer's key is number 7." if shelf == 2 else "Only dust."


def open_drawer(key: int):
    """Open the drawer with the key of this number."""
    return "Only administrative correspondence. " * 455 + "The code word is marmalade."


def searcher(**terms):
    tools = [Tool(python=look, effects="none"), Tool(python=open_drawer, effects="none", **terms)]
    worker = Worker(job="Look on the shelves, then read all of what is in the drawer.", tools=tools)
    return Team(topology="pipeline", workers={"searcher": worker}, accept=[lambda draft: True])


@pytest.mark.parametrize("mode", ["native", "schema"])
def test_a_fan_out_fills_columns_of_any_name(api, mode):
    leases = [lease("Ada", 900), lease("Bo", 1250)]
    result = run("Read each lease.", leases, fields=COLUMNS, model=api.model(mode=mode))
    assert (result.status, result.reason) == ("complete", None)
    rows = [list(item.result.values()) for item in result.items]
    assert rows == [["Ada", 900, True, None], ["Bo", 1250, True, None]]
    supports = [cell.support for cell in result.items[0].cells.values()]
    assert supports == ["copied", "copied", "judged", "searched"]


def test_a_fan_out_fills_more_columns_than_a_grammar_may_have(api):
    columns = ["rent:money", *(f"clause_{number}" for number in range(20))]
    result = run("Read it.", [lease("Ada", 900)], fields=columns, model=api.model(mode="schema"))
    assert (result.status, result.items[0].result["rent"]) == ("complete", 900)


@pytest.mark.parametrize("mode", ["native", "schema"])
def test_a_tool_loop_with_thinking_reads_a_long_result(api, mode):
    model = api.model(mode=mode, thinking="low")
    result = run("What is the code word?", team=searcher(), model=model)
    assert (result.status, result.reason) == ("complete", None)
    assert "marmalade" in result.answer


def test_a_tool_loop_is_resumed_in_its_middle(api):
    team, model = searcher(approval=True), api.model()
    stopped = run("What is the code word?", team=team, model=model)
    assert stopped.status == "blocked", stopped.reason
    Ledger().answer(stopped.run, {question.id: "approve" for question in stopped.questions})
    result = resume(stopped.run, team=team)
    assert (result.status, result.reason) == ("complete", None)
    assert "marmalade" in result.answer
    finished = [event.step for event in events(result, "step_finished")]
    assert len(finished) == len(set(finished))


def test_a_source_that_overflows_the_window_is_read_whole(api):
    if not api.window:
        pytest.skip("SIGNOFF_TEST_WINDOW does not give the real model's window")
    filler = "The premises are to be kept clean and dry. " * (api.window // 8)
    long = Item(id="long", text=f"{filler}The rent is $900.")
    result = run("What is the rent?", [long], team=fanout(Worker()), model=api.model())
    assert (result.status, result.reason) == ("complete", None)
    assert "900" in result.items[0].result


def test_a_refusal_is_named_and_fails_only_its_item(api):
    refused = USERS.get("SIGNOFF_TEST_REFUSED") if isinstance(api, Real) else providers.FLAGGED
    if not refused:
        pytest.skip("SIGNOFF_TEST_REFUSED gives no text that the real model refuses")
    leases = [lease("Ada", 900, refused), lease("Bo", 1250), lease("Cy", 700)]
    team = fanout(Worker(), concurrency=1)
    result = run("What is the rent?", leases, team=team, model=api.model())
    assert (result.status, result.coverage.missing) == ("partial", ["ada"])
    assert "refused" in result.items[0].reason and refused not in result.items[0].reason
    (ended,) = events(result, "task_ended")
    calls = [one for one in events(result, "step_started") if one.task == ended.task and one.model]
    assert (ended.code, len(calls)) == ("model_refused", 1)
