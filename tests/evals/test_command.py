"""`signoff eval`, and the page that it writes."""

import json
from pathlib import Path

from bs4 import BeautifulSoup

from support import cli, completion, model_server, write

SLY = "<script>x</script>\x1b[2J"


def test_a_threshold_fails_the_command_and_the_report_can_be_had_again():
    write("work.py", f"def say(brief): return {{'result': {SLY!r}}}\ndef ok(report, brief): ...")
    write("t.yaml", "topology: pipeline\nworkers: {w: {python: work.py:say, checks: [work.py:ok]}}")
    write("t.jsonl", json.dumps({"id": SLY, "goal": "Add 2 and 2.", "expected": 4}))
    with model_server(lambda _: completion({"result": "4"})) as server:
        model = ["--model", "served", "--base-url", server.url, "--price", "1,5"]
        words = ["t.jsonl", "--team", "t.yaml", "-k", "2", "--baseline", "--threshold", "0.5"]
        ran = cli("eval", *words, *model, "--json")
    report = json.loads(ran.stdout)
    assert (ran.returncode, report["pass_k"]) == (1, {"1": 0, "2": 0})
    assert report["baseline"]["pass_k"] == {"1": 1, "2": 1} and report["baseline"]["yield"] is None
    assert round(report["baseline"]["per_success"]["usd"], 6) == 0.0002

    again = cli("eval", "--id", report["id"], "--out", "r.html")
    assert again.returncode == 0
    assert "cannot tell" in again.stdout and "2 of 2" in again.stdout
    assert "\x1b" not in again.stdout + ran.stderr
    why = cli("explain", report["trials"][0]["run"]).stdout
    assert "trial of eval e1: signed off, but wrong" in why and "expects “4”" in why
    page = BeautifulSoup(Path("r.html").read_text("utf-8"), "html.parser")
    assert len(page("svg")) == 3 and "<script>x</script>" in page.text
    assert not page("script") and not page.select("[src], [href]")
