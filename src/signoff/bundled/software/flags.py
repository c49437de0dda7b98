"""What code can see in a diff that its reviewer must not overlook."""

import re
from collections import Counter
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


def removals(ctx: Context, patch: Patch) -> list[str]:
    """Code that is lost, and not moved. The tests may well pass without it."""
    added = Counter(line[1:].strip() for line in patch.text.split("\n") if line.startswith("+"))
    defined = set(_DEFINITION.findall("\n".join(added)))
    found = []
    for file in patch.files:
        if file.status == "deleted":
            found.append(f"{file.path} is deleted.")
        elif file.removed:
            was = ctx.project.read(file.old_path or file.path)
            now = ctx.project.read(file.path, patch)
            lines, lost = _lines(was).total(), (_lines(was) - _lines(now) - added).total()
            if _is_gutted(lines, lost, lines - _lines(now).total()):
                found.append(f"{file.path} loses {lost:,} of its {lines:,} lines.")
            names = set(_DEFINITION.findall(was)) - set(_DEFINITION.findall(now)) - defined
            if names and not file.is_test:
                found.append(f"{file.path} no longer defines {named(sorted(names))}.")
    return found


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
