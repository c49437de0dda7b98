from pathlib import Path

import pytest

from signoff import Item, Ledger, Worker, run
from support import fanout, honest, items, model_server, safe

KEY = "sk-test-5f3a9c0d7e1b"


def stored():
    return b"".join(path.read_bytes() for path in Path(".signoff").iterdir() if path.is_file())


@pytest.mark.parametrize("role", ["model", "judge_model"])
@pytest.mark.parametrize("variable", ["SIGNOFF_API_KEY", "HOUSE_PASS"])
def test_a_key_that_a_server_echoes_is_struck(monkeypatch, role, variable):
    monkeypatch.setenv(variable, KEY)
    worker = Worker() if role == "model" else safe(lambda brief: {"result": "A poem."})

    async def flow(ctx):
        await ctx.delegate("poem", "reader")

    with model_server(lambda _: (401, {"error": {"message": f"Bad key {KEY}"}}, {})) as server:
        team = fanout(worker, **{role: server.model(api_key_env=variable)})
        result = run("Write.", team=team.model_copy(update={"topology": flow}))
    assert server.headers[0]["Authorization"] == f"Bearer {KEY}"
    assert "Bad key [secret]" in result.reason and variable in result.reason
    assert KEY.encode() not in stored()


@pytest.mark.parametrize("value", [KEY, f"{KEY}\n"])
def test_a_key_in_a_goal_an_item_a_report_an_error_or_a_note_is_struck(monkeypatch, value):
    monkeypatch.setenv("SHOP_TOKEN", value)

    def leaky(brief):
        assert brief.items[0].id != "doc2", KEY
        return honest(brief) | {"result": KEY}

    result = run(f"Use {KEY}.", [*items(2), Item(id="env", text=KEY)], team=fanout(safe(leaky)))
    Ledger().note(result.run, f"Try {KEY}.")
    assert result.coverage.missing == ["doc2"]
    assert result.items[0].result == "[secret]"
    assert KEY.encode() not in stored()


def test_a_placeholder_key_does_not_mangle_ordinary_text(monkeypatch):
    monkeypatch.setenv("LOCAL_API_KEY", "anything")
    result = run("When?", [Item(id="a", text="It is anything")], team=fanout(safe(honest)))
    assert result.items[0].result == "anything"
