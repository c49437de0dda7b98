"""A run's events, by the page or as a stream, and its result and receipt as downloads."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any, Literal
from urllib.parse import quote

from fastapi import Response
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from signoff.api.receipts import receipt_at
from signoff.core import events as e
from signoff.core.errors import SignoffError
from signoff.outputs import export
from signoff.outputs.receipt.format import dump_receipt
from signoff.server.dashboard.schemas import Page, Paging, Schema, page
from signoff.server.run_cache import Fold, RunCache, head_of
from signoff.server.status import is_final
from signoff.store.runs import result_of, shared_head

Kind = Literal["md", "html", "json", "csv", "xlsx", "patch", "receipt"]

POLL_SECONDS = 0.2
KEEPALIVE_SECONDS = 15
BATCH_SIZE = 500


class EventRow(Schema):
    seq: int
    at: float
    event: dict[str, Any]
    """As the ledger stores it: its `type`, and the fields that are not at their defaults."""


class StreamQuery(Schema):
    after: int = Field(0, ge=0)
    """Send only the events after this one. A `Last-Event-ID` header takes its place."""


def events(cache: RunCache, run: str, paging: Paging) -> Page[EventRow]:
    def rows(numbers: Sequence[int]) -> list[EventRow]:
        entries = cache.store.read(run, numbers[0] - 1, numbers[-1]) if numbers else []
        return [EventRow(seq=x.seq, at=x.at, event=json.loads(e.dump(x.event))) for x in entries]

    return page(range(1, head_of(cache.store, run)[0] + 1), paging, rows)


async def stream(
    cache: RunCache, run: str, after: int, is_closed: Callable[[], bool]
) -> AsyncIterator[str]:
    """Server-sent events, until the run is final or the server stops."""
    sent_at, checked_at = 0.0, None
    while not is_closed():
        try:
            text, after = await run_in_threadpool(_next_batch, cache, run, after)
            if not text and checked_at != after:
                if await run_in_threadpool(_ended_by, cache, run, after):
                    yield "event: end\ndata: {}\n\n"
                    return
                checked_at = after
        except SignoffError as error:
            yield f"event: error\ndata: {json.dumps({'message': str(error)})}\n\n"
            return
        if text or time.monotonic() > sent_at + KEEPALIVE_SECONDS:
            sent_at = time.monotonic()
            yield text or ": waiting\n\n"
        if not text:
            await asyncio.sleep(POLL_SECONDS)


def _next_batch(cache: RunCache, run: str, after: int) -> tuple[str, int]:
    if head_of(cache.store, run)[0] <= after:
        return "", after
    entries = cache.store.read(run, after, after + BATCH_SIZE)
    frames = (
        f'id: {x.seq}\ndata: {{"seq":{x.seq},"at":{x.at!r},"event":{e.dump(x.event)}}}\n\n'
        for x in entries
    )
    return "".join(frames), entries[-1].seq


def _ended_by(cache: RunCache, run: str, seq: int) -> bool:
    with cache.open(run) as fold:
        return fold.seq <= seq and is_final(fold.state)


def download(fold: Fold, kind: Kind) -> Response:
    name = f"{fold.run}-at-{fold.seq}" if fold.is_past else fold.run
    if kind == "receipt":
        return _attachment(f"{name}.receipt.json", _receipt(fold))
    whole = result_of(fold.store, fold.run, fold.state)
    return _attachment(f"{name}.{kind}", export.render(whole, kind))


def _receipt(fold: Fold) -> bytes:
    """The run is read again, since the cached state has its secrets restored."""
    store, run = fold.store, fold.run
    seq, sha256 = (fold.seq, fold.hash) if fold.is_past else shared_head(store, run)
    return dump_receipt(receipt_at(store, run, seq, sha256))[0]


def _attachment(name: str, data: bytes) -> Response:
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name)}"}
    return Response(data, headers=headers, media_type="application/octet-stream")
