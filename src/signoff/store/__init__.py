"""Where ledgers are kept."""

import os
from importlib.util import find_spec

from signoff.core.errors import UsageError, lacks_extra
from signoff.store.base import SharedStore, Store
from signoff.store.location import DEFAULT_LEDGER, Location, file_of, shown
from signoff.store.sqlite import SqliteStore

__all__ = ["DEFAULT_LEDGER", "Location", "file_of", "open_shared", "open_store", "shown"]


def open_store(location: Location, *, create: bool = False) -> Store:
    if file := file_of(location):
        return SqliteStore(file, create=create)
    return open_shared(location, create=create)


def open_shared(location: Location, *, create: bool = False) -> SharedStore:
    if file_of(location):
        raise UsageError(
            f"Only one machine can use the file {location}. Give --ledger a postgresql:// URL."
        )
    if not find_spec("psycopg"):
        raise UsageError(f"A ledger in Postgres {lacks_extra('postgres')}")
    from signoff.store.postgres import PostgresStore

    return PostgresStore(os.fspath(location), create=create)
