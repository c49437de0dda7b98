"""The HTTP server: it listens on loopback, and checks each request's host, token and size."""

import os
import re
import secrets
import socket
from collections.abc import Awaitable, Callable, Collection, Mapping
from hmac import compare_digest
from typing import NamedTuple

import uvicorn
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from signoff.core.errors import UsageError

ADDRESS = "127.0.0.1"
TOKEN = "SIGNOFF_TOKEN"
CALLERS_TOKEN = "SIGNOFF_CALLER_TOKEN"
SHUTDOWN_SECONDS = 3

MAX_BYTES = 8 * 2**20

# Any port is allowed, so that a tunnel works. DNS rebinding would show in the host name.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]{1,5})?", re.IGNORECASE)


class Server(uvicorn.Server):
    def __init__(self, app: ASGIApp, closing: Callable[[], Awaitable[None]]) -> None:
        """`closing` ends the requests that wait for a run, which would delay a shutdown."""
        config = uvicorn.Config(
            app,
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        )
        super().__init__(config)
        self._closing = closing

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await self._closing()
        await super().shutdown(sockets)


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


class Token(NamedTuple):
    value: str
    variable: str
    is_new: bool
    """The server generated it, because the user set none."""


def token(variable: str = TOKEN) -> Token:
    if not (given := _from_environment(variable)):
        # Secrets in the environment are redacted from the ledger.
        os.environ[variable] = secrets.token_hex(24)
    return Token(given or os.environ[variable], variable, is_new=not given)


def callers_token() -> Token:
    """The token that opens A2A, but not the dashboard."""
    if (given := _from_environment(CALLERS_TOKEN)) and given == _from_environment(TOKEN):
        raise UsageError(f"{CALLERS_TOKEN} is the same as {TOKEN}. Give callers another.")
    return token(CALLERS_TOKEN)


def _from_environment(name: str) -> str:
    if not re.fullmatch(r"[!-~]*", given := os.environ.get(name, "").strip()):
        raise UsageError(f"{name} must fit in a header. Use ASCII, with no spaces.")
    return given


class Guard:
    """Middleware that checks the Host, Origin, bearer token and size of every request."""

    def __init__(
        self,
        app: ASGIApp,
        tokens: Mapping[str, str],
        public: Collection[str] = (),
        streamed: tuple[str, ...] = (),
    ) -> None:
        """`tokens` maps each token to the path prefix that it opens. `public` paths need none.
        A PUT under a `streamed` prefix is passed on unread, and its route must limit its size."""
        self._app, self._tokens, self._public, self._streamed = app, tokens, public, streamed

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        if rejection := self._rejection(scope["method"], scope["path"], Headers(scope=scope)):
            return await rejection(scope, receive, send)
        if scope["method"] == "PUT" and scope["path"].startswith(self._streamed):
            return await self._app(scope, receive, send)
        try:
            body = await _body(Request(scope, receive))
        except ClientDisconnect:
            return None
        if body is None:
            too_large = f"The request is over the limit of {MAX_BYTES // 2**20} MiB."
            return await error_response(413, too_large)(scope, receive, send)
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, replay, send)

    def _rejection(self, method: str, path: str, headers: Headers) -> Response | None:
        host = headers.get("host", "")
        if not _LOOPBACK.fullmatch(host):
            return error_response(403, "Call this server as 127.0.0.1 or localhost.")
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return error_response(403, "Another site's page may not call this server.")
        scheme, _, given = headers.get("authorization", "").partition(" ")
        has_token = any(
            compare_digest(given.strip().encode("latin-1"), token.encode())
            and path.startswith(prefix)
            for token, prefix in self._tokens.items()
        )
        is_public = method in ("GET", "HEAD") and path in self._public
        if is_public or (has_token and scheme.lower() == "bearer"):
            return None
        wanted = "Give the server's token in the header `Authorization: Bearer TOKEN`."
        return error_response(401, wanted, {"WWW-Authenticate": "Bearer"})


async def _body(request: Request) -> bytes | None:
    """None if it is too large. It is read here because the SDKs would report that as a 200."""
    if int(request.headers.get("content-length", 0)) > MAX_BYTES:
        return None
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BYTES:
            return None
    return bytes(body)


def error_response(status: int, message: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"error": {"code": status, "message": message}}, status, headers)
