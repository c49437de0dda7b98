"""A ledger on a network disk keeps a rollback journal. Only the table of mounts is made up."""

import sqlite3
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from confined import results

from signoff import Ledger, SignoffError, resume, run
from signoff.store import DEFAULT_LEDGER
from signoff.testing import call
from support import fanout, honest, items, safe

TEAM = fanout(safe(honest))


@pytest.fixture
def mount(monkeypatch):
    mounts = [SimpleNamespace(mountpoint="/", fstype="ext4", opts="rw")]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    return lambda fstype, opts="rw", at=".": mounts.append(
        SimpleNamespace(mountpoint=str(Path(at).resolve()), fstype=fstype, opts=opts)
    )


def journal_mode():
    with closing(sqlite3.connect(DEFAULT_LEDGER)) as db:
        return db.execute("PRAGMA journal_mode").fetchone()[0]


@pytest.mark.parametrize(
    ("disk", "mode"),
    [
        (["nfs4"], "delete"),
        (["fuse.sshfs"], "delete"),
        (["NTFS", "rw,remote"], "delete"),
        (["NTFS", "rw,fixed"], "wal"),
        (["nfs4", "rw", ".sign"], "wal"),
    ],
)
def test_the_journal_suits_the_disk_and_all_works_on_either(mount, disk, mode):
    mount(*disk)
    run("When?", items(30), team=TEAM, budget={"dispatches": 20})
    fork = Ledger().fork("r1")
    assert resume(fork, team=TEAM, budget={"dispatches": 99}).status == "complete"
    Ledger().delete("r1")
    assert (Ledger().runs(), journal_mode()) == ([fork], mode)


def test_a_ledger_in_wal_mode_leaves_it_once_no_other_program_has_it_open(mount):
    run("When?", items(1), team=TEAM)
    mount("cifs")
    with closing(sqlite3.connect(DEFAULT_LEDGER)) as other:
        other.execute("SELECT * FROM runs").fetchall()
        with pytest.raises(SignoffError, match=r"on a network disk.*Stop that program"):
            Ledger().result("r1")
    assert (Ledger().result("r1").status, journal_mode()) == ("complete", "delete")
    mount("ext4")
    assert (Ledger().runs(), journal_mode()) == (["r1"], "delete")


def test_the_files_kit_does_not_reach_such_a_ledger(mount):
    mount("nfs")
    reading = call("read_file", path=str(Path("book.db").resolve()))
    (said,) = results([{"use": "files", "read": "."}], reading, ledger="book.db")
    assert "out of reach" in said
