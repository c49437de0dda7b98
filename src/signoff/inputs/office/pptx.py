"""PowerPoint decks: each slide's shapes in reading order, then its notes and comments."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise

from signoff.inputs.document import Document, join
from signoff.inputs.embedded import Embedded
from signoff.inputs.office.drawing import A, Drawing, position, size_of, text_of
from signoff.inputs.office.order import in_rows
from signoff.inputs.office.package import Element, Package, R, attribute, is_on
from signoff.inputs.styled import Look, comment, margin, paragraphs, styled

_TREE = "{*}cSld/{*}spTree/*"
_PLACEHOLDER = "*/{*}nvPr/{*}ph"
_TITLES = ("title", "ctrTitle")
_MARGINS = {"hdr": Look.HEADER, "ftr": Look.FOOTER, "dt": Look.FOOTER, "sldNum": Look.FOOTER}


def read_slides(data: bytes) -> Document:
    package = Package(data)
    main = package.main("ppt/presentation.xml")
    slides = []
    for number, link in enumerate(package.xml(main).iterfind("{*}sldIdLst/{*}sldId"), 1):
        embedded = Embedded(place := f"slide {number}")
        slide = Drawing(package, package.target(main, link.get(f"{R}id")), embedded)
        slides.append((place, embedded.document(embedded.attempt("part", partial(_slide, slide)))))
    return join(slides)


def _slide(slide: Drawing) -> str:
    root = slide.package.xml(slide.part)
    layouts = _related(slide, "slideLayout")
    masters = [master for layout in layouts for master in _related(layout, "slideMaster")]
    templates = [slide.package.optional_xml(one.part) for one in (*layouts, *masters)]
    # A background is decoration, unless it is all that the slide shows.
    shapes = paragraphs(_shapes(slide, root, templates))
    notes = paragraphs(_notes(slide), "\n")
    text = paragraphs(
        [
            shapes or paragraphs(map(slide.picture, root.iterfind("{*}cSld/{*}bg"))),
            *_template_text([root, *templates]),
            notes and f"### Notes:\n{notes}",
            *_comments(slide),
        ]
    )
    return text if is_on(root.get("show", "1")) else styled(text, Look.HIDDEN)


def _shapes(slide: Drawing, root: Element, templates: list[Element]) -> Iterator[str]:
    placed = [(shape, _frame(shape, templates)) for shape in root.iterfind(_TREE)]
    placed = in_rows(placed, lambda pair: position(pair[1]))
    for shape, frame in sorted(placed, key=lambda pair: _role(pair[0]) not in _TITLES):
        text = slide.shape(shape, size_of(frame, f".//{A}xfrm/{A}ext"))
        if look := _MARGINS.get(_role(shape)):
            text = margin(text, look)
        yield f"# {text}" if text and _role(shape) in _TITLES else text
    for _ in root.iterfind("{*}cSld/{*}controls/*"):
        slide.embedded.skip_object()


def _role(shape: Element) -> str:
    return attribute(shape, _PLACEHOLDER, "type")


def _frame(shape: Element, templates: list[Element]) -> Element:
    """The shape that says where this one is: a placeholder may leave that to its layout."""
    if shape.find(_PLACEHOLDER) is None or shape.find(f".//{A}off") is not None:
        return shape
    index = attribute(shape, _PLACEHOLDER, "idx", "0")
    inherited = (
        other
        for template in templates
        for other in template.iterfind(_TREE)
        if attribute(other, _PLACEHOLDER, "idx") == index and other.find(f".//{A}off") is not None
    )
    return next(inherited, shape)


def _template_text(pages: list[Element]) -> Iterator[str]:
    """Fixed text that shows through from the layout and the master, such as "Draft"."""
    for page, template in pairwise(pages):
        if not is_on(page.get("showMasterSp", "1")):
            return
        for shape in template.iter("{*}sp"):
            if shape.find(_PLACEHOLDER) is None:
                yield margin(text_of(shape), Look.FOOTER)


def _notes(slide: Drawing) -> Iterator[str]:
    for page in _related(slide, "notesSlide"):
        shapes = slide.package.optional_xml(page.part).iterfind(_TREE)
        yield from page.shapes(shape for shape in shapes if _role(shape) not in _MARGINS)


def _comments(slide: Drawing) -> Iterator[str]:
    for part in slide.package.related(slide.part, "comments"):
        for one in slide.package.optional_xml(part).iter("{*}cm", "{*}reply"):
            body = one.find("{*}txBody")
            yield comment(one.findtext("{*}text", "") if body is None else text_of(body))


def _related(page: Drawing, kind: str) -> list[Drawing]:
    names = page.package.related(page.part, kind)
    return [Drawing(page.package, name, page.embedded) for name in names]
