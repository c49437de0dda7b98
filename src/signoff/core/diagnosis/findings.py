"""What a diagnosis says, and how any number of signs becomes a few findings."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from signoff.core.contract import Record, StopReason
from signoff.core.errors import clip, listed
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
    summary: str
    findings: list[Finding]
    """The cause of the stop is the first."""
    next: str | None
    """How to go on, where work has failed for good."""


@dataclass(frozen=True, slots=True)
class Kind:
    """Signs of one kind make one finding. The sentences may use {who} and {run}."""

    name: str
    what: str
    change: str


@dataclass(frozen=True, slots=True)
class Sign:
    kind: Kind
    events: Sequence[int]
    said: str = ""
    """The record's own words."""
    task: Task | None = None
    items: Sequence[str] = ()
    """Where it is about items and no task."""
    cause: bool = False


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"


def grouped(run: str, signs: Iterable[Sign]) -> list[Finding]:
    """Causes first, and otherwise in the order in which each kind first comes."""
    kinds: dict[Kind, list[Sign]] = defaultdict(list)
    for sign in sorted(signs, key=lambda sign: not sign.cause):
        kinds[sign.kind].append(sign)
    return [_finding(run, kind, alike) for kind, alike in kinds.items()]


def _finding(run: str, kind: Kind, signs: list[Sign]) -> Finding:
    workers = dict.fromkeys(sign.task.opened.worker for sign in signs if sign.task)
    words = {"who": listed(workers, 3) or "the team", "run": run}
    events = list(dict.fromkeys(number for sign in signs for number in sign.events))
    return Finding(
        name=kind.name,
        mast=MAST.get(kind.name),
        cause=signs[0].cause,
        facts=_facts(kind.what.format(**words), signs),
        change=kind.change.format(**words),
        count=len(signs),
        events=sorted(events[:MOST_EVENTS]),
    )


def _facts(what: str, signs: list[Sign]) -> str:
    everywhere = _places(signs)
    costly = _places(sign for sign in signs if sign.cause)
    facts = what + f", {len(signs):,} times" * (len(signs) > 1)
    facts += f" ({listed(everywhere, 3)})." if everywhere else "."
    if 0 < len(costly) < len(everywhere):
        facts += f" It still stands in the way of {listed(costly, 3)}."
    if said := clip(signs[0].said, 300):
        facts += f" {'For one' if len(signs) > 1 else 'The record'}: {said}"
    return facts


def _places(signs: Iterable[Sign]) -> list[str]:
    names = ((s.task.opened.items or [s.task.id]) if s.task else s.items for s in signs)
    return [clip(name, 80) for name in dict.fromkeys(name for some in names for name in some)]
