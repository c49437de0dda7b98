"""What needs a person's say before a worker or a tool call may start.

`permit` asks for approval, where the team or the Rule of Two requires it. `clear_doubt` asks what
became of an unsafe step that started and never finished. Both end in `ask`.
"""

from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from typing import NamedTuple, Self

from msgspec import structs

from signoff.core import closure, labels
from signoff.core.contract import Brief, StopReason, as_text
from signoff.core.errors import clip, describe, listed
from signoff.core.events import ALWAYS, QuestionAsked, QuestionKind, ToolCall, Waived
from signoff.core.labels import Labels
from signoff.core.records import Question, Task
from signoff.runtime import remote_tasks, user_code
from signoff.runtime.bound_team import BoundWorker
from signoff.runtime.frame import Frame
from signoff.runtime.signals import Refused, Waiting, WorkWaived

Probe = Callable[[], Awaitable[object]]

MOST_PROBED_TRIES = 3

MOST_SHOWN = 20_000
"""How many characters of a worker's items and inputs a question shows."""
MOST_SOURCES_SHOWN = 50


UNSAFE_HINT = "If the worker changes nothing, declare `effects: none` on it or on its tools."


class Action(NamedTuple):
    """The worker or tool call that a person is asked about."""

    name: str
    given: str = ""
    """Its items and inputs, shown below the question."""
    call: ToolCall | None = None


class Said(str):
    """A person's answer. For `deny`, it has the reason that they gave, if any."""

    reason: str = ""

    @classmethod
    def of(cls, question: Question) -> Self:
        said = cls(question.answer)
        said.reason = question.reason
        return said

    @property
    def why(self) -> str:
        """A sentence to put after the news of a denial, or nothing."""
        return f" Their reason: {self.reason}" if self.reason else ""


async def before_attempt(
    frame: Frame, member: BoundWorker, task: Task, brief: Callable[[], Brief]
) -> None:
    """Return once the attempt may start: it is no repeat, is approved, and has no unknown
    effect."""
    worker, action = member.worker, partial(_action, member, brief)
    _check_not_a_repeat(frame, task)
    # After an unsafe failure on the same items, a reworded task may be a repeat. Ask a person.
    failure = (
        None
        if task.attempts
        else frame.state.unsafe_failures.get((member.account, *task.opened.items))
    )
    about, gated = f"{task.id} {task.opened.work}", worker.approval or bool(failure)
    warned, target = partial(_with_warning, action, failure), f"the worker {member.account}"
    permit(frame, about, warned, member.labels, target, gated)
    if task.awaits_redo and task.may_have_acted and (member.effects == "unsafe" or worker.calls):
        await confirm_rerun(frame, member, brief, "a person marked its result or an input")
    if task.attempts and not (
        worker.traits.reattaches and remote_tasks.is_accounted_for(frame, frame.id)
    ):
        probe = _probe(frame, member, brief)
        await clear_doubt(frame, frame.id, action, probe, accumulates=worker.accumulates)


def confirm_start(frame: Frame, task: Task) -> None:
    """Check again what may have changed while the task waited for a slot."""
    if closure.is_waived(frame.state, task):
        raise WorkWaived("A person waived it.")
    _check_not_a_repeat(frame, task)


def _check_not_a_repeat(frame: Frame, task: Task) -> None:
    """Refuse a new task that would repeat unsafe work under another key."""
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


def permit(
    frame: Frame, about: str, action: Callable[[], Action], actor: Labels, target: str, gated: bool
) -> None:
    """Return once the action is approved, or needs no approval.

    `about` includes a digest of the arguments, so an approval covers only those. `gated` means that
    the team always requires approval. If only the Rule of Two does, a person may approve `target`
    for the rest of the run.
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
    text = f"Allow {name}?{why}{offer}"
    stop_reason: StopReason = "risk_blocked" if all_three else "needs_input"
    answer = ask(
        frame,
        about,
        "approval",
        text,
        stop_reason=stop_reason,
        grant=grant,
        call=call,
        sources=given,
    )
    if answer == "deny":
        raise Refused("risk_blocked", f"A person denied it.{answer.why}")


async def clear_doubt(
    frame: Frame,
    step: str,
    action: Callable[[], Action],
    probe: Probe | None,
    *,
    accumulates: bool = False,
) -> None:
    """If an unsafe step started and has no outcome, retry it only if a probe or a person says so.

    A step that `accumulates`, by adding to the workspace each time it runs, is treated the same.
    """
    state = frame.state
    if step in state.waivers:
        raise WorkWaived(state.waivers[step])
    if step not in (state.steps if accumulates else state.unsettled):
        return
    about, found = _doubt_subject(frame, step), ""
    if about not in state.asked_about and not await user_code.has_ended(frame, step):
        found = " It could not be stopped, and may still be running."
    elif probe and about not in state.asked_about and state.steps[step].tries < MOST_PROBED_TRIES:
        if (probed := await _run_probe(probe)) is None:
            return
        found = probed
    name, given, _ = action()
    text = f"It is not known whether this was applied: {name}.{found}"
    if reason := refusal_to_repeat(frame, about, text, given):
        frame.journal.record(Waived(subject=step, reason=reason))
        raise WorkWaived(reason)


async def confirm_rerun(
    frame: Frame,
    member: BoundWorker,
    brief: Callable[[], Brief],
    event: str = "it asked its question",
) -> None:
    """An unsafe worker restarts from the top after a question or a mark. Check that it may."""
    about, found, probe = f"{frame.id} again", "", _probe(frame, member, brief)
    if probe and about not in frame.state.asked_about:
        if (probed := await _run_probe(probe)) is None:
            return
        found = probed
    name, given, _ = _action(member, brief)
    text = (
        f"This is unsafe to repeat, and may have acted before {event}: {name}."
        f"{found} `retry` runs it again from the start."
    )
    if reason := refusal_to_repeat(frame, about, text, given):
        raise WorkWaived(reason)


def refusal_to_repeat(frame: Frame, about: str, text: str, sources: str = "") -> str | None:
    """Ask whether unsafe work may run again. Returns None for yes, or else the reason."""
    answer = ask(frame, about, "unknown_effect", text, sources=sources)
    if answer == "retry":
        return None
    return "A person says that it was applied." if answer == "applied" else "A person skipped it."


def awaits_answer(frame: Frame, step: str) -> bool:
    """Is there an open question about whether this step took effect?"""
    question = frame.state.asked_about.get(_doubt_subject(frame, step))
    return question is not None and question.answer is None


def was_applied(frame: Frame, step: str) -> bool:
    """Has a person said that this step, which has no outcome, took effect?"""
    question = (
        frame.state.asked_about.get(_doubt_subject(frame, step))
        if step in frame.state.steps
        else None
    )
    return question is not None and question.answer == "applied"


def _doubt_subject(frame: Frame, step: str) -> str:
    return f"{step} try {frame.state.steps[step].tries}"


def _probe(frame: Frame, member: BoundWorker, brief: Callable[[], Brief]) -> Probe | None:
    probe = member.worker.probe
    return (lambda: user_code.invoke(frame, partial(probe, brief()))) if probe else None


async def _run_probe(probe: Probe) -> str | None:
    """None if the work was never applied. Otherwise, a sentence to add to the question."""
    try:
        applied = await probe()
    except Exception as error:
        return f" Its probe failed: {describe(error)}."
    if applied is False:
        return None
    return " Its probe says that it was applied." if applied else ""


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
    sources: str = "",
) -> Said:
    """Return a person's answer. If there is none yet, record the question and raise Waiting."""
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
            sources=sources,
        )
        if frame.task in frame.run.questions:
            frame.run.questions[frame.task].append(asked)
        else:
            record_question(frame, asked)
    elif (question := state.asked_about[about]).answer is not None:
        return Said.of(question)
    raise Waiting(stop_reason, "The run waits for a person.")


def record_question(frame: Frame, asked: QuestionAsked) -> None:
    """Only the coordinator calls this, so no two questions get the same number."""
    if asked.about not in frame.state.asked_about:
        name = f"q{len(frame.state.questions) + 1}"
        frame.journal.record(structs.replace(asked, question=name))


def _action(member: BoundWorker, get_brief: Callable[[], Brief]) -> Action:
    brief = get_brief()
    name = f"{member.account} with the task {as_text([brief.task])[1:-1]}"
    if brief.items:
        name += f" on {listed(item.id for item in brief.items)}"
    sources = [(f"Item {one.id}", "(An image.)" if one.image else one.text) for one in brief.items]
    sources += [(f"Input {one.id}", one.text) for one in brief.inputs]
    return Action(name, "".join(_quoted_sources(sources)))


def _with_warning(action: Callable[[], Action], failure: Task | None) -> Action:
    name, given, _ = action()
    if failure:
        name += f", although {failure.id} failed and may have acted ({clip(failure.reason)})"
    return Action(name, given)


def _quoted_sources(sources: list[tuple[str, str]]) -> Iterator[str]:
    """Each line starts with `>`, so a source's text cannot pass for part of the question."""
    shown = sources[:MOST_SOURCES_SHOWN]
    for heading, text in shown:
        room = MOST_SHOWN // len(shown)
        yield f"\n\n{heading}:"
        yield from (f"\n> {line}" for line in text[:room].splitlines())
        if len(text) > room:
            yield f"\n(And {len(text) - room:,} more characters, which are not shown.)"
    if len(sources) > len(shown):
        yield f"\n\n(And {len(sources) - len(shown):,} more, which are not shown.)"
