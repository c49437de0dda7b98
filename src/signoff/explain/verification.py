"""Checks that were too weak to mean much, and checks that the record proves wrong."""

from collections import defaultdict
from collections.abc import Hashable, Iterator

from signoff.core import events as e
from signoff.core.contract import as_text
from signoff.core.records import Task
from signoff.core.tasks import CHECK, ROOT
from signoff.explain.findings import Occurrence, Problem
from signoff.explain.history import Attempt, History

INCOMPLETE = "no_or_incomplete_verification"

ONLY_A_MODEL = Problem(
    INCOMPLETE,
    "The work of {who} was accepted on a model's word alone",
    "Give {who} `checks` that test the result in code, or items or `tools` that it must quote.",
)
OWN_WORK = Problem(
    INCOMPLETE,
    "The work of {who} was judged by the model that wrote it",
    "Set `judge_model`, or the reviewer's `model`, to another model. Better, give {who} `checks`.",
)
OWN_ANSWER = Problem(
    INCOMPLETE,
    "The answer was signed off by a model that helped to write it",
    "Set `judge_model` to another model. Better, put a function that tests the answer in `accept`.",
)
FLIPPED = Problem(
    "incorrect_verification",
    "A model both refused and accepted the same result, so one verdict is wrong",
    "Set a stronger `judge_model`, or test the result in code with `checks` or `accept`.",
)
OVERRULED = Problem(
    "incorrect_verification",
    "A model accepted a result of {who} that a root check in code then refused",
    "Test the same thing in the `checks` of {who}, so that it is caught and retried there.",
)


def find(history: History) -> Iterator[Occurrence]:
    yield from _flips(history)
    yield from _overruled(history)
    yield from _weak(history)


def _weak(history: History) -> Iterator[Occurrence]:
    writers, judges = _models(history)
    authors: set[str] = set()
    for *_, (seq, event, task, _) in history.attempts.values():
        opened, by = task.opened, event.verdict.checked_by
        if (
            not task.accepted
            or opened.team
            or opened.purpose == "advice"
            or not history.stands(task)
        ):
            continue
        authors |= writers[task.frame]
        if by == ["model"]:
            yield Occurrence(ONLY_A_MODEL, [seq], task=task)
        if "model" in by and "person" not in by and _only(judges[task.frame], writers[task.frame]):
            yield Occurrence(OWN_WORK, [seq], task=task)
    for seq, checked in history.each(e.RootChecked):
        verdict = checked.verdict
        final = verdict is history.state.proposals[ROOT].verdict and verdict.accepted
        if final and "model" in verdict.checked_by and _only(judges[ROOT], authors | writers[ROOT]):
            yield Occurrence(OWN_ANSWER, [seq])


def _only(judges: set[str], writers: set[str]) -> bool:
    return bool(judges) and judges <= writers


def _models(history: History) -> tuple[dict[str, set[str]], dict[str, set[str]]]:
    """For each attempt, and for ROOT: the models that wrote it, and those that judged it."""
    writers: dict[str, set[str]] = defaultdict(set)
    judges: dict[str, set[str]] = defaultdict(set)
    for _, call, _ in history.outcomes("model"):
        frame, task = call.step.rpartition("/")[0], history.state.tasks.get(call.task)
        if task and task.opened.draft and not frame.endswith(CHECK):
            frame = task.opened.frame  # a reviewer writes nothing but its verdict
        if frame.endswith(CHECK):
            judges[frame.removesuffix(CHECK)].add(call.model or "")
        elif frame.startswith(f"{ROOT}-accept-"):
            judges[ROOT].add(call.model or "")
        elif call.name in ("work", "text"):
            writers[frame].add(call.model or "")
    return writers, judges


def _answers(history: History) -> Iterator[tuple[int, e.RootChecked, e.Hash]]:
    """Each root check, with the answer that it saw. A table is no fixed answer."""
    latest: dict[str, e.Hash | None] = {}
    for entry in history.entries:
        match entry.event:
            case e.AnswerProposed(frame=frame, answer=answer):
                latest[frame] = answer
            case e.RootChecked(frame=frame) as checked if answer := latest.get(frame):
                yield entry.seq, checked, answer


def _flips(history: History) -> Iterator[Occurrence]:
    verdicts: list[tuple[int, Hashable, e.Verdict, Task | None]] = [
        (seq, (task.opened.work, task.opened.criteria, report), event.verdict, task)
        for attempts in history.attempts.values()
        for seq, event, task, report in attempts
        if report and not task.opened.team
    ]
    verdicts += [(seq, (c.frame, answer), c.verdict, None) for seq, c, answer in _answers(history)]
    refusals = {
        subject: (seq, verdict.feedback)
        for seq, subject, verdict, _ in verdicts
        if "model" in verdict.checked_by and not verdict.accepted
    }
    for seq, subject, verdict, task in verdicts:
        by = verdict.checked_by
        if verdict.accepted and "model" in by and "person" not in by and subject in refusals:
            refused, why = refusals[subject]
            yield Occurrence(FLIPPED, [refused, seq], why, task)


def _overruled(history: History) -> Iterator[Occurrence]:
    refusals = {
        (checked.frame, as_text(history.values.load(answer))): (seq, checked.verdict.feedback)
        for seq, checked, answer in _answers(history)
        if checked.verdict.checked_by == ["code"] and not checked.verdict.accepted
    }
    for *_, last in history.attempts.values() if refusals else ():
        if _passed_by_a_model(last) and last.report:
            subject = last.task.opened.frame, as_text(history.values.report(last.report).result)
            if refusal := refusals.get(subject):
                yield Occurrence(OVERRULED, [last.seq, refusal[0]], refusal[1], last.task)


def _passed_by_a_model(attempt: Attempt) -> bool:
    return attempt.event.verdict.accepted and "model" in attempt.event.verdict.checked_by
