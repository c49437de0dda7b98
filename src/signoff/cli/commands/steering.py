"""What a person may tell a run."""

from typing import Annotated

from typer import Argument, Typer

from signoff.cli.commands.options import (
    LEDGER,
    Json,
    Ledger,
    Run,
)

commands = Typer()


@commands.command()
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


@commands.command()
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


@commands.command()
def note(
    run: Run,
    text: Annotated[str, Argument(metavar="TEXT")],
    ledger: Ledger = LEDGER,
    as_json: Json = False,
) -> None:
    """Steer a run: the supervisor and later briefs get the note."""
    from signoff.cli import steering

    steering.steer(run, ledger, as_json, lambda book: book.note(run, text), "Noted.")


@commands.command()
def takeover(run: Run, ledger: Ledger = LEDGER, as_json: Json = False) -> None:
    """Stop a run once its work in flight is done. `resume` hands it back."""
    from signoff.cli import steering

    steering.steer(run, ledger, as_json, lambda book: book.takeover(run), "It is yours.")


@commands.command()
def cancel(run: Run, ledger: Ledger = LEDGER, as_json: Json = False) -> None:
    """Stop a run at once and for good."""
    from signoff.cli import steering

    steering.steer(run, ledger, as_json, lambda book: book.cancel(run), "Canceled.", final=True)
