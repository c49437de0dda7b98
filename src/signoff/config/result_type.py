"""The type of a worker's result: a pydantic model, a JSON Schema, or columns from `--field`."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ValidationInfo, WithJsonSchema

from signoff.config.references import resolve
from signoff.core.encoding import encode
from signoff.core.errors import UsageError, clip, suggest
from signoff.core.schemas import FLAG, TEXT, Schema, choice, one_of, record_of

Typed = type[BaseModel] | Schema


def schema_of(typed: Typed) -> Schema:
    return typed if isinstance(typed, dict) else _model_schema(typed)


@lru_cache
def _model_schema(model: type[BaseModel]) -> Schema:
    return model.model_json_schema()


def conform(typed: Typed, value: Any) -> Any:
    """The value as the type has it, or ValueError with the field that is wrong."""
    if not isinstance(typed, dict):
        return typed.model_validate_json(encode(value))
    from jsonschema import Draft202012Validator as Validator
    from jsonschema.exceptions import best_match
    from referencing import Registry

    # An empty registry, or a remote $ref would be fetched.
    validator = Validator(typed, format_checker=Validator.FORMAT_CHECKER, registry=Registry())
    if fault := best_match(validator.iter_errors(value)):
        raise ValueError(
            f"{'.'.join(map(str, fault.absolute_path)) or 'result'}: {clip(fault.message)}"
        )
    return value


def _declared(value: Any, info: ValidationInfo) -> Any:
    typed = resolve(value, info)
    if isinstance(typed, type) and issubclass(typed, BaseModel):
        return typed
    if not isinstance(typed, dict):
        raise ValueError("give a pydantic model or a JSON Schema")
    from jsonschema import Draft202012Validator, SchemaError

    try:
        Draft202012Validator.check_schema(typed)
    except SchemaError as error:
        raise ValueError(f"this is not a JSON Schema: {clip(error.message)}") from None
    return typed


ResultType = Annotated[
    Typed, BeforeValidator(_declared), WithJsonSchema({"type": ["string", "object"]})
]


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
