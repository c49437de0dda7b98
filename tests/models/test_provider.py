import json
import re
import threading
import time

import pytest

from signoff import Item, Model, SignoffError, Team, Tool, Worker, resume, run
from signoff.runtime import model_calls
from support import DONE, MET, completion, events, fanout, items, model_server

REPORT = {"result": "2031", "evidence": [{"source": "doc1", "quote": "ends in 2031"}]}
GOOD = completion(REPORT)
TOO_LONG = (400, {"error": {"type": "exceed_context_size_error", "message": "Too long."}}, {})


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr(model_calls, "FIRST_BACKOFF", 0.001)


def failure(status, **headers):
    return status, {"error": {"message": "No."}}, headers


def in_turn(*replies):
    left = list(replies)
    return lambda body: left.pop(0)


def read(model, **options):
    return run("When?", items(1), team=fanout(Worker()), model=model, **options)


def said(body):
    return "\n".join(message.get("content") or "" for message in body["messages"])


@pytest.mark.parametrize("wait", ["1", "0.3"])
def test_retry_after_is_obeyed(wait):
    times = []

    def respond(body):
        times.append(time.monotonic())
        return failure(429, **{"Retry-After": wait}) if len(times) == 1 else GOOD

    with model_server(respond) as server:
        result = read(server.model())
    assert (result.status, result.spent.tokens) == ("complete", 120)
    assert times[1] - times[0] >= float(wait)


@pytest.mark.parametrize(
    "fault",
    [failure(500), failure(503), failure(408), None, {}, {"choices": []}, (200, "<html>", {})],
    ids=str,
)
def test_a_passing_fault_is_retried_and_the_ledger_sees_each_request(fault):
    with model_server(in_turn(fault, fault, GOOD)) as server:
        result = read(server.model())
    assert (result.status, result.items[0].attempts) == ("complete", 1)
    assert len([e for e in events(result, "step_started") if e.kind == "model"]) == 3


@pytest.mark.parametrize(
    ("fault", "requests", "budget"),
    [
        (failure(401), 1, {}),
        (failure(404), 1, {}),
        (failure(400), 1, {}),
        (failure(500), 3, {}),
        (None, 3, {}),
        (failure(429, **{"Retry-After": "3600"}), 1, {}),
        (failure(429, **{"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}), 1, {}),
        (failure(429, **{"Retry-After": "200"}), 1, {"seconds": 100}),
    ],
    ids=str,
)
def test_an_outage_stops_a_run_that_can_be_resumed(fault, requests, budget):
    with model_server(in_turn(*[fault] * requests, GOOD)) as server:
        stopped = read(server.model(retries=2), budget=budget)
        assert (stopped.status, stopped.stop_reason) == ("failed", "error")
        assert len(server.requests) == requests and server.url in stopped.reason
        result = resume(stopped.run, team=fanout(Worker()))
    assert (result.status, result.items[0].attempts) == ("complete", 1)


def test_a_wrong_key_is_not_tried_on_every_item():
    with model_server(lambda _: failure(401)) as server:
        run("When?", items(50), team=fanout(Worker(), concurrency=2), model=server.model())
    assert len(server.requests) <= 2


@pytest.mark.parametrize("fault", [failure(401), failure(500)], ids=str)
def test_a_fallback_answers_when_the_first_model_cannot(fault):
    with model_server(lambda body: GOOD if body["model"] == "spare" else fault) as server:
        result = read(server.model(retries=0, fallback=["spare"]))
    assert result.status == "complete"
    assert [body["model"] for body in server.requests] == ["served", "spare"]


def test_a_request_that_was_never_answered_is_charged_at_its_worst():
    with model_server(in_turn(None, GOOD)) as server:
        spent = read(server.model(max_tokens=1000)).spent
    assert spent.tokens > 1120 and spent.estimated


def test_absent_usage_is_estimated_and_says_so():
    with model_server(in_turn(completion(REPORT, usage=None))) as server:
        spent = read(server.model(price={"input": 1, "output": 1})).spent
    assert spent.estimated and spent.tokens > 50 and spent.usd > 0


@pytest.mark.parametrize("cap_on", ["run", "worker", "fallback"])
def test_a_usd_budget_without_a_price_is_refused_before_any_call(cap_on):
    with model_server(in_turn()) as server:
        priced = server.model(price={"input": 1, "output": 1}, fallback=["spare"])
        team = fanout(Worker(budget={"usd": 1} if cap_on == "worker" else {}))
        with pytest.raises(SignoffError, match=r"needs the price of .*price: \{input"):
            model = priced if cap_on == "fallback" else server.model()
            budget = {} if cap_on == "worker" else {"usd": 1}
            run("When?", items(1), team=team, model=model, budget=budget)
    assert not server.requests


def test_the_openai_key_is_not_sent_to_another_server(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-openai-only-1")
    with model_server(in_turn(GOOD)) as server:
        read(server.model(max_tokens=77))
    assert "sk-for" not in str(server.headers[0])
    assert server.requests[0]["max_tokens"] == 77


LONG = Item(id="doc1", text="Some words about nothing. " * 1600 + "The lease ends in 2031.")


@pytest.mark.parametrize("server_does", ["refuse", "truncate", "neither"])
def test_a_source_too_long_for_the_window_is_read_whole_in_parts(server_does):
    def respond(body):
        tokens = len(said(body)) // 5
        if tokens <= 2050:
            found = "ends in 2031" in said(body)
            return completion(REPORT if found else {"nothing_found": True}, usage=(tokens, 9))
        assert server_does != "neither"
        truncated = completion({"nothing_found": True}, usage=(2050, 9))
        return TOO_LONG if server_does == "refuse" else truncated

    with model_server(respond) as server:
        model = server.model(window=2050 if server_does == "neither" else None)
        result = run("When?", [LONG], team=fanout(Worker()), model=model)
    sent = [said(body) for body in server.requests]
    assert result.items[0].result == "2031"
    assert not any(len(text) > 5 * 2050 and sent.count(text) > 1 for text in sent)
    assert len(sent[-1]) < len(LONG.text) / 2


def test_what_was_cut_in_silence_never_counts_as_nothing_found():
    with model_server(lambda _: completion({"nothing_found": True}, usage=(500, 9))) as server:
        team = fanout(Worker(job="Read it all. " * 1000))
        result = run("When?", items(1), team=team, model=server.model())
    assert result.coverage.missing == ["doc1"] and "window" in result.items[0].reason


def test_a_request_that_overflowed_is_not_sent_again_by_a_later_attempt():
    with model_server(lambda _: TOO_LONG) as server:
        result = read(server.model())
    sent = [said(body) for body in server.requests]
    assert result.status == "failed" and len(sent) == len(set(sent))


def test_trimming_drops_whole_exchanges_and_keeps_the_goal_and_the_brief():
    pages = []

    def page(number: int):
        pages.append(number)
        return "Filler."

    def respond(body):
        if len(body["messages"]) > 9:
            return TOO_LONG
        if len(pages) == 10:
            return GOOD
        asks = [
            {"name": "page", "arguments": json.dumps({"number": len(pages) + n})} for n in (0, 1)
        ]
        calls = [{"id": "same", "type": "function", "function": ask} for ask in asks]
        return completion(calls=calls, finish="tool_calls")

    with model_server(respond) as server:
        team = fanout(Worker(tools=[Tool(python=page, effects="none")]))
        result = run("The very goal?", items(1), team=team, model=server.model())
    assert (result.status, sorted(pages)) == ("complete", list(range(10)))
    for body in server.requests:
        messages = body["messages"]
        exchanges = ["assistant", "tool", "tool"] * (len(messages) // 3)
        assert [message["role"] for message in messages] == ["system", "user", *exchanges]
        asked = [call["id"] for message in messages for call in message.get("tool_calls", ())]
        assert asked == [m["tool_call_id"] for m in messages if m["role"] == "tool"]
        assert "The very goal?" in said(body) and "Lease 1 ends" in said(body)


@pytest.mark.parametrize("trouble", ["timeout", "overflow"])
def test_a_supervisor_in_trouble_leaves_a_run_that_can_be_resumed(trouble):
    worked = []

    def work(brief):
        worked.append(brief.task)
        return {"result": "Paris"}

    def respond(body):
        if len(server.requests) == 1:
            return completion({"steps": [{"id": "s1", "worker": "geo", "task": "Name it."}]})
        if body["model"] == "better":
            return completion(DONE | MET)
        return TOO_LONG if trouble == "overflow" else time.sleep(1.5)

    team = Team(workers={"geo": Worker(python=work, checks=[lambda report, brief: True])})
    with model_server(respond) as server:
        stopped = run("Capital?", team=team, model=server.model(timeout=1, retries=0))
        assert (stopped.status, stopped.stop_reason) == ("partial", "error")
        result = resume(stopped.run, team=team, model=Model(name="better", base_url=server.url))
    assert (result.status, result.answer, len(worked)) == ("complete", "Paris", 1)


def test_a_request_that_found_no_server_costs_nothing():
    with model_server(in_turn()) as server:
        model = server.model(retries=0)
    result = read(model)
    assert (result.stop_reason, result.spent.tokens) == ("error", 0)


def test_calls_at_once_each_get_their_own_reply():
    together = threading.Barrier(8)

    def respond(body):
        together.wait(30)
        ((name, quote, year),) = re.findall(r'id="(\w+)">\n(.* (\d+))', said(body))
        return completion({"result": year, "evidence": [{"source": name, "quote": quote}]})

    with model_server(respond) as server:
        team = fanout(Worker(attempts=1), concurrency=8)
        result = run("When?", items(16), team=team, model=server.model())
    assert [item.result for item in result.items] == [str(2030 + n) for n in range(1, 17)]


def test_a_used_up_quota_is_not_retried():
    spent = 429, {"error": {"code": "insufficient_quota", "message": "Pay up."}}, {}
    with model_server(lambda _: spent) as server:
        assert "Pay up." in read(server.model()).reason
    assert len(server.requests) == 1
