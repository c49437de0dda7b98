"""A model's name, headers and extra fields, from the team file to the request."""

import asyncio
from pathlib import Path

import pytest
from pydantic import ValidationError

import providers
from signoff import Ledger, Model, SignoffError, Worker, arun, resume, run
from signoff.models.pacing import Stagger
from signoff.models.provider import is_at_openai
from support import completion, fanout, items, model_server, write

GOOD = completion({"result": "2031", "evidence": [{"quote": "ends in 2031"}]})


def stored():
    return b"".join(file.read_bytes() for file in Path(".signoff").iterdir() if file.is_file())


def read(model):
    return run("When?", items(1), team=fanout(Worker()), model=model)


@pytest.mark.parametrize(
    "name", ["qwen3:8b", "mistral:7b", "mistral:latest", "hf.co/a/b-GGUF:Q4_K_M", "mine:tuned"]
)
def test_a_name_with_a_tag_is_on_the_server_of_the_model_above_it(name):
    with model_server(lambda _: GOOD) as server:
        run("When?", items(1), team=fanout(Worker(model=name), model=server.model()))
    assert [body["model"] for body in server.requests] == [name]


@pytest.mark.parametrize("name", ["openai:gpt-6-luna", "mistral:mistral-large-latest", "local:a/b"])
def test_a_providers_model_gets_nothing_of_the_server_above_it(name):
    above = Model(name="a", base_url="http://127.0.0.1:1/v1", headers={"X-Key": "for-that-server"})
    assert Model(name=name).beside(above) == Model(name=name)


def test_headers_reach_the_server_and_a_resume_but_not_the_ledger(monkeypatch, caplog):
    monkeypatch.setenv("TENANT", "from-a-variable-42")
    replies = [
        (401, {"error": {"message": "Who are written-out-42, from-a-variable-42?"}}, {}),
        GOOD,
    ]
    with model_server(lambda _: replies.pop(0)) as server:
        team = f"""
            topology: fanout
            workers: {{reader: {{}}}}
            model:
              name: served
              base_url: {server.url}
              headers: {{api-key: written-out-42, X-Tenant: "${{TENANT}}"}}
              extra_body: {{provider: {{sort: price}}}}
              thinking: off
            """
        stopped = run("When?", items(1), team=write("team.yaml", team), model={"max_tokens": 99})
        assert "Who are [secret], [secret]?" in stopped.reason
        assert resume(stopped.run).status == "complete"
    for headers, body in zip(server.headers, server.requests, strict=True):
        assert (headers["api-key"], headers["X-Tenant"]) == ("written-out-42", "from-a-variable-42")
        assert (body["provider"], body["reasoning_effort"]) == ({"sort": "price"}, "none")
    for value in ("written-out-42", "from-a-variable-42"):
        assert value.encode() not in stored() and value not in caplog.text


def test_a_resume_asks_for_a_header_that_only_python_had():
    with model_server(lambda _: (401, {}, {})) as server:
        stopped = read(server.model(fallback=[server.model(headers={"X-Key": "written-out-42"})]))
        assert b"written-out-42" not in stored()
        with pytest.raises(SignoffError, match="X-Key of the model served is not stored"):
            resume(stopped.run, team=fanout(Worker()))


@pytest.mark.parametrize(
    ("value", "told"),
    [("${NOT_SET_ANYWHERE}", "variable NOT_SET_ANYWHERE"), ("a\r\nX-Other: b", "cannot be sent")],
)
def test_a_header_that_cannot_be_sent_is_named_before_any_call(value, told):
    with model_server(lambda _: GOOD) as server, pytest.raises(SignoffError, match=told):
        read(server.model(headers={"X-Key": value}))


def test_headers_do_not_follow_a_redirect_to_another_server():
    with model_server(lambda _: GOOD) as second:
        moved = 307, {}, {"Location": f"{second.url}/chat/completions"}
        with model_server(lambda _: moved) as first:
            assert read(first.model(headers={"api-key": "for-the-first"})).status == "complete"
    assert (first.headers[0]["api-key"], second.headers[0]["api-key"]) == ("for-the-first", None)


@pytest.mark.parametrize("kind", [providers.Anthropic, providers.Responses])
def test_headers_and_extra_fields_reach_a_named_provider(monkeypatch, kind):
    with kind().serving(monkeypatch) as api:
        read(api.model(headers={"X-Team": "leases"}, extra_body={"service_tier": "auto"}))
    assert api.server.headers[0]["X-Team"] == "leases"
    assert api.server.requests[0]["service_tier"] == "auto"


def test_an_extra_field_cannot_lift_the_limit_that_the_budget_reserved():
    with pytest.raises(ValidationError, match="sets `max_completion_tokens` itself"):
        Model(name="any", extra_body={"max_completion_tokens": 10**6})


@pytest.mark.parametrize(
    ("host", "expected"),
    [("api.openai.com", True), ("made-up.openai.azure.com", True), ("127.0.0.1", False)],
)
def test_openais_own_servers_are_known_by_their_url_and_told_not_to_store(host, expected):
    assert is_at_openai(Model(name="any", base_url=f"https://{host}/v1"), "openai") == expected


def test_a_call_that_is_stopped_before_it_leaves_costs_nothing(monkeypatch):
    async def stop_while_held(model):
        async def hold(_):
            running.cancel()
            await asyncio.Event().wait()

        monkeypatch.setattr(Stagger, "wait", hold)
        running = asyncio.ensure_future(arun("When?", items(1), team=fanout(Worker()), model=model))
        await asyncio.wait([running])

    with model_server(lambda _: GOOD) as server:
        asyncio.run(stop_while_held(server.model()))
    assert (server.requests, Ledger().result("r1").spent.tokens) == ([], 0)
