"""Renders a result as one HTML file, with no scripts and no external resources."""

import io
from base64 import b64encode
from collections.abc import Iterator, Sequence
from hashlib import sha256
from html import escape
from importlib.resources import files
from itertools import chain, starmap
from typing import Any

from pydantic_core import to_json

from signoff.core.cells import Cell, is_empty
from signoff.core.contract import Evidence
from signoff.core.errors import clip, listed
from signoff.core.result import Result
from signoff.outputs import prose, summary
from signoff.outputs.table import OPEN, Row, Table, one_line, proposal, readable

_FITS = 4
"""How many columns fit on a page with their quotes."""
_SAMPLE = 500

_HEAD = """\
<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>{style}</style>
</head>
<body>
"""


def render(result: Result) -> bytes:
    style = files("signoff.outputs").joinpath("page.css").read_text("utf-8")
    only_ours = f"'sha256-{b64encode(sha256(style.encode()).digest()).decode()}'"
    head = _HEAD.format(
        policy=f"default-src 'none'; style-src {only_ours}; base-uri 'none'; form-action 'none'",
        title=_text(f"{summary.verdict(result)} · {clip(result.goal, 80)}"),
        style=style,
    )
    out, blocks = io.BytesIO(), chain([head], _blocks(result), ["</body>\n</html>"])
    out.writelines(f"{block}\n".encode() for block in blocks)
    return out.getvalue()


def _blocks(result: Result) -> Iterator[str]:
    yield f"<h1>{_text(result.goal)}</h1>"
    reason = f"<p>{_text(result.reason)}</p>" if result.reason else ""
    verdict = f"<strong>{summary.verdict(result)}</strong>"
    yield f'<div class="verdict {result.status}">{verdict}{reason}</div>'
    facts = summary.facts(result).items()
    yield f"<dl>{''.join(f'<div><dt>{k}</dt><dd>{_text(v)}</dd></div>' for k, v in facts)}</dl>"
    if (answer := summary.own_answer(result)) is not None:
        yield f"<h2>{summary.answer_heading(result)}</h2>"
        yield f'<div class="answer">{_answer(answer)}</div>'
    if cited := summary.citations(result):
        yield _list("Citations", cited)
    if result.items:
        yield "<h2>Items</h2>"
        yield from _table(Table(result.items))
    yield from starmap(_list, summary.open_points(result).items())
    if legend := summary.legend(result):
        terms = "".join(f"<p><b>{name}</b>: {means}</p>" for name, means in legend.items())
        yield f"<footer>{terms}<p>{summary.CAVEAT}</p></footer>"


def _list(heading: str, lines: list[str]) -> str:
    points = "".join(f"<li>{_text(line)}</li>" for line in lines)
    return f'<h2>{heading}</h2>\n<ul class="points">{points}</ul>'


def _table(table: Table) -> Iterator[str]:
    """A few columns show their quotes. More fold them away, except in print."""
    is_wide = len(table.columns) > _FITS
    heads = [f'<th class="{_kind(table, name)}">{_text(name)}</th>' for name in table.columns]
    heads += ["<th>evidence</th>"] * table.has_whole_cells
    yield f'<div class="items{" wide" * is_wide}" tabindex="0"><table>'
    yield f"<thead><tr><th>item</th>{''.join(heads)}</tr></thead>"
    labels = {name: f'data-label="{_text(name)}"' for name in table.columns}
    for row in table.rows:
        cells = [
            _cell(row, name, label, is_wide) for name, label in labels.items() if row.item.cells
        ]
        if row.item.cells and table.has_whole_cells:
            cells += [f"<td>{_about(row, row.whole, is_wide) if row.whole else ''}</td>"]
        yield _item(row, "".join(cells), len(heads), is_wide)
    yield "</table></div>"


def _item(row: Row, cells: str, width: int, is_wide: bool) -> str:
    """One item: its cells, and what is said of it as a whole. In a tall row, that comes first."""
    item, remarks = row.item, _remarks(row)
    lines = [cells] if cells else []
    lines += [f'<td class="remarks" colspan="{width}"><div>{remarks}</div></td>'] * bool(remarks)
    lines = lines[::-1] if is_wide else lines
    checked = f"<small>checked by {', '.join(item.checked_by)}</small>" * bool(item.checked_by)
    head = f'<th rowspan="{len(lines)}"><p>{_text(item.id)}</p><b>{item.status}</b> {checked}</th>'
    return f'<tbody class="{item.status}"><tr>{head}{"</tr><tr>".join(lines)}</tr></tbody>'


def _remarks(row: Row) -> str:
    is_news = row.reason and not row.cells_give_reason
    reason = f'<p class="reason">{_text(row.reason)}</p>' if is_news else ""
    caveats = (f'<p class="caveat">{_text(one)}</p>' for one in row.caveats)
    others = _quotes(row, row.other_evidence) if row.cells else ""
    more = others and f"<details><summary>Other quotes</summary>{others}</details>"
    return "".join([reason, *caveats, more])


def _cell(row: Row, column: str, label: str, is_folded: bool) -> str:
    value, cell = row.values.get(column), row.cell(column)
    about = _about(row, cell, is_folded) if cell and column in row.cells else ""
    if cell and cell.status == "open":
        return f'<td class="open" {label}><p><strong>{OPEN}</strong></p>{about}</td>'
    if is_empty(value):
        why = cell.note if cell and is_empty(cell.value) else None
        return f'<td {label}><p class="empty">{_text(why or "Empty")}</p>{about}</td>'
    return f"<td {label}><p>{_text(readable(value, cell))}</p>{about}</td>"


def _about(row: Row, cell: Cell, is_folded: bool) -> str:
    """A cell's note, support, places and quotes."""
    if cell.status == "open":
        notes = [cell.note, proposal(cell)]
    else:
        notes = [None if is_empty(cell.value) else cell.note]
    said = "".join([f'<p class="note">{_text(note)}</p>' for note in notes if note])
    places = listed(dict.fromkeys(filter(None, map(row.place, cell.evidence))), 3)
    brief = _text(" · ".join(filter(None, [cell.support, places])))
    if not cell.evidence:
        return f"<div>{said}<small>{brief}</small></div>"
    quotes = f"<summary>{brief or 'quote'}</summary>{_quotes(row, cell.evidence, places)}"
    return f"<div>{said}<details{'' if is_folded else ' open'}>{quotes}</details></div>"


def _quotes(row: Row, evidence: Sequence[Evidence], known_place: str = "") -> str:
    def quote(one: Evidence) -> str:
        place = row.place(one)
        cite = f" <cite>{_text(place)}</cite>" if place not in ("", known_place) else ""
        return f"<blockquote>{_text(one_line(one.quote))}{cite}</blockquote>"

    return "".join(map(quote, evidence))


def _kind(table: Table, column: str) -> str:
    """How much width the column needs."""
    texts = (readable(row.values.get(column)) for row in table.rows[:_SAMPLE])
    return "short" if all(len(text) <= 30 for text in texts) else "long"


def _answer(answer: Any) -> str:
    if not isinstance(answer, str):
        return f"<pre>{_text(to_json(answer, indent=2).decode())}</pre>"
    tokens = prose.parse(summary.printable(answer))
    return f"<pre>{_text(answer)}</pre>" if tokens is None else prose.as_html(tokens)


def _text(text: str) -> str:
    return escape(summary.printable(text))
