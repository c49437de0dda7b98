"""A Python function that a model worker or a flow may call."""

import inspect
from collections.abc import Callable
from functools import cached_property
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, create_model

from signoff.core.chat import Signature
from signoff.core.contract import Record
from signoff.core.labels import Effects, Label, Labels, declared
from signoff.roster.references import Function, name_of

KEY_PARAMETER = "idempotency_key"


class Excerpt(str):
    """A tool's result that lacks some of what it read, such as an image or a scanned page."""

    __slots__ = ()


class Tool(Record):
    """A function, with what it may do. Its name, docstring and annotations describe it."""

    python: Function
    effects: Effects = "unsafe"
    labels: list[Label] = Field(default_factory=list)
    approval: bool = False
    """A person approves each call, with its exact arguments."""
    probe: Function | None = None
    """Takes the same arguments, and returns False if the call was never applied."""

    @property
    def name(self) -> str:
        return name_of(self.python)

    @property
    def all_labels(self) -> Labels:
        return declared(self.labels, self.effects)

    @property
    def in_workspace(self) -> bool:
        return False

    @property
    def accumulates(self) -> bool:
        return False

    @property
    def is_unlabelled(self) -> bool:
        return "labels" not in self.model_fields_set

    def grants(self, other: object) -> bool:
        return isinstance(other, Tool) and other.python == self.python

    def target(self, arguments: dict[str, Any], worker: str) -> str:
        """Where this worker's call sends its arguments, in words that an approval can cover."""
        return f"the tool {self.name}" + f" of {worker}" * bool(worker)

    def parse(self, arguments: Any) -> dict[str, Any]:
        """Raises ValueError with the argument that is wrong."""
        return dict(self.arguments.model_validate(arguments))

    @cached_property
    def arguments(self) -> type[BaseModel]:
        parameters = inspect.signature(self.python, eval_str=True).parameters.values()
        fields: dict[str, Any] = {
            p.name: (
                Any if p.annotation is p.empty else p.annotation,
                ... if p.default is p.empty else p.default,
            )
            for p in parameters
            if p.name != KEY_PARAMETER and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
        }
        return create_model(self.name, __config__=ConfigDict(extra="forbid"), **fields)

    @cached_property
    def signature(self) -> Signature:
        return self._describe()

    def _describe(self) -> Signature:
        parameters = self.arguments.model_json_schema()
        for schema in (parameters, *parameters["properties"].values()):
            schema.pop("title", None)
        description = inspect.getdoc(self.python) or ""
        return Signature(name=self.name, description=description, parameters=parameters)


def keyed(function: Callable[..., Any], arguments: dict[str, Any], key: str) -> dict[str, Any]:
    """The arguments, with the idempotency key if the function asks for one."""
    wants_key = KEY_PARAMETER in inspect.signature(function).parameters
    return {**arguments, KEY_PARAMETER: key} if wants_key else arguments
