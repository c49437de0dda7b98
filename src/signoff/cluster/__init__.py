"""Runs that worker processes carry out, over Temporal and a shared ledger."""

from importlib.util import find_spec
from typing import cast

from signoff.core.errors import UsageError, lacks_extra
from signoff.store import Location
from signoff.store.base import SharedStore, Store

# Runs that worker processes carry out, over Temporal and a shared ledger.
#
# Temporal hands out two kinds of standalone activity, a run's coordinator and an errand, and says
# when a process has gone quiet. It is given only ids, and there is no workflow: the ledger decides.


def check(ledger: Location) -> None:
    if "://" not in str(ledger):
        raise UsageError(
            "With Temporal, all processes need one ledger. Give --ledger postgresql://…"
        )
    if not find_spec("temporalio"):
        raise UsageError(f"--temporal {lacks_extra('temporal')}")


def shared(store: Store) -> SharedStore:
    """Its location has passed `check`."""
    return cast(SharedStore, store)
