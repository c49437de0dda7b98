"""Finds the files in a folder or glob, and reports those that are hidden or in `.gitignore`.

`glob.glob` and `Path.rglob` silently skip a folder that they cannot list, which would drop files
from a run unnoticed. `glob.glob` also follows symlink loops.
"""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import TYPE_CHECKING

from signoff.inputs.text import FileError, explain, name_of, read_bytes

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


_UNSAFE_LINK = (
    "a link to a hidden path, or out of the current folder and the paths that were named. "
    "To read it, name it directly."
)

MOST_IN_FOLDER = 20
"""A left-out folder with more files is named once, with their number."""
MOST_NAMES = 1000

# Bookkeeping files of version control, file managers, office programs and signoff. Not reported.
_NOISE = frozenset(
    {".git", ".gitattributes", ".gitignore", ".gitkeep", ".gitmodules", ".hg", ".keep", ".svn"}
    | {".DS_Store", ".localized", "desktop.ini", "Thumbs.db", ".signoff"}
)
_NOISE_PREFIXES = ("~$", ".~lock.", "._")

Parts = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class LeftOut:
    """A file or folder that is hidden or ignored, or an earlier result."""

    path: Path
    pattern: Parts = ()
    """The rest of the glob, which a file below it would have had to match."""


class UnsafeLink(FileError):
    """A symlink that points outside its `LinkBounds`, for example to the user's `~/.netrc`."""


Found = Path | FileError | LeftOut
"""A file to read, a folder that cannot be listed, or something that is hidden or ignored."""


class LinkBounds:
    """Where a symlink in a folder may point: to these paths, or to non-hidden ones below them."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._roots = {Path(os.path.realpath(path)) for path in paths}

    def is_escaped_by(self, path: Path) -> bool:
        """False for a broken link, which fails with its own error when it is read."""
        if not (os.path.islink(path) and os.path.exists(path)):  # noqa: PTH110, PTH114 (never raise)
            return False
        real = Path(os.path.realpath(path))
        for above in (real, *real.parents):
            if above in self._roots:
                return False
            if above.name.startswith("."):
                break
        return True


@dataclass(frozen=True)
class IgnoreRules:
    """The `.gitignore` patterns that apply in one folder, nearest file first."""

    specs: tuple[tuple["GitIgnoreSpec", str], ...] = ()
    """Each has the relative path from its own folder to this one, such as `docs/old/`."""

    @classmethod
    def above(cls, folder: Path) -> "IgnoreRules":
        """The rules that a folder inherits from the git repository that contains it."""
        folder = folder.resolve()
        way = [folder, *folder.parents]
        top = next((n for n, step in enumerate(way) if os.path.lexists(step / ".git")), 0)
        rules = cls()
        for step in reversed(way[:top]):
            rules = rules.with_file_in(step.parent)
            # If the user names an ignored folder, read it.
            rules = cls() if rules.ignore(step.name, is_folder=True) else rules.into(step.name)
        return rules

    def with_file_in(self, folder: Path) -> "IgnoreRules":
        file = folder / ".gitignore"
        if not os.path.isfile(file):  # noqa: PTH113 (never raises)
            return self
        return IgnoreRules(((_parse_gitignore(file), ""), *self.specs))

    def into(self, name: str) -> "IgnoreRules":
        return IgnoreRules(tuple((spec, f"{way}{name}/") for spec, way in self.specs))

    def ignore(self, name: str, *, is_folder: bool) -> bool:
        for spec, way in self.specs:
            verdict = spec.check_file(way + name + ("/" if is_folder else "")).include
            if verdict is not None:
                return verdict
        return False


def _parse_gitignore(file: Path) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

    patterns = []
    # Git compares bytes, so these are decoded as file names are.
    for line in read_bytes(file).decode("utf-8-sig", "surrogateescape").splitlines():
        with suppress(ValueError):  # To git, a malformed pattern matches nothing.
            patterns.append(GitIgnoreSpecPattern(line))
    return GitIgnoreSpec(patterns)


def is_glob(text: str) -> bool:
    return any(mark in text for mark in "*?[")


def base_of(pattern: Path, folder: Path = Path()) -> Path:
    """The leading parts of a path or glob that have no wildcard, relative to `folder`."""
    base = Path()
    for part in pattern.parts:
        if is_glob(part) and not os.path.lexists(folder / base / part):
            break
        base /= part
    return base


def files_at(path: Path, bounds: LinkBounds) -> Iterator[Found]:
    """Yield the path itself or, for a folder, the files below it."""
    if _is_folder(path):
        yield from _walk(path, IgnoreRules.above(path), _entered_above(path), bounds)
    else:
        yield path


def files_matching(pattern: Path, bounds: LinkBounds, folder: Path = Path()) -> Iterator[Found]:
    """Expand the pattern as a shell would, and yield `files_at` for each match."""
    base = base_of(pattern, folder)
    if os.path.lexists(folder / base):
        for found in _match(folder / base, pattern.parts[len(base.parts) :], bounds):
            yield from files_at(found, bounds) if isinstance(found, Path) else [found]


def _walk(
    folder: Path, rules: IgnoreRules, entered: set[Path], bounds: LinkBounds
) -> Iterator[Found]:
    if not _enter(folder, entered):
        return
    try:
        children = _children(folder)
    except FileError as error:
        yield error
        return
    rules = rules.with_file_in(folder)
    for child in children:
        is_folder = _is_folder(child)
        if child.name.startswith(".") or rules.ignore(child.name, is_folder=is_folder):
            yield LeftOut(child)
        elif bounds.is_escaped_by(child):
            if not (is_folder and child.resolve() in entered):
                yield UnsafeLink(child, _UNSAFE_LINK)
        elif is_folder:
            yield from _walk(child, rules.into(child.name), entered, bounds)
        else:
            yield child


def _match(base: Path, parts: tuple[str, ...], bounds: LinkBounds) -> Iterator[Found]:
    if parts in ((), ("**",)):
        if not parts or _is_folder(base):
            yield base
    elif parts[0] == "**":
        yield from _match_at_any_depth(base, parts[1:], _entered_above(base), bounds)
    elif not {"*", "?"} & set(parts[0]) and os.path.lexists(base / parts[0]):
        # A name such as `[draft]` means itself, where it exists.
        yield from _match_below(base / parts[0], parts[1:], bounds)
    elif _is_folder(base):
        try:
            children = _children(base)
        except FileError as error:
            yield error
            return
        for child in children:
            if not fnmatch(child.name, parts[0]):
                continue
            if child.name.startswith(".") and not parts[0].startswith("."):
                yield LeftOut(child, parts[1:])
            else:
                yield from _match_below(child, parts[1:], bounds)


def _match_below(child: Path, parts: tuple[str, ...], bounds: LinkBounds) -> Iterator[Found]:
    found = _match(child, parts, bounds)
    return _in_place_of(found, child) if bounds.is_escaped_by(child) else found


def _in_place_of(found: Iterator[Found], link: Path) -> Iterator[Found]:
    """Report the unsafe link instead of the matches behind it, if there are any."""
    if not all(isinstance(one, LeftOut) for one in found):
        yield UnsafeLink(link, _UNSAFE_LINK)


def _match_at_any_depth(
    base: Path, parts: tuple[str, ...], entered: set[Path], bounds: LinkBounds
) -> Iterator[Found]:
    if not _is_folder(base) or not _enter(base, entered):
        return
    yield from _match(base, parts, bounds)
    for found in _match(base, ("*",), bounds):
        if isinstance(found, Path):
            yield from _match_at_any_depth(found, parts, entered, bounds)
        elif isinstance(found, UnsafeLink):
            below = _match_at_any_depth(found.path, parts, {*entered}, bounds)
            yield from _in_place_of(below, found.path)
        elif isinstance(found, LeftOut):
            yield LeftOut(found.path, ("**", *parts))


def _children(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir(), key=lambda child: child.name)
    except OSError as error:
        raise FileError(folder, explain(folder, error)) from None


def _entered_above(folder: Path) -> set[Path]:
    """Treat the parent folders as visited, so that a link to one cannot widen the scope."""
    return set(folder.resolve().parents)


def _enter(folder: Path, entered: set[Path]) -> bool:
    real = folder.resolve()
    is_new = real not in entered
    entered.add(real)
    return is_new


def _is_folder(path: Path) -> bool:
    # `Path.is_dir` raises where it may not look. Reading the path reports that, with the fix.
    return os.path.isdir(path)  # noqa: PTH112


def count_left_out(left_out: Iterable[LeftOut], is_exempt: Callable[[str], bool]) -> dict[str, int]:
    """Map each name to its file count. A folder's ends in `/`. `is_exempt` takes a real path."""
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
    """Yield each file's relative path. A link or an unlistable folder counts as one file."""
    pending: list[Parts] = [()]
    while pending:
        parts = pending.pop()
        path = os.path.join(top, *parts)  # noqa: PTH118 (a Path costs more than the listing)
        if is_noise(path.rpartition(os.sep)[2]):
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


def is_noise(name: str) -> bool:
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
    """Collapse names into their parent folder, deepest first, until there are few enough."""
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
