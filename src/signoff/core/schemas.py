"""Composing JSON Schemas. Nested `$defs` move to the top, where `$ref` looks for them."""

from collections.abc import Iterable
from typing import Any

Schema = dict[str, Any]

TEXT: Schema = {"type": "string"}
FLAG: Schema = {"type": "boolean"}
NULL: Schema = {"type": "null"}

_DEFINITIONS = ("$defs", "definitions")


def record_of(**properties: Schema) -> Schema:
    """An object with exactly these fields, in this order."""
    return {
        "type": "object",
        "properties": {name: _bare(schema) for name, schema in properties.items()},
        "required": list(properties),
        "additionalProperties": False,
        **_definitions(properties.values()),
    }


def one_of(*options: Schema) -> Schema:
    if len(options) == 1:
        return options[0]
    return {"anyOf": [_bare(option) for option in options], **_definitions(options)}


def list_of(item: Schema, least: int = 0, most: int | None = None) -> Schema:
    bounds = ({"minItems": least} if least else {}) | ({} if most is None else {"maxItems": most})
    return {"type": "array", "items": _bare(item), **bounds, **_definitions([item])}


def choice(values: Iterable[str]) -> Schema:
    return {"type": "string", "enum": list(dict.fromkeys(values))}


def shared(name: str, schema: Schema) -> Schema:
    """A reference to the schema, which is then spelt out only once however often it is used."""
    return {"$ref": f"#/$defs/{name}", "$defs": {name: schema}}


def _bare(schema: Schema) -> Schema:
    return {key: value for key, value in schema.items() if key not in (*_DEFINITIONS, "$schema")}


def _definitions(schemas: Iterable[Schema]) -> Schema:
    merged: Schema = {}
    for schema in schemas:
        for key in _DEFINITIONS:
            if schema.get(key):
                merged[key] = merged.get(key, {}) | schema[key]
    return merged


def without_null(schema: Any, root: Schema) -> Schema:
    """The schema of a value that is not null, with a `$ref` into `root` looked up."""
    if not isinstance(schema, dict):
        return {}
    rest = {key: value for key, value in schema.items() if key not in ("anyOf", "$ref")}
    options = [one for one in schema.get("anyOf", ()) if one != NULL]
    if len(options) == 1:
        return without_null(options[0], root) | rest
    if name := schema.get("$ref", "").rpartition("/")[2]:
        return (
            next((root[key][name] for key in _DEFINITIONS if name in root.get(key, ())), {}) | rest
        )
    if isinstance(types := schema.get("type"), list) and len(kinds := {*types} - {"null"}) == 1:
        return schema | {"type": kinds.pop()}
    return schema


def with_fields(schema: Schema, fields: dict[str, Schema]) -> Schema:
    """An object's schema, with these fields in place of its own."""
    kept = {key: schema[key] for key in ("description", *_DEFINITIONS) if key in schema}
    required = [name for name in schema.get("required", ()) if name in fields]
    return record_of(**fields) | kept | {"required": required}


def without_descriptions(schema: Any) -> Any:
    """For a reply's shape, where the prompt has said it all already."""
    if not isinstance(schema, dict):
        return schema
    bare = {key: value for key, value in schema.items() if key != "description"}
    for key in bare.keys() & {"properties", *_DEFINITIONS}:
        bare[key] = {name: without_descriptions(one) for name, one in bare[key].items()}
    for key in bare.keys() & {"anyOf", "oneOf"}:
        bare[key] = [*map(without_descriptions, bare[key])]
    return bare | ({"items": without_descriptions(bare["items"])} if "items" in bare else {})


def allows_null(schema: Any) -> bool:
    if not isinstance(schema, dict):
        return False
    return NULL in schema.get("anyOf", ()) or "null" in schema.get("type", ())
