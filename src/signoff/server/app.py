"""The application behind `signoff serve`: the dashboard, and A2A if a team is served."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from importlib.metadata import version
from importlib.util import find_spec

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from signoff import cluster
from signoff.api.prepare import RunOptions, resolve_setup
from signoff.server.dashboard import api, new_runs, page, review, steering
from signoff.server.dashboard.state import AppState
from signoff.server.host import Host, HostOptions
from signoff.server.http import Guard, error_response
from signoff.store import DEFAULT_LEDGER

CARD = "/.well-known/agent-card.json"
A2A = "/a2a/"
ROUTERS = (api.router, steering.router, review.router, new_runs.router)


def has_a2a() -> bool:
    return all(map(find_spec, ("a2a", "sse_starlette")))


@dataclass(frozen=True, slots=True)
class Site:
    state: AppState
    host: Host | None

    def app(self, token: str, callers_token: str) -> ASGIApp:
        app = FastAPI(
            title="signoff",
            version=version("signoff"),
            openapi_url="/api/openapi.json",
            docs_url=None,  # these two pages load their scripts from a CDN
            redoc_url=None,
            # Its spans and logs could hold request data, and would join the runs' traces.
            telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
            exception_handlers={HTTPException: _routing_error},
        )
        app.state.dashboard = self.state
        for router in ROUTERS:
            app.include_router(router)
        app.routes.extend(page.routes())
        if self.host and has_a2a():
            from signoff.server import a2a

            app.routes.extend(a2a.routes(self.host))
        tokens = {callers_token: A2A, token: "/"}
        guard = Guard(app, tokens, public={CARD, *page.files()}, streamed=("/api/uploads/",))
        return page.with_security_headers(guard)

    async def close(self) -> None:
        await self.state.scheduler.close()
        if self.host:
            await self.host.close()


@asynccontextmanager
async def open_site(
    options: RunOptions, max_runs: int, callers_approve: bool = False
) -> AsyncIterator[Site]:
    if options.get("temporal"):
        cluster.check(options.get("ledger", DEFAULT_LEDGER))
    async with AsyncExitStack() as stack:
        host = None
        if isinstance(team := options.get("team"), str):
            config = HostOptions("a2a", team, options, max_runs, callers_approve)
            host = await stack.enter_async_context(Host.open(config))
        else:
            resolve_setup(options, items=0)  # so that a wrong flag fails at startup
        yield Site(await stack.enter_async_context(AppState.open(options, max_runs, host)), host)


async def _routing_error(_: Request, error: HTTPException) -> Response:
    return error_response(error.status_code, f"{error.detail}.", dict(error.headers or {}))
