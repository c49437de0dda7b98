"""What an explanation says, and how many occurrences become a few findings."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from signoff.core.contract import Record, StopReason
from signoff.core.errors import clip, clip_path, listed
from signoff.core.records import Task
from signoff.core.result import Status

MAST = {
    "disobey_task_specification": "FM-1.1",
    "step_repetition": "FM-1.3",
    "loss_of_conversation_history": "FM-1.4",
    "unaware_of_termination_conditions": "FM-1.5",
    "fail_to_ask_for_clarification": "FM-2.2",
    "task_derailment": "FM-2.3",
    "ignored_other_agents_input": "FM-2.5",
    "premature_termination": "FM-3.1",
    "no_or_incomplete_verification": "FM-3.2",
    "incorrect_verification": "FM-3.3",
}
"""The failure modes of arXiv 2503.13657 that a ledger can show."""

MOST_EVENTS = 10


class Finding(Record):
    name: str
    mast: str | None
    """Its number in the MAST taxonomy, if it is one of those failure modes."""
    cause: bool
    """It stands between the run and sign-off."""
    facts: str
    change: str
    count: int
    events: list[int]
    """The first few that show it, by number."""


class Explanation(Record):
    run: str
    status: Status
    stop_reason: StopReason | None
    interrupted: bool = False
    summary: str
    findings: list[Finding]
    """The cause of the stop is the first."""
    next: str | None
    """How to go on, where work has failed for good."""


@dataclass(frozen=True, slots=True)
class Problem:
    """Something that can go wrong, and its fix. Its occurrences make one finding.

    The sentences may use {who} and {run}, and a fix may use {resume}.
    """

    name: str
    what: str
    change: str
    on_page: str = ""
    """The fix for someone in the dashboard, if `change` gives a command or an option."""
    repeats_its_fix: bool = False
    """The record's own words give the same option, so the dashboard leaves them out."""


@dataclass(frozen=True, slots=True)
class Occurrence:
    problem: Problem
    events: Sequence[int]
    said: str = ""
    """The record's own words."""
    task: Task | None = None
    items: Sequence[str] = ()
    """Where it is about items and no task."""
    cause: bool = False


def grouped(run: str, found: Iterable[Occurrence], *, on_page: bool) -> list[Finding]:
    """Causes first, and otherwise in the order in which each problem first comes."""
    problems: dict[Problem, list[Occurrence]] = defaultdict(list)
    for one in sorted(found, key=lambda one: not one.cause):
        problems[one.problem].append(one)
    return [_finding(run, problem, alike, on_page) for problem, alike in problems.items()]


def _finding(run: str, problem: Problem, found: list[Occurrence], on_page: bool) -> Finding:
    workers = dict.fromkeys(one.task.opened.worker for one in found if one.task)
    words = {"who": listed(workers, 3) or "the team", "run": run}
    words["resume"] = "press Resume" if on_page else f"`signoff resume {run}`"
    change = (on_page and problem.on_page) or problem.change
    events = list(dict.fromkeys(number for one in found for number in one.events))
    said = "" if on_page and problem.repeats_its_fix else found[0].said
    return Finding(
        name=problem.name,
        mast=MAST.get(problem.name),
        cause=found[0].cause,
        facts=_facts(problem.what.format(**words), said, found),
        change=change.format(**words),
        count=len(found),
        events=sorted(events[:MOST_EVENTS]),
    )


def _facts(what: str, said: str, found: list[Occurrence]) -> str:
    everywhere = _places(found)
    costly = _places(one for one in found if one.cause)
    facts = what + f", {len(found):,} times" * (len(found) > 1)
    facts += f" ({listed(everywhere, 3)})." if everywhere else "."
    if 0 < len(costly) < len(everywhere):
        facts += f" It still blocks {listed(costly, 3)}."
    if said := clip(said, 300):
        facts += f" {'For one' if len(found) > 1 else 'The record'}: {said}"
    return facts


def _places(found: Iterable[Occurrence]) -> list[str]:
    names = ((s.task.opened.items or [s.task.id]) if s.task else s.items for s in found)
    return [clip_path(name) for name in dict.fromkeys(name for some in names for name in some)]
