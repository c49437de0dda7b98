"""Why a store will not write, in the same words whichever it is."""

from signoff.core.errors import LedgerError, UsageError
from signoff.store.base import Store


def exists(store: Store, run: str) -> UsageError:
    resume = f"signoff resume {store.argument(run)}"
    return UsageError(f"Run {run} already exists. Give another id, or `{resume}`.")


def driven(store: Store, run: str, undone: str) -> UsageError:
    return UsageError(
        f"A process is driving run {run}, so nothing was {undone}. "
        f"Wait for it, or `signoff cancel {store.argument(run)}`."
    )


def superseded(run: str) -> LedgerError:
    return LedgerError(f"Another process has taken over run {run}.")


def fenced(run: str) -> LedgerError:
    return LedgerError(f"Another process has taken over this work of run {run}.")
