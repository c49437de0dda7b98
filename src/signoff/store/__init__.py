"""Where ledgers are kept."""

import os
from pathlib import Path

from signoff.core.errors import UsageError
from signoff.store.base import Store
from signoff.store.sqlite import SqliteStore

DEFAULT_LEDGER = ".signoff/ledger.db"

Location = str | os.PathLike[str]


def open_store(location: Location, *, create: bool = False) -> Store:
    if "://" in str(location):
        raise UsageError("A ledger is the path of an SQLite file, not a URL.")
    return SqliteStore(Path(location), create=create)
