"""Being told to stop."""

import os
import signal
from contextlib import suppress
from types import FrameType

INTERRUPTED = 130


def stop_at_once() -> None:
    """Ctrl-C while no run has begun, so that there is nothing to record."""
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, _interrupt)


def _interrupt(_: int, frame: FrameType | None) -> None:
    with suppress(OSError):
        os.write(2, b"\nInterrupted.\n")
    while frame:
        # A library that is loading may swallow the exception, or turn it into another.
        if frame.f_code.co_filename.startswith("<frozen importlib"):
            os._exit(INTERRUPTED)
        frame = frame.f_back
    raise KeyboardInterrupt


def stop_in_order() -> None:
    """On SIGTERM as on Ctrl-C, even where a shell's `&` has told us to ignore the latter."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))


def stop_silently() -> None:
    """Ctrl-C while the interpreter shuts down, where an exception would only be printed."""
    signal.signal(signal.SIGINT, lambda *_: os._exit(INTERRUPTED))
