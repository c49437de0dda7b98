"""The model and tool calls that were made for one task."""

from typing import Any, Literal

from signoff.core.budget import Spend
from signoff.core.chat import Message, Reply
from signoff.core.contract import as_text
from signoff.core.records import Step
from signoff.core.tasks import ROOT
from signoff.server.dashboard.folds import Fold
from signoff.server.dashboard.shapes import Moment, Page, Paging, Shape, page

LONGEST_TEXT = 20_000


class Said(Shape):
    role: str
    """A message's role. For a tool: `arguments`, `result` or `error`."""
    text: str
    cut: int
    """How many characters past the first 20,000 were left out."""


class CallRow(Shape):
    id: str
    frame: str
    """The attempt that made it, with `-check` after it if that attempt's verifier did."""
    kind: Literal["model", "tool"]
    name: str
    """The tool, or what the model was called for."""
    model: str | None
    seconds: float | None
    """Of its last try. Null while it runs."""
    tries: int
    interruption: str | None
    """Why its last try had no outcome."""
    spent: Spend
    request: list[Said]
    """For a model, the messages that are new since the frame's last call."""
    reply: Said | None


class CallQuery(Paging, Moment):
    task: str = ROOT
    """`root` has the calls of the topology itself, and of the root check."""


def calls(fold: Fold, query: CallQuery) -> Page[CallRow]:
    if query.task != ROOT:
        fold.task(query.task)
    spans = {
        span.started.step: span
        for span in fold.spans
        if span.started.task == query.task and span.started.kind != "attempt"
    }
    steps = [fold.state.steps[name] for name in spans]

    def row(place: int) -> CallRow:
        step, started = steps[place], steps[place].started
        span, is_model = spans[started.step], started.kind == "model"
        return CallRow(
            id=started.step,
            frame=_frame(step),
            kind="model" if is_model else "tool",
            name=started.name,
            model=started.model,
            seconds=None if span.end is None else span.end - span.start,
            tries=step.tries,
            interruption=span.interruption,
            spent=step.spent,
            request=_news(fold, step, steps[:place]) if is_model else _arguments(fold, step),
            reply=_reply(fold.load(step.finished.value), is_model) if step.finished else None,
        )

    return page(range(len(steps)), query, lambda places: [row(place) for place in places])


def _frame(step: Step) -> str:
    return step.started.step.rpartition("/")[0]


def _stored(fold: Fold, step: Step | None) -> list[str]:
    return fold.load(step.started.request) if step and step.started.request else []


def _news(fold: Fold, step: Step, earlier: list[Step]) -> list[Said]:
    """A conversation is sent whole at each turn, so most of it has been shown already."""
    alike = (one for one in reversed(earlier) if one.started.kind == "model")
    sent = _stored(fold, next((one for one in alike if _frame(one) == _frame(step)), None))
    names = _stored(fold, step)
    new = names[len(sent) :] if names[: len(sent)] == sent and names != sent else names
    return [_message(Message.model_validate(fold.load(name))) for name in new]


def _arguments(fold: Fold, step: Step) -> list[Said]:
    return [_said("arguments", as_text(_stored(fold, step) or {}))]


def _reply(outcome: dict[str, Any], is_model: bool) -> Said:
    if is_model:
        return _message(Reply.model_validate(outcome).message)
    if "error" in outcome:
        return _said("error", outcome["error"])
    return _said("result", as_text(outcome["value"]))


def _message(message: Message) -> Said:
    asked = (f"{call.name}({call.arguments})" for call in message.calls)
    return _said(message.role, "\n".join(filter(None, [message.text, *asked])))


def _said(role: str, text: str) -> Said:
    return Said(role=role, text=text[:LONGEST_TEXT], cut=max(0, len(text) - LONGEST_TEXT))
