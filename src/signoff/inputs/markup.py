"""Converts HTML to the text that a reader sees, so that quotes from the page match.

Headings, lists and tables become Markdown. No markup is added inside a sentence, except around
hidden and struck-out text, which must not be mistaken for text that applies.
"""

import email
import email.policy
import re
from base64 import b64decode
from functools import partial
from pathlib import Path
from textwrap import indent
from typing import Any

import webencodings
from bs4 import BeautifulSoup, Tag
from bs4.dammit import EncodingDetector
from bs4.element import Comment, NavigableString, PreformattedString
from markdownify import MarkdownConverter

from signoff.inputs.css import appearances
from signoff.inputs.document import Document
from signoff.inputs.embedded import PER_INCH, Embedded
from signoff.inputs.styled import numeral, styled, tick
from signoff.inputs.symbols import in_font
from signoff.inputs.text import decoded

_INLINE = ["a", "b", "strong", "i", "em", "u", "code", "kbd", "samp", "img", "video", "s", "del"]
_PLAIN: dict[str, Any] = {
    "strip": [*_INLINE, "blockquote"],
    "escape_asterisks": False,
    "escape_underscores": False,
    "heading_style": "atx",
    "table_infer_header": True,
}

# markdownify runs the words of these together with those beside them.
_BLOCKS = (
    "address aside blockquote center details fieldset figure footer form header legend main nav "
    "summary text title"
)
_SPANS = ("span", "label", "font", "small", "time")
_PAGE = re.compile(
    rb"MIME-Version:|\W*(<.*)?<(html|(?-i:table|TABLE)|!doctype html)[ >\r\n]", re.I | re.S
)
_WIDEST_CELL = 1000  # as in a browser
_NUMERALS = {"a": "lower_alpha", "A": "upper_alpha", "i": "lower_roman", "I": "upper_roman"}
_LINKED = "not in the file, and nothing is fetched. Save it as a file of its own."


def convert(path: Path, data: bytes, encoding: str | None) -> Document:
    embedded = Embedded()
    return embedded.document(read_page(path, data, encoding, embedded))


def is_page(data: bytes) -> bool:
    return bool(_PAGE.match(data[:1000]))


def read_page(path: Path, data: bytes, encoding: str | None, embedded: Embedded) -> str:
    """The styled text of a web page, or of a web archive (MHTML) such as Word saves."""
    pictures: dict[str, bytes] = {}
    if data[:100].lstrip().lower().startswith(b"mime-version:"):
        parts = list(email.message_from_bytes(data, policy=email.policy.default).walk())
        files = {part: bytes(part.get_payload(decode=True) or b"") for part in parts}
        pictures = {_file_name(part["Content-Location"]): files[part] for part in parts}
        page = next(part for part in parts if part.get_content_type() == "text/html")
        data, encoding = files[page], page.get_content_charset()
    # Python's own parser nests each entry or cell in the last, where an end tag is left out.
    soup = BeautifulSoup(decoded(path, data, encoding or _declared(data)), "lxml")
    for unseen in [*soup.find_all(string=_is_for_parsers), *soup.find_all("template")]:
        unseen.extract()
    _fill_in(soup)
    _write_formulas(soup)
    _read_embedded(path, soup, pictures, embedded)
    _style(soup)
    return _words(soup)


def _words(soup: BeautifulSoup) -> str:
    title = soup.title
    for block in soup.find_all(_BLOCKS.split()):
        block.name = "div"
    for entries in soup.find_all("ol"):
        _number(entries)
    _undo_layout_tables(soup)
    for rows in soup.find_all(["table", "thead", "tbody", "tfoot"]):
        _keep_columns(soup, rows)
    text = _Markdown(**_PLAIN).convert_soup(soup)
    # A page that a script draws has a title, and nothing else.
    if title:
        title.extract()
    return text.replace("\xad", "").strip() if soup.get_text().strip() else ""


def _style(soup: BeautifulSoup) -> None:
    for font in soup.find_all("font", face=True):
        if font.string:
            font.string = in_font(font.string, str(font["face"]))
    for tag, (looks, is_apart) in list(appearances(soup)):
        for text in [one for one in tag.children if type(one) is NavigableString]:
            # The spaces stay outside the marks, where markdownify can still merge them.
            if looks and (words := text.strip()):
                lines = words if tag.name == "pre" else " ".join(words.split())
                text.replace_with(text.replace(words, styled(lines, *looks)))
        if is_apart and tag.name in (*_INLINE, *_SPANS):
            tag.insert(0, " ")
            tag.append(" ")


def _write_formulas(soup: BeautifulSoup) -> None:
    """Keep the parts of a MathML fraction, power or index apart: a half is not 12."""
    for formula in soup.find_all(["mfrac", "msup", "msub"]):
        for second in formula.find_all(recursive=False)[1:2]:
            if formula.name != "mfrac":
                second.wrap(soup.new_tag(formula.name.removeprefix("m")))
                continue
            for part in formula.find_all("mrow", recursive=False):
                part.insert(0, "(")
                part.append(")")
            second.insert_before("/")


def _undo_layout_tables(soup: BeautifulSoup) -> None:
    """A row that holds a table lays out the page, as in most e-mail. The inner one has the data."""
    for inner in soup.find_all("table"):
        if row := inner.find_parent("tr"):
            for part in [row, *row.find_all(["td", "th"], recursive=False)]:
                part.name = "div"


def _fill_in(soup: BeautifulSoup) -> None:
    """Replace each form control with what it shows."""
    for control in soup.find_all(["input", "select", "textarea", "button"]):
        text = _shown_in(control)
        control.name = "span"
        control.string = f" {text} " if text else ""


def _shown_in(control: Tag) -> str:
    if control.name == "select":
        options = control.find_all("option")
        chosen = [one for one in options if one.has_attr("selected")]
        chosen = chosen if control.has_attr("multiple") else chosen[-1:] or options[:1]
        return ", ".join(one.get_text().strip() for one in chosen)
    match str(control.get("type")).lower():
        case _ if control.name != "input":
            return control.get_text()
        case "checkbox" | "radio":
            return tick(control.has_attr("checked"))
        case "hidden" | "password" | "file" | "image":
            return ""
    return str(control.get("value", ""))


def _read_embedded(
    path: Path, soup: BeautifulSoup, files: dict[str, bytes], embedded: Embedded
) -> None:
    for tag in soup.find_all(["img", "iframe", "frame", "object", "embed"]):
        source = str(tag.get("src") or tag.get("data") or "")
        if tag.name == "img":
            text = embedded.attempt("picture", partial(_picture, tag, source, files, embedded))
            text = text or _icon_in_cell(tag)
        elif tag.has_attr("srcdoc"):
            text = read_page(path, str(tag["srcdoc"]).encode(), "utf-8", embedded)
        else:
            text = ""
            # A frame from another site is an advertisement or a video far more often than not.
            if source and not (tag.name == "iframe" and re.match(r"//|\w+:", source)):
                embedded.skip("frame", _LINKED)
        if text:
            tag.name, tag.string = "div", text


def _picture(tag: Tag, source: str, files: dict[str, bytes], embedded: Embedded) -> str:
    width, height = (_count(tag, side, 0) / PER_INCH["px"] for side in ("width", "height"))
    head, _, content = source.partition(";base64,")
    data = b64decode(f"{content}==") if content else files.get(_file_name(source))
    if data and "svg" not in head:
        return embedded.picture(data, (width, height) if width and height else None)
    # Most pages link to pictures, so only one with the shape and size of a page counts.
    if height > width > 6 and not source.startswith("cid:"):
        embedded.skip("picture", _LINKED)
    return ""


def _icon_in_cell(tag: Tag) -> str:
    """The alternative text of a picture that is all that a table's cell says, such as a tick."""
    cell, words = tag.find_parent("td"), " ".join(str(tag.get("alt", "")).split())
    if not (words and cell) or any(cell.stripped_strings):
        return ""
    has_label = any(any(one.stripped_strings) for one in cell.find_previous_siblings(["td", "th"]))
    return f"[picture: {words}]" if has_label else ""


def _file_name(location: object) -> str:
    return str(location).rpartition("/")[2]


class _Markdown(MarkdownConverter):
    def convert_li(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        """markdownify would count all the entries above each one, which takes quadratic time."""
        mark = f"{el['value']}. " if el.has_attr("value") else "* "
        return f"{mark}{indent(text.strip(), ' ' * len(mark)).lstrip()}\n" if text.strip() else "\n"


def _number(entries: Tag) -> None:
    listed = entries.find_all("li", recursive=False)
    step = -1 if entries.has_attr("reversed") else 1
    number = _count(entries, "start", 1 if step > 0 else len(listed))
    for entry in listed:
        number = _count(entry, "value", number)
        entry["value"] = numeral(number, _list_style(entry) or _list_style(entries))
        number += step


def _list_style(tag: Tag) -> str:
    named = re.search("(lower|upper)-(alpha|latin|roman)", str(tag.get("style")))
    if named:
        return f"{named[1]}_{named[2].replace('latin', 'alpha')}"
    return _NUMERALS.get(str(tag.get("type")), "")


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
