"""`anthropic:` and `openai:` models, against mocks of their own APIs on loopback."""

import json

import pytest
from genai_prices import Usage, calc_price
from pydantic import BaseModel

from signoff import Ledger, Model, SignoffError, Team, Tool, Worker, run
from support import MET, completion, fanout, items, model_server, safe


class Anthropic:
    name, prefix, path, limit = "anthropic:claude-sonnet-5-5", "ANTHROPIC", "", "max_tokens"
    overflow = "invalid_request_error", "prompt is too long: 250000 tokens > 200000 maximum"

    @staticmethod
    def reply(*, text=None, tool=None, arguments=None, cut=False):
        thought = {"type": "thinking", "thinking": "Hm.", "signature": "sealed"}
        called = [thought, {"type": "tool_use", "id": "call_1", "name": tool, "input": arguments}]
        return {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": "claude-sonnet-5-5",
            "content": called if tool else [{"type": "text", "text": text}],
            "stop_reason": "max_tokens" if cut else "tool_use" if tool else "end_turn",
            "usage": {"input_tokens": 100, "output_tokens": 20},
        }


class OpenAI:
    name, prefix, path, limit = "openai:gpt-6.1-sol", "OPENAI", "/v1", "max_output_tokens"
    overflow = "context_length_exceeded", "Your input exceeds the context window of this model."

    @staticmethod
    def reply(*, text=None, tool=None, arguments=None, cut=False):
        thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
        call = {"id": "fc_1", "call_id": "call_1", "name": tool, "arguments": json.dumps(arguments)}
        content = [{"type": "output_text", "text": text, "annotations": []}]
        message = {"type": "message", "id": "m", "role": "assistant", "content": content}
        return {
            "id": "resp_1",
            "object": "response",
            "created_at": 1,
            "model": "gpt-6.1-sol",
            "status": "incomplete" if cut else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if cut else None,
            "output": [thought, {"type": "function_call", **call}] if tool else [message],
            "usage": {"input_tokens": 100, "output_tokens": 20, "total_tokens": 120},
        }


@pytest.fixture(params=[Anthropic, OpenAI])
def api(request):
    pytest.importorskip(request.param.prefix.lower())
    return request.param


@pytest.fixture
def server(api, monkeypatch):
    with model_server(lambda body: mock.replies.pop(0)) as mock:
        monkeypatch.setenv(f"{api.prefix}_BASE_URL", mock.url.removesuffix("/v1") + api.path)
        monkeypatch.setenv(f"{api.prefix}_API_KEY", "sk-mock-0123456789")
        yield mock


def error(status, code, message, **headers):
    body = {"type": "error", "error": {"type": code, "code": code, "message": message}}
    return status, body, headers


class City(BaseModel):
    name: str


async def name_a_city(ctx):
    return (await ctx.think("city", "Name one.", City)).name


def think(model):
    team = Team(topology=name_a_city, workers={"idle": safe(print)}, accept=[lambda draft: True])
    return run("A city?", team=team, model=model)


def test_a_tool_loop_is_priced_and_sends_back_its_reasoning(api, server):
    def rent(lease: int):
        """Look up the rent."""
        return f"Lease {lease} costs 900."

    quotes = [{"source": "doc1", "quote": "Lease 1"}, {"source": "call-1", "quote": "costs 900"}]
    server.replies = [
        api.reply(tool="rent", arguments={"lease": 1}),
        api.reply(tool="final_answer", arguments={"result": "900", "evidence": quotes}),
    ]
    team = fanout(Worker(tools=[Tool(python=rent, effects="none")]))
    result = run("Rent?", items(1), team=team, model=api.name, budget={"usd": 1})
    assert (result.status, result.items[0].result) == ("complete", "900")
    provider, name = api.name.split(":")
    price = calc_price(Usage(input_tokens=200, output_tokens=40), name, provider_id=provider)
    assert (result.spent.tokens, result.spent.usd) == (240, pytest.approx(float(price.total_price)))
    assert list(Ledger().details(result.run).by_model) == [api.name]
    first, second = server.requests
    offered = {tool["name"] for tool in first["tools"]}
    assert offered == {"rent", "read_more", "keep_notes", "final_answer"}
    assert first[api.limit] > 20_000
    assert "sealed" in json.dumps(second) and "Lease 1 costs 900." in json.dumps(second)
    assert json.dumps(second).count('"call_1"') == 2


@pytest.mark.parametrize("mode", ["native", "schema", "text"])
def test_a_structured_answer_is_read(api, server, mode):
    server.replies = [api.reply(text='{"name": "Oslo"}')]
    result = think(Model(name=api.name, mode=mode))
    assert (result.status, result.answer) == ("complete", "Oslo")
    assert "properties" in json.dumps(server.requests[0])


def test_a_supervisor_plans_works_and_is_checked(api, server):
    plan = {"steps": [{"id": "s1", "worker": "generalist", "task": "Name one."}]}
    done = {"satisfied": True, "looping": False, "progress": True}
    answers = [plan, {"result": "Oslo"}, MET, done, MET]
    server.replies = [api.reply(tool="final_answer", arguments=answer) for answer in answers]
    result = run("A city?", model=api.name)
    assert (result.status, result.answer) == ("complete", "Oslo")


def test_a_reply_that_was_cut_off_is_not_used(api, server):
    server.replies = [
        api.reply(text='{"name": "Os"}', cut=True),
        api.reply(text='{"name": "Oslo"}'),
    ]
    assert think(api.name).answer == "Oslo"


def test_the_sdk_makes_no_retries_of_its_own(api, server):
    server.replies = [error(500, "api_error", "Oops.")] * 3
    result = think(Model(name=api.name, retries=0))
    assert (result.stop_reason, len(server.requests)) == ("error", 1)


def test_a_rate_limit_is_waited_out_and_not_charged(api, server):
    limited = error(429, "rate_limit_error", "Slow down.", **{"Retry-After": "0.01"})
    server.replies = [limited, api.reply(text='{"name": "Oslo"}')]
    assert think(api.name).spent.tokens == 120


def test_an_overflow_is_known_for_one(api, server):
    server.replies = [error(400, *api.overflow)]
    assert "does not fit its context window" in think(api.name).reason


def test_a_wrong_key_is_tried_once(api, server):
    server.replies = [error(401, "authentication_error", "Bad key sk-mock-0123456789.")]
    assert "Bad key [secret]" in think(api.name).reason


@pytest.mark.parametrize("api", [Anthropic], indirect=True)
def test_a_missing_key_is_named_before_the_run_starts(api, server, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    with pytest.raises(SignoffError, match="needs a key: set ANTHROPIC_API_KEY"):
        run("When?", items(1), model=api.name)
    assert not server.requests


@pytest.mark.parametrize("api", [OpenAI], indirect=True)
@pytest.mark.parametrize("reply", [completion("Oslo"), (404, {"detail": "Not Found"}, {})])
def test_a_server_with_only_chat_completions_is_told_apart(api, server, reply):
    server.replies = [reply]
    result = think(api.name)
    assert result.stop_reason == "error"
    assert "use --model gpt-6.1-sol --base-url URL" in result.reason


def test_a_tunnel_that_a_proxy_refuses_costs_nothing(
    api, server, monkeypatch, no_proxy_of_the_users
):
    monkeypatch.setenv(f"{api.prefix}_BASE_URL", server.url.replace("http", "https"))
    with model_server(lambda _: None) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", f"http://me:hunter22@127.0.0.1:{proxy.server_port}")
        result = think(Model(name=api.name, retries=0))
    assert (len(proxy.headers), result.stop_reason, result.spent.tokens) == (1, "error", 0)
    assert "403" in result.reason and "hunter22" not in result.reason


@pytest.mark.parametrize("stray", ["\n", "\u201d", "\u200b"])
def test_a_key_that_cannot_be_sent_is_refused_at_no_cost(api, server, monkeypatch, stray):
    monkeypatch.setenv(f"{api.prefix}_API_KEY", f"sk-mock-01234{stray}56789")
    result = think(api.name)
    assert f"key of {api.name} holds a character" in result.reason
    assert "sk-mock" not in result.reason and result.spent.tokens == 0


def test_a_key_that_was_pasted_with_its_line_end_is_sent_without_it(api, server, monkeypatch):
    monkeypatch.setenv(f"{api.prefix}_API_KEY", "sk-mock-0123456789\n")
    server.replies = [error(401, "authentication_error", "No.")]
    think(Model(name=api.name, retries=0))
    assert any(value.endswith("sk-mock-0123456789") for value in server.headers[0].values())


def test_a_proxy_whose_password_breaks_its_url_is_refused_without_showing_it(
    api, server, monkeypatch, no_proxy_of_the_users
):
    monkeypatch.setenv("HTTPS_PROXY", f"http://me:hunter22#x@127.0.0.1:{server.server_port}")
    reason = think(api.name).reason
    assert "write # as %23" in reason and "hunter22" not in reason


@pytest.mark.parametrize("small", [True, False])
def test_a_plan_is_asked_for_in_schema_mode_whatever_the_sdk_can_express(api, server, small):
    server.replies = [error(401, "authentication_error", "No.")]
    team = Team(workers={"one": Worker(job="One."), "two": Worker(job="Two.")})
    result = run("A city?", team=team, model=Model(name=api.name, mode="schema", small=small))
    assert (len(server.requests), result.spent.tokens) == (1, 0)
    assert "criteria" in json.dumps(server.requests[0])
