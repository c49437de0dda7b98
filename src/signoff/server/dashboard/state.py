"""The state that all of the API's routes share."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from functools import lru_cache
from typing import Self

from signoff.api.ledger import Ledger
from signoff.api.prepare import RunOptions
from signoff.core.errors import SignoffError
from signoff.explain import Explanation, explain
from signoff.server.dashboard.reports import Totals
from signoff.server.dashboard.runs import RunList
from signoff.server.dashboard.trials import Trials
from signoff.server.dashboard.uploads import Uploads
from signoff.server.host import Host
from signoff.server.run_cache import MAX_FOLDS, RunCache
from signoff.server.scheduler import Scheduler
from signoff.store import DEFAULT_LEDGER, open_store
from signoff.store.base import Store


class AppState:
    def __init__(self, store: Store, options: RunOptions, max_runs: int, host: Host | None) -> None:
        self.host, self.options, self.uploads = host, options, Uploads()
        self.ledger = Ledger(options.get("ledger", DEFAULT_LEDGER))
        self.scheduler = Scheduler(store, options, max_runs)
        self.cache = RunCache(store)
        self.trials = Trials(self.ledger.location)
        self.run_list, self.totals = RunList(self.cache, self.trials), Totals(self.cache)
        self._explained = lru_cache(MAX_FOLDS)(self._explain)

    @classmethod
    @asynccontextmanager
    async def open(
        cls, options: RunOptions, max_runs: int, host: Host | None
    ) -> AsyncIterator[Self]:
        with closing(open_store(options.get("ledger", DEFAULT_LEDGER), create=True)) as store:
            state = cls(store, options, max_runs, host)
            warming = asyncio.create_task(state._warm_cache())
            try:
                yield state
            finally:
                await state.scheduler.close()
                await warming
                state.uploads.close()

    def explanation(self, run: str, at: int | None, *, on_page: bool) -> Explanation:
        """This reads the run again, so that it does not hold the cached fold's lock for long."""
        with self.cache.open(run, at) as fold:
            is_waiting = fold.is_past or fold.state.origin.queue is not None
            seq, head, driven = fold.seq, fold.hash, fold.driven or is_waiting
        return self._explained(run, seq, head, driven, on_page)

    def _explain(self, run: str, seq: int, _head: str, driven: bool, on_page: bool) -> Explanation:
        return explain(self.cache.store, run, seq, driven=driven, on_page=on_page)

    async def _warm_cache(self) -> None:
        """Summarize the runs in the background, so that the first listing is fast."""
        with suppress(SignoffError):
            for run in reversed(await asyncio.to_thread(self.cache.store.runs)):
                if not self.scheduler.closed:
                    await asyncio.to_thread(self.run_list.row, run)
