"""Connections to Postgres: reconnecting after a restart, holding leases, migrating the schema."""

import os
import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.resources import files
from typing import Any, TypeVar

import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict

from signoff.core.errors import LedgerError, SignoffError, UsageError, clip
from signoff.store import secrets
from signoff.store.integrity import Reader
from signoff.store.location import malformed, shown

T = TypeVar("T")
Connection = psycopg.Connection[tuple[Any, ...]]

PATIENCE_SECONDS = 60.0
PAUSE_SECONDS = 0.2


WATCH_SECONDS = 0.5


LOCKS = int.from_bytes(b"sgnf")
"""The first key of every advisory lock of ours."""

MIGRATIONS = [files(__package__).joinpath(name).read_text("utf-8") for name in ["format_1.sql"]]
"""Each leads from the format before it to the next. None may change once it is released."""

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
    """Reconnects and retries, so a query may run twice if the first reply is lost."""

    def __init__(self, url: str, on_connect: Callable[[Connection], None] | None = None) -> None:
        self._name, self._parameters, self._on_connect = shown(url), _parameters(url), on_connect
        self._db: Connection | None = None
        self._turn, self._closed = threading.Lock(), threading.Event()
        self._lost_at: float | None = None

    def open(self) -> None:
        """Connect now or raise. An address that has never worked is not retried."""
        try:
            self._db = self._connect()
        except UnicodeError:
            raise malformed() from None
        except psycopg.Error as error:
            message = _message(error)
            fix = next((fix for sign, fix in _FIXES.items() if re.search(sign, message)), None)
            raise (UsageError if fix else LedgerError)(
                f"Cannot connect to the ledger {self._name}: {message}. "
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
                        f"{_message(error)}. Try again once Postgres is back."
                    ) from None
                self._closed.wait(PAUSE_SECONDS)

    def attempt(self, work: Callable[[Connection], T]) -> T:
        """One try. It raises psycopg's own error only if the connection failed."""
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
                raise self._as_our_error(error) from None
            self._lost_at = None
            return done

    def if_connected(self, query: str) -> None:
        """For undoing what the end of a connection undoes anyway."""
        with self._turn, suppress(psycopg.Error):
            if self._db:
                self._db.execute(query, prepare=False)

    def _as_our_error(self, error: psycopg.Error) -> SignoffError:
        message = f"Cannot use the ledger {self._name}: {_message(error)}."
        if isinstance(error, errors.InsufficientPrivilege):
            return UsageError(
                f"{message} Connect as the owner of the schema signoff or, to make that schema, "
                "as a user who has CREATE on the database."
            )
        return LedgerError(f"{message} Check that the database is whole, writable and has room.")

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


def _message(error: psycopg.Error) -> str:
    line = error.diag.message_primary or str(error).partition("\n")[0]
    return clip(re.sub(r".*(failed|FATAL): +", "", line)).rstrip(".")


class Leases:
    """A lease is an advisory lock on its epoch, which Postgres frees when the session ends.

    The locks only show who is alive: the epoch in the run's row is what fences off a writer. They
    are shared locks, so a new session need not wait for the server to notice that the old one died.
    """

    def __init__(self, url: str) -> None:
        self.session = Session(url, on_connect=self._lock_again)
        self._held: set[int] = set()
        self._closed = threading.Event()
        self._watcher: threading.Thread | None = None

    @contextmanager
    def drawing(self) -> Iterator[int]:
        """Lock a new epoch before any run has it. It is released if the block raises."""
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


def prepare(db: Connection, reader: Reader, *, create: bool) -> str:
    """Create or migrate the schema, and return the ledger's identity."""
    if (encoding := db.info.parameter_status("server_encoding")) != "UTF8":
        raise UsageError(
            f"The database {reader.ledger} has the encoding {encoding}, and a ledger needs UTF8. "
            "Make one with: createdb --encoding UTF8 --template template0 NAME"
        )
    version, identity = _found(db, reader)
    if not (version or create):
        raise reader.absent()
    if version < len(MIGRATIONS):
        with db.transaction():
            db.execute(f"SELECT pg_advisory_xact_lock({LOCKS}, 0)")
            _migrate(db, _found(db, reader)[0])
        version, identity = _found(db, reader)
    if version > len(MIGRATIONS):
        raise reader.newer(version, len(MIGRATIONS))
    return identity


def _found(db: Connection, reader: Reader) -> tuple[int, str]:
    query = "SELECT tablename FROM pg_tables WHERE schemaname = 'signoff'"
    if not (tables := {name for (name,) in db.execute(query)}):
        return 0, ""
    if not tables >= {"ledger", "runs", "events"}:
        raise UsageError(
            f"The schema signoff of {reader.ledger} is not a signoff ledger. "
            "Name another database with --ledger."
        )
    for version, identity in db.execute("SELECT format, identity FROM signoff.ledger"):
        return version, identity.hex
    raise reader.damaged("the table signoff.ledger is empty")


def _migrate(db: Connection, version: int) -> None:
    # IF NOT EXISTS would ask for the right to create schemas even of one who was given this one.
    if not db.execute("SELECT FROM pg_namespace WHERE nspname = 'signoff'").rowcount:
        db.execute("CREATE SCHEMA signoff")
    for number, migration in enumerate(MIGRATIONS[version:], version + 1):
        db.execute(f"{migration};\nUPDATE signoff.ledger SET format = {number}")
