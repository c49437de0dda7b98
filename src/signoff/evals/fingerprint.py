"""What must stay the same of a team, for its later trials to count with its earlier ones."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from types import FunctionType
from typing import Any

from pydantic import BaseModel

from signoff.core.hashing import digest
from signoff.roster import references
from signoff.roster.command import Command
from signoff.roster.result_type import schema_of
from signoff.roster.team import Team, Worker
from signoff.runtime.reusing import code
from signoff.teams.definition import SCRIPTS
from signoff.teams.setup import Setup

# Only what is known not to matter is listed, so that a new key counts until someone says otherwise.
_ADDRESSES = {"a2a", "mcpServers", "url", "cwd", "queue"}
_PACE = {"concurrency", "instances"}
_TAKEN_APART = {"model", "judge_model", "escalate", "settings"}
_OF_A_MODEL = {"name", "mode", "small", "temperature", "max_tokens", "window"}


def of(setup: Setup, scorers: Iterable[Any]) -> str:
    """A digest of its keys, then one of its code. An eval of format 1 has only the first."""
    models = [model.model_dump(include=_OF_A_MODEL) for model in setup.crew.named_models()]
    keys = digest(_plain(setup.crew.team), setup.origin.settings, models)
    parts = list(_code(setup.crew.team))
    scripts = [one for one in parts if isinstance(one, Path)]
    without = [one for one in scorers if isinstance(one, FunctionType)]
    return f"{keys} {code.of_source(filter(callable, parts), scripts, without)}"


def brought_up_to(now: list[str], then: list[str]) -> list[str]:
    """The earlier fingerprints, of which those that say nothing of code match any."""
    kept = [new if new.split()[0] == old else old for old, new in zip(then, now, strict=False)]
    return kept + then[len(kept) :]


def _code(value: Any) -> Iterator[Any]:
    """Its functions and types, and the scripts that its commands name."""
    if isinstance(value, Worker | Command):
        yield from (value.cwd / word for word in value.command or () if word.endswith(SCRIPTS))
    if isinstance(value, BaseModel):
        value = [one for name, one in value if name not in _ADDRESSES | _TAKEN_APART]
    if isinstance(value, dict | list):
        for one in value.values() if isinstance(value, dict) else value:
            yield from _code(one)
    elif callable(value):
        yield value


def _plain(value: Any) -> Any:
    match value:
        case Team(input_labels=None):  # as format 1 has it
            return _plain(value.model_copy(update={"input_labels": []}))
        case BaseModel():
            passed_over = _ADDRESSES | _PACE | _TAKEN_APART
            return {name: _plain(one) for name, one in value if name not in passed_over}
        case dict():
            return {name: _plain(one) for name, one in value.items()}
        case list() | tuple():
            return [*map(_plain, value)]
        case Path():
            return value.name
        case type() if issubclass(value, BaseModel):
            return schema_of(value)
    return references.name_of(value) if callable(value) else value
