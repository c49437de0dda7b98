"""Where ledgers are kept: SQLite or Postgres, behind the `Store` protocol of `base.py`.

A running process writes through `journal.py`. A reader goes through `runs.py`.
"""

import os
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

from signoff.core.errors import UsageError, lacks_extra
from signoff.store.base import SharedStore, Store
from signoff.store.location import (
    DEFAULT_LEDGER,
    Location,
    file_of,
    folder_beside,
    own_files,
    shown,
    stand_in,
)
from signoff.store.permissions import restrict
from signoff.store.sqlite import SqliteStore

__all__ = ["DEFAULT_LEDGER", "Location", "evals_folder", "file_of", "open_store", "shown"]


def open_store(location: Location, *, create: bool = False) -> Store:
    if file := file_of(location):
        return SqliteStore(file, create=create)
    return _postgres(location, create=create)


def evals_folder(location: Location) -> Path:
    if file := file_of(location):
        return folder_beside(file, "evals")
    with closing(_postgres(location, create=False)) as store:
        return folder_beside(stand_in(store.identity()), "evals")


def _postgres(location: Location, *, create: bool) -> SharedStore:
    if not find_spec("psycopg"):
        raise UsageError(f"A ledger in Postgres {lacks_extra('postgres')}")
    from signoff.store.postgres import PostgresStore

    for folder in own_files(location):
        restrict(folder)
    return PostgresStore(os.fspath(location), create=create)
