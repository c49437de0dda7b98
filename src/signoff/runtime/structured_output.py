"""Getting a usable answer from a model: parse the reply, say what was wrong with it, ask again."""

from collections.abc import Callable
from itertools import count
from typing import Any, Generic, TypedDict, TypeVar

from pydantic import BaseModel

from signoff.core.chat import Message, Reply, Request, system, user
from signoff.core.errors import describe
from signoff.core.schemas import Schema
from signoff.core.tasks import step_id
from signoff.models.json_replies import last_object, without_reasoning
from signoff.models.model import Model
from signoff.runtime.corrections import key_for_prompt
from signoff.runtime.frame import Frame
from signoff.runtime.model_calls import complete
from signoff.runtime.signals import Suspended

T = TypeVar("T")


M = TypeVar("M", bound=BaseModel)

TRIES = 3


class WindowOverflowError(Exception):
    """The request does not fit the model's window, and its caller can ask in parts."""


class ThinkOptions(TypedDict, Generic[M], total=False):
    """The keyword arguments of `Context.think`."""

    instructions: str
    check: Callable[[M], None] | None
    """If it raises ValueError, the model is told why and asked again."""
    shape: Schema | None
    """A stricter schema than the answer's own."""
    shorter: str | None
    """The prompt to use if the first does not fit the model's window."""


async def ask_model(
    frame: Frame, key: str, prompt: str, answer: type[M] | None, options: ThinkOptions[M]
) -> M | str:
    """Carry out `Context.think`."""
    instructions, shorter = options.get("instructions"), options.get("shorter")

    def request(text: str) -> Request:
        return Request(
            purpose=answer.__name__.lower() if answer else "text",
            messages=[*([system(instructions)] if instructions else []), user(text)],
            shape=(options.get("shape") or answer.model_json_schema()) if answer else None,
        )

    def parse(reply: Any) -> M | str:
        if answer is None:
            return str(reply)
        value = answer.model_validate(reply)
        if check := options.get("check"):
            check(value)
        return value

    smaller = request(shorter) if shorter and shorter != prompt else None
    # How a built-in topology's model steered still holds after a correction. Its prose may not.
    if frame.bound_team.team.traits.is_users or answer is None:
        key = key_for_prompt(frame, key, request(prompt))
    return await think(frame, key, request(prompt), parse, frame.bound_team.model, smaller)


async def think(
    frame: Frame,
    key: str,
    request: Request,
    parse: Callable[[Any], T],
    model: Model,
    shorter: Request | None = None,
    *,
    may_split: bool = False,
) -> T:
    """Ask until `parse` accepts a reply. After TRIES failures, suspend the step.

    Replayed replies do not count as failures, so a resume gets new tries, perhaps with a better
    model. With `may_split`, a request that is too long raises WindowOverflowError.
    """
    requests, corrections, failures = [request, *filter(None, [shorter])], list[Message](), 0
    for number in count(1):
        name = key if number == 1 else f"{key}.{number}"
        known = frame.state.steps.get(step_id(frame.id, name))
        fresh = not (known and known.finished)
        asked = requests[0].model_copy(update={"messages": [*requests[0].messages, *corrections]})
        reply = await complete(frame, name, asked, model)
        if reply.finish == "overflow":
            if may_split and not corrections:
                raise WindowOverflowError
            problem = "the request does not fit its context window"
            failures += fresh * (1 if corrections or requests[1:] else TRIES)
            requests, corrections = requests if corrections else requests[-1:], []
        else:
            try:
                return parse(content(reply, structured=request.shape is not None))
            except ValueError as error:
                problem, corrections = fault(error), correction(reply, error)
                failures += fresh
        if failures >= TRIES:
            break
    raise Suspended(
        "error",
        f"The model {model.name} gave no usable {request.purpose} reply: {problem}. "
        "Resume to ask again, or resume with another --model.",
        "unusable_reply",
    )


def content(reply: Reply, *, structured: bool = True) -> Any:
    """The reply's JSON object or text. Raises a ValueError that says what is wrong."""
    if reply.finish == "length":
        raise ValueError("it was cut off at the model's max_tokens")
    if not (text := without_reasoning(reply.message.text)):
        raise ValueError("it is empty")
    if not structured:
        return text
    if (found := last_object(text)) is None:
        raise ValueError("it holds no JSON object with the answer")
    return found


def correction(reply: Reply, error: ValueError) -> list[Message]:
    return [
        Message(role="assistant", text=reply.message.text[:2000].strip() or "(nothing)"),
        user(f"That reply cannot be used: {fault(error)}. Reply again, as you were asked to."),
    ]


def fault(error: ValueError) -> str:
    return describe(error).removeprefix("ValueError: ").rstrip(".")
