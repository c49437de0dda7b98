"""Signals: the exceptions that unwind a frame early. Their type says how much has to stop.

Refused        one task or tool call fails, and the rest goes on
Suspended      one step is put off until a resume, and its siblings go on
RunSuspended   as Suspended, and no more siblings start
Stopped        a team has ended without sign-off
"""

from collections.abc import Sequence

from signoff.core.contract import StopReason
from signoff.core.failures import Code, Limit


class Signal(BaseException):
    """Not an Exception, so that a flow's or a worker's `except Exception` cannot swallow it."""

    def __init__(
        self,
        stop_reason: StopReason,
        reason: str,
        code: Code | None = None,
        limit: Limit | None = None,
    ) -> None:
        super().__init__(reason)
        self.stop_reason: StopReason = stop_reason
        self.reason = reason
        self.code: Code | None = code
        self.limit = limit


class Suspended(Signal):
    """A step cannot go on for now. No outcome is recorded, so a resume tries it again."""


class Waiting(Suspended):
    """A step needs a person's answer."""

    questions: tuple[str, ...] = ()
    """The questions that were open when the whole run stopped to wait."""


class RunSuspended(Suspended):
    """Any other step would fail the same way, as when the run's budget is spent."""


class ReplayMismatch(RunSuspended):
    """The flow asked for something other than what the ledger recorded, or used a key twice."""

    def __init__(self, reason: str, code: Code | None = None) -> None:
        super().__init__("error", reason, code)


class Stopped(Signal):
    """A team has ended without sign-off."""


class ResumableStop(Stopped):
    """A stop that a resume may get past, for example after a note or a fix to the flow's code."""


class Refused(Signal):
    """A task or a tool call may not run. Only that task or call is affected."""


class WorkWaived(Refused):
    """A person has waived the task or the call."""

    def __init__(self, reason: str) -> None:
        super().__init__("canceled", reason)


def most_serious(raised: Sequence[BaseException]) -> BaseException:
    """Pick the exception to propagate when several parallel jobs raised."""

    def rank(error: BaseException) -> tuple[int, bool]:
        kinds = (ReplayMismatch, Exception, RunSuspended, Stopped, Waiting, BaseException)
        order = next(place for place, kind in enumerate(kinds) if isinstance(error, kind))
        return order, getattr(error, "stop_reason", None) != "risk_blocked"

    return min(raised, key=rank)
