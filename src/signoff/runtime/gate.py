"""The gate's budget rule: the worst case is reserved before a step, from every account above it."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from signoff.core.budget import NOTHING, RUN, Budget, Spend, shortage
from signoff.core.chat import Usage
from signoff.core.failures import Limit
from signoff.runtime.frame import Frame
from signoff.runtime.signals import RunSuspended, Suspended

INTEGRATOR_PROMPT = 1500
INTEGRATOR_REPLY = 512
"""Tokens kept back for an integrator, beyond the goal and the results that it will read."""


class Short(NamedTuple):
    account: str
    cap: Budget
    name: str
    wanted: Spend


def caps(frame: Frame) -> Iterator[tuple[str, Budget]]:
    yield RUN, frame.state.budget
    for member in frame.members:
        for cap in member.caps:
            yield member.account, cap


async def admit(frame: Frame, wanted: Spend, or_less: Iterable[Spend] = ()) -> Spend:
    """Return what may be reserved. The caller records it before its next await.

    A step short of funds waits for the calls in flight, which mostly cost less than they hold.
    Only then does it make do with less, or give up.
    """
    smaller = iter(or_less)
    while True:
        kept = await _kept_back(frame)
        if request := frame.state.stop_requested:
            raise RunSuspended(request.stop_reason, "A person stopped the run.", "stop_requested")
        if not (short := _shortage(frame, wanted, kept)):
            return wanted
        if short.name in ("tokens", "usd") and frame.state.held(short.account).model_calls:
            await frame.run.settled.wait()
        elif less := next(smaller, None):
            wanted = less
        else:
            raise _out_of_funds(frame, short, kept)


async def exhausted(frame: Frame, wanted: Spend) -> Suspended | None:
    """The signal for a step that made do with less, and for which that was not enough."""
    kept = await _kept_back(frame)
    short = _shortage(frame, wanted, kept)
    return _out_of_funds(frame, short, kept) if short else None


def _shortage(frame: Frame, wanted: Spend, kept: Spend) -> Short | None:
    state = frame.state
    for account, cap in caps(frame):
        used = state.spent[account]
        if wanted.tokens and (cap.tokens is not None or cap.usd is not None):
            used += state.held(account)
        if account == RUN and kept is not NOTHING:
            used += kept
        if name := shortage(cap, used, wanted):
            return Short(account, cap, name, wanted)
    return None


async def _kept_back(frame: Frame) -> Spend:
    """Enough to integrate what has been accepted."""
    state, bound_team = frame.state, frame.run.bound_team
    if frame.closing or not bound_team.team.integrator:
        return NOTHING
    member = bound_team.members[bound_team.team.integrator]
    if not member.worker.traits.is_model:
        return Spend(dispatches=1)
    told = len(state.started.goal.encode()) + len(member.worker.job.encode()) + state.accepted_size
    usage = Usage(input=INTEGRATOR_PROMPT + told, output=INTEGRATOR_REPLY)
    priced = state.budget.usd is not None
    usd = (await frame.run.models.to(member.model)).price(usage) if priced else None
    return Spend(tokens=usage.input + usage.output, usd=usd, dispatches=1)


def _out_of_funds(frame: Frame, short: Short, kept: Spend) -> Suspended:
    def amount(of: Spend | Budget) -> str:
        return f"{getattr(of, short.name) or 0:,.6f}".rstrip("0").rstrip(".")

    spent = frame.state.spent[short.account]
    said = f"{short.name}={amount(short.cap)} has no room: {amount(spent)} spent"
    if short.name != "seconds":
        said += f", and the next step may need {amount(short.wanted)}"
    worker = None if short.account == RUN else short.account
    limit = Limit(name=short.name, cap=getattr(short.cap, short.name), worker=worker)
    if worker:
        fix = "Raise it in the team, then resume."
        return Suspended(
            "budget_exhausted", f"{worker}'s budget of {said}. {fix}", "limit_reached", limit
        )
    if getattr(kept, short.name):
        said += f", with {amount(kept)} kept for the integrator"
    fix = f"Resume with a larger --budget {short.name}=N."
    return RunSuspended("budget_exhausted", f"The budget of {said}. {fix}", "limit_reached", limit)
