"""Names in a team file that stand for Python objects: `work.py:read` or `package.module:read`."""

import importlib
import importlib.util
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, ValidationInfo, WithJsonSchema

from signoff.core.errors import describe, suggest
from signoff.core.hashing import digest

_LOADING = threading.RLock()
"""So that no thread is given a file that another is still running."""


def folder(info: ValidationInfo) -> Path:
    """What paths are relative to: the team file, or the current folder in Python."""
    return Path((info.context or {}).get("folder", ".")).resolve()


def resolve(value: Any, info: ValidationInfo) -> Any:
    if not isinstance(value, str):
        return value
    where, _, name = value.rpartition(":")
    if not where or not name:
        raise ValueError(f"{value!r} names no function. Write it as FILE.py:NAME")
    path = folder(info) / where
    if where.endswith(".py") and not path.is_file():
        near = (file.name for file in path.parent.glob("*.py"))
        raise ValueError(f"there is no file {path}. {suggest(path.name, near)}")
    try:
        module = _module(where, path)
    except (Exception, SystemExit) as error:
        raise ValueError(f"{where} failed to load: {describe(error)}") from error
    if not hasattr(module, name):
        known = (known for known in vars(module) if not known.startswith("_"))
        raise ValueError(f"{where} has no {name!r}. {suggest(name, known)}")
    return getattr(module, name)


def _module(where: str, path: Path) -> ModuleType:
    if not where.endswith(".py"):
        return importlib.import_module(where)
    with _LOADING:
        return _load(path.resolve())


def _load(path: Path) -> ModuleType:
    """Its folder becomes a package, so that `from .other import …` finds that team's own file."""
    package = f"team_{digest(str(path.parent))[:8]}"
    name = f"{package}.{path.stem}"
    if name in sys.modules:
        return sys.modules[name]
    sys.modules.setdefault(package, ModuleType(package)).__path__ = [str(path.parent)]
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader, "every .py file has a loader"
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # so that it can import the files beside it
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


def name_of(function: object) -> str:
    return getattr(function, "__name__", type(function).__name__)


def _located(path: Path, info: ValidationInfo) -> Path:
    return (folder(info) / path.expanduser()).resolve()


Located = Annotated[Path, AfterValidator(_located)]
REFERENCE = WithJsonSchema({"type": "string", "pattern": ".+:.+"})
Function = Annotated[Callable[..., Any], BeforeValidator(resolve), REFERENCE]
