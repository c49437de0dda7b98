import shutil
from pathlib import Path

import pytest

import signoff
from support import PROJECT, events


@pytest.fixture
def assess():
    shutil.copytree(PROJECT / "examples/due_diligence", ".", dirs_exist_ok=True)
    return lambda: signoff.run("Should we buy it?", ["vendor"], team="team.yaml")


def called(result):
    return [event.worker for event in events(result, "task_opened")]


@pytest.mark.parametrize(
    ("answer", "status", "more"), [("approve", "complete", ["business"]), ("deny", "partial", [])]
)
def test_a_finding_brings_in_security_whose_risk_waits_for_a_person(assess, answer, status, more):
    paused = assess()
    assert (paused.status, paused.stop_reason) == ("blocked", "risk_blocked")
    assert called(paused) == ["performance", "security"]
    signoff.Ledger().answer(paused.run, {"q1": answer})
    result = signoff.resume(paused.run)
    assert (result.status, called(result)[2:]) == (status, more)


def test_with_no_such_finding_security_is_never_called(assess):
    test = Path("vendor/load-test.txt")
    test.write_text(test.read_text().replace("2400", "240"))
    result = assess()
    assert (result.status, called(result)) == ("complete", ["performance", "business"])
