"""The checks that a worker names in `confirm:`. Each is the module of that name in this package.

To add one, write a module that fits `BuiltInCheck`, and add its name to `config.team.CheckName`.
The team file's schema, the verifier and the fingerprints all follow from those two.
"""

from importlib import import_module
from typing import Protocol, get_args

from signoff.config.team import CheckName, Worker
from signoff.core.failures import Failure
from signoff.runtime.frame import Submission


class BuiltInCheck(Protocol):
    CALLS_A_MODEL: bool
    """If not, it runs before any model is paid for, and runs again on accepted work that is
    reused, or whose checks have changed since."""

    async def check(self, submission: Submission) -> Failure | None:
        """Why the report is rejected, or None if it passes."""


_CHECKS: dict[str, BuiltInCheck] = {
    name: import_module(f"{__name__}.{name}") for name in get_args(CheckName)
}


def in_code(worker: Worker) -> dict[str, BuiltInCheck]:
    return {name: one for name, one in _of(worker).items() if not one.CALLS_A_MODEL}


def by_model(worker: Worker) -> dict[str, BuiltInCheck]:
    return {name: one for name, one in _of(worker).items() if one.CALLS_A_MODEL}


def fingerprint(worker: Worker) -> list[bool | str]:
    """Identifies the worker's checks in code. `in_quote` is a flag, as in stored digests."""
    names = in_code(worker).keys()
    return ["in_quote" in names, *sorted(names - {"in_quote"})]


def _of(worker: Worker) -> dict[str, BuiltInCheck]:
    return {name: one for name, one in _CHECKS.items() if name in worker.confirm}
