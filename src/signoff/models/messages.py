"""Between signoff's messages and pydantic-ai's."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from pydantic_ai import messages as wire

from signoff.core.chat import Call, Message, Reply, Usage, once_per_message
from signoff.core.contract import as_text
from signoff.core.encoding import well_formed
from signoff.core.errors import clip
from signoff.models.base import ModelError, RefusalError

ANSWER_TOOL = "final_answer"
TOO_EARLY = "This answer was not used, since it came before the results of your other calls."

_FINISHES = {
    "stop": "stop|stop_sequence|eos|eos_token|end|end_turn|completed?|finish|finished|done|normal|"
    "tool_calls?|tool_use|function_call|finish_reason_unspecified|unknown|null|",
    "length": r"(model_)?length|max_(\w+_)?tokens|model_context_window_exceeded",
    "content_filter": r"\w*(filter|safety|guardrail|prohibited|block|refus|toxic)\w*|sensitive|"
    "recitation|spii",
}
"""The reasons that pydantic-ai passes on without a meaning. With any other, a reply broke off."""


def to_wire(messages: Sequence[Message]) -> list[wire.ModelMessage]:
    sent: list[wire.ModelMessage] = []
    for place, message in enumerate(messages):
        if message.role == "system":
            sent.append(wire.ModelRequest([wire.SystemPromptPart(message.text)]))
        elif message.role == "user":
            sent.append(wire.ModelRequest([_prompt(message)]))
        elif message.role == "assistant":
            sent.append(turn := _turn(message))
            following = messages[place + 1 : place + 1 + len(message.calls)]
            results = (later for later in following if later.role == "tool")
            sent += [wire.ModelRequest([*_results(turn, results)])] if message.calls else []
    return sent


@once_per_message
def _turn(message: Message) -> wire.ModelResponse:
    return _as_it_came(message) if message.original else _rebuilt(message)


def _prompt(message: Message) -> wire.UserPromptPart:
    images = [wire.BinaryContent(i.data, media_type=i.media_type) for i in message.images.values()]
    return wire.UserPromptPart([message.text, *images] if images else message.text)


def _results(turn: wire.ModelResponse, results: Iterator[Message]) -> Iterator[wire.ToolReturnPart]:
    """Providers want one result for each call, all in one message and in the calls' order."""
    for call in turn.tool_calls:
        text = TOO_EARLY if call.tool_name == ANSWER_TOOL else next(results).text
        yield wire.ToolReturnPart(call.tool_name, text, call.tool_call_id)


def _as_it_came(message: Message) -> wire.ModelResponse:
    """Only a call that no provider would take back is changed: a repeated id, broken arguments."""
    (turn,) = wire.ModelMessagesTypeAdapter.validate_python([message.original])
    assert isinstance(turn, wire.ModelResponse), "only a response is kept"
    calls, parts = iter(message.calls), list(turn.parts)
    for place, part in enumerate(parts):
        if isinstance(part, wire.ToolCallPart) and part.tool_name != ANSWER_TOOL:
            call = next(calls)
            arguments: Any = part.args if isinstance(part.args, dict) else call.arguments
            parts[place] = replace(part, tool_call_id=call.id, args=arguments)
    return replace(turn, parts=parts)


def _rebuilt(message: Message) -> wire.ModelResponse:
    """A turn that signoff wrote, or that a ledger of format 1 holds."""
    provider = message.provider
    # OpenAI rejects reasoning with an id unless the next item has its own, which was not kept.
    parts: list[wire.ModelResponsePart] = [
        wire.ThinkingPart(t.text, id=t.id, signature=t.signature, provider_name=provider)
        for t in message.thoughts
        if not (t.id or "").startswith("rs_")
    ]
    parts += [wire.TextPart(message.text)] if message.text else []
    parts += [
        wire.ToolCallPart(
            c.name, c.arguments, c.id, provider_name=provider, provider_details=c.details
        )
        for c in message.calls
    ]
    return wire.ModelResponse(parts, provider_name=provider)


def from_wire(model: str, response: wire.ModelResponse, max_tokens: int) -> Reply:
    """Raises ModelError if the provider stopped the reply, however much of it there is."""
    details, usage = response.provider_details or {}, _usage(response)
    reason = str(details.get("finish_reason") or details.get("block_reason") or "refusal")
    finish = response.finish_reason or _finish(str(details.get("finish_reason") or ""))
    if finish == "content_filter":
        why = f": {clip(str(said), 300).rstrip('.')}" if (said := details.get("refusal")) else ""
        raise RefusalError(
            f"The model {model} refused, or its provider filtered the reply ({reason}){why}.",
            billed=bool(response.parts),
            usage=usage,
        )
    if finish == "error":
        said = f"The reply of {model} broke off ({details.get('finish_reason', 'error')})."
        raise ModelError(said, retryable=True, billed=True, usage=usage)
    stops_at_the_limit = "finish_reason" not in details and usage and usage.output >= max_tokens
    finish = "length" if finish == "length" or stops_at_the_limit else "stop"
    return Reply(message=_message(response), finish=finish, usage=usage)


def _finish(reason: str) -> str:
    known = (name for name, words in _FINISHES.items() if re.fullmatch(words, reason.lower()))
    return next(known, "error")


def _message(response: wire.ModelResponse) -> Message:
    calls = [
        Call(
            id=part.tool_call_id,
            name=part.tool_name,
            arguments=as_text(well_formed(part.args or "")),
        )
        for part in response.tool_calls
    ]
    # An answer given beside other calls came before their results, so it is dropped.
    work = [call for call in calls if call.name != ANSWER_TOOL]
    return Message(
        role="assistant",
        text=calls[-1].arguments if calls and not work else well_formed(response.text or ""),
        calls=work,
        provider=response.provider_name,
        original=_original(response) if work else None,
    )


def _original(response: wire.ModelResponse) -> dict[str, Any]:
    unused = {"__all__": {"usage", "duration", "request_timestamp"}}
    (turn,) = wire.ModelMessagesTypeAdapter.dump_python([response], exclude=unused)
    return {name: well_formed(value) for name, value in turn.items() if value is not None}


def _usage(response: wire.ModelResponse) -> Usage | None:
    used = response.usage
    cached = used.cache_read_tokens + used.cache_write_tokens
    usage = Usage(
        # Cached tokens are part of the input, though some servers leave them out of its count.
        input=used.input_tokens + (cached if cached > used.input_tokens else 0),
        output=used.output_tokens,
        cache_read=used.cache_read_tokens,
        cache_write=used.cache_write_tokens,
    )
    return usage if usage.input else None
