"""A prompt that a server cut in silence never counts as read."""

from dataclasses import replace

import pytest

import providers
from signoff import Item, Model, Tool, Worker, run
from support import completion, fanout, model_server

LINES = {
    "English": "The tenant shall maintain the premises in reasonable condition throughout. ",
    "Chinese": "承租人应当在整个租赁期间保持房屋处于良好状态。",
    "Thai": "ผู้เช่าต้องดูแลรักษาสถานที่ให้อยู่ในสภาพดีตลอดระยะเวลาการเช่า",
    "Hindi": "किरायेदार पूरी अवधि के दौरान परिसर को अच्छी स्थिति में रखेगा। ",
    "Russian": "Арендатор обязан содержать помещение в надлежащем состоянии. ",
}


def read(model, language, tokens):
    line = LINES[language]
    text = line * (4 * tokens // len(line.encode())) + " The rent is $900."
    return run("Rent?", [Item(id="lease", text=text)], team=fanout(Worker()), model=model)


class CutsAtTheWindow(providers.Ollama):
    @property
    def cut_to(self):
        return self.window


@pytest.mark.parametrize("language", LINES)
@pytest.mark.parametrize(
    ("kind", "window", "tokens"),
    [
        (providers.Ollama, 4096, 4200),
        (providers.Ollama, 5300, 6000),
        (CutsAtTheWindow, 4096, 4000),
        (CutsAtTheWindow, 4096, 9000),
        (CutsAtTheWindow, 5555, 5600),
    ],
)
def test_a_cut_is_caught_in_any_script_with_no_setting(monkeypatch, language, kind, window, tokens):
    with kind(window=window).serving(monkeypatch) as api:
        result = read(api.model(), language, tokens)
    assert (result.items[0].result, result.spent.tokens) == ("900", api.billed)


@pytest.mark.parametrize("language", ["Thai", "Hindi"])
def test_a_thrifty_tokenizer_is_doubted_once_and_nothing_is_split(monkeypatch, language):
    with providers.Chat().serving(monkeypatch) as api:
        api.tokens = lambda asked: len(asked.text.encode()) // 10
        leases = [
            Item(id=f"doc{n}", text=LINES[language] * 99 + "The rent is $9.") for n in range(3)
        ]
        result = run("Rent?", leases, team=fanout(Worker(), concurrency=1), model=api.model())
    assert (result.status, len(api.asked)) == ("complete", 4)


def test_a_round_count_is_not_doubted_once_the_server_has_read_twice_as_much(monkeypatch):
    with providers.Chat().serving(monkeypatch) as api:
        api.tokens = lambda asked: 2300 if "first" in asked.text else 1000
        text = LINES["English"] * 40 + "The rent is $9."
        leases = [Item(id="first", text=text), Item(id="next", text=text)]
        team = fanout(Worker(), concurrency=1)
        run("Rent?", leases, team=team, model=api.model(window=30_000))
    assert len(api.asked) == 2


def test_a_server_that_reports_no_usage_is_assumed_to_have_a_small_window(monkeypatch, caplog):
    with providers.Ollama(window=4096).serving(monkeypatch) as api:
        write = api.write
        api.write = lambda said, body: write(said, body) | {"usage": None}
        assert read(api.model(), "English", 9000).items[0].result == "900"
    assert caplog.text.count("Assuming a window of 4,096 tokens") == 1


@pytest.mark.parametrize("count", [1, 120, 499, 600, 5555])
def test_counts_that_cannot_be_real_are_taken_for_none(monkeypatch, caplog, count):
    with providers.Ollama(window=4096).serving(monkeypatch) as api:
        write = api.write
        api.write = lambda said, body: write(replace(said, input=count), body)
        assert read(api.model(), "English", 400).status == "complete" and not caplog.text
        assert read(api.model(), "English", 9000).items[0].result == "900"
    assert caplog.text.count("Assuming a window of 4,096 tokens") == 1


def test_a_short_prompt_with_long_tools_is_no_sign_of_a_constant_count(monkeypatch, caplog):
    def look():
        pass

    look.__doc__ = LINES["English"] * 200
    team = fanout(Worker(tools=[Tool(python=look, effects="none")]))
    with providers.Chat().serving(monkeypatch) as api:
        api.tokens = lambda asked: len(f"{asked.text}{asked.tools}") // 4
        assert run("Rent?", leases_of(1), team=team, model=api.model()).status == "complete"
    assert not caplog.text


def test_a_small_cut_that_makes_room_for_the_reply_is_caught(monkeypatch):
    def answer(asked, body):
        api.window = 9999 - asked.limit
        return CutsAtTheWindow.answer(api, asked, body)

    with CutsAtTheWindow().serving(monkeypatch) as api:
        api.answer = answer
        assert read(api.model(), "English", 6000).items[0].result == "900"


def leases_of(*lines):
    line = LINES["English"]
    return [Item(id=f"doc{n}", text=line * n + "The rent is $9.") for n in lines]


def test_a_cut_to_half_of_an_unusual_window_is_caught_after_a_higher_count(monkeypatch):
    with providers.Ollama(window=7777).serving(monkeypatch) as api:
        api.tokens = lambda asked: len(asked.text.encode()) // 2
        team = fanout(Worker(), concurrency=1)
        result = run("Rent?", leases_of(150, 200), team=team, model=api.model())
    assert [item.result for item in result.items] == ["9", "9"]


def test_only_the_longest_request_so_far_is_probed_and_its_first_reply_is_used(monkeypatch):
    with providers.Ollama(name="untagged").serving(monkeypatch) as api:
        write = api.write
        api.write = lambda said, body: write(said, body) | {"system_fingerprint": "fp_ollama"}
        team = fanout(Worker(), concurrency=1)
        result = run("Rent?", leases_of(20, 150, 130, 151, 200, 170), team=team, model=api.model())
    assert [item.result for item in result.items] == ["9"] * 6
    assert [asked.limit for asked in api.asked] == [4096, 4096, 16, 4096, 4096, 4096, 16, 4096]
    assert result.spent.tokens == api.billed


@pytest.mark.parametrize(
    ("kind", "settings"), [(providers.Ollama, {"window": 8192}), (providers.Chat, {})]
)
def test_a_server_with_a_given_window_or_no_sign_of_cutting_is_not_probed(
    monkeypatch, kind, settings
):
    with kind().serving(monkeypatch) as api:
        run("Rent?", leases_of(160), team=fanout(Worker()), model=api.model(**settings))
    assert len(api.asked) == 1


@pytest.mark.parametrize("kind", [providers.Chat, providers.Ollama])
def test_a_request_that_only_just_fits_is_not_split_because_its_probe_does_not(monkeypatch, kind):
    with kind(name="qwen3:8b").serving(monkeypatch) as api:
        write = api.write

        def fill_the_window(said, body):
            api.window = api.tokens(api.asked[0])
            return write(said, body)

        api.write = fill_the_window
        result = run("Rent?", leases_of(150), team=fanout(Worker()), model=api.model())
    assert (result.items[0].result, len(api.asked)) == ("9", 2)


@pytest.mark.parametrize("status", [400, 500])
def test_a_probe_that_fails_is_followed_by_a_full_request(monkeypatch, status):
    with providers.Ollama().serving(monkeypatch) as api:
        answer, broken = api.answer, api.error(status, "No.")
        api.answer = lambda asked, body: broken if asked.limit == 16 else answer(asked, body)
        result = run("Rent?", leases_of(150), team=fanout(Worker()), model=api.model())
    assert (result.items[0].result, [one.limit for one in api.asked]) == ("9", [4096, 16, 4096])


def test_a_short_item_that_is_dropped_from_a_long_tool_loop_is_noticed():
    def look():
        """Look it up."""
        return "Nothing about it here. " * 600

    def respond(body):
        system, *rest = body["messages"]
        while len(str([system, *rest])) // 4 > 4096:
            del rest[0]
        usage = len(str([system, *rest])) // 4, 9
        if len(body["messages"]) == 2 and "call-1" not in str(rest):
            call = {"id": "1", "type": "function", "function": {"name": "look", "arguments": "{}"}}
            return completion(calls=[call], usage=usage)
        found = {"result": "9", "evidence": [{"quote": "The rent is $9."}]}
        return completion(found if "$9" in str(rest) else {"nothing_found": True}, usage=usage)

    team = fanout(Worker(tools=[Tool(python=look, effects="none")], attempts=1))
    with model_server(respond) as server:
        model = Model(name="qwen3:8b", base_url=server.url)
        assert run("Rent?", leases_of(28), team=team, model=model).items[0].result == "9"


def test_a_window_that_is_given_is_believed_without_usage(monkeypatch, caplog):
    with providers.Chat().serving(monkeypatch) as api:
        write = api.write
        api.write = lambda said, body: write(said, body) | {"usage": None}
        assert read(api.model(window=30_000), "English", 9000).items[0].result == "900"
    assert (len(api.asked), caplog.text) == (1, "")


def test_a_server_that_drops_the_oldest_message_of_a_tool_loop_is_caught():
    def look():
        """Look it up."""
        return "Nothing about it here. " * 100

    def respond(body):
        call = {"id": "1", "type": "function", "function": {"name": "look", "arguments": "{}"}}
        if len(body["messages"]) == 2 and "call-1" not in body["messages"][1]["content"]:
            return completion(calls=[call], usage=(1300, 9))
        if body["messages"][-1]["role"] == "tool":
            return completion({"nothing_found": True}, usage=(1250, 9))
        return completion({"result": "900", "evidence": [{"quote": "$900"}]}, usage=(1700, 9))

    team = fanout(Worker(tools=[Tool(python=look, effects="none")], attempts=1))
    with model_server(respond) as server:
        lease = Item(id="lease", text="The rent is $900.")
        assert run("Rent?", [lease], team=team, model=server.model()).items[0].result == "900"


@pytest.mark.parametrize("count", [600, 1000, 1200, 4096])
def test_a_count_that_never_changes_is_not_taken_for_a_window(monkeypatch, count):
    with providers.Chat().serving(monkeypatch) as api:
        api.tokens = lambda asked: count
        text = LINES["English"] * 400 + "The rent is $9."
        leases = [Item(id=f"doc{n}", text=f"Lease {n}. {text}") for n in range(2)]
        team = fanout(Worker(), concurrency=1)
        result = run("Rent?", leases, team=team, model=api.model(window=30_000))
    assert result.status == "complete"
    assert sum('id="doc1"' in asked.text for asked in api.asked) == 1


def test_a_cut_is_caught_in_text_of_many_tokens_a_byte(monkeypatch):
    with CutsAtTheWindow(window=4096).serving(monkeypatch) as api:
        api.tokens = lambda asked: len(asked.text.encode()) * 2 // 3
        assert read(api.model(), "Thai", 1400).items[0].result == "900"


@pytest.mark.parametrize("cached", [0.45, 0.7])
@pytest.mark.parametrize("in_total", [True, False])
def test_cached_tokens_that_are_counted_apart_are_no_sign_of_a_cut(monkeypatch, cached, in_total):
    def write(said, body):
        reply, hit = providers.Chat.write(api, said, body), int(cached * 9000)
        reply["usage"]["prompt_tokens"] -= hit
        reply["usage"]["total_tokens"] -= 0 if in_total else hit
        reply["usage"]["prompt_tokens_details"] = {"cached_tokens": hit}
        return reply

    with providers.Chat().serving(monkeypatch) as api:
        api.write = write
        result = read(api.model(), "English", 9000)
    assert result.status == "complete" and all("$900" in asked.text for asked in api.asked)
    if in_total or cached > 0.5:
        assert [one.limit for one in api.asked].count(4096) == 1
        assert result.spent.tokens == api.billed


def test_a_server_that_drops_the_item_from_a_corrected_request_is_caught():
    def respond(body):
        if len(body["messages"]) > 2:
            return completion({"nothing_found": True}, usage=(430, 9))
        tokens = len(str(body["messages"])) // 4
        if len(server.requests) == 1:
            return completion("Let me see.", usage=(tokens, 9))
        found = {"result": "900", "evidence": [{"quote": "$900"}]}
        return completion(
            found if "$900" in str(body) else {"nothing_found": True}, usage=(tokens, 9)
        )

    with model_server(respond) as server:
        assert read(server.model(), "English", 3500).items[0].result == "900"


def test_taking_a_small_models_tools_away_is_no_sign_of_a_cut():
    def look():
        """Look it up."""
        return "The rent is $900."

    def respond(body):
        tokens = 700 + 20 * len(body["messages"])
        if "Look it up" in str(body):
            return completion({"tool": "look", "arguments": {}}, usage=(tokens + 200, 9))
        return completion({"result": "900"}, usage=(tokens, 9))

    team = fanout(Worker(tools=[Tool(python=look, effects="none")], attempts=1))
    with model_server(respond) as server:
        model = server.model(small=True, mode="text")
        run("Rent?", [Item(id="a", text="Rent: $900.")], team=team, model=model)
    assert sum("Look it up" in str(body) for body in server.requests) == 2


def test_a_server_that_counts_only_what_is_new_in_a_loop_has_dropped_nothing():
    def look():
        """Look it up."""
        return "Nothing about it here."

    def respond(body):
        call = {"id": "1", "type": "function", "function": {"name": "look", "arguments": "{}"}}
        if len(body["messages"]) == 2:
            return completion(calls=[call], usage=(1300, 9))
        return completion({"result": "900", "evidence": [{"quote": "$900"}]}, usage=(30, 9))

    team = fanout(Worker(tools=[Tool(python=look, effects="none")], attempts=1))
    with model_server(respond) as server:
        lease = Item(id="lease", text=LINES["English"] * 50 + "The rent is $900.")
        result = run("Rent?", [lease], team=team, model=server.model())
    assert (result.status, len(server.requests)) == ("complete", 2)
