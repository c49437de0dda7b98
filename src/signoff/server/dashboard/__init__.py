"""A web page over a ledger, and the JSON API that it is drawn from."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from signoff.core.errors import SignoffError
from signoff.server.dashboard import openapi, page, reading, steering
from signoff.server.dashboard.desk import Desk
from signoff.server.host import Host
from signoff.store import DEFAULT_LEDGER, open_store
from signoff.teams.running import ResumeOptions

OPERATIONS = [*reading.api, *steering.api]


@asynccontextmanager
async def open_desk(
    options: ResumeOptions, most_runs: int, host: Host | None
) -> AsyncIterator[Desk]:
    with closing(open_store(options.get("ledger", DEFAULT_LEDGER), create=True)) as store:
        desk = Desk(store, options, most_runs, host)
        reading_ahead = asyncio.create_task(_read_ahead(desk))
        try:
            yield desk
        finally:
            await desk.driving.close()
            await reading_ahead


def routes(desk: Desk) -> list[Route]:
    def describe(_: Request) -> Response:
        return JSONResponse(openapi.document(OPERATIONS))

    return [*page.routes(), Route(openapi.PATH, describe), *(one.route(desk) for one in OPERATIONS)]


async def _read_ahead(desk: Desk) -> None:
    """Runs that were never listed are folded while the user is still finding the link."""
    with suppress(SignoffError):
        for run in reversed(await run_in_threadpool(desk.folds.store.runs)):
            if not desk.driving.closed:
                await run_in_threadpool(desk.listing.row, run)
