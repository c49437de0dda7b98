"""What a run's status means for the server: its phase for a caller, and its state for a person.

Both refine `core.result.status`, which alone decides whether a run is signed off.
"""

from typing import Literal

from signoff.core import closure, result
from signoff.core.events import FROM_PEOPLE, Caller, Entry, RunResumed
from signoff.core.result import is_interrupted
from signoff.core.state import State
from signoff.core.tasks import ROOT
from signoff.server.run_cache import Fold
from signoff.store.base import Store

Need = Literal["answer", "resume", "decision"]
RunState = Literal[
    "queued",
    "running",
    "stopping",
    "abandoned",
    "interrupted",
    "taken_over",
    "blocked",
    "awaits_audit",
    "partial",
    "failed",
    "canceled",
    "complete",
    "unreadable",
]
OnAnswer = Literal["continues", "resumes", "may_resume", "stays"]
Phase = Literal["queued", "running", "blocked", "complete", "partial", "failed", "canceled"]
ACTIVE: frozenset[Phase] = frozenset({"queued", "running"})
ENDED: frozenset[Phase] = frozenset({"complete", "partial", "failed", "canceled"})


def is_final(state: State) -> bool:
    """Is the run signed off or canceled? Then it cannot change."""
    return result.status(state) == "complete" or (state.canceled and state.stopped is not None)


def is_taken_over(state: State) -> bool:
    """True from the request on, though the work in flight may not have finished."""
    return state.stop_requested is not None and not state.canceled


def run_state(state: State) -> RunState:
    """As far as the events tell. Only the lease shows that a running run is queued or abandoned."""
    status = result.status(state)
    if status == "running":
        return "stopping" if state.stop_requested else "running"
    if is_final(state):
        return "complete" if status == "complete" else "canceled"
    if result.waits_for_audit(state):
        return "awaits_audit"
    if is_taken_over(state):
        return "taken_over"
    return "interrupted" if is_interrupted(state) else status


def on_answer(state: State) -> OnAnswer:
    """What an answer does to the run. It never lifts a stop that had another cause."""
    if state.stop_requested or state.eval:
        return "stays"
    if state.stopped is None:
        return "continues"
    if not _stopped_to_ask(state):
        return "stays"
    return "resumes" if state.started.origin.caller else "may_resume"


def _stopped_to_ask(state: State) -> bool:
    stop_reason = state.stopped.stop_reason if state.stopped else None
    return stop_reason in ("needs_input", "risk_blocked")


def need(state: State) -> Need | None:
    """What a person can do for the run next."""
    if is_final(state):
        return None
    asked = {one.asked.kind for one in closure.open_questions(state)}
    if state.eval:  # an eval scores its trial as it is, unless an effect's outcome is unknown
        return "answer" if "unknown_effect" in asked else None
    if asked:
        return "answer"
    if (status := result.status(state)) == "running":
        return None
    if result.waits_for_audit(state):
        return "decision"
    is_paused = status == "blocked" or is_interrupted(state) or is_taken_over(state)
    is_cleared = closure.lacks_only_a_resume(state) or closure.has_marks_to_act_on(state)
    return "resume" if is_paused or is_cleared else "decision"


def only_waits(state: State) -> bool:
    """Would a resume do nothing, because the run stopped for questions that are all still open?"""
    questions = len(closure.open_questions(state))
    if not (questions and _stopped_to_ask(state)) or state.awaits_resume:
        return False
    # A waiver closes a question without an answer.
    return questions == sum(one.answer is None for one in state.questions.values())


class ServedRun(Fold):
    """A run that a caller started. If its phase is active, the server executes it unasked."""

    def __init__(self, store: Store, run: str) -> None:
        super().__init__(store, run)
        self._has_new_input = False
        """A person has answered or steered the run since it was last resumed."""
        self._gave_up_at: int | None = None
        self.catch_up()

    def catch_up(self) -> None:
        if (seq := self.store.head(self.run)[0]) != self.seq:
            self.move_to(seq)
            self.phase: Phase = self._phase()

    def give_up(self) -> None:
        """This process failed to resume the run. It will not retry until there is a new event."""
        self.catch_up()
        self._gave_up_at = self.seq
        self.phase = self._phase()

    @property
    def is_stuck(self) -> bool:
        return self._gave_up_at == self.seq and self._is_resumable()

    @property
    def caller(self) -> Caller:
        caller = self.state.started.origin.caller
        assert caller, "only a run that a caller started is served"
        return caller

    @property
    def progress(self) -> tuple[int, int | None]:
        """The accepted items and the total. With no items: the accepted tasks, and no total."""
        if not self.state.scope:
            return len(closure.accepted_work(self.state, ROOT)), None
        deciding = closure.deciding_tasks(self.state, ROOT).items()
        left_out = closure.partly_read(self.state) | self.state.waivers.keys()
        accepted = sum(task.accepted and item not in left_out for item, task in deciding)
        return accepted, len(self.state.scope)

    def _apply(self, entry: Entry) -> None:
        super()._apply(entry)
        if isinstance(entry.event, (RunResumed, *FROM_PEOPLE)):
            self._has_new_input = not isinstance(entry.event, RunResumed)

    def _phase(self) -> Phase:
        status = result.status(self.state)
        if is_final(self.state):
            return "complete" if status == "complete" else "canceled"
        if self.is_stuck:
            return "blocked"
        if self._is_resumable():
            return "running" if self.seq > 1 else "queued"
        return "blocked" if is_taken_over(self.state) else status

    def _is_resumable(self) -> bool:
        """It was interrupted, or it stopped to ask and a person has replied. A resume would undo
        a takeover, even one whose process died before it could stop."""
        state = self.state
        if is_taken_over(state):
            return False
        if state.stopped is None or is_interrupted(state):
            return True
        if closure.has_finished_its_work(state):
            return False
        asked = result.status(state) == "blocked" or state.stopped.stop_reason == "risk_blocked"
        settled = state.awaits_resume or not closure.open_questions(state)
        return asked and settled and self._has_new_input
