"""What goes to a remote agent, where it may go, and what is made of the reply."""

import json
from pathlib import Path

import pytest
from a2a import types
from inputs.test_documents import SCAN, pdf, says
from pydantic import ValidationError
from starlette.responses import RedirectResponse, Response
from workers.a2a_agent import part, quotes, serving

import signoff
from signoff import Worker
from signoff.programs.a2a import client
from signoff.workers import a2a as link
from support import fanout, honest, items

TOKEN = "made-up-token-0123456789"
REPORT = {"result": "2031", "evidence": [{"source": "doc1", "quote": "ends in 2031"}]}


@pytest.fixture(scope="module")
def agent():
    with serving() as one:
        yield one


@pytest.fixture(scope="module")
def other():
    with serving() as one:
        yield one


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(link, "PATIENCE", 0.1)
    monkeypatch.setenv("PASS", TOKEN)


def run(a2a, count=1, budget=None, **keys):
    team = fanout(Worker(a2a=a2a, **keys), concurrency=1)
    return signoff.run("When does it end?", items(count), team=team, budget=budget)


def giving(*values):
    return lambda turn: turn.give(*values)


def anything(report, brief):
    return True


@pytest.mark.parametrize("binding", ["JSONRPC", "HTTP+JSON"])
@pytest.mark.parametrize("version", ["1.0", "0.3"])
def test_it_speaks_what_the_card_offers(agent, binding, version):
    result = run(agent.act(quotes, binding=binding, version=version).url, 2)
    assert (result.status, [item.result for item in result.items]) == ("complete", ["2031", "2032"])
    assert agent.requests[-1].headers["A2A-Version"] == version
    assert len({message.message_id for message in agent.messages}) == 2


def test_an_agent_that_takes_only_text_gets_all_it_needs_as_a_prompt(agent):
    agent.act(giving(json.dumps(REPORT)), modes=["text/plain"])
    card = f"{agent.url}/.well-known/agent-card.json"
    assert run(card, job="Find the year.", result={"type": "string"}).status == "complete"
    (prompt,) = agent.messages[0].parts
    wanted = ["When does it end?", "Find the year.", "doc1", "Lease 1 ends in 2031.", '"evidence"']
    assert [words for words in [*wanted, '"string"'] if words not in prompt.text] == []


@pytest.mark.parametrize(
    ("given", "typed", "read"),
    [
        ([f"Here it is:\n```json\n{json.dumps(REPORT)}\n```"], None, "2031"),
        (["Done.", REPORT | {"result": {"year": 2031}}], None, {"year": 2031}),
        (["In 20", "31."], None, "In 2031."),
        (['{"status": "let"}'], None, '{"status": "let"}'),
        (['{"year": 2031}'], {"type": "object"}, {"year": 2031}),
        ([{"year": 2031, "rate": 0.5}], None, {"year": 2031, "rate": 0.5}),
    ],
)
def test_a_report_is_read_as_one_and_anything_else_is_the_result(agent, given, typed, read):
    (item,) = run(agent.act(giving(*given)).url, checks=[anything], result=typed).items
    assert (item.status, json.dumps(item.result, sort_keys=True)) == (
        "accepted",
        json.dumps(read, sort_keys=True),
    )


def test_a_message_with_no_task_is_a_report(agent):
    async def replies(turn):
        message = types.Message(message_id="m", role="ROLE_AGENT", parts=[part(REPORT)])
        await turn.queue.enqueue_event(message)

    result = run(agent.act(replies).url)
    assert (result.status, result.spent.remote_tasks) == ("complete", 1)
    assert agent.calls == ["card", "SendMessage"]


def test_completed_is_only_a_report_and_a_rejection_goes_back_as_feedback(agent):
    async def learns(turn):
        lie = {"result": "1999", "evidence": [{"source": "doc1", "quote": "ends in 1999"}]}
        await turn.give(REPORT if "'ends in 1999' is not in doc1" in turn.text else lie)

    (item,) = run(agent.act(learns).url).items
    assert (item.status, len(agent.messages)) == ("missing", 1)
    assert "not retried, as its effects are unsafe" in item.reason
    (item,) = run(agent.act(learns).url, effects="none").items
    assert (item.status, item.attempts) == ("accepted", 2)


def test_an_agent_cannot_vouch_for_its_own_report(agent):
    (item,) = run(agent.act(giving(REPORT | {"checked_by": ["person"]})).url).items
    assert item.status == "missing" and "checked_by" in item.reason


@pytest.mark.parametrize(
    ("state", "words"),
    [("FAILED", "task failed"), ("CANCELED", "was canceled"), ("REJECTED", "would not take")],
)
def test_no_other_ending_is_accepted_whatever_came_with_it(agent, state, words):
    async def ends(turn):
        await turn.set("WORKING")
        await turn.task.add_artifact([part(REPORT)])
        await turn.set(state, "No time.")

    result = run(agent.act(ends).url)
    assert result.status == "failed"
    assert words in result.items[0].reason and "No time." in result.items[0].reason
    assert agent.canceled == []


def test_an_unspecified_state_suspends_the_task(agent):
    result = run(agent.act(lambda turn: turn.set("UNSPECIFIED")).url)
    assert result.stop_reason == "error" and "what state its task is in" in result.reason
    assert agent.canceled == []


def test_spend_is_unknown_unless_the_agent_reports_it(agent):
    async def reports_some(turn):
        spent = {"doc1": {"tokens": 700, "usd": 0.5}, "doc2": {"tokens": -5}, "doc3": None}
        await turn.give(honest(turn.brief) | {"spent": spent[turn.brief.items[0].id]})

    result = run(agent.act(reports_some).url, 3)
    spent = result.model_dump()["spent"]
    assert result.status == "complete"
    assert (
        spent.items() >= {"tokens": 700, "usd": 0.5, "remote_tasks": 3, "self_reported": 1}.items()
    )

    capped = run(agent.url, 3, budget={"tokens": 500})
    assert (capped.stop_reason, capped.coverage.accepted) == ("budget_exhausted", 1)


def test_a_file_is_named_and_never_fetched(agent, other):
    file = types.Part(url=f"{other.act(quotes).url}/lease.pdf")
    result = run(agent.act(giving(REPORT, file)).url)
    assert result.status != "complete" and "lease.pdf" in result.items[0].reason
    assert other.requests == []


def test_the_text_of_the_files_that_an_agent_gives_joins_its_result(agent):
    notes = types.Part(raw=b"The work.", filename="notes.txt")
    unnamed = types.Part(raw=pdf(says("More work.")), media_type="application/pdf")
    (item,) = run(agent.act(giving(REPORT, notes, unnamed)).url).items
    assert item.result == "2031\n\nnotes.txt:\nThe work.\n\nunnamed.pdf:\nMore work."


def test_a_file_that_comes_alone_is_the_reply(agent):
    file = types.Part(raw=json.dumps(REPORT).encode(), filename="report.json")
    result = run(agent.act(giving(file)).url)
    assert (result.status, result.items[0].result) == ("complete", "2031")


@pytest.mark.parametrize(
    ("name", "data", "keys"),
    [
        ("a.bin", b"\0\1", {}),
        ("a.pdf", pdf(says("A lease."), SCAN), {}),
        ("a.txt", b"The work.", {"result": {"type": "integer"}}),
    ],
    ids=["binary", "partly scanned", "typed result"],
)
def test_a_file_that_is_lost_keeps_the_report_from_being_accepted(agent, name, data, keys):
    file = types.Part(raw=data, filename=name)
    (item,) = run(agent.act(giving(REPORT, file)).url, **keys).items
    assert item.status == "missing" and f"was not read. {name}: " in item.reason


def test_a_reply_past_the_limit_is_refused(agent, monkeypatch):
    async def floods(call, serve):
        return Response(b" " * 2**21) if call == "GetTask" else None

    monkeypatch.setattr(client, "LARGEST_REPLY", 2**20)
    agent.act(quotes).meddle = floods
    assert "larger than 1 MiB" in run(agent.url).items[0].reason


@pytest.mark.parametrize("by", ["card", "redirect"])
def test_the_brief_goes_elsewhere_only_if_allowed_and_the_token_never(agent, other, by):
    async def redirects(call, serve):
        return None if call == "card" else RedirectResponse(other.url)

    other.act(quotes)
    agent.act(quotes, at=other.url if by == "card" else None).meddle = redirects
    remote = {"url": agent.url, "token_env": "PASS"}
    refused = run(remote)
    assert other.url in refused.reason and "other_origins" in refused.reason
    assert other.requests == []

    allowed = fanout(Worker(a2a=remote | {"other_origins": [other.url]}))
    assert signoff.resume(refused.run, team=allowed).status == "complete"
    assert {request.headers["Authorization"] for request in agent.requests} == {f"Bearer {TOKEN}"}
    assert {request.headers.get("Authorization") for request in other.requests} == {None}


def test_a_token_that_the_agent_echoes_stays_out_of_the_ledger(agent):
    agent.act(lambda turn: turn.set("FAILED", f"I do not like {TOKEN}"))
    assert "like [secret]" in run({"url": agent.url, "token_env": "PASS"}).items[0].reason
    assert TOKEN.encode() not in Path(".signoff/ledger.db").read_bytes()


@pytest.mark.parametrize("reply", [Response(status_code=404), Response("<p>"), Response("{}")])
def test_a_server_with_no_usable_card_gets_no_brief(agent, reply):
    async def no_card(call, serve):
        return reply

    agent.act(quotes).meddle = no_card
    assert "Its card cannot be used" in run(agent.url).reason
    assert agent.calls == ["card"]


@pytest.mark.parametrize(
    "remote",
    [
        "127.0.0.1:9000",
        "http://127.0.0.1:port",
        "http://me:hunter2@127.0.0.1",
        "http://127.0.0.1/?key=hunter2",
        {"url": "http://127.0.0.1", "token_env": "sk-hunter2"},
    ],
)
def test_a_bad_url_or_a_credential_in_the_team_is_refused(remote):
    with pytest.raises(ValidationError):
        Worker(a2a=remote)


def test_nothing_is_sent_without_the_token(agent):
    with pytest.raises(signoff.SignoffError, match="set UNSET"):
        run({"url": agent.act(quotes).url, "token_env": "UNSET"})
    assert agent.requests == []
