"""OpenDocument text. What anydoc would lose is first rewritten as plain paragraphs."""

from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from lxml import etree

from signoff.inputs.embedded import Embedded
from signoff.inputs.office.blocks import entry_label, read_stories, verbatim
from signoff.inputs.office.numbering import Level, Numbering
from signoff.inputs.office.odf import (
    DRAW,
    OFFICE,
    PARAGRAPHS,
    STYLE,
    TABLE,
    TEXT,
    OpenDocument,
    inches,
    take_comments,
)
from signoff.inputs.office.order import in_rows
from signoff.inputs.office.package import Element, drop, is_on, local_name, pack
from signoff.inputs.styled import paragraphs

_BLOCKS = (*PARAGRAPHS, f"{TEXT}list", f"{TEXT}section", f"{TABLE}table")
_NUMERALS = {
    "a": "lower_alpha",
    "A": "upper_alpha",
    "i": "lower_roman",
    "I": "upper_roman",
    "": "none",
}
_XML_ID = "{http://www.w3.org/XML/1998/namespace}id"
# anydoc knows a table of contents, but not these.
_INDEXES = (f"{TEXT}table-index", f"{TEXT}object-index", f"{TEXT}user-index")


def read_text(path: Path, data: bytes, embedded: Embedded) -> str:
    file = OpenDocument(data)
    comments = take_comments(file.body)
    etree.strip_tags(file.body, f"{DRAW}a", f"{TEXT}numbered-paragraph", *_INDEXES)
    while (shape := next(file.body.iter(f"{DRAW}*"), None)) is not None:
        # What floats in a paragraph follows it, so that it does not split a sentence.
        anchor = next(shape.iterancestors(*PARAGRAPHS), shape)
        for block in reversed(list(blocks_of(file, shape, embedded))):
            block.tail = None
            anchor.addnext(block)
        drop(shape)
    return paragraphs([*stories(file), *comments, *dict.fromkeys(file.margins())])


def blocks_of(file: OpenDocument, shape: Element, embedded: Embedded) -> Iterator[Element]:
    """The paragraphs, lists and tables of a shape or a group of shapes."""
    if text := file.drawn(shape, embedded):
        yield paragraph(text)
    for child in in_rows(shape, position):
        if child.tag in _BLOCKS:
            yield child
        elif str(child.tag).startswith(DRAW):
            yield from blocks_of(file, child, embedded)


def position(shape: Element) -> tuple[float, float]:
    return inches(shape, "y"), inches(shape, "x")


def paragraph(text: str) -> Element:
    element = etree.Element(f"{TEXT}p")
    element.text = verbatim(text)
    return element


def stories(file: OpenDocument) -> list[str]:
    _Lists(file).write_labels()
    etree.strip_tags(file.body, f"{TEXT}list", f"{TEXT}list-item", f"{TEXT}list-header")
    etree.strip_elements(file.styles, f"{TEXT}outline-style")
    file.body.tag = f"{OFFICE}text"
    return read_stories(pack({"content.xml": file.content, "styles.xml": file.styles}), "odt")


class _Lists:
    def __init__(self, file: OpenDocument) -> None:
        self._file = file
        self._styles = {
            one.get(f"{STYLE}name"): _levels(one)
            for root in (file.styles, file.content)
            for one in root.iter(f"{TEXT}list-style")
        }
        self._outline = [_levels(one) for one in file.styles.iter(f"{TEXT}outline-style")]
        self._headings = Numbering()
        self._counts: dict[Element, Numbering] = {}
        self._earlier: dict[tuple[str, str | None], Numbering] = {}

    def write_labels(self) -> None:
        for one in self._file.body.iter(*PARAGRAPHS):
            parent = next(one.iterancestors())
            if local_name(parent) == "list-item":
                is_first = next(parent.iterchildren(*_BLOCKS)) is one
                label = self._entry(parent, one) if is_first else ""
            else:
                label = self._heading(one) if local_name(one) == "h" else ""
            one.text = label + (one.text or "")

    def _entry(self, entry: Element, paragraph: Element) -> str:
        around = takewhile(lambda one: local_name(one).startswith("list"), entry.iterancestors())
        lists = [one for one in around if local_name(one) == "list"] or [entry]
        own = self._file.properties("paragraph", paragraph.get(f"{TEXT}style-name"))
        names = filter(None, (one.get(f"{TEXT}style-name") for one in lists))
        style, depth = next(names, own.get("list-style-name")), len(lists) - 1
        levels = self._styles.get(style) or {depth: Level("", "bullet")}
        return entry_label(
            self._counts_of(lists[-1], style).next(levels, depth, _start(entry)), depth
        )

    def _counts_of(self, entries: Element, style: str | None) -> Numbering:
        """A list may go on from one that it names, or from the last with its style."""
        if entries not in self._counts:
            earlier = self._earlier.get(("id", entries.get(f"{TEXT}continue-list", "")))
            if not earlier and is_on(entries.get(f"{TEXT}continue-numbering")):
                earlier = self._earlier.get(("style", style))
            self._counts[entries] = counts = earlier or Numbering()
            self._earlier["id", entries.get(_XML_ID)] = self._earlier["style", style] = counts
        return self._counts[entries]

    def _heading(self, heading: Element) -> str:
        own = self._file.properties("paragraph", heading.get(f"{TEXT}style-name"))
        unnumbered = is_on(heading.get(f"{TEXT}is-list-header")) or own.get("list-style-name") == ""
        if unnumbered or not self._outline:
            return ""
        depth = min(int(heading.get(f"{TEXT}outline-level", "1")), 10) - 1
        return entry_label(self._headings.next(self._outline[0], max(depth, 0), _start(heading)), 0)


def _start(entry: Element) -> int | None:
    return int(start) if (start := entry.get(f"{TEXT}start-value")) else None


def _levels(style: Element) -> dict[int, Level]:
    levels = {}
    for one in style:
        number, code = int(one.get(f"{TEXT}level", "1")), one.get(f"{STYLE}num-format")
        first = max(number - int(one.get(f"{TEXT}display-levels", "1")), 0) + 1
        counts = ".".join(f"%{n}" for n in range(first, number + 1)) if code else ""
        pattern = one.get(f"{STYLE}num-prefix", "") + counts + one.get(f"{STYLE}num-suffix", "")
        is_bullet = local_name(one).endswith(("bullet", "image"))
        kind = "bullet" if is_bullet else _NUMERALS.get(code or "", "decimal")
        levels[number - 1] = Level(pattern, kind, int(one.get(f"{TEXT}start-value", "1")))
    return levels
