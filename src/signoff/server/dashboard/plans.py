"""A supervisor's plans: each revision, with its rounds and the progress of its steps.

The records hold what the model said. What came of it is read from the tasks and the root checks.
A supervisor's keys start with a serial number, which puts all three in order.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from math import inf
from typing import Literal, NamedTuple
from urllib.parse import unquote

from pydantic import Field, ValidationError

from signoff.core import closure
from signoff.core.events import Verdict
from signoff.core.records import Task
from signoff.core.tasks import owner
from signoff.server.dashboard.schemas import Page, PageAsOf, Schema, page
from signoff.server.run_cache import Fold, ShownState
from signoff.topologies.supervisor.forms import Facts, Plan, Round, Step

_KEY = re.compile(r"(\d+)-(.+)", re.DOTALL)
_KINDS: dict[str, type[Plan | Round]] = {"task-ledger": Plan, "progress": Round}


class Work(Schema):
    """How some tasks of one step stand."""

    workers: list[str]
    tasks: int
    accepted: int
    task: str
    """The first that the run still needs, or else the first that is not accepted, or the first."""
    state: ShownState
    """The state of that task."""
    waived: bool
    given_up: str
    """Why the supervisor went on without that task."""


class Progress(Work):
    """Of a step's tasks, without those that were replaced."""

    replaced: list[Work]
    """Those, by worker."""


class PlannedStep(Step):
    """As the plan or the latest round gave it."""

    kept: bool = False
    """Its work is from an earlier revision, and this one does not name it."""
    added_in: int | None = None
    changed_in: int | None = None
    """The number of a round."""


class HeldRound(Round):
    number: int
    """It goes on from one revision to the next, as in the reasons of tasks."""
    done: Literal["accepted", "refused", "undecided"] | None = None
    """What came of saying that the goal is met."""
    refusal: str = ""


class Revision(Schema):
    task: str
    """`root`, or the task of the nested team whose plan it is."""
    number: int
    direct: bool
    """The goal was simple, so code gave it to the only worker."""
    acceptance: list[str]
    """The criteria, in the revision that drew them."""
    facts: Facts
    steps: list[PlannedStep]
    rounds: list[HeldRound] = Field(default_factory=list)
    checks: list[Verdict] = Field(default_factory=list)
    """On the answers that code proposed with no round, once every step was accepted."""
    progress: dict[str, Progress] = Field(default_factory=dict)
    """By the ids of the steps that have started."""


class _Record(NamedTuple):
    serial: int
    value: Plan | Round | Verdict | None
    """None where the supervisor read the news, as it does before each plan and round."""


def plans(fold: Fold, query: PageAsOf) -> Page[Revision]:
    found = [one for frame in fold.once(_records) for one in _revisions(fold, frame)]
    return page(found, query, list)


def _records(fold: Fold) -> dict[str, list[_Record]]:
    """By frame, in order."""
    found: dict[str, list[_Record]] = defaultdict(list)
    steps = fold.state.value_steps
    for step in (*steps.get("record", ()), *steps.get("news", ())):
        frame, _, name = step.started.step.rpartition("/")
        if not (step.finished and (key := _KEY.fullmatch(name))):
            continue
        kind = _KINDS.get(key[2])
        with suppress(ValidationError):  # a user's flow may record anything under any key
            value = kind.model_validate(fold.load(step.finished.value)) if kind else None
            found[frame].append(_Record(int(key[1]), value))
    for frame, records in found.items():
        checks = fold.state.proposals[frame].history.items()
        keys = ((_KEY.fullmatch(name), verdict) for name, verdict in checks)
        records += [_Record(int(key[1]), verdict) for key, verdict in keys if key]
        records.sort(key=lambda record: record.serial)
    return found


def _revisions(fold: Fold, frame: str) -> Iterator[Revision]:
    records, rounds = fold.once(_records)[frame], 0
    starts = [place for place, one in enumerate(records) if isinstance(one.value, Plan)]
    known: dict[str, PlannedStep] = {}
    has_criteria = False
    for number, (start, end) in enumerate(zip(starts, [*starts[1:], None], strict=False), 1):
        made, plan = records[start]
        assert isinstance(plan, Plan), "a revision starts with its plan"
        revision = Revision(
            task=owner(frame),
            number=number,
            direct=made == 1,
            acceptance=[] if has_criteria else plan.acceptance or [],
            facts=plan.facts,
            steps=[],
        )
        has_criteria |= plan.acceptance is not None
        steps = {name: _planned(step, kept=True) for name, step in known.items()}
        steps |= {step.id: _planned(step) for step in plan.steps}
        is_over = end is not None or _has_stalled(fold, frame)
        _add_rounds(revision, steps, records[start + 1 : end], rounds, is_over=is_over)
        rounds += len(revision.rounds)
        until = inf if end is None else records[end].serial
        revision.progress.update(_progress(fold, frame, steps, made, until))
        known = {k: one for k, one in steps.items() if not one.kept or k in revision.progress}
        revision.steps.extend(known.values())
        yield revision


def _planned(step: Step, **more: object) -> PlannedStep:
    return PlannedStep.model_validate(step.model_dump(include=set(Step.model_fields)) | more)


def _add_rounds(
    revision: Revision,
    steps: dict[str, PlannedStep],
    records: list[_Record],
    rounds_before: int,
    *,
    is_over: bool,
) -> None:
    for place, (_, said) in enumerate(records):
        before = records[place - 1].value if place else None
        if isinstance(said, Verdict) and not isinstance(before, Round):
            revision.checks.append(said)
        elif isinstance(said, Round):
            held = HeldRound(**dict(said), number=rounds_before + len(revision.rounds) + 1)
            after = records[place + 1] if place + 1 < len(records) else None
            if held.satisfied:
                _rule_on(held, after, is_over=is_over)
            for step in held.next:
                steps[step.id] = _assigned(step, steps.get(step.id), held.number)
            revision.rounds.append(held)


def _rule_on(held: HeldRound, after: _Record | None, *, is_over: bool) -> None:
    """A "done" that never reached the root check was refused by code, if anything came after it."""
    if after and isinstance(verdict := after.value, Verdict):
        held.done, held.refusal = "accepted" if verdict.accepted else "refused", verdict.feedback
        held.next = []  # the supervisor ignores these beside a valid "done"
    elif (after or is_over) and not held.ask:
        held.done, held.refusal = "refused", "Some of the work was still open."
    else:
        held.done = "undecided"


def _has_stalled(fold: Fold, frame: str) -> bool:
    ended = fold.state.tasks.get(owner(frame)) or fold.state.stopped
    return ended is not None and ended.stop_reason == "stalled"


def _assigned(step: Step, was: PlannedStep | None, number: int) -> PlannedStep:
    if was is None:
        return _planned(step, added_in=number)
    is_changed = (step.worker, step.task) != (was.worker, was.task)
    changed_in = number if is_changed else was.changed_in
    items = [*dict.fromkeys([*was.items, *step.items])]
    return _planned(step, items=items, hold=False, added_in=was.added_in, changed_in=changed_in)


def _progress(
    fold: Fold, frame: str, steps: dict[str, PlannedStep], made: int, until: float
) -> Iterator[tuple[str, Progress]]:
    """Of the tasks before the next revision. An earlier one's count only if they were kept."""
    live: dict[str, list[Task]] = defaultdict(list)
    replaced: dict[str, dict[str, list[Task]]] = defaultdict(lambda: defaultdict(list))
    for task in fold.state.children.get(frame, ()):
        serial, name = _key(task)
        step = steps.get(name) or steps.get(name.rpartition(".")[0])
        ended = _key(task.replaced_by)[0] if task.replaced_by else inf
        if not step or serial > until or (serial < made and not _is_kept(task, step, made, ended)):
            continue
        (replaced[step.id][_worker(task)] if ended < until else live[step.id]).append(task)
    for name, tasks in live.items():
        earlier = [_work(fold, some) for some in replaced[name].values()]
        yield name, Progress(**dict(_work(fold, tasks)), replaced=earlier)


def _is_kept(task: Task, step: Step, made: int, ended: float) -> bool:
    return task.accepted and ended > made and task.opened.instruction == step.task


def _key(task: Task) -> tuple[float, str]:
    """After the serial number comes the step's id, and the task's place if the step has several."""
    key = _KEY.fullmatch(unquote(task.id.rpartition("/")[2]))
    return (int(key[1]), key[2]) if key else (inf, "")


def _worker(task: Task) -> str:
    return task.opened.worker.rpartition(".")[2]


def _work(fold: Fold, tasks: list[Task]) -> Work:
    first = min(tasks, key=lambda task: (task.accepted, closure.is_waived(fold.state, task)))
    return Work(
        workers=[*dict.fromkeys(map(_worker, tasks))],
        tasks=len(tasks),
        accepted=sum(task.accepted for task in tasks),
        task=first.id,
        state=fold.shown_state(first),
        waived=closure.is_waived(fold.state, first),
        given_up=first.given_up,
    )
