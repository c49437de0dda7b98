"""`signoff mark`: a person says that a cell is right, gives its value, or sends it back."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from signoff.api.ledger import Ledger
from signoff.cli.options import LEDGER, Json, LedgerPath, Run
from signoff.cli.terminal import command, print_table, say, show, show_json
from signoff.core import closure
from signoff.core.contract import as_text
from signoff.core.errors import UsageError, clip, counted, listed
from signoff.core.result import Mark
from signoff.store import open_store
from signoff.store.runs import state_of


def mark(
    run: Run,
    item: Annotated[str | None, Argument(metavar="ITEM", help="An item, or `answer`.")] = None,
    field: Annotated[
        str | None, Option(metavar="NAME", help="The column. By default, all cells of the item.")
    ] = None,
    right: Annotated[bool, Option("--right", help="The value is right.")] = False,
    wrong: Annotated[
        str | None, Option(metavar="REASON", help="The value is wrong: `resume` redoes it.")
    ] = None,
    value: Annotated[
        str | None, Option("--value", metavar="VALUE", help='The right value, or "" for none.')
    ] = None,
    workbook: Annotated[
        Path | None,
        Option("--from", metavar="FILE.xlsx", help="Take the marks from an exported workbook."),
    ] = None,
    ledger: LedgerPath = LEDGER,
    as_json: Json = False,
) -> None:
    if workbook is not None:
        if right or any(one is not None for one in (item, field, wrong, value)):
            raise UsageError("--from takes all marks from the workbook. Give only RUN with it.")
        _mark_from(run, workbook, ledger, as_json=as_json)
        return
    if item is None:
        raise UsageError("Name the ITEM to mark, or give --from FILE.xlsx.")
    if right + (wrong is not None) + (value is not None) != 1:
        raise UsageError("Give one of --right, --wrong REASON and --value VALUE.")
    given = ... if value is None else value
    count = Ledger(ledger).mark(run, item, field=field, right=right, wrong=wrong, value=given)
    report(run, ledger, count, as_json=as_json)


def _mark_from(run: str, file: Path, location: str, *, as_json: bool) -> None:
    from signoff.api import workbook_marks  # Its libraries are slow to import.

    with closing(open_store(location)) as store:
        changes, notes = workbook_marks.record_from(store, run, file)
    for note in notes:
        say(note, "yellow")
    if not as_json:
        if edits := [_described(one) for one in changes if one.verdict != "right"]:
            print_table(["item", "field", "was", "now"], edits)
        if right := [f"{one.item} ({one.field})" for one in changes if one.verdict == "right"]:
            show(f"Right: {listed(right, 20)}")
    report(run, location, len(changes), as_json=as_json)


def _described(change: Mark) -> list[str]:
    was, now = (
        clip(as_text(x)) if x is not None else "(empty)" for x in (change.was, change.value)
    )
    return [change.item, change.field, was, f"sent back: {change.reason}" if change.reason else now]


def report(run: str, location: str, count: int, *, as_json: bool) -> None:
    """Say how many cells were marked, and what the run needs now."""
    ledger, done = Ledger(location), f"Marked {counted(count, 'cell')}."
    result = ledger.result(run)
    if as_json:
        show_json(result)
    elif ledger.is_driven(run):
        show(f"{done} Run {run} is still running, and will pick it up.")
    elif _needs_a_resume(run, location):
        show(f"{done} Run {run} is not signed off until: {command(location, 'resume', run)}")
    else:
        show(f"{done} Run {run} is {result.status}.")
    if result.audit and not as_json:
        show(f"Audit: {result.audit.summary}")


def _needs_a_resume(run: str, location: str) -> bool:
    with closing(open_store(location)) as store:
        return closure.has_marks_to_act_on(state_of(store, run))
