"""Half an emoji becomes U+FFFD wherever it comes from, and costs no attempt and no call."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from models.test_named_providers import api, server  # noqa: F401 (fixtures)
from pydantic import BaseModel
from starlette.responses import Response
from workers.a2a_agent import serving

import signoff
from signoff import Item, Tool, Worker
from signoff.core.encoding import well_formed, well_formed_json
from signoff.testing import ScriptedModel
from support import completion, fanout, items, model_server, rereads, safe

HALF, REPAIRED = "2031 😀 \ud83d", "2031 😀 \ufffd"
REPORT = {
    "result": HALF,
    "evidence": [{"source": "doc1", "quote": "ends in 2031"}],
    "unresolved": [HALF],
}


def check(worker, tokens=0, scope=None, **options):
    result = signoff.run("When?", scope or items(1), team=fanout(worker), **options)
    assert (result.status, result.items[0].result) == ("complete", REPAIRED), result.reason
    assert (result.unresolved, result.spent.dispatches) == ([REPAIRED], 1)
    assert (result.spent.tokens, result.spent.estimated) == (tokens, False)
    signoff.write_receipt(result.run, f"{result.run}.json")


@given(st.lists(st.sampled_from(["\\", "ud83d", "\ud83d", "\ude00", "😀"])).map("".join))
def test_json_is_repaired_as_its_text_would_be(text):
    assert json.loads(well_formed_json(json.dumps(text))) == well_formed(text)
    well_formed(text).encode()


def as_bytes(body):
    """Cut within the emoji's UTF-8."""
    data = json.dumps(body, ensure_ascii=False).encode(errors="surrogatepass")
    return 200, data.replace(b"\xed\xa0\xbd", b"\xf0\x9f"), {}


@pytest.mark.parametrize("mode", ["native", "text"])
@pytest.mark.parametrize(
    "reply",
    [
        completion(REPORT),
        completion(json.dumps(REPORT, ensure_ascii=False)),
        as_bytes(completion(json.dumps(REPORT, ensure_ascii=False))),
    ],
    ids=["escaped in the answer", "escaped in the body", "bytes"],
)
def test_in_a_models_reply(reply, mode):
    with model_server(lambda _: reply) as served:
        check(Worker(), tokens=120, model=served.model(mode=mode))


class Row(BaseModel):
    text: str


@dataclass
class Cell:
    text: str


def test_in_a_tools_arguments_and_result(api, server):  # noqa: F811
    def echo(text: str):
        """Echoes."""
        Path("given").write_text(text, "utf-8")
        return {HALF: [Row(text=HALF), Cell(HALF)]}

    server.replies = [
        api.reply(tool="echo", arguments={"text": HALF}),
        api.reply(tool="final_answer", arguments=REPORT),
    ]
    check(Worker(tools=[Tool(python=echo, effects="none")]), tokens=240, model=api.name)
    assert Path("given").read_text("utf-8") == REPAIRED
    assert json.dumps(server.requests[-1], ensure_ascii=False).count(REPAIRED) == 4


def test_in_a_functions_report_and_in_an_item():
    quoting = REPORT | {"evidence": [{"source": "doc1", "quote": HALF}]}
    scope = [Item(id="doc1", text=f"It ends in {HALF}.", fields={HALF: HALF})]
    check(safe(lambda brief: quoting), scope=scope)


def test_in_a_commands_output():
    check(Worker(command=[sys.executable, "-c", f"print({json.dumps(REPORT)!r})"]))


@pytest.mark.parametrize("escaped", [True, False])
def test_in_a_remote_agents_reply(escaped):
    text = json.dumps(REPORT, ensure_ascii=escaped)
    message = {"messageId": "m", "role": "ROLE_AGENT", "parts": [{"text": text}]}

    async def meddle(call, serve):
        body = {"jsonrpc": "2.0", "id": "1", "result": {"message": message}}
        return call != "card" and Response(json.dumps(body), media_type="application/json")

    with serving() as agent:
        agent.meddle = meddle
        check(Worker(a2a=agent.url))


def test_in_the_name_of_a_run():
    signoff.run("When?", items(1), team=fanout(safe(lambda brief: REPORT)))
    with pytest.raises(signoff.SignoffError, match="not valid Unicode"):
        signoff.Ledger().result(HALF)


def test_in_a_scripted_reply():
    model = ScriptedModel(work=[REPORT], reread=rereads(result=HALF))
    result = signoff.run("When?", items(1), team=fanout(Worker()), model=model)
    assert (result.status, result.items[0].result) == ("complete", REPAIRED), result.reason
