"""Validating a person's answers, notes and waivers before they are recorded."""

from collections.abc import Mapping

from signoff.core import closure
from signoff.core import events as e
from signoff.core.errors import UsageError, suggest
from signoff.core.state import State


def answered(state: State, answers: Mapping[str, str], message: str | None = None) -> list[e.Event]:
    """The events for these answers. Raises UsageError if a question is not open or cannot take
    one."""
    waiting = {question.asked.question for question in closure.open_questions(state)}
    return [
        e.QuestionAnswered(
            question=name, answer=_checked(state, waiting, name, text), message=message
        )
        for name, text in answers.items()
    ]


def _checked(state: State, waiting: set[str], name: str, text: str) -> str:
    if name not in state.questions:
        raise UsageError(f"There is no question {name!r}. {suggest(name, sorted(waiting))}")
    question = state.questions[name]
    if question.answer is not None:
        raise UsageError(f"{name} was answered with {question.answer!r}, and an answer is final.")
    if name not in waiting:
        grant = question.asked.grant
        why = f"{grant} is approved" if grant in state.grants else "its task has ended"
        raise UsageError(f"{name} no longer needs an answer: {why}.")
    if choices := question.asked.choices:
        text = text.strip().lower()
        if text not in choices:
            raise UsageError(f"Answer {name} with {' or '.join(choices)}, not {text!r}.")
    return said(text, "answer")


def said(text: str, what: str) -> str:
    if not text.strip():
        raise UsageError(f"The {what} is empty.")
    return text.encode(errors="replace").decode()
