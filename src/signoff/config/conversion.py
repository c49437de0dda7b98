"""Converting what a model wrote, such as "$2,400", to the type that was asked for."""

from typing import Any

from signoff.core.schemas import Schema, allows_null, without_null
from signoff.values import as_date, as_number, same

_NOTHING = ("", "null", "not stated")


def converted(value: Any, schema: Schema) -> Any:
    """Text that could mean two things, or that has other words in it, is left as it is.

    So "01/02/2027" and "2 years" still fail their types, and the model is asked again.
    """
    return _converted(value, schema, schema)


def _converted(value: Any, given: Any, root: Schema) -> Any:
    schema = without_null(given, root)
    if isinstance(value, dict):
        parts = schema.get("properties", {})
        return {
            key: _converted(one, parts[key], root) if key in parts else one
            for key, one in value.items()
        }
    if isinstance(value, list) and "items" in schema and "prefixItems" not in schema:
        return [_converted(one, schema["items"], root) for one in value]
    if type(value) is int and schema.get("type") == "string":
        return str(value)
    if not isinstance(value, str) or value in schema.get("enum", ()):
        return value
    if (found := _read(value, schema)) is not None:
        return found
    return None if value.strip(" .").casefold() in _NOTHING and allows_null(given) else value


def _read(text: str, schema: Schema) -> Any:
    meanings: list[Any]
    match schema:
        case {"enum": options}:
            word = text.strip().casefold()
            meanings = [one for one in options if str(one).casefold() == word]
            return meanings[0] if len(meanings) == 1 else None
        case {"type": "string", "format": "date"}:
            meanings = [as_date(text)]
        case {"type": "number" | "integer"}:
            meanings = [as_number(text)]
        case {"type": "boolean"}:
            meanings = [True, False]
        case _:
            return None
    return next((one for one in meanings if one is not None and same(one, text)), None)
