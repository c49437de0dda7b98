"""A run finds how many calls its server takes at once."""

import asyncio

import pytest

from signoff import Worker, run
from signoff.models.base import ModelError
from signoff.runtime import model_calls
from signoff.testing import ScriptedModel
from support import completion, fanout, items, model_server

FOUND = {"result": "Lease", "evidence": [{"quote": "Lease"}]}


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr(model_calls, "FIRST_BACKOFF", 0.001)


class Server:
    def __init__(self, room):
        self.room, self.running, self.widths, self.turned_away = room, 0, [], 0

    async def reply(self, request):
        if self.running >= self.room(len(self.widths)):
            self.turned_away += 1
            raise ModelError("Busy.", retryable=True, busy=True)
        self.running += 1
        self.widths.append(self.running)
        await asyncio.sleep(0.05)
        self.running -= 1
        return FOUND

    def read(self, count, **settings):
        model = ScriptedModel(settings, work=self.reply)
        return run("When?", items(count), team=fanout(Worker(), concurrency=64), model=model)


def test_a_wide_run_slows_to_the_servers_pace_and_uses_up_no_retries():
    server = Server(lambda _: 8)
    assert server.read(200, retries=0).status == "complete"
    assert max(server.widths[100:]) == 8 and server.turned_away < 100


def test_it_speeds_up_again_when_the_server_has_room():
    server = Server(lambda served: 2 if served < 10 else 64)
    assert server.read(250).status == "complete"
    assert max(server.widths) > 16


def test_it_never_speeds_up_past_the_models_own_concurrency():
    server = Server(lambda served: 1 if served < 3 else 64)
    assert server.read(40, concurrency=4).status == "complete"
    assert max(server.widths) == 4


def test_a_server_that_serves_nobody_still_stops_the_run():
    server = Server(lambda _: 0)
    assert server.read(200).stop_reason == "error"
    assert server.turned_away < 500


@pytest.mark.parametrize("status", [429, 503, 529])
def test_each_way_of_saying_busy_slows_a_run_down(status):
    left = iter(range(1000))

    def respond(body):
        busy = status, {"error": {"message": "Not now."}}, {}
        return busy if next(left) in (3, 6) else completion(FOUND)

    with model_server(respond) as server:
        result = run("When?", items(16), team=fanout(Worker()), model=server.model(retries=0))
    assert (result.status, len(server.requests)) == ("complete", 18)


def test_a_limit_per_minute_with_no_retry_after_is_waited_out():
    calls = iter(range(1000))

    def respond(body):
        limited = 429, {"error": {"message": "Rate limit reached."}}, {}
        return limited if 2 <= next(calls) < 10 else completion(FOUND)

    with model_server(respond) as server:
        result = run("When?", items(4), team=fanout(Worker(), concurrency=1), model=server.model())
    assert result.status == "complete"
