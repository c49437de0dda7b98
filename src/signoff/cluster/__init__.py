"""Runs that are spread over worker processes, which share Temporal and a Postgres ledger.

Temporal schedules two kinds of standalone activity, a run's coordinator and a remote attempt, and
reports when a process misses its heartbeat. It sees only ids. There is no workflow, because the
ledger holds all the state.
"""

from importlib.util import find_spec
from typing import cast

from signoff.core.errors import UsageError, lacks_extra
from signoff.store import Location
from signoff.store.base import SharedStore, Store


def check(ledger: Location) -> None:
    if "://" not in str(ledger):
        raise UsageError(
            "With Temporal, all processes need one ledger. Give --ledger postgresql://…"
        )
    if not find_spec("temporalio"):
        raise UsageError(f"--temporal {lacks_extra('temporal')}")


def shared(store: Store) -> SharedStore:
    """For a store whose location has passed `check`."""
    return cast(SharedStore, store)
