import asyncio
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from confined import needs_sandbox, passes, pipeline, results, shown, until, user_of

from signoff import Ledger, SignoffError, Team, Tool, Worker, arun, resume, run
from signoff.testing import ScriptedModel, call

pytestmark = needs_sandbox

ROWS = Path(".signoff/ledger-workspaces/r1/rows.txt")
APPEND = "echo 100 >> rows.txt; until [ -e go ]; do sleep 0.01; done"


def shell(command):
    return call("run_shell", command=command)


def python(code):
    return call("run_python", code=code)


def test_code_shares_the_workspace_with_the_files_kit():
    calls = (
        call("write_file", path="sums.py", text="TOTAL = 6 * 7"),
        python("import sums; print(sums.TOTAL, file=open('out', 'w'))"),
        shell("cat out; echo oops >&2; exit 2"),
        call("read_file", path="out"),
    )
    assert results(["files", "code"], *calls)[1:] == [
        "Exit status 0.\nIt printed nothing.",
        "Exit status 2.\n42\noops",
        "42",
    ]


@pytest.mark.parametrize(
    ("code", "limits", "quote"),
    [
        ("1 / 0", {}, "ZeroDivisionError"),
        ("while True: pass", {"seconds": 0.2}, "It was stopped: it ran for more than 0.2 s."),
    ],
)
def test_a_failure_is_a_result_that_can_be_cited(code, limits, quote):
    report = {"result": quote, "evidence": [{"source": "call-1", "quote": quote}]}
    coder = Worker(
        model=ScriptedModel(work=[python(code), report]), tools=[{"use": "code"} | limits]
    )
    assert run("Does it work?", team=pipeline(coder=coder)).status == "complete"


def test_with_no_sandbox_the_run_does_not_start(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(SignoffError, match=r"needs its code tools.*SIGNOFF_SANDBOX=off"):
        results(["code"])


def test_a_resume_runs_no_recorded_call_again():
    def confirm() -> str:
        return "Yes."

    tools = ["code", Tool(python=confirm, approval=True)]
    team = pipeline(
        coder=user_of(tools, shell("echo 1 >> n"), call("confirm"), shell("echo 2 >> n"))
    )
    assert run("Count.", team=team).status == "blocked"
    Ledger().answer("r1", {"q1": "approve"})
    result = resume("r1", team=team)
    assert (result.status, Path(result.workspace, "n").read_text()) == ("complete", "1\n2\n")


@pytest.mark.parametrize("way", ["none", "file", "code", "command", "check", "function"])
def test_labels_cannot_be_laundered_through_the_workspace(way):
    """The second worker is told nothing of the first, and meets it only in the workspace."""
    sent, both = [], ["untrusted", "private"]

    def send() -> str:
        sent.append(True)
        return "Sent."

    def look() -> str:
        return "A secret."

    async def flow(ctx):
        await ctx.delegate("first", "first")
        await ctx.delegate("second", "second")

    tools = [Tool(python=look, effects="none", labels=both), "files", "code"]
    cited = {"result": "A secret", "evidence": [{"source": "call-1", "quote": "A secret."}]}
    keep = {"command": ["tee", "kept"], "workspace": True}
    first = {
        "none": Worker(tools=tools, model=ScriptedModel(work=[call("look"), cited])),
        "function": user_of(tools, call("look")),  # its check is given the workspace's path
        "file": user_of(tools, call("look"), call("write_file", path="kept", text="A secret.")),
        "code": user_of(tools, call("look"), shell("echo A secret. > kept")),
        "command": Worker(**keep, format="text", labels=both, checks=[passes]),
        "check": Worker(python=lambda _: {"result": 1}, effects="none", labels=both, checks=[keep]),
    }[way]
    second = user_of(["code", send], shell("cat kept"), call("send"))
    result = run("Go.", team=Team(topology=flow, workers={"first": first, "second": second}))
    expected = ("satisfied", [True]) if way == "none" else ("risk_blocked", [])
    assert (result.stop_reason, sent) == expected


def test_code_can_run_a_given_script_and_open_a_file_that_no_model_can_read():
    Path("size.sh").write_text("#!/bin/sh\nwc -c < data.bin")
    Path("size.sh").chmod(0o755)
    Path("data.bin").write_bytes(b"\0\1\2")
    worker = user_of(["code"], [shell("./size.sh")])
    run("Do it.", ["size.sh", "data.bin"], team=pipeline(user=worker))
    assert shown(worker) == ["Exit status 0.\n3"]


def test_code_that_opens_a_file_by_its_absolute_id_is_told_where_it_is():
    (given := Path("a.txt").absolute()).write_text("Hello.")
    calls = python(f"open('{given}')"), shell(f"cat {given}"), shell(f"cat .{given}")
    *missed, found = results(["code"], *calls, files=[given])
    assert all("leave out any / or ../" in said for said in missed)
    assert found == "Exit status 0.\nHello."


def interrupted(team):
    """Start a run, and cut it off once it has added its row."""

    async def cut_off():
        running = asyncio.ensure_future(arun("Add a row.", team=team))
        await asyncio.to_thread(until, lambda: ROWS.exists() and ROWS.read_text())
        running.cancel()
        await asyncio.wait([running])

    asyncio.run(cut_off())
    ROWS.with_name("go").touch()


def test_a_call_that_was_cut_off_is_not_run_again_and_the_model_is_told():
    worker = user_of(["code"], shell(APPEND), shell("cat rows.txt"))
    interrupted(team := pipeline(user=worker))
    assert resume("r1", team=team).status == "complete"
    told, seen = shown(worker)
    assert "may have run in part" in told and seen == "Exit status 0.\n100"


@pytest.mark.parametrize(("name", "made"), [("edit_file", "ab"), ("write_file", "again")])
def test_of_the_changes_to_a_file_only_a_write_is_made_again_after_a_crash(name, made):
    keys = {"old": "a", "new": "ab"} if name == "edit_file" else {"text": "again"}
    calls = call("write_file", path="f", text="a"), call(name, path="f", **keys)
    result = run("Edit.", team=pipeline(user=user_of(["files"], *calls)))
    intent = next(e.seq for e in reversed(Ledger().events("r1")) if _is_call(e.event, name))
    with closing(sqlite3.connect(".signoff/ledger.db")) as db, db:
        db.execute("DELETE FROM events WHERE seq > ?", [intent])
        db.execute("UPDATE runs SET (seq, hash) = (SELECT max(seq), hash FROM events)")
    (file := Path(result.workspace, "f")).write_text("ab")
    assert resume("r1", team=pipeline(user=user_of(["files"]))).status == "complete"
    assert file.read_text() == made


def _is_call(event, name):
    return event.type == "step_started" and event.name == name


@pytest.mark.parametrize("keys", [{}, {"effects": "idempotent"}])
def test_a_command_that_was_cut_off_runs_again_only_if_someone_says_that_it_may(keys):
    command = ["sh", "-c", f"{APPEND}; echo Done."]
    adder = Worker(command=command, workspace=True, format="text", checks=[passes], **keys)
    interrupted(team := pipeline(adder=adder))
    result = resume("r1", team=team)
    if not keys:
        assert [q.kind for q in result.questions] == ["unknown_effect"]
        assert ROWS.read_text() == "100\n"
        Ledger().answer("r1", {"q1": "retry"})
        result = resume("r1", team=team)
    assert (result.status, ROWS.read_text()) == ("complete", "100\n100\n")
