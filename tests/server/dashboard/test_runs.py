"""The list of runs, one run, and what is kept of them."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from server.dashboard.desks import Desk
from server.serving import eventually, in_thread

from signoff.core.errors import LedgerError
from signoff.server import run_cache
from signoff.server.dashboard.schemas import Schema
from signoff.store import open_store
from signoff.store.sqlite import SqliteStore


def tamper(desk, query, *values):
    with closing(sqlite3.connect(desk.ledger.location)) as db, db:
        db.execute(query, values)


@pytest.fixture
def reads(monkeypatch):
    """The run and the number of events of each read."""
    seen, read = [], SqliteStore.read

    def counting(store, run, *rest, **keys):
        seen.append((run, len(entries := read(store, run, *rest, **keys))))
        return entries

    monkeypatch.setattr(SqliteStore, "read", counting)
    return seen


def test_the_list_is_searched_filtered_and_paged(bare):
    assert bare.get("/runs") == {"total": 0, "next": None, "rows": [], "trials": 0} | {
        "by_status": {},
        "by_state": {},
    }
    bare.run("ends in 2031", goal="Read the Leases", id="whole")
    bare.run("ends in 2031", "invent it", goal="Read the other leases", id="short")
    bare.run("ask Which?", goal="Count the shops", id="asking")

    def found(**query):
        return [row["run"] for row in bare.rows("/runs", **query)]

    assert found() == ["asking", "short", "whole"]
    assert found(search="leases READ") == ["short", "whole"]
    assert found(status="complete") == ["whole"]
    assert (found(needs="answer"), found(needs="decision")) == (["asking"], ["short"])
    second = bare.get("/runs", limit=1, offset=1)
    assert (second["total"], second["next"], len(second["rows"])) == (3, 2, 1)
    assert second["by_status"] == {"blocked": 1, "partial": 1, "complete": 1}
    assert second["rows"] == [bare.get("/runs/short")]


def test_a_partial_run_says_so_and_has_its_missing_items_first(desk):
    run = desk.run("ends in 2031", "invent it", "ends in 2033", "invent more")
    desk.ledger.waive(run, "doc2", "It was sold.")
    shown, true = desk.get(f"/runs/{run}"), desk.ledger.result(run)
    assert (shown["status"], shown["reason"], shown["final"]) == ("partial", true.reason, False)
    assert shown["items"] == {"total": 4, "missing": 1, "open": 0, "waived": 1, "accepted": 2}
    rows = desk.rows(f"/runs/{run}/items")
    assert [row["id"] for row in rows] == ["doc4", "doc2", "doc1", "doc3"]
    assert {row["id"]: (row["standing"], row["result"], row["reason"]) for row in rows} == {
        item.id: (item.status, item.result, item.reason) for item in true.items
    }
    assert desk.rows(f"/runs/{run}/items", standing="accepted", search="C3") == rows[3:]
    assert desk.get(f"/runs/{run}/answer")["signed_off"] is False
    assert desk.get(f"/runs/{run}/explanation") == desk.ledger.explain(run).model_dump(mode="json")


def test_the_answer_has_the_sentence_of_the_audit(desk):
    run = desk.run("ends in 2031")
    assert desk.get(f"/runs/{run}/answer")["audit"] is None
    desk.ledger.audit(run)
    assert desk.get(f"/runs/{run}/answer")["audit"] == "0 of 1 cell checked, 0 wrong, 1 waiting."


def test_a_run_is_shown_as_it_stood_after_any_event(desk):
    run = desk.run("ends in 2031", "slip in 2032")
    last = len(desk.ledger.events(run))
    for at in [*range(1, last + 1), 3, last - 1, 1]:
        shown, true = desk.get(f"/runs/{run}", at=at), desk.ledger.result(run, at=at)
        assert (shown["status"], shown["events"], shown["needs"]) == (true.status, at, None)
        assert shown["items"]["accepted"] == true.coverage.accepted
    assert desk.refusal("GET", f"/runs/{run}?at={last + 1}")[0] == 400


def test_a_run_with_no_process_says_so_and_is_resumed(desk):
    run = desk.ledger.fork(desk.run("ends in 2031", "ends in 2032"), at=3)
    (listed,) = [row for row in desk.rows("/runs", needs="resume") if row["run"] == run]
    assert (listed["status"], listed["driven"], listed["items"]["open"]) == ("running", False, 2)
    desk.post(f"/runs/{run}/resume")
    assert desk.until(run, status="complete")["needs"] is None


def test_a_run_only_waits_until_one_of_its_questions_is_settled(desk):
    answered, waived = (desk.run("ask Which year?", "ask Which shop?") for _ in range(2))
    assert desk.get(f"/runs/{answered}")["only_waits"]
    assert not desk.post(f"/runs/{answered}/answers", answers={"q1": "2031"})["only_waits"]
    assert not desk.post(f"/runs/{waived}/waivers", subject="doc1", reason="Sold.")["only_waits"]


def test_a_live_runs_time_goes_on_between_its_events(desk, tmp_path):
    def grows():
        first, second = desk.get("/runs/ticking"), desk.get("/runs/ticking")
        is_quiet = first["events"] == second["events"]
        return is_quiet and second["spent"]["seconds"] > first["spent"]["seconds"]

    gate = tmp_path / "gate"
    with ThreadPoolExecutor(1) as elsewhere:
        elsewhere.submit(desk.run, f"wait {gate}", id="ticking")
        try:
            eventually(lambda: desk.rows("/runs", search="ticking"))
            eventually(grows)
        finally:
            gate.touch()


def test_damage_is_remembered_only_while_its_run_is_there(bare):
    def project(_):
        raise LedgerError(faults.pop(0))

    run, faults = bare.run("ends in 2031"), ["first", "second"]
    with closing(open_store(bare.ledger.location)) as store:
        kept = run_cache.RunCache(store).summaries(Schema, project)
        for listed, fault in [([run], "first"), ([run], "first"), ([], "second")]:
            kept.forget_all_but(listed)
            with pytest.raises(LedgerError, match=fault):
                kept.of(run)


def test_a_damaged_run_breaks_no_list(tmp_path):
    with in_thread(None, tmp_path) as agent:
        desk = Desk(agent, tmp_path)
        good, bad = desk.run("ends in 2031"), desk.run("ends in 2032")
        tamper(desk, "DELETE FROM events WHERE run = ? AND seq = 2", bad)
        tamper(desk, "DELETE FROM projections")
    with in_thread(None, tmp_path) as agent:
        desk = Desk(agent, tmp_path)
        rows = {row["run"]: row for row in desk.rows("/runs")}
        assert (rows[good]["status"], rows[bad]["status"]) == ("complete", "unreadable")
        assert desk.refusal("GET", f"/runs/{bad}") == (500, rows[bad]["reason"])
        assert "is damaged" in rows[bad]["reason"]
        assert [row["runs"] for row in desk.rows("/workers")] == [1]


def test_the_list_folds_a_run_once_for_all_servers_and_again_when_it_grows(tmp_path, reads):
    with in_thread(None, tmp_path) as agent:
        first = Desk(agent, tmp_path)
        run, spoilt = first.run("ends in 2031", "invent it"), first.run("ends in 2031")
        before = first.rows("/runs")
    tamper(first, "UPDATE projections SET data = substr(data, 1, 90) WHERE run = ?", spoilt)
    reads.clear()
    with in_thread(None, tmp_path) as agent:
        second = Desk(agent, tmp_path)
        assert second.rows("/runs") == before
        assert {name for name, _ in reads} == {spoilt}
        second.ledger.waive(run, "doc2", "It was sold.")
        assert second.rows("/runs")[1]["items"]["waived"] == 1


def test_only_new_events_are_read_until_the_fold_has_had_to_make_room(bare, reads, monkeypatch):
    run, other = bare.run("ask Which?"), bare.run("ends in 2031")
    length = bare.get(f"/runs/{run}")["events"]
    bare.ledger.note(run, "Hurry.")
    reads.clear()
    bare.get(f"/runs/{run}"), bare.get(f"/runs/{run}/items")
    assert reads == [(run, 1)]
    monkeypatch.setattr(run_cache, "MAX_EVENTS", length)
    bare.get(f"/runs/{other}"), bare.get(f"/runs/{run}")
    assert reads[-1] == (run, length + 1)


def test_a_run_that_takes_a_deleted_ones_id_is_not_taken_for_it(desk):
    run = desk.run("ends in 2031", goal="The first")
    assert desk.get(f"/runs/{run}")["goal"] == desk.rows("/runs", search=run)[0]["goal"]
    desk.ledger.delete(run)
    assert desk.refusal("GET", f"/runs/{run}")[0] == 404
    desk.run("ends in 2031", "ends in 2032", goal="The second", id=run)
    assert desk.get(f"/runs/{run}")["goal"] == "The second"
    assert desk.rows("/runs", search=run)[0]["goal"] == "The second"
