"""`worker`."""

import logging
import signal
from contextlib import suppress

from signoff.cli.driving import leave
from signoff.cli.terminal import take_over
from signoff.teams.working import work


def serve(team: str | None, ledger: str, temporal: str, queues: list[str], slots: int) -> None:
    take_over(logging.INFO)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's & would ignore it
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    with suppress(KeyboardInterrupt):
        work(team, ledger=ledger, temporal=temporal, queues=queues, slots=slots)
    leave(0)
