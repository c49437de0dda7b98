"""`serve` and `mcp`."""

import asyncio
import logging
import os
import signal
import sys
from collections.abc import Callable, Coroutine
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from signoff.cli.driving import INTERRUPTED, leave
from signoff.cli.terminal import out, say, show, take_over
from signoff.core.errors import UsageError
from signoff.programs.a2a import without_sdk_spans
from signoff.server.host import Host, Terms
from signoff.teams.running import ResumeOptions

if TYPE_CHECKING:
    from mcp.server import MCPServer
    from starlette.types import ASGIApp

STOPPED = "Stopped. Unfinished runs go on at the next start."


def serve(options: ResumeOptions, port: int, most_runs: int, callers_approve: bool) -> None:
    terms = Terms("a2a", _team(options), options, most_runs, callers_approve)
    _require("a2a", "a2a", "sse_starlette", "uvicorn")
    without_sdk_spans()
    from signoff.server.app import app

    # Its SDK logs a traceback for each bad request, which the caller has been told about.
    for part in ("server", "utils", "compat"):
        logging.getLogger(f"a2a.{part}").setLevel(logging.CRITICAL)
    _until_stopped(_over_http(terms, port, "", app))


def mcp(options: ResumeOptions, port: int | None, most_runs: int, files: str | None) -> None:
    over_stdio = port is None
    terms = Terms("mcp", _team(options), options, most_runs, loads_late=over_stdio)
    folder = None if files is None else Path(os.path.realpath(files))
    if folder and not folder.is_dir():
        raise UsageError(f"--files needs a folder, and {files} is not one.")
    _require("mcp", "mcp")
    from signoff.server import mcp

    def app(host: Host, token: str) -> "ASGIApp":
        return mcp.app(mcp.server(host, folder), token)

    _until_stopped(
        _over_stdio(terms, folder) if over_stdio else _over_http(terms, port or 0, mcp.PATH, app)
    )


async def _over_http(
    terms: Terms, port: int, path: str, app: Callable[[Host, str], "ASGIApp"]
) -> None:
    from signoff.server import listening

    token, is_new = listening.token()
    with listening.bind(port) as listener:
        async with Host.open(terms) as host:
            server = listening.Server(app(host, token), host.close)
            show(f"Serving {host.name} at {listening.url(listener)}{path}")
            show(f"Token: {token}" if is_new else f"The token is {listening.TOKEN}'s value.")
            await server.serve([listener])


async def _over_stdio(terms: Terms, folder: Path | None) -> None:
    from signoff.server import mcp

    async with Host.open(terms) as host:
        talk = asyncio.create_task(_converse(mcp.server(host, folder)))
        try:
            await asyncio.shield(talk)
        except asyncio.CancelledError:
            await host.close()
            say(STOPPED)
            # The thread that reads stdin cannot be stopped, and an orderly exit would wait.
            os._exit(INTERRUPTED)


async def _converse(server: "MCPServer") -> None:
    """Until stdin ends. The SDK borrows the real stdout, and sends all other output to stderr."""
    sys.stdout.flush()
    os.dup2(out().file.fileno(), 1)
    try:
        await server.run_stdio_async()
    finally:
        os.dup2(2, 1)


def _until_stopped(serving: Coroutine[Any, Any, None]) -> None:
    take_over(logging.INFO)
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        asyncio.run(serving)
    except KeyboardInterrupt:
        say(STOPPED)
        leave(INTERRUPTED)


def _team(options: ResumeOptions) -> str:
    if not isinstance(team := options["team"], str):
        raise UsageError("Name the team to serve: --team FILE, or the name of a bundled team.")
    return team


def _require(extra: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise UsageError(
            f"This server needs the extra `{extra}` (in a clone: pip install '.[{extra}]', "
            f"or uv run --extra {extra})."
        )
