"""Renders a result as one HTML file, with no scripts and no external resources."""

import re
from base64 import b64encode
from collections import Counter
from collections.abc import Iterator
from hashlib import sha256
from html import escape
from importlib.resources import files
from typing import Any

from markdown_it import MarkdownIt
from pydantic_core import to_json

from signoff.core.errors import clip
from signoff.core.result import Result
from signoff.outputs import summary

# Columns on a printed page.
_FITS_UPRIGHT, _FITS_SIDEWAYS = 9, 12

_PAGE = """\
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
{body}
</body>
</html>
"""


def render(result: Result) -> bytes:
    style = files("signoff.outputs").joinpath("page.css").read_text("utf-8")
    only_ours = f"'sha256-{b64encode(sha256(style.encode()).digest()).decode()}'"
    return _PAGE.format(
        policy=f"default-src 'none'; style-src {only_ours}; base-uri 'none'; form-action 'none'",
        title=_text(f"{summary.verdict(result)} · {clip(result.goal, 80)}"),
        style=style,
        body="\n".join(_blocks(result)),
    ).encode()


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
    if result.items:
        yield "<h2>Items</h2>"
        yield from _table(summary.item_table(result.items).trimmed())
    for heading, lines in summary.open_points(result).items():
        yield f"<h2>{heading}</h2>"
        yield f'<ul class="open">{"".join(f"<li>{_text(line)}</li>" for line in lines)}</ul>'
    if any(item.evidence for item in result.items):
        yield f"<footer>{summary.CAVEAT}</footer>"


def _table(items: summary.Table) -> Iterator[str]:
    """If it can, show a reason across its row's empty cells, which saves a column."""
    found = [name for name in items.headings[2:] if name not in ("checked_by", "reason")]
    explained = [row for row in items.rows if row["reason"]]
    spans = bool(found) and not any(
        summary.cell_text(r.get(name)) for r in explained for name in found
    )
    shown = [name for name in items.headings if not (spans and name == "reason")]
    classes = {name: _class(name, items.column(name)) for name in shown}
    heads = "".join(f'<th class="{kind}">{_text(name)}</th>' for name, kind in classes.items())
    width = " wide" * (len(shown) > _FITS_UPRIGHT) + " crowded" * (len(shown) > _FITS_SIDEWAYS)
    yield f'<div class="items{width}"><table><thead><tr>{heads}</tr></thead><tbody>'
    for row in items.rows:
        cells = [
            f'<td class="{k}">{_text(summary.cell_text(row.get(n)))}</td>'
            for n, k in classes.items()
        ]
        if spans and row["reason"]:
            reason = _text(summary.cell_text(row["reason"]))
            cells[2 : 2 + len(found)] = [f'<td class="reason" colspan="{len(found)}">{reason}</td>']
        yield f'<tr class="{row["status"]}">{"".join(cells)}</tr>'
    yield "</tbody></table></div>"


def _class(heading: str, cells: list[summary.Cell]) -> str:
    if heading in summary.OWN_COLUMNS:
        return heading
    if all(type(cell) in (int, float) for cell in cells if cell is not None):
        return "number"
    return "short" if all(len(summary.cell_text(cell)) <= 20 for cell in cells) else "long"


def _answer(answer: Any) -> str:
    """Links and images are off, so a URL that a model wrote shows in full as plain text."""
    if not isinstance(answer, str):
        return f"<pre>{_text(to_json(answer, indent=2).decode())}</pre>"
    markdown = MarkdownIt("js-default", {"breaks": True})
    markdown.disable(["link", "image", "autolink", "reference"])
    text = summary.printable(answer)
    tokens = markdown.parse(text)
    # The parser drops what is nested past its limit, and the cells of a row past its header's.
    kept = " ".join(f"{token.info} {token.content}" for token in tokens)
    if _words(text) - _words(kept):
        return f"<pre>{_text(answer)}</pre>"
    for token in tokens:
        token.attrs.pop("style", None)
    html: str = markdown.renderer.render(tokens, markdown.options, {})
    return html


def _words(text: str) -> Counter[str]:
    return Counter(re.findall(r"\w+", text))


def _text(text: str) -> str:
    return escape(summary.printable(text))
