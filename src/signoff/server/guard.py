"""What every HTTP request must pass, whichever application is behind it."""

import re
from collections.abc import Collection, Mapping
from hmac import compare_digest

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MOST_BYTES = 8 * 2**20

# Any port, so that a tunnel works. A page that rebinds its name to this address keeps the name.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]{1,5})?", re.IGNORECASE)


class Guard:
    def __init__(
        self, app: ASGIApp, tokens: Mapping[str, str], public: Collection[str] = ()
    ) -> None:
        """Each token opens the paths that begin with its value. Anyone may read the public ones."""
        self._app, self._tokens, self._public = app, tokens, public

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        if refused := self._refusal(scope["method"], scope["path"], Headers(scope=scope)):
            return await refused(scope, receive, send)
        try:
            body = await _body(Request(scope, receive))
        except ClientDisconnect:
            return None
        if body is None:
            too_large = f"The request is over the limit of {MOST_BYTES // 2**20} MiB."
            return await refusal(413, too_large)(scope, receive, send)
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def again() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, again, send)

    def _refusal(self, method: str, path: str, headers: Headers) -> Response | None:
        host = headers.get("host", "")
        if not _LOOPBACK.fullmatch(host):
            return refusal(403, "Call this server as 127.0.0.1 or localhost.")
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return refusal(403, "Another site's page may not call this server.")
        scheme, _, given = headers.get("authorization", "").partition(" ")
        has_token = any(
            compare_digest(given.strip().encode("latin-1"), token.encode()) and path.startswith(its)
            for token, its in self._tokens.items()
        )
        is_public = method in ("GET", "HEAD") and path in self._public
        if is_public or (has_token and scheme.lower() == "bearer"):
            return None
        wanted = "Give the server's token in the header `Authorization: Bearer TOKEN`."
        return refusal(401, wanted, {"WWW-Authenticate": "Bearer"})


async def _body(request: Request) -> bytes | None:
    """None if it is too large. It is read here, since the SDKs would turn an error into a 200."""
    if int(request.headers.get("content-length", 0)) > MOST_BYTES:
        return None
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MOST_BYTES:
            return None
    return bytes(body)


def refusal(status: int, message: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"error": {"code": status, "message": message}}, status, headers)
