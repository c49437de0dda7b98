"""OpenDocument text. What anydoc would lose is first rewritten as plain paragraphs."""

from collections.abc import Iterator
from pathlib import Path

from lxml import etree

from signoff.inputs.embedded import Embedded
from signoff.inputs.office.blocks import read_stories, verbatim
from signoff.inputs.office.odf import (
    DRAW,
    OFFICE,
    PARAGRAPHS,
    TABLE,
    TEXT,
    OpenDocument,
    inches,
    take_comments,
)
from signoff.inputs.office.package import Element, drop, pack
from signoff.inputs.styled import paragraphs

_BLOCKS = (*PARAGRAPHS, f"{TEXT}list", f"{TEXT}section", f"{TABLE}table")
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
    for child in sorted(shape, key=position):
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
    file.body.tag = f"{OFFICE}text"
    return read_stories(pack({"content.xml": file.content, "styles.xml": file.styles}), "odt")
