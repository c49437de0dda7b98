"""A flow's question to its team's model."""

from collections.abc import Callable
from typing import Any, Generic, TypedDict, TypeVar

from pydantic import BaseModel

from signoff.core.chat import Request, system, user
from signoff.core.schemas import Schema
from signoff.runtime import thinking
from signoff.runtime.frame import Frame

M = TypeVar("M", bound=BaseModel)


class Manner(TypedDict, Generic[M], total=False):
    """The keyword arguments of `Context.think`."""

    instructions: str
    check: Callable[[M], None] | None
    """If it raises ValueError, the model is told why and asked again."""
    shape: Schema | None
    """A stricter schema than the answer's own."""
    shorter: str | None
    """The prompt to use if the first does not fit the model's window."""


async def consult(
    frame: Frame, key: str, prompt: str, answer: type[M] | None, manner: Manner[M]
) -> M | str:
    instructions, shorter = manner.get("instructions"), manner.get("shorter")

    def request(text: str) -> Request:
        return Request(
            purpose=answer.__name__.lower() if answer else "text",
            messages=[*([system(instructions)] if instructions else []), user(text)],
            shape=(manner.get("shape") or answer.model_json_schema()) if answer else None,
        )

    def parse(reply: Any) -> M | str:
        if answer is None:
            return str(reply)
        value = answer.model_validate(reply)
        if check := manner.get("check"):
            check(value)
        return value

    smaller = request(shorter) if shorter and shorter != prompt else None
    return await thinking.think(frame, key, request(prompt), parse, frame.crew.model, smaller)
