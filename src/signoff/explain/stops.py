"""What stopped the run, where that was not the work itself: limits, outages, files and people."""

from collections.abc import Iterator

from signoff.core import closure, result
from signoff.core import events as e
from signoff.core.audit.report import report
from signoff.core.contract import StopReason
from signoff.core.failures import Code, Limit
from signoff.core.state import State
from signoff.core.tasks import ROOT
from signoff.explain.findings import Occurrence, Problem
from signoff.explain.history import History

OUTAGE = Problem(
    "outage",
    "A model or a remote agent gave no reply",
    "Once it is back: {resume}. To use another model, add `--model NAME`. To ride out the next "
    "outage, give the model a `fallback`.",
    "Once it is back, press Resume. To survive the next outage, give the model a `fallback`.",
)
UNUSABLE = Problem(
    "disobey_task_specification",
    "The model that leads or judges gave no reply of the shape that was asked for",
    "`signoff resume {run} --model-mode schema`, or with a stronger `--model`.",
    "Press Resume to ask again. Or, in a terminal: `signoff resume {run} --model NAME`.",
)
ROOT_CHECK_CRASHED = Problem(
    "check_crashed", "A root check crashed", "Fix that entry in `accept`, then {resume}."
)
FLOW_CRASHED = Problem(
    "flow_crashed", "The flow of {who} raised", "Fix the `topology` or `route`, then {resume}."
)
TEAM_CHANGED = Problem("team_changed", "The team was changed", "Undo the change, then {resume}.")
NEVER_DONE = Problem(
    "unaware_of_termination_conditions",
    "The team went on working, though none of its work was open",
    "Say in the goal when the work is done. A supervisor can still be told: "
    '`signoff note {run} "TEXT"`, then {resume}. If it needs longer, raise `rounds`.',
    "Say in the goal when the work is done. A supervisor can still be told: leave a note, then "
    "press Resume. If it needs longer, raise `rounds`.",
)
PASSED_AROUND = Problem(
    "step_repetition",
    "Workers kept handing off the work, and none finished it",
    "Make each worker's `job` say what it handles, or narrow its `handoffs`.",
)
STALLED = Problem(
    "stalled",
    "The team stopped making progress",
    'A supervisor continues after `signoff note {run} "WHAT TO DO INSTEAD"` and {resume}. '
    "For more tries, raise `replans` or `rounds`.",
    "Leave a note that says what to do instead, and press Resume. For more tries, raise `replans` "
    "or `rounds`.",
)
GAVE_UP = Problem(
    "gave_up",
    "The supervisor gave up",
    "Waive what is open, or leave a note that says what to do instead. Then {resume}.",
)
NOT_PROVEN = Problem(
    "not_proven",
    "The patch still had a fault after the last round",
    "Read it: `signoff show {run} --out draft.patch`. Then run again with a goal that says how to "
    "fix that fault, a stronger `--model`, or more `rounds`.",
    "Read the patch. Then start a new run with a goal that says how to fix that fault, a stronger "
    "`model`, or more `rounds`.",
)
TAKEN_OVER = Problem("taken_over", "A person took the run over", "Hand it back: {resume}.")
CANCELED = Problem(
    "canceled",
    "A person canceled the run",
    "Run it again with `--reuse {run}` to keep its work.",
    "Start a new run. To keep its work, do so in a terminal: `signoff run … --reuse {run}`.",
)
INTERRUPTED = Problem(
    "interrupted", "The run was interrupted, or its process died", "{resume}.", "Press Resume."
)
ANSWERED = Problem(
    "awaits_resume", "A person has answered or waived what held it up", "{resume}.", "Press Resume."
)
DENIED = Problem(
    "denied",
    "A person denied an action",
    "An answer is final. To give another: `signoff fork {run} --answer QUESTION=approve`.",
    "An answer is final. To give another, in a terminal: "
    "`signoff fork {run} --answer QUESTION=approve`.",
)
UNREADABLE = Problem(
    "unreadable_file",
    "An input could not be read, so no worker was given it",
    "Fix or convert it, or leave it out.",
)
UNREAD_PART = Problem(
    "unreadable_file",
    "A part of an input could not be read, so its item stays open",
    "Fix the error, and run again with `--reuse {run}`. To skip all unread parts: "
    "`signoff waive {run} --unread REASON`, then {resume}.",
    "Fix the error, and start a new run. To skip the part, waive it and press Resume.",
)
INHERITED = Problem(
    "left_open_before",
    "The run that this one follows up left something open",
    "Finish that run and follow it up again, give the missing files to the follow-up, or waive.",
)
UNASSIGNED = Problem(
    "unassigned_item",
    "An item was given to no worker",
    "Have the `route`, or the flow, give every item to a worker.",
)
MARKED = Problem(
    "awaits_resume", "A person has changed a cell or sent one back", "{resume}.", "Press Resume."
)
AUDIT_FAILED = Problem(
    "audit_failed",
    "The audit found too many wrong cells",
    "Redo or check the columns with errors, then `signoff audit {run}`. Or check every cell: "
    "`signoff audit {run} --max-wrong 0`.",
    "Correct or send back the cells of the columns with errors, then audit again under Review.",
)
AUDIT_NEEDED = Problem(
    "awaits_audit",
    "Sign-off waits for an audit",
    "`signoff audit {run}`.",
    "Audit it under Review.",
)
STOPPED = Problem(
    "stopped", "The work of {who} was stopped", "Fix the error above, then run the command again."
)
SPENT = Problem("budget", "A budget ran out", "Raise the budget that ran out, then {resume}.")

_BY_CODE: dict[Code | None, Problem] = {
    "outage": OUTAGE,
    "unusable_reply": UNUSABLE,
    "flow_crashed": FLOW_CRASHED,
    "team_changed": TEAM_CHANGED,
    "root_check_crashed": ROOT_CHECK_CRASHED,
    "handoff_loop": PASSED_AROUND,
    "never_finished": NEVER_DONE,
    "gave_up": GAVE_UP,
    "not_proven": NOT_PROVEN,
}
_BY_STOP_REASON: dict[StopReason, Problem] = {
    "stalled": STALLED,
    "human_takeover": TAKEN_OVER,
    "budget_exhausted": SPENT,
}


def lacks_work(state: State) -> bool:
    """Did the run stop because some of its work was not accepted?"""
    failed = state.stopped is not None and state.stopped.code == "work_failed"
    return failed or closure.stopped_for_gaps(state)


def of_team(stop_reason: StopReason, code: Code | None) -> Problem | None:
    """None where a task, a question or a root check explains the stop better."""
    if code in ("not_accepted", "work_failed", "root_check_refused"):
        return None
    if stop_reason in ("needs_input", "risk_blocked"):
        return None
    return _BY_CODE.get(code) or _BY_STOP_REASON.get(stop_reason, STOPPED)


def _of_run(state: State, stopped: e.RunStopped) -> Problem | None:
    if stopped.interrupted:
        return INTERRUPTED
    if stopped.limit:
        return _spent(stopped.limit)
    if state.canceled and stopped.stop_reason == "canceled":
        return CANCELED
    return None if lacks_work(state) else of_team(stopped.stop_reason, stopped.code)


def _spent(limit: Limit) -> Problem:
    name, cap = limit.name, f"{limit.cap:,.12g}"
    finding = "timeout" if name == "seconds" else "budget"
    if limit.worker:
        change = f"Raise `{name}` above {cap} in that worker's `budget`, then {{resume}}."
        return Problem(finding, "A worker's own budget ran out", change)
    change = f"`signoff resume {{run}} --budget {name}=N`, with N above {cap}."
    on_page = f"Press Resume, and give a total above {cap} for {name.replace('_', ' ')}."
    return Problem(finding, "The run's budget ran out", change, on_page, repeats_its_fix=True)


def with_the_stop(history: History, others: list[Occurrence], *, driven: bool) -> list[Occurrence]:
    """All occurrences, with what stopped the run first. A stop is always explained."""
    stopped, last = history.state.stopped, history.entries[-1].seq
    first, rest = list(_people(history)), [*others, *_items(history)]
    if stopped is None:
        return [Occurrence(INTERRUPTED, [last], cause=True)] * (not driven) + first + rest
    first = [*_audit(history), *first]
    if closure.has_finished_its_work(history.state):
        return first + rest
    seq = max(seq for seq, _ in history.each(e.RunStopped))
    if stopped.stop_reason == "satisfied" and closure.has_marks_to_act_on(history.state):
        marked = [seq for seq, event in history.each(e.Marked) if event.is_a_change]
        return [*first, Occurrence(MARKED, marked[-1:], cause=True), *rest]
    problem = _of_run(history.state, stopped)
    if not problem and _is_cleared(history, seq):
        return [Occurrence(ANSWERED, [seq, last], cause=True), *first, *rest]
    found = first + rest if stopped.stop_reason in ("needs_input", "risk_blocked") else rest + first
    if problem is NEVER_DONE and any(one.cause for one in found):
        problem = STALLED
    if problem or not any(one.cause for one in found):
        said = "" if problem in (TAKEN_OVER, CANCELED, INTERRUPTED) else stopped.reason
        found.insert(0, Occurrence(problem or STOPPED, [seq], said, cause=True))
    return found


def _audit(history: History) -> Iterator[Occurrence]:
    state, audit = history.state, report(history.state.audits)
    events = [seq for seq, _ in history.each(e.AuditStarted)][-1:] or [1]
    if result.stop_reason(state) == "audit_failed":
        yield Occurrence(AUDIT_FAILED, events, audit.summary if audit else "", cause=True)
    elif result.waits_for_audit(state):
        yield Occurrence(AUDIT_NEEDED, events, audit.summary if audit else "", cause=True)


def _is_cleared(history: History, stop: int) -> bool:
    state = history.state
    if history.status == "blocked":
        return not closure.open_questions(state)
    waived = any(seq > stop for seq, _ in history.each(e.Waived))
    return waived and not closure.gaps(state, ROOT, state.scope)


def _people(history: History) -> Iterator[Occurrence]:
    state = history.state
    asked = {event.question: seq for seq, event in history.each(e.QuestionAsked)}
    if waiting := [question.asked for question in closure.open_questions(state)]:
        answers = "|".join(waiting[0].choices or ['"TEXT"'])
        change = f"`signoff answer {{run}} {waiting[0].question} {answers}`, then {{resume}}."
        problem = Problem("open_question", "A question waits for a person", change, "Answer it.")
        for one in waiting:
            said, task = f"{one.question}: {one.text}", state.tasks.get(one.task)
            yield Occurrence(problem, [asked[one.question]], said, task, cause=True)
    risks = {question.asked.question for question in closure.unapproved_risks(state)}
    for seq, answered in history.each(e.QuestionAnswered):
        one = state.questions[answered.question].asked
        if answered.answer == "deny" and one.kind != "clarification":
            task = state.tasks.get(one.task)
            ending = task or state.stopped
            ended_it = ending is not None and ending.stop_reason == "risk_blocked"
            cause = one.question in risks or (ended_it and (not task or history.is_owed(task)))
            events = [asked[one.question], seq]
            yield Occurrence(DENIED, events, f"{one.question}: {one.text}", task, cause=cause)


def _items(history: History) -> Iterator[Occurrence]:
    state = history.state
    for name, why in state.started.unreadable.items():
        if name not in state.waivers:
            yield Occurrence(UNREADABLE, [1], f"{name}: {why}", items=[name], cause=True)
    for gap in closure.unread_gaps(state):
        yield Occurrence(
            UNREAD_PART, [1], f"{gap.name}: {gap.reason}", items=[gap.name], cause=True
        )
    for gap in closure.inherited_gaps(state):
        yield Occurrence(INHERITED, [1], f"{gap.name}: {gap.reason}", cause=True)
    # Until the flow has proposed an answer, an item may only be waiting for its turn.
    if closure.stopped_for_gaps(state):
        proposed = [seq for seq, event in history.each(e.AnswerProposed) if event.frame == ROOT]
        spoken = closure.deciding_tasks(state, ROOT)
        for name in state.started.items:
            if name not in spoken and name not in state.waivers:
                yield Occurrence(UNASSIGNED, [1, *proposed[-1:]], items=[name], cause=True)
