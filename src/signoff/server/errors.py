"""The errors that a client may see. Any other error goes only to the server's log."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from signoff.core.errors import SignoffError, describe

log = logging.getLogger("signoff")


class RequestError(SignoffError):
    """A request that the server refuses. The message reveals nothing about the server."""


class InvalidRequest(RequestError):
    """The request is malformed, or has a wrong value."""


class NotFound(RequestError):
    """There is no such run, or this server does not serve it."""


class Conflict(RequestError):
    """The run's current status does not allow the request."""


class TooLarge(RequestError):
    """The request is over a limit of size."""


class Unavailable(RequestError):
    """The server is full, shutting down or failing. It is not the caller's fault."""


@contextmanager
def hide_internal_errors(*public: type[Exception]) -> Iterator[None]:
    """Log any error but a RequestError or a `public` one, and raise a generic one instead."""
    try:
        yield
    except Exception as error:
        if isinstance(error, (RequestError, *public)):
            raise
        log.warning("A request failed: %s", describe(error))
        raise Unavailable("The server cannot do that now. Its log has the reason.") from None
