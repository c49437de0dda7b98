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
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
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


RECORDS = ".signoff-git"
"""A folder of ours in a workspace, which no program may change."""


@dataclass(frozen=True, slots=True)
class Environment:
    """What a program gets besides its folder and the system."""

    home: Path | None = None
    """The path at which it sees its folder, in place of WORKSPACE."""
    read: tuple[Path, ...] = ()
    """These keep their own paths, as do those that it may `write`."""
    write: tuple[Path, ...] = ()
    mounts: Mapping[str, Path] = field(default_factory=dict)
    """Folders to read under other paths."""
    path: tuple[Path, ...] = ()
    """Folders of programs, ahead of the usual ones."""
    variables: Mapping[str, str] = field(default_factory=dict)
    records: Path | None = None
    """The folder to show as RECORDS, which is otherwise hidden."""

    def __add__(self, other: "Environment") -> "Environment":
        return replace(
            self,
            read=self.read + other.read,
            write=self.write + other.write,
            mounts={**self.mounts, **other.mounts},
            path=self.path + other.path,
            variables={**self.variables, **other.variables},
        )


BARE = Environment()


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


def path_of(folder: str, environment: Environment = BARE) -> str:
    """The folder that a program runs in, as that program sees it."""
    return folder if is_off() else str(environment.home or WORKSPACE)


def search_path(environment: Environment) -> str:
    return os.pathsep.join([*map(str, environment.path), PATH])


async def run(
    arguments: Sequence[str],
    folder: Path,
    limits: Limits,
    stdin: str = "",
    on_start: OnStart = untracked,
    environment: Environment = BARE,
) -> ProcessResult:
    """Raises NotStarted if there is no sandbox, or no such program in it."""
    with TemporaryFile() as progress:
        with _launch(arguments, folder, limits, environment, progress.fileno()) as launch:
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
    arguments: Sequence[str], folder: Path, limits: Limits, environment: Environment, progress: int
) -> Iterator[Launch]:
    if lack := lacking():
        raise NotStarted(lack)
    launcher = Path(__file__).with_name("launcher.py").read_text("utf-8")
    numbers = progress, limits.file_mb * 2**20, _process_ceiling(limits)
    inner = [sys.executable, "-I", "-S", "-c", launcher, *map(str, numbers), *arguments]
    if is_off():
        _warn_once()
        _link_into(folder, environment)
        with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            yield Launch(inner, folder, limits, _variables(scratch, environment), [progress])
    else:
        # bubblewrap gets the clean environment too, since the program can read bubblewrap's.
        options = _bwrap_arguments(folder, limits, environment)
        outer = [str(shutil.which("bwrap")), *options, "--", *inner]
        yield Launch(outer, folder, limits, _variables("/tmp", environment), [progress], WRAPPERS)


def _link_into(folder: Path, environment: Environment) -> None:
    """With no sandbox to mount them, a project's dependencies are linked into its copy."""
    for path in environment.read:
        if environment.home and environment.home in path.parents:
            with suppress(OSError):
                (folder / path.relative_to(environment.home)).symlink_to(path)


def _process_ceiling(limits: Limits) -> int:
    """The kernel's limit on processes, or 0 where it would count all of the user's.

    It is a backstop between two polls. It is above our own limit, so that we stop the program with
    a reason before its forks start to fail.
    """
    version = [int(number) for number in re.findall(r"\d+", os.uname().release)[:2]]
    return 0 if is_off() or version < [5, 14] else 2 * limits.processes + WRAPPERS


@cache
def _probe(bwrap: str, *options: str) -> str | None:
    with TemporaryDirectory() as folder:
        usual = _bwrap_arguments(Path(folder), Limits(), BARE)
        command = [bwrap, *usual, *options, sys.executable, "-ISc", ""]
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


def _bwrap_arguments(folder: Path, limits: Limits, environment: Environment) -> list[str]:
    size, home = str(limits.file_mb * 2**20), environment.home or Path(WORKSPACE)
    shown = _outermost([*map(Path, _SYSTEM), *_this_python(), *environment.read], home)
    return [
        *("--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL"),
        *("--die-with-parent", "--hostname", "sandbox", "--proc", "/proc", "--dev", "/dev"),
        *("--size", size, "--tmpfs", "/tmp", "--size", size, "--tmpfs", "/dev/shm"),
        *(word for path in shown if home not in path.parents for word in _read_only(path)),
        *(word for path in environment.write for word in ("--bind", str(path), str(path))),
        *(word for at, path in environment.mounts.items() for word in ("--ro-bind", str(path), at)),
        *("--bind", str(folder), str(home), "--chdir", str(home)),
        *_within(folder, home, [path for path in shown if home in path.parents]),
        *_records(folder, home, environment),
        # Both are held in memory, and have no size.
        *("--remount-ro", "/dev", "--remount-ro", "/"),
    ]


def _read_only(path: Path) -> list[str]:
    """Node's tools keep caches in node_modules. If bubblewrap can, it discards their writes."""
    if path.name == "node_modules" and path.is_dir():
        overlay = ("--overlay-src", str(path), "--tmp-overlay")
        if _probe(str(shutil.which("bwrap")), *overlay, "/tmp/overlay") is None:
            return [*overlay, str(path)]
    return ["--ro-bind-try", str(path), str(path)]


def _within(folder: Path, home: Path, paths: Sequence[Path]) -> Iterator[str]:
    """Mount over the folder's own files, but never through a link that a program has left."""
    for path in paths:
        point = folder.resolve() / path.relative_to(home)
        if point.is_symlink() and point.readlink() == path:
            point.unlink()  # from a time when the sandbox was off
        if point.resolve() == point and not any(one.is_file() for one in point.parents):
            yield from _read_only(path)


def _records(folder: Path, home: Path, environment: Environment) -> list[str]:
    if environment.records:
        return ["--ro-bind", str(environment.records), str(home / RECORDS)]
    is_there = (folder / RECORDS).is_dir() and not (folder / RECORDS).is_symlink()
    return ["--tmpfs", str(home / RECORDS), "--remount-ro", str(home / RECORDS)] * is_there


def _variables(scratch: str, environment: Environment) -> dict[str, str]:
    return {
        "PATH": search_path(environment),
        "HOME": scratch,
        "TMPDIR": scratch,
        "LANG": "C.UTF-8",
        # What it printed survives a kill, and an edit within the same second is not missed.
        "PYTHONUNBUFFERED": "1",
        "PYTHONDONTWRITEBYTECODE": "1",
        **environment.variables,
    }


def _outermost(paths: Sequence[Path], home: Path) -> list[Path]:
    """Without those that another already shows. Only a path inside `home` shows what is in it."""
    kept: list[Path] = []
    for path in sorted(dict.fromkeys(paths), key=lambda path: len(path.parts)):
        around = (one for one in kept if (home in one.parents) == (home in path.parents))
        if not any(map(path.is_relative_to, around)):
            kept.append(path)
    return kept


def _this_python() -> Iterator[Path]:
    for prefix in (sys.prefix, sys.base_prefix, os.path.realpath(sys.base_prefix)):
        yield from parts_of(Path(prefix))
    yield from links_to(Path(sys.executable))


def parts_of(prefix: Path) -> list[Path]:
    """The folders of an installation that its programs need."""
    return [prefix / part for part in (*_PARTS, "pyvenv.cfg")]


def links_to(program: Path) -> list[Path]:
    """The path, each symlink that it leads through, and the file at the end."""
    links = [program]
    while links[-1].is_symlink() and links[-1] not in links[:-1]:
        links.append(Path(os.path.normpath(links[-1].parent / links[-1].readlink())))
    return links


def is_system(path: Path) -> bool:
    return any(map(path.is_relative_to, _SYSTEM))
