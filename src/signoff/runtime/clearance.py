"""The gate's rules for starting a worker: no repeat, any approval, and no effect in doubt."""

from collections.abc import Callable, Iterator
from functools import partial

from signoff.core import closure
from signoff.core.contract import Brief, as_text
from signoff.core.errors import clip, listed
from signoff.core.records import Task
from signoff.runtime import elsewhere, people
from signoff.runtime.crew import Seat
from signoff.runtime.frame import Frame
from signoff.runtime.invoke import invoke
from signoff.runtime.people import Action
from signoff.runtime.signals import Excused, Refused

UNSAFE_HINT = "If the worker changes nothing, declare `effects: none` on it or on its tools."

MOST_SHOWN = 20_000
"""Characters of its items and inputs that a question about a worker shows."""
MOST_SOURCES_SHOWN = 50


async def obtain(frame: Frame, seat: Seat, task: Task, brief: Callable[[], Brief]) -> None:
    worker, action = seat.worker, partial(_action, seat, brief)
    _check_not_a_repeat(frame, task)
    # In other words it may be the same work again, which only a person can tell.
    mishap = None if task.attempts else frame.state.mishaps.get((seat.account, *task.opened.items))
    about, gated = f"{task.id} {task.opened.work}", worker.approval or bool(mishap)
    warned, target = partial(_warned, action, mishap), f"the worker {seat.account}"
    people.permit(frame, about, warned, seat.labels, target, gated)
    if task.attempts and not (worker.a2a and elsewhere.is_accounted_for(frame, frame.id)):
        probe = _probe(frame, seat, brief)
        await people.clear_doubt(frame, frame.id, action, probe, accumulates=worker.accumulates)


async def obtain_again(frame: Frame, seat: Seat, brief: Callable[[], Brief]) -> None:
    """For a worker that did something unsafe, then asked a question, and has its answer."""
    await people.clear_rerun(frame, partial(_action, seat, brief), _probe(frame, seat, brief))


def _probe(frame: Frame, seat: Seat, brief: Callable[[], Brief]) -> people.Probe | None:
    probe = seat.worker.probe
    return (lambda: invoke(frame, partial(probe, brief()))) if probe else None


def confirm(frame: Frame, task: Task) -> None:
    """What may have changed while the task waited for a place."""
    if closure.is_waived(frame.state, task):
        raise Excused("A person waived it.")
    _check_not_a_repeat(frame, task)


def _warned(action: Callable[[], Action], mishap: Task | None) -> Action:
    name, given, _ = action()
    if mishap:
        name += f", although {mishap.id} failed and may have acted ({clip(mishap.reason)})"
    return Action(name, given)


def _action(seat: Seat, briefed: Callable[[], Brief]) -> Action:
    brief = briefed()
    name = f"{seat.account} with the task {as_text([brief.task])[1:-1]}"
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
    if task.attempts or not frame.state.touched:
        return
    new, earlier = task.opened, list(task.replaces)
    same = [frame.state.touched.get(new.work)]
    for old in earlier:
        earlier += old.replaces
        was = old.opened
        if was.worker == new.worker or (was.instruction, was.items) == (new.instruction, new.items):
            same.append(old if old.touched else None)
    if old_one := next(filter(None, same), None):
        why = f"It was not run: it would repeat {old_one.id}, which is unsafe."
        first = f" That was not accepted: {old_one.reason}" if old_one.reason else ""
        has_hint = any(verdict.not_retried for verdict in old_one.verdicts)
        hint = "" if has_hint else f" {UNSAFE_HINT}"
        raise Refused("attempts_exhausted", why + first + hint, "unsafe_repeat")
