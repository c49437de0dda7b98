"""The `signoff` command. It imports nothing until it can handle Ctrl-C."""

import sys


def main() -> None:
    try:
        sys.exit(_guarded())
    except KeyboardInterrupt:
        sys.exit(130)


def _guarded() -> int:
    from signoff.cli import garbage, signals, streams

    signals.stop_at_once()
    streams.guard()
    garbage.look_seldom()
    try:
        return streams.exit_status(_status())
    finally:
        signals.stop_silently()
        garbage.keep_all()  # or the interpreter walks all of it again as it shuts down


def _status() -> int:
    try:
        _run()
    except SystemExit as leaving:
        if not isinstance(leaving.code, int):
            raise
        return leaving.code
    except Exception as error:
        from signoff.cli.terminal import say
        from signoff.core.errors import SignoffError, UsageError

        if not isinstance(error, SignoffError):
            raise
        say(f"error: {error}")
        return 2 if isinstance(error, UsageError) else 1
    return 0


def _run() -> None:
    import typer

    from signoff.cli import tracing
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
    tracing.set_up()
    app(prog_name="signoff")
