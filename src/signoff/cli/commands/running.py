"""Starting and resuming runs."""

from typing import Annotated

from typer import Argument, Option, Typer

from signoff.cli.commands.options import (
    LEDGER,
    BaseUrl,
    Caps,
    Encoding,
    Json,
    Ledger,
    Mode,
    ModelName,
    Out,
    Price,
    Public,
    Run,
    Settings,
    Small,
    TeamFile,
    Temporal,
)

commands = Typer()


@commands.command()
def run(
    goal: Annotated[str, Argument(metavar="GOAL", help="What you want done.")],
    paths: Annotated[
        list[str] | None, Argument(metavar="PATH", help="Files, folders or quoted globs.")
    ] = None,
    rows: Annotated[
        str | None, Option(metavar="FILE", help="A table: each row is an item.")
    ] = None,
    sheet: Annotated[
        str | None, Option(metavar="NAME", help="Which sheet of the workbook has the rows.")
    ] = None,
    team: TeamFile = None,
    settings: Settings = None,
    field: Annotated[
        list[str] | None, Option(metavar="NAME:TYPE", help="A column to fill in for each item.")
    ] = None,
    id: Annotated[str | None, Option(metavar="RUN", help="An id for the run.")] = None,
    after: Annotated[str | None, Option(metavar="RUN", help="Build on an earlier run.")] = None,
    reuse: Annotated[
        str | None, Option(metavar="RUN", help="Carry over its work where nothing has changed.")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Only list the items, and estimate the cost.")
    ] = False,
    model: ModelName = None,
    base_url: BaseUrl = None,
    model_mode: Mode = None,
    small: Small = False,
    price: Price = None,
    budget: Caps = None,
    encoding: Encoding = None,
    public: Public = False,
    out: Out = None,
    ledger: Ledger = LEDGER,
    temporal: Temporal = None,
    as_json: Json = False,
) -> None:
    """Give a goal to a team."""
    from signoff.cli import driving

    options = driving.options(
        team, settings, ledger, budget, model, base_url, model_mode, small, price
    )
    options["temporal"] = temporal
    reading = {"rows": rows, "sheet": sheet, "encoding": encoding, "public": public}
    more = {"id": id, "fields": field, "after": after, "reuse": reuse, **reading}
    driving.start(goal, paths or [], options, driving.Output(as_json, out), dry_run, **more)


@commands.command()
def resume(
    run: Run,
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
    temporal: Temporal = None,
    as_json: Json = False,
) -> None:
    """Go on with a run. No recorded step runs again."""
    from signoff.cli import driving

    options = driving.options(
        team, settings, ledger, budget, model, base_url, model_mode, small, price
    )
    options["temporal"] = temporal
    driving.go_on(run, options, driving.Output(as_json, out))
