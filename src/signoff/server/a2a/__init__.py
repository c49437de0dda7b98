"""A team as an A2A agent, over JSON-RPC and REST. A task is a run, and has the run's id."""

from email.utils import formatdate
from importlib.metadata import version

from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.types import a2a_pb2 as a2a
from a2a.utils.constants import A2A_JSON_MEDIA_TYPE, AGENT_CARD_WELL_KNOWN_PATH
from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from signoff.server.a2a.handler import Handler
from signoff.server.a2a.messages import MEDIA_TYPES
from signoff.server.host import Host

JSONRPC = "/a2a/jsonrpc"
REST = "/a2a/rest"


def routes(host: Host) -> list[BaseRoute]:
    since = formatdate(usegmt=True)

    async def show_card(request: Request) -> Response:
        # Use the request's own origin, since a careful client sends its token to no other.
        described = _card(host.name, host.jobs, f"http://{request.headers['host']}")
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
        # A client that treats the URL as a base adds a slash, and may not follow redirects.
        Route(f"{JSONRPC}/", jsonrpc.endpoint, methods=["POST"]),
        Mount(REST, routes=rest, middleware=[Middleware(PlainJson)]),
    ]


def _card(name: str, jobs: dict[str, str], origin: str) -> a2a.AgentCard:
    """The Agent Card. It is public, so it has only the workers' names and jobs."""
    bearer = a2a.HTTPAuthSecurityScheme(scheme="bearer")
    return a2a.AgentCard(
        name=name,
        description=(
            "A team of agents whose work is checked. Send the goal as text, and each item to work "
            "on as a part with a filename. A task is completed only if all of it was signed off."
        ),
        version=version("signoff"),
        supported_interfaces=[
            a2a.AgentInterface(
                url=origin + path, protocol_binding=binding, protocol_version=protocol
            )
            for protocol in ("1.0", "0.3")
            for binding, path in (("JSONRPC", JSONRPC), ("HTTP+JSON", REST))
        ],
        capabilities=a2a.AgentCapabilities(streaming=True, push_notifications=False),
        security_schemes={"token": a2a.SecurityScheme(http_auth_security_scheme=bearer)},
        security_requirements=[a2a.SecurityRequirement(schemes={"token": a2a.StringList()})],
        default_input_modes=MEDIA_TYPES,
        default_output_modes=["text/plain", "application/json"],
        skills=[
            a2a.AgentSkill(id=role, name=role, description=job or role, tags=[name])
            for role, job in jobs.items()
        ],
    )


class PlainJson:
    """Relabel the SDK's application/a2a+json as application/json, unless the client named it."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def relabelled(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if headers.get("content-type", "").startswith(A2A_JSON_MEDIA_TYPE):
                    headers["content-type"] = "application/json"
            await send(message)

        asked = Headers(scope=scope)
        knows = A2A_JSON_MEDIA_TYPE in asked.get("accept", "") + asked.get("content-type", "")
        await self._app(scope, receive, send if knows else relabelled)
