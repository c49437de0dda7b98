"""No blind retry across branches: what one branch may have done, another does only if told to."""

from collections.abc import Iterator, Sequence

from signoff.config.team import Worker
from signoff.core.encoding import digest
from signoff.core.errors import listed
from signoff.core.events import Deed, Waived
from signoff.core.records import Task
from signoff.core.state import State
from signoff.runtime import attempts, people
from signoff.runtime.crew import Seat
from signoff.runtime.frame import Extension, Frame
from signoff.runtime.orders import Order
from signoff.runtime.signals import Excused


def may_act(worker: Worker) -> bool:
    return "unsafe" in {worker.own_effects, *(tool.effects for tool in worker.tools or ())}


class RepeatGuard(Extension):
    async def before_attempt(self, parent: Frame, seat: Seat, task: Task, order: Order) -> None:
        """Ask before a worker that can act starts on items on which another branch has acted.

        Another plan may do the same in other words, so neither name nor arguments must match.
        """
        state, worker, items = parent.state, seat.worker, task.opened.items
        if not (worker.team or may_act(worker)):
            return
        near = [None, *items] if items else list(state.kin_deeds)
        deeds = [deed for item in near for deed in state.kin_deeds.get(item, ())]
        deeds = [deed for deed in deeds if deed.branch != "copy"]
        if worker.team:  # its workers answer for themselves, and it for the calls of its flow
            deeds = [deed for deed in deeds if deed.worker == seat.account]
        frame = attempts.frame_for(parent, seat, task)
        if not deeds or (frame.id in state.steps and state.steps[frame.id].finished):
            return
        on = f" on {listed(items)}" if items else ""
        text = f"{_told(deeds)} {seat.account}{on} may do the same again."
        if reason := people.refusal_to_repeat(frame, _about(task.id, deeds), text):
            for step in sorted(state.unsettled):
                if step.startswith(f"{task.id}#"):
                    frame.journal.record(Waived(subject=step, reason=reason))
            raise Excused(reason)


def of_root(state: State) -> Iterator[tuple[str, str]]:
    """The key and the text of each question to ask before the root's flow may run at all."""
    deeds = [deed for deed in state.kin_deeds.get(None, ()) if deed.worker is None]
    for copy in (deed for deed in deeds if deed.branch == "copy"):
        text = (
            f"Run {copy.run} was copied to {copy.name}, and may have gone on there. What it did "
            "there is not known here, so unsafe steps may be done twice. Allow this run to go on?"
        )
        yield _about("~copy", [copy]), text
    if calls := [deed for deed in deeds if deed.branch != "copy"]:
        yield _about("~fork", calls), f"{_told(calls)} Allow this run's flow to do the same again?"


def _told(deeds: Sequence[Deed]) -> str:
    runs = listed(dict.fromkeys(deed.run for deed in deeds))
    names = listed(dict.fromkeys(f"{deed.name} ({deed.step})" for deed in deeds))
    when = "After the fork" if all(deed.branch == "fork" for deed in deeds) else "For the same goal"
    return f"{when}, run {runs} started what is unsafe to repeat: {names}."


def _about(task: str, deeds: Sequence[Deed]) -> str:
    """An answer holds only until there is another deed."""
    return f"{task} kin {digest(sorted({(deed.step, deed.at) for deed in deeds}))}"
