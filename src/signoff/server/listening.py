"""An HTTP server on loopback, and its token."""

import os
import re
import secrets
import socket
from collections.abc import Awaitable, Callable
from typing import NamedTuple

import uvicorn
from starlette.types import ASGIApp

from signoff.core.errors import UsageError

ADDRESS = "127.0.0.1"
TOKEN = "SIGNOFF_TOKEN"
CALLERS_TOKEN = "SIGNOFF_CALLER_TOKEN"
SECONDS_TO_HANG_UP = 3


class Token(NamedTuple):
    value: str
    variable: str
    is_new: bool
    """It was made just now, and not chosen by the user."""


def token(variable: str = TOKEN) -> Token:
    if not (given := _given(variable)):
        # In the environment, it is struck from the ledger like any other secret.
        os.environ[variable] = secrets.token_hex(24)
    return Token(given or os.environ[variable], variable, is_new=not given)


def callers_token() -> Token:
    """One that opens A2A, and not the dashboard."""
    if (given := _given(CALLERS_TOKEN)) and given == _given(TOKEN):
        raise UsageError(f"{CALLERS_TOKEN} is the same as {TOKEN}. Give callers another.")
    return token(CALLERS_TOKEN)


def _given(name: str) -> str:
    if not re.fullmatch(r"[!-~]*", given := os.environ.get(name, "").strip()):
        raise UsageError(f"{name} must fit in a header. Use ASCII, with no spaces.")
    return given


def bind(port: int) -> socket.socket:
    try:
        return socket.create_server((ADDRESS, port))
    except OSError as error:
        raise UsageError(
            f"Cannot listen on {ADDRESS}:{port}: {os.strerror(error.errno or 0)}. "
            "Give another --port, or 0 for any that is free."
        ) from None


def url(listener: socket.socket) -> str:
    return f"http://{ADDRESS}:{listener.getsockname()[1]}"


class Server(uvicorn.Server):
    def __init__(self, app: ASGIApp, closing: Callable[[], Awaitable[None]]) -> None:
        """`closing` ends the requests that wait for a run, which would hold up a shutdown."""
        config = uvicorn.Config(
            app,
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=SECONDS_TO_HANG_UP,
        )
        super().__init__(config)
        self._closing = closing

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await self._closing()
        await super().shutdown(sockets)
