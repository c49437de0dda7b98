"""The limit on a reply suits the model, grows after a cut-off, and keeps within the budget."""

import json
import threading
from contextlib import ExitStack

import pytest

import providers
from signoff import Item, Team, Tool, Worker, resume, run
from support import cli, completion, fanout, model_server, write


@pytest.fixture
def serve(monkeypatch):
    with ExitStack() as stack:
        yield lambda kind, **traits: stack.enter_context(kind(**traits).serving(monkeypatch))


def leases(count):
    return [Item(id=f"doc{n}", text=f"The rent is ${900 + n}.") for n in range(count)]


def read(model, count=1, width=1, **options):
    team = fanout(Worker(), concurrency=width)
    return run("What is the rent?", leases(count), team=team, model=model, **options)


def limits(api):
    return [asked.limit for asked in api.asked]


@pytest.mark.parametrize("kind", [providers.Anthropic, providers.Responses, providers.Gemini])
def test_a_model_that_thinks_has_room_for_it_from_the_first_call(serve, kind):
    api = serve(kind, thinking=15_000)
    assert (read(api.model()).status, len(api.asked)) == ("complete", 1)


@pytest.mark.parametrize(
    ("kind", "thinking", "expected"),
    [
        (providers.Chat, 6000, [4096, 16_384, 16_384]),
        (providers.Responses, 30_000, [25_000, 65_536, 65_536]),
        (providers.Anthropic, 30_000, [21_333, 65_536, 65_536]),
    ],
)
def test_a_limit_is_raised_after_a_cut_off_and_stays_raised(serve, kind, thinking, expected):
    api = serve(kind, thinking=thinking)
    result = read(api.model(), count=2)
    assert (result.status, limits(api), api.rejections) == ("complete", expected, [])
    assert (result.spent.tokens, result.items[0].attempts) == (api.billed, 1)


def test_a_limit_of_the_users_is_kept_and_the_item_waits_for_a_higher_one(serve):
    api = serve(providers.Chat, thinking=6000)
    stopped = read(api.model(max_tokens=2000))
    assert limits(api) == [2000] and "--max-tokens" in stopped.reason
    assert stopped.spent.tokens == api.billed
    result = resume(stopped.run, team=fanout(Worker()), model={"max_tokens": 7000})
    assert (result.status, limits(api)) == ("complete", [2000, 7000])


def test_a_small_models_limit_is_never_raised(serve):
    api = serve(providers.Chat, thinking=6000)
    read(api.model(small=True))
    assert limits(api) == [512]


@pytest.mark.parametrize(("cap", "status"), [(9000, "failed"), (14_000, "complete")])
def test_a_limit_is_raised_only_as_far_as_the_budget_goes(serve, cap, status):
    api = serve(providers.Chat, thinking=6000)
    result = read(api.model(), budget={"tokens": cap})
    assert (result.status, len(api.asked)) == (status, 2 if status == "complete" else 1)
    assert result.spent.tokens == api.billed <= cap


def test_a_large_limit_leaves_a_fan_out_wide_under_a_small_cap(serve):
    api, together = serve(providers.Responses), threading.Barrier(8)
    respond, calls = api.respond, iter(range(1000))

    def respond_together(body):
        if 8 <= next(calls) < 16:
            together.wait(30)
        return respond(body)

    with model_server(respond_together) as server, pytest.MonkeyPatch.context() as patch:
        api.point_at(server.url, patch)
        result = read(api.model(retries=0), count=24, width=16, budget={"tokens": 100_000})
    assert (result.status, together.broken) == ("complete", False)


def test_a_reply_that_outgrows_its_share_of_a_small_cap_gets_the_full_limit(serve):
    api = serve(providers.Responses)
    answer = api.answer

    def think_longer_on_one(asked, body):
        api.thinking = 6000 if "$907" in asked.text else 300
        return answer(asked, body)

    api.answer = think_longer_on_one
    result = read(api.model(), count=12, width=8, budget={"tokens": 60_000})
    assert (result.status, result.spent.tokens) == ("complete", api.billed)
    assert [one.limit for one in api.asked if "$907" in one.text] == [4096, 25_000]


@pytest.mark.parametrize("kind", [providers.Anthropic, providers.Responses, providers.Gateway])
@pytest.mark.parametrize("cap", [9000, 31_000, 85_000])
def test_a_cap_holds_though_thinking_is_billed_again_in_each_turn(serve, kind, cap):
    def look(shelf: int):
        """Look on a shelf."""

    api = serve(kind, thinking=3500)
    api.reply = lambda asked: [("look", {"shelf": len(asked.turns)})]
    team = fanout(Worker(tools=[Tool(python=look, effects="none")]))
    result = run("Look.", leases(1), team=team, model=api.model(), budget={"tokens": cap})
    assert result.stop_reason == "budget_exhausted"
    assert result.spent.tokens == api.billed <= cap


@pytest.mark.parametrize("window", [None, 4096])
def test_the_limit_leaves_room_for_the_input_in_a_small_window(serve, window):
    api = serve(providers.VLLM, window=4096)
    result = read(api.model(window=window), count=3)
    assert (result.status, len(api.asked)) == ("complete", 3 if window else 4)


def test_a_limit_that_the_server_does_not_allow_is_lowered_for_good(serve):
    api = serve(providers.Chat, name="gpt-5.6-sol")
    answer, said = (
        api.answer,
        "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]",
    )
    api.answer = lambda asked, body: (
        api.error(400, said) if asked.limit > 8192 else answer(asked, body)
    )
    assert read(api.model(retries=0), count=2).status == "complete"
    assert limits(api) == [25_000, 16_384, 8192, 8192]


def test_a_stream_that_breaks_off_is_not_a_reply(serve):
    api = serve(providers.Anthropic)
    events = api.events
    api.events = lambda message: list(events(message))[:-2]
    result = read(api.model(max_tokens=30_000, retries=0))
    assert (result.stop_reason, result.coverage.accepted) == ("error", 0)


def test_a_streamed_turn_goes_back_as_it_came(serve):
    def look(shelf: int):
        """Look on a shelf."""
        return "The code word is plum."

    api = serve(providers.Anthropic)
    team = fanout(Worker(tools=[Tool(python=look, effects="none")]))
    api.reply = lambda asked: (
        providers.think_it_over(asked) if asked.turns else [("look", {"shelf": n}) for n in (1, 2)]
    )
    result = run("Rent?", leases(1), team=team, model=api.model(max_tokens=30_000))
    assert (result.status, api.rejections) == ("complete", [])


def test_the_command_sets_the_limit_the_thinking_and_the_window(serve):
    api = serve(providers.Chat)
    write("a.txt", "The rent is $900.")
    options = ["--max-tokens", "9000", "--thinking", "high", "--window", "8000"]
    done = cli("run", "Rent?", "a.txt", "--model", "m", "--base-url", api.url, *options)
    (sent,) = api.server.requests
    assert (done.returncode, sent["reasoning_effort"]) == (0, "high")
    assert 6000 < sent["max_tokens"] < 8000


@pytest.mark.parametrize(
    ("kind", "field"),
    [
        (providers.Anthropic, '"effort": "low"'),
        (providers.Responses, '"effort": "low"'),
        (providers.Gemini, 'evel": "LOW"'),
    ],
)
def test_a_level_of_thinking_reaches_each_provider(serve, kind, field):
    api = serve(kind)
    read(api.model(thinking="low"))
    assert field in json.dumps(api.server.requests[0])


POEM = json.dumps({"result": "".join(f"Line {n} of the poem.\n" for n in range(40)).strip()})


def continue_a_poem(rest, finish="stop"):
    def look():
        """Look around."""

    def respond(body):
        if "Go on from" in body["messages"][-1]["content"]:
            return completion(rest(body["messages"][2]["content"]), finish=finish)
        answer = {"name": "final_answer", "arguments": POEM[:500]}
        calls = [{"id": "1", "type": "function", "function": answer}]
        return completion(calls=calls, finish="length", usage=(100, body["max_tokens"]))

    poet = Worker(tools=[Tool(python=look, effects="none")], checks=[lambda *_: True], attempts=1)
    team = Team(topology="pipeline", workers={"poet": poet}, accept=[lambda draft: True])
    with model_server(respond) as server:
        return run("Write.", team=team, model=server.model()), server.requests


def test_a_reply_is_continued_only_at_the_highest_limit_and_with_the_same_tools():
    result, requests = continue_a_poem(POEM.removeprefix)
    assert result.answer == json.loads(POEM)["result"]
    assert [body["max_tokens"] for body in requests[:4]] == [4096, 16_384, 65_536, 65_536]
    assert all(body["tools"] == requests[0]["tools"] for body in requests[:4])


def test_the_rest_of_a_reply_in_a_new_object_does_not_pass_for_the_whole():
    result, _ = continue_a_poem(lambda head: '{"result": "' + POEM.removeprefix(head))
    assert result.status != "complete"


def test_a_reply_that_gets_no_further_is_not_continued_again():
    _, requests = continue_a_poem(lambda head: "Li", finish="length")
    went_on = [one for one in requests if "Go on from" in one["messages"][-1]["content"]]
    assert len(went_on) == 3  # once for each time that the reply is asked for


def continue_a_text(head, rest):
    def respond(body):
        if "Go on from" in body["messages"][-1]["content"]:
            return completion(rest)
        return completion(f"{head}The fol", finish="length")

    writer = Worker(format="text", checks=[lambda *_: True], attempts=1)
    team = Team(topology="pipeline", workers={"writer": writer}, accept=[lambda draft: True])
    with model_server(respond) as server:
        return run("List.", team=team, model=server.model())


def checked(names):
    return "".join(f"The following item was checked and found in good order: {n}\n" for n in names)


@pytest.mark.parametrize("rest", ["CD", "ABCD"])
def test_lines_that_begin_alike_are_told_from_a_reply_that_starts_again(rest):
    assert continue_a_text(checked("AB"), checked(rest)).answer == checked("ABCD").strip()


def test_a_piece_that_may_or_may_not_start_again_does_not_pass_for_the_whole():
    assert continue_a_text(checked("A"), checked("BC")).status != "complete"


def test_thinking_that_is_counted_only_in_the_total_is_charged(serve):
    api = serve(providers.Chat, thinking=3000)

    def write(said, body):
        reply = providers.Chat.write(api, said, body)
        reply["usage"]["completion_tokens"] -= api.thinking
        return reply

    api.write = write
    result = read(api.model(), count=9, budget={"tokens": 12_000})
    assert result.spent.tokens == api.billed <= 12_000
