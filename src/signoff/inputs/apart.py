"""Converters run in a process of their own, under caps on memory and time.

A small file can unpack to gigabytes inside a native library, which then aborts. That must cost
one item and not the run. What the converters print is dropped there too.
"""

import atexit
import faulthandler
import os
import pickle
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from threading import Lock
from typing import Any, TypeVar

from signoff.inputs import limits
from signoff.inputs.text import FileError

T = TypeVar("T")

DAMAGED = (
    "damaged, locked by a password or not what its ending says. "
    "Open it, and save it again without a password."
)

_SETTINGS = {
    # markitdown imports ONNX Runtime, which reports to its maker unless it is told not to.
    "ORT_DISABLE_TELEMETRY": "1",
    # It imports numpy too, which would take memory for each core.
    "OMP_NUM_THREADS": "1",
}


class _Converter:
    """Started for the first file that needs it, and kept, since its imports take seconds."""

    def __init__(self) -> None:
        self._process: Popen[bytes] | None = None
        self._turn = Lock()

    def __call__(self, function: Callable[..., T], path: Path, *arguments: Any) -> T:
        """`function(path, *arguments)`, or FileError."""
        caps = limits.MAX_CONVERTER_BYTES, limits.MAX_CONVERTER_SECONDS
        with self._turn:
            process, began = self._started(), time.monotonic()
            assert process.stdin and process.stdout
            try:
                pickle.dump((caps, function, (path, *arguments)), process.stdin)
                process.stdin.flush()
                outcome: T | FileError = pickle.load(process.stdout)
            except (OSError, EOFError, pickle.UnpicklingError):
                self.stop()
                raise _died(path, time.monotonic() - began) from None
            except BaseException:
                self.stop()  # or the next file would get this one's text
                raise
        if isinstance(outcome, FileError):
            raise outcome
        return outcome

    def _started(self) -> Popen[bytes]:
        if self._process is None or self._process.poll() is not None:
            self.stop()
            # -P: the current folder holds the user's files, none of which is a module of ours.
            command = [sys.executable, "-P", "-m", __name__]
            ours = _SETTINGS | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
            self._process = Popen(
                command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=os.environ | ours
            )
        return self._process

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                process.kill()
            process.wait()


apart = _Converter()
atexit.register(apart.stop)


def _died(path: Path, seconds: float) -> FileError:
    if seconds >= limits.MAX_CONVERTER_SECONDS:
        why = f"not converted within the limit of {limits.MAX_CONVERTER_SECONDS} seconds"
    else:
        most = limits.MAX_CONVERTER_BYTES / 2**30
        why = f"its converter crashed, or ran out of memory (the limit is {most:g} GiB)"
    return FileError(path, f"{why}. Split the file, or export its text.")


def _serve() -> None:
    requests, replies = os.fdopen(0, "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    while requests.peek(1):
        (memory, seconds), function, arguments = pickle.load(requests)
        # Its thread needs no GIL, so it ends even a native library that never returns.
        faulthandler.dump_traceback_later(seconds, exit=True)
        _cap_memory(memory)
        pickle.dump(_outcome(function, *arguments), replies)
        faulthandler.cancel_dump_traceback_later()
        replies.flush()


def _cap_memory(most: int) -> None:
    # Windows has no such cap, macOS takes none, and the user may have set a lower one.
    with suppress(ImportError, ValueError):
        import resource

        _, hard = resource.getrlimit(resource.RLIMIT_DATA)
        resource.setrlimit(resource.RLIMIT_DATA, (most, hard))


def _outcome(function: Callable[..., Any], path: Path, *arguments: Any) -> Any:
    try:
        return function(path, *arguments)
    except FileError as error:
        return error
    except MemoryError:
        raise
    except ImportError as error:
        return FileError(path, f"its converter does not load: {error}. Install signoff again.")
    except RecursionError:
        return FileError(path, "nested too deeply to be converted. Export its text.")
    except Exception:  # Parsers raise all kinds at a broken file.
        return FileError(path, DAMAGED)


if __name__ == "__main__":
    _serve()
