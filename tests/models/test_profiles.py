"""A mode says how a reply is constrained. Only `small` says that a model needs concessions."""

import pytest

import signoff
from signoff import Item, Model, Team, Tool, Worker
from signoff.testing import ScriptedModel, call
from support import DONE, MET, completion, fanout, finds_nothing, items, model_server

YEAR = {"result": "2031", "evidence": [{"source": "doc1", "quote": "ends in 2031"}]}


def look(shelf: int, room: str = "all") -> str:
    """Look on a shelf."""
    return "A lamp. " * 500


def default_team(settings):
    model = ScriptedModel(settings, work=lambda _: YEAR, confirm=lambda _: {"result": "2031"})
    assert signoff.run("When?", items(1), model=model).status == "complete"
    return model.requests


def supervised_tool_loop(settings):
    found = {"result": "A lamp.", "evidence": [{"quote": "A lamp."}]}
    model = ScriptedModel(
        settings,
        plan=[{"steps": [{"id": "s1", "worker": "clerk", "task": "Look."}]}],
        work=[call("look", shelf=1), call("look", shelf=1), found],
        round=[DONE],
        accept=[MET],
    )
    team = Team(workers={"clerk": Worker(tools=[Tool(python=look, effects="none")])})
    assert signoff.run("What is there?", team=team, model=model).status == "complete"
    return model.requests


@pytest.mark.parametrize("requests_of", [default_team, supervised_tool_loop])
def test_a_mode_changes_no_request_and_a_small_model_is_asked_as_the_embedded_one_is(requests_of):
    capable, embedded = requests_of({}), requests_of({"name": "local:made/up"})
    assert capable != embedded
    assert requests_of({"mode": "schema"}) == capable
    assert requests_of({"name": "local:made/up", "small": False}) == capable
    assert requests_of({"small": True}) == embedded


@pytest.mark.parametrize("small", [True, False])
def test_only_a_small_model_gets_a_short_reply_limit_and_no_optional_arguments(small):
    team = fanout(Worker(tools=[Tool(python=look, effects="none")]))
    with model_server(lambda _: completion(YEAR)) as server:
        signoff.run("When?", items(1), team=team, model=server.model(mode="schema", small=small))
    (sent,) = server.requests
    assert (sent["max_tokens"], "room" in str(sent)) == ((512, False) if small else (4096, True))


@pytest.mark.parametrize(("small", "examples"), [(True, 6), (False, 0)])
def test_only_a_small_second_reader_is_shown_examples(small, examples):
    judge = ScriptedModel({"small": small}, confirm=[{"result": "2031"}])
    team = fanout(Worker(confirm=["second_reader"]), judge_model=judge)
    signoff.run("When?", items(1), team=team, model=ScriptedModel(work=[YEAR]))
    assert [message.role for message in judge.requests[0].messages].count("assistant") == examples


def test_a_model_on_the_server_of_a_small_one_is_not_small():
    team = fanout(Worker(model=Model(name="larger")))
    with model_server(lambda _: completion(YEAR)) as server:
        signoff.run("When?", items(1), team=team, model=server.model(mode="schema", small=True))
    assert [(sent["model"], sent["max_tokens"]) for sent in server.requests] == [("larger", 4096)]


def test_a_run_of_format_1_in_schema_mode_resumes_with_the_tasks_that_it_began_with(monkeypatch):
    fact = "The orchard has 340 trees."

    def work(request):
        if "You write a report" in request.messages[0].text:
            return {"result": [{"cites": [1], "text": fact}]}
        return {"result": [{"quote": fact}]}

    questions = [{"questions": ["How many trees?", "What is in the orchard?"]}]
    with monkeypatch.context() as patch:
        patch.setattr("signoff.api.start.FORMAT", 1)
        model = ScriptedModel({"small": True}, questions=questions, work=work)
        notes, budget = [Item(id="notes", text=fact)], {"dispatches": 1}
        stopped = signoff.run("Tell me.", notes, team="research", model=model, budget=budget)
    assert stopped.stop_reason == "budget_exhausted"

    model = ScriptedModel(
        {"mode": "schema"}, work=work, search=finds_nothing, judge=lambda _: MET, accept=[MET]
    )
    assert signoff.resume(stopped.run, model=model, budget={"dispatches": 9}).status == "complete"
