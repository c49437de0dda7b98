import json
import subprocess
import sys
from pathlib import Path

import pytest
from confined import needs_sandbox, passes, pipeline, until

from signoff import Item, Ledger, SignoffError, Worker, load_team, run
from signoff.programs import process as programs
from support import SIGNOFF, fanout, items, write

REPORT = """echo '{"result": "2031", "evidence": [{"source": "doc1", "quote": "2031"}]}'"""
FAMILY = "trap '' TERM; sleep 60 & echo $$ $! > pids.new; mv pids.new pids"


def shell(script, **keys):
    return fanout(Worker(command=["sh", "-c", script], **keys))


def family_is_dead():
    pids = ",".join(Path("pids").read_text().split())
    states = subprocess.run(["ps", "-o", "stat=", "-p", pids], capture_output=True, text=True)
    return all(state.startswith("Z") for state in states.stdout.split())


def test_it_reads_the_brief_and_prints_the_report_in_the_team_files_folder():
    program = """
        import json, sys
        brief = json.load(sys.stdin)
        evidence = [{"source": item["id"], "quote": item["text"]} for item in brief["items"]]
        print(json.dumps({"result": brief["goal"], "evidence": evidence}))
    """
    write("desk/read.py", program)
    worker = f"{{command: ['{sys.executable}', read.py]}}"
    team = load_team(write("desk/team.yaml", f"topology: fanout\nworkers: {{reader: {worker}}}"))
    assert run("Quand ça ?", items(1), team=team).items[0].result == "Quand ça ?"


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("echo broken >&2; exit 3", "status 3: broken"),
        (f"{REPORT}; exit 1", "status 1"),
        ("kill -9 $$", "status -9"),
        ("echo hello", "no JSON report: 'hello'"),
        (r"printf '\377'", "no JSON report"),
        ("true", "no JSON report"),
        ("echo []", "not a Report"),
        ("""echo '{"read_whole": true}'""", "wrong shape"),
        ("head -c 2000000 /dev/zero; sleep 60", "printed more than 1 MiB"),
    ],
)
def test_what_goes_wrong_is_the_items_reason(script, reason, monkeypatch):
    monkeypatch.setattr(programs, "MOST_OUTPUT_MB", 1)
    (item,) = run("When?", items(1), team=shell(script)).items
    assert (item.status, item.attempts) == ("missing", 1) and reason in item.reason


def test_a_program_that_is_not_there_is_refused_at_the_start():
    with pytest.raises(SignoffError, match="no-such-program, which is not found"):
        run("When?", items(1), team=fanout(Worker(command=["no-such-program"])))


def test_a_child_that_lingers_neither_holds_the_attempt_nor_survives_it():
    assert run("When?", items(1), team=shell(f"{FAMILY}; {REPORT}")).status == "complete"
    until(family_is_dead)


@pytest.mark.parametrize(
    ("keys", "stop_reason"),
    [({}, "needs_input"), ({"effects": "none", "attempts": 1}, "attempts_exhausted")],
)
def test_a_timeout_kills_the_whole_group(keys, stop_reason):
    result = run("When?", items(1), team=shell(f"{FAMILY}; wait", timeout=0.5, **keys))
    assert result.stop_reason == stop_reason
    until(family_is_dead)


def test_a_killed_command_is_probed_and_run_again():
    script = f"test -e pids || {{ {FAMILY}; wait; }}; {REPORT}"
    team = shell(script, timeout=0.5, probe=lambda brief: False)
    assert run("When?", items(1), team=team).status == "complete"


@pytest.mark.parametrize("end", ["cancel", "terminate", "kill"])
def test_the_whole_group_ends_with_the_run_however_that_ends(end):
    write("hang.sh", f"{FAMILY}; wait")
    write("team.yaml", "topology: fanout\nworkers: {hang: {command: [sh, hang.sh]}}")
    words = [*SIGNOFF, "run", "When?", "hang.sh", "--team", "team.yaml"]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            until(Path("pids").exists)
            assert not family_is_dead()
            Ledger().cancel("r1") if end == "cancel" else getattr(process, end)()
            until(family_is_dead)
        finally:
            process.kill()


@pytest.mark.parametrize("words", [["cat"], ["printf", "%s", "{prompt}"]])
def test_a_text_command_is_given_a_prompt_and_prints_its_result(words):
    def once_more(report, brief):
        if brief.attempt == 1:
            raise AssertionError("Be brief.")

    agent = Worker(command=words, format="text", job="Read.", effects="none", checks=[once_more])
    assert run("When? $(id) `id`", items(1), team=fanout(agent)).items[0].result == (
        "# Goal\nWhen? $(id) `id`\n\n# Your task\nRead.\n\n# Stop when\n"
        "The report is accepted.\n\n# Item doc1\nLease 1 ends in 2031.\n\n"
        "# Feedback on the last attempt\nBe brief."
    )


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        (r"grep -q 'starts with \"> \"' && printf '2031\n> ends in 2031'", None),
        (r"printf '2032\n> ends in 2032'", "is not in doc1"),
        ("echo 2031", "no evidence from doc1"),
        ("echo; echo thinking >&2", "printed nothing"),
        ("echo Not logged in; exit 1", "status 1: Not logged in"),
    ],
)
def test_a_text_command_with_no_check_must_quote_its_items(script, reason):
    (item,) = run("When?", items(1), team=shell(script, format="text")).items
    assert reason in item.reason if reason else item.status == "accepted"


def test_a_prompt_too_long_for_an_argument_fails_with_the_reason():
    agent = Worker(command=["echo", "{prompt}"], format="text")
    (item,) = run("When?", [Item(id="big", text="word " * 10**6)], team=fanout(agent)).items
    assert "Argument list too long" in item.reason


@pytest.mark.parametrize("sandbox", [pytest.param(True, marks=needs_sandbox), False])
def test_a_worker_in_the_workspace_finds_it_where_the_brief_says(sandbox):
    script = f"cat > brief.json; pwd -P > where; {REPORT.replace('doc1', 'a.txt')}"
    worker = Worker(command=["sh", "-c", script], workspace=True, sandbox=sandbox, checks=[passes])
    result = run("When?", [write("a.txt", "2031")], team=pipeline(worker=worker))
    brief, where = (Path(result.workspace, name).read_text() for name in ("brief.json", "where"))
    expected = "/workspace" if sandbox else result.workspace
    assert result.status == "complete" and json.loads(brief)["workspace"] == where[:-1] == expected
