"""Looking at runs."""

from typing import Annotated

from typer import Option, Typer

from signoff.cli.commands.options import (
    LEDGER,
    Json,
    Ledger,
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
    ledger: Ledger = LEDGER,
    as_json: Json = False,
) -> None:
    """Show a run: dispatches, verdicts, costs and result."""
    from signoff.cli import reading

    reading.show(run, ledger, everything, as_json)
