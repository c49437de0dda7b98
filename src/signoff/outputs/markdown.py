"""Renders a result as Markdown. Only our own words are ever bold or italic."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from pydantic_core import to_json

from signoff.core.cells import Cell, is_empty
from signoff.core.result import Result
from signoff.outputs import summary
from signoff.outputs.table import OPEN, Row, Table, proposal, readable

# In Markdown, an underscore inside a word is not markup, and escaping it would spoil most names.
_INLINE = re.compile(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])|#(?=\s*$)")
_PLAIN = re.compile(r"(?:[A-Za-z0-9.,:;/()-]++(?: (?!\Z))?)*+")
_BLOCK = re.compile(r"^(\d*)((?<=\d)[.)](?= |$)|(?<!\d)[#+=-])")


def render(result: Result) -> bytes:
    out = io.BytesIO()
    out.writelines(f"{line}\n".encode() for line in _lines(result))
    return out.getvalue()


def _lines(result: Result) -> Iterator[str]:
    yield f"# {summary.verdict(result)}\n"
    if result.reason:
        yield f"{_paragraph(result.reason)}\n"
    yield from _terms({"Goal": result.goal} | summary.facts(result))
    if (answer := summary.own_answer(result)) is not None:
        yield _heading(summary.answer_heading(result))
        yield _fenced(answer)
    if cited := summary.citations(result):
        yield _heading("Citations")
        yield from (f"- {_line(line)}" for line in cited)
    if result.items:
        yield from _tables(Table(result.items))
    for heading, lines in summary.open_points(result).items():
        yield _heading(heading)
        yield from (f"- {_paragraph(line)}" for line in lines)
    if legend := summary.legend(result):
        yield _heading("Support")
        yield from _terms(legend)
        yield f"\n{summary.CAVEAT}"


def _tables(table: Table) -> Iterator[str]:
    """With one cell to an item, the evidence fits beside the result."""
    beside = [] if table.fields else ["support", "quote", "where", "note"]
    ours = ["checked_by", "reason", "caveats"]

    def line(row: Row) -> list[str]:
        values = (_value(row, column) for column in table.columns)
        about = _about(row, row.whole) if row.whole else [""] * len(beside)
        said = (", ".join(row.item.checked_by), row.reason, "\n".join(row.caveats))
        start = [_line(row.item.id), row.item.status, *values]
        return [*start, *(about if beside else ()), *map(_line, said)]

    yield _heading("Items")
    yield from _table(["item", "status", *table.columns, *beside, *ours], map(line, table.rows))
    if table.fields:
        yield _heading("Evidence")
        headings = ["item", "field", "support", "quote", "where", "note"]
        yield from _table(headings, (one for row in table.rows for one in _evidence(row)))


def _value(row: Row, column: str) -> str:
    value, cell = row.values.get(column), row.cell(column)
    if not is_empty(value):
        return _line(readable(value, cell))
    if cell.status == "open" if cell else not row.is_accepted:
        return f"**{OPEN}**"
    return f"*{_line(cell.note)}*" if cell and cell.note and is_empty(cell.value) else ""


def _evidence(row: Row) -> Iterator[list[str]]:
    item = _line(row.item.id)
    yield from ([item, _line(name), *_about(row, cell)] for name, cell in row.named_cells())
    if others := row.other_evidence:
        yield [item, "", "", *map(_line, row.quotes_and_places(others)), ""]


def _about(row: Row, cell: Cell) -> list[str]:
    is_open = cell.status == "open"
    note = f"{cell.note or ''}\n{proposal(cell) if is_open else ''}"
    support = f"**{OPEN}**" if is_open else cell.support or ""
    return [support, *map(_line, (*row.quotes_and_places(cell.evidence), note))]


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    yield f"| {' | '.join(map(_line, headings))} |"
    yield "|---" * len(headings) + "|"
    yield from (f"| {' | '.join(row)} |" for row in rows)


def _heading(text: str) -> str:
    return f"\n## {text}\n"


def _terms(terms: dict[str, str]) -> Iterator[str]:
    return (f"- **{label}:** {_line(text)}" for label, text in terms.items())


def _line(text: str) -> str:
    if _PLAIN.fullmatch(text):
        return text
    lines = (" ".join(line.split()) for line in summary.printable(text).split("\n"))
    return "<br>".join(_INLINE.sub(r"\\\g<0>", line) for line in lines if line)


def _paragraph(text: str) -> str:
    return _BLOCK.sub(r"\1\\\2", _line(text))


def _fenced(answer: Any) -> str:
    """Put the answer in a code block, with a fence longer than any run of backticks in it."""
    is_text = isinstance(answer, str)
    text = summary.printable(answer if is_text else to_json(answer, indent=2).decode())
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{'text' if is_text else 'json'}\n{text}\n{fence}"
