"""The `signoff` command."""

import sys

import typer

from signoff.cli import garbage, tracing
from signoff.cli.commands import (
    evaluating,
    explaining,
    history,
    proving,
    reading,
    running,
    serving,
    steering,
    teams,
    working,
)

app = typer.Typer(
    help="Run teams of LLM agents, and prove whether the job got done.",
    epilog="Exit: 0 complete, 1 failed, 2 wrong usage, 3 partial, 4 blocked, 130 interrupted.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for topic in (
    running,
    reading,
    explaining,
    steering,
    teams,
    proving,
    history,
    evaluating,
    serving,
    working,
):
    app.add_typer(topic.commands)


def main() -> None:
    garbage.look_seldom()
    tracing.set_up()
    try:
        app(prog_name="signoff")
    except Exception as error:
        from signoff.cli.terminal import say
        from signoff.core.errors import SignoffError, UsageError

        if not isinstance(error, SignoffError):
            raise
        say(f"error: {error}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
    finally:
        garbage.keep_all()  # or the interpreter walks all of it again as it shuts down
