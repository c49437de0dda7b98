"""`serve` and `mcp`."""

import asyncio
import logging
import os
import sys
from collections.abc import Coroutine
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from signoff.cli.driving import INTERRUPTED, leave
from signoff.cli.signals import stop_in_order
from signoff.cli.terminal import out, say, show, take_over
from signoff.core.errors import SignoffError, UsageError, lacks_extra
from signoff.programs.a2a import without_sdk_spans
from signoff.server import listening
from signoff.server.host import Host, Terms
from signoff.teams.running import ResumeOptions

if TYPE_CHECKING:
    from mcp.server import MCPServer

STOPPED = "Stopped. Callers' runs go on at the next start, and any other with a resume."


def serve(options: ResumeOptions, port: int, most_runs: int, callers_approve: bool) -> None:
    without_sdk_spans()
    # The A2A SDK logs a traceback for each bad request, which the caller has been told about.
    for part in ("server", "utils", "compat"):
        logging.getLogger(f"a2a.{part}").setLevel(logging.CRITICAL)
    _until_stopped(_site(options, port, most_runs, callers_approve))


async def _site(options: ResumeOptions, port: int, most_runs: int, callers_approve: bool) -> None:
    from signoff.server.app import has_a2a, open_site

    callers, owners = listening.callers_token(), listening.token()
    with listening.bind(port) as listener:
        async with open_site(options, most_runs, callers_approve) as site:
            server = listening.Server(site.app(owners.value, callers.value), site.close)
            url = listening.url(listener)
            has_callers = site.host is not None and has_a2a()
            name = site.host.name if site.host else "the ledger"
            _announce(name, url, callers if has_callers else owners)
            show(f"Dashboard: {url}/" + f"#token={owners.value}" * owners.is_new)
            if has_callers:
                yours = "the one in the link" if owners.is_new else owners.variable
                say(
                    f"The first token is for callers. Keep {yours} to yourself: it opens every run."
                )
            elif site.host:
                say(f"To offer the team to other agents too, the server {lacks_extra('a2a')}")
            await server.serve([listener])


def mcp(options: ResumeOptions, port: int | None, most_runs: int, files: str | None) -> None:
    terms = Terms("mcp", _team(options), options, most_runs, loads_late=port is None)
    folder = None if files is None else Path(os.path.realpath(files))
    if folder and not folder.is_dir():
        raise UsageError(f"--files needs a folder, and {files} is not one.")
    if not find_spec("mcp"):
        raise UsageError(f"This server {lacks_extra('mcp')}")
    _until_stopped(_over_stdio(terms, folder) if port is None else _over_http(terms, port, folder))


async def _over_http(terms: Terms, port: int, folder: Path | None) -> None:
    from signoff.server import mcp

    token = listening.token()
    with listening.bind(port) as listener:
        async with Host.open(terms) as host:
            server = listening.Server(mcp.app(mcp.server(host, folder), token.value), host.close)
            _announce(host.name, listening.url(listener) + mcp.PATH, token)
            await server.serve([listener])


def _announce(name: str, url: str, token: listening.Token) -> None:
    """A token that the user chose is never printed, since it outlives this process's log."""
    show(f"Serving {name} at {url}")
    show(f"Token: {token.value}" if token.is_new else f"The token is {token.variable}'s value.")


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
    except* BrokenPipeError:
        pass  # the client has left
    except* OSError as errors:
        raise SignoffError(f"Cannot talk over stdin and stdout: {errors.exceptions[0]}.") from None
    finally:
        os.dup2(2, 1)


def _until_stopped(serving: Coroutine[Any, Any, None]) -> None:
    take_over(logging.INFO)
    stop_in_order()
    try:
        asyncio.run(serving)
    except KeyboardInterrupt:
        say(STOPPED)
        leave(INTERRUPTED)


def _team(options: ResumeOptions) -> str:
    if not isinstance(team := options["team"], str):
        raise UsageError("Name the team to serve: --team FILE, or the name of a bundled team.")
    return team
