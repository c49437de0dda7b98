"""OpenDocument slides. Their shapes are laid out as one text, with a break after each slide."""

from collections.abc import Iterator

from signoff.inputs.document import Document, join
from signoff.inputs.embedded import Embedded
from signoff.inputs.office.blocks import BREAK
from signoff.inputs.office.odf import DRAW, PRESENTATION, OpenDocument, take_comments, text_of
from signoff.inputs.office.odt import blocks_of, paragraph, position, stories
from signoff.inputs.office.order import in_rows
from signoff.inputs.office.package import Element
from signoff.inputs.styled import Look, margin, paragraphs, styled

_ROLE = f"{PRESENTATION}class"
_MARGINS = ("header", "footer", "date-time", "page-number")


def read_slides(data: bytes) -> Document:
    file = OpenDocument(data)
    pages = file.body.findall(f"{DRAW}page")
    places = [f"slide {number}" for number in range(1, len(pages) + 1)]
    parts = list(map(Embedded, places))
    file.body[:] = [
        block
        for page, embedded in zip(pages, parts, strict=True)
        for block in [*_blocks(file, page, embedded), paragraph(BREAK)]
    ]
    slides = []
    for page, embedded, text in zip(pages, parts, stories(file), strict=False):
        style = file.properties("drawing-page", page.get(f"{DRAW}style-name"))
        hidden = style.get("visibility") == "hidden"
        slides.append(embedded.document(styled(text, Look.HIDDEN) if hidden else text))
    return join(zip(places, slides, strict=True))


def _blocks(file: OpenDocument, page: Element, embedded: Embedded) -> Iterator[Element]:
    comments = take_comments(page)
    shapes = in_rows(page.iterfind(f"{DRAW}*"), position)
    for shape in sorted(shapes, key=lambda one: one.get(_ROLE) != "title"):
        if shape.get(_ROLE) in _MARGINS:
            yield paragraph(margin(text_of(shape), Look.FOOTER))
        else:
            yield from blocks_of(file, shape, embedded)
    for declared in file.body.iterchildren(f"{PRESENTATION}footer-decl"):
        if declared.get(f"{PRESENTATION}name") == page.get(f"{PRESENTATION}use-footer-name"):
            yield paragraph(margin(declared.text or "", Look.FOOTER))
    on_notes = page.iterfind(f"{PRESENTATION}notes/{DRAW}*")
    if notes := paragraphs(
        (text_of(one) for one in on_notes if one.get(_ROLE) not in _MARGINS), "\n"
    ):
        yield paragraph(f"### Notes:\n{notes}")
    yield from map(paragraph, comments)
