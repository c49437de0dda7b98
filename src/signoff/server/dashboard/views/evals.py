"""The saved evals of a ledger, in the words that the terminal uses."""

from signoff.core.errors import SignoffError, clip
from signoff.evals import Evaluation, saved, saved_ids, summary
from signoff.server.dashboard.shapes import Page, Paging, Shape, page
from signoff.server.refusals import Unknown
from signoff.store import Location


class Eval(Shape):
    id: str
    report: Evaluation | None
    """What `signoff eval --json` prints. Null if it cannot be read, and a warning says why."""
    figures: dict[str, list[str]]
    """In words, with a cell for the team and one for any baseline."""
    verdict: str | None
    warnings: list[str]


def evals(ledger: Location, paging: Paging) -> Page[Eval]:
    return page(saved_ids(ledger)[::-1], paging, lambda names: [_eval(ledger, n) for n in names])


def one(ledger: Location, name: str) -> Eval:
    if name not in saved_ids(ledger):
        raise Unknown(f"There is no eval {clip(name, 80)!r}.")
    return _eval(ledger, name)


def _eval(ledger: Location, name: str) -> Eval:
    try:
        report = saved(name, ledger)
    except SignoffError as error:
        return Eval(id=name, report=None, figures={}, verdict=None, warnings=[str(error)])
    return Eval(
        id=name,
        report=report,
        figures=dict(summary.rows(report)),
        verdict=" ".join(summary.verdict(report) or ()) or None,
        warnings=summary.warnings(report),
    )
