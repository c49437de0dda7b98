"""All that the API's operations work with."""

from functools import lru_cache

from signoff.core.diagnosis import Explanation
from signoff.server.dashboard.driving import Driving
from signoff.server.dashboard.folds import MOST_FOLDS, Folds
from signoff.server.dashboard.views.runs import Listing
from signoff.server.dashboard.views.usage import Totals
from signoff.server.host import Host
from signoff.store import DEFAULT_LEDGER
from signoff.store.base import Store
from signoff.teams.explaining import explanation_of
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
        self._explained = lru_cache(MOST_FOLDS)(self._explain)

    def explanation(self, run: str, at: int | None) -> Explanation:
        """It makes a fold of its own, so the cached one stays free for other requests."""
        with self.folds.open(run, at) as fold:
            is_waiting = fold.is_past or fold.state.origin.queue is not None
            seq, head, driven = fold.seq, fold.hash, fold.driven or is_waiting
        return self._explained(run, seq, head, driven)

    def _explain(self, run: str, seq: int, _head: str, driven: bool) -> Explanation:
        return explanation_of(self.folds.store, run, seq, driven=driven)
