import json
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from signoff import Ledger, SignoffError, resume, run
from signoff.core.hashing import link
from support import cli, fanout, honest, items, safe

PATH = Path(".signoff/ledger.db")
TEAM = fanout(safe(honest))


def sql(*statement):
    with closing(sqlite3.connect(PATH)) as db, db:
        return db.execute(*statement).fetchall()


def truncate(size):
    PATH.write_bytes(PATH.read_bytes()[:size])


def replace_with(content):
    PATH.unlink()
    PATH.write_bytes(content) if content else sql("CREATE TABLE theirs (x)")


def rewrite_last_event(body, *, head):
    (seq, at, _), (_, _, previous) = sql("SELECT seq, at, hash FROM events ORDER BY -seq LIMIT 2")
    forged = link(previous, seq, at, json.dumps(body))
    sql("UPDATE events SET body = ?, hash = ? WHERE seq = ?", (json.dumps(body), forged, seq))
    if head:
        sql("UPDATE runs SET hash = ?", (forged,))


HARMS = {
    "cut in half": (lambda: truncate(PATH.stat().st_size // 2), "is damaged"),
    "cut in its header": (lambda: truncate(50), "is damaged|not a signoff ledger"),
    "emptied": (lambda: truncate(0), "holds no ledger"),
    "one byte": (lambda: replace_with(b"\n"), "not a signoff ledger"),
    "text": (lambda: replace_with(b"name,age\n" * 50), "not a signoff ledger"),
    "another database": (lambda: replace_with(None), "not a signoff ledger"),
    "newer": (lambda: sql("PRAGMA user_version = 99"), "newer format 99.*Upgrade"),
    "newer event": (lambda: rewrite_last_event({"type": "novel"}, head=True), "Upgrade"),
    "event edited": (
        lambda: sql("UPDATE events SET body = replace(body, 'doc1', 'doc9') WHERE seq = 2"),
        "event 2 of run r1 is changed or gone",
    ),
    "event removed": (lambda: sql("DELETE FROM events WHERE seq = 3"), "event 3 of run r1"),
    "tail removed": (lambda: sql("DELETE FROM events WHERE seq > 3"), "event 4 of run r1"),
    "tail hidden": (lambda: sql("UPDATE runs SET seq = 3"), "is damaged"),
    "tail forged": (
        lambda: rewrite_last_event({"type": "run_stopped", "stop_reason": "satisfied"}, head=False),
        "is damaged",
    ),
    "content edited": (lambda: sql("UPDATE blobs SET data = '{}'"), "content .* is changed"),
}


@pytest.mark.parametrize("harm", HARMS)
def test_a_bad_ledger_gets_a_clear_error_and_is_left_untouched(harm):
    run("When?", items(3), team=TEAM, budget={"dispatches": 2})
    do, message = HARMS[harm]
    do()
    before = PATH.read_bytes()
    with pytest.raises(SignoffError, match=message):
        Ledger().result("r1")
    with pytest.raises(SignoffError, match=message):
        resume("r1", team=TEAM, budget={"dispatches": 9})
    with pytest.raises(SignoffError, match=message):
        run("And then?", items(1), team=TEAM, after="r1")
    assert PATH.read_bytes() == before


@pytest.mark.parametrize("harm", ["cut in half", "one byte", "text", "another database", "newer"])
def test_a_new_run_does_not_write_into_it_either(harm):
    run("When?", items(1), team=TEAM)
    do, message = HARMS[harm]
    do()
    before = PATH.read_bytes()
    with pytest.raises(SignoffError, match=message):
        run("When?", items(1), team=TEAM)
    assert PATH.read_bytes() == before


def test_the_command_names_the_damage_without_a_traceback():
    run("When?", items(1), team=TEAM)
    truncate(5000)
    done = cli("show", "r1")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("error: The ledger") and "Traceback" not in done.stderr


def test_reading_a_ledger_that_is_not_there_makes_none():
    with pytest.raises(SignoffError, match="There is no ledger"):
        Ledger().runs()
    assert not PATH.parent.exists()


def test_many_runs_and_readers_share_one_new_file():
    def watch(name, entry):
        if entry.seq % 10 == 0:
            assert Ledger().result(name).coverage.total == 10

    with ThreadPoolExecutor(8) as pool:
        results = list(
            pool.map(lambda _: run("When?", items(10), team=TEAM, on_event=watch), range(8))
        )
    assert sorted(result.run for result in results) == Ledger().runs()
    assert all(r.status == "complete" and Ledger().result(r.run) == r for r in results)


def test_a_coordinator_whose_lock_was_lost_is_fenced_out_by_its_epoch():
    calls = []

    def usurped(brief):
        calls.append(brief.attempt)
        if len(calls) == 1:
            shutil.rmtree(f"{PATH}-locks")
            resume("r1", team=team)
        return honest(brief) | {"result": f"call {len(calls)}"}

    team = fanout(safe(usurped))
    with pytest.raises(SignoffError, match="Another process has taken over run r1"):
        run("When?", items(1), team=team)
    kinds = [entry.event.type for entry in Ledger().events("r1")]
    assert kinds.count("step_finished") == kinds.count("run_stopped") == 1
    assert Ledger().result("r1").status == "complete"
