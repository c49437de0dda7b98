"""Runs document converters in a subprocess, with limits on memory and time.

A small file can unpack to gigabytes inside a native library, which then aborts. In a subprocess,
that fails one item instead of the whole run. Whatever a converter prints is discarded. This file is
also the subprocess's entry point.
"""

import atexit
import faulthandler
import io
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
from zipfile import BadZipFile, ZipFile

from signoff.inputs import limits
from signoff.inputs.text import FileError, read_bytes

T = TypeVar("T")

DAMAGED = (
    "damaged, locked by a password or not what its ending says. "
    "Open it, and save it again without a password."
)

# Tesseract's threads spin while they wait, which is slow when the cores are shared.
_ENVIRONMENT = {"OMP_THREAD_LIMIT": "1"}


def read_archive(path: Path) -> bytes:
    """Read an Office file. One that is a ZIP archive must be within the limit once unpacked."""
    if not (data := read_bytes(path)).startswith(b"PK"):
        return data
    try:
        unpacked = sum(part.file_size for part in ZipFile(io.BytesIO(data)).infolist())
    except (BadZipFile, NotImplementedError, ValueError):
        raise FileError(path, DAMAGED) from None
    if unpacked > limits.MAX_UNPACKED_BYTES:
        most = limits.MAX_UNPACKED_BYTES // 2**30
        raise FileError(path, f"over the limit of {most} GiB once unpacked. Split the file.")
    return data


class _ConverterProcess:
    """Starts with the first file that needs it and stays up, since its imports take seconds."""

    def __init__(self) -> None:
        self._process: Popen[bytes] | None = None
        self._lock = Lock()

    def __call__(self, function: Callable[..., T], path: Path, *arguments: Any) -> T:
        """Call `function(path, *arguments)` in the subprocess. Any failure raises FileError."""
        caps = limits.MAX_CONVERTER_BYTES, limits.MAX_CONVERTER_SECONDS
        with self._lock:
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
            command = [sys.executable, "-P", "-c", f"import {__name__} as it; it._serve()"]
            ours = _ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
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


run_converter = _ConverterProcess()
atexit.register(run_converter.stop)


def _died(path: Path, seconds: float) -> FileError:
    if seconds >= limits.MAX_CONVERTER_SECONDS:
        why = f"not converted within the limit of {limits.MAX_CONVERTER_SECONDS} seconds"
    else:
        most = limits.MAX_CONVERTER_BYTES / 2**30
        why = f"its converter crashed, or ran out of memory (the limit is {most:g} GiB)"
    return FileError(path, f"{why}. Split the file, or export its text.")


class _Watchdog:
    """Ends the subprocess when a file takes too long. In any other process it does nothing."""

    seconds = 0

    def restart(self) -> None:
        if self.seconds:
            # This timer needs no GIL, so it fires even if a native library hangs.
            faulthandler.dump_traceback_later(self.seconds, exit=True)


watchdog = _Watchdog()


def _serve() -> None:
    requests, replies = os.fdopen(0, "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    while requests.peek(1):
        (memory, watchdog.seconds), function, arguments = pickle.load(requests)
        watchdog.restart()
        _cap_memory(memory)
        pickle.dump(_outcome(function, *arguments), replies)
        faulthandler.cancel_dump_traceback_later()
        replies.flush()


def _cap_memory(most: int) -> None:
    # Windows lacks this limit, macOS refuses it, and the user may have set a lower one.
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
    except Exception:  # A parser can raise anything on a broken file.
        return FileError(path, DAMAGED)
