import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from ledgers import note

from signoff import Item, Ledger, SignoffError, Worker, resume, run
from signoff.core import events
from signoff.store.integrity import BATCH
from signoff.testing import ScriptedModel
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


HARMS = {
    "cut in half": (lambda: truncate(PATH.stat().st_size // 2), "is damaged"),
    "cut in its header": (lambda: truncate(50), "is damaged|not a signoff ledger"),
    "emptied": (lambda: truncate(0), "holds no ledger"),
    "one byte": (lambda: replace_with(b"\n"), "not a signoff ledger"),
    "text": (lambda: replace_with(b"name,age\n" * 50), "not a signoff ledger"),
    "another database": (lambda: replace_with(None), "not a signoff ledger"),
    "newer": (lambda: sql("PRAGMA user_version = 99"), "newer format 99.*Upgrade"),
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


def readers():
    report = {"result": "Soon.", "evidence": [{"quote": "Lease"}]}
    return fanout(Worker(), model=ScriptedModel(work=lambda _: report))


def on_disk():
    return b"".join(path.read_bytes() for path in Path(".signoff").rglob("*") if path.is_file())


def test_the_text_leaves_the_file_while_another_program_has_it_open():
    private = Item(id="private", text="Lease of Xanadu. " * 2000)
    run("When?", items(2), team=readers())
    with closing(sqlite3.connect(".signoff/ledger.db")) as other:
        blobs = other.execute("SELECT count(*) FROM blobs").fetchall()
        run("Where is Xanadu?", [*items(2), private], team=readers(), id="Xanadu")
        assert b"Xanadu" in on_disk()
        Ledger().delete("Xanadu")
        assert other.execute("SELECT count(*) FROM blobs").fetchall() == blobs
        assert b"Xanadu" not in on_disk()


def test_a_deleted_runs_lock_goes_with_it():
    run("When?", items(1), team=TEAM)
    locks = set(Path(f"{PATH}-locks").iterdir())
    Ledger().delete("r1")
    assert len(locks - set(Path(f"{PATH}-locks").iterdir())) == 1


def test_a_run_that_is_deleted_while_it_is_read_is_not_called_damaged(opened, monkeypatch):
    store, parse = opened(PATH), events.parse
    store.start(None, note(), {}).release()
    store.append("r1", [note() for _ in range(BATCH)], {}, None)

    def deleting(body):
        monkeypatch.setattr(events, "parse", parse)
        Ledger(PATH).delete("r1")
        return parse(body)

    monkeypatch.setattr(events, "parse", deleting)
    with pytest.raises(SignoffError, match="There is no run"):
        store.read("r1")
