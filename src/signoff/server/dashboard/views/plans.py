"""What supervisors recorded: each revision of a plan, and the rounds that were held under it."""

from contextlib import suppress

from pydantic import ValidationError

from signoff.core.tasks import owner
from signoff.server.dashboard.folds import Fold
from signoff.server.dashboard.shapes import Moment, Page, Paging, Shape, page
from signoff.topologies.supervisor.forms import Facts, Plan, Round, Step


class Revision(Shape):
    task: str
    """`root`, or the task of the nested team whose plan it is."""
    number: int
    facts: Facts
    steps: list[Step]
    rounds: list[Round]


class PlanQuery(Paging, Moment):
    pass


def plans(fold: Fold, query: PlanQuery) -> Page[Revision]:
    return page(fold.once(_revisions), query, list)


def _revisions(fold: Fold) -> list[Revision]:
    found: list[Revision] = []
    latest: dict[str, Revision] = {}
    for name, step in fold.state.steps.items():
        if not (step.finished and (step.started.kind, step.started.name) == ("value", "record")):
            continue
        frame, _, key = name.rpartition("/")
        with suppress(ValidationError):  # a user's flow may record anything under any key
            if key.endswith("-task-ledger"):
                plan = Plan.model_validate(fold.load(step.finished.value))
                number = latest[frame].number + 1 if frame in latest else 1
                latest[frame] = Revision(task=owner(frame), number=number, rounds=[], **dict(plan))
                found.append(latest[frame])
            elif key.endswith("-progress") and frame in latest:
                latest[frame].rounds.append(Round.model_validate(fold.load(step.finished.value)))
    return found
