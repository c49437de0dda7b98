"""The folders that a files kit may reach, and what a model's path means among them."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import NoReturn

from signoff.core.errors import UsageError, clip, listed
from signoff.inputs.text import place_of
from signoff.programs.sandbox import WORKSPACE


@dataclass(frozen=True, slots=True)
class Root:
    folder: Path
    alias: Path
    """What a model calls it: short, and the same on any machine."""
    writable: bool

    @property
    def is_workspace(self) -> bool:
        return self.alias == Path(WORKSPACE)


@dataclass(frozen=True, slots=True)
class Place:
    root: Root
    path: Path
    """Absolute, and with no link in it when it was checked."""

    def __str__(self) -> str:
        inner = self.path.relative_to(self.root.folder)
        shown = inner if self.root.is_workspace else self.root.alias / inner
        return os.fsencode(shown).decode(errors="backslashreplace")


class Folders:
    def __init__(self, workspace: Path, read: Sequence[Path], write: Sequence[Path]) -> None:
        self._workspace = workspace.resolve()
        self.roots = [Root(self._workspace, Path(WORKSPACE), writable=True)]
        for folder in dict.fromkeys([*read, *write]):
            name, taken = folder.name or "root", {root.alias for root in self.roots}
            aliases = (Path("/", name if n == 1 else f"{name}-{n}") for n in count(1))
            alias = next(alias for alias in aliases if alias not in taken)
            self.roots.append(Root(folder, alias, any(map(folder.is_relative_to, write))))

    def to_read(self, typed: str) -> Place:
        """A relative path that is not in the workspace is looked for in the other folders."""
        place = self._reached(typed) or self._copy_of(typed) or self._refuse(typed)
        if not os.path.lexists(place.path) and not Path(typed).is_absolute():
            for other in self._other_meanings(typed):
                if (found := self.admit(other)) and os.path.lexists(found.path):
                    return found
        return place

    def to_write(self, typed: str) -> Place:
        place = self._reached(typed) or self._refuse(typed)
        if not place.root.writable:
            raise UsageError(f"{place} is read-only. Write to a relative path, in the workspace.")
        return place

    def admit(self, path: Path) -> Place | None:
        """Where the path really leads, if that may be reached."""
        real = Path(os.path.realpath(path))
        if real.is_relative_to(self._workspace):
            return Place(self.roots[0], real)
        around = [root for root in self.roots if real.is_relative_to(root.folder)]
        if not around or self._is_the_ledgers(real):
            return None
        root = max(around, key=lambda root: len(root.folder.parts))
        is_hidden = any(part.startswith(".") for part in real.relative_to(root.folder).parts)
        return None if is_hidden else Place(root, real)

    def _reached(self, typed: str) -> Place | None:
        return None if "\0" in typed else self.admit(self._on_disk(Path(typed)))

    def _copy_of(self, typed: str) -> Place | None:
        """A model knows a run's file by its id, which may be absolute or start with `..`."""
        copy = self._workspace / place_of(typed)
        return self.admit(copy) if os.path.isfile(copy) else None  # noqa: PTH113 (never raises)

    def _refuse(self, typed: str) -> NoReturn:
        if copy := self._copy_of(typed):
            raise UsageError(f"{clip(typed)!r} is out of reach. Did you mean '{copy}'?")
        others = listed((str(root.alias) for root in self.roots[1:]), most=20)
        also = f", or a file in {others} that is not hidden" if others else ""
        raise UsageError(f"{clip(typed)!r} is out of reach. Use a relative path{also}.")

    def _on_disk(self, path: Path) -> Path:
        """A folder goes by its alias and by its real path. The longest that fits is meant."""
        names = [(root.alias, root) for root in self.roots] + [(r.folder, r) for r in self.roots]
        if fitting := [(name, root) for name, root in names if path.is_relative_to(name)]:
            name, root = max(fitting, key=lambda pair: len(pair[0].parts))
            return root.folder / path.relative_to(name)
        return self._workspace / path

    def _other_meanings(self, relative: str) -> Iterator[Path]:
        yield self._on_disk(Path("/", relative))
        yield from (root.folder / relative for root in self.roots[1:])

    def _is_the_ledgers(self, path: Path) -> bool:
        """The workspaces of all runs, and the database that they are named after."""
        workspaces = self._workspace.parent
        if path.is_relative_to(workspaces):
            return True
        if not path.is_relative_to(workspaces.parent) or path == workspaces.parent:
            return False
        name = path.relative_to(workspaces.parent).parts[0]
        database = workspaces.parent / re.sub(r"(?<=.)-(wal|shm|journal|locks)$", "", name)
        return (
            f"{database.with_suffix('')}-workspaces" == str(workspaces)
            and Path(f"{database}-locks").exists()
        )
