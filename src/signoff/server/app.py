"""The application behind `signoff serve`: the dashboard, and A2A where there is a team for it."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from importlib.util import find_spec

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute
from starlette.types import ASGIApp

from signoff.server import dashboard
from signoff.server.dashboard import page
from signoff.server.dashboard.desk import Desk
from signoff.server.guard import Guard, refusal
from signoff.server.host import Host, Terms
from signoff.store import DEFAULT_LEDGER
from signoff.teams import cluster
from signoff.teams.running import ResumeOptions
from signoff.teams.setup import Wishes, set_up

CARD = "/.well-known/agent-card.json"
A2A = "/a2a/"


def has_a2a() -> bool:
    return all(map(find_spec, ("a2a", "sse_starlette")))


@dataclass(frozen=True, slots=True)
class Site:
    desk: Desk
    host: Host | None

    def app(self, token: str, callers_token: str) -> ASGIApp:
        routes: list[BaseRoute] = [*dashboard.routes(self.desk)]
        if self.host and has_a2a():
            from signoff.server import a2a

            routes += a2a.routes(self.host)
        inner = Starlette(routes=routes, exception_handlers={HTTPException: _no_route})
        tokens = {callers_token: A2A, token: "/"}
        return page.hardened(Guard(inner, tokens, public={CARD, *page.files()}))

    async def close(self) -> None:
        await self.desk.driving.close()
        if self.host:
            await self.host.close()


@asynccontextmanager
async def open_site(
    options: ResumeOptions, most_runs: int, callers_approve: bool = False
) -> AsyncIterator[Site]:
    if options.get("temporal"):
        cluster.check(options.get("ledger", DEFAULT_LEDGER))
    async with AsyncExitStack() as held:
        host = None
        if isinstance(team := options.get("team"), str):
            terms = Terms("a2a", team, options, most_runs, callers_approve)
            host = await held.enter_async_context(Host.open(terms))
        else:
            set_up(Wishes.among(options), items=0)  # so that a wrong flag fails now
        desk = await held.enter_async_context(dashboard.open_desk(options, most_runs, host))
        yield Site(desk, host)


def _no_route(_: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return refusal(error.status_code, f"{error.detail}.", dict(error.headers or {}))
