"""The gate: before a step runs, reserve its worst-case cost from every budget that applies."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from signoff.core.budget import NOTHING, RUN, Budget, Spend, shortage
from signoff.core.chat import Usage
from signoff.core.failures import Limit
from signoff.runtime.frame import Frame, Run
from signoff.runtime.signals import RunSuspended, Suspended

INTEGRATOR_PROMPT = 1500
INTEGRATOR_REPLY = 512
"""Tokens reserved for an integrator, on top of the goal and the results that it will read."""
TIME_TO_INTEGRATE = 0.1
"""The share of a budget of seconds that is reserved for the integrator."""


class _Shortage(NamedTuple):
    account: str
    cap: Budget
    name: str
    wanted: Spend


async def admit(
    frame: Frame,
    wanted: Spend,
    or_less: Iterable[Spend] = (),
    share: Callable[[], Spend | None] = lambda: None,
) -> Spend:
    """Return the amount to reserve. The caller must record it before its next await.

    If the budget is short, first wait for the calls in flight, which usually cost less than they
    reserved. Then try the smaller amounts in `or_less`, and raise if none fits. Whenever `share`
    gives a smaller amount, that is reserved instead.
    """
    smaller = iter(or_less)
    while True:
        reserve = await _integrator_reserve(frame)
        if request := frame.state.stop_requested:
            raise RunSuspended(request.stop_reason, "A person stopped the run.", "stop_requested")
        if _is_out_of_time(frame):
            raise out_of_time(frame.state.budget.seconds or 0)
        asked = part if (part := share()) and part.tokens < wanted.tokens else wanted
        if not (short := _shortage(frame, asked, reserve)):
            return asked
        if short.name in ("tokens", "usd") and frame.state.held(short.account).model_calls:
            await frame.run.settled.wait()
        elif less := next(smaller, None):
            wanted = less
        else:
            raise _out_of_funds(frame, short, reserve)


def seconds_to_integrate(run: Run) -> float:
    cap = run.journal.state.budget.seconds
    return (cap or 0) * TIME_TO_INTEGRATE if run.bound_team.team.integrator else 0


def out_of_time(cap: float) -> RunSuspended:
    why = f"The budget of seconds={cap:g} has run out. Resume with a larger --budget seconds=N."
    return RunSuspended("timeout", why, "limit_reached", Limit(name="seconds", cap=cap))


def _is_out_of_time(frame: Frame) -> bool:
    """The integrator gets its whole share even if the other work was slow to stop. An audit of a
    stopped run adds nothing to the run's seconds."""
    state = frame.state
    if state.budget.seconds is None or state.stopped:
        return False
    share = seconds_to_integrate(frame.run)
    return state.seconds >= state.budget.seconds + (share if frame.closing else -share)


def has_room(frame: Frame, each: Spend, calls: int) -> bool:
    """Could this many more calls each reserve this much?"""
    wanted = Spend(tokens=each.tokens * calls, usd=each.usd and each.usd * calls)
    return not _shortage(frame, wanted, NOTHING)


def caps(frame: Frame) -> Iterator[tuple[str, Budget]]:
    """Each budget that applies to the frame, with its account."""
    yield RUN, frame.state.budget
    for member in frame.members:
        for cap in member.caps:
            yield member.account, cap


def _shortage(frame: Frame, wanted: Spend, reserve: Spend) -> _Shortage | None:
    state = frame.state
    for account, cap in caps(frame):
        used = state.spent[account]
        if wanted.tokens and (cap.tokens is not None or cap.usd is not None):
            used += state.held(account)
        if account == RUN and reserve is not NOTHING:
            used += reserve
        if name := shortage(cap, used, wanted):
            return _Shortage(account, cap, name, wanted)
    return None


async def _integrator_reserve(frame: Frame) -> Spend:
    """The budget to hold back so that the integrator can still write an answer."""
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


def _out_of_funds(frame: Frame, short: _Shortage, reserve: Spend) -> Suspended:
    def amount(of: Spend | Budget) -> str:
        return f"{getattr(of, short.name) or 0:,.6f}".rstrip("0").rstrip(".")

    spent = frame.state.spent[short.account]
    text = f"{short.name}={amount(short.cap)} has no room: {amount(spent)} spent"
    if short.name != "seconds":
        text += f", and the next step may need {amount(short.wanted)}"
    worker = None if short.account == RUN else short.account
    limit = Limit(name=short.name, cap=getattr(short.cap, short.name), worker=worker)
    if worker:
        fix = "Raise it in the team, then resume."
        return Suspended(
            "budget_exhausted", f"{worker}'s budget of {text}. {fix}", "limit_reached", limit
        )
    if getattr(reserve, short.name):
        text += f", with {amount(reserve)} kept for the integrator"
    fix = f"Resume with a larger --budget {short.name}=N."
    return RunSuspended("budget_exhausted", f"The budget of {text}. {fix}", "limit_reached", limit)
