"""The columns that a user asks for, with `--field`, `--fields FILE` or `fields=` in Python."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from signoff.config.yaml_file import Keys, YamlFile
from signoff.core.cells import MONEY, Column, columns_of
from signoff.core.errors import UsageError, clip, suggest
from signoff.core.schemas import FLAG, NULL, TEXT, Schema, choice, list_of, one_of, record_of

_Source = str | os.PathLike[str] | Mapping[str, Any]
FieldsLike = _Source | Sequence[_Source]

MOST_FIELDS = 200
LONGEST_NAME = 100
LONGEST_QUESTION = 2000

# Only keywords that providers' strict modes and the embedded model's grammar both take.
_TYPES: dict[str, Schema] = {
    "text": TEXT,
    "number": {"type": "number"},
    "integer": {"type": "integer"},
    "money": MONEY,
    "date": {"type": "string", "format": "date"},
    "boolean": FLAG,
    "list": list_of(TEXT),
}
_SYNONYMS = {
    **dict.fromkeys(["string", "str"], "text"),
    **dict.fromkeys(["float", "decimal"], "number"),
    "int": "integer",
    **dict.fromkeys(["bool", "yes/no"], "boolean"),
    **dict.fromkeys(["array", "list of text", "list[str]"], "list"),
    "enum": "choice",
}
_CHOICE = re.compile(r"choice\s*=(.*)", re.IGNORECASE)
_KEYS = {
    "name": "name",
    "type": "type",
    **dict.fromkeys(["ask", "question", "description", "prompt"], "ask"),
    **dict.fromkeys(["options", "choices", "choice", "enum", "values"], "options"),
}
"""The keys of one field, and their synonyms."""
_EXAMPLE = "rent: {type: money, ask: The monthly rent}"
_SUFFIXES = (".yaml", ".yml", ".json")


class Field(NamedTuple):
    name: str
    type: str = "text"
    ask: str = ""
    options: tuple[str, ...] = ()

    @property
    def schema(self) -> Schema:
        value = choice(self.options) if self.options else _TYPES[self.type]
        return one_of(value, NULL) | ({"description": self.ask} if self.ask else {})

    @property
    def stored(self) -> str:
        """As the ledger keeps it: NAME:TYPE if that says it all, and otherwise JSON."""
        if self.ask or self.options or re.search("[:={]", self.name):
            return json.dumps(self._asdict(), ensure_ascii=False)
        return f"{self.name}:{self.type}"


class Columns(dict[str, Any]):
    """The type of one item's result. Each of its fields may be null."""

    def __init__(self, fields: Sequence[Field]) -> None:
        hint = "Give null if one is not stated."
        if any(one.type == "date" for one in fields):
            hint += " Dates are YYYY-MM-DD."
        if any(one.type == "money" for one in fields):
            hint += " Money is a number: $4.2 million is 4200000."
        super().__init__(record_of(**{one.name: one.schema for one in fields}), description=hint)


def fields_of(schema: Schema) -> list[Field]:
    """The fields that this schema was made of. Empty if it says more than fields can."""
    fields = [_as_field(column) for column in columns_of(schema)]
    plain = record_of(**{one.name: one.schema for one in fields})
    given = {key: part for key, part in schema.items() if key != "description"}
    return fields if given == plain else []


def _as_field(column: Column) -> Field:
    kinds = (kind for kind, known in _TYPES.items() if known.items() <= column.schema.items())
    kind = max(kinds, key=lambda kind: len(_TYPES[kind]), default="text")
    return Field(column.name, kind, column.ask, tuple(map(str, column.options)))


class _Invalid(ValueError):
    """Carries the keys that lead to the mistake, so that the error can give its line."""

    def __init__(self, message: str, *keys: str | int) -> None:
        super().__init__(message)
        self.keys: Keys = keys


def read_fields(given: FieldsLike, encoding: str | None = None) -> list[Field]:
    """Each source is NAME:TYPE, the path of a fields file, or a mapping like such a file's."""
    if isinstance(given, str) and not given.lower().endswith(_SUFFIXES):
        raise UsageError(f"Give the fields as a list: fields=[{given!r}].")
    given = Path(given) if isinstance(given, str) else given
    found: list[Field] = []
    for source in [given] if isinstance(given, os.PathLike | Mapping) else given:
        if isinstance(source, os.PathLike):
            _add_file(found, Path(source), encoding)
            continue
        try:
            _add(found, _entries(source if source is given else [source]))
        except _Invalid as error:
            path = "".join(f"[{key!r}]" for key in error.keys if isinstance(key, str))
            where = f"--field {clip(source, 80)!r}" if isinstance(source, str) else f"fields{path}"
            raise UsageError(f"{where}: {error}") from None
    return found


def _add(found: list[Field], entries: Iterable[tuple[Keys, Any, Any]]) -> None:
    for keys, name, spec in entries:
        with _within(*keys):
            if len(found) == MOST_FIELDS:
                raise _Invalid(f"there are too many fields. The most is {MOST_FIELDS}.")
            found.append(_field(_name(name, found), spec))


@contextmanager
def _within(*keys: str | int) -> Iterator[None]:
    try:
        yield
    except _Invalid as error:
        raise _Invalid(str(error), *keys, *error.keys) from None


# The forms that a set of fields can have


def _entries(data: Any) -> Iterator[tuple[Keys, Any, Any]]:
    """For each field: the keys that lead to it, its name, and what is said of it."""
    if isinstance(data, Mapping):
        if data.get("type") == "object" and "properties" in data:
            raise _Invalid(f"this is a JSON Schema. Give each field as in `{_EXAMPLE}`.")
        for name, spec in data.items():
            if len(data) == 1 and _is_heading(name, spec):
                yield from _under(name, spec)
            else:
                yield (name,), name, spec
        return
    for place, one in enumerate(data):
        if _is_table(one):
            yield from _under(place, one)
        else:
            with _within(place):
                entry = _listed(one)
            yield (place,), *entry


def _under(key: str | int, data: Any) -> Iterator[tuple[Keys, Any, Any]]:
    with _within(key):
        yield from (((key, *keys), name, spec) for keys, name, spec in _entries(data))


def _is_heading(name: Any, spec: Any) -> bool:
    """The fields may stand under one key, `fields` or `columns`."""
    if str(name).casefold() not in ("fields", "columns"):
        return False
    return isinstance(spec, list) or (isinstance(spec, Mapping) and not _is_spec(spec))


def _is_spec(data: Mapping[Any, Any]) -> bool:
    return all(str(key).casefold() in _KEYS for key in data)


def _is_table(data: Any) -> bool:
    """Of a list's entry: is it like `rent: money`, and not like `{name: rent, type: money}`?"""
    if not isinstance(data, Mapping):
        return False
    name = next((value for key, value in data.items() if str(key).casefold() == "name"), None)
    if len(data) > 1:
        return name is None and not _is_spec(data)
    return not isinstance(name, str) or _is_type(name) or name.endswith("?")


def _listed(one: Any) -> tuple[Any, Any]:
    if isinstance(one, str) and one.startswith('{"'):
        with suppress(ValueError, RecursionError):
            one = json.loads(one)
    if isinstance(one, Mapping):
        return next((v for key, v in one.items() if str(key).casefold() == "name"), ""), one
    if not isinstance(one, str):
        raise _Invalid(f"give a name, or a field as in `{_EXAMPLE}`.")
    name, _, kind = one.partition(":")
    if "=" in name:
        raise _Invalid("a colon goes before the type, as in rent:number.")
    if ":" in kind and not _CHOICE.match(kind.strip()):
        raise _Invalid("it has more than one colon. Give each field its own --field.")
    return name, {"type": kind}


# One field


def _name(given: Any, taken: list[Field]) -> str:
    if not (name := _text(given)):
        raise _Invalid("it has no name. Write NAME or NAME:TYPE, as in rent:number.")
    if len(name) > LONGEST_NAME or not name.isprintable():
        raise _Invalid(f"a name is at most {LONGEST_NAME} printable characters.")
    if any(name.casefold() == one.name.casefold() for one in taken):
        raise _Invalid(f"there is already a field {name!r}. Give each its own name.")
    return name


def _field(name: str, spec: Any) -> Field:
    given, said = _as_keys(spec), dict[str, Any]()
    for key, value in given.items():
        with _within(key):
            meant = _key(key, said)
            said[meant] = _READERS[meant](value)
    if said.get("name", name) != name:
        raise _Invalid("it has two names. Remove the key `name`.")
    kind, options = said.get("type", ("", ()))
    options = said.get("options") or options
    if options and kind not in ("", "text", "choice"):
        raise _Invalid(f"a {kind} has no options. Give `type: choice`, or remove them.")
    if (options or kind == "choice") and len(options) < 2:
        fix = "use:choice=shop,office or `options: [shop, office]`"
        raise _Invalid(f"list two options or more, as in {fix}.")
    return Field(name, "choice" if options else kind or "text", said.get("ask", ""), options)


def _as_keys(spec: Any) -> Mapping[Any, Any]:
    """A list is a choice's options. Text is a type or a question."""
    if isinstance(spec, Mapping):
        return spec
    if isinstance(spec, list | tuple):
        return {"options": spec}
    text = _text(spec)
    # One word is more likely a misspelt type than a question.
    is_type = _is_type(text) or re.fullmatch(r"[A-Za-z]*", text)
    return {"type": text} if is_type else {"ask": text}


def _key(key: Any, said: Mapping[str, Any]) -> str:
    if not (meant := _KEYS.get(word := str(key).casefold())):
        hint = suggest(word, ["type", "ask", "options"])
        raise _Invalid(f"unknown key {clip(str(key), 40)!r}. {hint}")
    if meant in said:
        raise _Invalid(f"it has `{meant}` twice. Remove one.")
    return meant


def _text(value: Any) -> str:
    if isinstance(value, type):  # such as float or date, from Python
        return value.__name__
    if isinstance(value, Mapping | list | tuple):
        raise _Invalid("give text here. Put it in quotes if it starts with [ or {.")
    return "" if value is None else " ".join(str(value).split())


def _is_type(text: str) -> bool:
    word = text.strip().casefold()
    return word in (*_TYPES, *_SYNONYMS, "choice") or bool(_CHOICE.match(word))


def _type(value: Any) -> tuple[str, tuple[str, ...]]:
    """The type, and any options that are written with it."""
    if inline := _CHOICE.fullmatch(text := _text(value)):
        return "choice", _options(inline[1])
    if text and not _is_type(text):
        hint = suggest(text.casefold(), [*_TYPES, "choice=A,B"])
        raise _Invalid(f"there is no type {clip(text, 40)!r}. {hint}")
    return _SYNONYMS.get(text.casefold(), text.casefold()), ()


def _options(value: Any) -> tuple[str, ...]:
    given = value if isinstance(value, list | tuple) else _text(value).split(",")
    options = tuple(dict.fromkeys(filter(None, map(_text, given))))
    if not all(map(str.isprintable, options)):
        raise _Invalid("an option has printable characters only.")
    return options


def _question(value: Any) -> str:
    if len(text := _text(value)) > LONGEST_QUESTION or re.search("[\0-\x1f\ud800-\udfff]", text):
        raise _Invalid(f"a question is at most {LONGEST_QUESTION:,} printable characters.")
    return text


_READERS: dict[str, Any] = {"name": _text, "type": _type, "ask": _question, "options": _options}


# A fields file


def _add_file(found: list[Field], path: Path, encoding: str | None) -> None:
    if not (path.suffix or os.path.lexists(path)):
        fix = "To name one column, give --field NAME:TYPE."
        raise UsageError(f"--fields takes a YAML file, and there is no {str(path)!r}. {fix}")
    fix = ". Indent with spaces, and put a question in quotes if it has a colon."
    file, before = YamlFile(path, encoding, "a fields file", fix), len(found)
    try:
        if isinstance(file.tree, MappingNode | SequenceNode):
            _add(found, _entries(_as_written(file.tree, file)))
        if len(found) == before:
            raise _Invalid(f"give a line for each field, as in `{_EXAMPLE}`.")
    except _Invalid as error:
        line, keys = file.locate(error.keys)
        where = ".".join(
            clip(key, 40) for key in keys if isinstance(key, str) and key.isprintable()
        )
        raise UsageError(f"{path}:{line}: {where + ': ' if where else ''}{error}") from None


def _as_written(node: Node, file: YamlFile) -> Any:
    """The node's data with every scalar as text, so that the options 01 and true stay as typed."""
    if isinstance(node, SequenceNode):
        return [_as_written(child, file) for child in node.value]
    if isinstance(node, ScalarNode):
        # JSON escapes a character beyond U+FFFF as two, which YAML does not join.
        text = node.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return None if node.tag == "tag:yaml.org,2002:null" else text
    assert isinstance(node, MappingNode)
    data: dict[str, Any] = {}
    for key, name, value in _pairs(node, file):
        if name in data:
            where = f"{file.path}:{key.start_mark.line + 1}"
            raise UsageError(f"{where}: {clip(name, 40)!r} is given twice. Remove or rename one.")
        data[name] = value
    return data


def _pairs(node: MappingNode, file: YamlFile) -> list[tuple[Node, str, Any]]:
    """To YAML, `{ask: The rent, without tax}` has a second key, and `{type:money}` no value."""
    pairs: list[tuple[Node, str, Any]] = []
    start = None
    """Where the last value starts, if more words can belong to it."""
    for key, value in node.value:
        if not isinstance(key, ScalarNode):
            where = f"{file.path}:{key.start_mark.line + 1}"
            raise UsageError(f"{where}: a key is text. Put it in quotes if it starts with [ or {{.")
        name, data = _as_written(key, file) or key.value, _as_written(value, file)
        is_loose = node.flow_style and value.value == "" and not (value.style or key.style)
        word, colon, rest = name.partition(":")
        if is_loose and colon and word.casefold() in _KEYS:
            name, data, start = word, rest, key.start_mark.index + len(word) + 1
        elif is_loose and start is not None and name.casefold() not in _KEYS:
            pairs[-1] = (*pairs[-1][:2], file.text[start : key.end_mark.index])
            continue
        else:
            is_plain = isinstance(data, str) and not value.style and name.casefold() in _KEYS
            start = value.start_mark.index if is_plain else None
        pairs.append((key, name, data))
    return pairs
