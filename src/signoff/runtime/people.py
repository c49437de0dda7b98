"""The gate's rules that end in a question: approvals, and effects that nobody knows."""

from collections.abc import Awaitable, Callable

from msgspec import structs

from signoff.core import permits
from signoff.core.contract import StopReason
from signoff.core.errors import describe
from signoff.core.events import QuestionAsked, QuestionKind, Waived
from signoff.core.permits import Labels
from signoff.runtime import strays
from signoff.runtime.frame import Frame
from signoff.runtime.signals import Excused, Refused, Waiting

MOST_PROBED_TRIES = 3
APPLIED = "A person says that it was applied."


def ask(
    frame: Frame,
    about: str,
    kind: QuestionKind,
    text: str,
    *,
    stop_reason: StopReason = "needs_input",
    risk: bool = False,
) -> str:
    """A person's answer. Until there is one, whatever asks is suspended."""
    state = frame.state
    if about not in state.asked_about:
        asked = QuestionAsked(
            question="", about=about, task=frame.task, kind=kind, text=text, risk=risk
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


def permit(frame: Frame, about: str, action: Callable[[], str], actor: Labels, gated: bool) -> None:
    """Let an action pass, if need be only with approval. `about` binds that to its arguments."""
    all_three = permits.needs_approval(frame.labels, actor)
    if not (gated or all_three or about in frame.state.asked_about):
        return
    why = " It would act on the world, with untrusted input and private data in view." * all_three
    stop_reason: StopReason = "risk_blocked" if all_three else "needs_input"
    if ask(frame, about, "approval", f"Allow {action()}?{why}", stop_reason=stop_reason) == "deny":
        raise Refused("risk_blocked", "A person denied it.")


async def clear_doubt(
    frame: Frame,
    step: str,
    action: Callable[[], str],
    probe: Callable[[], Awaitable[object]] | None,
) -> None:
    """No blind retry: an unsafe step with no outcome goes on only if that is known to be safe."""
    state = frame.state
    if step in state.waivers:
        raise Excused(state.waivers[step])
    if step not in state.unsettled:
        return
    tries = state.steps[step].tries
    about, found = _doubt(frame, step), ""
    if about not in state.asked_about and not await strays.has_ended(frame, step):
        found = " It could not be stopped, and may still be running."
    elif probe and about not in state.asked_about and tries < MOST_PROBED_TRIES:
        try:
            applied = await probe()
        except Exception as error:
            found = f" Its probe failed: {describe(error)}."
        else:
            if applied is False:
                return
            found = " Its probe says that it was." if applied else ""
    text = f"It is not known whether this was applied: {action()}.{found}"
    answer = ask(frame, about, "unknown_effect", text)
    if answer != "retry":
        reason = APPLIED if answer == "applied" else "A person skipped it."
        frame.journal.record(Waived(subject=step, reason=reason))
        raise Excused(reason)


def awaits_answer(frame: Frame, step: str) -> bool:
    """Is a person yet to say what became of this step?"""
    question = frame.state.asked_about.get(_doubt(frame, step))
    return question is not None and question.answer is None


def _doubt(frame: Frame, step: str) -> str:
    return f"{step} try {frame.state.steps[step].tries}"
