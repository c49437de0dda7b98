"""The user's own folder, which is only ever read: which files are the project's, and their copy."""

import os
import shutil
import stat
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from signoff.core.errors import UsageError
from signoff.programs.sandbox import RECORDS
from signoff.project import git
from signoff.project.trees import NEVER_IN_A_PATCH

MOST_FILES = 500_000
MOST_GIB = 8

_LEFT_OUT = (*NEVER_IN_A_PATCH, ".env", ".env.*", "!.env.example")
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


def _listed(folder: Path, *which: str) -> list[str]:
    excludes = (f"--exclude={pattern}" for pattern in _LEFT_OUT)
    listing = ("ls-files", "-z", "--exclude-standard", *excludes, *which)
    # The user's own settings, for their global ignore file.
    variables = {
        name: os.environ[name] for name in ("HOME", "XDG_CONFIG_HOME") if name in os.environ
    }
    git_options = ("--no-optional-locks", "-c", "core.fsmonitor=false")
    if (top := repository_around(folder)) and not _is_ignored(folder, top, variables):
        return git.names(git.run(*git_options, *listing, cwd=folder, variables=variables))
    with TemporaryDirectory() as empty:
        git.run("init", "--bare", "--template=", cwd=Path(empty), variables={})
        variables |= {"GIT_DIR": empty, "GIT_WORK_TREE": str(folder)}
        return git.names(git.run(*git_options, *listing, cwd=folder, variables=variables))


def _is_ignored(folder: Path, top: Path, variables: dict[str, str]) -> bool:
    """As below a home folder that is a repository of dotfiles."""
    if folder == top:
        return False
    listing = ("ls-files", "--cached", "--others", "--exclude-standard")
    return not git.run("-c", "core.fsmonitor=false", *listing, cwd=folder, variables=variables)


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
