"""A model call in signoff's own terms, so that no library's classes become the stored format."""

import weakref
from collections.abc import Callable
from functools import wraps
from typing import Any, Literal, TypeVar

from pydantic import Field

from signoff.core.contract import Image, Record
from signoff.core.schemas import Schema

T = TypeVar("T")


class Call(Record):
    """A tool call as the model wrote it. The arguments are not yet known to be JSON."""

    id: str
    name: str
    arguments: str
    details: dict[str, Any] | None = None
    """Only in ledgers of format 1: what the provider wants sent back with the call."""


class Thought(Record):
    """Only in ledgers of format 1: reasoning that goes back with the calls that followed it."""

    text: str
    id: str | None = None
    signature: str | None = None


class Usage(Record):
    input: int
    output: int
    cache_read: int = 0
    cache_write: int = 0


class Turn(Record):
    """What a model reported for the call in which it wrote a message."""

    model: str
    input: int | None
    output: int
    reply: str = ""
    """The hash of the stored reply."""


class Message(Record):
    role: Literal["system", "user", "assistant", "tool"]
    text: str = ""
    images: dict[str, Image] = Field(default_factory=dict)
    """By the ids of their items."""
    calls: list[Call] = Field(default_factory=list)
    thoughts: list[Thought] = Field(default_factory=list)
    provider: str | None = None
    """Set if a model on a server wrote it."""
    answers: Call | None = None
    """The call whose result a tool message holds."""
    original: dict[str, Any] | None = None
    """A turn with calls, as its provider gave it. Only the connection looks inside."""
    turn: Turn | None = None

    @property
    def thinking_tokens(self) -> int:
        """The most that its thinking costs when it is sent back, however short that looks."""
        return self.turn.output if self.turn and (self.original or self.thoughts) else 0


def once_per_message(function: Callable[[Message], T]) -> Callable[[Message], T]:
    """Keep each result for as long as its message lives. A tool loop sends it in every turn.

    A `cached_property` would not do, since `model_copy` passes its value on to a changed copy.
    """
    known: dict[int, T] = {}

    @wraps(function)
    def cached(message: Message) -> T:
        if (key := id(message)) not in known:
            known[key] = function(message)
            weakref.finalize(message, known.pop, key, None)
        return known[key]

    return cached


class Signature(Record):
    """A tool as a model sees it."""

    name: str
    description: str
    parameters: Schema


class Request(Record):
    purpose: str
    """What the call is for, in one word: work, plan, round, judge, accept, …"""
    messages: list[Message]
    shape: Schema | None = None
    """The JSON Schema of the answer, or None for plain text."""
    tools: list[Signature] = Field(default_factory=list)
    listed: list[Signature] = Field(default_factory=list)
    """Where a schema holds the model to `tools`, the prompt lists these instead. A small model's
    tools change from turn to turn, and a change in the prompt would void its cache."""
    must_call: bool = False
    """There is nothing yet to answer from, so a schema-constrained model is offered only tools."""
    redraft: bool = False
    """An earlier reply was refused, so a model that would repeat it word for word should not."""
    continues: bool = False
    """The reply is the rest of one that was cut off, so it cannot be held to the shape."""

    @property
    def images(self) -> list[str]:
        return [name for message in self.messages for name in message.images]


class Reply(Record):
    message: Message = Message(role="assistant")
    finish: Literal["stop", "length", "overflow"] = "stop"
    """`length`: the output was cut off. `overflow`: the model did not get the whole request."""
    usage: Usage | None = None
    confidence: float | None = None
    """How sure a local model was that it should answer at all: 1 - P("not stated")."""


def system(text: str) -> Message:
    return Message(role="system", text=text)


def user(text: str) -> Message:
    return Message(role="user", text=text)
