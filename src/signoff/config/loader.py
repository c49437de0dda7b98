"""Finding and reading a team file, with errors that give the file, the line and the fix."""

import ast
import inspect
import os
import shutil
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import ErrorDetails
from pydantic_core.core_schema import ModelSchema

from signoff.config.command import Command
from signoff.config.project import ProjectOptions
from signoff.config.references import InvalidTeam
from signoff.config.remotes import McpServer, Remote
from signoff.config.settings import Setting, filled
from signoff.config.team import Team, Worker
from signoff.config.tools import BUILT_IN_KITS, Browser, Code, Files, Kit, Search, Tool, Web
from signoff.config.yaml_file import Keys, YamlFile
from signoff.core.budget import Budget
from signoff.core.contract import Record
from signoff.core.errors import UsageError, clip, suggest
from signoff.models.model import Model, Price
from signoff.programs.process import Limits

HOME = Path(__file__).parent.parent / "bundled"
FILE = "team.yaml"
PREFIX = "bundled:"
"""`bundled:review` means the bundled team, even if a file or folder is named `review`."""


MOST_INCLUDES = 16

_NAMED: dict[str | int, type[BaseModel]] = {
    "workers": Worker,
    "settings": Setting,
    "mcpServers": McpServer,
}
"""The keys under which each entry has a name of the user's."""
_SECTIONS: dict[str, type[BaseModel]] = {
    "team": Team,
    "budget": Budget,
    "price": Price,
    "project": ProjectOptions,
    "a2a": Remote,
    "checks": Command,
    "accept": Command,
    **{one.__name__: one for one in (Tool, Kit, Files, Code, Web, Browser, Search, Limits)},
}


def load_team(
    path: str | os.PathLike[str],
    encoding: str | None = None,
    settings: Mapping[str, str] | None = None,
) -> Team:
    """Read a team file, or a bundled team by name. This runs the Python files that it names."""
    return Loader(encoding, settings or {}).team(path)


@dataclass
class Loader:
    """Reads one team file and those that it includes, which share their settings by name."""

    encoding: str | None
    typed: Mapping[str, str]
    """Settings as the user gave them."""
    values: dict[str, str] = field(default_factory=dict)
    """Settings as the ledger keeps them. A resume starts with these."""
    _declared: set[str] = field(default_factory=set)
    _seen: dict[Path, Team] = field(default_factory=dict)

    def team(self, named: str | os.PathLike[str]) -> Team:
        team = self._load(find(os.fspath(named)), ())
        for name in self.typed.keys() - self._declared:
            hint = suggest(name, sorted(self._declared))
            raise UsageError(f"The team has no setting {name!r}. {hint}")
        return team

    def _load(self, path: Path, above: tuple[Path, ...]) -> Team:
        chain = (*above, path.resolve())
        file = YamlFile(path, self.encoding, "a team file")
        if not isinstance(data := file.tree and file.data(), dict):
            raise UsageError(f"{path}:1: a team file is a YAML mapping with a `workers` key.")
        context = {"folder": path.parent, "include": partial(self._include, path.parent, chain)}
        try:
            settings = self._settings(data.pop("settings", None) or {}, file)
            team = Team.model_validate(
                filled(data, settings) | {"settings": settings}, context=context
            )
        except ValidationError as error:
            # A misspelt key also makes the right one go missing, so it is named first.
            fault = min(error.errors(), key=_rank)
            keys, message = _explain(fault)
            line, found = file.locate(keys)  # the rest are pydantic's names for types
            where = ".".join(map(str, (*found, keys[-1]) if fault["type"] == "missing" else found))
            raise UsageError(f"{path}:{line}: {where + ': ' if where else ''}{message}") from None
        self._seen[chain[-1]] = team
        return team

    def _include(self, folder: Path, chain: tuple[Path, ...], name: str) -> Team:
        try:
            inner = find(name, folder)
        except UsageError as error:
            raise ValueError(str(error)) from None
        if inner.resolve() in chain:
            names = " → ".join(file.name for file in (*chain, inner))
            raise ValueError(f"this team includes itself: {names}")
        if len(chain) >= MOST_INCLUDES:
            raise ValueError(f"teams may be nested {MOST_INCLUDES} deep")
        if not inner.is_file():
            raise ValueError(f"there is no file {inner}")
        return self._seen.get(inner.resolve()) or self._load(inner, chain)

    def _settings(self, declared: Any, file: YamlFile) -> dict[str, Setting]:
        settings, path = _Declared(settings=declared).settings, file.path
        self._declared.update(settings)
        for name in settings.keys() & self.typed.keys():
            self.values[name] = settings[name].given(name, str(self.typed[name]), self.encoding)
        for name, one in settings.items():
            value = self.values.get(name, one.value)
            if value and name not in self.values:
                try:
                    value = one.given(name, value, self.encoding, path.parent)
                except UsageError as error:
                    line, _ = file.locate(("settings", name, "value"))
                    raise UsageError(f"{path}:{line}: the default of {name}: {error}") from None
            settings[name] = one.model_copy(update={"value": value})
        return settings


class _Declared(BaseModel, defer_build=True):
    settings: dict[str, Setting]


def names() -> list[str]:
    """The names of the bundled teams."""
    return sorted(file.parent.name for file in HOME.glob(f"*/{FILE}"))


def about(name: str) -> str:
    """A bundled team's description, which is the comment on the first line of its file."""
    return (_home(name) / FILE).read_text("utf-8").partition("\n")[0].removeprefix("# ")


def find(named: str, base: Path = Path()) -> Path:
    """A file, a folder with a team file in it, or failing those a bundled team."""
    if named.startswith(PREFIX):
        return _home(named.removeprefix(PREFIX)) / FILE
    path = Path(os.path.normpath(base / named))
    if os.path.isfile(path / FILE):  # noqa: PTH113 (never raises)
        return path / FILE
    if os.path.isfile(path) or not named.isidentifier():  # noqa: PTH113
        return path
    return _home(named) / FILE


def lasting_name(named: str) -> str:
    """A name that finds the same team from any folder, even after signoff is reinstalled."""
    path = find(named).resolve()
    return f"{PREFIX}{path.parent.name}" if path.parent.parent == HOME.resolve() else str(path)


def copy_out(name: str, folder: Path) -> list[Path]:
    """Copy a bundled team's files into the folder, and return them. Never overwrites."""
    files = sorted(file for file in _home(name).iterdir() if file.is_file())
    if taken := [file.name for file in files if os.path.lexists(folder / file.name)]:
        raise UsageError(
            f"{folder / taken[0]} already exists. Name another folder: signoff init {name} FOLDER"
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        return [Path(shutil.copyfile(file, folder / file.name)) for file in files]
    except OSError as error:
        raise UsageError(f"Cannot write to {folder}: {error.strerror}.") from None


def _home(name: str) -> Path:
    if name not in names():
        raise UsageError(
            f"There is no team file or bundled team {name!r}. {suggest(name, names())}"
        )
    return HOME / name


def _rank(fault: ErrorDetails) -> int:
    return {"extra_forbidden": 0, "value_error": 1}.get(fault["type"], 2)


def _explain(fault: ErrorDetails) -> tuple[Keys, str]:
    keys, cause = fault["loc"], fault.get("ctx", {}).get("error")
    if cause:
        message = str(cause) if str(cause)[-1] in ".?" else f"{cause}."
        return (*keys, *(cause.keys if isinstance(cause, InvalidTeam) else ())), message
    if (
        fault["type"] == "extra_forbidden"
        and keys[-2:-1] == ("Tool",)
        and keys[-1] in BUILT_IN_KITS
    ):
        return keys, f"name a kit with `use`, as in {{use: {keys[-1]}, …}}."
    if fault["type"] == "extra_forbidden":
        return keys, f"unknown key. {suggest(str(keys[-1]), _keys_beside(keys))}"
    if fault["type"] == "missing":
        return keys, "this key is required."
    if fault["type"] == "literal_error":
        choices = fault["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        return keys, f"{fault['input']!r} is not allowed. {suggest(str(fault['input']), choices)}"
    if fault["type"] == "model_type":
        example = {"settings": "value", "mcpServers": "command"}.get(str(keys[0]), "job")
        return keys, f"give its keys and values here, as in `{example}: …`."
    if fault["type"] == "list_type" and isinstance(words := fault["input"], str):
        return keys, f"give a list, as in [{clip(', '.join(words.split()))}]."
    return keys, f"{fault['msg']}."


def _keys_beside(keys: Keys) -> list[str]:
    if keys[-3:-2] and keys[-3] in _NAMED:
        return list(_NAMED[keys[-3]].model_fields)
    section = next((key for key in reversed(keys[:-1]) if isinstance(key, str)), "team")
    return list(_SECTIONS.get(section, Model).model_fields)


def team_schema() -> dict[str, Any]:
    """The JSON Schema of a team file, for editors."""
    return Team.model_json_schema(schema_generator=_Described)


class _Described(GenerateJsonSchema):
    """Adds the fields' docstrings. pydantic's own option would parse the source on every start."""

    def model_schema(self, schema: ModelSchema) -> dict[str, Any]:
        made = super().model_schema(schema)
        ours = (kind for kind in schema["cls"].__mro__ if issubclass(kind, Record))
        texts = ChainMap(*map(_docstrings, ours))
        for name in made["properties"].keys() & texts.keys():
            made["properties"][name]["description"] = texts[name]
        return made


def _docstrings(kind: type) -> dict[str, str]:
    (definition,) = ast.parse(inspect.getsource(kind)).body
    return {
        ast.unparse(field.target): inspect.cleandoc(ast.literal_eval(below.value))
        for field, below in pairwise(ast.iter_child_nodes(definition))
        if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr)
    }
