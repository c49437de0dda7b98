"""What stopped the run, where that was not the work itself: limits, outages, files and people."""

import re
from collections.abc import Iterator

from signoff.core import closure
from signoff.core import events as e
from signoff.core.contract import StopReason
from signoff.core.diagnosis.findings import Kind, Sign
from signoff.core.diagnosis.trail import Trail
from signoff.core.errors import ONCE_MENDED
from signoff.core.tasks import ROOT

RESUME = "`signoff resume {run}`"

OUTAGE = Kind(
    "outage",
    "A model or a remote agent gave no reply",
    f"Once it is back: {RESUME}. To use another model, add `--model NAME`. To ride out the next "
    "outage, give the model a `fallback`.",
)
UNUSABLE = Kind(
    "disobey_task_specification",
    "The model that leads or judges gave no reply of the shape that was asked for",
    "`signoff resume {run} --model-mode schema`, or with a stronger `--model`.",
)
ROOT_CHECK_CRASHED = Kind(
    "check_crashed", "A root check crashed", f"Mend that entry in `accept`, then {RESUME}."
)
FLOW_CRASHED = Kind(
    "flow_crashed", "The flow of {who} raised", f"Mend the `topology` or `route`, then {RESUME}."
)
MISFIT = Kind("team_changed", "The team was changed", f"Undo the change, then {RESUME}.")
NEVER_DONE = Kind(
    "unaware_of_termination_conditions",
    "The team went on working, though none of its work was open",
    "Say in the goal when the work is done. A supervisor can still be told: "
    f'`signoff note {{run}} "TEXT"`, then {RESUME}. If it needs longer, raise `rounds`.',
)
PASSED_AROUND = Kind(
    "step_repetition",
    "The work was handed round, and nobody finished it",
    "Make each worker's `job` say what is its own, or narrow its `handoffs`.",
)
STALLED = Kind(
    "stalled",
    "The team stopped making headway",
    f'A supervisor goes on after `signoff note {{run}} "WHAT TO DO INSTEAD"` and {RESUME}. '
    "For more tries, raise `replans` or `rounds`.",
)
TAKEN_OVER = Kind("taken_over", "A person took the run over", f"Hand it back: {RESUME}.")
CANCELED = Kind(
    "canceled", "A person canceled the run", "Run it again with `--reuse {run}` to keep its work."
)
INTERRUPTED = Kind("interrupted", "The run was interrupted, or its process died", f"{RESUME}.")
ANSWERED = Kind("awaits_resume", "A person has answered or waived what held it up", f"{RESUME}.")
DENIED = Kind(
    "denied",
    "A person denied an action",
    "An answer is final. To give another: `signoff fork {run} --answer QUESTION=approve`.",
)
UNREADABLE = Kind(
    "unreadable_file",
    "An input could not be read, so no worker was given it",
    "Mend or convert it, or leave it out.",
)
INHERITED = Kind(
    "left_open_before",
    "The run that this one follows up left something open",
    "Finish that run and follow it up again, give the missing files to the follow-up, or waive.",
)
UNASSIGNED = Kind(
    "unassigned_item",
    "An item was given to no worker",
    "Have the `route`, or the flow, give every item to a worker.",
)
STOPPED = Kind("stopped", "The flow ended the work of {who}", "Mend what it names, and run again.")

_ENDINGS: list[tuple[StopReason, str, Kind]] = [
    ("error", f".*{re.escape(ONCE_MENDED)}", OUTAGE),
    ("error", r"The model .* gave no usable", UNUSABLE),
    ("error", r"The flow .* raised", FLOW_CRASHED),
    ("error", r"The team no longer fits", MISFIT),
    ("root_check_failed", r"The check \S+ crashed", ROOT_CHECK_CRASHED),
    ("stalled", r"\S+ hands the work to|The work changed hands", PASSED_AROUND),
    ("stalled", r"The board is not quiet|It has had \d+ rounds\.$", NEVER_DONE),
    ("stalled", r"It made no headway with \d+ plans?\.$", NEVER_DONE),
    ("stalled", "", STALLED),
    ("human_takeover", "", TAKEN_OVER),
    ("canceled", r"A person canceled", CANCELED),
]


def is_for_want_of_work(reason: str) -> bool:
    endings = r"Not accepted: |Every worker keeps failing|\S+ (gave no answer|fell short): "
    return bool(re.match(endings, reason))


def of_team(stop_reason: StopReason, reason: str) -> Kind | None:
    """None where other signs tell it better: those of a task, a question or a root check."""
    if is_for_want_of_work(reason) or stop_reason in ("needs_input", "risk_blocked"):
        return None
    if reason.startswith("The root check refused"):
        return None
    if cap := re.match(r"(?:The|(\S+)'s) budget of (\w+)=([\d,.e+-]+)", reason):
        return _spent(cap[1], cap[2], cap[3])
    for why, words, kind in _ENDINGS:
        if why == stop_reason and re.match(words, reason, re.DOTALL):
            return kind
    return STOPPED


def _spent(worker: str | None, name: str, cap: str) -> Kind:
    kind = "timeout" if name == "seconds" else "budget"
    if worker:
        change = f"Raise `{name}` above {cap} in that worker's `budget`, then {RESUME}."
        return Kind(kind, "A worker's own budget ran out", change)
    change = f"`signoff resume {{run}} --budget {name}=N`, with N above {cap}."
    return Kind(kind, "The run's budget ran out", change)


def with_the_stop(trail: Trail, others: list[Sign], *, driven: bool) -> list[Sign]:
    """All the signs, with those of what stopped the run first. A stop never goes unexplained."""
    stopped, last = trail.state.stopped, trail.entries[-1].seq
    first, rest = list(_people(trail)), [*others, *_items(trail)]
    if stopped is None:
        return [Sign(INTERRUPTED, [last], cause=True)] * (not driven) + first + rest
    if trail.status == "complete":
        return first + rest
    seq = max(seq for seq, _ in trail.each(e.RunStopped))
    kind = INTERRUPTED if stopped.interrupted else of_team(stopped.stop_reason, stopped.reason)
    if not kind and _is_cleared(trail, seq):
        return [Sign(ANSWERED, [seq, last], cause=True), *first, *rest]
    signs = first + rest if stopped.stop_reason in ("needs_input", "risk_blocked") else rest + first
    if kind is NEVER_DONE and any(sign.cause for sign in signs):
        kind = STALLED
    if kind or not any(sign.cause for sign in signs):
        said = (
            "" if kind in (TAKEN_OVER, CANCELED, INTERRUPTED) else _without_advice(stopped.reason)
        )
        signs.insert(0, Sign(kind or STOPPED, [seq], said, cause=True))
    return signs


def _is_cleared(trail: Trail, stop: int) -> bool:
    state = trail.state
    if trail.status == "blocked":
        return not closure.open_questions(state)
    waived = any(seq > stop for seq, _ in trail.each(e.Waived))
    return waived and not closure.gaps(state, ROOT, state.scope)


def _without_advice(reason: str) -> str:
    return re.sub(r" (Resume|Raise it|Mend it and) [^.]*\.$", "", reason)


def _people(trail: Trail) -> Iterator[Sign]:
    state = trail.state
    asked = {event.question: seq for seq, event in trail.each(e.QuestionAsked)}
    if waiting := [question.asked for question in closure.open_questions(state)]:
        answers = "|".join(waiting[0].choices or ['"TEXT"'])
        change = f"`signoff answer {{run}} {waiting[0].question} {answers}`, then {RESUME}."
        kind = Kind("open_question", "A question waits for a person", change)
        for one in waiting:
            said, task = f"{one.question}: {one.text}", state.tasks.get(one.task)
            yield Sign(kind, [asked[one.question]], said, task, cause=True)
    risks = {question.asked.question for question in closure.standing_risks(state)}
    for seq, answered in trail.each(e.QuestionAnswered):
        one = state.questions[answered.question].asked
        if answered.answer == "deny" and one.kind != "clarification":
            task = state.tasks.get(one.task)
            ending = task or state.stopped
            ended_it = ending is not None and ending.stop_reason == "risk_blocked"
            cause = one.question in risks or (ended_it and (not task or trail.is_owed(task)))
            events = [asked[one.question], seq]
            yield Sign(DENIED, events, f"{one.question}: {one.text}", task, cause=cause)


def _items(trail: Trail) -> Iterator[Sign]:
    state = trail.state
    for name, why in state.started.unreadable.items():
        if name not in state.waivers:
            yield Sign(UNREADABLE, [1], f"{name}: {why}", items=[name], cause=True)
    for gap in closure.inherited_gaps(state):
        yield Sign(INHERITED, [1], f"{gap.name}: {gap.reason}", cause=True)
    # Until the flow has proposed an answer, an item may only be waiting for its turn.
    if state.stopped and state.stopped.reason.startswith("Not accepted: "):
        proposed = [seq for seq, event in trail.each(e.AnswerProposed) if event.frame == ROOT]
        spoken = closure.speakers(state, ROOT)
        for name in state.started.items:
            if name not in spoken and name not in state.waivers:
                yield Sign(UNASSIGNED, [1, *proposed[-1:]], items=[name], cause=True)
