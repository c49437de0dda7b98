"""A connection to Postgres that outlasts a restart, and its errors in our words."""

import os
import re
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict

from signoff.core.errors import LedgerError, SignoffError, UsageError, clip
from signoff.store import secrets
from signoff.store.location import malformed, shown

T = TypeVar("T")
Connection = psycopg.Connection[tuple[Any, ...]]

PATIENCE_SECONDS = 60.0
PAUSE_SECONDS = 0.2

# Each end gives up on a silent peer after 25 s. The server's doing so frees a lost machine's lease.
_DEFAULTS = {
    "connect_timeout": "10",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "25000",
    "fallback_application_name": "signoff",
}
_SETTINGS = """
SET tcp_keepalives_idle = 10;
SET tcp_keepalives_interval = 5;
SET tcp_keepalives_count = 3;
SET tcp_user_timeout = 25000;
SET default_transaction_isolation = 'read committed';
SET idle_in_transaction_session_timeout = '3s';
SET statement_timeout = 0;
SET lock_timeout = 0;
-- Plans are kept, and one that was made while a table was small must still do once it is large.
SET enable_seqscan = off;
SET jit = off;
SELECT set_config('synchronous_commit', 'on', false)
WHERE current_setting('synchronous_commit') = 'off'
"""

_FIXES = {
    r"password|authentication|role .* does not exist": (
        "Check the user and the password, which may be in the URL, PGPASSWORD or ~/.pgpass."
    ),
    r"database .* does not exist": "Check its name, or make it with createdb.",
    r"permission denied|pg_hba": "Ask its administrator to let this user connect.",
    r"too many|slots are reserved": "Raise its max_connections, or run fewer processes.",
    r"invalid .*(value|port)|bad value": "Check the URL's parameters.",
}


class Session:
    """What it is asked to do may be done twice, if the answer to the first try is lost."""

    def __init__(self, url: str, on_connect: Callable[[Connection], None] | None = None) -> None:
        self._name, self._parameters, self._on_connect = shown(url), _parameters(url), on_connect
        self._db: Connection | None = None
        self._turn, self._closed = threading.Lock(), threading.Event()
        self._lost_at: float | None = None

    def open(self) -> None:
        """Connect at once or say why not, since an address that never worked is worth no wait."""
        try:
            self._db = self._connect()
        except UnicodeError:
            raise malformed() from None
        except psycopg.Error as error:
            said = _said(error)
            fix = next((fix for sign, fix in _FIXES.items() if re.search(sign, said)), None)
            raise (UsageError if fix else LedgerError)(
                f"Cannot connect to the ledger {self._name}: {said}. "
                + (fix or "Check the host and the port, and that Postgres is running there.")
            ) from None

    def _connect(self) -> Connection:
        db = Connection.connect(**self._parameters, autocommit=True, client_encoding="UTF8")
        try:
            db.execute(_SETTINGS)
            if self._on_connect:
                self._on_connect(db)
        except BaseException:
            db.close()
            raise
        return db

    def ask(self, query: str, *values: object) -> Sequence[Any]:
        return self.do(lambda db: db.execute(query, values, binary=True).fetchall())

    def do(self, work: Callable[[Connection], T]) -> T:
        while True:
            try:
                return self.attempt(work)
            except psycopg.Error as error:
                now = time.monotonic()
                self._lost_at = lost_at = self._lost_at or now
                if now - lost_at >= PATIENCE_SECONDS:
                    raise LedgerError(
                        f"The ledger {self._name} has been out of reach for {now - lost_at:.0f} s: "
                        f"{_said(error)}. Go on once Postgres is back."
                    ) from None
                self._closed.wait(PAUSE_SECONDS)

    def attempt(self, work: Callable[[Connection], T]) -> T:
        """One try. It raises psycopg's own error only for want of a connection."""
        with self._turn:
            if self._closed.is_set():
                raise LedgerError(f"The ledger {self._name} has been closed.")
            if self._db is None or self._db.closed:
                self._db = self._connect()
            try:
                done = work(self._db)
            except psycopg.Error as error:
                if self._db.closed or error.diag.severity_nonlocalized in ("FATAL", "PANIC"):
                    self._db.close()
                    raise
                raise self._refusal(error) from None
            self._lost_at = None
            return done

    def if_connected(self, query: str) -> None:
        """For undoing what the end of a connection undoes anyway."""
        with self._turn, suppress(psycopg.Error):
            if self._db:
                self._db.execute(query, prepare=False)

    def _refusal(self, error: psycopg.Error) -> SignoffError:
        said = f"Cannot use the ledger {self._name}: {_said(error)}."
        if isinstance(error, errors.InsufficientPrivilege):
            return UsageError(
                f"{said} Connect as the owner of the schema signoff or, to make that schema, "
                "as a user who has CREATE on the database."
            )
        return LedgerError(f"{said} Check that the database is whole, writable and has room.")

    def close(self) -> None:
        self._closed.set()
        with self._turn:
            if self._db:
                self._db.close()


def _parameters(url: str) -> dict[str, Any]:
    try:
        given = conninfo_to_dict(url)
    except (psycopg.Error, UnicodeError):
        raise malformed() from None
    # What is left of user:password when the host is forgotten.
    if not re.fullmatch(r"[\d,]*", str(given.get("port", ""))):
        raise malformed()
    secrets.give("PGPASSWORD", str(given.get("password", "")))
    given.pop("client_encoding", None)
    timeout = os.environ.get("PGCONNECT_TIMEOUT", _DEFAULTS["connect_timeout"])
    return {**_DEFAULTS, "connect_timeout": timeout, **given}


def _said(error: psycopg.Error) -> str:
    line = error.diag.message_primary or str(error).partition("\n")[0]
    return clip(re.sub(r".*(failed|FATAL): +", "", line)).rstrip(".")
