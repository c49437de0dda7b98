"""Citations: an answer names accepted work as [its id], and that work has evidence."""

import re
from collections.abc import Container, Iterator
from typing import Any

from signoff.core.contract import Evidence, as_text
from signoff.core.state import State
from signoff.core.stored import Values

_BRACKETS = re.compile(r"\[([^\[\]\n]+)\]")


def citations(answer: Any, state: State, values: Values) -> dict[str, list[Evidence]]:
    """The evidence behind each id that the answer cites, in the order in which it cites them."""
    names = dict.fromkeys(in_brackets(as_text(answer), state.artifacts))
    return {
        name: [*dict.fromkeys(_traced(name, state, values, {name}))]
        for name in names
        if name in state.artifacts
    }


def in_brackets(text: str, known: Container[str]) -> Iterator[str]:
    """What may be ids: [a], or each of [a, b] unless that is one `known` id with a comma in it."""
    for inside in _BRACKETS.findall(text):
        yield from [inside] if inside in known else re.split(r"[,;] *", inside)


def _traced(name: str, state: State, values: Values, seen: set[str]) -> Iterator[Evidence]:
    """A quote from other accepted work is followed by that work's evidence, back to the sources."""
    ref = state.artifacts.input(name)
    for one in values.evidence(ref.hash, ref.assessment):
        yield one
        if one.source in state.artifacts and one.source not in seen:
            seen.add(one.source)
            yield from _traced(one.source, state, values, seen)
