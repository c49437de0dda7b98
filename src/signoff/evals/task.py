"""One task of an eval: what a run is given, and what only the scorer sees."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, ValidationInfo, model_validator

from signoff.core.contract import Item, Record, Unreadable
from signoff.core.errors import suggest
from signoff.core.hashing import digest
from signoff.core.origins import Table
from signoff.evals.matching import RULES
from signoff.roster import references
from signoff.roster.references import Function


def _rule(value: Any, info: ValidationInfo) -> Any:
    if isinstance(value, str) and ":" not in value:
        if value not in RULES:
            raise ValueError(f"there is no rule {value!r}. {suggest(value, RULES)}")
        return RULES[value]
    return references.resolve(value, info)


def _several(value: Any) -> Any:
    return [value] if isinstance(value, str | Path) else value


def _numbered(items: Any) -> Any:
    if not isinstance(items, list):
        return items
    return [
        {"id": f"item-{place}", "text": one} if isinstance(one, str) else one
        for place, one in enumerate(items, 1)
    ]


class Program(Record):
    """The function that a task asks for, and its hidden tests."""

    function: str
    given: str = ""
    """The code in the goal, which an answer need not repeat."""
    tests: str


class Task(Record, coerce_numbers_to_str=True):
    id: str = Field(min_length=1)
    goal: str = Field(pattern=r"\S")
    files: Annotated[list[Path], BeforeValidator(_several)] = Field(default_factory=list)
    rows: Path | None = None
    text: str | None = None
    items: Annotated[list[Item], BeforeValidator(_numbered)] = Field(default_factory=list)

    expected: Any = None
    """Given as None, it expects nothing to be found."""
    expected_items: dict[str, Any] | list[Any] | None = Field(None, min_length=1)
    """By id, or one for each item in order."""
    match: Annotated[Callable[..., Any], BeforeValidator(_rule)] = RULES["equal"]
    scorer: Function | None = None
    """Of (result, task). With one, `expected` is only data for it."""
    program: Program | None = None

    state: dict[str, Any] | None = None
    goal_state: dict[str, Any] | None = None
    user: Function | None = None
    """Of (question, task). It gives the answer, or None to leave the question open."""
    persona: str | None = None
    """What a model that plays the user knows and wants."""

    @model_validator(mode="after")
    def _can_be_scored(self) -> Self:
        others = (self.expected_items, self.scorer, self.program, self.goal_state)
        if not self.expects_an_answer and all(one is None for one in others):
            raise ValueError("give `expected`, `expected_items`, `goal_state` or `scorer`")
        if self.expects_an_answer and isinstance(self.expected, str) and not self.expected.strip():
            raise ValueError("`expected` is empty. To expect that nothing is found, give null")
        if self.goal_state is not None and self.state is None:
            raise ValueError("a `goal_state` needs the `state` that each trial starts from")
        if self.user and self.persona:
            raise ValueError("give a `user` or a `persona`, not both")
        return self

    @property
    def expects_an_answer(self) -> bool:
        return "expected" in self.model_fields_set and not self.scorer


@dataclass(frozen=True, slots=True)
class Problem:
    """A task with its files read, once, so that every trial gets the same."""

    task: Task
    folder: Path
    found: list[Item | Unreadable] = field(default_factory=list)
    expected_items: dict[str, Any] = field(default_factory=dict)
    files: list[str] = field(default_factory=list)
    table: Table | None = None
    originals: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, int] = field(default_factory=dict)

    @property
    def fingerprint(self) -> str:
        keys = {name: references.name_of(v) if callable(v) else v for name, v in self.task}
        return digest(keys, self.found)
