"""What events are made of. A large run has a million of them, so they are not pydantic models."""

import re
from typing import Any

import msgspec
from pydantic import BaseModel
from pydantic_core import CoreSchema, core_schema


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=.)([A-Z])", r"_\1", name).lower()


class Fact(
    msgspec.Struct,
    frozen=True,
    forbid_unknown_fields=True,
    omit_defaults=True,
    tag_field="type",
    tag=_snake_case,
    gc=False,
):
    """Its fields are checked when it is parsed, and not when it is made."""

    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> CoreSchema:
        """So that a pydantic model may hold one."""
        return core_schema.no_info_plain_validator_function(
            lambda value: msgspec.convert(value, cls, dec_hook=load_model),
            serialization=core_schema.plain_serializer_function_ser_schema(
                lambda fact: msgspec.to_builtins(fact, enc_hook=dump_model)
            ),
        )


def dump_model(value: object) -> Any:
    """A fact may hold a pydantic model too, or a flow's own kind of text."""
    if isinstance(value, str):
        return str(value)
    if not isinstance(value, BaseModel):
        raise TypeError(f"a {type(value).__name__} cannot be written to the ledger")
    return value.model_dump(mode="json", exclude_defaults=True)


def load_model(kind: type[BaseModel], value: Any) -> BaseModel:
    return kind.model_validate(value)
