"""Receipts."""

from typing import Annotated

from typer import Argument, Exit, Option, Typer

from signoff.cli.commands.options import LEDGER, Json, Ledger, Run

commands = Typer()


@commands.command()
def receipt(
    run: Run,
    out: Annotated[str, Option(metavar="FILE", help="The JSON file to write.")],
    ledger: Ledger = LEDGER,
    as_json: Json = False,
) -> None:
    """Write a run's receipt, which `verify` can check later."""
    from signoff.cli import proving

    proving.receipt(run, out, ledger, as_json)


@commands.command(
    epilog="Exit: 0 it holds and the run was signed off, 1 it does not hold, "
    "2 it cannot be read as a receipt, 3 it holds but the run was not signed off."
)
def verify(
    file: Annotated[str, Argument(metavar="FILE", help="A receipt.")],
    sources: Annotated[
        str, Option(metavar="FOLDER", help="The folder that the items' paths start from.")
    ] = ".",
    ledger: Annotated[
        str | None, Option(metavar="PATH", help="Also compare the receipt with this ledger.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Check a receipt against its sources, with no model and no ledger."""
    from signoff.cli import proving

    raise Exit(proving.verify(file, sources, ledger, as_json))
