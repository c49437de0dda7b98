"""The user's own folder, which is only ever read: which files are the project's, and their copy."""

import os
import shutil
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from signoff.core.errors import UsageError
from signoff.programs.sandbox import RECORDS
from signoff.project import git
from signoff.project.trees import NEVER_IN_A_PATCH

MOST_FILES = 500_000
MOST_GIB = 8

_LEFT_OUT = (
    *NEVER_IN_A_PATCH,
    *(".env", ".env.*", "!.env.example", "!.env.sample", "!.env.template", ".envrc"),
    *(".aws", ".git-credentials", ".gnupg", ".netrc", ".npmrc", ".pypirc", ".ssh"),
)
"""Unless git tracks them. A folder with no .gitignore has secrets and dependencies too."""


def repository_around(folder: Path) -> Path | None:
    """The top of the git work tree that the folder is in."""
    return next((one for one in (folder, *folder.parents) if _is_a_work_tree(one)), None)


def _is_a_work_tree(folder: Path) -> bool:
    return any(map(os.path.isfile, (folder / ".git", folder / ".git/HEAD")))


def prefix_of(folder: Path) -> str:
    """`git apply` takes paths from the top of the repository, and silently skips any others."""
    top = repository_around(folder) or folder
    return "".join(f"{part}/" for part in folder.relative_to(top).parts)


def files_in(folder: Path) -> Iterator[str]:
    """What git tracks or would track, as it is on disk, with the files of submodules."""
    for name in dict.fromkeys(_listed(folder, "--cached", "--others")):
        path = folder / name
        if path.is_symlink() or path.is_file():
            yield name
        elif _is_a_work_tree(path):
            yield from (f"{name.removesuffix('/')}/{inner}" for inner in files_in(path))


def ignored_in(folder: Path) -> list[Path]:
    """The ignored files, and the ignored folders without their contents."""
    return [folder / name for name in _listed(folder, "--others", "--ignored", "--directory")]


def rules_from_outside(folder: Path) -> Iterator[str]:
    """The ignore rules that apply in the folder and that its copy lacks, from the weakest up."""
    top = repository_around(folder)
    if not top or _is_ignored(folder, top):
        return
    own = _git("rev-parse", "--git-path", "info/exclude", cwd=top)
    usual = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "git/ignore")
    users = _git("config", "--path", f"--default={usual}", "core.excludesFile", cwd=top)
    files = [(top, top / os.fsdecode(one).removesuffix("\n")) for one in (users, own)]
    above = (one for one in reversed(folder.parents) if one.is_relative_to(top))
    for place, file in (*files, *((one, one / ".gitignore") for one in above)):
        with suppress(OSError):
            for rule in file.read_text("utf-8-sig", "surrogateescape").splitlines():
                yield from _below(rule, folder.relative_to(place).parts)


def _below(rule: str, way: Sequence[str]) -> Iterator[str]:
    """An ignore rule as it would be written in a subfolder, if it applies there."""
    sign, pattern = "!" * rule.startswith("!"), rule.removeprefix("!")
    first, _, rest = pattern.removeprefix("/").partition("/")
    if not way or first == "**" or "/" not in pattern.rstrip().removesuffix("/"):
        yield rule
    elif rest and fnmatchcase(way[0], first):
        yield from _below(f"{sign}/{rest}", way[1:])


def _listed(folder: Path, *which: str) -> list[str]:
    excludes = (f"--exclude={pattern}" for pattern in _LEFT_OUT)
    listing = ("ls-files", "-z", "--exclude-standard", *excludes, *which)
    if (top := repository_around(folder)) and not _is_ignored(folder, top):
        return git.names(_git(*listing, cwd=folder))
    with TemporaryDirectory() as empty:
        git.run("init", "--bare", "--template=", cwd=Path(empty), variables={})
        return git.names(_git(f"--git-dir={empty}", "--work-tree=.", *listing, cwd=folder))


def _is_ignored(folder: Path, top: Path) -> bool:
    """As below a home folder that is a repository of dotfiles."""
    listing = ("ls-files", "--cached", "--others", "--exclude-standard")
    return folder != top and not _git(*listing, cwd=folder)


def _git(*arguments: str, cwd: Path) -> bytes:
    """With the user's own settings, for their global ignore file."""
    home = {name: os.environ[name] for name in ("HOME", "XDG_CONFIG_HOME") if name in os.environ}
    only_reading = ("--no-optional-locks", "-c", "core.fsmonitor=false")
    return git.run(*only_reading, *arguments, cwd=cwd, variables=home)


def copy(folder: Path, target: Path, without: Sequence[str]) -> None:
    """Links are copied as links. `without` are the ledger's own files and folders in it."""
    ours = tuple(f"{name}/" for name in (".signoff", RECORDS, *without))
    names = [name for name in files_in(folder) if not f"{name}/".startswith(ours)]
    sizes = {name: (folder / name).lstat() for name in names}
    if len(names) > MOST_FILES or sum(one.st_size for one in sizes.values()) > MOST_GIB * 2**30:
        raise UsageError(
            f"{folder} has over {MOST_FILES:,} files or {MOST_GIB} GiB that git does not ignore. "
            "Name a folder inside it, or add to its .gitignore."
        )

    @cache
    def has_made(parent: str) -> bool:
        """Git still lists the files of a folder that a link has replaced."""
        if (folder / parent).resolve() != folder / parent:
            return False
        (target / parent).mkdir(parents=True, exist_ok=True)
        return True

    for name, status in sizes.items():
        if has_made(name.rpartition("/")[0]):
            shutil.copyfile(folder / name, target / name, follow_symlinks=False)
            if stat.S_ISREG(status.st_mode) and status.st_mode & stat.S_IXUSR:
                (target / name).chmod(0o755)
