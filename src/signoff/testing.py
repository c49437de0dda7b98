"""A strict scripted model, for testing teams without a real one."""

from collections.abc import Callable, Iterable, Mapping
from inspect import isawaitable
from operator import length_hint
from typing import Any, Self

from pydantic import PrivateAttr

from signoff.core.chat import Call, Message, Reply, Request, Usage
from signoff.core.contract import as_text
from signoff.core.errors import clip
from signoff.core.schemas import Schema
from signoff.models.base import Connection, ModelError, byte_bound, text_bound
from signoff.models.model import Model
from signoff.models.pool import connect

__all__ = ["ScriptedModel", "call"]

Script = Iterable[Any] | Callable[[Request], Any]

_NO_REPLY = object()
_CHECKS = {
    "reread": "A value that is not in its quote goes to a second reader.",
    "search": "An empty cell or a list gets a second look. None, or from a small model "
    '"not stated", says that it found nothing.',
    "judge": "A judge checks a step's criteria, work with nothing to quote, and an image.",
    "accept": "A judge checks an answer that a model wrote, acceptance criteria, and a failed "
    "step that got another task.",
    "confirm": "A second reader checks a small model's value, or that of a worker with `confirm`.",
}
"""Why each check calls a model."""
_NOT_ASKED = {
    "work": "Code converts a value to its column's type, a retry repeats no tool call, and a "
    "model's own `failed` is not retried.",
    "plan": "A goal of one sentence goes to a team's only model worker with no plan.",
    "round": "There is no round when the goal had no plan, or all criteria have accepted work.",
    "judge": "A step's criteria are not judged where code has verified its work.",
    "accept": "A goal that went to one worker is judged once.",
    "confirm": "Only a model with `small`, or a worker with `confirm`, needs these.",
}
"""Why a reply may be left over."""


def call(name: str, /, **arguments: Any) -> Call:
    """A scripted tool call. A list of them is one reply."""
    return Call(id="", name=name, arguments=as_text(arguments))


class ScriptedModel(Model):
    """Replies from a script for each purpose: work, reread, search, confirm, plan, round, judge,
    accept, split, text or audit.

    A script is a list of replies, or a function from the request to a reply. A reply is text, data
    to send as JSON, or tool calls. A request that the script has no reply for stops the run. Used
    in a `with` block, the model raises AssertionError for that, and for replies left unused.
    """

    _script: "_Script" = PrivateAttr()

    def __init__(self, settings: dict[str, Any] | None = None, /, **scripts: Script) -> None:
        super().__init__(**{"name": "scripted", **(settings or {})})
        self._script = _Script(scripts)

    @property
    def requests(self) -> list[Request]:
        return self._script.requests

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None and (faults := self._script.faults()):
            raise AssertionError(" ".join(faults))


@connect.register
def _connect(model: ScriptedModel) -> Connection:
    return model._script


class _Script:
    def __init__(self, scripts: dict[str, Script]) -> None:
        for name, script in scripts.items():
            if isinstance(script, str | Mapping):
                raise TypeError(f"A script is a list of replies, or a function: {name}=[…]")
        self._scripts = {name: s if callable(s) else iter(s) for name, s in scripts.items()}
        self._unexpected: list[str] = []
        self.requests: list[Request] = []

    def faults(self) -> list[str]:
        unused = {name: length_hint(script) for name, script in self._scripts.items()}
        return self._unexpected + [
            f"Remove the last {left} of the {name} replies, which nothing asked for. "
            f"{_NOT_ASKED.get(name, '')}".strip()
            for name, left in unused.items()
            if left
        ]

    async def open(self) -> None:
        """There is nothing to open."""

    async def close(self) -> None:
        """There is nothing to close."""

    def input_bound(self, request: Request) -> int:
        return byte_bound(request)

    def price(self, usage: Usage) -> None:
        return None

    async def complete(self, request: Request, max_tokens: int) -> Reply:
        self.requests.append(request)
        said = await self._next(request)
        if isinstance(said, Reply):
            return said
        many = said if isinstance(said, list) else [said]
        calls = [one for one in many if isinstance(one, Call)]
        text = "" if calls else as_text(said)
        usage = Usage(input=text_bound(request) // 3, output=min(max_tokens, len(text) // 4 + 1))
        return Reply(message=Message(role="assistant", text=text, calls=calls), usage=usage)

    async def _next(self, request: Request) -> Any:
        script = self._scripts.get(request.purpose, iter(()))
        try:
            said = script(request) if callable(script) else next(script, _NO_REPLY)
            said = await said if isawaitable(said) else said
        except ModelError:
            raise
        except Exception as error:
            raise self._fault(f"The {request.purpose} script raised {error!r}.") from error
        if said is _NO_REPLY:
            raise self._fault(_how_to_add(request))
        return said

    def _fault(self, message: str) -> ModelError:
        self._unexpected.append(message)
        return ModelError(message, fatal=True)


def _how_to_add(request: Request) -> str:
    name, asked = request.purpose, clip(request.messages[-1].text)
    how = f"Add one to {name}=[…]."
    if name in _CHECKS and request.shape:
        how = f"{_CHECKS[name]} Add {name}=[{_outline(request.shape)}]."
    return f"The script has no {name} reply. {how} The request was: {asked}"


def _outline(shape: Schema) -> str:
    """The keys of a reply, as in {"answers": {"rent": …}}."""
    keys = [f'"{name}": {_outline(part)}' for name, part in shape.get("properties", {}).items()]
    return f"{{{', '.join(keys)}}}" if keys else "…"
