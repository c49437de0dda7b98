"""What stays the same from call to call comes first, is marked for caching, and costs less."""

import json
from os.path import commonprefix

import pytest
from genai_prices import Usage, calc_price
from pydantic import BaseModel, ValidationError

from signoff import Model, Team, Tool, Worker, run
from support import DONE, MET, completion, fanout, items, model_server

CLAUDE = "claude-sonnet-5-5"
OWN_PRICE = {"input": 2, "output": 10, "cache_read": 0.5, "cache_write": 3}
REPORT = {"result": "2031", "evidence": [{"source": "doc1", "quote": "Lease 1 ends in 2031"}]}


class Year(BaseModel):
    last_year: int


def shared_start(requests):
    return commonprefix([json.dumps(request["messages"]) for request in requests])  # noqa: RUF071


def test_a_workers_job_result_type_and_goal_come_before_its_item():
    with model_server(lambda body: completion({"nothing_found": True})) as server:
        team = fanout(Worker(job="Read one lease.", result=Year), model=server.model())
        run("When does it end?", items(2), team=team)
    work = [body for body in server.requests if "<item" in body["messages"][1]["content"]]
    assert len(work) == 2
    for stable in ("Read one lease.", "last_year", "When does it end?"):
        assert stable in shared_start(work)


def test_each_prompt_of_a_small_models_loop_starts_with_the_one_before():
    def look(shelf: int, room: str = "all"):
        """Look on a shelf."""
        return "A lamp. " * 500

    looks = {"tool": "look", "arguments": {"shelf": 1}}
    turns = {"tool": "read_more", "arguments": {"result": "call-1", "page": 2}}
    replies = [looks, turns, looks, {"result": "A lamp.", "quote": "A lamp."}]
    worker = Worker(tools=[Tool(python=look, effects="none")])
    team = Team(topology="pipeline", workers={"clerk": worker}, accept=[lambda draft: True])
    with model_server(lambda body: completion(replies.pop(0))) as server:
        assert run("What is there?", team=team, model=server.model(small=True)).answer == "A lamp."
    last = server.requests[-1]["messages"]
    assert [body["messages"] for body in server.requests] == [last[:n] for n in (2, 4, 6, 8)]
    schemas = [str(body["response_format"]) for body in server.requests]
    allowed = [[name for name in ("look", "read_more") if name in one] for one in schemas]
    assert allowed == [["look"], ["look", "read_more"], ["look", "read_more"], []]


def test_a_supervisors_goal_workers_and_facts_come_before_what_changes():
    def step(number):
        return {"id": f"s{number}", "worker": "poet", "task": f"Write verse {number}."}

    replies = {
        "plan": [{"facts": {"given": ["It must rhyme."]}, "steps": [step(1)]}],
        "work": [{"result": "Roses."}, {"result": "Violets."}],
        "judge": [MET, MET],
        "round": [DONE | {"satisfied": False, "next": [step(2)]}, DONE],
        "accept": [MET],
    }

    def purpose(body):
        return body["response_format"]["json_schema"]["name"]

    with model_server(lambda body: completion(replies[purpose(body)].pop(0))) as server:
        team = Team(workers={"poet": Worker(job="Writes verse.")}, model=server.model())
        assert run("Write a poem. Give it two verses.", team=team).status == "complete"
    asked = {name: [body for body in server.requests if purpose(body) == name] for name in replies}
    for stable in ("You lead a team", "Write a poem.", "Writes verse.", "It must rhyme."):
        assert stable in shared_start(asked["round"])
    assert "You check work" in shared_start(asked["judge"])


@pytest.fixture
def anthropic(monkeypatch):
    pytest.importorskip("anthropic")
    answer = {"type": "tool_use", "id": "call_1", "name": "final_answer", "input": REPORT}
    cached = {"cache_read_input_tokens": 3000, "cache_creation_input_tokens": 500}
    reply = {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": CLAUDE,
        "content": [answer],
        "stop_reason": "tool_use",
        "usage": {"input_tokens": 100, "output_tokens": 20, **cached},
    }
    with model_server(lambda body: reply) as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url.removesuffix("/v1"))
        monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-mock-0123456789")
        yield server


def read(model, **worker):
    result = run("When?", items(1), team=fanout(Worker(**worker), model=model))
    assert result.status == "complete"
    return result.spent


def test_anthropic_is_asked_to_cache_instructions_but_not_an_item_that_is_sent_once(anthropic):
    read(f"anthropic:{CLAUDE}")
    (sent,) = anthropic.requests
    assert sent["system"][-1]["cache_control"]["type"] == "ephemeral"
    assert "cache_control" not in sent and "cache_control" not in json.dumps(sent["messages"])


def test_anthropic_is_asked_to_cache_a_tool_loops_messages(anthropic):
    def rent(lease: int):
        """Look up the rent."""

    read(f"anthropic:{CLAUDE}", tools=[Tool(python=rent, effects="none")])
    assert anthropic.requests[0]["cache_control"]["type"] == "ephemeral"


def test_cached_tokens_cost_their_published_price(anthropic):
    def published(**cached):
        usage = Usage(input_tokens=3600, output_tokens=20, **cached)
        return float(calc_price(usage, CLAUDE, provider_id="anthropic").total_price)

    spent = read(f"anthropic:{CLAUDE}")
    assert spent.tokens == 3620
    assert spent.usd == pytest.approx(published(cache_read_tokens=3000, cache_write_tokens=500))
    assert spent.usd < published() / 2


def test_cached_tokens_cost_the_users_own_price(anthropic):
    spent = read(Model(name=f"anthropic:{CLAUDE}", price=OWN_PRICE))
    assert spent.usd == pytest.approx((100 * 2 + 3000 * 0.5 + 500 * 3 + 20 * 10) / 1e6)


@pytest.mark.parametrize(
    ("price", "millionths"), [(OWN_PRICE, 1000), ({"input": 2, "output": 10}, 2200)]
)
def test_a_compatible_server_gets_no_marks_and_its_cached_tokens_are_priced(price, millionths):
    reply = completion(REPORT, usage=(1000, 20))
    reply["usage"]["prompt_tokens_details"] = {"cached_tokens": 800}
    with model_server(lambda body: reply) as server:
        assert read(server.model(price=price)).usd == pytest.approx(millionths / 1e6)
    assert "cache" not in json.dumps(server.requests)


@pytest.mark.parametrize("wrong", [{"cache_read": 3}, {"cache_write": 1}])
def test_a_price_that_would_make_a_reservation_too_small_is_refused(wrong):
    with pytest.raises(ValidationError, match="cache_write at least input"):
        Model(name="any", price=OWN_PRICE | wrong)
