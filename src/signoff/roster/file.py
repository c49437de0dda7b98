"""Reading a team file, with errors that give the file, the line and the fix."""

import os
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from signoff.core.budget import Budget
from signoff.core.errors import UsageError, clip, suggest
from signoff.inputs.text import read_text
from signoff.models.model import Model, Price
from signoff.roster.rules import Unsound
from signoff.roster.team import Team, Worker
from signoff.roster.tool import Tool

MOST_CHARACTERS = 1_000_000
MOST_VALUES = 200_000
"""With every YAML alias expanded."""
MOST_NESTING = 50
MOST_INCLUDES = 16

Keys = tuple[str | int, ...]


def load_team(path: str | os.PathLike[str], encoding: str | None = None) -> Team:
    """Read a team file and those that it includes. This runs the Python files that it names."""
    return _load(Path(path), encoding, (), {})


def team_schema() -> dict[str, Any]:
    return Team.model_json_schema()


def _load(
    path: Path, encoding: str | None, above: tuple[Path, ...], seen: dict[Path, Team]
) -> Team:
    chain = (*above, path.resolve())

    def include(name: str) -> Team:
        inner = Path(os.path.normpath(path.parent / name))
        if inner.resolve() in chain:
            names = " → ".join(file.name for file in (*chain, inner))
            raise ValueError(f"this team includes itself: {names}")
        if len(chain) >= MOST_INCLUDES:
            raise ValueError(f"teams may be nested {MOST_INCLUDES} deep")
        if not inner.is_file():
            raise ValueError(f"there is no file {inner}")
        return seen.get(inner.resolve()) or _load(inner, encoding, chain, seen)

    tree, data = _parse(path, read_text(path, encoding))
    try:
        team = Team.model_validate(data, context={"folder": path.parent, "include": include})
    except ValidationError as error:
        # A misspelt key also makes the right one go missing, so it is named first.
        fault = min(error.errors(), key=_rank)
        keys, message = _explain(fault)
        line, found = _locate(tree, keys)
        where = ".".join(map(str, keys if fault["type"] == "missing" else found))
        raise UsageError(f"{path}:{line}: {where + ': ' if where else ''}{message}") from None
    seen[chain[-1]] = team
    return team


def _parse(path: Path, text: str) -> tuple[Node, Any]:
    if len(text) > MOST_CHARACTERS:
        raise UsageError(f"{path}: a team file may have {MOST_CHARACTERS:,} characters.")
    yaml = YAML(typ="safe", pure=True)
    try:
        tree = yaml.compose(text)
        if not isinstance(tree, MappingNode):
            raise UsageError(f"{path}:1: a team file is a YAML mapping with a `workers` key.")
        _measure(path, tree)
        return tree, yaml.constructor.construct_document(tree)
    except (YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = clip(getattr(error, "problem", None) or str(error))
        raise UsageError(
            f"{path}:{mark.line + 1 if mark else 1}: not valid YAML: {problem}"
        ) from None
    except RecursionError:
        raise UsageError(f"{path}: a team file may nest {MOST_NESTING} deep.") from None


def _measure(path: Path, tree: Node) -> None:
    waiting, count = [(tree, 1)], 0
    while waiting:
        node, depth = waiting.pop()
        count += 1
        if count > MOST_VALUES or depth > MOST_NESTING:
            raise UsageError(
                f"{path}:{node.start_mark.line + 1}: with its aliases expanded, a team file may "
                f"hold {MOST_VALUES:,} values and nest {MOST_NESTING} deep."
            )
        waiting += [(child, depth + 1) for _, _, child in _children(node)]


def _children(node: Node) -> list[tuple[Any, Node, Node]]:
    """Each child's key, the node that marks its line, and the child."""
    if isinstance(node, MappingNode):
        return [(key.value, key, value) for key, value in node.value]
    if isinstance(node, SequenceNode):
        return [(index, value, value) for index, value in enumerate(node.value)]
    return []


def _locate(node: Node, keys: Keys) -> tuple[int, Keys]:
    """The line of the deepest key that the file has. Others are pydantic's names for types."""
    line, found = node.start_mark.line, []
    for key in keys:
        for name, marker, child in _children(node):
            if name == key:
                line, node = marker.start_mark.line, child
                found.append(key)
                break
    return line + 1, tuple(found)


def _rank(fault: ErrorDetails) -> int:
    return {"extra_forbidden": 0, "value_error": 1}.get(fault["type"], 2)


def _explain(fault: ErrorDetails) -> tuple[Keys, str]:
    keys, cause = fault["loc"], fault.get("ctx", {}).get("error")
    if cause:
        message = str(cause) if str(cause)[-1] in ".?" else f"{cause}."
        return (*keys, *(cause.keys if isinstance(cause, Unsound) else ())), message
    if fault["type"] == "extra_forbidden":
        return keys, f"unknown key. {suggest(str(keys[-1]), _keys_beside(keys))}"
    if fault["type"] == "missing":
        return keys, "this key is required."
    if fault["type"] == "literal_error":
        choices = fault["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        return keys, f"{fault['input']!r} is not allowed. {suggest(str(fault['input']), choices)}"
    if fault["type"] == "model_type":
        return keys, "give its keys and values here, as in `job: …`."
    return keys, f"{fault['msg']}."


def _keys_beside(keys: Keys) -> list[str]:
    if keys[-3:-2] == ("workers",):
        return list(Worker.model_fields)
    section = next((key for key in reversed(keys[:-1]) if isinstance(key, str)), "team")
    sections: dict[str, type[BaseModel]] = {
        "team": Team,
        "budget": Budget,
        "tools": Tool,
        "price": Price,
    }
    return list(sections.get(section, Model).model_fields)
