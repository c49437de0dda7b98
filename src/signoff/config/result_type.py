"""The type of a worker's result: a pydantic model or a JSON Schema."""

from functools import lru_cache
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ValidationInfo, WithJsonSchema

from signoff.config.references import resolve
from signoff.core.encoding import encode
from signoff.core.errors import clip
from signoff.core.schemas import Schema

Typed = type[BaseModel] | Schema


def schema_of(typed: Typed) -> Schema:
    return typed if isinstance(typed, dict) else _model_schema(typed)


@lru_cache
def _model_schema(model: type[BaseModel]) -> Schema:
    return model.model_json_schema()


def conform(typed: Typed, value: Any, whole: str = "result") -> Any:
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
            f"{'.'.join(map(str, fault.absolute_path)) or whole}: {clip(fault.message)}"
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
