"""Versions of a project as git trees, and the patches between them.

The objects are in a git folder of our own, inside the workspace so that forks and copies have it.
Tools and sandboxed code cannot write there, since git on this machine would obey its settings.
A tree holds the bytes that are on disk: no attribute converts line ends or runs a filter.
"""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from signoff.core.encoding import content_hash
from signoff.core.errors import UsageError, listed
from signoff.core.patch import FileChange, Patch
from signoff.programs.sandbox import RECORDS
from signoff.project import git, test_files
from signoff.store.secrets import Secrets

MOST_PATCH_MIB = 16

CACHE = ".signoff-cache"
"""A folder in each copy, for a compiler that would keep its cache in the user's home."""

NEVER_IN_A_PATCH = (
    *("/.signoff", ".signoff-*", ".DS_Store"),
    *("__pycache__", "*.pyc", "*.egg-info", ".coverage", ".hypothesis", ".venv", "/venv"),
    *(".mypy_cache", ".nox", ".pytest_cache", ".ruff_cache", ".tox"),
    *("node_modules", ".nyc_output", "/target/debug", "/target/release", "/target/tmp"),
    *("/target/.rust*", "/target/CACHEDIR.TAG"),
)
"""What running a project leaves behind, even if the project has no .gitignore that says so."""

_RAW_BYTES = "* -text -filter -ident -working-tree-encoding !eol !diff\n"
_STATUS = {"A": "added", "D": "deleted", "R": "renamed"}
_NO_SETTINGS = {"GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull}
_COMMITTER = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "signoff"), ("EMAIL", "signoff@localhost"))
}


class Entry(NamedTuple):
    """A file of a tree. The mode of one that is absent is all zeros."""

    mode: str
    blob: str

    @property
    def exists(self) -> bool:
        return bool(int(self.mode))


class Trees:
    def __init__(self, workspace: Path) -> None:
        self.workspace, self.store = workspace, workspace / RECORDS
        self._applied: dict[str, str] = {}

    @cached_property
    def base(self) -> str:
        return (self.store / "base").read_text()

    @cached_property
    def _prefix(self) -> str:
        return os.fsdecode((self.store / "prefix").read_bytes())

    def start(self, prefix: str) -> str:
        """Take all that the workspace holds as the starting tree. Patches' paths get `prefix`."""
        shutil.rmtree(self.store, ignore_errors=True)
        git.run(
            "init", "--bare", "--template=", RECORDS, cwd=self.workspace, variables=_NO_SETTINGS
        )
        (self.store / "info").mkdir()
        (self.store / "info/attributes").write_text(_RAW_BYTES)
        self.ignore([])
        (self.store / "prefix").write_bytes(os.fsencode(prefix))
        # With this threshold git writes one pack, and not a file for each object.
        self._git("-c", "core.bigFileThreshold=1", "add", "--force", "--", ".", f":!{RECORDS}")
        (self.store / "base").write_text(self._line("write-tree"))
        self._git("update-ref", "HEAD", self._line("commit-tree", "-m", "The start", self.base))
        self._give_workspace_a_repository()
        return self.base

    def ignore(self, paths: Iterable[Path], rules: Iterable[str] = ()) -> None:
        """Keep these paths out of patches too, and what these lines of a .gitignore match."""
        exact = (re.sub(r"[][*?\\ ]", r"\\\g<0>", f"/{path}") for path in paths)
        (self.store / "info/exclude").write_bytes(
            os.fsencode("\n".join([*rules, *NEVER_IN_A_PATCH, *exact]))
        )

    def _give_workspace_a_repository(self) -> None:
        """For a worker's `git diff`. Without it, an agent's git would find the user's repository
        above the ledger. It borrows our objects, and we never read it."""
        own = self.workspace / ".git"
        shutil.rmtree(own, ignore_errors=True)
        shutil.copytree(self.store, own, ignore=shutil.ignore_patterns("objects", "base", "prefix"))
        (own / "objects/info").mkdir(parents=True)
        (own / "objects/info/alternates").write_text(f"../../{RECORDS}/objects\n")
        (own / "config").write_text(
            "[core]\nrepositoryformatversion = 0\ncheckStat = minimal\ntrustctime = false\n"
            "[user]\nname = signoff\nemail = signoff@localhost\n"
        )

    def snapshot(self) -> str:
        """The workspace as it is now, without new files that git ignores."""
        with self._scratch_index() as index:
            shutil.copy2(self.store / "index", index)
            new = git.names(self._git("ls-files", "-z", "-o", "--exclude-standard", index=index))
            repositories = (f":(exclude,literal){name}" for name in new if name.endswith("/"))
            self._git("add", "--all", "--", ".", *repositories, index=index)
            return self._line("write-tree", index=index)

    def patch(self, tree: str) -> Patch:
        """From the starting tree to this one."""
        old, new = self._in_repository(self.base), self._in_repository(tree)
        diff = self._git("diff-tree", "-p", "--binary", "-M", old, new)
        heading = f"Made by signoff, from the tree {self.base}.\n\n" if diff else ""
        data, files = heading.encode() + diff, [*self._files(tree)]
        text = data.decode(errors="replace")
        if len(text) > MOST_PATCH_MIB * 2**20:
            largest = sorted(files, key=lambda one: (one.is_binary, one.added), reverse=True)
            raise UsageError(
                f"The patch is over the limit of {MOST_PATCH_MIB} MiB. Delete what does not belong "
                f"in it from {self.workspace}. It has {listed(one.path for one in largest)}."
            )
        if holders := [*self._binaries_with_a_key(tree, files)]:
            raise UsageError(
                f"The patch changes {listed(holders)}, where a credential of this environment "
                "cannot be masked, since the file is binary. Undo that change in "
                f"{self.workspace}."
            )
        latin1 = None if text.encode() == data else data.decode("latin-1")
        return Patch(
            base=self.base, sha256=content_hash(data), text=text, latin1=latin1, files=files
        )

    def tree_of(self, patch: Patch | None) -> str:
        """From the patch's own bytes, so that what is tested is what the user will apply."""
        if not (patch and patch.text):
            return self.base
        if patch.sha256 not in self._applied:
            with self._scratch_index() as index:
                self._git("read-tree", self._in_repository(self.base), index=index)
                self._git("apply", "--cached", index=index, stdin=patch.data)
                tree = self._line("write-tree", f"--prefix={self._prefix}", index=index)
            self._applied[patch.sha256] = tree
        return self._applied[patch.sha256]

    def changes(self, tree: str) -> dict[str, tuple[Entry, Entry]]:
        """Each file that differs from the start, as it was and as it is."""
        fields = git.names(self._git("diff-tree", "-r", "-z", self.base, tree))
        rows = (row.removeprefix(":").split() for row in fields[::2])
        return {
            name: (Entry(old_mode, old), Entry(new_mode, new))
            for name, (old_mode, new_mode, old, new, _) in zip(fields[1::2], rows, strict=True)
        }

    def with_files(self, files: Mapping[str, Entry]) -> str:
        """The starting tree with only these files changed."""
        rows = (f"{one.mode} {one.blob}\t{name}\0" for name, one in files.items())
        with self._scratch_index() as index:
            self._git("read-tree", self.base, index=index)
            given = os.fsencode("".join(rows))
            self._git("update-index", "-z", "--index-info", index=index, stdin=given)
            return self._line("write-tree", index=index)

    def paths(self, tree: str) -> list[str]:
        return git.names(self._git("ls-tree", "-r", "-z", "--name-only", tree))

    def read(self, entry: Entry) -> bytes:
        return self._git("cat-file", "blob", entry.blob) if entry.exists else b""

    def read_path(self, tree: str, path: str) -> bytes:
        """Empty if there is no such file. A link is followed only within the tree."""
        asked = os.fsencode(f"{tree}:{path}\n")
        found = self._git("cat-file", "--batch", "--follow-symlinks", stdin=asked)
        heading, _, content = found.partition(b"\n")
        return content[:-1] if heading.split()[1:2] == [b"blob"] else b""

    def write(self, content: bytes) -> Entry:
        return Entry("100644", self._line("hash-object", "-w", "--stdin", stdin=content))

    def check_out(self, tree: str, folder: Path) -> None:
        """Fill an empty folder."""
        with self._scratch_index() as index:
            self._git("read-tree", tree, index=index)
            self._git("checkout-index", "--all", index=index, work_tree=folder)

    def restore(self, tree: str) -> None:
        """Make the workspace hold this tree. Ignored files stay."""
        now = self.snapshot()
        with self._scratch_index() as index:
            shutil.copy2(self.store / "index", index)
            self._git("read-tree", "--reset", now, index=index)
            self._git("read-tree", "--reset", "-u", tree, index=index)

    def set_draft_aside(self, tree: str) -> None:
        """Remember what the workspace holds, and restore this tree."""
        (self.store / "draft").write_text(self.snapshot())
        self.restore(tree)

    def resume_draft(self) -> None:
        if (draft := self.store / "draft").exists():
            self.restore(draft.read_text())
            draft.unlink()

    def _in_repository(self, tree: str) -> str:
        for name in reversed(Path(self._prefix).parts):
            tree = self._line("mktree", "-z", stdin=os.fsencode(f"040000 tree {tree}\t{name}\0"))
        return tree

    def _binaries_with_a_key(self, tree: str, files: Iterable[FileChange]) -> Iterator[str]:
        """A binary patch holds both versions of a file, compressed."""
        binary = {name for one in files if one.is_binary for name in (one.path, one.old_path)}
        keys = Secrets.of_environment().keys
        for name, versions in self.changes(tree).items() if binary and keys else ():
            if _shown(name) in binary and any(keys.appear_in(self.read(x)) for x in versions):
                yield _shown(name)

    def _files(self, tree: str) -> Iterator[FileChange]:
        diff = ("diff-tree", "-r", "-z", "-M", self.base, tree)
        rows = iter(git.names(self._git(*diff, "--name-status")))
        counts = self._git(*diff[:2], *diff[3:], "--numstat").splitlines()
        for status, count in zip(rows, counts, strict=True):
            old = _shown(next(rows)) if status[0] == "R" else None
            path, (added, removed, _) = _shown(next(rows)), count.split(b"\t", 2)
            sizes = {} if added == b"-" else {"added": int(added), "removed": int(removed)}
            yield FileChange.model_validate(
                sizes
                | {"path": path, "old_path": old, "status": _STATUS.get(status[0], "changed")}
                | {"is_binary": not sizes, "is_test": test_files.role_of(path) != "source"}
            )

    @contextmanager
    def _scratch_index(self) -> Iterator[Path]:
        """So that calls can overlap, and a kill leaves no lock behind."""
        with TemporaryDirectory() as folder:
            yield Path(folder, "index")

    def _line(self, *arguments: str, index: Path | None = None, stdin: bytes = b"") -> str:
        return self._git(*arguments, index=index, stdin=stdin).decode().strip()

    def _git(
        self,
        *arguments: str,
        index: Path | None = None,
        stdin: bytes = b"",
        work_tree: Path | None = None,
    ) -> bytes:
        folder = work_tree or self.workspace
        places = {
            "GIT_DIR": str(self.store),
            "GIT_WORK_TREE": str(folder),
            "GIT_INDEX_FILE": str(index or self.store / "index"),
        }
        variables = _NO_SETTINGS | _COMMITTER | places
        return git.run(*arguments, cwd=folder, variables=variables, stdin=stdin)


def _shown(path: str) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")
