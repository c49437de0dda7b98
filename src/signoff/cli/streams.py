"""Standard streams that may be closed or full, or lose their reader, without stopping any work."""

import io
import os
import sys
from collections.abc import Callable
from typing import Any, TextIO

_lost: list[OSError] = []


class _Forgiving(io.RawIOBase):
    """After its first failure it drops all that it is given, so what did arrive has no gaps."""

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


def guard() -> None:
    """Call it before any file is opened, or that file would get the number of a closed stream."""
    # Writing to the second fails, as it would have, and so is reported.
    for descriptor, access in enumerate([os.O_RDONLY, os.O_RDONLY, os.O_WRONLY]):
        try:
            os.fstat(descriptor)
        except OSError:
            os.set_inheritable(os.open(os.devnull, access), True)
    sys.stdin = sys.stdin or open(0, closefd=False)  # noqa: SIM115
    sys.stdout = _text(_Forgiving(1, _report), sys.stdout)
    sys.stderr = _text(_Forgiving(2, None), sys.stderr)


def take_stdout() -> TextIO:
    """The real stdout. From now on, whatever else prints there goes to stderr."""
    sys.stdout.flush()
    ours = _text(_Forgiving(os.dup(1), _report), sys.stdout, errors="replace", by_line=False)
    os.dup2(2, 1)
    sys.stdout = _text(_Forgiving(1, None), sys.stdout)
    return ours


def _text(
    raw: _Forgiving, like: TextIO | None, errors: str = "backslashreplace", by_line: bool = True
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
