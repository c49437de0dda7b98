"""Cells: a result has one for each field of its type, or else one named `result`.

The cell is the unit of evidence and of retry. A report is only the worker's claim. What the
verifier made of it is an `Assessment`, which is stored beside the verdict.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from signoff.core.contract import Evidence
from signoff.core.events import Hash
from signoff.core.failures import Code
from signoff.core.schemas import Schema, without_null

RESULT = "result"

QUOTE_FIELDS = ("quote", "quoted_line")
"""In a typed result, a field with such a name is evidence, so each entry can have its own."""

MONEY: Schema = {"type": "number", "title": "money"}
"""An amount. Code reads its currency from the quote."""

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
            name: Cell(
                value=self.value(name, result),
                status="accepted" if ruling.support else "open",
                support=ruling.support,
                note=ruling.note or None,
                evidence=[self.evidence[index] for index in ruling.quotes],
                currency=ruling.currency,
            )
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

    @property
    def options(self) -> list[Any]:
        return [one for one in self.schema.get("enum", ()) if one is not None]

    @property
    def is_list(self) -> bool:
        return self.schema.get("type") == "array"

    @property
    def is_money(self) -> bool:
        return MONEY.items() <= self.schema.items()


def has_fields(schema: Schema | None) -> bool:
    return bool(schema and schema.get("type", "object") == "object" and schema.get("properties"))


def columns_of(schema: Schema | None) -> list[Column]:
    """The columns of a result with this type, or with none."""
    if not (schema and has_fields(schema)):
        return [Column(RESULT, without_null(schema, schema) if schema else {})]
    return [_column(name, part, schema) for name, part in schema["properties"].items()]


def _column(name: str, given: Any, root: Schema) -> Column:
    schema = without_null(given, root)
    blanks = {"array": [], "boolean": False, "string": ""} if schema == given else {}
    blank = schema.get("default", blanks.get(str(schema.get("type"))))
    return Column(name, schema, schema.get("description", ""), blank)


def is_empty(value: Any) -> bool:
    return not value.strip() if isinstance(value, str) else value in (None, [], {})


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
    if isinstance(value, dict):
        for key, part in value.items():
            yield from () if key in QUOTE_FIELDS else leaves(part)
    elif isinstance(value, list):
        for part in value:
            yield from leaves(part)
    elif not is_empty(value):
        yield value
