"""The checks that a user gives: functions, and workers that review."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any

from signoff.core.contract import Checker
from signoff.core.errors import clip, describe
from signoff.core.events import ArtifactRef, Verdict
from signoff.core.schemas import choice
from signoff.roster.command import Command
from signoff.roster.references import name_of
from signoff.runtime import people
from signoff.runtime.frame import Frame
from signoff.runtime.invoke import invoke
from signoff.runtime.orders import Order, Outcome, Terms
from signoff.runtime.signals import Refused

Delegate = Callable[[Frame, str, Order], Awaitable[Outcome]]

REVIEW = """\
Review the first input, which is a draft for: {task}
Your result is "ship" if it is good, "retry" if it must be done again, or "escalate" if a person \
must decide. Say why in "reason"."""


class CheckCrashed(Exception):
    """A check gave no verdict, so it accepts nothing."""


async def run_check(
    frame: Frame, check: Callable[..., Any] | Command, *arguments: Any, timeout: float | None = None
) -> str | None:
    """The feedback of a check that fails, or None."""
    name = name_of(check)
    assert not isinstance(check, Command)
    try:
        async with asyncio.timeout(timeout):
            passed = await invoke(frame, partial(check, *arguments))
        return None if passed is None or passed else f"The check {name} failed."
    except AssertionError as error:
        return clip(str(error), 4000) or f"The check {name} failed."
    except Exception as error:
        raise CheckCrashed(f"The check {name} crashed: {describe(error)}") from error


async def review(
    frame: Frame,
    delegate: Delegate,
    reviewer: str,
    task: str,
    draft: ArtifactRef,
    items: Sequence[str],
) -> Verdict:
    """Raises Refused if the reviewer escalates and the person denies."""
    terms = Terms(
        task=REVIEW.format(task=task),
        items=items,
        purpose="advice",
        result=choice(["ship", "retry", "escalate"]),
        reason=f"{draft.id} needs a review.",
        stop_when="It has given ship, retry or escalate.",
    )
    outcome = await delegate(frame, f"review-{reviewer}", Order(reviewer, terms, draft=draft))
    by: Checker = "model" if frame.crew.seats[reviewer].worker.kind in ("model", "team") else "code"
    why = outcome.report.reason or "No reason was given."
    if outcome.result == "ship":
        return Verdict(accepted=True, checked_by=[by])
    if outcome.result == "retry":
        return Verdict(accepted=False, checked_by=[by], feedback=f"{reviewer} sent it back: {why}")
    if outcome.result != "escalate":
        return Verdict(accepted=False, feedback=f"{reviewer} gave no review: {outcome.reason}")
    shown = clip(str(frame.journal.load(draft.hash)["result"]), 1000)
    text = f"{reviewer} escalates the work of {draft.worker}: {why} Accept this result? {shown}"
    if people.ask(frame, outcome.id, "approval", text) == "deny":
        raise Refused("risk_blocked", f"{reviewer} escalated it, and a person denied it: {why}")
    return Verdict(accepted=True, checked_by=["person"])
