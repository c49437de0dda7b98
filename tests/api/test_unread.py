"""A part of an item that was not read blocks sign-off until a person waives it."""

import shlex
import sys
from pathlib import Path

import pytest
from inputs.test_archives import zipped
from inputs.test_mail import attach, message
from topologies import cases

from signoff import Ledger, SignoffError, Team, Worker, resume, run
from signoff.core.contract import UnreadPart
from support import cli, fanout, honest, items, safe

PAGES = [UnreadPart(where=f"page {n}", reason="it is blurred.") for n in (3, 4)]
READER = fanout(safe(honest))


def scope():
    whole, partly = items(2)
    return [whole, partly.model_copy(update={"unread": PAGES})]


def statuses(result):
    return [item.status for item in result.items]


@pytest.mark.parametrize("name", [one for one in cases.NAMES if one != "split"])
def test_it_blocks_every_topology_and_a_waiver_redoes_no_work(name):
    team = cases.team_of(name, cases.truthful)
    first = cases.run(team, scope())
    assert (first.status, statuses(first)) == ("partial", ["accepted", "missing"])
    assert "doc2 (page 3)" in first.reason and first.coverage.parts == 1
    assert Ledger().waive_unread(first.run, "Only signatures.") == [
        "doc2 (page 3)",
        "doc2 (page 4)",
    ]
    second = cases.resume(first, team)
    assert (second.status, statuses(second)) == ("complete", ["accepted", "accepted"])
    assert second.spent.dispatches == first.spent.dispatches


def test_each_part_needs_its_own_waiver():
    run("When?", scope(), team=READER)
    Ledger().waive("r1", "doc2 (page 3)", "Blank.")
    assert resume("r1", team=READER).status == "partial"
    with pytest.raises(SignoffError, match="already waived"):
        Ledger().waive("r1", "doc2 (page 3)", "Blank.")
    with pytest.raises(SignoffError, match=r"Did you mean 'doc2 \(page [34]\)'"):
        Ledger().waive("r1", "doc2 (page 5)", "Blank.")
    Ledger().waive("r1", "doc2 (page 4)", "Blank.")
    result = resume("r1", team=READER)
    assert (result.status, result.items[1].result) == ("complete", "2032")


def test_the_whole_item_can_be_waived_though_its_work_was_accepted():
    run("When?", scope(), team=READER)
    Ledger().waive("r1", "doc2", "Too little was read.")
    result = resume("r1", team=READER)
    assert (result.status, statuses(result)) == ("complete", ["accepted", "waived"])


def test_a_program_that_reads_text_is_told():
    script = "import sys; print('(page 4)' in sys.stdin.read()); print('> ends in 2032')"
    worker = Worker(command=[sys.executable, "-c", script], format="text", effects="none")
    run("When?", scope()[1:], team=fanout(worker))
    Ledger().waive_unread("r1", "Blank.")
    assert Ledger().result("r1").items[0].result.startswith("True")


def test_the_option_waives_parts_and_names_the_files_that_it_leaves():
    Path("a.eml").write_bytes(bytes(attach(message(), "plan.dwg", b"\0")))
    Path("my plan.dwg").write_bytes(b"\0")
    run("When?", ["a.eml", "my plan.dwg"], team=READER)
    done = cli("waive", "r1", "--unread", "Drawings.")
    assert done.stdout.startswith("Waived a.eml (attachment plan.dwg).")
    assert resume("r1", team=READER).coverage.missing == ["my plan.dwg"]
    assert cli(*shlex.split(done.stderr.rpartition("signoff ")[2])).returncode == 0
    assert resume("r1", team=READER).status == "complete"


def test_a_waiver_of_nothing_or_with_no_reason_is_refused():
    run("When?", items(1), team=READER, budget={"dispatches": 0})
    with pytest.raises(SignoffError, match="no unread part"):
        Ledger().waive_unread("r1", "Blank.")
    done = cli("waive", "r1", "doc1", "--unread", "Blank.")
    assert (done.returncode, "Give what to waive" in done.stderr) == (2, True)
    run("When?", scope(), team=READER)
    with pytest.raises(SignoffError, match="reason"):
        Ledger().waive_unread("r2", " ")


def summary(brief):
    first = brief.inputs[0]
    return {"result": first.result, "evidence": [{"source": first.id, "quote": first.result}]}


SUMMARY = Team(topology="pipeline", workers={"summary": safe(summary)})


def test_a_follow_up_inherits_the_open_parts_and_only_names_the_waived_ones():
    run("When?", scope(), team=READER)
    Ledger().waive("r1", "doc2 (page 3)", "Blank.")
    result = run("Sum up.", team=SUMMARY, after="r1")
    assert result.status == "partial"
    assert [one[:13] for one in sorted(result.unresolved)] == ["doc2 (page 3)", "doc2 (page 4)"]
    assert Ledger().waive_unread("r2", "Blank.") == ["doc2 (page 4)"]
    assert resume("r2", team=SUMMARY).status == "complete"


def test_a_follow_up_that_reads_the_item_whole_settles_its_parts():
    run("When?", scope(), team=READER)
    run("Sum up.", team=SUMMARY, after="r1")
    result = run("When?", items(2)[1:], team=READER, after="r2")
    assert (result.status, result.unresolved) == ("complete", [])


@pytest.mark.parametrize(("path", "status"), [("room.zip", "complete"), ("room.zip/a", "partial")])
def test_a_follow_up_settles_a_damaged_archive_by_reading_all_of_it(path, status):
    Path("room.zip").write_bytes(b"torn")
    run("When?", [*items(1), "room.zip"], team=READER)
    Path("room.zip").write_bytes(zipped({"a": "In 2040.", "b": "In 2041."}))
    assert run("When?", [path], team=READER, after="r1").status == status


def test_the_terminal_and_explain_name_the_command():
    run("When?", scope(), team=READER)
    assert "signoff waive r1 --unread REASON" in cli("show", "r1").stdout
    explanation = Ledger().explain("r1")
    assert "1 of 2 items accepted" in explanation.summary
    assert "signoff waive r1 --unread REASON" in explanation.findings[0].change
    assert "signoff waive r1 'doc2 (page 3)' REASON" in explanation.next
