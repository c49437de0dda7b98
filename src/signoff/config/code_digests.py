"""Digests of a user's code: functions, the values that they hold, their files, and commands.

`of` covers all of these, `of_source` leaves out values that change as code runs, and `of_files`
covers only the files. When in doubt a digest differs, so work is redone and never reused wrongly.
"""

import ast
import inspect
import os
import pickle
import re
import shutil
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from hashlib import file_digest, sha256
from itertools import count, pairwise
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
"""Code that holds more is unknown too, since hashing it would slow the start of every run."""

_PLAIN = (str, bytes, int, float, tuple, list, dict, set, frozenset, Path, re.Pattern)
_FIXED = (FunctionType, partial, type, ModuleType, str)


def of(value: Any) -> str:
    """A digest of functions, types, commands, and plain data that holds them."""
    sink = _Sink()
    hasher = _Hasher(sink)
    hasher.fast = True  # or equal values would differ by which of their parts are shared
    try:
        hasher.dump(value)
        return digest(sink.hash.hexdigest(), sorted(map(_version, hasher.files)))
    except Exception:
        return UNKNOWN


def of_type(typed: Typed | None) -> str:
    return _of_class(typed) if isinstance(typed, type) else digest(typed)


@lru_cache
def _of_class(typed: type[Any]) -> str:
    return of(typed)


def of_source(
    functions: Iterable[Any], scripts: Mapping[Path, Path], without: Collection[Any]
) -> str:
    """A digest of code alone, and not of what it keeps as it runs, such as a cache.

    An edit to the functions `without` does not count, though they share a file with the rest.
    """
    sink = _Sink()
    hasher = _SourceHasher(sink)
    hasher.fast = True
    for function in functions:
        with suppress(LookupError, OverflowError, ValueError):  # its file counts all the same
            hasher.dump(function)
    for script, root in scripts.items():
        hasher.follow(script, root)
    skipped = [(Path(one.__code__.co_filename), one.__name__) for one in without]
    texts = (
        _text(file, [name for home, name in skipped if home.absolute() == file])
        for file in hasher.files
    )
    return digest(sink.hash.hexdigest(), sorted(texts))


def of_files(functions: Iterable[Any], scripts: Mapping[Path, Path]) -> str:
    """A digest of the files that hold this code, and of the local modules that they import.

    It does not depend on their folder, their line endings, or what this process has imported.
    """
    modules = (module for function in functions for module in _defining_modules(function))
    sources = [_sources_of(module) for module in modules]
    sources += [_sources(script, root, Path.read_bytes) for script, root in scripts.items()]
    return digest(sources)


def main_modules(command: Sequence[str], cwd: Path) -> Iterator[Path]:
    """The files that `python -m NAME` runs, if they are in `cwd`."""
    for flag, name in pairwise(command):
        yield from _modules(cwd, f"{name}.__main__") if flag == "-m" else ()


def _defining_modules(function: Any) -> Iterator[Mapping[str, Any]]:
    """The globals of each module that has a part of it. signoff's own have only a version."""
    if isinstance(function, partial):
        for one in filter(callable, (function.func, *function.args, *function.keywords.values())):
            yield from _defining_modules(one)
        return
    function = inspect.unwrap(function)
    module = inspect.getmodule(function)
    found = getattr(function, "__globals__", vars(module) if module else {})
    if Path(found.get("__file__") or "").is_file() and not found["__name__"].startswith("signoff."):
        yield found


def _sources_of(module: Mapping[str, Any]) -> list[str]:
    file, package = Path(module["__file__"]).absolute(), module.get("__package__") or ""
    is_team_file = re.fullmatch("team_[0-9a-f]{8}", package)  # its package is no real folder
    root = file.parents[len(package.split(".")) if package and not is_team_file else 0]
    # Of what is installed, only its own package is followed, as if that were the only thing there.
    is_installed = str(root) in references.LIBRARIES
    within = root / module["__name__"].partition(".")[0] if is_installed else None
    return _sources(file, root, _as_it_would_run, within)


def _as_it_would_run(file: Path) -> bytes:
    """A module that a function has yet to import will be read from the disk."""
    loaded = (getattr(one, "__dict__", {}).get("__file__") for one in sys.modules.copy().values())
    return references.as_loaded(file) if str(file) in loaded else file.read_bytes()


def _sources(
    first: Path, root: Path, read: Callable[[Path], bytes], within: Path | None = None
) -> list[str]:
    """The hashes of a file and of all that it imports, in the order in which they are found."""
    files, hashes = [first], []
    for file in files:
        text = read(file)
        hashes.append(sha256(text.replace(b"\r\n", b"\n")).hexdigest())
        with suppress(SyntaxError, ValueError):  # its text counts all the same
            for found in _imported(file, text, root):
                if found not in files and (not within or found.is_relative_to(within)):
                    files.append(found)
    return hashes


def _imported(file: Path, text: bytes, root: Path) -> Iterator[Path]:
    """The files beside it, or under `root`, that it may import."""
    for level, name in references.imports(file, text) if file.suffix == ".py" else ():
        for folder in file.parents[level - 1 : level] if level else (file.parent, root):
            yield from _modules(folder, name)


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


class _Hasher(pickle.Pickler):
    """Uses pickle to walk an object's state. The output is hashed, and never unpickled."""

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
                self._add_module(obj)
                return "module"
            case FunctionType() | type():
                return self._definition(obj)
        return None

    def _definition(self, obj: FunctionType | type) -> Any:
        module = sys.modules.get(obj.__module__)
        self._add_module(module)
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
        # A file's hash stands for the objects it makes, such as a client. A notebook has no file.
        known = (obj.__globals__[n] for n in _names(obj.__code__) if n in obj.__globals__)
        used = [v for v in known if not file or isinstance(v, (*_PLAIN, FunctionType, type))]
        return obj.__code__, obj.__defaults__, obj.__kwdefaults__, held, [] if foreign else used

    def _add_module(self, module: ModuleType | None) -> None:
        if module and (file := _file_of(module)):
            if str(file).startswith(references.LIBRARIES):
                self.files.add(file)
            else:
                depth = len(module.__package__.split(".")) if module.__package__ else 0
                self.follow(file, file.parents[depth])

    def follow(self, file: Path, root: Path) -> None:
        """A file, and those that it may import: beside it, under `root`, or loaded for a team."""
        if file in self.files:
            return
        self.files.add(file)
        if file.suffix == ".py":
            for found in _imported(file, text := file.read_bytes(), root):
                self.follow(found, root)
            for level, name in references.imports(file, text):
                if not level and references.is_kept_fresh(name):
                    self._add_module(sys.modules[name])

    def _command(self, obj: Command) -> Any:
        """Its words may name files, as in --rules=a.txt, `sh -c "./a.sh"` and `python -m a`."""
        words = {word for one in obj.command for word in (one, *re.split(r"[\s=;|&<>'\"]", one))}
        for word in words:
            if os.path.isfile(file := obj.cwd / word):  # noqa: PTH113 (never raises)
                self.follow(file, file.parent)
        for file in main_modules(obj.command, obj.cwd):
            self.follow(file, obj.cwd)
        program = shutil.which(obj.command[0]) if os.sep not in obj.command[0] else None
        installed = Path(program).stat() if program else None
        return dict(obj), installed and (installed.st_size, installed.st_mtime_ns)


class _SourceHasher(_Hasher):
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
