"""One tool call as a recorded step: check permission, get approval, pass the gate, call it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from msgspec import Raw

from signoff.config.input_tools import Traced
from signoff.config.tools import DocumentText, Excerpt, Kit, OwnTool, Tool, keyed, presumed
from signoff.core.budget import NOTHING, Spend
from signoff.core.contract import as_text
from signoff.core.encoding import decode, digest, storable
from signoff.core.errors import describe
from signoff.core.events import StepFinished, StepStarted, ToolCall
from signoff.core.labels import UNLABELLED, carried, exceeds
from signoff.core.records import Step
from signoff.core.tasks import attempt_id
from signoff.runtime import approvals, gate, steps
from signoff.runtime.frame import Frame
from signoff.runtime.signals import Refused, Suspended
from signoff.runtime.structured_output import fault
from signoff.runtime.user_code import invoke
from signoff.store import secrets

MAY_HAVE_RUN = "The same call may have taken effect before."
CHANGED = "A person changed this call to {}, and now wants that in place of what was asked.\n"
CUT_OFF = (
    "It was interrupted, and may have run in part or in full. "
    "See what it left in the workspace before you do any of it again."
)


class NothingDone(str):
    """What a tool returns when it declines to act. Unlike after an error, a retry is safe."""


@dataclass(frozen=True, slots=True)
class Called:
    """The result of a tool call."""

    source: str
    """The id by which evidence cites this call."""
    arguments: dict[str, Any]
    """What it ran with, which a person may have changed."""
    value: Any = None
    error: str | None = None
    is_excerpt: bool = False
    did_nothing: bool = False
    trace: dict[str, Any] | None = None
    places: list[tuple[int, str]] | None = None


@dataclass(frozen=True, slots=True)
class _Request:
    """A call, as a person's answers so far have left it."""

    arguments: dict[str, Any]
    about: str
    """The subject of the question that approves it."""
    may_change: bool
    notice: str = ""
    """If a person changed the arguments, a line that says so. It starts the call's result, so the
    worker, its judges and a receipt all see it."""
    bad_change: str = ""
    """Why the tool did not take a person's arguments, so that they are asked again."""


async def call(
    frame: Frame, key: str, tool: Tool, arguments: dict[str, Any], *, may_change: bool = False
) -> Called:
    """Call the tool, or replay the call. If it raises or is refused, the result has an `error`.

    With `may_change`, a person who approves it may change its arguments. That is for a model, which
    reads what ran. A flow's code would go on as if its own arguments had been used.
    """
    step = frame.step(key)
    request = _as_answered(frame, step, tool, arguments, may_change)
    arguments, identity = request.arguments, _identity(request.arguments)
    if not (outcome := steps.recorded(frame, step, "tool", tool.name, identity)):
        try:
            outcome = await _run(frame, step, tool, request, identity)
        except Refused as refusal:
            if not approvals.was_applied(frame, step):
                error = f"{request.notice}{tool.name} was not run. {refusal.reason}"
                return Called(step, arguments, error=error)
            # The call's result is lost, so the person's answer becomes what a report can cite.
            outcome = steps.finish(frame, step, {"value": request.notice + refusal.reason})
    frame.labels = frame.labels.union(outcome.labels)
    return Called(step, arguments, **frame.journal.load(outcome.value))


def sources(frame: Frame, attempt: str) -> dict[str, str]:
    """The text of each successful call of an attempt, by step id, for checking quotes."""
    finished = (step.finished for step in frame.state.calls.get(attempt, ()) if step.finished)
    results = {outcome.step: frame.journal.load(outcome.value) for outcome in finished}
    return {step: as_text(result["value"]) for step, result in results.items() if "value" in result}


def places(frame: Frame, call: str) -> list[tuple[int, str]]:
    """Where each page starts in the result of a call that read a document."""
    step = frame.state.steps.get(call)
    if not (step and step.finished and step.started.kind == "tool"):
        return []
    return [(at, name) for at, name in frame.journal.load(step.finished.value).get("places", ())]


def _identity(arguments: dict[str, Any]) -> str:
    return digest(sorted(arguments.items()))


def _as_answered(
    frame: Frame, step: str, tool: Tool, proposed: dict[str, Any], may_change: bool
) -> _Request:
    """Changed arguments replace the proposed ones before any guard looks at the call."""
    identity, started = _identity(proposed), frame.state.steps.get(step)
    request = _Request(proposed, f"{step} {tool.name} {identity}", may_change)
    if started and started.started.identity == identity:
        return request  # a change may land just after an `always` has let the call start
    while (question := frame.state.asked_about.get(request.about)) and (
        question.arguments is not None
    ):
        try:
            changed = tool.parse(question.arguments)
        except ValueError as error:  # a validator in code, which the schema does not show
            why = f"{question.asked.question} changed its arguments, but {fault(error)}"
            request = replace(request, about=f"{request.about} again", bad_change=why)
        else:
            notice = CHANGED.format(f"{tool.name}({as_text(changed)})")
            return replace(request, arguments=changed, notice=notice, bad_change="")
    return request


async def _run(
    frame: Frame, step: str, tool: Tool, request: _Request, identity: str
) -> StepFinished:
    arguments = request.arguments
    presumption = presumed(tool, frame.run.bound_team.team.reaches_the_web)
    tool, was_cut_off = _as_granted(frame, tool), step in frame.state.steps

    def action() -> approvals.Action:
        put = frame.journal.put
        schema = put(tool.signature.parameters) if request.may_change else None
        asked = ToolCall(name=tool.name, arguments=put(arguments), parameters=schema)
        again = f" (asked again: {request.bad_change})" * bool(request.bad_change)
        return approvals.Action(f"{tool.name}({as_text(arguments)}){again}", call=asked)

    if lack := secrets.lacking(arguments):
        raise Suspended("error", lack)
    key = steps.idempotency_key(frame, frame.opened, tool.name, identity)
    probe = tool.probe and partial(
        invoke, frame, partial(tool.probe, **keyed(tool.probe, arguments, key))
    )
    _check_may_act(frame, tool)
    _check_not_a_retry(frame, step, tool, identity)
    if not _same_call_by_other_attempt(frame, tool, identity):
        target = tool.target(arguments, frame.opened.worker if frame.opened else "")
        before = _earlier_attempts_call(frame, tool)
        asked = partial(_with_warning, frame, action, before) if before else action
        gated = tool.approval or bool(before or request.bad_change)
        approvals.permit(frame, request.about, asked, tool.all_labels, target, gated)
    await approvals.clear_doubt(frame, step, action, probe)

    async def admitted() -> StepStarted:
        await gate.admit(frame, NOTHING if step in frame.state.steps else Spend(tool_calls=1))
        return StepStarted(
            step=step,
            task=frame.task,
            kind="tool",
            name=tool.name,
            identity=identity,
            effects="none" if _same_call_by_other_attempt(frame, tool, identity) else tool.effects,
            request=frame.journal.put(arguments),
            leaves=sorted(frame.labels) if tool.in_workspace and tool.effects != "none" else None,
        )

    async with steps.OpenStep(frame, step, admitted) as intent:
        earlier = _same_call_by_other_attempt(frame, tool, identity)
        if was_cut_off and tool.accumulates:
            result: object = {"error": f"{tool.name} gave no result. {CUT_OFF}"}
        elif earlier is None:
            result = await _result(frame, step, tool, keyed(tool.python, arguments, key))
        elif earlier.finished:
            result = frame.journal.load(earlier.finished.value)
        else:
            result = {"error": f"{tool.name} was not run. {MAY_HAVE_RUN}"}
        if intent.leaves is not None:
            await frame.run.workspace_changed()
        read = frame.workspace_labels if tool.in_workspace else UNLABELLED
        labels = carried(tool.labels) | presumption | read
        return steps.finish(frame, step, _with_notice(result, request.notice), labels=labels)


def _with_notice(result: object, notice: str) -> object:
    if not notice:
        return result
    fields = decode(bytes(result)) if isinstance(result, Raw) else result
    assert isinstance(fields, dict)
    said = "error" if "error" in fields else "value"
    moved = [(len(notice) + at, name) for at, name in fields.get("places", ())]
    return fields | {said: notice + as_text(fields[said])} | ({"places": moved} if moved else {})


async def _result(frame: Frame, step: str, tool: Tool, arguments: dict[str, Any]) -> object:
    try:
        value = await invoke(frame, partial(tool.python, **arguments), step)
        kinds = {"is_excerpt": Excerpt, "did_nothing": NothingDone}
        marks = {mark: True for mark, kind in kinds.items() if isinstance(value, kind)}
        trace = {"trace": value.trace} if isinstance(value, Traced) else {}
        pages = {"places": value.places} if isinstance(value, DocumentText) and value.places else {}
        return storable({"value": value} | marks | trace | pages)
    except Exception as error:
        return {"error": secrets.strike(describe(error))}


def _as_granted(frame: Frame, tool: Tool) -> Tool:
    """The tool, with the approval and labels that this worker and those above have set on it."""
    grants: list[Tool | Kit] = [tool]
    for member in () if isinstance(tool, OwnTool) else frame.members:
        granted = member.worker.tools
        same = [one for one in granted or () if one.grants(tool)]
        if (granted is not None and not same) or exceeds(tool.effects, member.worker.effects):
            raise Refused("risk_blocked", f"{member.account} has no permission for it.")
        grants += same
    labels = sorted({label for one in grants for label in one.labels})
    return tool.model_copy(update={"approval": any(g.approval for g in grants), "labels": labels})


def _same_call_by_other_attempt(frame: Frame, tool: Tool, identity: str) -> Step | None:
    """The same unsafe call, if another attempt at the same work has already made it."""
    first = frame.opened and frame.state.first_unsafe_steps.get(
        (frame.opened.work, tool.name, identity)
    )
    return first if first and first.started.step.rpartition("/")[0] != frame.id else None


def _earlier_attempts_call(frame: Frame, tool: Tool) -> Step | None:
    """An unsafe call of this tool from before the worker asked a question and was restarted.

    The new call may be the same action, even though the answer has changed its arguments.
    """
    task = frame.state.tasks.get(frame.task)
    if not (task and task.verdicts and tool.effects == "unsafe"):
        return None
    attempts = (attempt_id(task.id, number) for number in range(1, len(task.verdicts) + 1))
    calls = (step for attempt in attempts for step in frame.state.calls.get(attempt, ()))
    return next((step for step in calls if step.started.name == tool.name), None)


def _with_warning(
    frame: Frame, action: Callable[[], approvals.Action], before: Step
) -> approvals.Action:
    assert before.started.request, "a tool call's intent has its arguments"
    earlier = f"{before.started.name}({as_text(frame.journal.load(before.started.request))})"
    now = action()
    return now._replace(name=f"{now.name}, although an earlier attempt called {earlier}")


def _check_may_act(frame: Frame, tool: Tool) -> None:
    task = frame.state.tasks.get(frame.task)
    if tool.effects != "none" and task and task.verdicts and task.verdicts[-1].report_only:
        raise Refused("risk_blocked", "This attempt may only fix its report.")


def _check_not_a_retry(frame: Frame, step: str, tool: Tool, identity: str) -> None:
    """Refuse to repeat an unsafe call that raised or was waived: it may have taken effect."""
    same = frame.state.same_calls.get((frame.id, tool.name, identity), ())
    for earlier in same if tool.effects == "unsafe" else ():
        was, outcome = earlier.started, earlier.finished
        if was.step == step:
            return
        if was.step in frame.state.waivers or (
            outcome and "error" in frame.journal.load(outcome.value)
        ):
            raise Refused("risk_blocked", MAY_HAVE_RUN)
