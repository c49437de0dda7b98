"""Running a model's code in bubblewrap, and never on the host unless the user has said so."""

import logging
import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from signoff.core.errors import clip
from signoff.programs import process, walls
from signoff.programs.limits import Limits
from signoff.programs.process import Begin, Launch, NotStarted, Ran, untracked

log = logging.getLogger("signoff")

_OPT_OUT = "To run a model's code on this machine with no sandbox, set SIGNOFF_SANDBOX=off."
_INSTALL = (
    "The sandbox needs Linux and bubblewrap 0.8 or later, as from `apt install bubblewrap` or "
    "`dnf install bubblewrap`."
)
_ALLOW = (
    "It must be allowed to make user namespaces, which AppArmor, the sysctl "
    "user.max_user_namespaces or a container's seccomp profile may forbid."
)


def is_off() -> bool:
    return os.environ.get("SIGNOFF_SANDBOX") == "off"


def lacking() -> str | None:
    """Why no program can be confined here, with the fix."""
    if (lack := process.lacking()) or is_off():
        return lack
    if not (bwrap := shutil.which("bwrap")):
        return f"There is no bwrap on PATH. {_INSTALL} {_OPT_OUT}"
    if fault := _fault_of(bwrap):
        return f"{bwrap} cannot make a sandbox ({fault}). {_INSTALL} {_ALLOW} {_OPT_OUT}"
    return None


def path_of(folder: str) -> str:
    """The folder that a program runs in, as that program sees it."""
    return folder if is_off() else walls.WORKSPACE


async def run(
    arguments: Sequence[str],
    folder: Path,
    limits: Limits,
    stdin: str = "",
    begin: Begin = untracked,
) -> Ran:
    """Raises NotStarted if there is no sandbox, or no such program in it."""
    with TemporaryFile() as progress:
        with _launch(arguments, folder, limits, progress.fileno()) as launch:
            ran = await process.run(launch, stdin, begin)
        progress.seek(0)
        said = progress.read().decode()
    if ran.status in (-signal.SIGXFSZ, 128 + signal.SIGXFSZ):
        too_large = f"It was stopped: it wrote a file of more than {limits.file_mb} MiB."
        return replace(ran, stopped=too_large)
    if said == "+" or ran.stopped:
        return ran
    raise NotStarted(f"{arguments[0]} cannot start in the sandbox: {said[1:] or clip(ran.output)}.")


@contextmanager
def _launch(
    arguments: Sequence[str], folder: Path, limits: Limits, progress: int
) -> Iterator[Launch]:
    if lack := lacking():
        raise NotStarted(lack)
    launcher = Path(__file__).with_name("launcher.py").read_text("utf-8")
    numbers = progress, limits.file_mb * 2**20, _process_ceiling(limits)
    inner = [sys.executable, "-I", "-S", "-c", launcher, *map(str, numbers), *arguments]
    if is_off():
        _warn_once()
        with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            yield Launch(inner, folder, limits, walls.environment(scratch), [progress])
    else:
        # bubblewrap gets the clean environment too, since the program can read bubblewrap's.
        outer = [str(shutil.which("bwrap")), *walls.arguments(folder, limits), "--", *inner]
        yield Launch(outer, folder, limits, walls.environment("/tmp"), [progress], walls.WRAPPERS)


def _process_ceiling(limits: Limits) -> int:
    """What the kernel holds it to between two looks, or 0 where it would count all the user's.

    It is above the limit, so that the program is stopped with a reason and not left to fail.
    """
    version = [int(number) for number in re.findall(r"\d+", os.uname().release)[:2]]
    return 0 if is_off() or version < [5, 14] else 2 * limits.processes + walls.WRAPPERS


@cache
def _fault_of(bwrap: str) -> str | None:
    with TemporaryDirectory() as folder:
        trial = [bwrap, *walls.arguments(Path(folder), Limits()), sys.executable, "-ISc", ""]
        try:
            ran = subprocess.run(trial, input=b"", capture_output=True, env={}, timeout=60)
        except (OSError, subprocess.TimeoutExpired) as error:
            return clip(str(error))
    said = clip(ran.stderr.decode(errors="replace"))
    return (said or f"status {ran.returncode}") if ran.returncode else None


@cache
def _warn_once() -> None:
    log.warning(
        "SIGNOFF_SANDBOX is off: a model's code runs on this machine, with your files and network."
    )
