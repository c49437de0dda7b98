"""A run's events: a page of them, a stream of them, and the files that they add up to."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any, Literal

from pydantic import Field
from starlette.concurrency import run_in_threadpool

from signoff.core import events as e
from signoff.core.errors import SignoffError
from signoff.outputs import export
from signoff.outputs.receipt.format import Head, dump_receipt
from signoff.outputs.receipt.issue import issue
from signoff.server.dashboard.folds import Fold, Folds
from signoff.server.dashboard.shapes import Download, Page, Paging, Shape, page
from signoff.server.dashboard.views import runs
from signoff.teams.reading import result_of

Kind = Literal["md", "html", "json", "csv", "xlsx", "receipt"]

POLL_SECONDS = 0.2
QUIET_SECONDS = 15
MOST_AT_ONCE = 500


class EventRow(Shape):
    seq: int
    at: float
    event: dict[str, Any]
    """As the ledger stores it: its `type`, and the fields that are not at their defaults."""


class StreamQuery(Shape):
    after: int = Field(0, ge=0)
    """Send only the events after this one. A `Last-Event-ID` header takes its place."""


def events(folds: Folds, run: str, paging: Paging) -> Page[EventRow]:
    def rows(numbers: Sequence[int]) -> list[EventRow]:
        entries = folds.store.read(run, numbers[0] - 1, numbers[-1]) if numbers else []
        return [EventRow(seq=x.seq, at=x.at, event=json.loads(e.dump(x.event))) for x in entries]

    return page(range(1, folds.head(run)[0] + 1), paging, rows)


async def stream(
    folds: Folds, run: str, after: int, is_closed: Callable[[], bool]
) -> AsyncIterator[str]:
    """Server-sent events, until the run can change no more or the server stops."""
    spoke, asked_at = 0.0, None
    while not is_closed():
        try:
            text, after = await run_in_threadpool(_news, folds, run, after)
            if not text and asked_at != after:
                if await run_in_threadpool(_ended_by, folds, run, after):
                    yield "event: end\ndata: {}\n\n"
                    return
                asked_at = after
        except SignoffError as error:
            yield f"event: error\ndata: {json.dumps({'message': str(error)})}\n\n"
            return
        if text or time.monotonic() > spoke + QUIET_SECONDS:
            spoke = time.monotonic()
            yield text or ": waiting\n\n"
        if not text:
            await asyncio.sleep(POLL_SECONDS)


def _news(folds: Folds, run: str, after: int) -> tuple[str, int]:
    if folds.head(run)[0] <= after:
        return "", after
    entries = folds.store.read(run, after, after + MOST_AT_ONCE)
    told = (
        f'id: {x.seq}\ndata: {{"seq":{x.seq},"at":{x.at!r},"event":{e.dump(x.event)}}}\n\n'
        for x in entries
    )
    return "".join(told), entries[-1].seq


def _ended_by(folds: Folds, run: str, seq: int) -> bool:
    with folds.open(run) as fold:
        return fold.seq <= seq and fold.state.stopped is not None and runs.run(fold).final


def download(fold: Fold, kind: Kind) -> Download:
    name = f"{fold.run}-at-{fold.seq}" if fold.is_past else fold.run
    if kind == "receipt":
        receipt = issue(fold.run, fold.state, fold, Head(events=fold.seq, sha256=fold.hash))
        return Download(f"{name}.receipt.json", dump_receipt(receipt)[0])
    whole = result_of(fold.store, fold.run, fold.state)
    return Download(f"{name}.{kind}", export.render(whole, kind))
