"""A large run is shown from what was kept of it, which must never differ from its events."""

import json
import sqlite3
from contextlib import closing

import pytest

import signoff
from signoff import Ledger, SignoffError
from signoff.core.errors import LedgerError
from signoff.store import DEFAULT_LEDGER, open_store, runs
from signoff.store.sqlite import SqliteStore
from support import cli, fanout, honest, items, safe

ITEMS = runs.LARGE // 4


async def reader(brief):
    return {"result": "Soon."} if brief.items[0].id == f"doc{ITEMS}" else honest(brief)


TEAM = fanout(safe(reader, attempts=1))


def sql(statement):
    with closing(sqlite3.connect(DEFAULT_LEDGER)) as db, db:
        return db.execute(statement).fetchall()


def shown():
    with closing(open_store(DEFAULT_LEDGER)) as store:
        return json.loads(runs.result_json(store, "r1")), runs.overview_of(store, "r1")


def damage_an_event():
    sql("UPDATE events SET at = at + 1 WHERE seq = 3")


@pytest.fixture
def result():
    return signoff.run("When?", items(ITEMS), team=TEAM)


def test_it_is_shown_as_its_events_say_without_reading_them(result):
    kept = shown()
    assert kept[0] == result.model_dump(mode="json")
    sql("DELETE FROM projections")
    assert shown() == kept

    damage_an_event()
    assert shown() == kept
    said = cli("show", "r1").stdout
    assert said.index(f"root/{ITEMS}  reader  failed") < said.index("root/1  reader  complete")
    assert f"and {ITEMS - 50} more" in said and f"200 of {ITEMS} items" in said


def test_whatever_proves_or_adds_to_it_reads_its_events(result):
    damage_an_event()
    for act in (
        lambda: Ledger().result("r1"),
        lambda: signoff.resume("r1", team=TEAM),
        lambda: signoff.write_receipt("r1", "receipt.json"),
    ):
        with pytest.raises(SignoffError, match="damaged"):
            act()


def test_a_new_event_is_shown_and_a_complete_run_resumes_to_the_same_result(result):
    Ledger().waive("r1", f"doc{ITEMS}", "Not needed.")
    whole, overview = shown()
    assert whole["coverage"]["waived"] == overview.result.coverage.waived == [f"doc{ITEMS}"]
    complete = signoff.resume("r1", team=TEAM)
    assert complete.status == "complete"
    assert signoff.resume("r1") == complete == Ledger().result("r1")


@pytest.mark.parametrize("which", ["", "WHERE seq = 700"])
def test_a_complete_run_whose_events_are_gone_does_not_resume(which):
    assert signoff.run("When?", items(ITEMS), team=fanout(safe(honest))).status == "complete"
    sql(f"DELETE FROM events {which}")
    resumed = cli("resume", "r1")
    assert resumed.returncode == 1 and "is damaged" in resumed.stderr


def test_what_was_kept_is_not_believed_once_it_is_changed(result):
    kept = shown()
    sql("UPDATE projections SET data = replace(data, 'partial', 'complete')")
    assert shown() == kept


def test_a_ledger_that_cannot_be_written_is_still_shown(result, monkeypatch):
    def refuse(*_):
        raise LedgerError("It is read-only.")

    kept = shown()
    sql("DELETE FROM projections")
    monkeypatch.setattr(SqliteStore, "keep", refuse)
    assert shown() == kept


def test_a_small_run_is_checked_each_time_that_it_is_shown():
    signoff.run("When?", items(2), team=TEAM)
    shown()
    damage_an_event()
    with pytest.raises(SignoffError, match="damaged"):
        shown()
