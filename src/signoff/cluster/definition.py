"""Digests of a team that are the same on every machine that has the same files."""

import inspect
import json
import os
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from signoff.config import references
from signoff.config.command import Command
from signoff.config.references import name_of
from signoff.config.team import Team, Worker
from signoff.core.contract import Record
from signoff.core.encoding import content_hash, digest
from signoff.core.errors import listed

SCRIPTS = (".py", ".sh", ".js", ".mjs", ".ts", ".rb", ".pl", ".R")


def of(team: Team) -> dict[str, str]:
    keys = _plain(team)
    parts = {f"the worker {name}": one for name, one in keys["workers"].items()}
    parts["the team's keys"] = keys | {"workers": list(team.workers)}
    digests = {part: digest(plain) for part, plain in parts.items()}
    return digests | {"the version of signoff": version("signoff")}


def differences(ours: dict[str, str], theirs: dict[str, str]) -> str:
    return listed(part for part in ours | theirs if ours.get(part) != theirs.get(part))


def _plain(value: Any) -> Any:
    match value:
        case Team():
            return _without_folders({name: _plain(field) for name, field in value}, value)
        case Record():
            return {name: _plain(field) for name, field in value}, _scripts(value)
        case dict():
            return {str(key): _plain(one) for key, one in value.items()}
        case list() | tuple():
            return [_plain(one) for one in value]
        case str() | int() | float() | None:
            return value
        case partial():
            return _plain(value.func)
        case type() if issubclass(value, BaseModel):
            return value.model_json_schema()
    if not callable(value):
        return None  # such as a path, which may differ between machines
    code = getattr(inspect.unwrap(value), "__code__", None)
    return name_of(value), code and _loaded(Path(code.co_filename))


def _without_folders(plain: Any, team: Team) -> Any:
    """A setting's default folder is beside the team file, wherever a machine keeps that."""
    text = json.dumps(plain)
    folders = {one.value for one in team.settings.values() if one.kind == "folder" and one.value}
    for folder in sorted(folders, key=len, reverse=True):
        text = text.replace(json.dumps(folder)[1:-1], "")
    return json.loads(text)


def _scripts(value: Record) -> list[str | None]:
    """Not every file that a command names, since it may write to one."""
    if not isinstance(value, Worker | Command):
        return []
    return [_file(value.cwd / word) for word in value.command or () if word.endswith(SCRIPTS)]


def _loaded(path: Path) -> str | None:
    return _file(path, references.as_loaded)


def _file(path: Path, read: Callable[[Path], bytes] = Path.read_bytes) -> str | None:
    is_there = os.path.isfile(path)  # noqa: PTH113 (never raises)
    return content_hash(read(path).replace(b"\r\n", b"\n")) if is_there else None
