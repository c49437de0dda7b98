"""The ledger's evals, and how they scored the runs that were their trials."""

from functools import cache, partial

from signoff.core.errors import SignoffError, clip
from signoff.evals import Evaluation, saved, saved_ids, summary
from signoff.evals.records import EvalFolder
from signoff.server.dashboard.schemas import Page, Paging, Schema, page
from signoff.server.errors import NotFound
from signoff.store import Location


class Eval(Schema):
    id: str
    report: Evaluation | None
    """What `signoff eval --json` prints. Null if it cannot be read, and a warning says why."""
    figures: dict[str, list[str]]
    """In words, with a cell for the team and one for any baseline."""
    verdict: str | None
    warnings: list[str]


class Score(Schema):
    value: float
    """From 0 to 1."""
    right: bool
    reason: str | None


class Trials:
    def __init__(self, ledger: Location) -> None:
        self._ledger = ledger
        self._folder = cache(partial(EvalFolder, ledger))  # Postgres has to be asked where it is

    def score(self, name: str, run: str) -> Score | None:
        """None until the eval has scored it. The eval's own page reports any damage."""
        try:
            trial = self._folder(name).trial(run)
        except SignoffError:
            return None
        if trial is None or trial.score is None:
            return None
        return Score(value=trial.score, right=trial.succeeded, reason=trial.reason)

    def evals(self, paging: Paging) -> Page[Eval]:
        return page(saved_ids(self._ledger)[::-1], paging, lambda names: [*map(self._read, names)])

    def eval(self, name: str) -> Eval:
        if name not in saved_ids(self._ledger):
            raise NotFound(f"There is no eval {clip(name, 80)!r}.")
        return self._read(name)

    def _read(self, name: str) -> Eval:
        try:
            report = saved(name, self._ledger)
        except SignoffError as error:
            return Eval(id=name, report=None, figures={}, verdict=None, warnings=[str(error)])
        return Eval(
            id=name,
            report=report,
            figures=dict(summary.rows(report)),
            verdict=" ".join(summary.verdict(report) or ()) or None,
            warnings=summary.warnings(report),
        )
