"""A model call as a recorded step: reserve its budget, retry it, then try each fallback model."""

import asyncio
import random
from collections.abc import Callable, Sequence
from functools import cache, partial

from signoff.core.budget import Spend, forfeit
from signoff.core.chat import Message, Reply, Request, Turn, Usage
from signoff.core.encoding import encode
from signoff.core.errors import UsageError, listed
from signoff.core.events import Hash, StepFinished, StepStarted
from signoff.core.stored import Values
from signoff.models.base import ImagesUnsupportedError, ModelError, RefusalError, Resend
from signoff.models.model import Model
from signoff.models.model_call import ModelCall
from signoff.models.pool import PooledModel
from signoff.runtime import gate, steps
from signoff.runtime.frame import Frame
from signoff.runtime.signals import Refused, RunSuspended, Signal, Suspended
from signoff.store.secrets import Secrets

FIRST_BACKOFF = 0.5
LONGEST_BACKOFF = 30
LONGEST_WAIT = 300
"""Seconds. If a server asks for a longer wait, the run stops and can be resumed."""
MOST_TURNED_AWAY = 30
"""How often a busy server may turn one call away, while it serves others, with no retry counted."""


async def complete(frame: Frame, key: str, request: Request, model: Model) -> Reply:
    if frame.run.stand_in:
        return frame.run.stand_in(request, model)
    step = frame.step(key)
    frame.called_model = True
    outcome = steps.recorded(frame, step, "model", request.purpose)
    outcome = outcome or await _with_fallbacks(frame, step, request, model)
    reply = Reply.model_validate(frame.journal.load(outcome.value))
    name, usage = frame.state.steps[step].started.model, reply.usage
    # What follows is done here and not in the pool, so that a replayed step does it too.
    if reply.finish == "overflow" and usage:
        frame.run.models.cuts[name].add(usage.input)
    if not (reply.message.calls and reply.message.provider and outcome.spent):
        return reply
    output = usage.output if usage else outcome.spent.tokens
    counted = usage.input if usage else None
    turn = Turn(model=name or "", input=counted, output=output, reply=outcome.value)
    return reply.model_copy(update={"message": reply.message.model_copy(update={"turn": turn})})


async def _with_fallbacks(frame: Frame, step: str, request: Request, model: Model) -> StepFinished:
    errors: list[Exception] = []
    all_down = True
    for candidate in model.chain():
        pooled = None
        try:
            if request.images and candidate.is_local:
                raise ImagesUnsupportedError(f"The model {candidate.name} reads only text.")
            pooled = await frame.run.models.to(candidate)
            if any(cap.usd is not None for _, cap in gate.caps(frame)):
                pooled.require_price()
            return await _with_retries(frame, step, request, pooled)
        except UsageError as error:
            errors.append(error)
        except ModelError as error:
            errors.append(error)
            all_down &= bool(pooled and pooled.down)
    raise _no_reply(frame, request, errors, all_down=all_down)


def _no_reply(frame: Frame, request: Request, errors: list[Exception], *, all_down: bool) -> Signal:
    """Where a retry would fail in the same way, this task ends and the rest of the run goes on."""
    said = " ".join(map(str, errors))
    if all(isinstance(error, ImagesUnsupportedError) for error in errors):
        fix = "Use a model that takes images, or export the text."
        why = f"No model took the image {listed(request.images)}. {fix} {said}"
        return Refused("error", why, "images_unsupported")
    if all(isinstance(error, ImagesUnsupportedError | RefusalError) for error in errors):
        if frame.opened:
            return Refused("error", said, "model_refused")
        return Suspended("error", f"{said} Resume with another --model.", "model_refused")
    why = f"{said} Resume once that is fixed."
    return (RunSuspended if all_down else Suspended)("error", why, "outage")


async def _with_retries(
    frame: Frame, step: str, request: Request, pooled: PooledModel
) -> StepFinished:
    request, restore = _without_keys(request, frame.journal.secrets.keys)
    call, pace = ModelCall(pooled, request), pooled.pace
    retry, turned_away, served = 0, 0, pace.served
    while True:
        try:
            async with pace.turn():
                if pooled.down:
                    raise pooled.down
                outcome = await _once(frame, step, call, restore)
        except Resend:
            continue
        except ModelError as error:
            serves_others = error.busy and (pace.active or pace.served > served)
            is_free = bool(serves_others) and turned_away < MOST_TURNED_AWAY
            wait = error.retry_after or _backoff(retry)
            give_up = not error.retryable or wait > min(LONGEST_WAIT, _seconds_left(frame))
            if pooled.down or give_up or (retry >= _retries(pooled, error) and not is_free):
                pooled.record_failure(error)
                raise
            retry, turned_away, served = retry + (not is_free), turned_away + is_free, pace.served
            pace.pause(error.retry_after or 0)
            await asyncio.sleep(wait)
        else:
            pooled.record_success()
            return outcome


def _backoff(retry: int) -> float:
    return min(LONGEST_BACKOFF, FIRST_BACKOFF * 2.0**retry) * random.uniform(0.75, 1.25)


def _retries(pooled: PooledModel, error: ModelError) -> int:
    """Twice the default outlasts a limit per minute, at a server that does not say how long."""
    may_refill = error.rate_limited and pooled.pace.served and not error.retry_after
    return pooled.model.retries * (2 if may_refill else 1)


def _seconds_left(frame: Frame) -> float:
    cap = frame.state.budget.seconds
    return float("inf") if cap is None else cap - frame.state.seconds


async def _once(
    frame: Frame, step: str, call: ModelCall, restore: Callable[[Reply], Reply]
) -> StepFinished:
    pooled = call.pooled
    bound = await pooled.input_bound(call.request)

    async def admitted() -> StepStarted:
        reserved = await _reserve(frame, call, bound)
        return StepStarted(
            step=step,
            task=frame.task,
            kind="model",
            name=call.request.purpose,
            model=pooled.model.name,
            request=put_messages(frame, call.request.messages, is_loop=bool(call.request.tools)),
            reserved=reserved,
        )

    async with steps.OpenStep(frame, step, admitted) as intent:
        assert intent.reserved, "every model call has a reservation"
        longest = intent.reserved.tokens - bound
        try:
            reply = restore(await call.send(longest))
        except ModelError as error:
            spent = forfeit(intent.reserved) if error.billed else None
            steps.interrupt(
                frame, step, error, _cost(pooled, error.usage) if error.usage else spent
            )
            raise
        except asyncio.CancelledError as error:
            if not call.was_sent:
                steps.interrupt(frame, step, error)
            raise
        usage = reply.usage or _estimate(reply, bound, longest)
        spent = _cost(pooled, usage, estimated=reply.usage is None)
        return steps.finish(frame, step, reply.model_dump(exclude_defaults=True), spent)


async def _reserve(frame: Frame, call: ModelCall, bound: int) -> Spend:
    """Reserve for the longest reply, or for a usual one if that would hold up other calls."""
    limits = call.reply_limits()
    if all(cap.tokens is None and cap.usd is None for _, cap in gate.caps(frame)):
        return await gate.admit(frame, _worst_case(call.pooled, bound, next(limits)))
    worst_case = cache(partial(_worst_case, call.pooled, bound))
    full = worst_case(next(limits))

    def share() -> Spend | None:
        usual, calls = call.usual_reply, call.pooled.pace.active
        if not usual or calls == 1 or gate.has_room(frame, full, calls):
            return None
        return worst_case(usual)

    return await gate.admit(frame, full, map(worst_case, limits), share)


def _without_keys(request: Request, keys: Secrets) -> tuple[Request, Callable[[Reply], Reply]]:
    """Replace secrets with placeholders. The returned function restores them in the reply."""
    if not (keys and keys.appear_in(data := encode(request))):
        return request, lambda reply: reply
    hidden, restore = keys.hide(data)
    return (
        Request.model_validate_json(hidden),
        lambda reply: Reply.model_validate_json(restore(encode(reply))),
    )


def put_messages(frame: Frame, messages: list[Message], *, is_loop: bool = True) -> Hash:
    """Store each message once. A loop's request holds only what it adds to the one before."""
    put, (before, name) = frame.journal.put, frame.last_request
    kept = _shared(before, messages) if is_loop else 0
    if kept == len(messages) == len(before):  # another try at the same call
        return name
    # The ledger has the rest already: images as items, and a turn's original with its reply.
    new = [
        put(message.model_dump(exclude={"images", "original"}, exclude_defaults=True))
        for message in messages[kept:]
    ]
    name = put({"after": name, "keeps": kept, "messages": new} if kept else new)
    frame.last_request = (messages, name) if is_loop else ([], "")
    return name


def _shared(before: Sequence[Message], messages: list[Message]) -> int:
    """All of the request before, all but its last message (which a resend may pad), or none."""
    sizes = (len(before), len(before) - 1) if before else ()
    return next((size for size in sizes if messages[:size] == before[:size]), 0)


def load_messages(values: Values, request: Hash) -> list[Message]:
    """The messages as they were sent, but for their images."""
    messages = [Message.model_validate(values.load(name)) for name in values.messages(request)]
    for place, message in enumerate(messages):
        if message.turn:
            original = Reply.model_validate(values.load(message.turn.reply)).message.original
            messages[place] = message.model_copy(update={"original": original})
    return messages


def _worst_case(pooled: PooledModel, bound: int, output: int) -> Spend:
    usd = pooled.price(Usage(input=bound, output=output, cache_write=bound))
    return Spend(tokens=bound + output, usd=usd, model_calls=1)


def _estimate(reply: Reply, bound: int, longest: int) -> Usage:
    """English runs at about four bytes a token. Assuming three overestimates, which is safer."""
    written = len(reply.message.text) + sum(len(call.arguments) for call in reply.message.calls)
    return Usage(input=bound // 3 + 1, output=min(longest, written // 3 + 1))


def _cost(pooled: PooledModel, usage: Usage, *, estimated: bool = False) -> Spend:
    return Spend(
        tokens=usage.input + usage.output,
        usd=pooled.price(usage),
        model_calls=1 if usage.input else 0,
        estimated=estimated,
    )
