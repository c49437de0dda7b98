"""A prompt that a server cut in silence never counts as read."""

import pytest

import providers
from signoff import Item, Tool, Worker, run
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
        run("Rent?", leases, team=fanout(Worker(), concurrency=1), model=api.model())
    assert len(api.asked) == 2


def test_a_server_that_reports_no_usage_is_assumed_to_have_a_small_window(monkeypatch, caplog):
    with providers.Ollama(window=4096).serving(monkeypatch) as api:
        write = api.write
        api.write = lambda said, body: write(said, body) | {"usage": None}
        assert read(api.model(), "English", 9000).items[0].result == "900"
    assert caplog.text.count("Assuming a window of 4,096 tokens") == 1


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
        if len(body["messages"]) == 2:
            return completion(calls=[call], usage=(1300, 9))
        if len(body["messages"][-1]["content"]) > 2000:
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
        result = run("Rent?", leases, team=fanout(Worker(), concurrency=1), model=api.model())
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
        assert (len(api.asked), result.spent.tokens) == (1, api.billed)


def test_a_server_that_drops_the_item_from_a_corrected_request_is_caught():
    def respond(body):
        if len(body["messages"]) > 2:
            return completion({"nothing_found": True}, usage=(430, 9))
        tokens = len(str(body["messages"])) // 4
        if tokens > 3000:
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
        call = {"id": "", "type": "function", "function": {"name": "look", "arguments": "{}"}}
        tokens = 700 + 20 * len(body["messages"])
        if body.get("tools"):
            return completion(calls=[call], usage=(tokens + 200, 9))
        return completion({"result": "900"}, usage=(tokens, 9))

    team = fanout(Worker(tools=[Tool(python=look, effects="none")], attempts=1))
    with model_server(respond) as server:
        run("Rent?", [Item(id="a", text="Rent: $900.")], team=team, model=server.model(small=True))
    assert sum("look" in str(body.get("tools")) for body in server.requests) == 2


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
