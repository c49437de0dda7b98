"""All that the API's operations work with."""

from signoff.core.diagnosis import Explanation, explain
from signoff.server.dashboard.digests import Digests
from signoff.server.dashboard.driving import Driving
from signoff.server.dashboard.folds import Fold, Folds
from signoff.server.dashboard.views.runs import Listing
from signoff.server.dashboard.views.usage import Totals
from signoff.server.host import Host
from signoff.store import DEFAULT_LEDGER
from signoff.store.base import Store
from signoff.teams.ledger import Ledger
from signoff.teams.running import ResumeOptions


class Desk:
    def __init__(
        self, store: Store, options: ResumeOptions, most_runs: int, host: Host | None
    ) -> None:
        self.host = host
        self.ledger = Ledger(options.get("ledger", DEFAULT_LEDGER))
        self.driving = Driving(options, most_runs)
        self.folds = Folds(store)
        self.listing, self.totals = Listing(self.folds), Totals(self.folds)
        self._explanations = Digests(self.folds, Explanation, _explained)

    def explanation(self, run: str, at: int | None) -> Explanation:
        """A running run's depends on whether its process lives, so it is not saved."""
        with self.folds.open(run, at) as fold:
            seq, is_settled = fold.seq, fold.state.stopped and not fold.is_past
            driven = fold.driven or fold.is_past or fold.state.origin.temporal is not None
        if is_settled:
            return self._explanations.of(run)
        return explain(run, fold.store.read(run, until=seq), fold.load, driven=driven)


def _explained(fold: Fold) -> Explanation:
    return explain(fold.run, fold.store.read(fold.run, until=fold.seq), fold.load, driven=True)
