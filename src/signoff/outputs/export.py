"""Exports a result in the format that the file's extension selects.

JSON, CSV and Markdown are rendered here, HTML in `page` and Excel in `workbook`. Every format
escapes the text of users and models, so that it cannot become a formula or markup.
"""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from signoff.core.contract import as_text
from signoff.core.errors import UsageError, suggest
from signoff.core.result import Result
from signoff.outputs import files, summary

KINDS = ("md", "html", "csv", "xlsx", "json")

# Some spreadsheets skip white space before a formula, and some take the full-width signs too.
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_NEGATIVE = re.compile(r"-[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?")

# In Markdown, an underscore inside a word is not markup, and escaping it would spoil most names.
_INLINE = re.compile(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])|#(?=\s*$)")
_BLOCK = re.compile(r"^(\d*)((?<=\d)[.)](?= |$)|(?<!\d)[#+=-])")


def check_target(path: files.Place) -> None:
    """Raise UsageError if a result could not be written there. Call it before a run spends."""
    files.check_writable(path)
    _kind_of(path)


def export(result: Result, path: files.Place) -> None:
    """Write a result as .md, .html, .json, .csv or .xlsx."""
    check_target(path)
    files.write(path, render(result, _kind_of(path)))


def render(result: Result, kind: str) -> bytes:
    """`kind` is an ending without its dot."""
    if kind not in KINDS:
        raise UsageError(f"There is no format {kind!r}. {suggest(kind, KINDS)}")
    if kind == "json":
        return f"{result.model_dump_json(indent=2)}\n".encode()
    if kind == "md":
        return _markdown(result)
    if kind == "csv":
        return _csv(result)
    # These two need libraries that are slow to import.
    if kind == "html":
        from signoff.outputs import page

        return page.render(result)
    from signoff.outputs import workbook

    return workbook.render(result)


def _kind_of(path: files.Place) -> str:
    kind = Path(path).suffix.lower().removeprefix(".")
    if kind not in KINDS:
        raise UsageError(
            f"Cannot write {path}: its ending chooses the format. "
            "End it in .md, .html, .json, .csv or .xlsx."
        )
    return kind


def _csv(result: Result) -> bytes:
    sheet = summary.sheet_table(result)
    lines = [list(sheet.headings)]
    lines += [
        [summary.cell_text(row.get(heading)) for heading in sheet.headings] for row in sheet.rows
    ]
    if result.items and (answer := summary.own_answer(result)) is not None:
        _add_column(lines, "run_answer", as_text(answer))
    if left_out := summary.left_out_names(result.coverage.left_out):
        _add_column(lines, "run_left_out", "\n".join(left_out))
    if result.unresolved:
        _add_column(lines, "run_unresolved", "\n".join(result.unresolved))
    out = io.StringIO()
    csv.writer(out).writerows(map(_escape_formula, line) for line in lines)
    # Without the byte order mark, Excel reads UTF-8 as the machine's own code page.
    return out.getvalue().encode("utf-8-sig")


def _add_column(lines: list[list[str]], heading: str, first: str) -> None:
    for place, line in enumerate(lines):
        line.append({0: heading, 1: first}.get(place, ""))


def _escape_formula(text: str) -> str:
    text = text.replace("\0", "\ufffd")
    return f"'{text}" if _FORMULA.match(text) and not _NEGATIVE.fullmatch(text) else text


def _markdown(result: Result) -> bytes:
    return ("\n\n".join(_blocks(result)) + "\n").encode()


def _blocks(result: Result) -> Iterator[str]:
    yield f"# {summary.verdict(result)}"
    if result.reason:
        yield _paragraph(result.reason)
    facts = {"Goal": result.goal} | summary.facts(result)
    yield "\n".join(f"- **{label}:** {_line(text)}" for label, text in facts.items())
    if (answer := summary.own_answer(result)) is not None:
        yield f"## {summary.answer_heading(result)}"
        yield _fenced(answer)
    if result.items:
        yield "## Items"
        yield _table(summary.item_table(result.items).trimmed())
    for heading, lines in summary.open_points(result).items():
        yield f"## {heading}"
        yield "\n".join(f"- {_paragraph(line)}" for line in lines)
    if any(item.evidence for item in result.items):
        yield summary.CAVEAT


def _table(items: summary.Table) -> str:
    def row(cells: list[summary.Cell]) -> str:
        return f"| {' | '.join(_line(summary.cell_text(cell)) for cell in cells)} |"

    body = [row([cells.get(heading) for heading in items.headings]) for cells in items.rows]
    return "\n".join([row([*items.headings]), "|---" * len(items.headings) + "|", *body])


def _line(text: str) -> str:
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
