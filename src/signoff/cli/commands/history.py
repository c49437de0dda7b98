"""Branching from old runs, and copying and deleting them."""

from typing import Annotated

from typer import Argument, Option, Typer

from signoff.cli.commands.options import (
    LEDGER,
    BaseUrl,
    Caps,
    Json,
    Ledger,
    Mode,
    ModelName,
    Out,
    Price,
    Run,
    Settings,
    Small,
    TeamFile,
)

commands = Typer()


@commands.command()
def fork(
    run: Run,
    at: Annotated[
        int | None,
        Option(metavar="N", help="An event of `show --events`. By default, the latest possible."),
    ] = None,
    id: Annotated[str | None, Option(metavar="RUN", help="An id for the fork.")] = None,
    answer: Annotated[
        list[str] | None,
        Option(metavar="QUESTION=TEXT", help="An answer, in place of any that the run got."),
    ] = None,
    team: TeamFile = None,
    settings: Settings = None,
    model: ModelName = None,
    base_url: BaseUrl = None,
    model_mode: Mode = None,
    small: Small = False,
    price: Price = None,
    budget: Caps = None,
    out: Out = None,
    ledger: Ledger = LEDGER,
    as_json: Json = False,
) -> None:
    """Go on from any point of a run, as a new run."""
    from signoff.cli import driving

    options = driving.options(
        team, settings, ledger, budget, model, base_url, model_mode, small, price
    )
    driving.branch(run, at, id, answer, options, driving.Output(as_json, out))


@commands.command()
def copy(
    runs: Annotated[list[str], Argument(metavar="RUN", help="The runs' ids.")],
    to: Annotated[str, Option(metavar="PATH|URL", help="The other ledger, made if need be.")],
    ledger: Ledger = LEDGER,
    as_json: Json = False,
) -> None:
    """Copy runs, whole, to another ledger."""
    from signoff.cli import history

    history.copy(runs, to, ledger, as_json)


@commands.command()
def delete(
    runs: Annotated[list[str] | None, Argument(metavar="RUN", help="The runs' ids.")] = None,
    older_than: Annotated[
        float | None, Option(metavar="DAYS", min=0, help="All that have had no event for so long.")
    ] = None,
    ledger: Ledger = LEDGER,
    as_json: Json = False,
) -> None:
    """Erase runs for good, with their files and content."""
    from signoff.cli import history

    history.delete(runs or [], older_than, ledger, as_json)
