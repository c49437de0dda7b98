"""Quotes inside a typed result, so that each of many findings carries its own evidence."""

from collections.abc import Iterator
from typing import Any

from signoff.core.schemas import Schema

QUOTE_FIELDS = ("quote", "quoted_line")
"""A field with one of these names is evidence."""


def quotes_in(result: Any) -> Iterator[str]:
    if isinstance(result, dict):
        for key, value in result.items():
            is_quote = key in QUOTE_FIELDS and isinstance(value, str)
            yield from [value] if is_quote else quotes_in(value)
    elif isinstance(result, list):
        for value in result:
            yield from quotes_in(value)


def has_quotes(schema: Any) -> bool:
    if isinstance(schema, dict):
        return bool(quote_fields(schema)) or any(map(has_quotes, schema.values()))
    return isinstance(schema, list) and any(map(has_quotes, schema))


def quote_fields(schema: Schema) -> list[str]:
    fields = schema.get("properties")
    return [name for name in QUOTE_FIELDS if isinstance(fields, dict) and name in fields]
