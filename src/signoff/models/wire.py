"""Between signoff's messages and pydantic-ai's."""

from pydantic_ai import messages as wire

from signoff.core.chat import Call, Message, Reply, Thought, Usage
from signoff.core.contract import as_text
from signoff.core.unicode import well_formed

ANSWER_TOOL = "final_answer"


def to_wire(message: Message) -> wire.ModelMessage:
    if message.role == "system":
        return wire.ModelRequest([wire.SystemPromptPart(message.text)])
    if message.answers:
        call = message.answers
        return wire.ModelRequest([wire.ToolReturnPart(call.name, message.text, call.id)])
    if message.role == "user":
        images = [
            wire.BinaryContent(i.data, media_type=i.media_type) for i in message.images.values()
        ]
        content: list[wire.UserContent] = [message.text, *images]
        return wire.ModelRequest([wire.UserPromptPart(content if images else message.text)])
    provider = message.provider
    parts: list[wire.ModelResponsePart] = [
        wire.ThinkingPart(t.text, id=t.id, signature=t.signature, provider_name=provider)
        for t in message.thoughts
    ]
    parts += [wire.TextPart(message.text)] if message.text else []
    parts += [
        wire.ToolCallPart(
            c.name, c.arguments, c.id, provider_name=provider, provider_details=c.details
        )
        for c in message.calls
    ]
    return wire.ModelResponse(parts, provider_name=provider)


def from_wire(response: wire.ModelResponse) -> Reply:
    calls = [
        Call(
            id=part.tool_call_id,
            name=part.tool_name,
            arguments=as_text(well_formed(part.args or "")),
            details=part.provider_details,
        )
        for part in response.tool_calls
    ]
    # An answer given beside other calls came before their results, so it is dropped.
    work = [call for call in calls if call.name != ANSWER_TOOL]
    thoughts = [
        Thought(text=well_formed(part.content), id=part.id, signature=part.signature)
        for part in response.parts
        if isinstance(part, wire.ThinkingPart) and work
    ]
    used = response.usage
    usage = Usage(
        # Cached tokens are part of the input, though some servers leave them out of its count.
        input=max(used.input_tokens, used.cache_read_tokens + used.cache_write_tokens),
        output=used.output_tokens,
        cache_read=used.cache_read_tokens,
        cache_write=used.cache_write_tokens,
    )
    return Reply(
        message=Message(
            role="assistant",
            text=calls[-1].arguments if calls and not work else well_formed(response.text or ""),
            calls=work,
            thoughts=thoughts,
            provider=response.provider_name,
        ),
        finish="length" if response.finish_reason == "length" else "stop",
        usage=usage if usage.input else None,
    )
