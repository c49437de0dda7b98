"""The commands `serve` and `mcp`."""

import asyncio
import logging
import os
import sys
from collections.abc import Coroutine
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from signoff.api.prepare import RunOptions
from signoff.cli.options import (
    LEDGER,
    BaseUrl,
    Caps,
    LedgerPath,
    MaxTokens,
    Mode,
    ModelName,
    Price,
    Settings,
    Small,
    TeamFile,
    Temporal,
    Thinking,
    Window,
    run_options,
)
from signoff.cli.process import INTERRUPTED, exit_with, stop_gracefully
from signoff.cli.terminal import out, say, show, take_over
from signoff.core.errors import SignoffError, UsageError, lacks_extra
from signoff.programs.a2a import without_sdk_spans
from signoff.server import http
from signoff.server.host import Host, HostOptions

if TYPE_CHECKING:
    from mcp.server import MCPServer


STOPPED = "Stopped. Callers' runs resume at the next start. Resume any other run yourself."

MostRuns = Annotated[int, Option(metavar="N", min=1, help="Concurrent runs. Others are queued.")]


def serve(
    team: TeamFile = None,
    port: Annotated[
        int,
        Option(metavar="N", min=0, max=65535, help="On 127.0.0.1. 0 picks a free port."),
    ] = 8740,
    max_runs: MostRuns = 4,
    callers_approve: Annotated[
        bool,
        Option(
            "--callers-approve", help="Let callers answer approvals, plans and unknown effects."
        ),
    ] = False,
    settings: Settings = None,
    model: ModelName = None,
    base_url: BaseUrl = None,
    model_mode: Mode = None,
    small: Small = False,
    max_tokens: MaxTokens = None,
    thinking: Thinking = None,
    window: Window = None,
    price: Price = None,
    budget: Caps = None,
    ledger: LedgerPath = LEDGER,
    temporal: Temporal = None,
) -> None:
    limits = {"max_tokens": max_tokens, "thinking": thinking, "window": window}
    options = run_options(
        team, settings, ledger, budget, model, base_url, model_mode, small, price, **limits
    )
    options["temporal"] = temporal
    without_sdk_spans()
    # The A2A SDK logs a traceback for each bad request, though the caller gets the error too.
    for part in ("server", "utils", "compat"):
        logging.getLogger(f"a2a.{part}").setLevel(logging.CRITICAL)
    _until_stopped(_site(options, port, max_runs, callers_approve))


def mcp(
    team: TeamFile = None,
    port: Annotated[
        int | None,
        Option(metavar="N", min=0, max=65535, help="Serve HTTP instead of stdio."),
    ] = None,
    files: Annotated[
        str | None, Option(metavar="FOLDER", help="Let callers name the files in this folder.")
    ] = None,
    max_runs: MostRuns = 4,
    settings: Settings = None,
    model: ModelName = None,
    base_url: BaseUrl = None,
    model_mode: Mode = None,
    small: Small = False,
    max_tokens: MaxTokens = None,
    thinking: Thinking = None,
    window: Window = None,
    price: Price = None,
    budget: Caps = None,
    ledger: LedgerPath = LEDGER,
) -> None:
    limits = {"max_tokens": max_tokens, "thinking": thinking, "window": window}
    options = run_options(
        team, settings, ledger, budget, model, base_url, model_mode, small, price, **limits
    )
    config = HostOptions("mcp", _team(options), options, max_runs, lazy_model=port is None)
    folder = None if files is None else Path(os.path.realpath(files))
    if folder and not folder.is_dir():
        raise UsageError(f"--files needs a folder, and {files} is not one.")
    if not find_spec("mcp"):
        raise UsageError(f"This server {lacks_extra('mcp')}")
    _until_stopped(
        _over_stdio(config, folder) if port is None else _over_http(config, port, folder)
    )


async def _site(options: RunOptions, port: int, max_runs: int, callers_approve: bool) -> None:
    from signoff.server.app import has_a2a, open_site

    callers, operators = http.callers_token(), http.token()
    with http.bind(port) as listener:
        async with open_site(options, max_runs, callers_approve) as site:
            server = http.Server(site.app(operators.value, callers.value), site.close)
            url = http.url(listener)
            has_callers = site.host is not None and has_a2a()
            name = site.host.name if site.host else "the ledger"
            _announce(name, url, callers if has_callers else operators)
            show(f"Dashboard: {url}/" + f"#token={operators.value}" * operators.is_new)
            if has_callers:
                yours = "the one in the link" if operators.is_new else operators.variable
                say(
                    f"The first token is for callers. Keep {yours} to yourself: it opens every run."
                )
            elif site.host:
                say(f"To offer the team to other agents too, the server {lacks_extra('a2a')}")
            await server.serve([listener])


async def _over_http(config: HostOptions, port: int, folder: Path | None) -> None:
    from signoff.server import mcp

    token = http.token()
    with http.bind(port) as listener:
        async with Host.open(config) as host:
            server = http.Server(mcp.app(mcp.server(host, folder), token.value), host.close)
            _announce(host.name, http.url(listener) + mcp.PATH, token)
            await server.serve([listener])


def _announce(name: str, url: str, token: http.Token) -> None:
    """Never print a token that the user chose: it is still valid after this process ends."""
    show(f"Serving {name} at {url}")
    show(f"Token: {token.value}" if token.is_new else f"The token is {token.variable}'s value.")


async def _over_stdio(config: HostOptions, folder: Path | None) -> None:
    from signoff.server import mcp

    async with Host.open(config) as host:
        talk = asyncio.create_task(_serve_stdio(mcp.server(host, folder)))
        try:
            await asyncio.shield(talk)
        except asyncio.CancelledError:
            await host.close()
            say(STOPPED)
            # The thread that reads stdin cannot be stopped, and an orderly exit would wait.
            os._exit(INTERRUPTED)


async def _serve_stdio(server: "MCPServer") -> None:
    """Serve until stdin ends. The SDK gets the real stdout, and other output goes to stderr."""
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
    stop_gracefully()
    try:
        asyncio.run(serving)
    except KeyboardInterrupt:
        say(STOPPED)
        exit_with(INTERRUPTED)


def _team(options: RunOptions) -> str:
    if not isinstance(team := options["team"], str):
        raise UsageError("Name the team to serve: --team FILE, or the name of a bundled team.")
    return team
