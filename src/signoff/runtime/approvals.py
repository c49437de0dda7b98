"""What must be cleared with a person before a worker or a tool may start."""

from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from typing import NamedTuple

from msgspec import structs

from signoff.core import closure, labels
from signoff.core.contract import Brief, StopReason, as_text
from signoff.core.errors import clip, describe, listed
from signoff.core.events import ALWAYS, QuestionAsked, QuestionKind, ToolCall, Waived
from signoff.core.labels import Labels
from signoff.core.records import Task
from signoff.runtime import remote_tasks, user_code
from signoff.runtime.bound_team import BoundWorker
from signoff.runtime.frame import Frame
from signoff.runtime.signals import Refused, Waiting, WorkWaived
from signoff.runtime.user_code import invoke

# The gate's rules that end in a question: approvals, and effects that nobody knows.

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
            record_question(frame, asked)
    elif (answer := state.asked_about[about].answer) is not None:
        return answer
    raise Waiting(stop_reason, "The run waits for a person.")


def record_question(frame: Frame, asked: QuestionAsked) -> None:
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
        raise WorkWaived(state.waivers[step])
    if step not in (state.steps if accumulates else state.unsettled):
        return
    about, found = _doubt(frame, step), ""
    if about not in state.asked_about and not await user_code.has_ended(frame, step):
        found = " It could not be stopped, and may still be running."
    elif probe and about not in state.asked_about and state.steps[step].tries < MOST_PROBED_TRIES:
        if (probed := await _probed(probe)) is None:
            return
        found = probed
    name, given, _ = action()
    text = f"It is not known whether this was applied: {name}.{found}{given}"
    if reason := refusal_to_repeat(frame, about, text):
        frame.journal.record(Waived(subject=step, reason=reason))
        raise WorkWaived(reason)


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
        raise WorkWaived(reason)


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


# The gate's rules for starting a worker: no repeat, any approval, and no effect in doubt.

UNSAFE_HINT = "If the worker changes nothing, declare `effects: none` on it or on its tools."

MOST_SHOWN = 20_000
"""Characters of its items and inputs that a question about a worker shows."""
MOST_SOURCES_SHOWN = 50


async def obtain(frame: Frame, member: BoundWorker, task: Task, brief: Callable[[], Brief]) -> None:
    worker, action = member.worker, partial(_action, member, brief)
    _check_not_a_repeat(frame, task)
    # In other words it may be the same work again, which only a person can tell.
    failure = (
        None
        if task.attempts
        else frame.state.unsafe_failures.get((member.account, *task.opened.items))
    )
    about, gated = f"{task.id} {task.opened.work}", worker.approval or bool(failure)
    warned, target = partial(_warned, action, failure), f"the worker {member.account}"
    permit(frame, about, warned, member.labels, target, gated)
    if task.attempts and not (
        worker.traits.reattaches and remote_tasks.is_accounted_for(frame, frame.id)
    ):
        probe = _probe(frame, member, brief)
        await clear_doubt(frame, frame.id, action, probe, accumulates=worker.accumulates)


async def obtain_again(frame: Frame, member: BoundWorker, brief: Callable[[], Brief]) -> None:
    """For a worker that did something unsafe, then asked a question, and has its answer."""
    await clear_rerun(frame, partial(_action, member, brief), _probe(frame, member, brief))


def _probe(frame: Frame, member: BoundWorker, brief: Callable[[], Brief]) -> Probe | None:
    probe = member.worker.probe
    return (lambda: invoke(frame, partial(probe, brief()))) if probe else None


def confirm_start(frame: Frame, task: Task) -> None:
    """What may have changed while the task waited for a place."""
    if closure.is_waived(frame.state, task):
        raise WorkWaived("A person waived it.")
    _check_not_a_repeat(frame, task)


def _warned(action: Callable[[], Action], failure: Task | None) -> Action:
    name, given, _ = action()
    if failure:
        name += f", although {failure.id} failed and may have acted ({clip(failure.reason)})"
    return Action(name, given)


def _action(member: BoundWorker, briefed: Callable[[], Brief]) -> Action:
    brief = briefed()
    name = f"{member.account} with the task {as_text([brief.task])[1:-1]}"
    if brief.items:
        name += f" on {listed(item.id for item in brief.items)}"
    sources = [(f"Item {one.id}", "(An image.)" if one.image else one.text) for one in brief.items]
    sources += [(f"Input {one.id}", one.text) for one in brief.inputs]
    return Action(name, "".join(_shown(sources)))


def _shown(sources: list[tuple[str, str]]) -> Iterator[str]:
    """Each line is quoted, so that no source can pass for a part of the question."""
    shown = sources[:MOST_SOURCES_SHOWN]
    for heading, text in shown:
        room = MOST_SHOWN // len(shown)
        yield f"\n\n{heading}:"
        yield from (f"\n> {line}" for line in text[:room].splitlines())
        if len(text) > room:
            yield f"\n(And {len(text) - room:,} more characters, which are not shown.)"
    if len(sources) > len(shown):
        yield f"\n\n(And {len(sources) - len(shown):,} more, which are not shown.)"


def _check_not_a_repeat(frame: Frame, task: Task) -> None:
    """No blind retry under another key."""
    if task.attempts or not frame.state.unsafe_work:
        return
    new, earlier = task.opened, list(task.replaces)
    same = [frame.state.unsafe_work.get(new.work)]
    for old in earlier:
        earlier += old.replaces
        was = old.opened
        if was.worker == new.worker or (was.instruction, was.items) == (new.instruction, new.items):
            same.append(old if old.may_have_acted else None)
    if old_one := next(filter(None, same), None):
        why = f"It was not run: it would repeat {old_one.id}, which is unsafe."
        first = f" That was not accepted: {old_one.reason}" if old_one.reason else ""
        has_hint = any(verdict.not_retried for verdict in old_one.verdicts)
        hint = "" if has_hint else f" {UNSAFE_HINT}"
        raise Refused("attempts_exhausted", why + first + hint, "unsafe_repeat")
