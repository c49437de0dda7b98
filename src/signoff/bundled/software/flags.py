"""What code can see in a diff that its reviewer must not overlook."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import PurePosixPath

from signoff import Context, Patch

from .verifier import named

_DEFINITION = re.compile(
    r"^[ \t]*(?:(?:export|default|async|pub(?:\(\w+\))?)\s+)*"
    r"(?:def|class|function\*?|fn|struct|enum|trait|interface|func(?: \(.*?\))?)\s+(\w+)",
    re.MULTILINE,
)
_STUB = re.compile(
    r"(?:#|//|/\*).*"
    r"|(?:pass|\.\.\.|return(?: (?:None|null|nil|undefined|[tT]rue|[fF]alse|[\W\d]+))?"
    r"|(?:raise NotImplemented|throw new Error|panic|todo!|unimplemented!).*);?"
)

MOST_LINES_DROPPED = 50
SHORTEST_BODY = 5


def removals(ctx: Context, patch: Patch) -> Iterator[str]:
    """Code that is lost, and not moved to a file of its kind. The tests may pass without it."""
    read = ctx.project.read
    texts = [(one, read(one.old_path or one.path), read(one.path, patch)) for one in patch.files]
    gained: dict[tuple[str, bool], Counter[str]] = defaultdict(Counter)
    for file, was, now in texts:
        gained[PurePosixPath(file.path).suffix, file.is_test] += _lines(now) - _lines(was)
    dropped: dict[str, int] = {}
    for file, was, now in texts:
        if file.status in ("deleted", "renamed"):
            yield f"{file.old_path or file.path} is {file.status}."
        if file.status == "deleted" or "\0" in was:
            continue
        moved = gained[PurePosixPath(file.path).suffix, file.is_test]
        lines, lost = _lines(was).total(), (_lines(was) - _lines(now) - moved).total()
        shorter_by = min(lost, lines - _lines(now).total())
        if _is_gutted(lines, lost, shorter_by):
            yield f"{file.path} loses {lost:,} of its {lines:,} lines."
        elif shorter_by > 0:
            dropped[file.path] = shorter_by
        defined = _DEFINITION.findall("\n".join([now, *moved]))
        names = set(_DEFINITION.findall(was)).difference(defined)
        if not file.is_test and (public := sorted(one for one in names if one[0] != "_")):
            yield f"{file.path} no longer defines {named(public)}."
        if stubs := sorted(_emptied(was, now, moved)):
            yield f"{file.path} has only a stub for the code of {named(stubs)}."
    if (total := sum(dropped.values())) >= MOST_LINES_DROPPED:
        yield f"{named([*dropped])} lose {total:,} lines between them."


def _lines(text: str) -> Counter[str]:
    return Counter(filter(None, map(str.strip, text.split("\n"))))


def _is_gutted(lines: int, lost: int, shorter_by: int) -> bool:
    """Padding may make up for the lines that are lost, so a large loss counts even then."""
    is_mostly_lost = lost > lines / 2 and (shorter_by >= 10 or lost >= 30)
    return is_mostly_lost or shorter_by >= MOST_LINES_DROPPED or lost >= 200


def _emptied(was: str, now: str, moved: Counter[str]) -> Iterator[str]:
    """The definitions in which something like `pass`, or a comment, takes the place of code."""
    bodies = _bodies(now)
    for name, old in _bodies(was).items():
        new = bodies[name] - old
        lost = (old - bodies[name] - moved).elements()
        has_lost_code = sum(not _STUB.fullmatch(line) for line in lost) >= SHORTEST_BODY
        if has_lost_code and new and all(map(_STUB.fullmatch, new)):
            yield name


def _bodies(text: str) -> dict[str, Counter[str]]:
    """The lines from each definition to the next, by its name."""
    bodies: dict[str, Counter[str]] = defaultdict(Counter)
    _, *parts = _DEFINITION.split(text)
    for name, body in zip(parts[::2], parts[1::2], strict=True):
        bodies[name] += _lines(body)
    return bodies


def surprises(ctx: Context, patch: Patch) -> Iterator[str]:
    """Changes that may be right, but that the request does not itself explain."""
    words = set(re.findall(r"\w+", ctx.goal.lower()))
    unnamed = []
    for file in patch.files:
        if file.is_binary:
            yield f"{file.path} is binary, so the diff does not show it."
        elif file.is_test and file.removed and file.status == "changed":
            yield f"{file.path} is for testing, and {file.removed:,} of its lines are replaced."
        if not (file.is_test or PurePosixPath(file.path).stem.lower() in words):
            unnamed.append(file.path + " (new)" * (file.status == "added"))
    is_the_fix = [one.status for one in patch.files if not one.is_test] == ["changed"]
    if unnamed and not is_the_fix:
        yield f"The goal does not name {', '.join(unnamed)}."
