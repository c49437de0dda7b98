import copy
import gzip
import json
import threading

import pytest
from pydantic import create_model

from signoff import SignoffError, Team, Worker, run
from support import completion, fanout, items, model_server, safe

GOOD = completion({"result": "2031", "evidence": [{"source": "doc1", "quote": "ends in 2031"}]})


pytestmark = pytest.mark.usefixtures("no_proxy_of_the_users")


def read(model):
    return run("When?", items(1), team=fanout(Worker()), model=model)


@pytest.mark.parametrize(
    ("variable", "scheme"),
    [("HTTP_PROXY", "http://"), ("http_proxy", ""), ("ALL_PROXY", "http://")],
)
def test_a_call_goes_through_the_proxy_of_the_environment(monkeypatch, variable, scheme):
    with model_server(lambda _: GOOD) as server, model_server(lambda _: GOOD) as proxy:
        monkeypatch.setenv(variable, f"{scheme}127.0.0.1:{proxy.server_port}")
        assert read(server.model()).status == "complete"
        assert (len(proxy.requests), len(server.requests)) == (1, 0)


@pytest.mark.parametrize("excluded", ["127.0.0.1", "127.0.0.0/8", "other, *"])
def test_a_server_in_no_proxy_is_called_directly(monkeypatch, excluded):
    with model_server(lambda _: GOOD) as server, model_server(lambda _: GOOD) as proxy:
        monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{proxy.server_port}")
        monkeypatch.setenv("NO_PROXY", excluded)
        assert read(server.model()).status == "complete"
    assert (len(proxy.requests), len(server.requests)) == (0, 1)


@pytest.mark.parametrize("login", ["", "me:hunter22@"])
def test_a_proxy_that_refuses_a_tunnel_saw_no_key_and_cost_nothing(monkeypatch, login):
    monkeypatch.setenv("SIGNOFF_API_KEY", "key-of-the-server")
    with model_server(lambda _: GOOD) as server, model_server(lambda _: GOOD) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", f"http://{login}127.0.0.1:{proxy.server_port}")
        secure = {"base_url": server.url.replace("http", "https"), "retries": 0}
        result = read(server.model().model_copy(update=secure))
    assert "403" in result.reason and "hunter22" not in result.reason
    assert "key-of-the-server" not in str(proxy.headers[0])
    assert result.spent.tokens == 0


def test_a_key_that_was_pasted_with_its_line_end_works(monkeypatch):
    monkeypatch.setenv("SIGNOFF_API_KEY", "key-of-the-server\n")
    with model_server(lambda _: GOOD) as server:
        assert read(server.model(retries=0)).status == "complete"
    assert server.headers[0]["Authorization"] == "Bearer key-of-the-server"


@pytest.mark.parametrize(
    ("variable", "value", "told"),
    [
        ("SIGNOFF_API_KEY", "hunter22\nx", "SIGNOFF_API_KEY holds a character"),
        ("SIGNOFF_API_KEY", "hunter22\u201d", "SIGNOFF_API_KEY holds a character"),
        ("HTTP_PROXY", "http://me:hunter22/x@127.0.0.1:PORT", "/ as %2F"),
        ("ALL_PROXY", "socks4://me:hunter22@127.0.0.1:PORT", "or that of a proxy"),
    ],
)
def test_a_setting_that_no_call_could_use_is_named_and_not_shown(
    monkeypatch, variable, value, told
):
    with model_server(lambda _: GOOD) as server:
        monkeypatch.setenv(variable, value.replace("PORT", str(server.server_port)))
        with pytest.raises(SignoffError, match=told) as refusal:
            read(server.model())
    assert "hunter22" not in str(refusal.value)


def test_a_reply_that_the_library_trips_over_goes_to_the_fallback():
    call = {"id": "1", "type": "custom", "custom": {"name": "look", "input": ""}}
    with (
        model_server(lambda _: completion(calls=[call])) as odd,
        model_server(lambda _: GOOD) as other,
    ):
        assert read(odd.model(fallback=[other.model()])).status == "complete"


def test_a_redirect_to_another_server_is_followed_without_the_key(monkeypatch):
    monkeypatch.setenv("SIGNOFF_API_KEY", "key-of-the-first")
    with model_server(lambda _: GOOD) as second:
        moved = 307, {}, {"Location": f"{second.url}/chat/completions"}
        with model_server(lambda _: moved) as first:
            assert read(first.model()).status == "complete"
    assert first.headers[0]["Authorization"] == "Bearer key-of-the-first"
    assert "Authorization" not in second.headers[0]


def test_a_server_gets_nothing_that_the_environment_holds_for_openai(monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "for-openai")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: for-openai\nauthorization: for-openai")
    monkeypatch.setenv("SIGNOFF_API_KEY", "key-of-the-server")
    with model_server(lambda _: GOOD) as server:
        assert read(server.model()).status == "complete"
    assert server.headers[0]["Authorization"] == "Bearer key-of-the-server"
    assert "for-openai" not in str(server.headers[0])


def test_a_compressed_reply_is_read():
    packed = 200, gzip.compress(json.dumps(GOOD).encode()), {"Content-Encoding": "gzip"}
    with model_server(lambda _: packed) as server:
        assert read(server.model(retries=0)).status == "complete"


def test_a_reply_that_breaks_off_is_charged_at_its_worst():
    with model_server(lambda _: (200, GOOD, {"Content-Length": 10_000})) as server:
        result = read(server.model(retries=0, max_tokens=1000))
    assert result.stop_reason == "error" and result.spent.tokens > 1000


def test_a_server_that_stays_silent_is_given_up_on_at_the_models_timeout():
    given_up = threading.Event()
    with model_server(lambda _: given_up.wait(30) and None) as server:
        result = read(server.model(retries=0, timeout=0.2))
        given_up.set()
    assert result.stop_reason == "error" and "0.2" in result.reason


@pytest.mark.parametrize("lacking", ["created", "finish_reason"])
def test_a_reply_that_lacks_what_some_servers_leave_out_is_read(lacking):
    reply = copy.deepcopy(GOOD)
    del (reply if lacking in reply else reply["choices"][0])[lacking]
    with model_server(lambda _: reply) as server:
        assert read(server.model(retries=0)).status == "complete"


def test_each_request_has_its_own_schema_even_if_only_the_order_of_its_fields_differs():
    orders = [("why", "city"), ("why", "city"), ("city", "why"), ("why", "city")]

    async def flow(ctx):
        for place, order in enumerate(orders):
            await ctx.think(str(place), "Where?", create_model("A", **dict.fromkeys(order, str)))
        return "Paris"

    team = Team(topology=flow, workers={"idle": safe(print)}, accept=[lambda draft: True])
    with model_server(lambda _: completion({"why": "So.", "city": "Paris"})) as server:
        assert run("Where?", team=team, model=server.model()).status == "complete"
    schemas = [body["response_format"]["json_schema"]["schema"] for body in server.requests]
    assert [tuple(schema["properties"]) for schema in schemas] == orders
