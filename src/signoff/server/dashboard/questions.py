"""A run's open questions, each with the exact action that it is about."""

from typing import Any

from signoff.core import closure
from signoff.core.contract import as_text
from signoff.core.events import QuestionAsked, QuestionKind
from signoff.core.records import Task
from signoff.core.result import artifact
from signoff.server.dashboard.schemas import AsOf, Page, Paging, Schema, page
from signoff.server.run_cache import Fold


class Action(Schema):
    name: str
    """The tool or the worker."""
    arguments: dict[str, Any]
    """A tool's arguments, or a worker's task, items and inputs. Nothing is left out."""


class Question(Schema):
    id: str
    kind: QuestionKind
    text: str
    """Without a tool's arguments, if `action` has them."""
    choices: list[str]
    """Empty if the answer is free text."""
    grant: str | None
    """What the answer `always` allows for the rest of the run, if that is among the choices."""
    risk: bool
    task: str | None
    worker: str | None
    action: Action | None
    parameters: dict[str, Any] | None
    """The JSON Schema of the action's arguments, if an answer may change them."""


class QuestionQuery(Paging, AsOf):
    task: str | None = None
    """Only those of this task, and of the tasks below it."""


def questions(fold: Fold, query: QuestionQuery) -> Page[Question]:
    waiting = [question.asked for question in closure.open_questions(fold.state)]
    if query.task is not None:
        lineage = fold.state.lineage
        waiting = [one for one in waiting if any(t.id == query.task for t in lineage(one.task))]
    return page(waiting, query, lambda some: [_question(fold, asked) for asked in some])


def _question(fold: Fold, asked: QuestionAsked) -> Question:
    task = fold.state.tasks.get(asked.task)
    text, action = asked.full_text, _action(fold, asked, task)
    if action:
        text = text.replace(f"{action.name}({as_text(action.arguments)})", action.name, 1)
    return Question(
        id=asked.question,
        kind=asked.kind,
        text=text,
        choices=asked.choices,
        grant=asked.grant,
        risk=asked.risk,
        task=task.id if task else None,
        worker=task.opened.worker if task else None,
        action=action,
        parameters=fold.load(asked.call.parameters)
        if asked.call and asked.call.parameters
        else None,
    )


def _action(fold: Fold, asked: QuestionAsked, task: Task | None) -> Action | None:
    if asked.kind == "unknown_effect":
        step = fold.state.steps.get(asked.about.rpartition(" try ")[0])
        if step and step.started.kind == "tool" and step.started.request:
            return Action(name=step.started.name, arguments=fold.load(step.started.request))
        return _dispatch(fold, task) if step and task else None
    if task and asked.about == f"{task.id} {task.opened.work}":
        return _dispatch(fold, task)
    if call := asked.call:
        return Action(name=call.name, arguments=fold.load(call.arguments))
    return None


def _dispatch(fold: Fold, task: Task) -> Action:
    opened, artifacts = task.opened, fold.state.artifacts
    given = {
        "task": opened.instruction,
        "items": opened.items,
        "inputs": {name: artifact(artifacts.input(name), fold).result for name in opened.inputs},
    }
    return Action(name=opened.worker, arguments={k: v for k, v in given.items() if v})
