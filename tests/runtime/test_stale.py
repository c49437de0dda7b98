"""A resume after the checks or the files have changed."""

from pathlib import Path

import pytest

import signoff
from signoff import Ledger, Team, Worker
from support import fanout, honest, items, safe, write

ALL = {"dispatches": 99}


def not_2031(report, brief):
    assert report.result != "2031", "That is too early."


def passes(report, brief):
    return True


def team_of(*checks, nested=False):
    reader = safe(honest, checks=list(checks))
    return fanout(Worker(team=fanout(reader)) if nested else reader, concurrency=1)


def begin(*checks, nested=False):
    team = team_of(*checks, nested=nested)
    result = signoff.run("When?", items(2), team=team, budget={"dispatches": 1 + nested})
    assert result.coverage.missing == ["doc2"]


@pytest.mark.parametrize("before", [[], [passes]])
@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("forked", [False, True])
def test_accepted_work_that_a_changed_check_rejects_is_not_signed_off(before, nested, forked):
    begin(*before, nested=nested)
    run = Ledger().fork("r1") if forked else "r1"
    result = signoff.resume(run, team=team_of(not_2031, nested=nested), budget=ALL)
    assert (result.status, result.coverage.missing) == ("partial", ["doc1"])
    assert "too early" in result.items[0].reason and "2031" not in result.answer
    assert "doc1" in result.reason and f"--reuse {run}" in result.reason
    signoff.write_receipt(run, "receipt.json")
    assert signoff.verify_receipt("receipt.json", items=items(2)).holds


@pytest.mark.parametrize("way", ["undo", "waive"])
def test_the_run_goes_on_once_the_change_is_undone_or_the_item_waived(way):
    begin()
    signoff.resume("r1", team=team_of(not_2031), budget=ALL)
    if way == "waive":
        Ledger().waive("r1", "doc1", "It is void.")
    result = signoff.resume("r1", team=team_of() if way == "undo" else team_of(not_2031))
    first = "accepted" if way == "undo" else "waived"
    assert (result.status, result.items[0].status) == ("complete", first)
    assert ("too early" in "".join(result.unresolved)) == (way == "waive")


def test_no_later_stage_acts_on_work_that_a_changed_check_rejects():
    sent = []

    def team(*checks):
        sender = Worker(python=lambda brief: sent.append(brief) or honest(brief))
        workers = {"reader": safe(honest, checks=list(checks)), "sender": sender}
        return Team(topology="pipeline", workers=workers)

    signoff.run("When?", items(1), team=team(), budget={"dispatches": 1})
    assert (signoff.resume("r1", team=team(not_2031), budget=ALL).status, sent) == ("failed", [])


def logs(report, brief):
    with Path("checked.txt").open("a") as file:
        print(brief.items[0].id, file=file)


@pytest.mark.parametrize("before", [logs, passes])
def test_a_check_runs_once_on_each_report(before):
    begin(before)
    signoff.resume("r1", team=team_of(logs))
    assert signoff.resume("r1", team=team_of(logs), budget=ALL).status == "complete"
    assert Path("checked.txt").read_text().split() == ["doc1", "doc2"]


def test_the_result_and_the_receipt_name_the_files_that_have_changed_or_gone():
    files = [write(f"{name}.txt", "It ends in 2031.") for name in "abc"]
    signoff.run("When?", files, team=team_of(), budget={"dispatches": 1})
    write("a.txt", "It ends in 2040.")
    Path("b.txt").unlink()
    result = signoff.resume("r1", team=team_of(), budget=ALL)
    said = [line.partition(" since")[0] for line in result.unresolved]
    assert (result.status, said) == ("complete", ["a.txt has changed", "b.txt is gone"])
    signoff.write_receipt("r1", "receipt.json")
    assert signoff.verify_receipt("receipt.json").unresolved == result.unresolved


@pytest.mark.parametrize(("year", "stale"), [("2031", 0), ("2040", 1)])
def test_a_secret_that_format_1_struck_from_a_snapshot_is_no_change(year, stale, monkeypatch):
    monkeypatch.setattr("signoff.api.start.FORMAT", 1)
    file = write("a.txt", "With [secret] or [secret], it ends in 2031.")
    signoff.run("When?", [file], team=team_of(), budget={"dispatches": 0})
    write(file, f"With made-up-key-1 or made-up-key-2, it ends in {year}.")
    assert len(signoff.resume("r1", team=team_of(), budget=ALL).unresolved) == stale
