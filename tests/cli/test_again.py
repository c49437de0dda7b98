import json
import os
import time
from pathlib import Path

import pytest

import signoff
from signoff import Ledger
from signoff.api import dry_run
from signoff.api.start import PreparedRun
from signoff.cli import out_file
from signoff.core.errors import UsageError
from support import cli, fanout, honest, items, safe, write

TEAM = ["--team", "team.yaml"]


@pytest.fixture
def project():
    write("work.py", "from support import honest")
    write(
        "team.yaml", "topology: fanout\nworkers: {reader: {python: work.py:honest, effects: none}}"
    )
    for item in items(2):
        write(f"docs/{item.id}.md", item.text)
    return {"env": os.environ | {"PYTHONPATH": str(Path(__file__).parent.parent)}}


def test_a_run_is_reused_shown_forked_written_out_and_deleted(project, monkeypatch):
    signoff.run("When?", "docs", team="team.yaml")
    write("docs/doc2.md", "It ends in 2099.")
    Path("docs/doc3.md").write_bytes(b"\0\1\2")
    dry = dry_run.estimate(PreparedRun.of("When?", "docs", {"team": "team.yaml", "reuse": "r1"}))
    assert [item.status for item in dry.items] == ["reused", "to_do", "unreadable"]

    done = cli("run", "When?", "docs", *TEAM, "--reuse=r1", "--out=part.csv", **project)
    assert (done.returncode, "reused    reader: docs/doc1.md (from r1)" in done.stderr) == (3, True)
    assert "2099" in Path("part.csv").read_text()
    assert "reused from: r1:root/1" in cli("show", "r2").stdout

    listing = cli("show", "r1", "--events").stdout.splitlines()
    at = next(line.split()[0] for line in listing if "attempt_judged" in line)
    then = cli("show", "r1", "--at", at, "--json", "--out=then.json").stdout
    assert json.loads(then) == json.loads(Path("then.json").read_text())
    assert json.loads(then)["coverage"]["accepted"] == 1
    forked = cli("fork", "r1", "--at", at, "--json", "--out=fork.md", **project)
    assert (forked.returncode, json.loads(forked.stdout)["run"]) == (0, "r3")
    assert "2032" in Path("fork.md").read_text()

    with monkeypatch.context() as past:
        past.setattr(time, "time", lambda: 1e9)
        signoff.run("When?", "docs", team="team.yaml")
    assert cli("delete", "--older-than=1").stdout == "Deleted r4.\n"
    assert Ledger().runs() == ["r1", "r2", "r3"]


def test_out_is_refused_before_anything_is_spent(project):
    refused = cli("run", "When?", "docs", *TEAM, "--out=./docs/../docs/doc1.md", **project)
    assert (refused.returncode, "it is an input of the run" in refused.stderr) == (2, True)
    assert not Path(".signoff").exists()
    signoff.run("When?", "docs", team=fanout(safe(honest)), ledger="book.json")
    with pytest.raises(UsageError, match="is a ledger"):
        out_file.check_for("book.json", "book.json", "r1")


def test_a_dry_run_prices_a_model_with_no_key_and_writes_nothing(project):
    shown = cli("run", "When?", "docs", "--dry-run", "--model=openai:gpt-4o-mini").stdout
    assert "docs/doc2.md" in shown
    assert "Estimate: 2 model calls" in shown
    assert "a second look: 6 model calls" in shown
    assert "$0.000" in shown
    assert not Path(".signoff").exists()
