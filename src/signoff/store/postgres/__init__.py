"""The ledger in a Postgres database, which processes on many machines share."""

import re
import shutil
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

from signoff.core.encoding import digits
from signoff.core.errors import UsageError
from signoff.core.events import Entry, Hash
from signoff.store import base
from signoff.store.base import RUN_ID, Lease, Row, RunDump, Taken
from signoff.store.integrity import Reader
from signoff.store.location import folder_beside, run_argument, shown, stand_in
from signoff.store.postgres.session import Leases, Session, prepare

MOST_BYTES = 1_000_000_000
"""Of one write, since Postgres takes no message of a gibibyte."""
LAST_SEQ = 2**31 - 1

_BATCH = "%b, %b::text[], %b::text[], %b::bytea[], %b::text[], %b::bytea[]"
_APPEND = f"CALL signoff.append(%b, %b::integer, %b::bytea[], {_BATCH})"
_START = f"CALL signoff.start(%b::text[], %b::integer[], %b::integer[], %b::integer, {_BATCH})"
_READ = """
SELECT runs.seq, runs.hash, events.seq, at, body, events.hash FROM signoff.runs
LEFT JOIN signoff.events ON run = %b AND events.seq BETWEEN %b::integer AND %b::integer
WHERE id = %b AND runs.seq > 0 ORDER BY events.seq
"""


class PostgresStore:
    """Two sessions, so that a read never waits for a commit. The reading one holds the leases."""

    def __init__(self, url: str, *, create: bool) -> None:
        self._reader, self._leases, self._writes = Reader(shown(url)), Leases(url), Session(url)
        self._reads = self._leases.session
        self._reads.open()
        try:
            self._identity = self._reads.do(partial(prepare, reader=self._reader, create=create))
        except BaseException:
            self.close()
            raise
        self._home = folder_beside(stand_in(self._identity), "workspaces")

    def identity(self) -> str:
        return self._identity

    def start(self, run: str | None, first: Row, blobs: Mapping[Hash, bytes]) -> Lease:
        return self._create(run, RunDump([first], blobs))

    def fork(self, run: str, at: int, fork: str | None, rows: Sequence[Row]) -> Lease:
        return self._create(fork, self._reader.whole([*self._rows(run, at), *rows], self._fetch))

    def adopt(self, runs: Mapping[str, RunDump]) -> None:
        self._begin([*runs], [*runs.values()], epoch=0)

    def _create(self, run: str | None, whole: RunDump) -> Lease:
        with self._leases.drawing() as epoch:
            return self._lease(self._begin([run], [whole], epoch), epoch)

    def _begin(self, ids: list[Any], wholes: list[RunDump], epoch: int) -> str:
        lengths, sizes = [len(one.rows) for one in wholes], [len(one.blobs) for one in wholes]
        [(existing, begun)] = self._writes.ask(_START, ids, lengths, sizes, epoch, *_batch(wholes))
        if existing:
            raise base.exists(self, existing)
        return str(begun)

    def whole(self, run: str) -> RunDump:
        return self._reader.whole(self._rows(run, LAST_SEQ), self._fetch)

    def _rows(self, run: str, until: int) -> list[Row]:
        query = (
            "SELECT at, body, once FROM signoff.events WHERE run = %b AND seq <= %b ORDER BY seq"
        )
        found = self._of_run(run, query, until)
        return [Row(at, body, None if once is None else once.decode()) for at, body, once in found]

    def _fetch(self, names: list[Hash]) -> Sequence[tuple[Hash, bytes]]:
        return self._reads.ask("SELECT hash, data FROM signoff.blobs WHERE hash = ANY (%b)", names)

    def branches(self, run: str) -> list[str]:
        query = (
            "SELECT id FROM signoff.events AS own JOIN signoff.events AS other USING (hash) "
            "JOIN signoff.runs ON id = other.run "
            "WHERE own.run = %b AND own.seq = 1 AND other.seq = 1 AND id <> own.run ORDER BY place"
        )
        return [name for (name,) in self._reads.ask(query, _id(run))]

    def delete(self, runs: Sequence[str]) -> None:
        for run in runs:
            self.head(run)
        for _ in _retries():
            [(driven,)] = self._writes.ask("CALL signoff.erase(%b::text[])", [*runs])
            if not driven:
                break
        else:
            raise base.driven(self, driven, "deleted")
        for folder in map(self.workspace, runs):
            if folder.exists():
                shutil.rmtree(folder)

    def claim(self, run: str) -> Lease | None:
        with self._leases.drawing() as epoch:
            if any(self._take(run, epoch, by_force=False) for _ in _retries()):
                return self._lease(run, epoch)
        self._leases.release(epoch)
        return None

    def seize(self, run: str) -> Lease:
        with self._leases.drawing() as epoch:
            self._take(run, epoch, by_force=True)
            return self._lease(run, epoch)

    def _take(self, run: str, epoch: int, *, by_force: bool) -> bool:
        query = "CALL signoff.claim(%b, %b::integer, %b)"
        [(refusal,)] = self._writes.ask(query, _id(run), epoch, by_force)
        if refusal == "missing":
            raise self._lacks(run)
        return not refusal

    def _lease(self, run: str, epoch: int) -> Lease:
        return Lease(run, epoch, partial(self._leases.release, epoch))

    def is_driven(self, run: str) -> bool:
        query = "SELECT signoff.is_held(epoch) FROM signoff.runs WHERE id = %b"
        return any(held for (held,) in self._reads.ask(query, _id(run)))

    def append(
        self,
        run: str,
        rows: Sequence[Row],
        blobs: Mapping[Hash, bytes],
        epoch: int | None,
        unless: Collection[str] = (),
    ) -> int:
        onces = [row.once for row in rows if row.once is not None]
        if len(set(onces)) < len(onces):
            raise Taken
        fences, batch = [once.encode() for once in unless], _batch([RunDump(rows, blobs)])
        [(refusal, last)] = self._writes.ask(_APPEND, _id(run), epoch, fences, *batch)
        match refusal:
            case "missing" if epoch is None:
                raise self._lacks(run)
            case "missing" | "superseded":
                raise base.superseded(run)
            case "fenced":
                raise base.fenced(run)
            case "taken":
                raise Taken
        return int(last)

    def read(self, run: str, after: int = 0, until: int | None = None) -> list[Entry]:
        return list(self.scan(run, after, until))

    def scan(self, run: str, after: int = 0, until: int | None = None) -> Iterator[Entry]:
        until = LAST_SEQ if until is None else min(until, LAST_SEQ)
        found = self._of_run(run, _READ, min(after, LAST_SEQ), max(until, 0), _id(run))
        head, links = found[0][:2], [one[2:] for one in found if one[2]]
        return self._reader.entries(run, head, after, min(head[0], until), links)

    def head(self, run: str) -> tuple[int, str]:
        query = "SELECT seq, hash FROM signoff.runs WHERE id = %b AND seq > 0"
        [(seq, head)] = self._of_run(run, query)
        return seq, head

    def hash_at(self, run: str, seq: int) -> str | None:
        query = "SELECT hash FROM signoff.events WHERE run = %b AND seq = %b"
        return next((found for (found,) in self._reads.ask(query, _id(run), seq)), None)

    def blob(self, name: Hash) -> bytes:
        found = self._reads.ask("SELECT data FROM signoff.blobs WHERE hash = %b", _id(name))
        return self._reader.content(name, found[0][0] if found else None)

    def blobs(self, names: Iterable[Hash]) -> Iterator[tuple[Hash, bytes]]:
        return self._reader.contents(names, self._fetch)

    def keep(self, run: str, name: str, data: bytes) -> None:
        [(kept,)] = self._writes.ask("CALL signoff.keep(%b, %b, %b)", _id(run), name, data)
        if not kept:
            raise self._lacks(run)

    def kept(self, run: str, name: str) -> bytes | None:
        query = "SELECT data FROM signoff.projections WHERE run = %b AND name = %b"
        return next((data for (data,) in self._reads.ask(query, _id(run), name)), None)

    def runs(self) -> list[str]:
        query = "SELECT id FROM signoff.runs WHERE seq > 0 ORDER BY place"
        return [name for (name,) in self._reads.ask(query)]

    def workspace(self, run: str) -> Path:
        return self._reader.workspace(self._home, run)

    def argument(self, run: str) -> str:
        return run_argument(run, self._reader.ledger)

    def close(self) -> None:
        self._writes.close()
        self._leases.close()

    def _of_run(self, run: str, query: str, *values: object) -> Sequence[Any]:
        if found := self._reads.ask(query, _id(run), *values):
            return found
        raise self._lacks(run)

    def _lacks(self, run: str) -> UsageError:
        return self._reader.lacks(run, self.runs())


def _id(name: str) -> str:
    """An invalid id becomes "", which matches nothing. It might hold a NUL, which Postgres
    rejects."""
    return name if re.fullmatch(RUN_ID, name) else ""


def _retries() -> Iterator[None]:
    """Retry for a second, since the server takes a moment to notice that a lease's holder died."""
    for pause in (0, 0.02, 0.08, 0.3, 0.6):
        time.sleep(pause)
        yield


def _batch(wholes: Sequence[RunDump]) -> tuple[object, ...]:
    """The arguments that every write of events ends with."""
    rows = [row for whole in wholes for row in whole.rows]
    names = [name for whole in wholes for name in whole.blobs]
    contents = [data for whole in wholes for data in whole.blobs.values()]
    bodies = [row.body for row in rows]
    size = sum(len(body.encode()) + 100 for body in bodies) + sum(len(c) + 100 for c in contents)
    if size > MOST_BYTES:
        raise UsageError(
            f"That is {size / 1e6:,.0f} MB at once, and a ledger in Postgres takes "
            f"{MOST_BYTES / 1e6:,.0f} MB. Give fewer items to a run, or copy fewer runs at a time."
        )
    onces = [None if row.once is None else row.once.encode() for row in rows]
    times = [digits(float(row.at)).decode() for row in rows]
    return uuid4(), times, bodies, onces, names, contents
