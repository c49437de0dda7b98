"""Looking at runs."""

from typing import Annotated

from typer import Option, Typer

from signoff.cli.commands.options import (
    LEDGER,
    Json,
    Ledger,
    Out,
    Run,
)

commands = Typer()


@commands.command()
def runs(ledger: Ledger = LEDGER, as_json: Json = False) -> None:
    """List the runs."""
    from signoff.cli import reading

    reading.runs(ledger, as_json)


@commands.command()
def show(
    run: Run,
    everything: Annotated[
        bool, Option("--all", help="Leave out no task. With --json, add the tasks and their costs.")
    ] = False,
    events: Annotated[bool, Option("--events", help="List its events, by number.")] = False,
    at: Annotated[int | None, Option(metavar="N", help="As it stood after this event.")] = None,
    out: Out = None,
    ledger: Ledger = LEDGER,
    as_json: Json = False,
) -> None:
    """Show a run: dispatches, verdicts, costs and result."""
    from signoff.cli import reading

    reading.show(run, ledger, as_json, everything=everything, events=events, at=at, target=out)
