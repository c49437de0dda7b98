"""Which `.gitignore` files apply in a folder, and what they leave out."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from signoff.inputs.text import read_bytes

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


@dataclass(frozen=True)
class Rules:
    """The patterns in force in one folder, the nearest `.gitignore` first."""

    specs: tuple[tuple["GitIgnoreSpec", str], ...] = ()
    """Each with the way down from its own folder to this one, such as `docs/old/`."""

    @classmethod
    def above(cls, folder: Path) -> "Rules":
        """What a folder that the user named inherits from the repository around it."""
        folder = folder.resolve()
        way = [folder, *folder.parents]
        top = next((n for n, step in enumerate(way) if os.path.lexists(step / ".git")), 0)
        rules = cls()
        for step in reversed(way[:top]):
            rules = rules.with_file_in(step.parent)
            # To name an ignored folder is to ask for it.
            rules = cls() if rules.ignore(step.name, is_folder=True) else rules.into(step.name)
        return rules

    def with_file_in(self, folder: Path) -> "Rules":
        file = folder / ".gitignore"
        if not os.path.isfile(file):  # noqa: PTH113 (never raises)
            return self
        return Rules(((_parse(file), ""), *self.specs))

    def into(self, name: str) -> "Rules":
        return Rules(tuple((spec, f"{way}{name}/") for spec, way in self.specs))

    def ignore(self, name: str, *, is_folder: bool) -> bool:
        for spec, way in self.specs:
            verdict = spec.check_file(way + name + ("/" if is_folder else "")).include
            if verdict is not None:
                return verdict
        return False


def _parse(file: Path) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

    patterns = []
    # Git compares bytes, so these are decoded as file names are.
    for line in read_bytes(file).decode("utf-8-sig", "surrogateescape").splitlines():
        with suppress(ValueError):  # To git, a malformed pattern matches nothing.
            patterns.append(GitIgnoreSpecPattern(line))
    return GitIgnoreSpec(patterns)
