"""What a caller may be told went wrong. Any other error is the operator's, and stays in the log."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from signoff.core.errors import SignoffError, describe

log = logging.getLogger("signoff")


class Refusal(SignoffError):
    """Its message says nothing of the server."""


class Invalid(Refusal):
    """The request is wrong in itself."""


class Unknown(Refusal):
    """There is no such run, or it is not this server's to show."""


class Untimely(Refusal):
    """The run is in no state for it."""


class Unavailable(Refusal):
    """It is not the caller's fault."""


@contextmanager
def discreet(*public: type[Exception]) -> Iterator[None]:
    """Let out only refusals, and the errors of the protocol that is spoken."""
    try:
        yield
    except Exception as error:
        if isinstance(error, (Refusal, *public)):
            raise
        log.warning("A request failed: %s", describe(error))
        raise Unavailable(
            "The server cannot do that now. Its log tells its operator why."
        ) from None
