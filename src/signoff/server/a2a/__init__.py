"""A team as an A2A agent, over JSON-RPC and REST. A task is a run, and has its id."""

from email.utils import formatdate

from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.utils.constants import AGENT_CARD_WELL_KNOWN_PATH
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Mount, Route

from signoff.server.a2a.card import JSONRPC, REST, card
from signoff.server.a2a.handler import Handler
from signoff.server.a2a.media import PlainJson
from signoff.server.host import Host


def routes(host: Host) -> list[BaseRoute]:
    since = formatdate(usegmt=True)

    async def show_card(request: Request) -> Response:
        # It names the origin that was asked, since a careful client sends its token to no other.
        described = card(host.name, host.jobs, f"http://{request.headers['host']}")
        (route,) = create_agent_card_routes(described, cache_control="max-age=60")
        response: Response = await route.endpoint(request)
        response.headers["Last-Modified"] = since
        return response

    handler = Handler(host)
    rest = create_rest_routes(handler, enable_v0_3_compat=True)
    (jsonrpc,) = create_jsonrpc_routes(handler, JSONRPC, enable_v0_3_compat=True)
    return [
        Route(AGENT_CARD_WELL_KNOWN_PATH, show_card),
        jsonrpc,
        # A client that takes the URL as a base adds the slash, and may follow no redirect.
        Route(f"{JSONRPC}/", jsonrpc.endpoint, methods=["POST"]),
        Mount(REST, routes=rest, middleware=[Middleware(PlainJson)]),
    ]
