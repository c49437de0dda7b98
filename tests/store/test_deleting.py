import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import signoff
from signoff import Item, Ledger, SignoffError, Worker
from signoff.testing import ScriptedModel
from support import events, fanout, honest, items, safe

PRIVATE = Item(id="private", text="Lease of Xanadu. " * 2000)


def readers():
    report = {"result": "Soon.", "evidence": [{"quote": "Lease"}]}
    return fanout(Worker(), model=ScriptedModel(work=lambda _: report))


def on_disk():
    return b"".join(path.read_bytes() for path in Path(".signoff").rglob("*") if path.is_file())


def test_the_text_leaves_the_file_while_another_program_has_it_open():
    signoff.run("When?", items(2), team=readers())
    with closing(sqlite3.connect(".signoff/ledger.db")) as other:
        blobs = other.execute("SELECT count(*) FROM blobs").fetchall()
        signoff.run("Where is Xanadu?", [*items(2), PRIVATE], team=readers(), id="Xanadu")
        assert b"Xanadu" in on_disk()
        Ledger().delete("Xanadu")
        assert other.execute("SELECT count(*) FROM blobs").fetchall() == blobs
        assert b"Xanadu" not in on_disk()


def test_what_another_run_shares_stays_down_to_the_messages_of_its_requests():
    signoff.run("When?", items(2), team=readers())
    second = signoff.run("When?", items(2), team=readers())
    Ledger().delete("r1")
    assert (Ledger().runs(), Ledger().result("r2")) == (["r2"], second)
    request = next(step.request for step in events(second, "step_started") if step.request)
    assert "Lease 1" in Ledger().content(Ledger().content(request)[-1])["text"]


def test_runs_made_from_it_keep_opening_and_resume():
    team, none = fanout(safe(honest)), {"dispatches": 0}
    signoff.run("When?", items(2), team=team)
    signoff.run("And?", items(3), team=team, after="r1", budget=none)
    signoff.run("When?", items(3), team=team, reuse="r1", budget=none)
    Ledger().fork("r1", at=5)
    Ledger().delete("r1")
    for run in ("r2", "r3", "r4"):
        assert signoff.resume(run, team=team, budget={"dispatches": 9}).status == "complete"


def test_its_workspace_and_lock_go_and_its_id_is_not_given_out_again():
    team = fanout(safe(honest, workspace=True))
    folder = Path(signoff.run("When?", items(1), team=team).workspace)
    locks = set(Path(".signoff/ledger.db-locks").iterdir())
    Ledger().delete("r1")
    assert not folder.exists()
    assert len(locks - set(Path(".signoff/ledger.db-locks").iterdir())) == 1
    with pytest.raises(SignoffError, match="no run 'r1'"):
        Ledger().result("r1")
    assert signoff.run("When?", items(1), team=team).run == "r2"
    assert signoff.run("When?", items(1), team=team, id="r1").status == "complete"
    assert Ledger().runs() == ["r2", "r1"]


def test_a_driven_or_unknown_run_is_refused_and_a_live_one_keeps_its_content():
    def tidy(brief):
        for runs, words in [(["r1", "r2"], "is driving run r2"), (["r1", "r9"], "no run 'r9'")]:
            with pytest.raises(SignoffError, match=words):
                Ledger().delete(*runs)
        Ledger().delete("r1")
        return honest(brief)

    first = signoff.run("When?", items(1), team=fanout(safe(honest)))
    signoff.run("When?", items(1), team=fanout(safe(tidy, attempts=1)))
    assert (Ledger().runs(), Ledger().result("r2").items) == (["r2"], first.items)
