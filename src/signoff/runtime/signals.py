"""The ways in which a frame is left early."""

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
    """A step cannot go on for now. This is not its outcome: a resume tries it again."""


class Waiting(Suspended):
    """It needs a person's answer."""

    questions: tuple[str, ...] = ()
    """Those that were open when the whole run came to wait."""


class RunSuspended(Suspended):
    """Its siblings would fare no better, so no more of them should start."""


class ReplayMismatch(RunSuspended):
    """The flow asks for something other than what the ledger recorded, or for the impossible."""

    def __init__(self, reason: str, code: Code | None = None) -> None:
        super().__init__("error", reason, code)


class Stopped(Signal):
    """A team has ended without sign-off. This is its outcome."""


class ResumableStop(Stopped):
    """A resume may take it further: its flow goes on after a note, or once its code is fixed."""


class Refused(Signal):
    """A task or a tool call may not run. Only that task or call is affected."""


class WorkWaived(Refused):
    """A person has waived it."""

    def __init__(self, reason: str) -> None:
        super().__init__("canceled", reason)


def most_serious(raised: Sequence[BaseException]) -> BaseException:
    """Of all that parallel work raised, the one to pass on."""

    def rank(error: BaseException) -> tuple[int, bool]:
        kinds = (ReplayMismatch, Exception, RunSuspended, Stopped, Waiting, BaseException)
        order = next(place for place, kind in enumerate(kinds) if isinstance(error, kind))
        return order, getattr(error, "stop_reason", None) != "risk_blocked"

    return min(raised, key=rank)
