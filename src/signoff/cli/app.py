"""The entry point of the `signoff` command. It imports nothing slow before it handles Ctrl-C."""

import sys

COMMANDS = {
    "run": ("run:run", "Start a run: give a goal, and any files, to a team."),
    "resume": ("run:resume", "Resume a run. Finished steps are not repeated."),
    "runs": ("show:list_runs", "List the runs."),
    "show": ("show:show_run", "Show a run: its tasks, verdicts, costs and result."),
    "explain": ("ledger:explain", "Explain why a run is not complete, and what to change."),
    "answer": ("ledger:answer", "Answer a run's questions. Then `resume` it."),
    "mark": ("marks:mark", "Mark a cell as right, correct it, or have it redone."),
    "audit": ("audit:audit", "Check a random sample of cells, to bound the error rate."),
    "waive": ("ledger:waive", "Let a run be signed off without an item, or an unread part."),
    "note": ("ledger:note", "Send a note to the supervisor and to workers that start later."),
    "takeover": (
        "ledger:takeover",
        "Pause a run after its current tasks. `resume` continues it.",
    ),
    "cancel": ("ledger:cancel", "Stop a run now. It cannot be resumed."),
    "check": ("teams:check", "Check a team file, and draw the team."),
    "init": ("teams:init", "Copy a bundled team to a folder, to edit it."),
    "receipt": ("receipts:receipt", "Write a run's receipt, which `verify` can check later."),
    "verify": (
        "receipts:verify",
        "Check a receipt against its sources. It needs no model or ledger.",
    ),
    "fork": ("run:fork", "Start a new run from any point of an old one."),
    "copy": ("ledger:copy", "Copy runs to another ledger."),
    "delete": ("ledger:delete", "Delete runs permanently, with their files and content."),
    "eval": (
        "evals:run_eval",
        "Measure a team on tasks with known answers. --budget covers all trials together.",
    ),
    "serve": (
        "serve:serve",
        "Open the dashboard. With --team, also offer that team to other agents over A2A.",
    ),
    "mcp": ("serve:mcp", "Offer a team to an assistant, as MCP tools."),
    "worker": ("run:worker", "Run a team's tasks for other machines."),
}
"""Each command's function in this package, and its help."""

EPILOGS = {
    "verify": "Exit: 0 it is valid and the run was signed off, 1 it is not valid, "
    "2 it cannot be read as a receipt, 3 it is valid but the run was not signed off.",
    "audit": "Exit: 0 it passed and the run is signed off, 3 it failed or the run is partial, "
    "4 some cells still need a verdict.",
    "eval": "Exit: 0 finished, 1 a threshold was missed, 3 some trials were not run.",
}


def main() -> None:
    try:
        sys.exit(_guarded())
    except KeyboardInterrupt:
        sys.exit(130)


def _guarded() -> int:
    import gc

    from signoff.cli import process

    process.exit_on_interrupt()
    process.guard_streams()
    # Nearly all that a run allocates lives until exit, so frequent collections free next to
    # nothing. Without this and the freezes below, a run on 10,000 rows takes about 10% more CPU.
    gc.set_threshold(100_000)
    gc.disable()
    try:
        return process.exit_status(_status())
    finally:
        process.exit_silently_on_interrupt()
        gc.freeze()  # or the interpreter scans every object again as it shuts down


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
    import gc
    from pkgutil import resolve_name

    import typer

    from signoff.cli import tracing

    app = typer.Typer(
        help="Run teams of LLM agents, and prove whether the job got done.",
        epilog="Exit: 0 complete, 1 failed, 2 wrong usage, 3 partial, 4 blocked, 130 interrupted.",
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    tracing.set_up()
    # Import only the chosen command, to start quickly. The others are just listed in --help.
    chosen = next((word for word in sys.argv[1:] if not word.startswith("-")), None)
    for name, (function, about) in COMMANDS.items():
        command = resolve_name(f"signoff.cli.{function}") if name == chosen else lambda: None
        app.command(name, help=about, epilog=EPILOGS.get(name))(command)
    gc.freeze()  # the modules
    gc.enable()
    app(prog_name="signoff")
