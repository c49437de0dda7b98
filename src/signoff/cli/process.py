"""The command's process: its signals, standard streams and exit status.

A stream may be closed or full, or lose its reader. None of that stops a run.
"""

import io
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from types import FrameType
from typing import Any, NoReturn, TextIO

WRONG_USAGE, INTERRUPTED = 2, 130

_lost: list[OSError] = []


def exit_on_interrupt() -> None:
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


def stop_gracefully() -> None:
    """On SIGTERM as on Ctrl-C, even where a shell's `&` has told us to ignore the latter."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))


def exit_silently_on_interrupt() -> None:
    """Ctrl-C while the interpreter shuts down, where an exception would only be printed."""
    signal.signal(signal.SIGINT, lambda *_: os._exit(INTERRUPTED))


def exit_with(status: int) -> NoReturn:
    if "onnxruntime" not in sys.modules:
        sys.exit(status)
    # Its threads may still be writing a reply, and would crash an orderly shutdown.
    os._exit(exit_status(status))


class _TolerantStream(io.RawIOBase):
    """Drops all output after its first failed write, so that what did arrive has no gaps."""

    def __init__(self, descriptor: int, on_failure: Callable[[OSError], None] | None) -> None:
        self._file = open(descriptor, "wb", buffering=0, closefd=False)  # noqa: SIM115
        self._has_failed, self.on_failure = False, on_failure

    def write(self, data: Any) -> int:
        if not self._has_failed:
            try:
                return self._file.write(data)
            except OSError as error:
                self._has_failed = True
                if self.on_failure:
                    self.on_failure(error)
        return len(data)

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._file.fileno()

    def isatty(self) -> bool:
        return self._file.isatty()


def guard_streams() -> None:
    """Call this before opening any file, or it could get a closed stream's descriptor."""
    # Writing to the second fails, as it would have, and so is reported.
    for descriptor, access in enumerate([os.O_RDONLY, os.O_RDONLY, os.O_WRONLY]):
        try:
            os.fstat(descriptor)
        except OSError:
            os.set_inheritable(os.open(os.devnull, access), True)
    sys.stdin = sys.stdin or open(0, closefd=False)  # noqa: SIM115
    sys.stdout = _text(_TolerantStream(1, _report), sys.stdout)
    sys.stderr = _text(_TolerantStream(2, None), sys.stderr)


def take_stdout() -> TextIO:
    """The real stdout. From now on, whatever else prints there goes to stderr."""
    sys.stdout.flush()
    ours = _text(_TolerantStream(os.dup(1), _report), sys.stdout, errors="replace", by_line=False)
    os.dup2(2, 1)
    sys.stdout = _text(_TolerantStream(1, None), sys.stdout)
    return ours


def _text(
    raw: _TolerantStream,
    like: TextIO | None,
    errors: str = "backslashreplace",
    by_line: bool = True,
) -> TextIO:
    encoding = like.encoding if like else None
    return io.TextIOWrapper(io.BufferedWriter(raw), encoding, errors, line_buffering=by_line)


def _report(error: OSError) -> None:
    if not isinstance(error, BrokenPipeError):  # a reader such as `head` has all that it wants
        _lost.append(error)
        print(f"error: Cannot write to stdout: {error.strerror}.", file=sys.stderr)


def lost_output() -> bool:
    return bool(_lost)


def exit_status(status: int) -> int:
    """A command whose output was lost has not succeeded."""
    sys.stdout.flush()
    sys.stderr.flush()
    return status or int(lost_output())
