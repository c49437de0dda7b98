"""The ledger in one SQLite file, which many runs and readers share."""

import re
import shutil
import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout
from pydantic import ValidationError

from signoff.core import events
from signoff.core.errors import LedgerError, UsageError, suggest
from signoff.core.events import FORMAT, Entry, Event, Hash
from signoff.core.hashing import content_hash, digest, link
from signoff.store.base import RUN_ID, Lease, Row
from signoff.store.sweeping import sweep

APPLICATION_ID = int.from_bytes(b"sgnf")
BUSY_SECONDS = 60

# A deleted run whose id could be given out by default stays in `runs`, with a seq of 0.
SCHEMA = f"""
BEGIN;
CREATE TABLE runs (
    id TEXT PRIMARY KEY, epoch INTEGER NOT NULL, seq INTEGER NOT NULL, hash TEXT NOT NULL
);
CREATE TABLE events (
    run TEXT NOT NULL, seq INTEGER NOT NULL, at REAL NOT NULL, body TEXT NOT NULL,
    hash TEXT NOT NULL, once TEXT, PRIMARY KEY (run, seq)
);
CREATE UNIQUE INDEX events_once ON events (run, once) WHERE once IS NOT NULL;
CREATE TABLE blobs (hash TEXT PRIMARY KEY, data BLOB NOT NULL);
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class SqliteStore:
    """Leases are file locks, which the system frees the moment that their process dies."""

    def __init__(self, path: Path, *, create: bool) -> None:
        self._path = path
        self._locks = Path(f"{path.resolve()}-locks")
        if not (create or path.exists()):
            raise UsageError(
                f"There is no ledger at {path}. Start a run, or name one with --ledger."
            )
        with self._errors():
            path.parent.mkdir(parents=True, exist_ok=True)
            # Two connections, so that a read never waits for a commit to reach the disk.
            self._reader, self._writer = self._connect(), self._connect()
            self._reading, self._writing = threading.Lock(), threading.Lock()
            try:
                self._prepare(create)
            except BaseException:
                self.close()
                raise

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(
            self._path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )

    def _prepare(self, create: bool) -> None:
        if self._is_blank():
            with self._lock(None):
                if self._is_blank() and not create:
                    raise UsageError(f"{self._path} is empty: it holds no ledger.")
                if self._is_blank():
                    self._writer.execute("PRAGMA journal_mode = WAL")
                    self._writer.executescript(SCHEMA)
        if self._pragma("application_id") != APPLICATION_ID:
            raise UsageError(f"{self._path} is not a signoff ledger. Name another with --ledger.")
        if (version := self._pragma("user_version")) > FORMAT:
            raise UsageError(
                f"{self._path} has the newer format {version}, and this signoff reads up to "
                f"{FORMAT}. Upgrade signoff."
            )
        self._writer.execute("PRAGMA synchronous = FULL")

    def _is_blank(self) -> bool:
        # SQLite takes a file of one byte for an empty one.
        unused = self._pragma("schema_version") == 0 and self._pragma("application_id") == 0
        return unused and self._path.stat().st_size != 1

    def _pragma(self, name: str) -> int:
        return int(self._writer.execute(f"PRAGMA {name}").fetchone()[0])

    def start(self, run: str | None, first: Row, blobs: Mapping[Hash, bytes]) -> Lease:
        with self._transaction() as db:
            return self._create(db, run, [first], blobs)

    def fork(self, run: str, at: int, fork: str | None, rows: Sequence[Row]) -> Lease:
        with self._transaction() as db:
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
        lock = self._lock(run)
        lock.acquire(timeout=BUSY_SECONDS)
        db.execute("INSERT OR REPLACE INTO runs VALUES (?, 1, 0, '')", (run,))
        self._insert(db, run, rows, blobs, epoch=1)
        return Lease(run, 1, lock.release)

    def kin(self, run: str) -> list[str]:
        query = (
            "SELECT id FROM runs CROSS JOIN events ON run = id AND events.seq = 1 WHERE id != :run "
            "AND events.hash = (SELECT hash FROM events WHERE run = :run AND seq = 1)"
        )
        return [name for (name,) in self._select(query, {"run": run})]

    def delete(self, runs: Sequence[str]) -> None:
        with ExitStack() as held:
            for run in runs:
                self.head(run)
                if (lock := self._acquire(run, patience=0.25)) is None:
                    raise UsageError(
                        f"A process is driving run {run}, so nothing was deleted. "
                        f"Wait for it, or `signoff cancel {run}`."
                    )
                held.callback(lock.release)
            with self._transaction() as db:
                for run in runs:
                    self._erase(db, run)
                sweep(db)
        # Freed pages and the write-ahead log would still hold the text.
        with self._writing, self._errors():
            self._writer.execute("VACUUM")
            if self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise LedgerError(
                    f"The runs are deleted, but their text stays in {self._path} until the "
                    "program that is reading it has closed it."
                )

    def _erase(self, db: sqlite3.Connection, run: str) -> None:
        if (folder := self.workspace(run)).exists():
            shutil.rmtree(folder)
        Path(self._lock(run).lock_file).unlink(missing_ok=True)
        db.execute("DELETE FROM events WHERE run = ?", (run,))
        db.execute("DELETE FROM runs WHERE id = ?", (run,))
        if re.fullmatch(r"r\d+", run):
            db.execute("INSERT INTO runs VALUES (?, 0, 0, '')", (run,))

    def claim(self, run: str) -> Lease | None:
        self.head(run)
        if (lock := self._acquire(run, patience=0.25)) is None:
            return None
        with self._transaction() as db:
            self.head(run)  # it may have been deleted while we waited
            db.execute("UPDATE runs SET epoch = epoch + 1 WHERE id = ?", (run,))
            (epoch,) = db.execute("SELECT epoch FROM runs WHERE id = ?", (run,)).fetchone()
        return Lease(run, epoch, lock.release)

    def is_driven(self, run: str) -> bool:
        # A claim has patience, so that this brief hold does not make it fail.
        if lock := self._acquire(run, patience=0):
            lock.release()
        return lock is None

    def _acquire(self, run: str, patience: float) -> BaseFileLock | None:
        lock = self._lock(run)
        with self._errors():
            try:
                lock.acquire(timeout=patience)
            except Timeout:
                return None
        return lock

    def _lock(self, run: str | None) -> BaseFileLock:
        return FileLock(self._locks / digest(run), thread_local=False)

    def append(
        self, run: str, rows: Sequence[Row], blobs: Mapping[Hash, bytes], epoch: int | None
    ) -> int:
        with self._transaction() as db:
            if epoch is None:
                self.head(run)  # with no lease, nothing keeps it from being deleted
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
            raise UsageError(
                "Someone else has just answered that, and an answer is final."
            ) from None
        db.execute("UPDATE runs SET seq = ?, hash = ? WHERE id = ?", (seq, head, run))
        return int(seq)

    def read(self, run: str, after: int = 0, until: int | None = None) -> list[Entry]:
        length, head = self.head(run)
        last = length if until is None else min(length, until)
        rows = self._select(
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
            raise self._damaged(f"event {after + len(entries) + 1} of run {run} is changed or gone")
        return entries

    def head(self, run: str) -> tuple[int, str]:
        for seq, head in self._select("SELECT seq, hash FROM runs WHERE id = ? AND seq", (run,)):
            return seq, head
        raise UsageError(f"There is no run {run!r} in {self._path}. {suggest(run, self.runs())}")

    def _parse(self, body: str) -> Event:
        try:
            return events.parse(body)
        except ValidationError:
            raise UsageError(
                f"{self._path} holds an event of a newer format. Upgrade signoff."
            ) from None

    def blob(self, name: Hash) -> bytes:
        found = self._select("SELECT CAST(data AS BLOB) FROM blobs WHERE hash = ?", (name,))
        if not found or content_hash(found[0][0]) != name:
            raise self._damaged(f"the content {name[:12]} is changed or gone")
        return bytes(found[0][0])

    def runs(self) -> list[str]:
        return [name for (name,) in self._select("SELECT id FROM runs WHERE seq ORDER BY rowid")]

    def workspace(self, run: str) -> Path:
        if not re.fullmatch(RUN_ID, run):
            raise self._damaged(f"{run!r} is no run's id")
        return Path(f"{self._path.resolve().with_suffix('')}-workspaces", run)

    def _select(
        self, query: str, values: Sequence[object] | Mapping[str, object] = ()
    ) -> list[Any]:
        with self._reading, self._errors():
            return self._reader.execute(query, values).fetchall()

    def close(self) -> None:
        with self._reading, self._writing:
            self._reader.close()
            self._writer.close()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._writing, self._errors(), self._writer as db:
            db.execute("BEGIN IMMEDIATE")
            yield db

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.OperationalError, OSError) as error:
            raise LedgerError(
                f"Cannot use the ledger {self._path}: {error}. "
                "Check that it is a file that you may write, on a disk with room."
            ) from error
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorname == "SQLITE_NOTADB":
                raise UsageError(
                    f"{self._path} is not a signoff ledger. Name another with --ledger."
                ) from error
            raise self._damaged(str(error)) from error

    def _damaged(self, how: str) -> LedgerError:
        return LedgerError(
            f"The ledger {self._path} is damaged: {how}. Restore a copy, or use another --ledger."
        )
