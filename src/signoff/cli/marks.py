"""`signoff mark`: a person says that a cell is right, gives its value, or sends it back."""

from contextlib import closing
from typing import Annotated

from typer import Argument, Option

from signoff.api.ledger import Ledger
from signoff.cli.options import LEDGER, Json, LedgerPath, Run
from signoff.cli.terminal import command, show, show_json
from signoff.core import closure
from signoff.core.errors import UsageError
from signoff.store import open_store
from signoff.store.runs import state_of


def mark(
    run: Run,
    item: Annotated[str, Argument(metavar="ITEM", help="An item, or `answer`.")],
    field: Annotated[
        str | None, Option(metavar="NAME", help="Its column. Without one, each of its cells.")
    ] = None,
    right: Annotated[bool, Option("--right", help="The value is right.")] = False,
    wrong: Annotated[
        str | None, Option(metavar="REASON", help="Send it back to its worker.")
    ] = None,
    value: Annotated[
        str | None, Option("--value", metavar="VALUE", help='The right value, or "" for none.')
    ] = None,
    ledger: LedgerPath = LEDGER,
    as_json: Json = False,
) -> None:
    if right + (wrong is not None) + (value is not None) != 1:
        raise UsageError("Give one of --right, --wrong REASON and --value VALUE.")
    given = ... if value is None else value
    count = Ledger(ledger).mark(run, item, field=field, right=right, wrong=wrong, value=given)
    report(run, ledger, count, as_json=as_json)


def report(run: str, location: str, count: int, *, as_json: bool) -> None:
    """Say how many cells were marked, and what the run needs now."""
    ledger, done = Ledger(location), f"Marked {count} cell{'s' * (count != 1)}."
    result = ledger.result(run)
    if as_json:
        show_json(result)
    elif ledger.is_driven(run):
        show(f"{done} The process that drives run {run} has been told.")
    elif _needs_a_resume(run, location):
        show(f"{done} Run {run} is not signed off until: {command(location, 'resume', run)}")
    else:
        show(f"{done} Run {run} is {result.status}.")
    if result.audit and not as_json:
        show(f"Audit: {result.audit.summary}")


def _needs_a_resume(run: str, location: str) -> bool:
    with closing(open_store(location)) as store:
        return closure.has_marks_to_act_on(state_of(store, run))
