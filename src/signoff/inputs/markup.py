"""Converts HTML to the text that a reader sees, so that quotes from the page match.

Headings, lists and tables become Markdown. No markup is added inside a sentence, except around
strikethrough text, which must not be mistaken for text that still applies.
"""

import re
from pathlib import Path
from textwrap import indent
from typing import Any

import webencodings
from bs4 import BeautifulSoup, Tag
from bs4.dammit import EncodingDetector
from bs4.element import Comment, PreformattedString
from markdownify import MarkdownConverter

from signoff.inputs.document import Document
from signoff.inputs.text import decoded

_INLINE = ["a", "b", "strong", "i", "em", "u", "code", "kbd", "samp", "img", "video"]
_PLAIN: dict[str, Any] = {
    "strip": [*_INLINE, "blockquote"],
    "escape_asterisks": False,
    "escape_underscores": False,
    "heading_style": "atx",
    "table_infer_header": True,
    "sup_symbol": "<sup>",
}

# markdownify runs the words of these together with those beside them.
_BLOCKS = (
    "address aside blockquote details fieldset figure footer form header legend main nav "
    "option summary title"
)
_RAISED = str.maketrans("0123456789+-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻")
_WIDEST_CELL = 1000  # as in a browser


def convert(path: Path, data: bytes, encoding: str | None) -> Document:
    return Document(words_of(decoded(path, data, encoding or _declared(data))))


def words_of(html: str) -> str:
    # Python's own parser nests each entry or cell in the last, where an end tag is left out.
    soup = BeautifulSoup(html, "lxml")
    for unseen in [*soup.find_all(string=_is_for_parsers), *soup.find_all("template")]:
        unseen.extract()
    title = soup.title
    for block in soup.find_all(_BLOCKS.split()):
        block.name = "div"
    for entries in soup.find_all("ol"):
        _number(entries)
    for rows in soup.find_all(["table", "thead", "tbody", "tfoot"]):
        _keep_columns(soup, rows)
    text = _Markdown(**_PLAIN).convert_soup(soup)
    text = re.sub(r"<sup>([^<]*)</sup>", lambda match: raised(match[1]), text)
    # A page that a script draws has a title, and nothing else.
    if title:
        title.extract()
    return text.replace("\xad", "").strip() if soup.get_text().strip() else ""


def raised(text: str) -> str:
    """Write a superscript with superscript digits, so that ten squared does not read as 102."""
    return text if text.strip("0123456789+-") else text.translate(_RAISED)


class _Markdown(MarkdownConverter):
    def convert_li(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        """markdownify would count all the entries above each one, which takes quadratic time."""
        mark = f"{el['value']}. " if el.has_attr("value") else "* "
        return f"{mark}{indent(text.strip(), ' ' * len(mark)).lstrip()}\n" if text.strip() else "\n"


def _number(entries: Tag) -> None:
    number = _count(entries, "start", 1)
    for entry in entries.find_all("li", recursive=False):
        number = _count(entry, "value", number)
        entry["value"] = str(number)
        number += 1


def _keep_columns(soup: BeautifulSoup, rows: Tag) -> None:
    """Add empty cells below one that spans rows, so that the others stay in their columns."""
    covered: dict[int, int] = {}  # for each column, the first row that is free again
    for line, row in enumerate(rows.find_all("tr", recursive=False)):
        column = 0
        for cell in row.find_all(["td", "th"], recursive=False):
            while covered.get(column, 0) > line:
                cell.insert_before(soup.new_tag(cell.name))
                column += 1
            end = column + min(_count(cell, "colspan", 1), _WIDEST_CELL)
            covered |= dict.fromkeys(range(column, end), line + _count(cell, "rowspan", 1))
            column = end


def _count(tag: Tag, name: str, usual: int) -> int:
    return int(said) if re.fullmatch("[0-9]{1,9}", said := str(tag.get(name))) else usual


def _is_for_parsers(text: Any) -> bool:
    """Match doctypes and the like. markdownify skips comments itself, and faster."""
    return isinstance(text, PreformattedString) and not isinstance(text, Comment)


def _declared(data: bytes) -> str | None:
    """The page's declared encoding. Like a browser, ignore "UTF-16" if it was readable as ASCII."""
    known = webencodings.lookup(EncodingDetector.find_declared_encoding(data, is_html=True) or "")
    return known.name if known and not known.name.startswith("utf-") else None
