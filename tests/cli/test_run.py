import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

from support import SIGNOFF, cli, completion, model_server, write

WORK = """
    def read(brief):
        item = brief.items[0]
        print("noise from a worker")
        quote = "never said" if "lie" in item.text else item.text
        return {"result": item.text.split()[-1], "evidence": [{"source": item.id, "quote": quote}]}
"""


@pytest.fixture(autouse=True)
def project():
    write("work.py", WORK)
    write("docs/a.txt", "It ends in 2031")
    write("docs/b.txt", "It ends in 2032")
    team()


def team(keys="effects: none"):
    write("team.yaml", f"topology: fanout\nworkers:\n  reader: {{python: work.py:read, {keys}}}\n")


def run(*more, **options):
    return cli("run", "When?", "docs", "--team", "team.yaml", *more, **options)


def test_prints_a_table_then_coverage_stop_reason_and_spend():
    done = run()
    assert done.returncode == 0
    rows = [line.split(maxsplit=3) for line in done.stdout.splitlines() if line.startswith("docs/")]
    assert rows == [
        ["docs/a.txt", "2031", "copied", "line 1: It ends in 2031"],
        ["docs/b.txt", "2032", "copied", "line 1: It ends in 2032"],
    ]
    for said in ("complete (satisfied)", "2 of 2 accepted", "2 dispatches"):
        assert said in done.stdout
    assert "accepted  reader: docs/a.txt" in done.stderr
    assert "\x1b" not in done.stdout + done.stderr


def test_json_is_alone_on_stdout_and_show_gives_the_same():
    done = run("--json", "--id", "mine")
    assert "noise from a worker" in done.stderr
    result = json.loads(done.stdout)
    assert result["coverage"] == {
        "total": 2,
        "accepted": 2,
        "waived": [],
        "missing": [],
        "parts": 2,
        "left_out": {},
    }
    assert json.loads(cli("show", "mine", "--json").stdout) == result
    assert [one["run"] for one in json.loads(cli("runs", "--json").stdout)] == ["mine"]


def test_a_partial_run_names_what_is_missing_and_completes_after_a_waiver():
    write("docs/b.txt", "A lie")
    done = run()
    assert done.returncode == 3
    assert "MISSING" in done.stdout
    assert "missing: docs/b.txt" in done.stdout
    assert "partial" in cli("runs").stdout
    assert "signoff resume r1" in cli("waive", "r1", "docs/b.txt", "Not a lease.").stdout
    resumed = cli("resume", "r1")
    assert resumed.returncode == 0
    assert "waived: docs/b.txt" in resumed.stdout


def test_a_run_with_nothing_accepted_exits_1():
    write("docs/a.txt", "A lie")
    write("docs/b.txt", "A lie")
    assert run().returncode == 1


def test_show_explains_each_dispatch_and_verdict():
    write("docs/b.txt", "A lie")
    run()
    shown = cli("show", "r1").stdout
    for said in ("reason: ", "stop when: ", "attempt 1: accepted by code", "worker reader"):
        assert said in shown
    assert "attempt 3: not accepted by code: The quote 'never said'" in shown
    tasks = json.loads(cli("show", "r1", "--all", "--json").stdout)["tasks"]
    assert [task["spent"]["dispatches"] for task in tasks] == [1, 3]


@pytest.mark.parametrize(
    ("answers", "status"),
    [(["all", "approve"], 0), (["q1,q2", "approve"], 0), (["q1", "approve", "q2", "deny"], 3)],
)
def test_in_a_pipe_a_question_exits_4_with_the_command_to_type(answers, status):
    team("approval: true")
    blocked = run("--ledger", "my ledger.db")
    assert blocked.returncode == 4
    assert "signoff answer r1 q1 approve --ledger 'my ledger.db'" in blocked.stdout
    assert cli("answer", "r1", *answers, "--ledger", "my ledger.db").returncode == 0
    assert cli("resume", "r1", "--ledger", "my ledger.db").returncode == status


def test_the_command_to_type_offers_always_where_the_question_takes_it():
    team("labels: [untrusted, acts]")
    assert "signoff answer r1 q1 approve    # or deny, or always" in run().stdout


def test_on_a_terminal_the_run_asks_in_place():
    team("approval: true")
    ours, theirs = pty.openpty()
    os.write(ours, b"maybe\napprove\napprove\n")
    done = subprocess.run(
        [*SIGNOFF, "run", "When?", "docs", "--team", "team.yaml"],
        stdin=theirs,
        stderr=theirs,
        stdout=subprocess.PIPE,
        timeout=60,
    )
    assert done.returncode == 0
    assert b"Answer q1 with approve or deny" in os.read(ours, 100_000)


def test_a_run_that_a_person_took_over_is_not_resumed_by_an_answer_in_place():
    write(
        "over.py",
        """
        import time, signoff

        def read(brief):
            if brief.items[0].id.endswith("b.txt"):
                while not signoff.Ledger().result("r1").questions:
                    time.sleep(0.02)
                signoff.Ledger().takeover("r1")
                time.sleep(0.5)  # the run's process looks for news every tenth of a second
            return {"status": "blocked", "reason": "Which year?"}
        """,
    )
    write(
        "over.yaml", "topology: fanout\nworkers:\n  reader: {python: over.py:read, effects: none}"
    )
    ours, theirs = pty.openpty()
    os.write(ours, b"2031\n2031\n\n\n")
    words = [*SIGNOFF, "run", "When?", "docs", "--team", "over.yaml"]
    done = subprocess.run(words, stdin=theirs, stderr=theirs, stdout=subprocess.PIPE, timeout=60)
    assert b"Run r1: blocked (human_takeover)" in done.stdout
    assert "run_resumed" not in cli("show", "r1", "--events").stdout


def test_text_from_a_document_stays_text():
    write("docs/a.txt", "\x1b]0;title\x07 [bold]x[/nothing] :smile: \x1b[2J")
    for output in (run().stdout, cli("show", "r1").stdout):
        assert "\x1b" not in output
        assert "[bold]x[/nothing] :smile:" in output


def test_text_that_the_terminal_cannot_encode_does_not_crash_it():
    write("docs/a.txt", "It ends in 二〇三一")
    done = run(env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert (done.returncode, "Traceback" in done.stderr) == (0, False)


def test_base_url_needs_no_key_and_is_remembered_for_a_resume():
    report = {"result": "2031", "evidence": [{"source": "docs/a.txt", "quote": "2031"}]}
    with model_server(lambda body: completion(report)) as server:
        model = ["--model", "served", "--base-url", server.url, "--price", "1,5"]
        stopped = cli("run", "When?", "docs/a.txt", *model, "--budget", "tokens=10", "--json")
        assert json.loads(stopped.stdout)["stop_reason"] == "budget_exhausted"
        resumed = cli("resume", "r1", "--budget", "tokens=9000", "--json")
    result = json.loads(resumed.stdout)
    assert "accepted  reader: docs/a.txt" in resumed.stderr
    assert (result["status"], result["spent"]["usd"]) == ("complete", pytest.approx(0.0002))


@pytest.mark.parametrize(("price", "usd"), [("1,5", 200e-6), ("1,5,0.1", 128e-6)])
def test_cached_tokens_are_charged_at_the_price_that_is_given_for_them(price, usd):
    reply = completion({"result": "2031", "evidence": [{"source": "docs/a.txt", "quote": "2031"}]})
    reply["usage"]["prompt_tokens_details"] = {"cached_tokens": 80}
    with model_server(lambda body: reply) as server:
        model = ["--model", "served", "--base-url", server.url, "--price", price]
        done = cli("run", "When?", "docs/a.txt", *model, "--json")
    assert json.loads(done.stdout)["spent"]["usd"] == pytest.approx(usd)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["run", "When?", "doc"], "docs"),
        (["run", "When?", "docs/*.pdf"], "docs/*.pdf"),
        (["run", "When?", "empty"], "empty"),
        (["run", "When?", "--rows", "header.csv"], "no data rows"),
        (["run", "When?", "--team", "nowhere.yaml"], "nowhere.yaml"),
        (["run", " ", "docs"], "goal is empty"),
        (["run", "When?", "docs", "--model", "openai:gpt-5"], "OPENAI_API_KEY"),
        (["run", "When?", "docs", "--model", "mistral:small"], "pip install"),
        (["run", "When?", "docs", "--model", "gpt"], "provider:model"),
        (["run", "When?", "docs", "--budget", "token=5"], "Did you mean 'tokens'"),
        (["run", "When?", "docs", "--budget", "usd=lots"], "usd"),
        (["run", "When?", "docs", "--budget", "5"], "KEY=VALUE"),
        (["run", "When?", "docs", "--price", "1,5,2"], "cache_read must be at most input"),
        (["run", "When?", "docs", "--base-url", "http://me:key@127.0.0.1/v1"], "SIGNOFF_API_KEY"),
        (["show", "r1"], "no ledger"),
        (["answer", "r1", "q1"], "its answer"),
        (["check"], "--team"),
    ],
)
def test_wrong_usage_gets_one_clear_line_and_exit_2(words, said):
    Path("empty").mkdir()
    write("header.csv", "name,rent\n")
    done = cli(*words)
    assert (done.returncode, done.stdout) == (2, "")
    [line] = done.stderr.splitlines()
    assert said in line


def test_help_loads_no_model_library():
    command = [sys.executable, "-X", "importtime", "-m", "signoff", "run", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--base-url" in done.stdout
    assert not [name for name in ("pydantic_ai", "onnxruntime", "openai") if name in done.stderr]


def test_garbage_that_a_worker_leaves_is_collected_while_the_run_goes_on():
    write(
        "work.py",
        """
        import weakref

        class Ring:
            def __init__(self):
                self.itself = self

        async def read(brief):
            first, item = weakref.ref(Ring()), brief.items[0]
            for _ in range(250_000):
                Ring()
            evidence = [{"source": item.id, "quote": item.text}]
            return {"result": "kept" if first() else "collected", "evidence": evidence}
        """,
    )
    assert [row["result"] for row in json.loads(run("--json").stdout)["items"]] == ["collected"] * 2
