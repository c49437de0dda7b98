"""A model call as a recorded step: reserve its budget, retry it, then try each fallback model."""

import asyncio
import random
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from signoff.core.budget import Spend, forfeit
from signoff.core.chat import Message, Reply, Request, Usage
from signoff.core.encoding import encode
from signoff.core.errors import UsageError, listed
from signoff.core.events import StepFinished, StepStarted
from signoff.models.base import ImagesUnsupportedError, ModelError
from signoff.models.model import Model
from signoff.models.pool import PooledModel
from signoff.runtime import gate, steps
from signoff.runtime.frame import Frame
from signoff.runtime.signals import Refused, RunSuspended, Suspended
from signoff.store.secrets import Secrets

FIRST_BACKOFF = 0.5
LONGEST_WAIT = 300
"""Seconds. If a server asks for a longer wait, the run stops and can be resumed."""
SHORTEST_REPLY = 128
"""Tokens. If the budget cannot cover the longest reply, the limit is lowered, down to this."""


async def complete(frame: Frame, key: str, request: Request, model: Model) -> Reply:
    step = frame.step(key)
    frame.called_model = True
    outcome = steps.recorded(frame, step, "model", request.purpose)
    outcome = outcome or await _with_fallbacks(frame, step, request, model)
    reply = Reply.model_validate(frame.journal.load(outcome.value))
    if reply.finish == "overflow" and reply.usage:
        # Noted here and not in the pool, so that a replayed step notes it too.
        frame.run.models.cuts[frame.state.steps[step].started.model].add(reply.usage.input)
    return reply


async def _with_fallbacks(frame: Frame, step: str, request: Request, model: Model) -> StepFinished:
    failures, refusals, all_down = [], [], True
    for candidate in model.chain():
        try:
            if request.images and candidate.is_local:
                raise ImagesUnsupportedError(f"The model {candidate.name} reads only text.")
            pooled = await frame.run.models.to(candidate)
            if any(cap.usd is not None for _, cap in gate.caps(frame)):
                pooled.require_price()
            return await _with_retries(frame, step, request, pooled)
        except UsageError as error:
            failures.append(str(error))
        except ImagesUnsupportedError as error:
            refusals.append(str(error))
            all_down = False
        except ModelError as error:
            failures.append(str(error))
            all_down &= pooled.down is not None
    if not failures:
        # A retry would fail in the same way, so this task ends and the rest of the run goes on.
        fix = "Use a model that takes images, or export the text."
        raise Refused(
            "error",
            f"No model took the image {listed(request.images)}. {fix} {' '.join(refusals)}",
            "images_unsupported",
        )
    why = f"{' '.join(failures)} Resume once that is fixed."
    raise (RunSuspended if all_down else Suspended)("error", why, "outage")


async def _with_retries(
    frame: Frame, step: str, request: Request, pooled: PooledModel
) -> StepFinished:
    retry = 0
    while True:
        try:
            async with pooled.turn():
                if pooled.down:
                    raise pooled.down
                outcome = await _once(frame, step, request, pooled)
        except ModelError as error:
            wait = error.retry_after or FIRST_BACKOFF * 2**retry * random.uniform(0.75, 1.25)
            give_up = not error.retryable or wait > min(LONGEST_WAIT, _seconds_left(frame))
            if pooled.down or give_up or retry == pooled.model.retries:
                pooled.record_failure(error)
                raise
            pooled.pause(error.retry_after or 0)
            await asyncio.sleep(wait)
            retry += 1
        else:
            pooled.record_success()
            return outcome


def _seconds_left(frame: Frame) -> float:
    cap = frame.state.budget.seconds
    return float("inf") if cap is None else cap - frame.state.seconds


async def _once(frame: Frame, step: str, request: Request, pooled: PooledModel) -> StepFinished:
    request, restore = _without_keys(request, frame.journal.secrets.keys)
    bound = await pooled.input_bound(request)
    full, put = next(_worst_cases(pooled, bound)), frame.journal.put

    async def admitted() -> StepStarted:
        reserved = await gate.admit(frame, full, islice(_worst_cases(pooled, bound), 1, None))
        return StepStarted(
            step=step,
            task=frame.task,
            kind="model",
            name=request.purpose,
            model=pooled.model.name,
            # Stored by message, so that a long conversation keeps each of them once.
            request=put([put(_stored(message)) for message in request.messages]),
            reserved=reserved,
        )

    async with steps.OpenStep(frame, step, admitted) as intent:
        reserved = intent.reserved or full
        longest = reserved.tokens - bound
        try:
            reply = restore(await pooled.complete(request, longest))
        except ModelError as error:
            steps.interrupt(frame, step, error, forfeit(reserved) if error.billed else None)
            raise
        spent = _cost(pooled, reply, bound, longest)
        if reply.finish != "length" or reserved == full:
            return steps.finish(frame, step, reply.model_dump(exclude_defaults=True), spent)
        # The budget cut this reply short, not the model, so the step is left unfinished.
        short = Suspended("budget_exhausted", "The budget left no room for the whole reply.")
        steps.interrupt(frame, step, short, spent)
    raise await gate.exhausted(frame, full) or short


def _without_keys(request: Request, keys: Secrets) -> tuple[Request, Callable[[Reply], Reply]]:
    """Replace secrets with placeholders. The returned function restores them in the reply."""
    if not (keys and keys.appear_in(data := encode(request))):
        return request, lambda reply: reply
    hidden, restore = keys.hide(data)
    return (
        Request.model_validate_json(hidden),
        lambda reply: Reply.model_validate_json(restore(encode(reply))),
    )


def _stored(message: Message) -> dict[str, Any]:
    """Leave out the images: the ledger already has them as items, and the text names them."""
    return message.model_dump(exclude={"images"}, exclude_defaults=True)


def _worst_cases(pooled: PooledModel, bound: int) -> Iterator[Spend]:
    """The most that the call can cost, for each limit on the reply from longest to shortest."""
    output = pooled.model.longest_reply
    while True:
        usd = pooled.price(Usage(input=bound, output=output, cache_write=bound))
        yield Spend(tokens=bound + output, usd=usd, model_calls=1)
        if output <= SHORTEST_REPLY:
            return
        output = max(SHORTEST_REPLY, output * 3 // 4)


def _cost(pooled: PooledModel, reply: Reply, bound: int, longest: int) -> Spend:
    written = len(reply.message.text) + sum(len(call.arguments) for call in reply.message.calls)
    # English runs at about four bytes a token. Assuming three overestimates, which is safer.
    usage = reply.usage or Usage(input=bound // 3 + 1, output=min(longest, written // 3 + 1))
    return Spend(
        tokens=usage.input + usage.output,
        usd=pooled.price(usage),
        model_calls=1 if usage.input else 0,
        estimated=reply.usage is None,
    )
