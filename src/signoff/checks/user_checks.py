"""The checks that a user gives: functions, and workers that review."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any

from signoff.checks import return_values
from signoff.config.command import Command, as_seen, run_program
from signoff.config.references import name_of
from signoff.core.contract import Checker, report_fields
from signoff.core.encoding import encode
from signoff.core.errors import clip, describe
from signoff.core.events import ArtifactRef, StepStarted, Verdict
from signoff.core.schemas import choice
from signoff.core.tasks import step_id
from signoff.runtime import approvals, steps
from signoff.runtime.delegation import TaskOptions, TaskRequest
from signoff.runtime.dispatch import delegate
from signoff.runtime.frame import Frame
from signoff.runtime.signals import Refused
from signoff.runtime.user_code import invoke

LONGEST_FEEDBACK = 4000

REVIEW = """\
Review the first input, which is a draft for: {task}
Your result is "ship" if it is good, "retry" if it must be done again, or "escalate" if a person \
must decide. Say why in "reason"."""


class CheckCrashed(Exception):
    """A check raised an error instead of giving a verdict. This never counts as a pass."""


async def run_check(
    frame: Frame, check: Callable[..., Any] | Command, *arguments: Any, timeout: float | None = None
) -> str | None:
    """The feedback of a check that fails, or None."""
    name = name_of(check)
    if frame.workspace:
        await _label_workspace(frame)
    try:
        async with asyncio.timeout(timeout):
            if isinstance(check, Command):
                return await _run_command(frame, check, *arguments)
            returned = await invoke(frame, return_values.bind(check, *arguments))
        fault = return_values.fault(name, returned)
        return fault and clip(fault, LONGEST_FEEDBACK)
    except AssertionError as error:
        return clip(str(error), LONGEST_FEEDBACK) or f"The check {name} failed."
    except Exception as error:
        raise CheckCrashed(f"The check {name} crashed: {describe(error)}") from error
    finally:
        if frame.workspace:
            frame.labels |= frame.workspace_labels


async def _run_command(frame: Frame, check: Command, *given: Any) -> str | None:
    """`given` is a report and its brief for a worker's check, or a draft for a root check."""
    environment = frame.run.environment
    match given:
        case report, brief:
            claimed = report_fields(report)
            stdin = encode(
                {"report": claimed, "brief": as_seen(check, brief, environment)}
            ).decode()
        case _:
            stdin = encode({"draft": as_seen(check, given[0], environment)}).decode()
    ran = await run_program(check, check.command, frame.workspace, stdin, environment=environment)
    if check.workspace:
        await frame.run.workspace_changed()
    if ran.ok:
        return None
    failed = f"The check {clip(check.__name__)} failed with status {ran.status}."
    return f"{failed}\n{ran.ending(LONGEST_FEEDBACK)}".strip()


async def _label_workspace(frame: Frame) -> None:
    """A check can write its input to the workspace, so the workspace gets that input's labels."""
    if labels := sorted(frame.labels - frame.workspace_labels):
        step = step_id(frame.id, "-".join(["leaves", *labels]))
        frame.journal.record(
            StepStarted(step=step, task=frame.task, kind="value", name="labels", leaves=labels)
        )
        steps.finish(frame, step, None)
        await frame.journal.flush()


def review_options(task: str) -> TaskOptions:
    return TaskOptions(
        task=REVIEW.format(task=task),
        purpose="advice",
        result=choice(["ship", "retry", "escalate"]),
        stop_when="It has given ship, retry or escalate.",
    )


async def review(
    frame: Frame,
    reviewer: str,
    task: str,
    draft: ArtifactRef,
    items: Sequence[str],
) -> Verdict:
    """Have `reviewer` review the draft. Raises Refused if it escalates and a person denies it."""
    options = review_options(task) | {"items": items, "reason": f"{draft.id} needs a review."}
    outcome = await delegate(
        frame, f"review-{reviewer}", TaskRequest(reviewer, options, draft=draft)
    )
    worker = frame.bound_team.members[reviewer].worker
    by: Checker = "model" if worker.traits.is_model or worker.team else "code"
    why = outcome.report.reason or "No reason was given."
    if outcome.result == "ship":
        return Verdict(accepted=True, checked_by=[by])
    if outcome.result == "retry":
        feedback = f"{reviewer} sent it back: {why}"
        return Verdict(accepted=False, checked_by=[by], feedback=feedback, code="reviewer_rejected")
    if outcome.waived:  # another attempt would only start the reviewer again
        raise Refused("attempts_exhausted", f"{reviewer} gave no review: {outcome.reason}")
    if outcome.result != "escalate":
        return Verdict(
            accepted=False,
            feedback=f"{reviewer} gave no review: {outcome.reason}",
            code="check_crashed",
        )
    shown = clip(str(frame.journal.report(draft.hash).result), 1000)
    text = f"{reviewer} escalates the work of {draft.worker}: {why} Accept this result? {shown}"
    if (answer := approvals.ask(frame, outcome.id, "approval", text)) == "deny":
        denied = f"{reviewer} escalated it, and a person denied it: {why}{answer.why}"
        raise Refused("risk_blocked", denied)
    return Verdict(accepted=True, checked_by=["person"])
