"""One tool call as a recorded step, behind the gate."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from signoff.core import permits
from signoff.core.budget import NOTHING, Spend
from signoff.core.contract import as_text
from signoff.core.errors import describe
from signoff.core.events import StepFinished, StepStarted
from signoff.core.hashing import digest, encode
from signoff.roster.rules import exceeds
from signoff.roster.tool import Tool, keyed
from signoff.runtime import gate, people, steps
from signoff.runtime.frame import Frame
from signoff.runtime.invoke import invoke
from signoff.runtime.signals import Refused


@dataclass(frozen=True, slots=True)
class Called:
    source: str
    """The id by which evidence cites this call."""
    value: Any = None
    error: str | None = None


async def call(frame: Frame, key: str, tool: Tool, arguments: dict[str, Any]) -> Called:
    """A tool that raises or is refused gives an error, which the caller may work around."""
    step = frame.step(key)
    identity = digest(sorted(arguments.items()))
    if not (outcome := steps.recorded(frame, step, "tool", tool.name, identity)):
        try:
            outcome = await _run(frame, step, tool, arguments, identity)
        except Refused as refusal:
            return Called(step, error=f"{tool.name} was not run. {refusal.reason}")
    frame.labels = frame.labels.union(outcome.labels)
    return Called(step, **frame.journal.load(outcome.value))


def sources(frame: Frame, attempt: str) -> dict[str, str]:
    """The text of each call of an attempt that gave a value."""
    finished = (step.finished for step in frame.state.calls.get(attempt, ()) if step.finished)
    results = {outcome.step: frame.journal.load(outcome.value) for outcome in finished}
    return {step: as_text(result["value"]) for step, result in results.items() if "value" in result}


async def _run(
    frame: Frame, step: str, tool: Tool, arguments: dict[str, Any], identity: str
) -> StepFinished:
    def action() -> str:
        return f"{tool.name}({as_text(arguments)})"

    work = frame.opened.work if frame.opened else ""
    key = digest(frame.journal.run, frame.state.started_at, work, tool.name, identity)
    probe = tool.probe and partial(
        invoke, frame, partial(tool.probe, **keyed(tool.probe, arguments, key))
    )
    _check_granted(frame, tool)
    _check_not_a_retry(frame, step, tool, identity)
    people.permit(frame, f"{step} {tool.name} {identity}", action, tool.all_labels, tool.approval)
    await people.clear_doubt(frame, step, action, probe)
    await gate.admit(frame, NOTHING if step in frame.state.steps else Spend(tool_calls=1))
    intent = StepStarted(
        step=step,
        task=frame.task,
        kind="tool",
        name=tool.name,
        identity=identity,
        effects=tool.effects,
        request=frame.journal.put(arguments),
    )
    async with steps.trying(frame, intent):
        try:
            value = await invoke(
                frame, partial(tool.python, **keyed(tool.python, arguments, key)), step
            )
            result = {"value": value}
            encode(result)
        except Exception as error:
            result = {"error": describe(error)}
        return steps.finish(frame, step, result, labels=permits.carried(tool.labels))


def _check_granted(frame: Frame, tool: Tool) -> None:
    for seat in frame.seats:
        granted = seat.worker.tools
        withheld = granted is not None and all(one.python != tool.python for one in granted)
        if withheld or exceeds(tool.effects, seat.worker.effects):
            raise Refused("risk_blocked", f"{seat.account} has no permission for it.")


def _check_not_a_retry(frame: Frame, step: str, tool: Tool, identity: str) -> None:
    """An unsafe call that raised, or that a person waived, may have been applied all the same."""
    for earlier in frame.state.calls.get(frame.id, ()) if tool.effects == "unsafe" else ():
        was, outcome = earlier.started, earlier.finished
        if was.step == step:
            return
        if (was.name, was.identity) == (tool.name, identity) and (
            was.step in frame.state.waivers
            or (outcome and "error" in frame.journal.load(outcome.value))
        ):
            raise Refused("risk_blocked", "The same call may have taken effect before.")
