"""A small model pads a list of names with descriptions, short forms and bystanders.

Code leaves an entry out only if that loses nobody. Where it cannot tell, it says so.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from signoff.values import stands_in

_DEFINITION = re.compile(r"\([^()]*[\"\u201c][^()]*\)")
"""As in: Okafor Ltd. (the "Builder")."""
_SOMEONE_ELSE = re.compile(r"\b(?:and|to|with)\s+(?=[A-Z]|the\b)")
_BEFORE_A_NAME = r"(?:^|[,:;]\s+|\b(?!the\b)[a-z]+\s+)(?=[A-Z])"


class Entries(NamedTuple):
    kept: list[str]
    unsure: Sequence[str] = ()
    """Left out, though each may stand for someone whom the list then lacks."""


def sort_out(entries: Sequence[str], text: str, *, by_passage: bool) -> Entries:
    plain = [one for one in entries if not _is_a_description(one) and _is_a_name_in(text, one)]
    names = [one for one in plain if not any(x != one and stands_in(one, x) for x in plain)]
    kept = _named_together(names, text) if by_passage else names
    others = (one for one in entries if one not in kept)
    return Entries(kept, [one for one in others if not _adds_nobody(one, kept, text)])


def _is_a_description(entry: str) -> bool:
    words = entry.split()
    return 2 * sum(word.islower() for word in words) > len(words)


def _is_a_name_in(text: str, entry: str) -> bool:
    """A term that the text defines is no name, unless the name that it stands for starts so."""
    defined = [*_defined_by(entry, text)]
    starts_a_name = rf"{_BEFORE_A_NAME}(?i:{re.escape(entry)}),?\s+[A-Z]"
    return not defined or any(re.search(starts_a_name, words.strip()) for words in defined)


def _adds_nobody(entry: str, names: Sequence[str], text: str) -> bool:
    """It names nobody, as "its affiliates" does, or only someone who is among the names."""
    if any(stands_in(entry, name) for name in names):
        return True
    if defined := [*_defined_by(entry, text)]:
        return any(_ends_with(words, name) for name in names for words in defined)
    capitals = (word for word in entry.split() if word != word.lower())
    known = " ".join(names)
    return _is_a_description(entry) and all(stands_in(word, known) for word in capitals)


def _ends_with(words: str, name: str) -> bool:
    """Is the name that of the last one whom the words introduce?"""
    return stands_in(name, words) and stands_in(name.split()[-1], _SOMEONE_ELSE.split(words)[-1])


def _defined_by(term: str, text: str) -> Iterator[str]:
    """For each definition of the term, the words of its paragraph since the one before."""
    quoted = rf"[\"\u201c]{re.escape(term.removeprefix('the '))}[,.]?[\"\u201d]"
    since = 0
    for found in _DEFINITION.finditer(text):
        if re.search(quoted, found[0], re.IGNORECASE):
            yield text[since : found.start()].rpartition("\n\n")[2]
        since = found.end()


def _named_together(names: list[str], text: str) -> list[str]:
    """If one paragraph gives the first name with others, the rest may be only mentioned."""
    groups = ([one for one in names if stands_in(one, part)] for part in text.split("\n\n"))
    return next((group for group in groups if group[1:] and names[0] in group), names)
