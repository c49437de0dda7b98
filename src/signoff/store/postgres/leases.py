"""A lease is an advisory lock on its epoch, which Postgres frees when the session ends."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psycopg

from signoff.core.errors import SignoffError
from signoff.store.postgres.schema import LOCKS
from signoff.store.postgres.session import Connection, Session

WATCH_SECONDS = 0.5


class Leases:
    """The locks only show who is alive. It is the epoch in the run's row that fences a writer.

    They are shared locks, so that a new session need not wait for the server to miss the old one.
    """

    def __init__(self, url: str) -> None:
        self.session = Session(url, on_connect=self._lock_again)
        self._held: set[int] = set()
        self._closed = threading.Event()
        self._watcher: threading.Thread | None = None

    @contextmanager
    def drawing(self) -> Iterator[int]:
        """A new epoch, held before any run has it, and let go if the block fails."""
        epoch = self.session.do(self._draw)
        try:
            yield epoch
        except BaseException:
            self.release(epoch)
            raise

    def _draw(self, db: Connection) -> int:
        query = (
            f"SELECT epoch, pg_advisory_lock_shared({LOCKS}, epoch::integer) "
            "FROM nextval('signoff.epochs') AS epoch"
        )
        epoch: int = db.execute(query).fetchall()[0][0]
        self._held.add(epoch)
        if not self._watcher:
            self._watcher = threading.Thread(target=self._watch, name="signoff-lease", daemon=True)
            self._watcher.start()
        return epoch

    def release(self, epoch: int) -> None:
        if epoch in self._held:
            self._held.discard(epoch)
            self.session.if_connected(f"SELECT pg_advisory_unlock_shared({LOCKS}, {epoch})")

    def _lock_again(self, db: Connection) -> None:
        for epoch in self._held.copy():
            db.execute(f"SELECT pg_advisory_lock_shared({LOCKS}, {epoch})")

    def _watch(self) -> None:
        """Otherwise a holder that reads nothing would not learn that its session has ended."""
        while not self._closed.wait(WATCH_SECONDS):
            if self._held:
                with suppress(psycopg.Error, SignoffError):
                    self.session.attempt(lambda db: db.execute("SELECT"))

    def close(self) -> None:
        self._closed.set()
        for epoch in self._held.copy():
            self.release(epoch)
        self.session.close()
