"""Why a run fell short."""

from typer import Typer

from signoff.cli.commands.options import LEDGER, Json, Ledger, Run

commands = Typer()


@commands.command()
def explain(run: Run, ledger: Ledger = LEDGER, as_json: Json = False) -> None:
    """Say why a run fell short, and what to change."""
    from signoff.cli import explaining

    explaining.explain(run, ledger, as_json)
