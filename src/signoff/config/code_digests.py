"""Digests of a user's code: functions, what they hold on to, their files, and commands.

Where it cannot tell, a digest differs, so that work is done again and never carried over wrongly.
"""

import ast
import os
import pickle
import re
import shutil
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from hashlib import file_digest, sha256
from itertools import count
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from pydantic import BaseModel

from signoff.config import references
from signoff.config.command import Command
from signoff.config.result_type import Typed
from signoff.core.contract import Record
from signoff.core.encoding import digest

UNKNOWN = "unknown"
"""Stands for code that holds something that cannot be compared, such as a lock or a socket."""
MOST_BYTES, MOST_VALUES = 16 * 2**20, 200_000
"""Code that holds more is unknown too, since it is looked at whenever a run starts."""

_PLAIN = (str, bytes, int, float, tuple, list, dict, set, frozenset, Path, re.Pattern)
_FIXED = (FunctionType, partial, type, ModuleType, str)


def of(value: Any) -> str:
    """A digest of functions, types, commands, and plain data that holds them."""
    sink = _Sink()
    describer = _Describer(sink)
    describer.fast = True  # or equal values would differ by which of their parts are shared
    try:
        describer.dump(value)
        return digest(sink.hash.hexdigest(), sorted(map(_version, describer.files)))
    except Exception:
        return UNKNOWN


def of_source(functions: Iterable[Any], scripts: Iterable[Path], without: Collection[Any]) -> str:
    """A digest of code alone, and not of what it keeps as it runs, such as a cache.

    An edit to the functions `without` does not count, though they share a file with the rest.
    """
    sink = _Sink()
    describer = _SourceDescriber(sink)
    describer.fast = True
    for function in functions:
        with suppress(LookupError, OverflowError, ValueError):  # its file counts all the same
            describer.dump(function)
    for script in filter(os.path.isfile, scripts):
        describer.follow(script, script.parent)
    skipped = [(Path(one.__code__.co_filename), one.__name__) for one in without]
    texts = (
        _text(file, [name for home, name in skipped if home.absolute() == file])
        for file in describer.files
    )
    return digest(sink.hash.hexdigest(), sorted(texts))


def _text(file: Path, without: Collection[str]) -> str:
    """Imports are left out, since a function that is left out may come to need another."""
    if not without:
        text = references.as_loaded(file) if file.suffix == ".py" else file.read_bytes()
        return sha256(text).hexdigest()
    return digest(
        [
            ast.unparse(node)
            for node in ast.parse(references.as_loaded(file)).body
            if not isinstance(node, ast.Import | ast.ImportFrom)
            and getattr(node, "name", None) not in without
        ]
    )


class _Sink:
    def __init__(self) -> None:
        self.hash, self._size = sha256(), 0

    def write(self, data: bytes) -> None:
        self._size += len(data)
        if self._size > MOST_BYTES:
            raise OverflowError
        self.hash.update(data)


class _Describer(pickle.Pickler):
    """Pickle is only the way through an object's state. What it writes is hashed, never read."""

    def __init__(self, sink: _Sink) -> None:
        super().__init__(sink, protocol=4)
        self.files: set[Path] = set()
        self._seen: set[object] = set()
        self._values = count()

    def persistent_id(self, obj: Any) -> Any:
        if next(self._values) > MOST_VALUES:
            raise OverflowError
        match obj:
            case Command():
                return self._command(obj)
            case Record():
                return [getattr(obj, name) for name in type(obj).model_fields]
            case set() | frozenset():
                return sorted(obj, key=repr)
            case CodeType():
                return obj.co_code, obj.co_consts, obj.co_names
            case ModuleType():
                self._take_in(obj)
                return "module"
            case FunctionType() | type():
                return self._definition(obj)
        return None

    def _definition(self, obj: FunctionType | type) -> Any:
        module = sys.modules.get(obj.__module__)
        self._take_in(module)
        if obj in self._seen:
            return obj.__qualname__
        self._seen.add(obj)
        file = _file_of(module)
        foreign = obj.__module__ == "builtins" or str(file).startswith(references.LIBRARIES)
        if isinstance(obj, type):
            return obj.__qualname__, [] if foreign else _members(obj)
        if references.is_replaced(obj.__globals__):
            raise LookupError("its files no longer say what it does")
        held = [cell.cell_contents for cell in obj.__closure__ or ()]
        # A file vouches for the objects that it makes, such as a client. A notebook has no file.
        known = (obj.__globals__[n] for n in _names(obj.__code__) if n in obj.__globals__)
        used = [v for v in known if not file or isinstance(v, (*_PLAIN, FunctionType, type))]
        return obj.__code__, obj.__defaults__, obj.__kwdefaults__, held, [] if foreign else used

    def _take_in(self, module: ModuleType | None) -> None:
        if module and (file := _file_of(module)):
            if str(file).startswith(references.LIBRARIES):
                self.files.add(file)
            else:
                depth = len(module.__package__.split(".")) if module.__package__ else 0
                self.follow(file, file.parents[depth])

    def follow(self, file: Path, root: Path) -> None:
        """A file, and those that it may import: beside it, under `root`, or loaded for a team."""
        if file not in self.files:
            self.files.add(file)
            names = references.imports(file, file.read_bytes()) if file.suffix == ".py" else ()
            for level, name in names:
                folders = {file.parents[level - 1]} if level else {file.parent, root}
                for found in (found for one in folders for found in _modules(one, name)):
                    self.follow(found, root)
                if not level and references.is_kept_fresh(name):
                    self._take_in(sys.modules[name])

    def _command(self, obj: Command) -> Any:
        """Its words may name files, as in --rules=a.txt, `sh -c "./a.sh"` and `python -m a`."""
        words = {word for one in obj.command for word in (one, *re.split(r"[\s=;|&<>'\"]", one))}
        for word in words:
            if os.path.isfile(file := obj.cwd / word):  # noqa: PTH113 (never raises)
                self.follow(file, file.parent)
        for flag, name in zip(obj.command, obj.command[1:], strict=False):
            for file in _modules(obj.cwd, f"{name}.__main__") if flag == "-m" else ():
                self.follow(file, obj.cwd)
        program = shutil.which(obj.command[0]) if os.sep not in obj.command[0] else None
        installed = Path(program).stat() if program else None
        return dict(obj), installed and (installed.st_size, installed.st_mtime_ns)


class _SourceDescriber(_Describer):
    def persistent_id(self, obj: Any) -> Any:
        match obj:
            case partial():
                given = (*obj.args, *obj.keywords.values())
                return obj.func, [one for one in given if isinstance(one, (*_FIXED, int, float))]
            case MethodType():
                return obj.__func__, type(obj.__self__)
            case FunctionType() | type() | CodeType() | ModuleType() | frozenset():
                return super().persistent_id(obj)
        is_plain = obj is None or type(obj) in (str, bytes, bool, int, float, tuple, list, dict)
        return None if is_plain else [type(obj)]

    def _definition(self, obj: FunctionType | type) -> Any:
        match super()._definition(obj):
            case CodeType() as code, _, _, held, used:
                return code, [one for one in (*held, *used) if isinstance(one, _FIXED)]
            case other:
                return other


def _members(kind: type) -> list[Any]:
    found = (getattr(one, "__func__", one) for one in vars(kind).values())
    own = [one for one in found if isinstance(one, (FunctionType, str, int, float))]
    return [*kind.__bases__, *own, issubclass(kind, BaseModel) and kind.model_json_schema()]


def _file_of(module: ModuleType | None) -> Path | None:
    name = getattr(module, "__file__", None)
    return Path(name).absolute() if name and Path(name).is_file() else None


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        yield from _names(inner) if isinstance(inner, CodeType) else ()


def _modules(folder: Path, name: str) -> Iterator[Path]:
    for part in filter(None, name.split(".")):
        folder /= part
        yield from filter(Path.is_file, [folder.with_suffix(".py"), folder / "__init__.py"])


def _version(file: Path) -> tuple[str, str]:
    """A module that is edited after its import is neither the old code nor the new."""
    with file.open("rb") as opened:
        now = file_digest(opened, "sha256").hexdigest()
    return now, sha256(references.as_loaded(file)).hexdigest() if file.suffix == ".py" else now


def of_type(typed: Typed | None) -> str:
    return _of_class(typed) if isinstance(typed, type) else digest(typed)


@lru_cache
def _of_class(typed: type[Any]) -> str:
    return of(typed)
