"""Cells: a result has one for each field of its type, or else one named `result`.

The cell is the unit of evidence and of retry. A report is only the worker's claim. What the
verifier made of it is an `Assessment`, which is stored beside the verdict.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal, NamedTuple, Self

from msgspec import Struct

from signoff.core.contract import Evidence
from signoff.core.encoding import decode, encode
from signoff.core.events import Hash
from signoff.core.failures import Code
from signoff.core.schemas import Schema, allows_null, without_null

RESULT = "result"

QUOTE_FIELDS = ("quote", "quoted_line")
"""In a typed result, a field with such a name is evidence, so each entry can have its own."""

MONEY: Schema = {"type": "number", "title": "money"}
"""An amount. Code reads its currency from the quote."""

UNCHECKED = "Accepted by an earlier version, which checked its quotes but not its value."

Support = Literal["copied", "judged", "searched", "checked", "cited", "person"]
"""Why a cell is accepted. docs/sign-off.md says what each proves."""


# Not frozen, because a frozen dataclass is several times slower to construct.
@dataclass(slots=True, kw_only=True)
class Cell:
    value: Any = None
    """For an open cell, what the worker proposed."""
    status: Literal["accepted", "open"]
    support: Support | None = None
    note: str | None = None
    """Why it is open or empty, or the worker's caveat."""
    evidence: list[Evidence] = field(default_factory=list)
    currency: str | None = None
    """For money: the sign or code that stands beside the amount in its quote."""


class Ruling(Struct, frozen=True, omit_defaults=True, gc=False):
    """The verifier's finding on one cell. It has either a `support` or a `code`."""

    support: Support | None = None
    code: Code | None = None
    note: str = ""
    quotes: tuple[int, ...] = ()
    """Indexes into the assessment's evidence."""
    currency: str | None = None
    good_entries: tuple[int, ...] = ()
    """For a list that is open: the indexes of the entries that code found in their quotes."""
    is_unchecked: bool = False
    """Format 1 accepted it, with no support."""

    @classmethod
    def unchecked(cls, evidence: Sequence[Evidence], note: str = UNCHECKED) -> Self:
        """For accepted work that has no cells. All its quotes stand for each."""
        return cls(note=note, quotes=(*range(len(evidence)),), is_unchecked=True)

    def as_cell(self, value: Any, evidence: Sequence[Evidence]) -> Cell:
        return Cell(
            value=value,
            status="accepted" if self.support or self.is_unchecked else "open",
            support=self.support,
            note=self.note or None,
            evidence=[evidence[index] for index in self.quotes],
            currency=self.currency,
        )


class Assessment(Struct, frozen=True, omit_defaults=True, gc=False):
    report: Hash
    evidence: list[Evidence]
    """The report's true quotes, in the source's own words, then any that a second look found."""
    cells: dict[str, Ruling]
    """Empty for an answer or for advice."""
    has_fields: bool = False

    def value(self, name: str, result: Any) -> Any:
        return (result or {}).get(name) if self.has_fields else result

    def as_cells(self, result: Any) -> dict[str, Cell]:
        return {
            name: ruling.as_cell(self.value(name, result), self.evidence)
            for name, ruling in self.cells.items()
        }


class Column(NamedTuple):
    """What a result's type says about one cell."""

    name: str
    schema: Schema
    """Of its value, apart from null."""
    ask: str = ""
    """The question that it answers, if its name does not say it all."""
    blank: Any = None
    """What it holds when the source says nothing: null, if its type allows that."""
    may_be_null: bool = True
    labels: frozenset[Any] = frozenset()
    """The options of each choice in it, at any depth."""

    @property
    def options(self) -> list[Any]:
        return [one for one in self.schema.get("enum", ()) if one is not None]

    @property
    def is_list(self) -> bool:
        return self.schema.get("type") == "array"

    @property
    def is_flag(self) -> bool:
        return self.schema.get("type") == "boolean"

    @property
    def is_date(self) -> bool:
        return self.schema.get("format") == "date"

    @property
    def is_number(self) -> bool:
        return self.schema.get("type") in ("number", "integer")

    @property
    def is_money(self) -> bool:
        return MONEY.items() <= self.schema.items()


def has_fields(schema: Schema | None) -> bool:
    return bool(schema and schema.get("type", "object") == "object" and schema.get("properties"))


def columns_of(schema: Schema | None) -> list[Column]:
    """The columns of a result with this type, or with none."""
    return [*_columns(encode(schema))]


@lru_cache
def _columns(encoded: bytes) -> Sequence[Column]:
    """Each row of a run asks for the same ones, several times."""
    if not has_fields(schema := decode(encoded)):
        whole = without_null(schema, schema or {})
        return [Column(RESULT, whole, labels=frozenset(_options(schema)))]
    return [_column(name, part, schema) for name, part in schema["properties"].items()]


def _column(name: str, given: Any, root: Schema) -> Column:
    schema = without_null(given, root)
    may_be_null = allows_null(given) or "type" not in schema
    blanks = {} if may_be_null else {"array": [], "boolean": False, "string": ""}
    labels = frozenset(_options([schema, root.get("$defs") if "$ref" in str(schema) else None]))
    blank = schema.get("default", blanks.get(str(schema.get("type"))))
    return Column(name, schema, schema.get("description", ""), blank, may_be_null, labels)


def _options(schema: Any) -> Iterator[Any]:
    if isinstance(schema, dict):
        yield from (one for one in schema.get("enum", ()) if isinstance(one, str | int))
    parts = schema.values() if isinstance(schema, dict) else schema
    for part in parts if isinstance(schema, dict | list) else ():
        yield from _options(part)


def field_named(field: str, names: Collection[str]) -> str | None:
    """A model may write `rent` as `result.rent`, `Rent` or `rent[0]`."""
    if field in names:
        return field
    whole = field.casefold().removeprefix("result.")
    by_case = {name.casefold(): name for name in names}
    return by_case.get(whole) or by_case.get(re.split(r"[.\[]", whole)[0])


def is_empty(value: Any) -> bool:
    if isinstance(value, list):
        return all(map(is_empty, value))
    return not value.strip() if isinstance(value, str) else value in (None, {})


def quotes_in(value: Any) -> Iterator[str]:
    """The quotes that a value holds in its own `QUOTE_FIELDS`."""
    if isinstance(value, dict):
        for key, part in value.items():
            is_quote = key in QUOTE_FIELDS and isinstance(part, str)
            yield from [part] if is_quote else quotes_in(part)
    elif isinstance(value, list):
        for part in value:
            yield from quotes_in(part)


def leaves(value: Any) -> Iterator[str | float | bool]:
    """What a value states: its texts, numbers and flags, apart from its own quotes."""
    return (one for one in scalars(value, QUOTE_FIELDS) if not is_empty(one))


def scalars(value: Any, without: Collection[str] = ()) -> Iterator[Any]:
    """All that it holds at any depth, apart from what is under these keys."""
    if isinstance(value, dict):
        value = [part for key, part in value.items() if key not in without]
    if isinstance(value, list):
        for part in value:
            yield from scalars(part, without)
    else:
        yield value


def wording(value: Any) -> str:
    """Equal for values that state the same, whatever their letter case."""
    return "\n".join(
        " ".join(str(one).removesuffix(".0").casefold().split()) for one in leaves(value)
    )
