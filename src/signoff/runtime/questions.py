"""Validating a person's answers, notes and waivers before they are recorded."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from signoff.config.result_type import conform
from signoff.core import closure
from signoff.core import events as e
from signoff.core.contract import Record
from signoff.core.encoding import decode, storable
from signoff.core.errors import UsageError, clip, describe, suggest
from signoff.core.schemas import Schema
from signoff.core.state import State
from signoff.core.stored import Values

_CHOICE_AND_MORE = re.compile(r"\s*(approve|deny)\b[\s:,.]*(.*)", re.IGNORECASE | re.DOTALL)
_EXAMPLE = """'approve {"NAME": VALUE}'"""


class Answer(Record):
    """An answer in full. As text, it is `deny: REASON` or `approve {"NAME": VALUE}`."""

    answer: str
    reason: str = ""
    """With `deny`: why. The worker or the supervisor is told."""
    arguments: dict[str, Any] | None = None
    """With `approve`: new values for some of a tool call's arguments. The others stay."""


Answers = Mapping[str, str | Mapping[str, Any] | Answer]


def answered(
    state: State, values: Values, answers: Answers, message: str | None = None
) -> list[e.Event]:
    """The events for these answers. Raises UsageError if a question is not open or cannot take
    one."""
    waiting = {question.asked.question for question in closure.open_questions(state)}
    return [
        answer_to(_open_question(state, waiting, name), values, given, message)
        for name, given in answers.items()
    ]


def answer_to(
    asked: e.QuestionAsked, values: Values, given: object, message: str | None = None
) -> e.QuestionAnswered:
    name, full = asked.question, _in_full(asked, given)
    text = full.answer.strip().lower() if asked.choices else said(full.answer, "answer")
    if asked.choices and text not in asked.choices:
        raise UsageError(f"Answer {name} with {' or '.join(asked.choices)}, not {clip(text)!r}.")
    if full.reason.strip() and not (asked.choices and text == "deny"):
        raise UsageError(f"{name}: a reason goes only with `deny`.")
    if full.arguments and text != "approve":
        raise UsageError(f"{name}: changed arguments go only with `approve`.")
    return e.QuestionAnswered(
        question=name,
        answer=text,
        message=message,
        reason=full.reason.strip() and said(full.reason.strip(), "reason"),
        arguments=_changed(asked, values, full.arguments) if full.arguments else None,
    )


def said(text: str, what: str) -> str:
    if not text.strip():
        raise UsageError(f"The {what} is empty.")
    return text.encode(errors="replace").decode()


def _open_question(state: State, waiting: set[str], name: str) -> e.QuestionAsked:
    if name not in state.questions:
        raise UsageError(f"There is no question {name!r}. {suggest(name, sorted(waiting))}")
    question = state.questions[name]
    if question.answer is not None:
        raise UsageError(f"{name} was answered with {question.answer!r}, and an answer is final.")
    if name not in waiting:
        grant = question.asked.grant
        why = f"{grant} is approved" if grant in state.grants else "its task has ended"
        raise UsageError(f"{name} no longer needs an answer: {why}.")
    return question.asked


def _in_full(asked: e.QuestionAsked, given: object) -> Answer:
    if not isinstance(given, str):
        try:
            return Answer.model_validate_json(bytes(storable(given)))
        except ValueError as error:
            keys = "`answer`, and `reason` or `arguments`"
            why = f"The answer to {asked.question} is neither text nor a mapping of {keys}"
            raise UsageError(f"{why}: {describe(error)}.") from None
    if not ("deny" in asked.choices and (found := _CHOICE_AND_MORE.fullmatch(given))):
        return Answer(answer=given)
    choice, more = found[1].lower(), found[2]
    if choice == "deny" or not more:
        return Answer(answer=choice, reason=more)
    with suppress(ValueError, RecursionError):
        if isinstance(changes := decode(more.encode()), dict):
            return Answer(answer=choice, arguments=changes)
    raise UsageError(
        f"{asked.question}: after `approve`, {clip(more, 80)!r} is not a JSON object. "
        f"Approve with nothing after it, or change a call's arguments with {_EXAMPLE}."
    )


def _changed(
    asked: e.QuestionAsked, values: Values, changes: dict[str, Any]
) -> dict[str, Any] | None:
    """All the arguments that the call will have, or None if they are the same as before."""
    if not (asked.call and asked.call.parameters):
        raise UsageError(
            f"{asked.question} is not about a model's tool call, so it has no arguments that can "
            "be changed. Approve it as it is, or answer 'deny: REASON'."
        )
    proposed, schema = values.load(asked.call.arguments), values.load(asked.call.parameters)
    known, wrong = schema.get("properties"), f"{asked.question} is still open: {asked.call.name}"
    for name in changes if known and not schema.get("additionalProperties") else ():
        if name not in known and name not in proposed:
            raise UsageError(f"{wrong} has no argument {name!r}. {suggest(name, known)}")
    arguments = _without_bad_nulls(proposed | changes, schema)
    try:
        conform(schema, decode(bytes(storable(arguments))), whole="arguments")
    except ValueError as error:
        raise UsageError(f"{wrong} does not take that. {error}.") from None
    return None if arguments == _without_bad_nulls(proposed, schema) else arguments


def _without_bad_nulls(arguments: dict[str, Any], schema: Schema) -> dict[str, Any]:
    """Null leaves an argument out, unless it is one of the values that the argument takes."""

    def takes_null(name: str) -> bool:
        with suppress(ValueError):
            conform(schema | {"required": []}, {name: None})
            return True
        return False

    return {name: one for name, one in arguments.items() if one is not None or takes_null(name)}
