"""A result as Markdown, in which the only markup is ours."""

import re
from collections.abc import Iterator
from typing import Any

from pydantic_core import to_json

from signoff.core.result import Result
from signoff.outputs import summary, table

# An underscore inside a word is no markup, and escaping it would spoil most names.
_INLINE = re.compile(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])|#(?=\s*$)")
_BLOCK = re.compile(r"^(\d*)((?<=\d)[.)](?= |$)|(?<!\d)[#+=-])")


def render(result: Result) -> bytes:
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
        yield _table(table.of_items(result.items).trimmed())
    for heading, lines in summary.open_points(result).items():
        yield f"## {heading}"
        yield "\n".join(f"- {_paragraph(line)}" for line in lines)
    if any(item.evidence for item in result.items):
        yield summary.CAVEAT


def _table(items: table.Table) -> str:
    def row(cells: list[table.Cell]) -> str:
        return f"| {' | '.join(_line(table.text(cell)) for cell in cells)} |"

    body = [row([cells.get(heading) for heading in items.headings]) for cells in items.rows]
    return "\n".join([row([*items.headings]), "|---" * len(items.headings) + "|", *body])


def _line(text: str) -> str:
    lines = (" ".join(line.split()) for line in summary.printable(text).split("\n"))
    return "<br>".join(_INLINE.sub(r"\\\g<0>", line) for line in lines if line)


def _paragraph(text: str) -> str:
    return _BLOCK.sub(r"\1\\\2", _line(text))


def _fenced(answer: Any) -> str:
    """Word for word, behind a fence longer than any that it holds."""
    is_text = isinstance(answer, str)
    text = summary.printable(answer if is_text else to_json(answer, indent=2).decode())
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{'text' if is_text else 'json'}\n{text}\n{fence}"
