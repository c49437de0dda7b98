"""Names in a team file that stand for Python objects: `work.py:read` or `package.module:read`.

The code is imported as it is on disk now, even if this process has imported it before. First, the
user's changed modules are dropped from `sys.modules`, along with those that import them. The old
module objects are never altered, so a live run keeps its code, and an unchanged module keeps its
state.

Changes are found by comparing bytes. No .pyc file is used, because Python validates those only by
size and whole seconds.
"""

import ast
import importlib
import re
import site
import sys
import sysconfig
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from itertools import accumulate
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, BeforeValidator, ValidationInfo, WithJsonSchema

from signoff.core.encoding import digest
from signoff.core.errors import describe, suggest

LIBRARIES = (
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
    *site.getsitepackages(),
    site.getusersitepackages(),
    str(Path(__file__).parents[1]),
)
"""The folders of code that is installed, and so is not the user's own."""

_LOADING = threading.RLock()
"""So that no thread is given a file that another is still running."""
_wanted: set[str] = set()
"""The names that a team, or a module of a team, may import."""
_folders: set[str] = set()
"""The teams' folders that we put on `sys.path`."""
_first_seen: dict[Path, bytes | None] = {}
"""None for a file that we keep fresh."""


class InvalidTeam(ValueError):
    """Carries the keys that lead to the mistake, so that the error can give its line."""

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
        module = from_file(path.resolve()) if is_file else by_name(where)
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


class _Source(NamedTuple):
    """What a module was made from. Its spec holds this as `loader_state`."""

    file: Path
    text: bytes
    imports: frozenset[str]


def by_name(name: str) -> ModuleType:
    with _LOADING:
        return _import_fresh(name, partial(importlib.import_module, name))


def from_file(path: Path) -> ModuleType:
    """Its folder becomes a package, so that `from .other import …` finds that team's own file."""
    package = f"team_{digest(str(path.parent))[:8]}"
    name = f"{package}.{path.stem}"
    with _LOADING:
        sys.modules.setdefault(package, ModuleType(package)).__path__ = [str(path.parent)]
        _put_on_path(str(path.parent))
        return _import_fresh(name, lambda: sys.modules.get(name) or _run(name, path))


def as_loaded(file: Path) -> bytes:
    """The text of a file as this process runs it, which may have been edited since."""
    now = file.read_bytes()
    if (first := _first_seen.setdefault(file, now)) is not None:
        return first
    return next((one.text for _, one in _loaded() if one.file == file and one.text != now), now)


def is_kept_fresh(name: str) -> bool:
    return _source_of(name) is not None


def is_replaced(namespace: dict[str, Any]) -> bool:
    """Whether these are the globals of a module that has been dropped for a newer one."""
    spec: Any = namespace.get("__spec__")
    source = getattr(spec, "loader_state", None)
    return isinstance(source, _Source) and _source_of(spec.name) is not source


@cache
def imports(file: Path, text: bytes) -> list[tuple[int, str]]:
    """Each module that it may get a name from, with the number of dots before the module's name."""
    found: list[tuple[int, str]] = []
    for node in ast.walk(ast.parse(text, file)):
        if isinstance(node, ast.Import):
            found += [(0, name) for one in node.names for name in _with_parents(one.name)]
        elif isinstance(node, ast.ImportFrom):
            names = [node.module or "", *(f"{node.module or ''}.{one.name}" for one in node.names)]
            found += [(node.level, name.lstrip(".")) for name in names]
    return found


def _put_on_path(folder: str) -> None:
    """So that a team's `import helpers` finds the file beside it, and not another team's."""
    if folder in _folders or folder not in sys.path:
        rest = [one for one in sys.path if one != folder]
        place = next((at for at, one in enumerate(rest) if one in _folders), len(rest))
        sys.path[:] = [*rest[:place], folder, *rest[place:]]
        _folders.add(folder)


def _run(name: str, path: Path) -> ModuleType:
    loader = _Loader(name, str(path))
    spec = spec_from_file_location(name, path, loader=loader)
    assert spec, "it was given a loader"
    module = sys.modules[name] = module_from_spec(spec)
    try:
        loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


def _import_fresh(name: str, load: Callable[[], ModuleType]) -> ModuleType:
    """If the new code fails to load, the old is put back for the runs that use it."""
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)
    _wanted.update(_with_parents(name))
    stale = _with_importers({one for one, source in _loaded() if _has_changed(one, source)})
    before = {one: sys.modules.get(one) for each in stale for one in _with_parents(each)}
    for one in stale:
        _replace(one, None)
    if name not in sys.modules:
        importlib.invalidate_caches()
    try:
        module = load()
    except BaseException:
        sys.modules.update({one: old for one, old in before.items() if old})
        raise
    looked_at: set[str] = set()
    while names := _wanted - looked_at:
        looked_at |= names
        for one in names:
            _adopt(one)
    return module


def _adopt(name: str) -> None:
    """Track a module that the program imported itself, assuming that it matches its file."""
    spec = _spec_of(name)
    if spec and name != "__main__" and _is_users(spec) and not _source_of(name):
        with suppress(OSError, SyntaxError):
            _record(spec)


def _has_changed(name: str, source: _Source) -> bool:
    if "." not in name and str(source.file.parent) in _folders:
        found = PathFinder.find_spec(name)
        if found and found.origin != str(source.file):
            return True
    return not source.file.is_file() or source.file.read_bytes() != source.text


def _with_importers(names: set[str]) -> set[str]:
    importers = {name for name, source in _loaded() if source.imports & names} - names
    return _with_importers(names | importers) if importers else names


def _replace(name: str, module: ModuleType | None) -> None:
    """A package holds its modules as attributes. Live runs use it, so a copy is changed instead."""
    if module:
        sys.modules[name] = module
    else:
        sys.modules.pop(name, None)
    package, _, child = name.rpartition(".")
    if parent := sys.modules.get(package):
        copy = ModuleType(package)
        vars(copy).update({key: one for key, one in vars(parent).items() if key != child})
        vars(copy).update({child: module} if module else {})
        _replace(package, copy)


def _with_parents(name: str) -> Iterator[str]:
    return accumulate(name.split("."), "{}.{}".format)


class _Finder:
    """Python's own finders, with our loader for the user's modules that a team imports."""

    @classmethod
    def find_spec(
        cls, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _wanted:
            return None
        specs = (one.find_spec(name, path, target) for one in sys.meta_path if one is not cls)
        spec = next(filter(None, specs), None)
        if spec and _is_users(spec):
            spec.loader = _Loader(name, str(spec.origin))
        return spec


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__, "it was made from one"
        for name in _wanted.copy():  # a package that is made again keeps its unchanged modules
            package, _, child = name.rpartition(".")
            if package == self.name and name in sys.modules:
                setattr(module, child, sys.modules[name])
        text = _record(module.__spec__).text
        exec(compile(text, self.path, "exec", dont_inherit=True), vars(module))


def _is_users(spec: ModuleSpec) -> bool:
    is_own = re.match(r"team_[0-9a-f]{8}\.", spec.name) or not str(spec.origin).startswith(
        LIBRARIES
    )
    return bool(is_own) and type(spec.loader) is SourceFileLoader


def _record(spec: ModuleSpec) -> _Source:
    file, packages = Path(str(spec.origin)), [*_with_parents(spec.parent or "")]
    text = file.read_bytes()
    names = frozenset(
        f"{packages[-level]}.{name}".rstrip(".") if level else name
        for level, name in imports(file, text)
        if level <= len(packages)
    )
    _wanted.update(one for name in names for one in _with_parents(name))
    _first_seen[file] = None
    spec.loader_state = source = _Source(file, text, names)
    return source


def _loaded() -> Iterator[tuple[str, _Source]]:
    return ((name, source) for name in _wanted.copy() if (source := _source_of(name)))


def _spec_of(name: str) -> ModuleSpec | None:
    return getattr(sys.modules.get(name), "__spec__", None)


def _source_of(name: str) -> _Source | None:
    source = getattr(_spec_of(name), "loader_state", None)
    return source if isinstance(source, _Source) else None
