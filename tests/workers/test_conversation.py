"""A conversation is only added to: a retry goes on from it, and a long one starts again."""

import asyncio
import re
from itertools import pairwise

import pytest
from confined import pipeline

import providers
from signoff import Item, Ledger, Team, Tool, Worker, resume, run
from signoff.core.chat import Reply
from signoff.testing import ScriptedModel, call
from support import safe, write

UNQUOTED = {"result": "42"}
FAILED = {"status": "failed", "reason": "The shop is closed."}


def priced(source="call-1", thing="tea"):
    return {"result": "42", "evidence": [{"source": source, "quote": f"{thing} costs 42"}]}


@pytest.fixture
def looked():
    return []


@pytest.fixture
def look(looked):
    def look(thing: str, padding: int = 0):
        looked.append(thing)
        return f"{thing} costs 42." + " So it is said." * padding

    return Tool(python=look, effects="none")


def ask(model, *tools, **keys):
    return run("How much?", team=pipeline(shopper=Worker(tools=[*tools], **keys)), model=model)


def text_of(request):
    return "\n".join(one.text for one in request.messages)


def goes_on(before, after):
    same_form = (before.tools, before.shape) == (after.tools, after.shape)
    return same_form and after.messages[: len(before.messages)] == before.messages


# Retries


def test_a_retry_adds_to_its_conversation_and_cites_the_calls_of_any_attempt(look, looked):
    both = {"result": "42", "evidence": priced()["evidence"] + priced("call-2", "jam")["evidence"]}
    replies = [call("look", thing="tea"), UNQUOTED, call("look", thing="jam"), UNQUOTED, both]
    with ScriptedModel(work=replies) as model:
        result = ask(model, look)
    assert (result.status, looked) == ("complete", ["tea", "jam"])
    assert all(goes_on(*pair) for pair in pairwise(model.requests))
    *_, said, feedback = model.requests[2].messages
    assert said.text == '{"result":"42"}' and "There is no evidence" in feedback.text


def test_an_answer_and_a_note_reach_the_same_conversation_after_a_resume(look, looked):
    question = {"status": "blocked", "reason": "Which tea?"}
    team = pipeline(shopper=Worker(tools=[look]))
    with ScriptedModel(work=[call("look", thing="tea"), question, priced()]) as model:
        stopped = run("How much?", team=team, model=model)
        Ledger().note(stopped.run, "Be quick.")
        Ledger().answer(stopped.run, {stopped.questions[0].id: "Green."})
        result = resume(stopped.run, team=team, model=model)
    assert (result.status, looked) == ("complete", ["tea"])
    assert goes_on(*model.requests[1:])
    assert re.search(r"(?s)Green\..*Be quick\.", model.requests[-1].messages[-1].text)


@pytest.mark.parametrize("name", ["Anthropic", "Responses", "Gemini", "Gateway"])
def test_a_providers_turns_go_back_as_they_came_in_a_retry(name, look, monkeypatch):
    replies = iter([[("look", {"thing": "tea"})], UNQUOTED, priced()])
    with getattr(providers, name)().serving(monkeypatch) as api:
        api.reply = lambda asked: next(replies)
        result = ask(api.model(thinking="low"), look)
    assert (result.status, api.rejections) == ("complete", [])
    assert api.asked[2].turns[:1] == api.asked[1].turns != []


def test_what_an_earlier_attempt_read_still_counts_for_the_rule_of_two(look):
    def send(text: str):
        raise AssertionError("It was not approved.")

    look = look.model_copy(update={"labels": ["untrusted", "private"]})
    model = ScriptedModel(work=[call("look", thing="tea"), UNQUOTED, call("send", text="42")])
    result = ask(model, look, send)
    assert (result.status, result.questions[0].kind) == ("blocked", "approval")


@pytest.mark.parametrize("limit", [{"max_turns": 1}, {"timeout": 1}])
def test_an_attempt_that_met_a_limit_is_not_done_over(limit, look, looked):
    async def work(request):
        if "Feedback" in request.messages[-1].text:
            return priced()
        return await asyncio.sleep(60) if looked else call("look", thing="tea")

    assert (ask(ScriptedModel(work=work), look, **limit).status, looked) == ("complete", ["tea"])


def test_the_same_report_cannot_pass_over_a_worker_that_failed(look):
    helper = safe(lambda brief: 1 / 0)
    replies = [[call("look", thing="tea"), call("helper", task="Help.")], priced(), priced()]
    team = pipeline(shopper=Worker(tools=[look], calls=["helper"], attempts=2), helper=helper)
    assert run("How much?", team=team, model=ScriptedModel(work=replies)).status == "failed"


def test_a_model_that_says_it_failed_is_not_retried(look):
    with ScriptedModel(work=[FAILED]) as model:
        result = ask(model, look)
    assert result.status == "failed" and "The shop is closed." in result.reason


def test_a_stronger_model_gets_one_try_at_what_a_model_gave_up(look):
    with (
        ScriptedModel(work=[call("look", thing="tea"), FAILED]) as weak,
        ScriptedModel(work=[FAILED]) as strong,
    ):
        assert ask(weak, look, escalate=strong).status == "failed"
    assert "tea costs 42" in text_of(strong.requests[0])


def test_a_worker_that_combines_its_inputs_is_not_told_to_call_a_tool(look):
    first = safe(lambda brief: {"result": "tea costs 42"}, checks=[lambda *_: True])
    with ScriptedModel(work=[UNQUOTED, priced(None)]) as model:
        result = run("How much?", team=pipeline(a=first, b=Worker(tools=[look])), model=model)
    assert result.status == "complete" and "call no tool" in text_of(model.requests[0])
    assert "Quote the inputs" in text_of(model.requests[1])
    assert "Call a tool" not in text_of(model.requests[1])


# A retry of one cell of a long document

FILLER = "".join(f"Clause {n} holds nothing of note for anyone.\n\n" for n in range(600))
LEASE = Item(id="lease", text=f"The tenant is Ada.\n\n{FILLER}The rent is $900.\n\n{FILLER}")


def row(rent, quote, tenant="Ada"):
    quotes = {"tenant": tenant and "The tenant is Ada.", "rent": quote}
    evidence = [{"source": "lease", "field": x, "quote": q} for x, q in quotes.items() if q]
    return {"result": {"tenant": tenant, "rent": rent}, "evidence": evidence}


def read_lease(*replies):
    with ScriptedModel(work=[row(900, "The rent: $900."), *replies]) as model:
        result = run("Read it.", [LEASE], fields=["tenant", "rent:money"], model=model)
    assert (result.status, result.items[0].result) == ("complete", {"tenant": "Ada", "rent": 900})
    return model.requests


def test_the_first_retry_of_a_cell_is_sent_only_passages():
    first, second = read_lease(row(900, "The rent is $900.", None))
    assert "The rent is $900." in second.messages[1].text
    assert 5 * len(text_of(second)) < len(text_of(first))


@pytest.mark.parametrize("reply", [row(None, None, None), row(900, "Rent: $900.", None)])
def test_what_passages_do_not_settle_goes_on_from_the_first_request(reply):
    first, _, third = read_lease(reply, row(900, "The rent is $900.", None))
    assert goes_on(first, third)


# A long loop


def looks_then(last, times, padding):
    """Looks at `times` things, keeps notes when it is asked to, and then gives these replies."""
    replies = iter([*(call("look", thing=f"t{n}", padding=padding) for n in range(times)), *last])

    def work(request):
        is_asked = "keep_notes" in request.messages[-1].text
        return call("keep_notes", notes="The first was t0.") if is_asked else next(replies)

    return ScriptedModel(work=work)


def test_a_long_loop_keeps_notes_starts_again_seldom_and_can_read_an_old_result(look, looked):
    model = looks_then([call("read_more", result="call-1", page=1), priced(thing="t0")], 60, 1000)
    assert (ask(model, look).status, len(looked)) == ("complete", 60)
    fresh = [after for before, after in pairwise(model.requests) if not goes_on(before, after)]
    assert len(fresh) == 2 and all(len(one.messages) == 2 for one in fresh)
    assert all(one.tools == model.requests[0].tools for one in fresh)
    recap = text_of(fresh[-1])
    assert "The first was t0." in recap and 'call-1: look({"thing":"t0"' in recap
    assert "t0 costs" not in recap and "t0 costs" in model.requests[-1].messages[-1].text


def test_a_skill_outlasts_the_turn_that_loaded_it(look):
    write("haggle/SKILL.md", "---\nname: haggle\ndescription: Haggling.\n---\nOffer half.")
    long = call("look", thing="tea", padding=500)
    replies = [call("load_skill", name="haggle"), long, Reply(finish="overflow"), priced("call-2")]
    with ScriptedModel(work=replies) as model:
        assert ask(model, look, skills=["haggle"]).status == "complete"
    _, recap = model.requests[-1].messages
    assert "Offer half." in recap.text


def test_a_retry_goes_on_from_a_conversation_that_started_again(look):
    model = looks_then([UNQUOTED, priced(thing="t0")], 25, 1000)
    assert ask(model, look).status == "complete"
    assert goes_on(*model.requests[-2:]) and "The first was t0." in text_of(model.requests[-1])


def test_a_result_that_overflows_the_window_can_be_read_in_smaller_pages(look):
    seen = []

    def work(request):
        if len(text_of(request)) > 9000:
            return Reply(finish="overflow")
        pages = re.findall(r"\[Page (\d+) of (\d+)", text_of(request))
        seen.extend(int(page) for page, _ in pages)
        if not pages:
            return call("look", thing="tea", padding=1000)
        if max(seen) < int(pages[-1][1]):
            return call("read_more", result="call-1", page=max(seen) + 1)
        return {"nothing_found": True}

    model = ScriptedModel(work=work, search=[{"found": {"result": None}}])
    assert ask(model, look).status == "complete" and max(seen) > 2


@pytest.mark.parametrize("bad", [call("look", shelf="x"), call("look", shelf=0), call("no_tool")])
def test_a_model_that_repeats_a_failing_call_is_stopped_early(bad):
    def look(shelf: int):
        return 1 / shelf

    worker = Worker(tools=[Tool(python=look, effects="none")], attempts=1)
    model = ScriptedModel(work=[bad] * 4 + [call("look", shelf=1)] * 6 + [bad] * 90)
    result = run("Look.", team=Team(topology="pipeline", workers={"a": worker}), model=model)
    assert len(model.requests) == 15 and "the same failing call" in result.reason
