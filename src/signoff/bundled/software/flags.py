"""What code can see in a diff that its reviewer must not overlook."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import PurePosixPath

from signoff import Context, Patch

from .verifier import named

_DEFINITION = re.compile(
    r"^[ \t]*(?:(?:export|default|async|pub(?:\(\w+\))?)\s+)*"
    r"(?:def|class|function\*?|fn|struct|enum|trait|interface|func(?: \(.*?\))?)\s+([A-Za-z]\w*)",
    re.MULTILINE,
)
"""A name that starts with an underscore is private, so removing it is no loss to a caller."""


def removals(ctx: Context, patch: Patch) -> Iterator[str]:
    """Code that is lost, and not moved to a file of its kind. The tests may pass without it."""
    read = ctx.project.read
    texts = [(one, read(one.old_path or one.path), read(one.path, patch)) for one in patch.files]
    gained: dict[tuple[str, bool], Counter[str]] = defaultdict(Counter)
    for file, was, now in texts:
        gained[PurePosixPath(file.path).suffix, file.is_test] += _lines(now) - _lines(was)
    for file, was, now in texts:
        if file.status == "deleted":
            yield f"{file.path} is deleted."
        elif "\0" not in was:
            moved = gained[PurePosixPath(file.path).suffix, file.is_test]
            lines, lost = _lines(was).total(), (_lines(was) - _lines(now) - moved).total()
            if _is_gutted(lines, lost, lines - _lines(now).total()):
                yield f"{file.path} loses {lost:,} of its {lines:,} lines."
            defined = _DEFINITION.findall("\n".join([now, *moved]))
            if not file.is_test and (names := set(_DEFINITION.findall(was)).difference(defined)):
                yield f"{file.path} no longer defines {named(sorted(names))}."


def _lines(text: str) -> Counter[str]:
    return Counter(filter(None, map(str.strip, text.split("\n"))))


def _is_gutted(lines: int, lost: int, shorter_by: int) -> bool:
    """Padding may make up for the lines that are lost, so a large loss counts even then."""
    shorter_by = min(lost, shorter_by)
    is_mostly_lost = lost > lines / 2 and (shorter_by >= 10 or lost >= 30)
    return is_mostly_lost or shorter_by >= 50 or lost >= 200


def surprises(ctx: Context, patch: Patch) -> Iterator[str]:
    """Changes that may be right, but that the request does not itself explain."""
    words = set(re.findall(r"\w+", ctx.goal.lower()))
    unnamed = []
    for file in patch.files:
        if file.status == "renamed":
            yield f"{file.old_path} is renamed to {file.path}."
        elif file.is_binary:
            yield f"{file.path} is binary, so the diff does not show it."
        elif file.is_test and file.removed and file.status == "changed":
            yield f"{file.path} is for testing, and {file.removed:,} of its lines are replaced."
        if not (file.is_test or PurePosixPath(file.path).stem.lower() in words):
            unnamed.append(file.path + " (new)" * (file.status == "added"))
    if unnamed:
        yield f"The goal does not name {', '.join(unnamed)}."
