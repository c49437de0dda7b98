"""`worker`."""

import logging
from contextlib import suppress

from signoff.cli.driving import leave
from signoff.cli.signals import stop_in_order
from signoff.cli.terminal import take_over
from signoff.teams.working import work


def serve(team: str | None, ledger: str, temporal: str, queues: list[str], slots: int) -> None:
    take_over(logging.INFO)
    # It logs a traceback for each attempt that a second Ctrl-C cuts short. We report its faults.
    logging.getLogger("temporalio").addHandler(logging.NullHandler())
    stop_in_order()
    with suppress(KeyboardInterrupt):
        work(team, ledger=ledger, temporal=temporal, queues=queues, slots=slots)
    leave(0)
