"""The files that a folder or a glob stands for.

`glob.glob` and `Path.rglob` pass in silence over a folder that they cannot list, which would
shrink a run's scope unseen, and the first of them follows links round in circles.
"""

import os
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path

from signoff.inputs.ignore import Rules
from signoff.inputs.left_out import LeftOut
from signoff.inputs.text import FileError, explain

Found = Path | FileError | LeftOut
"""A file to read, a folder that cannot be listed, or something that is hidden or ignored."""


def is_glob(text: str) -> bool:
    return any(mark in text for mark in "*?[")


def files_at(path: Path) -> Iterator[Found]:
    """The path itself or, for a folder, what is below it."""
    if _is_folder(path):
        yield from _walk(path, Rules.above(path), _entered_above(path))
    else:
        yield path


def files_matching(pattern: Path) -> Iterator[Found]:
    """As `files_at` for each path that a shell would put in the pattern's place."""
    for found in _match(Path(), pattern.parts):
        yield from files_at(found) if isinstance(found, Path) else [found]


def _walk(folder: Path, rules: Rules, entered: set[Path]) -> Iterator[Found]:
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
        else:
            yield from _walk(child, rules.into(child.name), entered) if is_folder else [child]


def _match(base: Path, parts: tuple[str, ...]) -> Iterator[Found]:
    if parts in ((), ("**",)):
        if not parts or _is_folder(base):
            yield base
    elif parts[0] == "**":
        yield from _match_at_any_depth(base, parts[1:], _entered_above(base))
    elif not {"*", "?"} & set(parts[0]) and os.path.lexists(base / parts[0]):
        # A name such as `[draft]` means itself, where it exists.
        yield from _match(base / parts[0], parts[1:])
    elif _is_folder(base):
        try:
            children = _children(base)
        except FileError as error:
            yield error
            return
        for child in children:
            hidden = child.name.startswith(".") and not parts[0].startswith(".")
            if fnmatch(child.name, parts[0]):
                yield from [LeftOut(child, parts[1:])] if hidden else _match(child, parts[1:])


def _match_at_any_depth(base: Path, parts: tuple[str, ...], entered: set[Path]) -> Iterator[Found]:
    if not _is_folder(base) or not _enter(base, entered):
        return
    yield from _match(base, parts)
    for found in _match(base, ("*",)):
        if isinstance(found, Path):
            yield from _match_at_any_depth(found, parts, entered)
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
