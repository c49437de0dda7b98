"""Checking the events and blobs that a store has read, with the same errors for every store."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from signoff.core import events
from signoff.core.encoding import content_hash, link
from signoff.core.errors import LedgerError, UsageError, suggest
from signoff.core.events import Entry, Hash
from signoff.store.base import RUN_ID, Row, RunDump
from signoff.store.secrets import MARK, unmask

Link = tuple[int, float, str, str]
"""An event as it is stored: its seq, time, body and hash."""
Fetch = Callable[[list[Hash]], Iterable[tuple[Hash, bytes]]]

BATCH = 500
"""How many rows to fetch at once."""

# Any JSON string that is a hash counts, so that a new kind of reference cannot be overlooked.
REFERENCE = re.compile(rb'"([0-9a-f]{64})"')


@dataclass(frozen=True, slots=True)
class Reader:
    ledger: str
    """The ledger's name in messages."""

    def entries(
        self, run: str, head: tuple[int, str], after: int, last: int, links: Iterable[Link]
    ) -> Iterator[Entry]:
        """`links` are the events from `after` to `last`, both included."""
        rest = iter(links)
        known = next(rest, None) if after else None
        previous, sound = known[3] if known else "", after
        for seq, at, body, stored in rest:
            if link(previous, seq, at, body) != stored or (seq == head[0] and stored != head[1]):
                break
            try:
                event = events.parse(unmask(body.encode()) if MARK in body else body)
            except ValueError:
                raise UsageError(
                    f"{self.ledger} holds an event of a newer format. Upgrade signoff."
                ) from None
            yield Entry(seq, at, event)
            previous, sound = stored, sound + 1
        if sound < max(last, 1):
            raise self.damaged(f"event {sound + 1} of run {run} is changed or gone")

    def content(self, name: Hash, data: bytes | None) -> bytes:
        if data is None or content_hash(data) != name:
            raise self.damaged(f"the content {name[:12]} is changed or gone")
        return data

    def contents(self, names: Iterable[Hash], fetch: Fetch) -> Iterator[tuple[Hash, bytes]]:
        rest = iter(dict.fromkeys(names))
        while batch := list(islice(rest, BATCH)):
            found = dict(fetch(batch))
            for name in batch:
                yield name, self.content(name, found.get(name))

    def whole(self, rows: Sequence[Row], fetch: Fetch) -> RunDump:
        """The rows, and every blob that they refer to at any depth. `fetch` skips unknown
        hashes."""
        blobs: dict[Hash, bytes] = {}
        texts = [row.body.encode() for row in rows]
        while names := sorted({*_references(texts)} - blobs.keys()):
            found = {name: self.content(name, data) for name, data in fetch(names)}
            blobs |= found
            texts = [*found.values()]
        return RunDump(rows, blobs)

    def workspace(self, home: Path, run: str) -> Path:
        if not re.fullmatch(RUN_ID, run):
            raise self.damaged(f"{run!r} is not a valid run id")
        return home / run

    def damaged(self, how: str) -> LedgerError:
        return LedgerError(
            f"The ledger {self.ledger} is damaged: {how}. Restore a copy, or use another --ledger."
        )

    def lacks(self, run: str, runs: Iterable[str]) -> UsageError:
        return UsageError(f"There is no run {run!r} in {self.ledger}. {suggest(run, runs)}")

    def absent(self) -> UsageError:
        return UsageError(
            f"There is no ledger at {self.ledger}. Start a run, or name one with --ledger."
        )

    def newer(self, version: int, known: int) -> UsageError:
        return UsageError(
            f"{self.ledger} has the newer format {version}, and this signoff reads up to "
            f"{known}. Upgrade signoff."
        )


def _references(texts: Iterable[bytes]) -> Iterator[Hash]:
    return (name.decode() for text in texts for name in REFERENCE.findall(text))
