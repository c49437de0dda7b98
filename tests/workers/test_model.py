import json
from itertools import repeat

import pytest
from pydantic import BaseModel

import signoff
from signoff import Item, Team, Tool, Worker
from signoff.core.chat import Reply
from signoff.testing import ScriptedModel, call
from support import completion, events, fanout, finds_nothing, honest, items, model_server, safe

PRICE = {"result": "42", "evidence": [{"source": "call-1", "quote": "costs 42"}]}
YEAR = {"result": "2031", "evidence": [{"source": "doc1", "quote": "ends in 2031"}]}
TOO_LONG = Reply(finish="overflow")


@pytest.fixture
def searched():
    return []


@pytest.fixture
def search(searched):
    def search(query: str = "anything"):
        """Look a thing up."""
        searched.append(query)
        if query == "crash":
            raise ConnectionError("the index is down")
        return f"{query} costs 42"

    return Tool(python=search, effects="none")


async def only(ctx):
    return await ctx.delegate("only", "finder", items=ctx.items)


def ask(model, *tools, scope=(), others=(), **keys):
    workers = {"finder": Worker(tools=list(tools), **{"attempts": 1} | keys), **dict(others)}
    team = Team(topology=only, workers=workers, accept=[bool])
    return signoff.run("What does it cost?", scope, team=team, model=model)


def told(model):
    return model.requests[-1].messages[-1].text


def in_turn(*replies):
    left = iter(replies)
    return model_server(lambda body: next(left))


def wire_call(arguments, id="c1", name="search"):
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}


def action(query):
    return json.dumps({"tool": "search", "arguments": {"query": query}})


# Tools


@pytest.mark.parametrize("mode", ["native", "schema", "text"])
def test_a_tool_is_called_in_each_mode_and_every_call_is_recorded(mode, search, searched):
    native = completion(calls=[wire_call('{"query": "tea"}')])
    first = native if mode == "native" else completion(action("tea"))
    with in_turn(first, completion(PRICE)) as server:
        result = ask(server.model(mode=mode), search)
    assert (result.status, result.answer, searched) == ("complete", "42", ["tea"])
    steps = [event.kind for event in events(result, "step_started")]
    assert steps == ["attempt", "model", "tool", "model"]
    sent = server.requests[-1]
    assert ("tools" in sent, "response_format" in sent) == (mode == "native", mode == "schema")
    assert "tea costs 42" in sent["messages"][-1]["content"]


def test_a_small_model_that_repeats_a_call_is_offered_no_more_tools(search):
    def work(request):
        return call("search", query="tea") if request.tools else {"result": "42", "quote": "42"}

    with ScriptedModel({"small": True}, work=work) as model:
        assert ask(model, search).status == "complete"
    assert [bool(request.tools) for request in model.requests] == [True, True, False]


def test_a_small_model_that_points_at_the_wrong_sentence_cites_the_one_with_its_answer():
    lease = Item(id="lease", text="It began in 2024. It ends in 2031. Rent is due in 20310 parts.")
    model = ScriptedModel({"small": True}, work=[{"result": "2031", "quote": "It began in 2024."}])
    (item,) = ask(model, scope=[lease]).items
    assert [evidence.quote for evidence in item.evidence] == ["It ends in 2031."]


def test_a_typed_result_is_kept_as_its_type_has_it():
    model = ScriptedModel(work=[YEAR | {"result": {"year": "2031"}}])
    assert ask(model, scope=items(1), result=Lease).answer == {"year": 2031}


@pytest.mark.parametrize("evidence", [[], PRICE["evidence"], [{"quote": "costs 42"}]])
def test_a_claim_to_have_searched_needs_a_recorded_call(evidence, search):
    model = ScriptedModel(work=[{"result": "I searched: the price is 42", "evidence": evidence}])
    result = ask(model, search)
    assert result.status == "failed"
    assert "recorded" in result.reason


@pytest.mark.parametrize("calls", [[], [call("search", query="crash")]])
def test_nothing_found_needs_a_call_that_worked(calls, search):
    assert ask(ScriptedModel(work=[*calls, {"nothing_found": True}]), search).status == "failed"


def test_each_call_of_one_reply_runs_and_gets_exactly_one_result(search, searched):
    calls = [call("search", query="a"), call("helper", task="b"), call("search", query="crash")]
    helper = safe(lambda brief: {"result": f"did {brief.task}"}, checks=[lambda r, b: True])
    with ScriptedModel(work=[calls, PRICE]) as model:
        result = ask(model, search, calls=["helper"], others={"helper": helper})
    asked, *answers = model.requests[-1].messages[2:]
    assert [answer.answers for answer in answers] == asked.calls
    for answer, words in zip(answers, ["a costs 42", "did b", "index is down"], strict=True):
        assert words in answer.text
    assert (result.status, sorted(searched)) == ("complete", ["a", "crash"])


@pytest.mark.parametrize(
    ("reply", "run"),
    [
        (f"{action('a')}\n{action('b')}", ["a", "b"]),
        (f"```json\n[{action('a')},\n{action('b')}]\n```", ["a", "b"]),
        (f"{action('a')}\n{json.dumps(PRICE)}", ["a"]),
        (f"I will not use {action('a')}, but {action('b')}", ["b"]),
    ],
)
def test_several_actions_in_one_text_reply_all_run(reply, run, search, searched):
    with in_turn(completion(reply), completion(PRICE)) as server:
        assert ask(server.model(mode="text"), search).status == "complete"
    assert sorted(searched) == run


def test_a_called_worker_that_fails_cannot_be_passed_over(search):
    model = ScriptedModel(work=[[call("search"), call("helper", task="b")], PRICE])
    result = ask(model, search, calls=["helper"], others={"helper": safe(lambda brief: 1 / 0)})
    assert result.status == "failed"


def test_a_misspelt_tool_at_step_9_of_30_gets_the_real_tools_and_the_work_goes_on(search, searched):
    calls = [call("serach" if n == 9 else "search", query=str(n)) for n in range(1, 31)]
    with ScriptedModel(work=[*calls, PRICE]) as model:
        assert ask(model, search).status == "complete"
    assert "'search'" in model.requests[9].messages[-1].text
    assert len(searched) == 29


def test_a_tool_loop_ends_at_max_turns(search):
    result = ask(ScriptedModel(work=repeat(call("search"))), search, max_turns=4)
    assert (result.status, result.spent.model_calls) == ("failed", 4)
    assert "max_turns" in result.reason


@pytest.mark.parametrize("wrong", [{"query": {"type": "string"}}, {"querry": "tea"}])
def test_wrong_arguments_are_named_and_never_run(wrong, search, searched):
    model = ScriptedModel(work=[call("search", **wrong), PRICE])
    assert ask(model, search).status == "failed"
    assert next(iter(wrong)) in told(model)
    assert searched == []


@pytest.mark.parametrize(
    ("arguments", "query", "id"),
    [
        ('{"query": "a"}', "a", ""),
        ("", "anything", "same"),
        ("null", "anything", "sgnf00003"),
        ({"query": "a"}, "a", "c1"),
        (None, "anything", "c1"),
    ],
)
def test_arguments_in_any_form_run_once_whatever_the_ids(arguments, query, id, search, searched):
    twice = completion(calls=[wire_call(arguments, id)] * 2)
    with in_turn(twice, twice, completion(PRICE)) as server:
        assert ask(server.model(retries=0), search).status == "complete"
    assert searched == [query] * 4
    messages = server.requests[-1]["messages"]
    echoed = [one for message in messages for one in message.get("tool_calls", ())]
    answered = [message["tool_call_id"] for message in messages if message["role"] == "tool"]
    assert [one["id"] for one in echoed] == answered and len(set(answered)) == 4
    assert all(isinstance(json.loads(one["function"]["arguments"]), dict) for one in echoed)


@pytest.mark.parametrize("finish", ["length", "stop"])
@pytest.mark.parametrize("mode", ["native", "text"])
def test_arguments_that_were_cut_off_are_never_run(mode, finish, search, searched):
    cut = {
        "native": completion(calls=[wire_call('{"query": "delete all but')], finish=finish),
        "text": completion(action("delete all but")[:-3], finish=finish),
    }
    with in_turn(cut[mode], completion(action("x"), finish="length"), completion(PRICE)) as server:
        assert ask(server.model(mode=mode), search).status == "failed"
    assert (searched, len(server.requests)) == ([], 3)


# Replies


@pytest.mark.parametrize(
    "reply",
    [
        f"Sure!\n```json\n{json.dumps(YEAR)}\n```\nAnything else?",
        f'<think>{{"result": "2099"}}</think>{json.dumps(YEAR)}',
        f"```json\n{json.dumps(YEAR | {'reason': 'It says </think> and <tool_call>.'})}\n```",
        YEAR | {"status": None, "unresolved": None, "confidence": 1},
        {"result": "2031", "quote": "ends in 2031"},
    ],
)
def test_a_report_is_read_whatever_is_around_it(reply):
    assert ask(ScriptedModel(work=[reply]), scope=items(1)).answer == "2031"


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "It ends in 2031.",
        {"evidence": YEAR["evidence"]},
        {"nothing_found": "false"},
        f"<think>{json.dumps(YEAR)}",
        f"{json.dumps(YEAR)} No, wait: {json.dumps(YEAR)[:-9]}",
        f"<tool_call>{json.dumps(YEAR)}</tool_call>",
        f'{json.dumps(YEAR)}\n<invoke name="search"></invoke>',
        {"name": "search", "arguments": YEAR},
    ],
)
def test_what_is_no_report_is_asked_for_again_a_bounded_number_of_times(reply):
    with ScriptedModel(work=[reply, YEAR, reply, reply, reply]) as model:
        assert ask(model, scope=items(1)).status == "complete"
        assert ask(model, scope=items(1)).status == "failed"


@pytest.mark.parametrize("content", ["", None])
def test_empty_content_from_a_server_is_never_success(content):
    with model_server(lambda body: completion(content)) as server:
        result = ask(server.model(), scope=items(1))
    assert result.status == "failed"
    assert "empty" in result.reason


def test_a_server_that_refuses_response_format_gets_the_setting_named():
    def respond(body):
        refusal = 400, {"error": {"message": "response_format is not supported"}}, {}
        return refusal if "response_format" in body else completion(YEAR)

    with model_server(respond) as server:
        result = ask(server.model(), scope=items(1))
        assert (result.stop_reason, "mode: text" in result.reason) == ("error", True)
        assert ask(server.model(mode="text"), scope=items(1)).status == "complete"


class Lease(BaseModel):
    year: int


OLDER_SCHEMA = {"$ref": "#/definitions/it", "definitions": {"it": Lease.model_json_schema()}}


@pytest.mark.parametrize("typed", [Lease, OLDER_SCHEMA])
def test_a_result_of_the_wrong_type_is_asked_for_again_with_the_field_named(typed):
    replies = [YEAR | {"result": {"year": year}} for year in ("soon", 2031)]
    with ScriptedModel(work=replies) as model:
        assert ask(model, scope=items(1), result=typed).answer == {"year": 2031}
    assert "year" in told(model)
    assert model.requests[0].shape.get("definitions") == (
        None if typed is Lease else typed["definitions"]
    )


@pytest.mark.parametrize("reply", [{"result": "Not stated."}, {"nothing_found": True}])
def test_a_model_that_finds_nothing_passes_no_result(reply):
    (item,) = ask(ScriptedModel(work=[reply], search=finds_nothing), scope=items(1)).items
    assert (item.status, item.nothing_found, item.result) == ("accepted", True, None)


def test_a_model_that_finds_nothing_and_hands_off_is_not_taken_as_done():
    model = ScriptedModel(work=[{"nothing_found": True, "handoff": "expert"}])
    team = Team(topology="handoff", workers={"desk": Worker(), "expert": safe(honest)})
    assert signoff.run("When?", items(1), team=team, model=model).items[0].result == "2031"


def test_each_role_may_have_its_own_model():
    with ScriptedModel(work=[{"result": "2099"}]) as weak, ScriptedModel(work=[YEAR]) as strong:
        team = fanout(Worker(model=weak, escalate=strong))
        assert signoff.run("When?", items(1), team=team).status == "complete"


# Sources that do not fit


def document(*facts):
    filler = "Nothing of note is in this clause.\n\n" * 100
    return [Item(id="doc1", text=filler + filler.join(f"{fact}\n\n" for fact in facts) + filler)]


def small_window(request):
    text = request.messages[-1].text
    if len(text) > 2500:
        return TOO_LONG
    found = [year for year in ("2031", "2040") if f"ends in {year}" in text]
    quotes = [{"source": "doc1", "quote": f"ends in {year}"} for year in found]
    return {"result": " and ".join(found), "evidence": quotes, "nothing_found": not found}


@pytest.mark.parametrize("years", [[], ["2031"]])
def test_a_source_that_overflows_is_read_whole_in_parts(years):
    scope = document(*(f"It ends in {year}." for year in years))
    model = ScriptedModel(work=small_window, search=finds_nothing)
    (item,) = ask(model, scope=scope).items
    assert (item.status, item.result) == ("accepted", " and ".join(years) or None)
    assert [one.quote for one in item.evidence] == [f"ends in {year}" for year in years]
    read = [r.messages[-1].text for r in model.requests if small_window(r) is not TOO_LONG]
    assert "".join(read).count("Nothing of note") >= scope[0].text.count("Nothing of note")


def test_a_part_that_cannot_be_read_is_not_counted_as_nothing_found():
    def work(request):
        return TOO_LONG if "2031" in request.messages[-1].text else {"nothing_found": True}

    result = ask(ScriptedModel(work=work), scope=document("It ends in 2031."))
    assert result.status == "failed"
    assert "context window" in result.reason


def test_nothing_found_is_rejected_if_a_tools_result_had_to_be_cut():
    def dump():
        return "row\n" * 2000

    model = ScriptedModel(work=[call("dump"), TOO_LONG, {"nothing_found": True}])
    result = ask(model, Tool(python=dump, effects="none"))
    assert result.status == "failed"
    assert "whole" in result.reason
