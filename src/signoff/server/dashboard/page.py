"""The page's static files, and the headers that stop the browser from running anything else."""

from functools import cache, partial
from pathlib import Path

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

FOLDER = Path(__file__).with_name("static")

_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    # The browser then refuses to parse any string as markup.
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


@cache
def files() -> dict[str, Path]:
    """Each file by its URL path. No other path is read from disk."""
    found = (file for file in FOLDER.rglob("*") if file.suffix in _TYPES)
    served = {f"/static/{file.relative_to(FOLDER).as_posix()}": file for file in found}
    served["/"] = served.pop("/static/index.html")
    return served


def routes() -> list[Route]:
    async def send(data: bytes, kind: str, _: Request) -> Response:
        return Response(data, media_type=kind)

    return [
        Route(path, partial(send, file.read_bytes(), _TYPES[file.suffix]))
        for path, file in files().items()
    ]


def with_security_headers(app: ASGIApp) -> ASGIApp:
    async def with_headers(scope: Scope, receive: Receive, send: Send) -> None:
        async def adding(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        await app(scope, receive, adding)

    return with_headers
