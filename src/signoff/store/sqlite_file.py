"""An SQLite file as a ledger: its schema, connections and locks, and its error messages."""

import os
import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, Timeout

from signoff.core.encoding import digest
from signoff.core.errors import LedgerError, UsageError
from signoff.core.events import FORMAT
from signoff.store import location, permissions
from signoff.store.integrity import REFERENCE, Reader
from signoff.store.location import restrict_ledger

APPLICATION_ID = int.from_bytes(b"sgnf")
BUSY_SECONDS = 60
CACHE_KIB = 32 * 1024
LOG_PAGES = 4000
ROWS_AT_ONCE = 128
"""SQLite before 3.32 binds at most 999 values to a statement."""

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
CREATE TABLE projections (
    run TEXT NOT NULL, name TEXT NOT NULL, data BLOB NOT NULL, PRIMARY KEY (run, name)
);
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT};
COMMIT;
"""


def insert(db: sqlite3.Connection, into: str, rows: Sequence[Sequence[object]]) -> None:
    """Many rows to a statement. `executemany` would wait for the GIL again after each of them."""
    for start in range(0, len(rows), ROWS_AT_ONCE):
        some = rows[start : start + ROWS_AT_ONCE]
        marks = f"({', '.join('?' * len(some[0]))})"
        db.execute(f"{into} VALUES {', '.join([marks] * len(some))}", [*chain.from_iterable(some)])


class Database:
    def __init__(self, path: Path, *, create: bool) -> None:
        self._path, self.reader = path, Reader(str(path))
        self._locks = Path(f"{path.resolve()}-locks")
        if not (create or path.exists()):
            raise self.reader.absent()
        with self._errors():
            if not path.exists():
                self._create()
            # Two connections, so that a read never waits for a commit to reach the disk.
            self._reader, self._writer = self._connect(), self._connect()
            self._reading, self._writing = threading.Lock(), threading.Lock()
            try:
                self._prepare(create)
            except BaseException:
                self.close()
                raise

    def _create(self) -> None:
        """SQLite gives its other files the mode of this one."""
        permissions.make_folder(self._path.parent)
        # Locked, since closing a file drops the locks that another thread's SQLite has on it.
        with self.lock(None):
            self._path.touch(permissions.FILE)

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(
            self._path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )

    def _prepare(self, create: bool) -> None:
        is_local = location.is_local(self._path)
        if self._is_blank():
            with self.lock(None):
                if self._is_blank() and not create:
                    raise UsageError(f"{self._path} is empty: it holds no ledger.")
                if self._is_blank():
                    if is_local:
                        self._writer.execute("PRAGMA journal_mode = WAL")
                    self._writer.executescript(SCHEMA)
        if self._pragma("application_id") != APPLICATION_ID:
            raise UsageError(f"{self._path} is not a signoff ledger. Name another with --ledger.")
        if (version := self._pragma("user_version")) > FORMAT:
            raise self.reader.newer(version, FORMAT)
        restrict_ledger(self._path)
        if not is_local and os.access(self._path, os.W_OK):
            self._leave_wal()
        # Like FULL, but it also syncs the deletion of a rollback journal.
        self._writer.execute("PRAGMA synchronous = EXTRA")
        # Hashes hit their index at random, and a large run's is far beyond the default 2 MB.
        self._writer.execute(f"PRAGMA cache_size = -{CACHE_KIB}")
        # The same pages change again and again, and a checkpoint copies each of them only once.
        self._writer.execute(f"PRAGMA wal_autocheckpoint = {LOG_PAGES}")

    def _leave_wal(self) -> None:
        """A write-ahead log needs memory that all its readers share: see sqlite.org/wal.html.

        A ledger never goes back to one, since the disk is local to the machine that serves it.
        """
        if self._writer.execute("PRAGMA journal_mode").fetchone() != ("wal",):
            return
        try:
            self._writer.execute("PRAGMA journal_mode = DELETE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            raise LedgerError(
                f"The ledger {self._path} is on a network disk, and another program has it open "
                "in WAL mode, which is not safe there. Stop that program, then try again."
            ) from None

    def _is_blank(self) -> bool:
        # SQLite takes a file of one byte for an empty one.
        unused = self._pragma("schema_version") == 0 and self._pragma("application_id") == 0
        return unused and self._path.stat().st_size != 1

    def _pragma(self, name: str) -> int:
        return int(self._writer.execute(f"PRAGMA {name}").fetchone()[0])

    def acquire(self, run: str, patience: float) -> BaseFileLock | None:
        with self._errors():
            lock = self.lock(run)
            try:
                lock.acquire(timeout=patience)
            except Timeout:
                return None
        return lock

    def lock(self, run: str | None) -> BaseFileLock:
        permissions.make_folder(self._locks)
        return permissions.lock(self._locks / digest(run))

    def compact(self) -> bool:
        """Drop what freed pages and the write-ahead log hold. False if a reader prevents that."""
        with self._writing, self._errors():
            self._writer.execute("VACUUM")
            return not self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]

    def select(self, query: str, values: Sequence[object] | Mapping[str, object] = ()) -> list[Any]:
        with self._reading, self._errors():
            return self._reader.execute(query, values).fetchall()

    def close(self) -> None:
        with self._reading, self._writing:
            self._reader.close()
            self._writer.close()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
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
        except UnicodeEncodeError as error:
            raise UsageError(
                f"{error.object!r} is not valid Unicode. Check your terminal's encoding."
            ) from None
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorname", None) == "SQLITE_NOTADB":
                raise UsageError(
                    f"{self._path} is not a signoff ledger. Name another with --ledger."
                ) from error
            raise self.reader.damaged(str(error)) from error


def sweep(db: sqlite3.Connection) -> None:
    """Delete the blobs that no run refers to.

    This is safe under the write lock: each run commits a blob along with its first event that
    refers to it, even if another run has already stored it.
    """
    unused = {name.encode() for (name,) in db.execute("SELECT hash FROM blobs")}
    for (body,) in db.execute("SELECT CAST(body AS BLOB) FROM events"):
        trail = REFERENCE.findall(body)
        while trail:
            if (name := trail.pop()) in unused:
                unused.remove(name)
                query = "SELECT CAST(data AS BLOB) FROM blobs WHERE hash = ?"
                trail += REFERENCE.findall(db.execute(query, (name.decode(),)).fetchone()[0])
    db.executemany("DELETE FROM blobs WHERE hash = ?", [(name.decode(),) for name in unused])
