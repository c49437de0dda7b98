"""Columns that a user asks for, as in `--field rent:number`."""

from collections.abc import Sequence

from signoff.core.schemas import TEXT, Schema, record_of


def columns(fields: Sequence[str]) -> Schema:
    """The type of a result with these columns."""
    return record_of(**dict.fromkeys(fields, TEXT))
