"""What must stay the same of a team, for its later trials to count with its earlier ones."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel

from signoff.core.hashing import digest
from signoff.roster import references
from signoff.roster.result_type import schema_of
from signoff.teams.setup import Setup

# Only what is known not to matter is listed, so that a new key counts until someone says otherwise.
_ADDRESSES = {"a2a", "mcpServers", "url", "cwd", "queue"}
_PACE = {"concurrency", "instances"}
_TAKEN_APART = {"model", "judge_model", "escalate", "settings"}
_OF_A_MODEL = {"name", "mode", "temperature", "max_tokens", "window"}


def of(setup: Setup) -> str:
    models = [model.model_dump(include=_OF_A_MODEL) for model in setup.crew.named_models()]
    return digest(_plain(setup.crew.team), setup.origin.settings, models)


def _plain(value: Any) -> Any:
    """A function is known only by its name, so that one that crashed can be mended."""
    match value:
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
