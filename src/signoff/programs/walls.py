"""What a program in the sandbox can see, as bubblewrap's arguments and an environment."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from signoff.programs.limits import Limits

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


def arguments(folder: Path, limits: Limits) -> list[str]:
    size = str(limits.file_mb * 2**20)
    return [
        *("--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL"),
        *("--die-with-parent", "--hostname", "sandbox", "--proc", "/proc", "--dev", "/dev"),
        *("--size", size, "--tmpfs", "/tmp", "--size", size, "--tmpfs", "/dev/shm"),
        *("--bind", str(folder), WORKSPACE, "--chdir", WORKSPACE),
        *(word for path in _visible() for word in ("--ro-bind-try", str(path), str(path))),
        # Both are held in memory, and have no size.
        *("--remount-ro", "/dev", "--remount-ro", "/"),
    ]


def environment(scratch: str) -> dict[str, str]:
    return {
        "PATH": PATH,
        "HOME": scratch,
        "TMPDIR": scratch,
        "LANG": "C.UTF-8",
        # What it printed survives a kill, and an edit within the same second is not missed.
        "PYTHONUNBUFFERED": "1",
        "PYTHONDONTWRITEBYTECODE": "1",
    }


def _visible() -> list[Path]:
    visible = [Path(path) for path in _SYSTEM]
    for path in _this_python():
        if not any(map(path.is_relative_to, visible)):
            visible.append(path)
    return visible


def _this_python() -> Iterator[Path]:
    """Each link on the way to the interpreter must be there too."""
    links = [Path(sys.executable)]
    while links[-1].is_symlink():
        links.append(Path(os.path.normpath(links[-1].parent / links[-1].readlink())))
    for prefix in (sys.prefix, sys.base_prefix, os.path.realpath(sys.base_prefix)):
        yield from (Path(prefix, part) for part in (*_PARTS, "pyvenv.cfg"))
    yield from links
