"""The dashboard, and a team offered to other programs."""

from typing import Annotated

from typer import Option, Typer

from signoff.cli.commands.options import (
    LEDGER,
    BaseUrl,
    Caps,
    Ledger,
    Mode,
    ModelName,
    Price,
    Settings,
    Small,
    TeamFile,
    Temporal,
)

commands = Typer()

MostRuns = Annotated[int, Option(metavar="N", min=1, help="Runs at once. Others wait their turn.")]


@commands.command()
def serve(
    team: TeamFile = None,
    port: Annotated[
        int, Option(metavar="N", min=0, max=65535, help="On 127.0.0.1. 0 takes any that is free.")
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
    price: Price = None,
    budget: Caps = None,
    ledger: Ledger = LEDGER,
    temporal: Temporal = None,
) -> None:
    """Open the dashboard. With --team, also offer that team to other agents over A2A."""
    from signoff.cli import driving, serving

    options = driving.options(
        team, settings, ledger, budget, model, base_url, model_mode, small, price
    )
    options["temporal"] = temporal
    serving.serve(options, port, max_runs, callers_approve)


@commands.command()
def mcp(
    team: TeamFile = None,
    port: Annotated[
        int | None, Option(metavar="N", min=0, max=65535, help="Speak HTTP here, and not stdio.")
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
    price: Price = None,
    budget: Caps = None,
    ledger: Ledger = LEDGER,
) -> None:
    """Offer a team to an assistant, as MCP tools."""
    from signoff.cli import driving, serving

    options = driving.options(
        team, settings, ledger, budget, model, base_url, model_mode, small, price
    )
    serving.mcp(options, port, max_runs, files)
