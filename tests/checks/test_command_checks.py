import json
from pathlib import Path

import pytest
from confined import needs_sandbox, passes

from signoff import Team, Worker, load_team, run
from signoff.testing import ScriptedModel, call
from support import MET, events, fanout, honest, items, safe, write


def test_a_check_is_given_the_report_and_the_brief_and_a_root_check_the_draft():
    team = fanout(safe(honest, checks=[["tee", "work.json"]]), accept=[["tee", "root.json"]])
    result = run("When?", items(1), team=team)
    work, root = (json.loads(Path(f"{name}.json").read_text()) for name in ("work", "root"))
    assert (result.status, result.checked_by) == ("complete", ["code"])
    assert (work["report"]["result"], work["brief"]["items"][0]["id"]) == ("2031", "doc1")
    assert root["draft"]["items"][0]["result"] == "2031"


def test_the_end_of_its_output_is_the_feedback():
    briefs = []
    check = ["sh", "-c", "seq 5000; echo 1 failed >&2; exit 1"]
    worker = safe(lambda brief: briefs.append(brief) or honest(brief), checks=[check], attempts=2)
    assert run("When?", items(1), team=fanout(worker)).status == "failed"
    feedback = briefs[1].feedback
    assert "status 1" in feedback and feedback.endswith("\n5000\n1 failed") and len(feedback) < 4200


@pytest.mark.parametrize(
    "check",
    [
        {"command": ["./absent"], "workspace": True, "sandbox": False},
        pytest.param({"command": ["./absent"], "workspace": True}, marks=needs_sandbox),
    ],
)
def test_a_program_that_cannot_start_is_a_crashed_check(check):
    result = run("When?", items(1), team=fanout(safe(honest, checks=[check], attempts=1)))
    assert result.status == "failed" and "crashed: ./absent cannot start" in result.items[0].reason
    result = run("When?", items(1), team=fanout(safe(honest), accept=[check]))
    assert result.stop_reason == "root_check_failed" and "Fix it and resume" in result.reason


def test_a_check_has_the_workers_timeout():
    worker = safe(honest, checks=[["sleep", 60]], timeout=0.5, attempts=1)
    assert "crashed: TimeoutError" in run("When?", items(1), team=fanout(worker)).items[0].reason


@needs_sandbox
def test_failing_tests_send_the_work_back_whatever_the_worker_says():
    write("test_add.py", "from add import add\ndef test_add(): assert add(2, 3) == 5")
    team = """
        topology: pipeline
        workers:
          coder:
            tools: [files]
            checks: [{command: [pytest, -q, --disable-plugin-autoload], workspace: true}]
    """
    tries = (call("write_file", path="add.py", text=f"def add(a, b): return a {s} b") for s in "-+")
    replies = [reply for one in tries for reply in (one, {"result": "The tests pass."})]
    with ScriptedModel(work=replies, accept=[MET]) as model:
        result = run("Add.", ["test_add.py"], team=load_team(write("team.yaml", team)), model=model)
    first, second = (event.verdict for event in events(result, "attempt_judged"))
    assert "assert -1 == 5" in first.feedback and second.accepted and result.status == "complete"


@needs_sandbox
@pytest.mark.parametrize("workspace", [False, True])
def test_what_a_check_reads_in_the_workspace_labels_the_work(workspace):
    async def flow(ctx):
        await ctx.delegate("taint", "taint")
        await ctx.delegate("clean", "clean")

    def says(brief):
        return {"result": "Words."}

    workers = {
        "taint": safe(says, labels=["untrusted"], workspace=True, checks=[passes]),
        "clean": Worker(
            model=ScriptedModel(work=[{"result": "Words."}]),
            checks=[{"command": ["ls"], "workspace": workspace}],
        ),
    }
    result = run("Go.", team=Team(topology=flow, workers=workers))
    assert events(result, "attempt_judged")[-1].labels == ("untrusted",)


@pytest.mark.parametrize(
    ("keys", "why"),
    [
        ({"checks": [{"command": ["ls"], "sandbox": {"seconds": 1}}]}, "give `workspace: true`"),
        ({"command": ["ls"], "sandbox": True}, "give `workspace: true`"),
        ({"command": ["ls"], "workspace": True, "cwd": "."}, "leave this key out"),
        ({"python": honest, "workspace": True, "sandbox": True}, "only a command has this key"),
    ],
)
def test_a_key_that_would_do_nothing_is_refused(keys, why):
    with pytest.raises(ValueError, match=why):
        Worker(**keys)
