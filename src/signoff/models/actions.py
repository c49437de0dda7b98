"""Tool use for models that have none: the next action is one JSON object.

A request with tools is rewritten as one without, and an action is read back as a tool call,
so nothing above this layer knows which way a model works.
"""

from signoff.core.chat import Call, Message, Reply, Request, Signature, system, user
from signoff.core.contract import as_text
from signoff.core.schemas import Schema, one_of, record_of
from signoff.models.replies import last_objects

TOOLS = """\
You have these tools:
{tools}
To use one, reply with only {{"tool": "<name>", "arguments": {{...}}}}."""


def flatten(request: Request) -> Request:
    """The request as alternating user and assistant turns, which any chat template takes."""
    shape = request.shape
    messages = [_as_text(message) for message in request.messages]
    if request.tools:
        lines = "\n".join(_describe(tool) for tool in request.tools)
        messages.insert(1, system(TOOLS.format(tools=lines)))
        answers = [shape] if shape and not request.must_call else []
        shape = one_of(*map(_action, request.tools), *answers)
    return request.model_copy(
        update={"messages": _merged(messages), "shape": shape, "tools": [], "must_call": False}
    )


def with_calls(request: Request, reply: Reply) -> Reply:
    """An answer given beside actions came before their results, so it is dropped."""
    calls = [
        Call(id="", name=action["tool"], arguments=as_text(action.get("arguments") or {}))
        for action in (last_objects(reply.message.text) if request.tools else ())
        if isinstance(action.get("tool"), str)
    ]
    message = Message(role="assistant", calls=calls) if calls else reply.message
    return reply.model_copy(update={"message": message})


def _describe(tool: Signature) -> str:
    return f"- {tool.name}: {tool.description} Arguments: {as_text(tool.parameters['properties'])}"


def _action(tool: Signature) -> Schema:
    return record_of(tool={"enum": [tool.name]}, arguments=tool.parameters)


def _as_text(message: Message) -> Message:
    if message.role == "user":
        return message
    if message.role == "tool":
        return user(message.text)
    actions = [f'{{"tool": "{c.name}", "arguments": {c.arguments or "{}"}}}' for c in message.calls]
    return Message(role=message.role, text="\n".join(actions) or message.text)


def _merged(messages: list[Message]) -> list[Message]:
    merged: list[Message] = []
    for message in messages:
        if merged and merged[-1].role == message.role:
            last = merged.pop()
            text, images = f"{last.text}\n\n{message.text}", last.images | message.images
            message = Message(role=message.role, text=text, images=images)
        merged.append(message)
    return merged
