"""The hidden and ignored files that a folder or a glob passes over, counted and named."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from signoff.inputs.text import name_of

MOST_IN_FOLDER = 20
"""A left-out folder with more files is named once, with their number."""
MOST_NAMES = 1000

# What version control, file managers, office programs and signoff keep for themselves.
_NOISE = frozenset(
    {".git", ".gitattributes", ".gitignore", ".gitkeep", ".gitmodules", ".hg", ".keep", ".svn"}
    | {".DS_Store", ".localized", "desktop.ini", "Thumbs.db", ".signoff"}
)
_NOISE_PREFIXES = ("~$", ".~lock.", "._")

Parts = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class LeftOut:
    """A file or folder that is hidden or ignored."""

    path: Path
    pattern: Parts = ()
    """The rest of the glob, which a file below it would have had to match."""


def tally(left_out: Iterable[LeftOut], is_exempt: Callable[[str], bool]) -> dict[str, int]:
    """Each name with its number of files. A folder's ends in `/`. `is_exempt` takes a real path."""
    seen: set[str] = set()
    below: dict[Path, list[Parts]] = defaultdict(list)
    for one in left_out:
        top = os.path.realpath(one.path)
        for parts in _files_below(os.fspath(one.path)):
            real = os.path.join(top, *parts)  # noqa: PTH118 (as below)
            if _fits(parts, one.pattern) and real not in seen and not is_exempt(real):
                seen.add(real)
                below[one.path].append(parts)
    counts: Counter[str] = Counter()
    for path, files in below.items():
        if len(files) > MOST_IN_FOLDER:
            counts[f"{name_of(path)}/"] = len(files)
        else:
            counts.update(name_of(path.joinpath(*parts)) for parts in files)
    return dict(sorted(_shortened(counts).items()))


def _files_below(top: str) -> Iterator[Parts]:
    """The way down to each. A link, and a folder that cannot be listed, count as one file."""
    pending: list[Parts] = [()]
    while pending:
        parts = pending.pop()
        path = os.path.join(top, *parts)  # noqa: PTH118 (a Path costs more than the listing)
        if _is_noise(path.rpartition(os.sep)[2]):
            continue
        if (names := _names_in(path)) is None:
            yield parts
        else:
            pending += [(*parts, name) for name in names]


def _names_in(path: str) -> list[str] | None:
    try:
        return None if os.path.islink(path) else os.listdir(path)  # noqa: PTH114, PTH208
    except OSError:
        return None


def _is_noise(name: str) -> bool:
    return name in _NOISE or name.startswith(_NOISE_PREFIXES)


def _fits(parts: Parts, pattern: Parts) -> bool:
    """Does the pattern match the file, or a folder above it?"""
    if not (pattern and parts):
        return not pattern
    if pattern[0] == "**":
        return _fits(parts, pattern[1:]) or _fits(parts[1:], pattern)
    is_match = parts[0] == pattern[0] or fnmatch(parts[0], pattern[0])
    return is_match and _fits(parts[1:], pattern[1:])


def _shortened(counts: Counter[str]) -> Counter[str]:
    """While there are too many names, a folder stands for those in it, the deepest first."""
    for depth in range(max(map(_depth, counts), default=0), 0, -1):
        by_folder: dict[Path, list[str]] = defaultdict(list)
        for name in counts:
            if _depth(name) == depth:
                by_folder[Path(name).parent].append(name)
        for folder, names in sorted(by_folder.items(), key=lambda pair: -len(pair[1])):
            if len(counts) <= MOST_NAMES:
                return counts
            counts[f"{folder.as_posix()}/"] += sum(map(counts.pop, names))
    return counts


def _depth(name: str) -> int:
    return len(Path(name).parts)
