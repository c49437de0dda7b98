"""The harness, on signoff's side alone and on tiny work. Nothing here depends on a time."""

import json
import subprocess
import sys
from importlib import import_module

import pytest

from support import PROJECT


@pytest.fixture
def speed(monkeypatch):
    monkeypatch.syspath_prepend(PROJECT)
    return lambda module: import_module(f"bench.speed.{module}")


def test_the_command_measures_signoff_on_the_work_of_each_kind(tmp_path):
    options = ["--scale", "0.005", "--no-peers", "--no-warm-up", "--cache", tmp_path, "--json"]
    names = ["documents", "rows", "calls", "rounds", "long", "loop", "plan", "start"]
    command = [sys.executable, "-m", "bench.speed", *names, *options]
    done = subprocess.run(command, cwd=PROJECT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    rows = json.loads(done.stdout)["rows"]
    assert list(rows) == names
    for row in rows.values():
        assert row["figures"] and all(value > 0 for value in row["figures"].values())
        assert {target["holds"] for target in row["targets"]} == {None}


def test_a_side_that_fails_gives_no_figure(speed, tmp_path):
    def crash(lab):
        return {"s": lab.time(tmp_path, sys.executable, "-c", "raise SystemExit('Broke.')").wall}

    row, lab = speed("figures").Row("Crash", crash, []), speed("lab").Lab(tmp_path, tmp_path)
    found = speed("__main__").measured(row, lab, 1, warm=False)
    assert "Broke." in found["failed"] and not found["figures"]


@pytest.mark.parametrize(
    ("change", "fault"), [({"result": "1999"}, "answers are wrong"), ({"evidence": []}, "evidence")]
)
def test_a_run_that_only_looks_complete_gives_no_figure(speed, change, fault):
    item = {"result": "2030", "evidence": [{"quote": "2030"}], "checked_by": ["code"]} | change
    timed = speed("lab").Timed(1, 1, 1, json.dumps({"status": "complete", "items": [item]}))
    with pytest.raises(speed("lab").Failed, match=fault):
        speed("fanning").checked(timed, 1)


def test_a_target_is_a_ratio_of_the_runs_own_figures(speed):
    target = speed("figures").Target("peer s", "signoff s", "at least", 5)
    verdicts = [
        target.holds({"signoff s": 2} | peer) for peer in ({"peer s": 10}, {"peer s": 9}, {})
    ]
    assert verdicts == [True, False, None]
