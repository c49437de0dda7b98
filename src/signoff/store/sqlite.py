"""The ledger in one SQLite file, which many runs and readers share."""

import json
import re
import shutil
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import chain, count
from pathlib import Path

from signoff.core.encoding import link
from signoff.core.errors import LedgerError
from signoff.core.events import Entry, Hash
from signoff.store import base
from signoff.store.base import Lease, Row, RunDump, Taken
from signoff.store.integrity import BATCH, Link
from signoff.store.location import folder_beside, run_argument
from signoff.store.sqlite_file import BUSY_SECONDS, Database, insert, sweep


class SqliteStore:
    """Leases are file locks, which the system frees the moment that their process dies."""

    def __init__(self, path: Path, *, create: bool) -> None:
        self._path, self._file = path, Database(path, create=create)
        self._reader = self._file.reader

    def start(self, run: str | None, first: Row, blobs: Mapping[Hash, bytes]) -> Lease:
        with self._file.transaction() as db:
            return self._create(db, run, [first], blobs)

    def fork(self, run: str, at: int, fork: str | None, rows: Sequence[Row]) -> Lease:
        with self._file.transaction() as db:
            self.head(run)
            return self._create(db, fork, [*self._rows(run, at), *rows], {})

    def whole(self, run: str) -> RunDump:
        return self._reader.whole(self._rows(run, self.head(run)[0]), self._fetch)

    def _rows(self, run: str, until: int) -> list[Row]:
        query = "SELECT at, body, once FROM events WHERE run = ? AND seq <= ? ORDER BY seq"
        return [Row(*found) for found in self._file.select(query, (run, until))]

    def _fetch(self, names: list[Hash]) -> list[tuple[Hash, bytes]]:
        query = "SELECT hash, CAST(data AS BLOB) FROM json_each(?) CROSS JOIN blobs ON hash = value"
        return self._file.select(query, (json.dumps(names),))

    def adopt(self, runs: Mapping[str, RunDump]) -> None:
        with self._file.transaction() as db:
            for run, whole in runs.items():
                self._create(db, run, whole.rows, whole.blobs).release()

    def _create(
        self,
        db: sqlite3.Connection,
        run: str | None,
        rows: Sequence[Row],
        blobs: Mapping[Hash, bytes],
    ) -> Lease:
        taken = dict(db.execute("SELECT id, seq FROM runs"))
        if run and taken.get(run):
            raise base.exists(self, run)
        run = run or next(f"r{n}" for n in count(len(taken) + 1) if f"r{n}" not in taken)
        lock = self._file.lock(run)
        lock.acquire(timeout=BUSY_SECONDS)
        db.execute("INSERT OR REPLACE INTO runs VALUES (?, 1, 0, '')", (run,))
        self._insert(db, run, rows, blobs, epoch=1)
        return Lease(run, 1, lock.release)

    def branches(self, run: str) -> list[str]:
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
                    raise base.driven(self, run, "deleted")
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
        # `claim` waits a moment for the lock, so this brief hold does not make it fail.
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
                raise base.fenced(run)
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
            raise base.superseded(run)
        chained = []
        for row in rows:
            seq += 1
            head = link(head, seq, row.at, row.body)
            chained.append((run, seq, row.at, row.body, head, row.once))
        insert(db, "INSERT OR IGNORE INTO blobs", list(blobs.items()))
        try:
            insert(db, "INSERT INTO events", chained)
        except sqlite3.IntegrityError:
            raise Taken from None
        db.execute("UPDATE runs SET seq = ?, hash = ? WHERE id = ?", (seq, head, run))
        return int(seq)

    def read(self, run: str, after: int = 0, until: int | None = None) -> list[Entry]:
        return list(self.scan(run, after, until))

    def scan(self, run: str, after: int = 0, until: int | None = None) -> Iterator[Entry]:
        length, head = self.head(run)
        last = length if until is None else min(length, until)
        links = chain.from_iterable(self._pages(run, after, last))
        return self._reader.entries(run, (length, head), after, last, links)

    def _pages(self, run: str, first: int, last: int) -> Iterator[list[Link]]:
        query = (
            "SELECT seq, at, body, hash FROM events WHERE run = ? AND seq BETWEEN ? AND ? "
            "ORDER BY seq LIMIT ?"
        )
        while first <= last:
            if not (links := self._file.select(query, (run, first, last, BATCH))):
                self.head(run)  # it may have been deleted meanwhile, which is not damage
                return
            yield links
            first = links[-1][0] + 1

    def head(self, run: str) -> tuple[int, str]:
        for seq, head in self._file.select(
            "SELECT seq, hash FROM runs WHERE id = ? AND seq", (run,)
        ):
            return seq, head
        raise self._reader.lacks(run, self.runs())

    def hash_at(self, run: str, seq: int) -> str | None:
        found = self._file.select("SELECT hash FROM events WHERE run = ? AND seq = ?", (run, seq))
        return found[0][0] if found else None

    def blob(self, name: Hash) -> bytes:
        found = self._file.select("SELECT CAST(data AS BLOB) FROM blobs WHERE hash = ?", (name,))
        return self._reader.content(name, found[0][0] if found else None)

    def blobs(self, names: Iterable[Hash]) -> Iterator[tuple[Hash, bytes]]:
        wanted = {name: name for name in names}
        for name, data in self._small_blobs() if self._are_most(len(wanted)) else ():
            if asked := wanted.pop(name, None):
                yield asked, self._reader.content(name, data)
        yield from self._reader.contents(wanted, self._fetch)

    def _are_most(self, blobs: int) -> bool:
        """A pass over the table costs a fifth as much for each row as a look-up by hash."""
        return blobs > BATCH and blobs * 5 > self._last_blob()

    def _last_blob(self) -> int:
        return self._file.select("SELECT max(rowid) FROM blobs")[0][0] or 0

    def _small_blobs(self) -> Iterator[tuple[Hash, bytes]]:
        query = (
            "SELECT hash, CAST(data AS BLOB) FROM blobs "
            "WHERE rowid >= ?1 AND rowid < ?1 + ?2 AND length(data) < 2000"
        )
        for first in range(1, self._last_blob() + 1, BATCH):
            yield from self._file.select(query, (first, BATCH))

    def keep(self, run: str, name: str, data: bytes) -> None:
        with self._file.transaction() as db:
            self.head(run)
            # Written in place, since SQLite would make two copies of a value that is bound.
            query = "INSERT OR REPLACE INTO projections VALUES (?, ?, zeroblob(?))"
            place = db.execute(query, (run, name, len(data))).lastrowid
            assert place
            with db.blobopen("projections", "data", place) as blob:
                blob.write(data)

    def kept(self, run: str, name: str) -> bytes | None:
        query = "SELECT CAST(data AS BLOB) FROM projections WHERE run = ? AND name = ?"
        return next((data for (data,) in self._file.select(query, (run, name))), None)

    def runs(self) -> list[str]:
        return [
            name for (name,) in self._file.select("SELECT id FROM runs WHERE seq ORDER BY rowid")
        ]

    def workspace(self, run: str) -> Path:
        return self._reader.workspace(folder_beside(self._path, "workspaces"), run)

    def argument(self, run: str) -> str:
        return run_argument(run, self._path)

    def close(self) -> None:
        self._file.close()
