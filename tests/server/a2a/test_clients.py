"""Callers that are not our tests' own: the JavaScript SDK, and another signoff."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from server.serving import PATIENCE, TOKEN, in_thread, team_file

import signoff
from signoff import Item, Ledger, Worker
from support import fanout


def test_the_javascript_sdk_drives_it_over_both_transports(shared):
    folders = os.environ.get("NODE_PATH", "").split(os.pathsep)
    has_sdk = any(Path(folder, "@a2a-js/sdk").is_dir() for folder in folders)
    if not (os.environ.get("CI") or (has_sdk and shutil.which("node"))):
        pytest.skip("needs node, and NODE_PATH set to a node_modules that has @a2a-js/sdk")
    done = subprocess.run(
        ["node", Path(__file__).with_name("client.mjs"), shared.url],
        env=os.environ | {"SIGNOFF_TOKEN": TOKEN},
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert done.returncode == 0, done.stderr
    for transport, seen in zip(["JSONRPC", "HTTP+JSON"], json.loads(done.stdout), strict=True):
        assert seen.pop("streamed")[-3:] == ["accepted", "result", "FAILED"]
        assert "TaskNotFound" in seen.pop("unknown")
        assert seen == {
            "transport": transport,
            "sent": ["COMPLETED", "2031"],
            "got": "COMPLETED",
            "asked": ["INPUT_REQUIRED", "COMPLETED"],
            "canceled": "CANCELED",
            "announced": "CANCELED",
            "listed": ["CANCELED", "COMPLETED", "FAILED", "COMPLETED"],
            "tokenless": "refused",
        }


def test_one_signoff_is_the_worker_of_another_with_items_evidence_and_questions(
    shared, monkeypatch
):
    monkeypatch.setenv("LEASES_TOKEN", TOKEN)
    team = fanout(Worker(a2a={"url": shared.url, "token_env": "LEASES_TOKEN"}))
    texts = {"plain": "Ends in 2031", "asks": "ask 1", "empty": "none here", "bad": "fail now"}
    items = [Item(id=name, text=text) for name, text in texts.items()]
    items.append(Item(id="row", text="rent: 42", fields={"rent": 42}))
    blocked = signoff.run("Find the years.", items, team=team)
    assert "Which year, part 1?" in blocked.questions[0].text
    Ledger().answer(blocked.run, {"q1": "2032"})
    plain, asks, empty, bad, row = signoff.resume(blocked.run, team=team).items
    assert (plain.result, plain.checked_by) == ("2031", ["code"])
    assert [(one.source, one.quote) for one in plain.evidence] == [("plain", "Ends in 2031")]
    assert (asks.result, row.text) == ("2032", '{"rent":42}')
    assert (empty.status, empty.nothing_found) == ("accepted", True)
    assert bad.status == "missing"
    assert "NOT signed off" in bad.reason


def test_a_long_number_in_a_row_is_not_rounded_on_its_way_there_or_back(shared, monkeypatch):
    monkeypatch.setenv("LEASES_TOKEN", TOKEN)
    team = fanout(Worker(a2a={"url": shared.url, "token_env": "LEASES_TOKEN"}))
    row = Item(id="row", text="An account", fields={"account": 12345678901234567891})
    assert signoff.run("Copy it.", [row], team=team).items[0].result == row.fields


def test_a_served_pipeline_that_found_nothing_is_nothing_found_to_its_caller(tmp_path, monkeypatch):
    monkeypatch.setenv("LEASES_TOKEN", TOKEN)
    items = [Item(id="empty", text="none here"), Item(id="plain", text="Ends in 2031")]
    with in_thread(team_file(tmp_path, topology="pipeline"), tmp_path) as agent:
        team = fanout(Worker(a2a={"url": agent.url, "token_env": "LEASES_TOKEN"}))
        result = signoff.run("Find the years.", items, team=team)
    assert result.status == "complete"
    assert [item.nothing_found for item in result.items] == [True, False]
    assert result.items[1].result == "2031"


def test_the_sdks_deprecated_tracing_is_off(monkeypatch):
    monkeypatch.delenv("OTEL_INSTRUMENTATION_A2A_SDK_ENABLED", raising=False)
    code = "from signoff.config.remotes import Remote; Remote(url='http://127.0.0.1').connect()"
    words = [sys.executable, "-W", "error:Legacy A2A tracing", "-c", code]
    subprocess.run(words, check=True, timeout=PATIENCE)
