"""Runs a model's code in bubblewrap, with no network and only the workspace to write to.

Code runs on the host only if the user sets SIGNOFF_SANDBOX=off.
"""

import logging
import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from signoff.core.errors import clip
from signoff.programs import process
from signoff.programs.process import Launch, Limits, NotStarted, OnStart, ProcessResult, untracked

log = logging.getLogger("signoff")

_OPT_OUT = "To run a model's code on this machine with no sandbox, set SIGNOFF_SANDBOX=off."
_INSTALL = (
    "The sandbox needs Linux and bubblewrap 0.8 or later, as from `apt install bubblewrap` or "
    "`dnf install bubblewrap`."
)
_ALLOW = (
    "It must be allowed to make user namespaces, which AppArmor, the sysctl "
    "user.max_user_namespaces or a container's seccomp profile may forbid. On Ubuntu 24.04 or "
    "later: sudo apt install apparmor-profiles && sudo cp "
    "/usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && sudo "
    "apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict."
)

_IS_TAKEN = any(Path(one).is_relative_to("/workspace") for one in (sys.prefix, sys.base_prefix))
WORKSPACE = "/sandbox" if _IS_TAKEN else "/workspace"
"""Python keeps its own path, which must not lie in a folder that the program can change."""
PATH = os.pathsep.join([str(Path(sys.executable).parent), "/usr/local/bin", "/usr/bin", "/bin"])
WRAPPERS = 2
"""bubblewrap keeps one process outside, and one inside to adopt orphans."""

# Parts, and never a whole prefix: projects and their secrets are kept in /usr/src, and beside the
# `bin` of a virtual environment.
_PARTS = ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "include")
_SYSTEM = (
    *(f"{prefix}/{part}" for prefix in ("", "/usr") for part in _PARTS),
    "/usr/share",
    "/usr/local",
    *(f"/etc/{name}" for name in ("alternatives", "fonts", "ld.so.cache", "localtime")),
    *(f"/etc/{name}" for name in ("group", "hosts", "nsswitch.conf", "passwd")),
)


def is_off() -> bool:
    return os.environ.get("SIGNOFF_SANDBOX") == "off"


def lacking() -> str | None:
    """Why the sandbox is unavailable here and how to fix that, or None."""
    if (lack := process.lacking()) or is_off():
        return lack
    if not (bwrap := shutil.which("bwrap")):
        return f"There is no bwrap on PATH. {_INSTALL} {_OPT_OUT}"
    if fault := _probe(bwrap):
        return f"{bwrap} cannot make a sandbox ({fault}). {_INSTALL} {_ALLOW} {_OPT_OUT}"
    return None


def path_of(folder: str) -> str:
    """The folder that a program runs in, as that program sees it."""
    return folder if is_off() else WORKSPACE


async def run(
    arguments: Sequence[str],
    folder: Path,
    limits: Limits,
    stdin: str = "",
    on_start: OnStart = untracked,
    mounts: Mapping[str, Path] | None = None,
) -> ProcessResult:
    """`mounts` are more folders to read, by their paths in the sandbox.

    Raises NotStarted if there is no sandbox, or no such program in it.
    """
    with TemporaryFile() as progress:
        with _launch(arguments, folder, limits, progress.fileno(), mounts or {}) as launch:
            ran = await process.run(launch, stdin, on_start)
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
    arguments: Sequence[str],
    folder: Path,
    limits: Limits,
    progress: int,
    mounts: Mapping[str, Path],
) -> Iterator[Launch]:
    if lack := lacking():
        raise NotStarted(lack)
    launcher = Path(__file__).with_name("launcher.py").read_text("utf-8")
    numbers = progress, limits.file_mb * 2**20, _process_ceiling(limits)
    inner = [sys.executable, "-I", "-S", "-c", launcher, *map(str, numbers), *arguments]
    if is_off():
        _warn_once()
        with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            yield Launch(inner, folder, limits, _environment(scratch), [progress])
    else:
        # bubblewrap gets the clean environment too, since the program can read bubblewrap's.
        options = _bwrap_arguments(folder, limits, mounts)
        outer = [str(shutil.which("bwrap")), *options, "--", *inner]
        yield Launch(outer, folder, limits, _environment("/tmp"), [progress], WRAPPERS)


def _process_ceiling(limits: Limits) -> int:
    """The kernel's limit on processes, or 0 where it would count all of the user's.

    It is a backstop between two polls. It is above our own limit, so that we stop the program with
    a reason before its forks start to fail.
    """
    version = [int(number) for number in re.findall(r"\d+", os.uname().release)[:2]]
    return 0 if is_off() or version < [5, 14] else 2 * limits.processes + WRAPPERS


@cache
def _probe(bwrap: str) -> str | None:
    with TemporaryDirectory() as folder:
        command = [bwrap, *_bwrap_arguments(Path(folder), Limits(), {}), sys.executable, "-ISc", ""]
        try:
            ran = subprocess.run(command, input=b"", capture_output=True, env={}, timeout=60)
        except (OSError, subprocess.TimeoutExpired) as error:
            return clip(str(error))
    said = clip(ran.stderr.decode(errors="replace"))
    return (said or f"status {ran.returncode}") if ran.returncode else None


@cache
def _warn_once() -> None:
    log.warning(
        "SIGNOFF_SANDBOX is off: a model's code runs on this machine, with your files and network."
    )


def _bwrap_arguments(folder: Path, limits: Limits, mounts: Mapping[str, Path]) -> list[str]:
    size = str(limits.file_mb * 2**20)
    return [
        *("--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL"),
        *("--die-with-parent", "--hostname", "sandbox", "--proc", "/proc", "--dev", "/dev"),
        *("--size", size, "--tmpfs", "/tmp", "--size", size, "--tmpfs", "/dev/shm"),
        *("--bind", str(folder), WORKSPACE, "--chdir", WORKSPACE),
        *(word for path in _visible_paths() for word in ("--ro-bind-try", str(path), str(path))),
        *(word for at, path in mounts.items() for word in ("--ro-bind", str(path), at)),
        # Both are held in memory, and have no size.
        *("--remount-ro", "/dev", "--remount-ro", "/"),
    ]


def _environment(scratch: str) -> dict[str, str]:
    return {
        "PATH": PATH,
        "HOME": scratch,
        "TMPDIR": scratch,
        "LANG": "C.UTF-8",
        # What it printed survives a kill, and an edit within the same second is not missed.
        "PYTHONUNBUFFERED": "1",
        "PYTHONDONTWRITEBYTECODE": "1",
    }


def _visible_paths() -> list[Path]:
    visible = [Path(path) for path in _SYSTEM]
    for path in _this_python():
        if not any(map(path.is_relative_to, visible)):
            visible.append(path)
    return visible


def _this_python() -> Iterator[Path]:
    """The paths that this Python needs, including each symlink that leads to the interpreter."""
    links = [Path(sys.executable)]
    while links[-1].is_symlink():
        links.append(Path(os.path.normpath(links[-1].parent / links[-1].readlink())))
    for prefix in (sys.prefix, sys.base_prefix, os.path.realpath(sys.base_prefix)):
        yield from (Path(prefix, part) for part in (*_PARTS, "pyvenv.cfg"))
    yield from links
