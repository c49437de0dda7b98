"""Turning an order into a task of the ledger, or finding the task that it already is."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from signoff.config import code_digests
from signoff.core import closure
from signoff.core.encoding import digest
from signoff.core.errors import suggest
from signoff.core.events import ArtifactRef, TaskOpened, TaskReplaced
from signoff.core.labels import carried, in_order
from signoff.core.records import Task
from signoff.core.state import State
from signoff.runtime.crew import Seat
from signoff.runtime.frame import Frame
from signoff.runtime.orders import Order, Outcome
from signoff.runtime.steps import misfit

_WORDS = ("task", "reason", "stop_when", "criteria", "feedback")


class _Work(Struct, frozen=True):
    """What a task is, apart from the words about it. A replay must ask for the same."""

    digest: str
    instruction: str
    items: list[str]
    inputs: tuple[str, ...]
    draft: ArtifactRef | None
    missing: tuple[str, ...]
    refs: Sequence[ArtifactRef]


def open_task(frame: Frame, key: str, seat: Seat, order: Order) -> Task:
    name, state = frame.step(key), frame.state
    for extension in frame.run.extensions:
        seat = extension.choose_worker(frame, name, seat, order)
    work = _work(frame, seat, order)
    if (task := state.tasks.get(name)) is None:
        if step := state.steps.get(name):
            raise misfit(name, f"a {step.started.kind} step", f"a task for {seat.account}")
        frame.journal.record(_opened(frame, name, seat, order, work))
        task = state.tasks[name]
    if task.opened.work != work.digest or task.opened.purpose != order.terms.get("purpose", "work"):
        raise misfit(name, f"a task for {task.opened.worker}", f"a task for {seat.account}")
    for outcome in order.terms.get("replaces", ()):
        replace(frame, state.tasks[outcome.id], by=task)
    return task


def replace(frame: Frame, task: Task, by: Task) -> None:
    """The duty only ever passes to live work of the same frame, so it cannot be lost."""
    if task.replaced_by:
        return
    if task is by or by.replaced_by or not task.opened.frame == by.opened.frame == frame.id:
        raise ValueError(f"{by.id} cannot replace {task.id}")
    if task.opened.purpose == "work" != by.opened.purpose:
        raise ValueError(f"only work can replace {task.id}")
    frame.journal.record(TaskReplaced(task=task.id, by=by.id))


def _work(frame: Frame, seat: Seat, order: Order) -> _Work:
    terms, above = order.terms, frame.opened
    items = check_items(frame, terms.get("items", ()))
    inputs = [*_passed_down(frame, items), *order.inputs]
    for outcome in terms.get("inputs", ()):
        inputs += _accepted(frame, outcome)
    # A team that reviews or integrates does so through its workers.
    draft = order.draft or (above.draft if above else None)
    missing = tuple(order.missing or (above.missing if above else missing_before(frame.state)))
    instruction = terms.get("task") or (above.instruction if above else "")
    refs: Sequence[ArtifactRef] = ()
    read: Sequence[str] = ()
    if inputs or draft:
        inputs = list(dict.fromkeys(inputs))
        refs = [*filter(None, [draft]), *(frame.state.artifacts[one] for one in inputs)]
        # Another attempt's draft is other work to review, even if its words are the same.
        read = [ref.hash for ref in refs] + ([order.draft.id] if order.draft else [])
    name = digest(seat.account, instruction, items, read, missing)
    return _Work(name, instruction, items, tuple(inputs), draft, missing, refs)


def missing_before(state: State) -> list[str]:
    """In a follow-up: the items and tasks for which the earlier run has no result."""
    return [name for name, one in state.started.inherited.items() if one.is_missing]


def _opened(frame: Frame, name: str, seat: Seat, order: Order, work: _Work) -> TaskOpened:
    terms, items = order.terms, work.items
    # Words that the flow chose may carry anything that it has read.
    labels = frame.labels if any(map(terms.get, _WORDS)) else frame.given
    labels = labels.union(seat.worker.labels, frame.item_labels if items else ())
    for ref in work.refs:
        labels = labels.union(ref.labels)
    return TaskOpened(
        task=name,
        frame=frame.id,
        worker=seat.account,
        work=work.digest,
        purpose=terms.get("purpose", "work"),
        team=seat.crew is not None,
        instruction=work.instruction,
        reason=terms.get("reason") or ("It is in the scope." if items else "The flow asks for it."),
        stop_when=terms.get("stop_when") or terms.get("criteria") or "The report is accepted.",
        criteria=terms.get("criteria", ""),
        feedback="\n".join(filter(None, [frame.feedback, terms.get("feedback")])),
        form=_form(order),
        items=items,
        inputs=work.inputs,
        draft=work.draft,
        missing=work.missing,
        labels=in_order(carried(labels)),
    )


def _form(order: Order) -> str:
    typed, talk_only = order.terms.get("result"), order.terms.get("talk_only", False)
    return digest(code_digests.of_type(typed), talk_only) if typed or talk_only else ""


def _accepted(frame: Frame, outcome: Outcome) -> list[str]:
    """Its own artifact. For a team that fell short, its work on the items that it did cover."""
    if outcome.accepted:
        return [outcome.id]
    covered = set(outcome.covered)
    inner = closure.accepted_work(frame.state, frame.state.tasks[outcome.id].frame)
    return [task.id for task in inner if covered.intersection(task.opened.items)]


def check_items(frame: Frame, names: Sequence[str]) -> list[str]:
    """The names without repeats, if the frame was given them all."""
    if isinstance(names, str):
        raise TypeError(f"items is a list of ids, as in items=[{names!r}]")
    for name in names:
        if name not in frame.readable:
            raise LookupError(
                f"{name!r} is no item of this team. {suggest(str(name), frame.readable)}"
            )
    return list(dict.fromkeys(names))


def _passed_down(frame: Frame, items: list[str]) -> Iterable[str]:
    """What the frame was given goes to each child, less what is only about its other items."""
    if not items or not frame.inputs:
        return frame.inputs
    about = frame.inputs_by_item
    return [name for item in (None, *items) for name in about.get(item, ())]
