"""The embedded model, run in this process by mistralrs."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING

from signoff.core.chat import Message, Reply, Request, Signature, Usage
from signoff.core.errors import UsageError, clip, describe, lacks_extra
from signoff.models import actions
from signoff.models.base import FRAMING_TOKENS, OVERFLOW, ModelError
from signoff.models.threads import in_thread

if TYPE_CHECKING:
    from mistralrs import ChatCompletionRequest

# Left to itself, a small model spends its few tokens a second on blank lines.
_COMPACT = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}

REDRAFT_TEMPERATURE = 0.7


class Local:
    def __init__(self, repo: str, temperature: float | None) -> None:
        self._repo, self._temperature = repo, temperature

    async def open(self) -> None:
        if not (find_spec("mistralrs") and find_spec("huggingface_hub")):
            raise UsageError(
                f"The embedded model {lacks_extra('local')} Or name another model with --model."
            )
        from signoff.models import engine

        try:
            self._engine = await in_thread(lambda: engine.loaded(self._repo))
        except Exception as error:
            raise UsageError(f"Cannot load local:{self._repo}: {clip(describe(error))}") from error

    async def close(self) -> None:
        """The weights stay loaded, for the next run of this process."""

    def input_bound(self, request: Request) -> int:
        """Blocks while the model is busy."""
        texts = [message["content"] for message in _messages(_simplified(request))]
        with self._explaining():
            # The chat template may add a system message of its own.
            return self._engine.count(texts) + FRAMING_TOKENS * (len(texts) + 2)

    def price(self, usage: Usage) -> float:
        return 0.0

    async def complete(self, request: Request, max_tokens: int) -> Reply:
        bound, window = await in_thread(lambda: self.input_bound(request)), self._engine.window
        if window and bound + min(max_tokens, window // 2) > window:
            return OVERFLOW
        abandoned = threading.Event()
        try:
            with self._explaining():
                asked = self._asked(_simplified(request), max_tokens)
                response = await in_thread(lambda: self._engine.complete(asked, abandoned))
        finally:
            abandoned.set()
        choice, used = response.choices[0], response.usage
        reply = Reply(
            message=Message(role="assistant", text=choice.message.content or ""),
            finish="length" if choice.finish_reason == "length" else "stop",
            usage=Usage(input=used.prompt_tokens, output=used.completion_tokens),
        )
        return actions.with_calls(request, reply)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise ModelError(f"The model local:{self._repo} failed: {describe(error)}") from error

    def _asked(self, request: Request, max_tokens: int) -> "ChatCompletionRequest":
        from mistralrs import ChatCompletionRequest

        shape = request.shape and json.dumps({**request.shape, "x-guidance": _COMPACT})
        usual = REDRAFT_TEMPERATURE if request.redraft else 0.0
        return ChatCompletionRequest(
            messages=_messages(request),
            model="default",
            max_tokens=max_tokens,
            temperature=usual if self._temperature is None else self._temperature,
            enable_thinking=False,
            grammar=shape or None,
            grammar_type="json_schema" if shape else None,
        )


def _simplified(request: Request) -> Request:
    """A small model fills every argument that it is shown, so it is shown none that is optional."""

    def bare(tool: Signature) -> Signature:
        needed = tool.parameters.get("required", [])
        known = tool.parameters.get("properties", {})
        kept = {"properties": {name: known[name] for name in known if name in needed}}
        return tool.model_copy(update={"parameters": tool.parameters | kept})

    return actions.flatten(request.model_copy(update={"tools": [*map(bare, request.tools)]}))


def _messages(request: Request) -> list[dict[str, str]]:
    # A document that spells out a marker such as <|im_end|> must not end its turn.
    return [
        {"role": message.role, "content": message.text.replace("<|", "<\u200b|")}
        for message in request.messages
    ]
