"""Columns that a user asks for, as in `--field rent:number`."""

import re
from collections.abc import Sequence

from signoff.core.errors import UsageError, clip, suggest
from signoff.core.schemas import FLAG, TEXT, Schema, choice, one_of, record_of

MOST_FIELDS = 200
LONGEST_NAME = 100

# Only keywords that providers' strict modes and the embedded model's grammar both take.
_TYPES: dict[str, Schema] = {
    "text": TEXT,
    "number": {"type": "number"},
    "integer": {"type": "integer"},
    "date": {"type": "string", "format": "date"},
    "boolean": FLAG,
}
_SYNONYMS = {
    "string": "text",
    "str": "text",
    "float": "number",
    "int": "integer",
    "bool": "boolean",
}
_CHOICE = re.compile(r"choice\s*(?:=(.*))?", re.IGNORECASE)


def columns(fields: Sequence[str]) -> Schema:
    """The type of a result with these columns, each of which may be null."""
    if isinstance(fields, str):
        raise UsageError(f"Give the fields as a list: fields=[{fields!r}].")
    if len(fields) > MOST_FIELDS:
        raise UsageError(f"--field is given {len(fields):,} times. The most is {MOST_FIELDS}.")
    found: dict[str, Schema] = {}
    for field in fields:
        try:
            name, _, kind = (part.strip() for part in " ".join(field.split()).partition(":"))
            _check_name(name, taken=list(found))
            found[name] = one_of(_type(kind or "text"), {"type": "null"})
        except ValueError as error:
            raise UsageError(f"--field {clip(field, 80)!r}: {error}") from None
    hint = "Give null for a field that the document does not state."
    if any(schema["anyOf"][0] == _TYPES["date"] for schema in found.values()):
        hint += " Write dates as YYYY-MM-DD."
    return record_of(**found) | {"description": hint}


def _check_name(name: str, taken: list[str]) -> None:
    if not name:
        raise ValueError("it has no name. Write NAME or NAME:TYPE, as in rent:number.")
    if len(name) > LONGEST_NAME or not name.isprintable():
        raise ValueError(f"a name is at most {LONGEST_NAME} printable characters.")
    if "=" in name:
        raise ValueError("a colon goes before the type, as in rent:number.")
    if name.casefold() in map(str.casefold, taken):
        raise ValueError(f"there is already a field {name!r}. Give each its own name.")


def _type(kind: str) -> Schema:
    if listed := _CHOICE.fullmatch(kind):
        options = [option for one in (listed[1] or "").split(",") if (option := one.strip())]
        if len(set(options)) < 2 or not kind.isprintable():
            raise ValueError("list two options or more, as in use:choice=shop,office.")
        return choice(options)
    word = _SYNONYMS.get(kind.casefold(), kind.casefold())
    if word in _TYPES:
        return _TYPES[word]
    if ":" in word:
        raise ValueError("it has more than one colon. Give each field its own --field.")
    known = [*_TYPES, "choice=A,B"]
    raise ValueError(f"there is no type {clip(kind, 40)!r}. {suggest(word, known)}")
