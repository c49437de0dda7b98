"""The gate's rules for starting a worker: no repeat, any approval, and no effect in doubt."""

from collections.abc import Callable
from functools import partial

from signoff.core import closure
from signoff.core.contract import Brief, as_text
from signoff.core.errors import clip, listed
from signoff.core.records import Task
from signoff.runtime import elsewhere, people
from signoff.runtime.crew import Seat
from signoff.runtime.frame import Frame
from signoff.runtime.invoke import invoke
from signoff.runtime.signals import Excused, Refused

UNSAFE_HINT = "If the worker changes nothing, declare `effects: none` on it or on its tools."


async def obtain(frame: Frame, seat: Seat, task: Task, brief: Callable[[], Brief]) -> None:
    worker, action = seat.worker, partial(_action, seat, brief)
    _check_not_a_repeat(frame, task)
    # In other words it may be the same work again, which only a person can tell.
    mishap = None if task.attempts else frame.state.mishaps.get((seat.account, *task.opened.items))
    about, gated = f"{task.id} {task.opened.work}", worker.approval or bool(mishap)
    people.permit(frame, about, partial(_warned, action, mishap), seat.labels, gated)
    if task.attempts and not (worker.a2a and elsewhere.is_accounted_for(frame, frame.id)):
        probe = partial(_probe, frame, worker.probe, brief) if worker.probe else None
        await people.clear_doubt(frame, frame.id, action, probe)


async def _probe(frame: Frame, probe: Callable[..., object], brief: Callable[[], Brief]) -> object:
    return await invoke(frame, partial(probe, brief()))


def confirm(frame: Frame, task: Task) -> None:
    """What may have changed while the task waited for a place."""
    if closure.is_waived(frame.state, task):
        raise Excused("A person waived it.")
    _check_not_a_repeat(frame, task)


def _warned(action: Callable[[], str], mishap: Task | None) -> str:
    if mishap is None:
        return action()
    return f"{action()}, although {mishap.id} failed and may have acted ({clip(mishap.reason)})"


def _action(seat: Seat, briefed: Callable[[], Brief]) -> str:
    brief = briefed()
    said = f"{seat.account} with the task {as_text([brief.task])[1:-1]}"
    if brief.items:
        said += f" on {listed(item.id for item in brief.items)}"
    if brief.inputs:
        said += f", given {listed(f'{one.id} ({clip(one.text)})' for one in brief.inputs)}"
    return said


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
        hint = "" if UNSAFE_HINT in first else f" {UNSAFE_HINT}"
        raise Refused("attempts_exhausted", why + first + hint)
