"""Turns that did not come whole from the provider that now gets them."""

import json

import pytest

import providers
from signoff import Item, Tool, Worker, resume, run
from signoff.core.chat import Call, Message, Reply, Thought
from signoff.testing import ScriptedModel
from support import fanout

LEASE = [Item(id="lease", text="The rent is $900.")]
KINDS = [providers.Anthropic, providers.Responses, providers.Gemini, providers.Gateway]


def look(shelf: int):
    """Look on a shelf."""
    return "Only dust."


TEAM = fanout(Worker(tools=[Tool(python=look, effects="none")]))


@pytest.mark.parametrize("kind", KINDS)
def test_a_retry_shows_the_rejected_reply_in_a_form_that_is_accepted(monkeypatch, kind):
    wrong = {"result": "950", "evidence": [{"quote": "The rent is $950."}]}
    with kind().serving(monkeypatch) as api:
        api.reply = lambda asked: providers.think_it_over(asked) if api.asked[1:] else wrong
        (item,) = run("Rent?", LEASE, team=TEAM, model=api.model()).items
    assert (item.result, item.attempts, api.rejections) == ("900", 2, [])
    assert "The rent is $950." in api.asked[1].text


@pytest.mark.parametrize("kind", KINDS)
def test_an_answer_beside_a_call_goes_back_too_and_is_not_used(monkeypatch, kind):
    both = [("final_answer", {"result": "Soon."}), ("look", {"shelf": 1})]
    with kind().serving(monkeypatch) as api:
        api.reply = lambda asked: providers.think_it_over(asked) if asked.turns else both
        result = run("Rent?", LEASE, team=TEAM, model=api.model())
    assert (result.items[0].result, api.rejections) == ("900", [])


def test_one_servers_signed_reasoning_is_not_sent_to_its_fallback(monkeypatch):
    with (
        providers.Gateway().serving(monkeypatch) as first,
        providers.Chat().serving(monkeypatch) as second,
    ):
        answer, read = first.answer, second.read
        first.reply = lambda asked: [("look", {"shelf": 1})]
        first.answer = lambda asked, body: (401, {}, {}) if asked.turns else answer(asked, body)
        second.read = lambda body: read(body | {"messages": body["messages"][:2]})
        result = run("Rent?", LEASE, team=TEAM, model=first.model(fallback=[second.model()]))
    assert result.status == "complete"
    sent = json.dumps(second.server.requests)
    assert "Only dust." in sent and "sealed" not in sent


@pytest.mark.parametrize(
    ("kind", "provider", "id", "goes_back"),
    [
        (providers.Anthropic, "anthropic", None, True),
        (providers.Responses, "openai", "rs_1", False),
    ],
)
def test_a_turn_as_format_1_stored_it_is_resumed(monkeypatch, kind, provider, id, goes_back):
    stored = Message(
        role="assistant",
        calls=[Call(id="call_1", name="look", arguments='{"shelf":1}')],
        thoughts=[Thought(text="", id=id, signature="old-seal")],
        provider=provider,
    )
    stopped = run("Rent?", LEASE, team=TEAM, model=ScriptedModel(work=[Reply(message=stored)]))
    with kind().serving(monkeypatch) as api:
        api.read = lambda body: providers.Asked(
            [f'<item id="lease">\n{LEASE[0].text}\n</item>'], [], {}, None, 999
        )
        assert resume(stopped.run, team=TEAM, model=api.model()).status == "complete"
    sent = json.dumps(api.server.requests[0])
    assert ("old-seal" in sent, "Only dust." in sent) == (goes_back, True)
