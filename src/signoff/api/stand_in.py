"""What a dry run puts in a model's place: empty replies, and reports of a likely size and kind."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, Literal

from signoff.checks import passages
from signoff.checks.short_answers import Question
from signoff.core.cells import RESULT, Column, columns_of, has_fields
from signoff.core.chat import Request
from signoff.core.contract import as_text
from signoff.core.quotes import sentences
from signoff.core.schemas import NULL, TEXT, Schema, allows_null, list_of, one_of, record_of
from signoff.core.stored import Citation, StoredReport
from signoff.models.profiles import NOT_STATED
from signoff.values.dates import Date
from signoff.values.numbers import Number
from signoff.values.tokens import plain, tokens

Values = Literal["likely", "unquoted", "empty"]
"""Most are copied from their quotes; or none is in its quote; or there are none."""

EMPTY_EVERY = 4
"""Among likely values, one cell in this many is empty."""
ENTRIES = 3
WORDS = 3
"""In a text value, or an entry of a list."""

_UNQUOTED = {"date": "1066-10-14", "number": 987654321, "text": "Xqz", "list": ["Xqz"]}


def reply_to(request: Request) -> str:
    """A reply that finds nothing, and that its caller can use at the first try."""
    if request.shape is None:
        return NOT_STATED
    said = _least(request.shape)
    is_a_choice = "enum" in request.shape.get("properties", {}).get("result", ())
    if request.purpose == "work" and not is_a_choice:
        said |= {"result": None, "nothing_found": True}
    return as_text(said)


def _least(schema: Any) -> Any:
    """The shortest value of about this schema."""
    if not isinstance(schema, dict) or allows_null(schema):
        return None
    if "anyOf" in schema:
        return _least(schema["anyOf"][0])
    if "enum" in schema:
        return schema["enum"][0]
    if "properties" in schema:
        return {name: _least(part) for name, part in schema["properties"].items()}
    return {"array": [], "boolean": False, "string": NOT_STATED}.get(str(schema.get("type")), 0)


def plain_type(schema: Schema) -> Schema:
    """The same columns, with none of the limits that a stand-in's values might break."""

    def plain_column(column: Column) -> Schema:
        kind = _kind(column)
        kept: Schema = {key: column.schema[key] for key in ("type", "enum") if key in column.schema}
        known = {"date": TEXT | {"format": "date"}, "text": TEXT, "list": list_of(TEXT)}
        return one_of(known.get(kind, kept), NULL) | {"description": column.ask}

    columns = {one.name: plain_column(one) for one in columns_of(schema)}
    return record_of(**columns) if has_fields(schema) else columns[RESULT]


def _kind(column: Column) -> str:
    if column.options or column.is_flag:
        return "choice"
    if column.is_number:
        return "number"
    return "list" if column.is_list else "date" if column.is_date else "text"


class Reports:
    """Reports on some sources. Each column quotes the passage that is likeliest to answer it."""

    def __init__(self, schema: Schema | None, task: str, texts: Mapping[str, str]) -> None:
        self._has_fields, self._texts = has_fields(schema), texts
        self._columns = columns_of(schema)
        split = [one for name, text in texts.items() for one in passages.split(name, text)]
        self._cells = {one.name: _cell(one, task, split) for one in self._columns}

    def with_values(self, values: Values, row: int) -> StoredReport:
        """From one row to the next, another column is the empty one."""
        cells = {
            one.name: self._value(one, values)
            for number, one in enumerate(self._columns, row + 1)
            if values == "unquoted" or (values == "likely" and number % EMPTY_EVERY)
        }
        filled = [name for name, value in cells.items() if value is not None]
        if not filled:
            return StoredReport(nothing_found=True)
        evidence = [quote for name in filled for quote in self._cells[name][1]]
        result = {one.name: cells.get(one.name) for one in self._columns}
        return StoredReport(
            result=result if self._has_fields else result[RESULT],
            evidence=[*evidence, *self._from_the_others(evidence)],
        )

    def _value(self, column: Column, values: Values) -> Any:
        value, quotes = self._cells[column.name]
        unquoted = _UNQUOTED.get(_kind(column), next(iter(column.options), True))
        return value if quotes and values == "likely" and _kind(column) != "choice" else unquoted

    def _from_the_others(self, evidence: Sequence[Citation]) -> Iterator[Citation]:
        """A report must quote each of its sources."""
        for name in self._texts.keys() - {one.source for one in evidence}:
            for sentence in sentences(self._texts[name][: passages.LENGTH])[:1]:
                yield Citation(source=name, quote=sentence, where=None)


def _cell(
    column: Column, task: str, split: Sequence[passages.Passage]
) -> tuple[Any, list[Citation]]:
    """A value of the column's kind with its quotes. The value is None if the passage has none."""
    best = next(passages.likeliest_first(split, Question.of(column, task, ()).query), None)
    if best is None:
        return None, []
    kind, passage = _kind(column), split[best]
    longest_first = sorted(sentences(passage.text), key=len, reverse=True)
    found = {value: one for one in longest_first if (value := _value_in(one, kind)) is not None}
    chosen = dict(islice(found.items(), ENTRIES if kind == "list" else 1))
    field, within = None if column.name == RESULT else column.name, (passage.start, passage.end)
    quotes = [
        Citation(source=passage.source, quote=one, field=field, where=None, within=within)
        for one in chosen.values() or longest_first[:1]
    ]
    return [*chosen] if kind == "list" else next(iter(chosen), None), quotes


def _value_in(sentence: str, kind: str) -> str | int | None:
    if kind not in ("date", "number"):
        return " ".join(sentence.split()[:WORDS])
    for token in tokens(plain(sentence)):
        if kind == "date" and isinstance(token, Date) and token.value and all(token.value):
            return "{:04}-{:02}-{:02}".format(*token.value)
        if kind == "number" and isinstance(token, Number) and token.value and not token.value % 1:
            return int(token.value)
    return None
