"""The application behind `signoff serve`."""

from a2a.utils.constants import AGENT_CARD_WELL_KNOWN_PATH
from starlette.applications import Starlette
from starlette.types import ASGIApp

from signoff.server import a2a
from signoff.server.guard import Guard
from signoff.server.host import Host


def app(host: Host, token: str) -> ASGIApp:
    return Guard(Starlette(routes=a2a.routes(host)), token, _is_public)


def _is_public(path: str) -> bool:
    return path == AGENT_CARD_WELL_KNOWN_PATH
