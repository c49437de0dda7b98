"""When the command looks for garbage. Nearly all that it loads lives until it exits."""

import gc

AT_WORK = 100_000
WHILE_LOADING = 1_000_000
"""New objects between two collections."""


def look_seldom() -> None:
    gc.set_threshold(AT_WORK)


def hold_off() -> None:
    """For loading a ledger or a model's library, which leaves next to none."""
    gc.set_threshold(WHILE_LOADING)


def keep_all() -> None:
    """Ends `hold_off`, at a run's first event. No collection will walk what there is now."""
    gc.freeze()
    look_seldom()
