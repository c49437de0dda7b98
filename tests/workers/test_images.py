import base64
import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from unittest.mock import AsyncMock

import pytest

import signoff
from signoff import Worker
from signoff.models.base import IMAGE_TOKENS
from signoff.models.local import Local
from signoff.testing import ScriptedModel
from support import MET, completion, events, fanout, model_server, safe, write

PNG = b"\x89PNG\r\n\x1a\n" + b"A made-up picture. " * 20
ENCODED = base64.b64encode(PNG).decode()
READ = {"result": "2031", "evidence": [{"source": "a.png", "quote": "ends in 2031"}]}
TEXT = {"result": "2032", "evidence": [{"source": "b.txt", "quote": "2032"}]}


@pytest.fixture(autouse=True)
def files(isolated):
    Path("a.png").write_bytes(PNG)
    write("b.txt", "It ends in 2032.")


def has_image(body):
    return f"data:image/png;base64,{ENCODED}" in json.dumps(body)


def seeing(body):
    return completion(MET if "You check" in json.dumps(body) else READ if has_image(body) else TEXT)


def run(model, paths=("a.png", "b.txt"), worker=None, **options):
    return signoff.run("When?", paths, team=fanout(worker or Worker(), model=model), **options)


@pytest.mark.parametrize("mode", ["native", "schema", "text"])
def test_an_image_goes_to_the_model_and_then_to_a_judge_and_is_stored_once(mode):
    with model_server(seeing) as server:
        result = run(server.model(mode=mode, window=8000))
    image, text = result.items
    assert (result.status, image.result) == ("complete", "2031")
    assert (image.checked_by, image.evidence[0].where) == (["model"], "image")
    assert (text.checked_by, text.evidence[0].where) == (["code"], "line 1")
    assert sorted(map(has_image, server.requests)) == [False, True, True]
    with closing(sqlite3.connect(".signoff/ledger.db")) as ledger:
        tables = ledger.execute("select name from sqlite_master where type = 'table'").fetchall()
        rows = [ledger.execute(f"select * from {name}").fetchall() for (name,) in tables]
    assert repr(rows).count(ENCODED) == 1


@pytest.mark.parametrize("report", [READ, {"nothing_found": True}])
def test_what_the_judge_does_not_see_in_the_image_is_rejected(report):
    model = ScriptedModel(work=lambda _: report, judge=lambda _: {"met": False, "reason": "2040."})
    (item,) = run(model, ["a.png"]).items
    assert item.status == "missing"
    assert "saw the image disagrees: 2040." in item.reason


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (400, "content must be a string"),
        (404, "No endpoints found that support image input"),
        (500, "image input is not supported"),
    ],
)
def test_a_server_that_refuses_an_image_loses_only_that_item(status, message):
    def respond(body):
        return (status, {"error": {"message": message}}, {}) if has_image(body) else seeing(body)

    with model_server(respond) as server:
        result = run(server.model(concurrency=1))
    assert (result.status, result.coverage.missing) == ("partial", ["a.png"])
    assert "Use a model that takes images" in result.items[0].reason
    assert len(server.requests) == 2


def test_the_embedded_model_is_given_no_image_but_its_fallback_is(monkeypatch):
    monkeypatch.setattr(Local, "open", AsyncMock())
    (item,) = run("local:never/loaded", ["a.png"]).items
    assert "local:never/loaded reads only text" in item.reason
    with model_server(seeing) as server:
        model = signoff.Model(name="local:never/loaded", fallback=[server.model()])
        assert run(model, ["a.png"]).status == "complete"


def test_an_image_is_not_sent_unless_the_budget_has_room_for_it():
    model = ScriptedModel(work=[READ], judge=[MET])
    result = run(model, ["a.png"], budget={"tokens": IMAGE_TOKENS})
    assert (result.stop_reason, model.requests) == ("budget_exhausted", [])
    result = run(model, ["a.png"], budget={"tokens": 2 * IMAGE_TOKENS})
    assert result.status == "complete"
    assert not [event for event in events(result) if ENCODED in repr(event)]


PROGRAM = """
import base64, json, sys
image = json.load(sys.stdin)["items"][0]["image"]
print(json.dumps({"result": len(base64.b64decode(image["base64"]))}))
"""


@pytest.mark.parametrize("kind", ["function", "command"])
def test_code_gets_the_bytes_and_a_users_check_stands_in_for_the_judge(kind):
    checks = [lambda report, brief: report.result == len(PNG)]
    worker = safe(lambda brief: {"result": len(brief.items[0].image.data)}, checks=checks)
    if kind == "command":
        worker = Worker(command=[sys.executable, "-c", PROGRAM], effects="none", checks=checks)
    (item,) = run(ScriptedModel(), ["a.png"], worker).items
    assert (item.status, item.checked_by) == ("accepted", ["code"])
