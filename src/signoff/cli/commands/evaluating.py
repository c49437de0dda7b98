"""Measuring a team."""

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
    Price,
    Public,
    Settings,
    Small,
    TeamFile,
)

commands = Typer()


@commands.command(
    "eval", epilog="Exit: 0 finished, 1 a threshold was missed, 3 some trials were not run."
)
def evaluate(
    tasks: Annotated[
        str | None,
        Argument(
            metavar="TASKS", help="JSON Lines, or a HumanEval, MBPP, GAIA or AssistantBench file."
        ),
    ] = None,
    team: TeamFile = None,
    settings: Settings = None,
    k: Annotated[
        int | None, Option("-k", metavar="N", help="Trials of each task: 1 by default.")
    ] = None,
    limit: Annotated[int | None, Option(metavar="N", help="Only the first N tasks.")] = None,
    baseline: Annotated[
        bool, Option("--baseline", help="Also run one agent with the same model, tools and budget.")
    ] = False,
    trials: Annotated[
        str | None, Option(metavar="FILE", help="Only report on a table of task_id,trial,reward.")
    ] = None,
    threshold: Annotated[
        list[str] | None,
        Option(metavar="NAME=VALUE", help="Fail unless it is met, such as pass^1=0.8."),
    ] = None,
    id: Annotated[
        str | None,
        Option(metavar="EVAL", help="An id to start or resume. With no TASKS, show its report."),
    ] = None,
    model: ModelName = None,
    base_url: BaseUrl = None,
    model_mode: Mode = None,
    small: Small = False,
    price: Price = None,
    budget: Caps = None,
    encoding: Encoding = None,
    public: Public = False,
    out: Annotated[
        str | None, Option(metavar="FILE", help="Write the report as .html or .json.")
    ] = None,
    ledger: Ledger = LEDGER,
    as_json: Json = False,
) -> None:
    """Measure a team on tasks with known answers. --budget covers all trials together."""
    from signoff.cli import driving, evaluating

    options = driving.options(
        team, settings, ledger, budget, model, base_url, model_mode, small, price
    )
    more = {"k": k, "limit": limit, "baseline": baseline or None, "trials": trials, "id": id}
    given = {**options, **more, "encoding": encoding, "public": public}
    evaluating.measure(tasks, threshold or [], given, driving.Output(as_json, out))
