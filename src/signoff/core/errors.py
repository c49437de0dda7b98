"""Errors, split by whose fault they are, and helpers for their messages."""

from collections.abc import Iterable
from difflib import get_close_matches

from pydantic import ValidationError

_PLAINER = {"unexpected_keyword_argument": "Extra inputs are not permitted"}
"""pydantic words an unknown key in another way for a dataclass, such as Evidence."""


class SignoffError(Exception):
    """An error whose message is meant for the user: what, where, and the fix."""


class UsageError(SignoffError):
    """The caller's fault: an argument, an input file, a team, a missing key or extra."""


class LedgerError(SignoffError):
    """The ledger is damaged, cannot be written, or is being driven by another process."""


def lacks_extra(extra: str) -> str:
    """The end of a sentence such as "A ledger in Postgres needs the extra …"."""
    return (
        f"needs the extra `{extra}` (in a clone: pip install '.[{extra}]', "
        f"or uv run --extra {extra})."
    )


def suggest(name: str, choices: Iterable[str]) -> str:
    """A hint for a wrong name, such as "Did you mean 'reader'?"."""
    known = list(choices)
    if close := get_close_matches(name, known, n=1):
        return f"Did you mean {close[0]!r}?"
    if not known:
        return "There are none."
    return f"Choose from: {listed(known, most=20)}."


def listed(names: Iterable[str], most: int = 5) -> str:
    """Join names for a message, as in "a, b and 3 more"."""
    known = list(names)
    rest = f" and {len(known) - most} more" if len(known) > most else ""
    return ", ".join(known[:most]) + rest


def counted(count: int, noun: str) -> str:
    """A count with its noun, as in "1 file" and "1,200 files"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def clip(text: str, most: int = 200) -> str:
    """One line of at most `most` characters."""
    line = " ".join(text[: most * 4].split())
    if len(line) <= most and len(text) <= most * 4:
        return line
    # Cut between words: half of an API key would not be recognised, and so not be redacted.
    head = line[: most - 1]
    return f"{head.rpartition(' ')[0] or head}…"


def clip_path(path: str, most: int = 80) -> str:
    """Cut from the front, since the file's name is at the end."""
    if len(path) <= most:
        return clip(path, most)
    tail = path[1 - most :]
    return "…" + clip(tail[max(0, tail.find("/")) :], most)


def describe(error: BaseException) -> str:
    """What went wrong, in words that a model or a person can act on."""
    if isinstance(error, ValidationError):
        faults = [
            (".".join(map(str, e["loc"])), _PLAINER.get(e["type"], e["msg"]))
            for e in error.errors()[:5]
        ]
        text = "; ".join(f"{field}: {fault}" if field else fault for field, fault in faults)
    elif isinstance(error, SignoffError):
        text = str(error)
    else:
        text = f"{type(error).__name__}: {error}".removesuffix(": ")
    return clip(text.encode(errors="replace").decode(), 2000)
