"""Quotes inside a typed result, so that each of many findings carries its own evidence."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from signoff.core.evidence import folded
from signoff.core.schemas import Schema, choice
from signoff.core.sentences import sentences
from signoff.workers.model.sources import Source

# A tool mostly gives one thing on each line, unless the line goes on with a wrapped sentence.
_NEXT_THING = re.compile(r"\n(?![a-z][^\s:]*(?:\s|$))")


def statements(source: Source) -> list[str]:
    things = _NEXT_THING.split(source.text) if source.kind == "call" else [source.text]
    return [sentence for thing in things for sentence in sentences(thing)]


def _lines(source: Source) -> list[str]:
    return [line for line in map(folded, source.text.split("\n")) if line]


PIECES: dict[str, Callable[[Source], list[str]]] = {"quote": statements, "quoted_line": _lines}
"""The names of the fields that are evidence, with what a small model may choose from."""


def quotes_in(result: Any) -> Iterator[str]:
    if isinstance(result, dict):
        for key, value in result.items():
            yield from [value] if key in PIECES and isinstance(value, str) else quotes_in(value)
    elif isinstance(result, list):
        for value in result:
            yield from quotes_in(value)


def has_quotes(schema: Any) -> bool:
    if isinstance(schema, dict):
        return bool(_quoting(schema)) or any(map(has_quotes, schema.values()))
    return isinstance(schema, list) and any(map(has_quotes, schema))


def with_choices(schema: Any, sources: Sequence[Source]) -> Any:
    """The schema, with each of those fields held to the sources' own words."""
    if isinstance(schema, list):
        return [with_choices(one, sources) for one in schema]
    if not isinstance(schema, dict):
        return schema
    held = {key: with_choices(value, sources) for key, value in schema.items()}
    for name in _quoting(schema):
        if options := [piece for source in sources for piece in PIECES[name](source)]:
            held["properties"][name] = choice(options)
    return held


def _quoting(schema: Schema) -> list[str]:
    fields = schema.get("properties")
    return [name for name in PIECES if isinstance(fields, dict) and name in fields]
