"""Wasted or misdirected work: repeats, lost context, ignored feedback and failed plans."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from signoff.core import events as e
from signoff.core.contract import StopReason, as_text
from signoff.core.errors import listed
from signoff.core.tasks import attempt_id
from signoff.explain.findings import Occurrence, Problem
from signoff.explain.history import History

# What workers did: repeats, lost context and ignored feedback

SAME_CALL = Problem(
    "step_repetition",
    "{who} made a tool call that it had already made, and got the same result",
    "Say in the `job` of {who} what to do with the result, or give it a stronger `model`. "
    "`max_turns` caps the waste.",
)
SAME_TASK = Problem(
    "step_repetition",
    "{who} was given a task that it had already completed",
    "Give whoever hands out the work a stronger `model`, or say in the goal what is left to do.",
)
SAME_REPORT = Problem(
    "step_repetition",
    "{who} answered a rejection with the same report",
    "More `attempts` will not help. Give a model `escalate`, so that a stronger one retries. Have "
    "a function read `brief.feedback`.",
)
IGNORED = Problem(
    "ignored_other_agents_input",
    "{who} was told something by a reviewer or a person, and gave the same report",
    "Give a model `escalate` or a stronger `model`. Have a function read `brief.feedback`.",
)
FORGOT = Problem(
    "loss_of_conversation_history",
    "{who} outgrew its model's window, so earlier tool results were set aside",
    "Give {who} a `model` with a larger window, or `tools` that return less.",
)
UNASKED = Problem(
    "fail_to_ask_for_clarification",
    "{who} had a question, and left it in its report instead of asking",
    "Answer it in the goal. A worker that reports `blocked` has its question put to a person.",
)
UNREAD_NOTE = Problem(
    "unread_note",
    "A person's note came too late for any worker or supervisor to get it",
    "Put it in the goal of a follow-up, with `--after {run}`.",
    "Put it in the goal of a follow-up, in a terminal: `signoff run GOAL --after {run}`.",
)
TOOL_FAILED = Problem(
    "tool_failed",
    "A tool that {who} called gave an error",
    "If the call was wrong, say in the `job` of {who} how to use the tool. If the tool is at "
    "fault, fix that entry in `tools`.",
)
CALL_FAILED = Problem(
    "outage",
    "A model call failed, and had to be made again",
    "Give the model a `fallback`. Against a rate limit, set its `rpm` or `concurrency`.",
)


def of_workers(history: History) -> Iterator[Occurrence]:
    for look in (_reports, _tasks, _calls, _turns, _questions, _notes, _failed_calls):
        yield from look(history)


def _reports(history: History) -> Iterator[Occurrence]:
    for attempts in history.attempts.values():
        for number, (before, after) in enumerate(pairwise(attempts), 2):
            told = before.event.verdict
            if told.checked_by and before.report == after.report:
                objected = "person" in told.checked_by or told.code == "reviewer_rejected"
                problem, said = (IGNORED, told.feedback) if objected else (SAME_REPORT, "")
                report = history.finished[attempt_id(after.task.id, number)]
                yield Occurrence(problem, [before.seq, report], said, after.task)


def _tasks(history: History) -> Iterator[Occurrence]:
    """Copies that run side by side are meant, as is a repeat that comes with feedback."""
    done: dict[tuple[str, ...], int] = {}
    for entry in history.entries:
        match entry.event:
            case e.AttemptJudged(state="complete", task=name):
                done.setdefault(_work(history.state.tasks[name].opened), entry.seq)
            case e.TaskOpened(purpose="work", feedback="") as opened if _work(opened) in done:
                task = history.state.tasks[opened.task]
                yield Occurrence(
                    SAME_TASK, [done[_work(opened)], entry.seq], opened.instruction, task
                )


def _work(opened: e.TaskOpened) -> tuple[str, ...]:
    return opened.frame, opened.work, opened.criteria, opened.form


def _calls(history: History) -> Iterator[Occurrence]:
    """After a call that may have changed something, it is no waste to look again."""
    seen: dict[str, dict[tuple[str, ...], int]] = defaultdict(dict)
    for seq, call, value in history.outcomes("tool"):
        frame, _, key = call.step.rpartition("/")
        task, same = history.task_of(frame), (call.name, call.identity, value)
        if error := history.values.load(value).get("error"):
            yield Occurrence(TOOL_FAILED, [seq], f"{call.name}: {error}", task)
        if same in seen[frame] and call.request and task and re.search(r"call-\d+$", key):
            said = f"{call.name}({as_text(history.values.load(call.request))})"
            yield Occurrence(SAME_CALL, [seen[frame][same], seq], said, task)
        elif call.effects != "none":
            seen[frame].clear()
        seen[frame].setdefault(same, seq)


def _turns(history: History) -> Iterator[Occurrence]:
    """A tool loop goes on after an overflow only by shedding some of its history."""
    for seq, call, value in history.outcomes("model"):
        turn = re.fullmatch(r"(.*turn-)(\d+)", call.step) if call.name == "work" else None
        went_on = turn and f"{turn[1]}{int(turn[2]) + 1}" in history.state.steps
        if went_on and history.values.load(value).get("finish") == "overflow":
            yield Occurrence(FORGOT, [seq], task=history.state.tasks.get(call.task))


def _questions(history: History) -> Iterator[Occurrence]:
    for *_, (_, event, task, report) in history.attempts.values():
        kept = event.state in ("complete", "partial") and not task.opened.team
        if report and kept and task.opened.purpose == "work" and history.stands(task):
            left = history.values.report(report).unresolved
            if question := next((text for text in left if text.rstrip().endswith("?")), None):
                yield Occurrence(UNASKED, [history.finished[task.frame]], question, task)


def _notes(history: History) -> Iterator[Occurrence]:
    """Only on a complete run is it certain that nobody will."""
    if history.status == "complete":
        starts = history.each(e.StepStarted)
        heard = [seq for seq, step in starts if step.kind == "attempt" or step.name == "news"]
        for seq, note in history.each(e.NoteLeft):
            if not heard or seq > heard[-1]:
                yield Occurrence(UNREAD_NOTE, [seq], note.text)


def _failed_calls(history: History) -> Iterator[Occurrence]:
    for seq, cut in history.each(e.StepInterrupted):
        step = history.state.steps[cut.step]
        if cut.code == "model_error" and step.finished:
            yield Occurrence(
                CALL_FAILED, [seq], cut.reason, history.state.tasks.get(step.started.task)
            )


# Refused answers, and a supervisor's plans and rounds

REFUSED = Problem(
    "premature_termination",
    "The root check rejected the answer",
    "Say in the goal, or in the `job` of whoever writes the answer, what the check wants. For "
    "more tries, raise the team's `attempts`. If the check is wrong, change `accept` or "
    "`judge_model`.",
)
SAID_DONE = Problem(
    "premature_termination",
    "The supervisor said that the goal was met, while steps or items were open",
    "Fix what kept them open. If it still says so, give the team a stronger `model`.",
)
LOOPED = Problem(
    "step_repetition",
    "The supervisor found that the team was repeating itself",
    "Make each worker's `job` say what it can and cannot do. With a lower `stalls`, a new plan "
    "comes sooner.",
)
DERAILED = Problem(
    "task_derailment",
    "The supervisor said that some accepted steps made no progress towards the goal",
    "Make the goal more exact, or set `review_plan: true` to see each plan before it runs.",
)
GUESSED = Problem(
    "fail_to_ask_for_clarification",
    "The plan rested on guesses, and nobody was asked",
    "Put those facts in the goal, or set `review_plan: true` to see each plan before it runs.",
)


@dataclass
class _SinceRound:
    """What one frame has done since its last round."""

    said_done: int | None = None
    work: list[tuple[int, e.AttemptJudged]] = field(default_factory=list)


def of_supervisors(history: History) -> Iterator[Occurrence]:
    yield from _refusals(history)
    frames: dict[str, _SinceRound] = defaultdict(_SinceRound)
    for entry in history.entries:
        match entry.event:
            case e.AnswerProposed(frame=frame):
                frames[frame].said_done = None
            case e.AttemptJudged(task=task, state=state) as judged if state != "pending":
                frames[history.state.tasks[task].opened.frame].work.append((entry.seq, judged))
            case e.StepFinished(step=step, value=value):
                frame, _, key = step.rpartition("/")
                if key.endswith("-task-ledger"):
                    yield from _guesses(history, frame, entry.seq, history.values.load(value))
                elif key.endswith("-progress") and _is_round(said := history.values.load(value)):
                    yield from _round(history, frame, entry.seq, said, frames[frame])
                    frames[frame] = _SinceRound(entry.seq if said["satisfied"] else None)
    for frame, since in frames.items():
        if since.said_done and _ending(history, frame) == "stalled":
            yield Occurrence(SAID_DONE, [since.said_done], task=history.task_of(frame))


def _refusals(history: History) -> Iterator[Occurrence]:
    for seq, checked in history.each(e.RootChecked):
        if not (checked.verdict.accepted or checked.trial):
            task = history.task_of(checked.frame)
            last = history.state.proposals[checked.frame].verdict is checked.verdict
            cause = last and (history.is_owed(task) if task else history.state.stopped is not None)
            yield Occurrence(REFUSED, [seq], checked.verdict.feedback, task, cause=cause)


def _is_round(value: Any) -> bool:
    """A user's flow may record anything under such a key."""
    return isinstance(value, dict) and value.keys() >= {"satisfied", "looping", "progress"}


def _round(
    history: History, frame: str, seq: int, said: Any, before: _SinceRound
) -> Iterator[Occurrence]:
    task = history.task_of(frame)
    if before.said_done:
        yield Occurrence(SAID_DONE, [before.said_done], task=task)
    if said["satisfied"]:
        return
    if said["looping"]:
        yield Occurrence(LOOPED, [seq], task=task)
    elif not said["progress"] and before.work and all(j.verdict.accepted for _, j in before.work):
        done, judged = before.work[0]
        yield Occurrence(
            DERAILED, [done, seq], history.state.tasks[judged.task].opened.instruction, task
        )


def _guesses(history: History, frame: str, seq: int, plan: Any) -> Iterator[Occurrence]:
    """Every plan is asked for its guesses, so they count only against one that came to nothing."""
    if history.state.questions or _ending(history, frame) not in ("stalled", "root_check_failed"):
        return
    match plan:
        case {"facts": {"guessed": [str(), *_] as guessed}}:
            yield Occurrence(GUESSED, [seq], listed(map(str, guessed)), history.task_of(frame))


def _ending(history: History, frame: str) -> StopReason | None:
    ended = history.task_of(frame) or history.state.stopped
    return ended.stop_reason if ended else None
