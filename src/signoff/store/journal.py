"""How a process writes to a run: events update the state at once, and reach the disk in batches."""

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

POLL_SECONDS = 0.1
"""How often an idle run looks for a person's answer, note or cancel."""


ROOM = 64 * 2**20
"""The size of a `BlobCache` in bytes."""


class Journal(Values):
    """Events reach the disk in order, so a crash can only lose the latest ones."""

    def __init__(
        self,
        store: Store,
        run: str,
        epoch: int | None,
        state: State,
        contents: "BlobCache | None" = None,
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
        """The original run in a chain of forks, whose id goes into the idempotency keys."""
        self.seq = state.length
        self.fences: set[str] = set()
        """Writes fail once any event of the run has one of these as its `once` key."""
        self.ended = asyncio.Event()
        """Set when the writer has stopped. After that, `flush` never returns."""
        self._queue: list[tuple[Event, Row]] = []
        self._blobs: dict[Hash, bytes] = {}
        self._waiting: list[asyncio.Future[None]] = []
        self._wake = asyncio.Event()
        self._fault: LedgerError | None = None

    def record(self, event: Event) -> None:
        """Apply an event to the state, and queue it. `flush` waits until it is on disk."""
        event, written = _prepare(event, self.secrets)
        self.state.apply(event, written.at)
        self._queue.append((event, written))
        self._wake.set()

    def put(self, value: Any) -> Hash:
        """Store a value, or Raw JSON. It reaches the disk no later than the next event."""
        name, data = blob(value, self.secrets)
        self._blobs[name] = data
        return name

    def data(self, name: Hash) -> bytes:
        return unmask(self._blobs[name]) if name in self._blobs else self.contents.data(name)

    async def flush(self) -> None:
        """Wait until every recorded event is on disk, and the events of others are applied."""
        done = asyncio.get_running_loop().create_future()
        self._waiting.append(done)
        self._wake.set()
        await done

    def commit(self) -> None:
        """Write the queue at once, where nothing runs `write_forever`."""
        self._commit([written for _, written in self._queue], self._blobs, [])
        self._queue = []

    async def contest(self, event: Event, once: str) -> bool:
        """Write an event with a `once` key. False if another process used the key first.

        The event skips the queue, and is then applied as if another process had written it.
        """
        rows, blobs = [replace(row(event), once=once)], dict(self._blobs)
        append = partial(self._store.append, self.run, rows, blobs, self._epoch, [*self.fences])
        try:
            await asyncio.to_thread(append)
        except Taken:
            return False
        except LedgerError as error:
            self._fault = error  # the writer raises it, since the caller is not at fault
            return False
        else:
            return True
        finally:
            await self.flush()

    async def write_forever(self, announce: Callable[[Entry], None]) -> None:
        """Commit the queue in a loop. Each batch is what was recorded during the last commit."""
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
        """Write our events, and return those that others wrote since the last commit."""
        if not rows:
            return self._store.read(self.run, self.seq)
        before = self._store.append(self.run, rows, blobs, self._epoch, fences) - len(rows)
        return self._store.read(self.run, self.seq, before) if before > self.seq else []


class BlobCache(Values):
    """Blobs kept in memory. When full it evicts nothing, which suits a run that scans them all."""

    def __init__(self, store: Store) -> None:
        self._store, self._room = store, ROOM
        self._held: dict[Hash, bytes] = {}

    def hold(self, blobs: Iterable[tuple[Hash, bytes]]) -> None:
        """Cache blobs that this process has stored, or has read and checked."""
        for name, data in blobs:
            if len(data) <= self._room and name not in self._held:
                self._held[name] = data
                self._room -= len(data)

    def fetch(self, names: Iterable[Hash]) -> None:
        """Read and check, in bulk, those that are not cached yet."""
        self.hold(self._store.blobs(filterfalse(self._held.__contains__, names)))

    def data(self, name: Hash) -> bytes:
        return unmask(self._held.get(name) or self._store.blob(name))


def row(event: Event) -> Row:
    return _prepare(event, Secrets.of_environment())[1]


def _prepare(event: Event, secrets: Secrets) -> tuple[Event, Row]:
    """The event as a replay will read it, and its row. Raises if it could not be read back."""
    try:
        if redact := _REDACTIONS.get(type(event)):
            event = redact(event)
        body = events.encode(event)
    except UnicodeEncodeError:
        body = encode(well_formed(to_builtins(event, enc_hook=dump_model)))
    body = secrets.mask(body)
    once = event.question if type(event) is QuestionAnswered else None
    return events.parse(unmask(body)), Row(time.time(), body.decode(), once)


def _without_keys_in_reason(
    event: events.RunStopped | events.TaskEnded | events.StepInterrupted,
) -> Event:
    return replace(event, reason=strike(event.reason))


def _without_keys_in_question(event: events.QuestionAsked) -> Event:
    known = Secrets.of_environment()
    return replace(event, text=known.strike(event.text), sources=known.strike(event.sources))


def _without_keys_in_verdict(event: events.AttemptJudged | events.RootChecked) -> Event:
    """A person's words are left alone."""
    verdict = event.verdict
    if not verdict.feedback or "person" in verdict.checked_by:
        return event
    feedback, detail = strike(verdict.feedback), strike(verdict.detail)
    return replace(event, verdict=dataclasses.replace(verdict, feedback=feedback, detail=detail))


_REDACTIONS: dict[type, Callable[[Any], Event]] = {
    events.RunStopped: _without_keys_in_reason,
    events.TaskEnded: _without_keys_in_reason,
    events.StepInterrupted: _without_keys_in_reason,
    events.QuestionAsked: _without_keys_in_question,
    events.AttemptJudged: _without_keys_in_verdict,
    events.RootChecked: _without_keys_in_verdict,
}
"""The events in which an error or a check may have echoed a credential."""


def blob(value: Any, secrets: Secrets) -> tuple[Hash, bytes]:
    data = secrets.mask(bytes(value) if isinstance(value, Raw) else encode(value))
    return content_hash(data), data
