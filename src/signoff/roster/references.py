"""Names in a team file that stand for Python objects: `work.py:read` or `package.module:read`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, ValidationInfo, WithJsonSchema

from signoff.core.errors import describe, suggest
from signoff.roster import modules


class Unsound(ValueError):
    """Carries the keys that lead to the fault, so that a team file's error can give its line."""

    def __init__(self, message: str, *keys: str) -> None:
        super().__init__(message)
        self.keys = keys


def folder(info: ValidationInfo) -> Path:
    """What paths are relative to: the team file, or the current folder in Python."""
    return Path((info.context or {}).get("folder", ".")).resolve()


def resolve(value: Any, info: ValidationInfo) -> Any:
    if not isinstance(value, str):
        return value
    where, _, name = value.rpartition(":")
    if not where or not name:
        raise ValueError(f"{value!r} names no function. Write it as FILE.py:NAME")
    path, is_file = folder(info) / where, where.endswith(".py")
    if is_file and not path.is_file():
        near = (file.name for file in path.parent.glob("*.py"))
        raise ValueError(f"there is no file {path}. {suggest(path.name, near)}")
    try:
        module = modules.from_file(path.resolve()) if is_file else modules.by_name(where)
    except (Exception, SystemExit) as error:
        raise ValueError(f"{where} failed to load: {describe(error)}") from error
    if not hasattr(module, name):
        known = (known for known in vars(module) if not known.startswith("_"))
        raise ValueError(f"{where} has no {name!r}. {suggest(name, known)}")
    return getattr(module, name)


def name_of(function: object) -> str:
    return getattr(function, "__name__", type(function).__name__)


def _located(path: Path, info: ValidationInfo) -> Path:
    return (folder(info) / path.expanduser()).resolve()


Located = Annotated[Path, AfterValidator(_located)]
REFERENCE = WithJsonSchema({"type": "string", "pattern": ".+:.+"})
Function = Annotated[Callable[..., Any], BeforeValidator(resolve), REFERENCE]
