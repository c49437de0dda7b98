"""What workers did on the way: repeats, lost context, and words that went unheeded."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from signoff.core import events as e
from signoff.core.contract import as_text
from signoff.core.diagnosis.findings import Kind, Sign
from signoff.core.diagnosis.trail import Trail
from signoff.core.tasks import attempt_id

SAME_CALL = Kind(
    "step_repetition",
    "{who} made a tool call that it had already made, and got the same result",
    "Say in the `job` of {who} what to do with the result, or give it a stronger `model`. "
    "`max_turns` caps the waste.",
)
SAME_TASK = Kind(
    "step_repetition",
    "{who} was given the very task that it had already had accepted",
    "Give whoever hands out the work a stronger `model`, or say in the goal what is left to do.",
)
SAME_REPORT = Kind(
    "step_repetition",
    "{who} answered a rejection with the very same report",
    "More `attempts` will not help. Give a model `escalate`, so that a stronger one retries. Have "
    "a function read `brief.feedback`.",
)
UNHEEDED = Kind(
    "ignored_other_agents_input",
    "{who} was told something by a reviewer or a person, and gave the very same report",
    "Give a model `escalate` or a stronger `model`. Have a function read `brief.feedback`.",
)
FORGOT = Kind(
    "loss_of_conversation_history",
    "{who} outgrew its model's window, so earlier tool results were dropped or cut",
    "Give {who} a `model` with a larger window, or `tools` that return less.",
)
UNASKED = Kind(
    "fail_to_ask_for_clarification",
    "{who} had a question, and left it in its report instead of asking",
    "Answer it in the goal. A worker that reports `blocked` has its question put to a person.",
)
UNREAD_NOTE = Kind(
    "unread_note",
    "A person's note came too late for any worker or supervisor to get it",
    "Put it in the goal of a follow-up, with `--after {run}`.",
)
TOOL_FAILED = Kind(
    "tool_failed",
    "A tool that {who} called gave an error",
    "If the call was wrong, say in the `job` of {who} how to use the tool. If the tool is at "
    "fault, mend that entry in `tools`.",
)
CALL_FAILED = Kind(
    "outage",
    "A model call failed, and had to be made again",
    "Give the model a `fallback`. Against a rate limit, set its `rpm` or `concurrency`.",
)


def signs(trail: Trail) -> Iterator[Sign]:
    for look in (_reports, _tasks, _calls, _turns, _questions, _notes, _failed_calls):
        yield from look(trail)


def _reports(trail: Trail) -> Iterator[Sign]:
    for rulings in trail.rulings.values():
        for number, (before, after) in enumerate(pairwise(rulings), 2):
            told = before.event.verdict
            if told.checked_by and before.report == after.report:
                spoke = "person" in told.checked_by or re.match(r"\S+ sent it back", told.feedback)
                kind, said = (UNHEEDED, told.feedback) if spoke else (SAME_REPORT, "")
                filed = trail.finished[attempt_id(after.task.id, number)]
                yield Sign(kind, [before.seq, filed], said, after.task)


def _tasks(trail: Trail) -> Iterator[Sign]:
    """Copies that run side by side are meant, as is a repeat that comes with feedback."""
    done: dict[tuple[str, ...], int] = {}
    for entry in trail.entries:
        match entry.event:
            case e.AttemptJudged(state="complete", task=name):
                done.setdefault(_work(trail.state.tasks[name].opened), entry.seq)
            case e.TaskOpened(purpose="work", feedback="") as opened if _work(opened) in done:
                task = trail.state.tasks[opened.task]
                yield Sign(SAME_TASK, [done[_work(opened)], entry.seq], opened.instruction, task)


def _work(opened: e.TaskOpened) -> tuple[str, ...]:
    return opened.frame, opened.work, opened.criteria, opened.form


def _calls(trail: Trail) -> Iterator[Sign]:
    """After a call that may have changed something, it is no waste to look again."""
    seen: dict[str, dict[tuple[str, ...], int]] = defaultdict(dict)
    for seq, call, value in trail.outcomes("tool"):
        frame, _, key = call.step.rpartition("/")
        task, same = trail.task_of(frame), (call.name, call.identity, value)
        if error := trail.values.load(value).get("error"):
            yield Sign(TOOL_FAILED, [seq], f"{call.name}: {error}", task)
        if same in seen[frame] and call.request and task and re.search(r"call-\d+$", key):
            said = f"{call.name}({as_text(trail.values.load(call.request))})"
            yield Sign(SAME_CALL, [seen[frame][same], seq], said, task)
        elif call.effects != "none":
            seen[frame].clear()
        seen[frame].setdefault(same, seq)


def _turns(trail: Trail) -> Iterator[Sign]:
    """A tool loop goes on after an overflow only by shedding some of its history."""
    for seq, call, value in trail.outcomes("model"):
        turn = re.fullmatch(r"(.*turn-)(\d+)", call.step) if call.name == "work" else None
        went_on = turn and f"{turn[1]}{int(turn[2]) + 1}" in trail.state.steps
        if went_on and trail.values.load(value).get("finish") == "overflow":
            yield Sign(FORGOT, [seq], task=trail.state.tasks.get(call.task))


def _questions(trail: Trail) -> Iterator[Sign]:
    for *_, (_, event, task, report) in trail.rulings.values():
        kept = event.state in ("complete", "partial") and not task.opened.team
        if report and kept and task.opened.purpose == "work" and trail.stands(task):
            left = trail.values.report(report).unresolved
            if question := next((text for text in left if text.rstrip().endswith("?")), None):
                yield Sign(UNASKED, [trail.finished[task.frame]], question, task)


def _notes(trail: Trail) -> Iterator[Sign]:
    """Only on a complete run is it certain that nobody will."""
    if trail.status == "complete":
        starts = trail.each(e.StepStarted)
        heard = [seq for seq, step in starts if step.kind == "attempt" or step.name == "news"]
        for seq, note in trail.each(e.NoteLeft):
            if not heard or seq > heard[-1]:
                yield Sign(UNREAD_NOTE, [seq], note.text)


def _failed_calls(trail: Trail) -> Iterator[Sign]:
    for seq, cut in trail.each(e.StepInterrupted):
        step = trail.state.steps[cut.step]
        if step.started.kind == "model" and step.finished and cut.reason.startswith("ModelError"):
            said = cut.reason.removeprefix("ModelError: ")
            yield Sign(CALL_FAILED, [seq], said, trail.state.tasks.get(step.started.task))
