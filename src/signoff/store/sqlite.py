"""The ledger in one SQLite file, which many runs and readers share."""

import re
import shutil
import sqlite3
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from itertools import count
from pathlib import Path

from pydantic import ValidationError

from signoff.core import events
from signoff.core.errors import LedgerError, UsageError, suggest
from signoff.core.events import Entry, Event, Hash
from signoff.core.hashing import content_hash, link
from signoff.store.base import RUN_ID, Lease, Row, Taken
from signoff.store.database import BUSY_SECONDS, Database
from signoff.store.sweeping import sweep


class SqliteStore:
    """Leases are file locks, which the system frees the moment that their process dies."""

    def __init__(self, path: Path, *, create: bool) -> None:
        self._path, self._file = path, Database(path, create=create)

    def start(self, run: str | None, first: Row, blobs: Mapping[Hash, bytes]) -> Lease:
        with self._file.transaction() as db:
            return self._create(db, run, [first], blobs)

    def fork(self, run: str, at: int, fork: str | None, rows: Sequence[Row]) -> Lease:
        with self._file.transaction() as db:
            self.head(run)
            query = "SELECT at, body, once FROM events WHERE run = ? AND seq <= ? ORDER BY seq"
            shared = [Row(*found) for found in db.execute(query, (run, at))]
            return self._create(db, fork, [*shared, *rows], {})

    def _create(
        self,
        db: sqlite3.Connection,
        run: str | None,
        rows: Sequence[Row],
        blobs: Mapping[Hash, bytes],
    ) -> Lease:
        taken = dict(db.execute("SELECT id, seq FROM runs"))
        if taken.get(run):
            raise UsageError(
                f"Run {run} already exists. Give another id, or `signoff resume {run}`."
            )
        run = run or next(f"r{n}" for n in count(len(taken) + 1) if f"r{n}" not in taken)
        lock = self._file.lock(run)
        lock.acquire(timeout=BUSY_SECONDS)
        db.execute("INSERT OR REPLACE INTO runs VALUES (?, 1, 0, '')", (run,))
        self._insert(db, run, rows, blobs, epoch=1)
        return Lease(run, 1, lock.release)

    def kin(self, run: str) -> list[str]:
        query = (
            "SELECT id FROM runs CROSS JOIN events ON run = id AND events.seq = 1 WHERE id != :run "
            "AND events.hash = (SELECT hash FROM events WHERE run = :run AND seq = 1)"
        )
        return [name for (name,) in self._file.select(query, {"run": run})]

    def delete(self, runs: Sequence[str]) -> None:
        with ExitStack() as held:
            for run in runs:
                self.head(run)
                if (lock := self._file.acquire(run, patience=0.25)) is None:
                    raise UsageError(
                        f"A process is driving run {run}, so nothing was deleted. "
                        f"Wait for it, or `signoff cancel {run}`."
                    )
                held.callback(lock.release)
            with self._file.transaction() as db:
                for run in runs:
                    self._erase(db, run)
                sweep(db)
        if not self._file.compact():
            raise LedgerError(
                f"The runs are deleted, but their text stays in {self._path} until the "
                "program that is reading it has closed it."
            )

    def _erase(self, db: sqlite3.Connection, run: str) -> None:
        if (folder := self.workspace(run)).exists():
            shutil.rmtree(folder)
        Path(self._file.lock(run).lock_file).unlink(missing_ok=True)
        db.execute("DELETE FROM events WHERE run = ?", (run,))
        db.execute("DELETE FROM projections WHERE run = ?", (run,))
        db.execute("DELETE FROM runs WHERE id = ?", (run,))
        if re.fullmatch(r"r\d+", run):
            db.execute("INSERT INTO runs VALUES (?, 0, 0, '')", (run,))

    def claim(self, run: str) -> Lease | None:
        self.head(run)
        if (lock := self._file.acquire(run, patience=0.25)) is None:
            return None
        with self._file.transaction() as db:
            self.head(run)  # it may have been deleted while we waited
            db.execute("UPDATE runs SET epoch = epoch + 1 WHERE id = ?", (run,))
            (epoch,) = db.execute("SELECT epoch FROM runs WHERE id = ?", (run,)).fetchone()
        return Lease(run, epoch, lock.release)

    def is_driven(self, run: str) -> bool:
        # A claim has patience, so that this brief hold does not make it fail.
        if lock := self._file.acquire(run, patience=0):
            lock.release()
        return lock is None

    def append(
        self,
        run: str,
        rows: Sequence[Row],
        blobs: Mapping[Hash, bytes],
        epoch: int | None,
        unless: Collection[str] = (),
    ) -> int:
        with self._file.transaction() as db:
            if epoch is None:
                self.head(run)  # with no lease, nothing keeps it from being deleted
            query = "SELECT 1 FROM events WHERE run = ? AND once = ?"
            if any(db.execute(query, (run, once)).fetchone() for once in unless):
                raise LedgerError(f"Another process has taken over this work of run {run}.")
            return self._insert(db, run, rows, blobs, epoch)

    def _insert(
        self,
        db: sqlite3.Connection,
        run: str,
        rows: Sequence[Row],
        blobs: Mapping[Hash, bytes],
        epoch: int | None,
    ) -> int:
        current, seq, head = db.execute(
            "SELECT epoch, seq, hash FROM runs WHERE id = ?", (run,)
        ).fetchone()
        if epoch not in (None, current):
            raise LedgerError(f"Another process has taken over run {run}.")
        chained = []
        for row in rows:
            seq += 1
            head = link(head, seq, row.at, row.body)
            chained.append((run, seq, row.at, row.body, head, row.once))
        db.executemany("INSERT OR IGNORE INTO blobs VALUES (?, ?)", blobs.items())
        try:
            db.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)", chained)
        except sqlite3.IntegrityError:
            raise Taken from None
        db.execute("UPDATE runs SET seq = ?, hash = ? WHERE id = ?", (seq, head, run))
        return int(seq)

    def read(self, run: str, after: int = 0, until: int | None = None) -> list[Entry]:
        length, head = self.head(run)
        last = length if until is None else min(length, until)
        rows = self._file.select(
            "SELECT seq, at, body, hash FROM events WHERE run = ? AND seq BETWEEN ? AND ? "
            "ORDER BY seq",
            (run, after, last),
        )
        previous = rows.pop(0)[3] if after and rows else ""
        entries = []
        for seq, at, body, stored in rows:
            if link(previous, seq, at, body) != stored or (seq == length and stored != head):
                break
            previous = stored
            entries.append(Entry(seq, at, self._parse(body)))
        if after + len(entries) < max(last, 1):
            raise self._file.damaged(
                f"event {after + len(entries) + 1} of run {run} is changed or gone"
            )
        return entries

    def head(self, run: str) -> tuple[int, str]:
        for seq, head in self._file.select(
            "SELECT seq, hash FROM runs WHERE id = ? AND seq", (run,)
        ):
            return seq, head
        raise UsageError(f"There is no run {run!r} in {self._path}. {suggest(run, self.runs())}")

    def hash_at(self, run: str, seq: int) -> str | None:
        found = self._file.select("SELECT hash FROM events WHERE run = ? AND seq = ?", (run, seq))
        return found[0][0] if found else None

    def _parse(self, body: str) -> Event:
        try:
            return events.parse(body)
        except ValidationError:
            raise UsageError(
                f"{self._path} holds an event of a newer format. Upgrade signoff."
            ) from None

    def blob(self, name: Hash) -> bytes:
        found = self._file.select("SELECT CAST(data AS BLOB) FROM blobs WHERE hash = ?", (name,))
        if not found or content_hash(found[0][0]) != name:
            raise self._file.damaged(f"the content {name[:12]} is changed or gone")
        return bytes(found[0][0])

    def keep(self, run: str, name: str, data: bytes) -> None:
        with self._file.transaction() as db:
            self.head(run)
            db.execute("INSERT OR REPLACE INTO projections VALUES (?, ?, ?)", (run, name, data))

    def kept(self, run: str, name: str) -> bytes | None:
        query = "SELECT CAST(data AS BLOB) FROM projections WHERE run = ? AND name = ?"
        return next((data for (data,) in self._file.select(query, (run, name))), None)

    def runs(self) -> list[str]:
        return [
            name for (name,) in self._file.select("SELECT id FROM runs WHERE seq ORDER BY rowid")
        ]

    def workspace(self, run: str) -> Path:
        if not re.fullmatch(RUN_ID, run):
            raise self._file.damaged(f"{run!r} is no run's id")
        return Path(f"{self._path.resolve().with_suffix('')}-workspaces", run)

    def close(self) -> None:
        self._file.close()
