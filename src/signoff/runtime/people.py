"""The gate's rules that end in a question: approvals, and effects that nobody knows."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from msgspec import structs

from signoff.core import labels
from signoff.core.contract import StopReason
from signoff.core.errors import describe
from signoff.core.events import ALWAYS, QuestionAsked, QuestionKind, ToolCall, Waived
from signoff.core.labels import Labels
from signoff.runtime import strays
from signoff.runtime.frame import Frame
from signoff.runtime.signals import Excused, Refused, Waiting

Probe = Callable[[], Awaitable[object]]

MOST_PROBED_TRIES = 3


class Action(NamedTuple):
    """What a person is asked about."""

    name: str
    given: str = ""
    """The items and inputs that it would work on, to follow the question."""
    call: ToolCall | None = None


def ask(
    frame: Frame,
    about: str,
    kind: QuestionKind,
    text: str,
    *,
    stop_reason: StopReason = "needs_input",
    risk: bool = False,
    grant: str | None = None,
    call: ToolCall | None = None,
) -> str:
    """A person's answer. Until there is one, whatever asks is suspended."""
    state = frame.state
    if about not in state.asked_about:
        asked = QuestionAsked(
            question="",
            about=about,
            task=frame.task,
            kind=kind,
            text=text,
            risk=risk,
            grant=grant,
            call=call,
        )
        if frame.task in frame.run.questions:
            frame.run.questions[frame.task].append(asked)
        else:
            put(frame, asked)
    elif (answer := state.asked_about[about].answer) is not None:
        return answer
    raise Waiting(stop_reason, "The run waits for a person.")


def put(frame: Frame, asked: QuestionAsked) -> None:
    """Only the coordinator numbers questions, so no two get one number."""
    if asked.about not in frame.state.asked_about:
        name = f"q{len(frame.state.questions) + 1}"
        frame.journal.record(structs.replace(asked, question=name))


def permit(
    frame: Frame, about: str, action: Callable[[], Action], actor: Labels, target: str, gated: bool
) -> None:
    """Let an action pass, if need be only with approval. `about` binds that to its arguments.

    Where only the Rule of Two asks for it, a person may approve `target` for the rest of the run.
    """
    state, all_three = frame.state, labels.needs_approval(frame.labels, actor)
    grant, question = target if all_three and not gated else None, state.asked_about.get(about)
    if question is None:
        if grant in state.grants or not (gated or all_three):
            return
    elif question.answer is None and question.asked.grant in state.grants:
        return
    name, given, call = action()
    why = " It would act on the world, with untrusted input and private data in view." * all_three
    offer = f" To allow {grant} for the rest of this run, answer `{ALWAYS}`." if grant else ""
    text = f"Allow {name}?{why}{offer}{given}"
    stop_reason: StopReason = "risk_blocked" if all_three else "needs_input"
    if (
        ask(frame, about, "approval", text, stop_reason=stop_reason, grant=grant, call=call)
        == "deny"
    ):
        raise Refused("risk_blocked", "A person denied it.")


async def clear_doubt(
    frame: Frame,
    step: str,
    action: Callable[[], Action],
    probe: Probe | None,
    *,
    accumulates: bool = False,
) -> None:
    """No blind retry: an unsafe step with no outcome goes on only if that is known to be safe.

    The same holds for one that `accumulates` in the workspace.
    """
    state = frame.state
    if step in state.waivers:
        raise Excused(state.waivers[step])
    if step not in (state.steps if accumulates else state.unsettled):
        return
    about, found = _doubt(frame, step), ""
    if about not in state.asked_about and not await strays.has_ended(frame, step):
        found = " It could not be stopped, and may still be running."
    elif probe and about not in state.asked_about and state.steps[step].tries < MOST_PROBED_TRIES:
        if (probed := await _probed(probe)) is None:
            return
        found = probed
    name, given, _ = action()
    text = f"It is not known whether this was applied: {name}.{found}{given}"
    if reason := refusal_to_repeat(frame, about, text):
        frame.journal.record(Waived(subject=step, reason=reason))
        raise Excused(reason)


async def clear_rerun(frame: Frame, action: Callable[[], Action], probe: Probe | None) -> None:
    """A worker that asked a question starts again from the top, and would repeat what it did."""
    about, found = f"{frame.id} again", ""
    if probe and about not in frame.state.asked_about:
        if (probed := await _probed(probe)) is None:
            return
        found = probed
    name, given, _ = action()
    text = (
        f"This is unsafe to repeat, and may have acted before it asked its question: {name}."
        f"{found} `retry` runs it again from the start, with the answer.{given}"
    )
    if reason := refusal_to_repeat(frame, about, text):
        raise Excused(reason)


def refusal_to_repeat(frame: Frame, about: str, text: str) -> str | None:
    """Why a person would not have unsafe work run again, or None if they would."""
    answer = ask(frame, about, "unknown_effect", text)
    if answer == "retry":
        return None
    return "A person says that it was applied." if answer == "applied" else "A person skipped it."


async def _probed(probe: Probe) -> str | None:
    """None if the work was never applied. Otherwise, what to tell the person who decides."""
    try:
        applied = await probe()
    except Exception as error:
        return f" Its probe failed: {describe(error)}."
    if applied is False:
        return None
    return " Its probe says that it was applied." if applied else ""


def awaits_answer(frame: Frame, step: str) -> bool:
    """Is a person yet to say what became of this step?"""
    question = frame.state.asked_about.get(_doubt(frame, step))
    return question is not None and question.answer is None


def was_applied(frame: Frame, step: str) -> bool:
    """Has a person said that this step, which has no outcome, took effect?"""
    question = (
        frame.state.asked_about.get(_doubt(frame, step)) if step in frame.state.steps else None
    )
    return question is not None and question.answer == "applied"


def _doubt(frame: Frame, step: str) -> str:
    return f"{step} try {frame.state.steps[step].tries}"
