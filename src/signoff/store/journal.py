"""One process's view of a run: its stored values, and the events that it writes."""

import asyncio
import dataclasses
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import filterfalse
from typing import Any

from msgspec import Raw, to_builtins
from msgspec.structs import replace

from signoff.core import events
from signoff.core.encoding import content_hash, encode, well_formed
from signoff.core.errors import LedgerError
from signoff.core.events import Entry, Event, Hash, QuestionAnswered, dump_model
from signoff.core.state import State
from signoff.core.stored import Values
from signoff.store.base import Row, Store, Taken
from signoff.store.secrets import Secrets, strike, unmask

# A run's stored values as one process reads them: from memory, while there is room.

ROOM = 64 * 2**20
"""In bytes. Once it is full nothing is evicted, which suits a run that passes over all in turn."""


class BlobCache(Values):
    def __init__(self, store: Store) -> None:
        self._store, self._room = store, ROOM
        self._held: dict[Hash, bytes] = {}

    def hold(self, blobs: Iterable[tuple[Hash, bytes]]) -> None:
        """Only what this process has stored, or has read and checked."""
        for name, data in blobs:
            if len(data) <= self._room and name not in self._held:
                self._held[name] = data
                self._room -= len(data)

    def fetch(self, names: Iterable[Hash]) -> None:
        """Read and check all of these at once, unless that has been done."""
        self.hold(self._store.blobs(filterfalse(self._held.__contains__, names)))

    def data(self, name: Hash) -> bytes:
        return unmask(self._held.get(name) or self._store.blob(name))


# One process's view of a run that it drives: the state at once, the disk in groups.

POLL_SECONDS = 0.1
"""How soon a run with nothing to write learns of a person's answer, note or cancel."""


def row(event: Event) -> Row:
    return _written(event, Secrets.of_environment())[1]


def _written(event: Event, secrets: Secrets) -> tuple[Event, Row]:
    """With the event as a replay will read it. One that could not be read is refused here."""
    try:
        body = events.encode(event := _struck(event))
    except UnicodeEncodeError:
        body = encode(well_formed(to_builtins(event, enc_hook=dump_model)))
    body = secrets.mask(body)
    once = event.question if type(event) is QuestionAnswered else None
    return events.parse(unmask(body)), Row(time.time(), body.decode(), once)


def _struck(event: Event) -> Event:
    """Without the credentials that an error or a check has echoed. A person's words are data."""
    match event:
        case events.RunStopped() | events.TaskEnded() | events.StepInterrupted():
            return replace(event, reason=strike(event.reason))
        case events.QuestionAsked():
            return replace(event, text=Secrets.of_environment().strike(event.text))
        case events.AttemptJudged(verdict=verdict) | events.RootChecked(verdict=verdict):
            if verdict.feedback and "person" not in verdict.checked_by:
                struck = dataclasses.replace(verdict, feedback=strike(verdict.feedback))
                return replace(event, verdict=struck)
    return event


def blob(value: Any, secrets: Secrets) -> tuple[Hash, bytes]:
    data = secrets.mask(bytes(value) if isinstance(value, Raw) else encode(value))
    return content_hash(data), data


class Journal(Values):
    """Events reach the disk in order, so what survives a crash is always a prefix of them."""

    def __init__(
        self,
        store: Store,
        run: str,
        epoch: int | None,
        state: State,
        contents: BlobCache | None = None,
    ) -> None:
        """`state` may have been read before the lease was taken. It is caught up in place."""
        self.run = run
        self._store, self._epoch = store, epoch
        self.secrets = Secrets.of_environment()
        self.state = state
        for entry in store.scan(run, after=state.length):
            state.apply(entry.event, entry.at)
        self.contents = contents or BlobCache(store)
        self.first_run = self.state.forks[-1].line if self.state.forks else self.run
        """The name in its idempotency keys, which a fork shares with the run that it came from."""
        self.seq = state.length
        self.fences: set[str] = set()
        """Nothing more is written once an event bears one of these as its `once`."""
        self.ended = asyncio.Event()
        """Set when its writer has stopped, after which no flush returns."""
        self._queue: list[tuple[Event, Row]] = []
        self._blobs: dict[Hash, bytes] = {}
        self._waiting: list[asyncio.Future[None]] = []
        self._wake = asyncio.Event()
        self._fault: LedgerError | None = None

    def record(self, event: Event) -> None:
        event, written = _written(event, self.secrets)
        self.state.apply(event, written.at)
        self._queue.append((event, written))
        self._wake.set()

    def put(self, value: Any) -> Hash:
        """Store a value, or JSON that is Raw. It reaches the disk no later than the next event."""
        name, data = blob(value, self.secrets)
        self._blobs[name] = data
        return name

    def data(self, name: Hash) -> bytes:
        return unmask(self._blobs[name]) if name in self._blobs else self.contents.data(name)

    async def flush(self) -> None:
        """Wait until all that is recorded is durable, and all that people wrote is known."""
        done = asyncio.get_running_loop().create_future()
        self._waiting.append(done)
        self._wake.set()
        await done

    async def contest(self, event: Event, once: str) -> bool:
        """Write an event unless another process has been first to write one under this name.

        It goes ahead of what is yet to be flushed, and is folded in as another process's would be.
        """
        rows, blobs = [replace(row(event), once=once)], dict(self._blobs)
        append = partial(self._store.append, self.run, rows, blobs, self._epoch, [*self.fences])
        try:
            await asyncio.to_thread(append)
        except Taken:
            return False
        except LedgerError as error:
            self._fault = error  # for the writer to raise, since it is no fault of the caller's
            return False
        else:
            return True
        finally:
            await self.flush()

    async def write_forever(self, announce: Callable[[Entry], None]) -> None:
        """Commit all that gathered during the last commit."""
        try:
            await self._write(announce)
        finally:
            self.ended.set()

    async def _write(self, announce: Callable[[Entry], None]) -> None:
        loop = asyncio.get_running_loop()
        with ThreadPoolExecutor(1, "signoff-ledger") as disk:
            while True:
                poll = loop.call_later(POLL_SECONDS, self._wake.set)
                await self._wake.wait()
                poll.cancel()
                self._wake.clear()
                if self._fault:
                    raise self._fault
                queue, waiting, blobs = self._queue, self._waiting, dict(self._blobs)
                self._queue, self._waiting = [], []
                theirs = await loop.run_in_executor(
                    disk, self._commit, [r for _, r in queue], blobs, [*self.fences]
                )
                self.contents.hold(blobs.items())
                for name in blobs if queue else ():
                    del self._blobs[name]
                for entry in theirs:
                    self.state.apply(entry.event, entry.at)
                    self.seq += 1
                    announce(entry)
                for event, written in queue:
                    self.seq += 1
                    announce(Entry(self.seq, written.at, event))
                for done in waiting:
                    if not done.done():
                        done.set_result(None)

    def _commit(self, rows: list[Row], blobs: dict[Hash, bytes], fences: list[str]) -> list[Entry]:
        """Write ours, and give what others wrote since the last time."""
        if not rows:
            return self._store.read(self.run, self.seq)
        before = self._store.append(self.run, rows, blobs, self._epoch, fences) - len(rows)
        return self._store.read(self.run, self.seq, before) if before > self.seq else []
