"""The commands. Each imports what it needs when it runs, so that --help is quick."""

import sys
from typing import Annotated

import typer
from typer import Argument, Option

app = typer.Typer(
    help="Run teams of LLM agents, and prove whether the job got done.",
    epilog="Exit: 0 complete, 1 failed, 2 wrong usage, 3 partial, 4 blocked, 130 interrupted.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

LEDGER = ".signoff/ledger.db"

Run = Annotated[str, Argument(metavar="RUN", help="The run's id.")]
Json = Annotated[bool, Option("--json", help="Print one JSON document, and nothing else.")]
Ledger = Annotated[str, Option(metavar="PATH", help="The ledger file.")]
TeamFile = Annotated[str | None, Option(metavar="FILE", help="A team file.")]
Encoding = Annotated[str | None, Option(metavar="NAME", help="For files that are not UTF-8.")]
ModelName = Annotated[
    str | None,
    Option(
        metavar="NAME", help="provider:model or local:HUB/REPO. By default, the embedded model."
    ),
]
BaseUrl = Annotated[str | None, Option(metavar="URL", help="An OpenAI-compatible server.")]
Mode = Annotated[
    str | None, Option(metavar="MODE", help="How the model replies: native, schema or text.")
]
Price = Annotated[
    str | None, Option(metavar="IN,OUT", help="The model's dollars for a million tokens.")
]
Caps = Annotated[
    list[str] | None,
    Option(
        metavar="KEY=VALUE", help="A cap on tokens, usd, seconds, dispatches, tool_calls or depth."
    ),
]


@app.command()
def run(
    goal: Annotated[str, Argument(metavar="GOAL", help="What you want done.")],
    paths: Annotated[
        list[str] | None, Argument(metavar="PATH", help="Files, folders or quoted globs.")
    ] = None,
    rows: Annotated[
        str | None, Option(metavar="FILE", help="A table: each row is an item.")
    ] = None,
    team: TeamFile = None,
    id: Annotated[str | None, Option(metavar="RUN", help="An id for the run.")] = None,
    after: Annotated[str | None, Option(metavar="RUN", help="Build on an earlier run.")] = None,
    model: ModelName = None,
    base_url: BaseUrl = None,
    model_mode: Mode = None,
    price: Price = None,
    budget: Caps = None,
    encoding: Encoding = None,
    ledger: Ledger = LEDGER,
    as_json: Json = False,
) -> None:
    """Give a goal to a team."""
    from signoff.cli import driving

    options = driving.options(team, ledger, budget, model, base_url, model_mode, price)
    driving.start(
        goal, paths or [], options, as_json, rows=rows, id=id, after=after, encoding=encoding
    )


@app.command()
def resume(
    run: Run,
    team: TeamFile = None,
    model: ModelName = None,
    base_url: BaseUrl = None,
    model_mode: Mode = None,
    price: Price = None,
    budget: Caps = None,
    ledger: Ledger = LEDGER,
    as_json: Json = False,
) -> None:
    """Go on with a run. No recorded step runs again."""
    from signoff.cli import driving

    options = driving.options(team, ledger, budget, model, base_url, model_mode, price)
    driving.go_on(run, options, as_json)


@app.command()
def runs(ledger: Ledger = LEDGER, as_json: Json = False) -> None:
    """List the runs."""
    from signoff.cli import reading

    reading.runs(ledger, as_json)


@app.command()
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


@app.command()
def check(
    team: TeamFile = None,
    mermaid: Annotated[bool, Option("--mermaid", help="Draw the team as Mermaid.")] = False,
    schema: Annotated[bool, Option("--schema", help="Print the team file's JSON Schema.")] = False,
    encoding: Encoding = None,
    as_json: Json = False,
) -> None:
    """Check a team file, and draw the team."""
    from signoff.cli import drawing

    drawing.schema() if schema else drawing.check(team, encoding, mermaid, as_json)


@app.command()
def answer(
    run: Run,
    pairs: Annotated[
        list[str],
        Argument(metavar="QUESTION TEXT", help="QUESTION is an id, ids with commas, or `all`."),
    ],
    ledger: Ledger = LEDGER,
    as_json: Json = False,
) -> None:
    """Answer a run's questions. `resume` goes on."""
    from signoff.cli import steering

    steering.answer(run, pairs, ledger, as_json)


@app.command()
def waive(
    run: Run,
    item: Annotated[str, Argument(metavar="ITEM", help="An item's id, or a task's.")],
    reason: Annotated[str, Argument(metavar="REASON", help="Why the run can do without it.")],
    ledger: Ledger = LEDGER,
    as_json: Json = False,
) -> None:
    """Let a run be signed off without an item."""
    from signoff.cli import steering

    steering.steer(run, ledger, as_json, lambda book: book.waive(run, item, reason), "Waived.")


@app.command()
def note(
    run: Run,
    text: Annotated[str, Argument(metavar="TEXT")],
    ledger: Ledger = LEDGER,
    as_json: Json = False,
) -> None:
    """Steer a run: the supervisor and later briefs get the note."""
    from signoff.cli import steering

    steering.steer(run, ledger, as_json, lambda book: book.note(run, text), "Noted.")


@app.command()
def takeover(run: Run, ledger: Ledger = LEDGER, as_json: Json = False) -> None:
    """Stop a run once its work in flight is done. `resume` hands it back."""
    from signoff.cli import steering

    steering.steer(run, ledger, as_json, lambda book: book.takeover(run), "It is yours.")


@app.command()
def cancel(run: Run, ledger: Ledger = LEDGER, as_json: Json = False) -> None:
    """Stop a run at once and for good."""
    from signoff.cli import steering

    steering.steer(run, ledger, as_json, lambda book: book.cancel(run), "Canceled.", final=True)


def main() -> None:
    try:
        app(prog_name="signoff")
    except Exception as error:
        from signoff.cli.terminal import say
        from signoff.core.errors import SignoffError, UsageError

        if not isinstance(error, SignoffError):
            raise
        say(f"error: {error}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
