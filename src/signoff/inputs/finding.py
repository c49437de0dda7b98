"""The files that a folder or a glob stands for.

`glob.glob` and `Path.rglob` pass in silence over a folder that they cannot list, which would
shrink a run's scope unseen, and the first of them follows links round in circles.
"""

import os
from collections.abc import Iterable, Iterator
from fnmatch import fnmatch
from pathlib import Path

from signoff.inputs.ignore import Rules
from signoff.inputs.left_out import LeftOut
from signoff.inputs.text import FileError, explain

Found = Path | FileError | LeftOut
"""A file to read, a folder that cannot be listed, or something that is hidden or ignored."""

STRAYS = (
    "a link to a hidden path, or out of the current folder and the paths that were named. "
    "To read it, name it directly."
)


class StrayLink(FileError):
    """Whoever made a folder chose its links, and one may lead to the user's `~/.netrc`."""


class Bounds:
    """Where a link that nobody named may lead: to these paths, or to nothing hidden below them."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._roots = {Path(os.path.realpath(path)) for path in paths}

    def is_left_by(self, path: Path) -> bool:
        """A broken link leads nowhere. Reading it reports that."""
        if not (os.path.islink(path) and os.path.exists(path)):  # noqa: PTH110, PTH114 (never raise)
            return False
        real = Path(os.path.realpath(path))
        for above in (real, *real.parents):
            if above in self._roots:
                return False
            if above.name.startswith("."):
                break
        return True


def is_glob(text: str) -> bool:
    return any(mark in text for mark in "*?[")


def base_of(pattern: Path, folder: Path = Path()) -> Path:
    """As much of a path or a glob as is spelled out. It starts from `folder`."""
    base = Path()
    for part in pattern.parts:
        if is_glob(part) and not os.path.lexists(folder / base / part):
            break
        base /= part
    return base


def files_at(path: Path, bounds: Bounds) -> Iterator[Found]:
    """The path itself or, for a folder, what is below it."""
    if _is_folder(path):
        yield from _walk(path, Rules.above(path), _entered_above(path), bounds)
    else:
        yield path


def files_matching(pattern: Path, bounds: Bounds, folder: Path = Path()) -> Iterator[Found]:
    """As `files_at` for each path that a shell would put in the pattern's place."""
    base = base_of(pattern, folder)
    if os.path.lexists(folder / base):
        for found in _match(folder / base, pattern.parts[len(base.parts) :], bounds):
            yield from files_at(found, bounds) if isinstance(found, Path) else [found]


def _walk(folder: Path, rules: Rules, entered: set[Path], bounds: Bounds) -> Iterator[Found]:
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
        elif bounds.is_left_by(child):
            if not (is_folder and child.resolve() in entered):
                yield StrayLink(child, STRAYS)
        elif is_folder:
            yield from _walk(child, rules.into(child.name), entered, bounds)
        else:
            yield child


def _match(base: Path, parts: tuple[str, ...], bounds: Bounds) -> Iterator[Found]:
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


def _match_below(child: Path, parts: tuple[str, ...], bounds: Bounds) -> Iterator[Found]:
    found = _match(child, parts, bounds)
    return _in_place_of(found, child) if bounds.is_left_by(child) else found


def _in_place_of(found: Iterator[Found], link: Path) -> Iterator[Found]:
    """A link that holds no match takes nothing from the scope."""
    if not all(isinstance(one, LeftOut) for one in found):
        yield StrayLink(link, STRAYS)


def _match_at_any_depth(
    base: Path, parts: tuple[str, ...], entered: set[Path], bounds: Bounds
) -> Iterator[Found]:
    if not _is_folder(base) or not _enter(base, entered):
        return
    yield from _match(base, parts, bounds)
    for found in _match(base, ("*",), bounds):
        if isinstance(found, Path):
            yield from _match_at_any_depth(found, parts, entered, bounds)
        elif isinstance(found, StrayLink):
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
    """A link that leads back up must not widen the scope to the folders around this one."""
    return set(folder.resolve().parents)


def _enter(folder: Path, entered: set[Path]) -> bool:
    real = folder.resolve()
    is_new = real not in entered
    entered.add(real)
    return is_new


def _is_folder(path: Path) -> bool:
    # `Path.is_dir` raises where it may not look. Reading the path reports that, with the fix.
    return os.path.isdir(path)  # noqa: PTH112
