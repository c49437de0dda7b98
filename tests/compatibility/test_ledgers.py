"""The ledgers and receipts of every format keep opening, verifying and resuming."""

import sqlite3
from collections import Counter
from contextlib import closing
from typing import get_args

import pytest
from compatibility.fixtures import FIXTURES, as_known, identifiers, verdict
from compatibility.scenarios import ENVIRONMENT, RUN, SCENARIOS, take_calls, write_sources
from services import needs_postgres, postgres

import signoff
from signoff import Ledger
from signoff.core.events import Event

# A run that Temporal carried out is left alone: a resume may go back to that server's address.
RESUMABLE = [one for one in FIXTURES if SCENARIOS[one.name].made_in != "temporal"]


def without_step_judges(lines):
    """Format 1 had a judge check a step's criteria, even where the worker's checks had passed."""
    return [one for one in lines if one != "model judge" and "-sum#1-check/judge" not in one]


@pytest.fixture(autouse=True)
def sources(isolated, monkeypatch):
    write_sources()
    for name, value in ENVIRONMENT.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="module")
def database():
    with postgres() as server:
        yield server.url()


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=needs_postgres)])
def ledger(request, old):
    if request.param == "sqlite":
        return old.load_sqlite("old.db")
    return old.load_postgres(request.getfixturevalue("database"))


def assert_opens_whole(old, ledger):
    assert sorted(Ledger(ledger).runs()) == sorted(old.recorded["results"])
    for run, result in old.recorded["results"].items():
        events = old.events(run)
        assert as_known(Ledger(ledger).events(run), events) == events
        assert as_known(Ledger(ledger).result(run).model_dump(mode="json"), result) == result


def assert_receipt_holds(old, ledger=None):
    found = signoff.verify_receipt(old.receipt, items=SCENARIOS[old.name].given, ledger=ledger)
    assert (found.faults, found.holds, found.checked.ledger) == ([], True, ledger is not None)
    assert verdict(found) == old.recorded["verdict"]


@pytest.mark.parametrize("old", FIXTURES, ids=str)
def test_a_receipt_holds_with_no_ledger(old):
    assert_receipt_holds(old)


@pytest.mark.parametrize("old", FIXTURES, ids=str)
def test_each_stored_value_is_read_as_it_was_written(old, monkeypatch):
    monkeypatch.delenv(*ENVIRONMENT)
    ledger, blobs = Ledger(old.load_sqlite("old.db")), old.recorded["tables"]["blobs"]
    assert [ledger.content(blob["hash"]) for blob in blobs] == [blob["data"] for blob in blobs]


@pytest.mark.parametrize("old", FIXTURES, ids=str)
def test_a_ledger_opens_whole_and_agrees_with_its_receipt(old, ledger):
    assert_opens_whole(old, ledger)
    assert_receipt_holds(old, ledger)


@pytest.mark.parametrize("old", RESUMABLE, ids=str)
def test_a_run_resumes_with_the_same_keys_and_repeats_nothing_that_had_ended(old, ledger):
    scenario, then = SCENARIOS[old.name], old.recorded
    result = scenario.finish(ledger)

    calls = take_calls()
    is_safe_to_repeat = scenario.kill_at and scenario.answer not in ("applied", "skip")
    cut_off = then["calls"][-1:] if is_safe_to_repeat else []
    assert Counter(calls) & Counter(then["calls"]) <= Counter(cut_off)
    assert without_step_judges(calls) == without_step_judges(then["calls_on_resume"])
    ending = result.model_dump(mode="json")
    ending["spent"]["model_calls"] += len(then["calls_on_resume"]) - len(calls)
    assert as_known(ending, then["ending"]) == then["ending"]
    assert_receipt_holds(old, ledger)


@pytest.mark.parametrize("old", RESUMABLE, ids=str)
def test_a_new_run_has_the_same_event_tags_task_ids_step_keys_and_digests(old):
    SCENARIOS[old.name].start("new.db")
    SCENARIOS[old.name].finish("new.db")
    now = identifiers(Ledger("new.db").events(RUN))
    gone = [line for line in without_step_judges(old.recorded["identifiers"]) if line not in now]
    assert gone in ([], ["note_left"] * (old.name == "waived"))  # which nobody would have read


@pytest.mark.parametrize(
    "old",
    [
        one
        for one in RESUMABLE
        if SCENARIOS[one.name].is_replayable and not SCENARIOS[one.name].earlier
    ],
    ids=str,
)
def test_a_run_that_starts_at_the_same_time_has_the_same_idempotency_keys(old):
    with closing(sqlite3.connect(old.load_sqlite("old.db"))) as db, db:
        db.execute("DELETE FROM events WHERE seq > 1")
        db.execute("UPDATE runs SET seq = 1, hash = (SELECT hash FROM events)")
    SCENARIOS[old.name].finish("old.db")
    then = without_step_judges(old.recorded["calls"])
    assert without_step_judges(take_calls())[: len(then)] == then


def newest_fixtures():
    SCENARIOS["complete"].start("new.db")
    folder = f"format-{Ledger('new.db').events(RUN)[0].event.format}"
    return [one for one in FIXTURES if one.folder.name == folder]


def test_the_format_that_is_written_has_a_fixture_of_each_scenario():
    assert {one.name for one in newest_fixtures()} == set(SCENARIOS)


def test_the_format_that_is_written_has_a_fixture_of_each_type_of_event():
    stored = {entry["event"]["type"] for one in newest_fixtures() for entry in one.events(RUN)}
    assert stored == {kind.__struct_config__.tag for kind in get_args(Event)}
