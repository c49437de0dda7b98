"""PowerPoint 97 to 2003 decks ([MS-PPT]).

anydoc loses the slides' numbers, and takes a table's cells out of their columns. So the records
are read here.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from struct import iter_unpack, unpack_from

from signoff.inputs.document import Document, join
from signoff.inputs.embedded import Embedded, Size
from signoff.inputs.office.officeart import (
    ANCHOR,
    CHILD_ANCHOR,
    GROUP,
    SHAPE,
    Pictures,
    Record,
    container,
    options,
    records,
)
from signoff.inputs.office.ole import read_streams
from signoff.inputs.styled import Look, comment, margin, paragraphs, styled, table

_NOTES_ATOM, _LIST_ENTRY, _SHOW, _PICTURE_STORE, _DRAWING = 0x3F1, 0x3F3, 0x3F9, 0x40B, 0xF002
_OBJECT, _PLACEHOLDER, _LIST, _MARGINS, _STRING = 0xBC1, 0xBC3, 0xFF0, 0xFD9, 0xFBA
_TEXT_LINK, _TEXT, _WIDE_TEXT, _STYLES, _NARROW_TEXT = 0xF9E, 0xF9F, 0xFA0, 0xFA1, 0xFA8
_TEXT_BOX, _TAG_DATA, _COMMENT, _IS_TABLE = 0xF00D, 0x138B, 0x2EE0, 0x39F
_SLIDES, _NOTES = 0, 2
_TITLES, _MARGIN_PLACEHOLDERS = (0, 6), (7, 8, 9, 10)
_UNITS_PER_INCH = 576

# The size of each optional field of a run's style, by its bits in the run's mask, in order.
_PARAGRAPH_FIELDS = {0xF: 2, 0x80: 2, 0x10: 2, 0x40: 2, 0x20: 4, 0x800: 2, 0x1000: 2, 0x2000: 2}
_PARAGRAPH_FIELDS |= {0x4000: 2, 0x100: 2, 0x400: 2, 0x8000: 2}
_TABS, _AFTER_TABS = 0x100000, {0x10000: 2, 0xE0000: 2, 0x200000: 2}
_CHARACTER_FIELDS = {0xFFFF: 2, 0x10000: 2, 0x200000: 2, 0x400000: 2, 0x800000: 2, 0x20000: 2}
_CHARACTER_FIELDS |= {0x40000: 4}
_BASELINE = 0x80000


@dataclass(frozen=True)
class _Page:
    """A slide or a page of notes."""

    record: Record
    outline: list[Record]
    """The texts of its placeholders, which the deck may keep apart from their shapes."""
    pictures: Pictures
    embedded: Embedded


def read_slides(data: bytes) -> Document:
    streams = read_streams(data)
    deck, stored = _directory(streams["powerpoint document"], streams["current user"])
    pictures = Pictures(deck.children(_PICTURE_STORE)[0], streams.get("pictures", b""))
    notes = {
        int.from_bytes(stored[key].atom(_NOTES_ATOM)[:4], "little"): (stored[key], outline)
        for key, _, outline in _listed(deck, _NOTES)
    }
    slides = []
    for number, (key, slide_id, outline) in enumerate(_listed(deck, _SLIDES), 1):
        embedded = Embedded(place := f"slide {number}")
        slide = _Page(stored[key], outline, pictures, embedded)
        record, outline = notes.get(slide_id, (container(b""), []))
        text = _slide(deck, slide, replace(slide, record=record, outline=outline))
        slides.append((place, embedded.document(text)))
    return join(slides)


def _directory(stream: bytes, user: bytes) -> tuple[Record, dict[int, Record]]:
    """The deck's own record, and all by their keys. Each quick save added newer ones."""
    edits: dict[int, tuple[int, int]] = {}
    (at,) = unpack_from("<16xI", user)
    while at and at not in edits:
        before, directory, deck = unpack_from("<16x3I", stream, at)
        edits[at], at = (directory, deck), before
    offsets: dict[int, int] = {}
    for directory, _ in reversed(edits.values()):
        words = (word for (word,) in iter_unpack("<I", next(records(stream, directory)).body))
        for head in words:
            offsets |= {(head & 0xFFFFF) + n: next(words) for n in range(head >> 20)}
    stored = {key: next(records(stream, offset)) for key, offset in offsets.items()}
    return stored[next(iter(edits.values()))[1]], stored


def _listed(deck: Record, which: int) -> Iterator[tuple[int, int, list[Record]]]:
    """The key, the id and the outline of each slide or page of notes."""
    entries = [
        one for found in deck.children(_LIST) if found.instance == which for one in found.children()
    ]
    for head, *rest in _split(entries, _LIST_ENTRY):
        key, page_id = unpack_from("<I8xI", head.body)
        yield key, page_id, rest


def _split(entries: list[Record], head: int) -> list[list[Record]]:
    starts = [n for n, one in enumerate(entries) if one.kind == head]
    return [entries[start:end] for start, end in pairwise([*starts, len(entries)])]


def _slide(deck: Record, slide: _Page, notes: _Page) -> str:
    spoken = _shapes(notes)
    tags = (container(one.body) for one in slide.record.find(_TAG_DATA))
    comments = (comment(_string(one, 1)) for tag in tags for one in tag.children(_COMMENT))
    usual = [one for one in deck.children(_MARGINS) if one.instance == 3]
    footers = (_string(one, 2) for one in slide.record.children(_MARGINS) or usual)
    margins = (margin(footer, Look.FOOTER) for footer in footers)
    text = paragraphs([_shapes(slide), *margins, spoken and f"### Notes:\n{spoken}", *comments])
    hidden = any(flags & 4 for flags in slide.record.atom(_SHOW)[10:11])
    return styled(text, Look.HIDDEN) if hidden else text


def _string(parent: Record, which: int) -> str:
    found = (one.body for one in parent.children(_STRING) if one.instance == which)
    return next(found, b"").decode("utf-16-le", "replace")


def _shapes(page: _Page) -> str:
    shapes = (
        one for drawing in page.record.find(_DRAWING) for one in drawing.children(GROUP, SHAPE)
    )
    return paragraphs(_shape(page, one) for one in shapes)


def _shape(page: _Page, shape: Record) -> str:
    return page.embedded.attempt("shape", lambda: _read_shape(page, shape))


def _read_shape(page: _Page, shape: Record) -> str:
    if shape.kind == GROUP:
        group, *members = shape.children(GROUP, SHAPE)
        if options(group).get(_IS_TABLE):
            return _table(page, [one for one in members if all(_size(one))])
        return paragraphs(_shape(page, one) for one in sorted(members, key=_box))
    if shape.atom(_OBJECT):
        page.embedded.skip_object()
        return ""
    if any(role in _MARGIN_PLACEHOLDERS for role in shape.atom(_PLACEHOLDER)[4:5]):
        return ""
    size = _size(shape) if shape.atom(ANCHOR) else None
    return paragraphs([page.pictures.read(shape, size, page.embedded), _text(page, shape)])


def _box(shape: Record) -> tuple[int, ...]:
    """Its top, left, right and bottom edges."""
    own = shape.children(SHAPE)[0] if shape.kind == GROUP else shape
    if inner := own.atom(CHILD_ANCHOR):
        left, top, right, bottom = unpack_from("<4i", inner)
        return top, left, right, bottom
    anchor = own.atom(ANCHOR) or bytes(8)
    return unpack_from("<4h" if len(anchor) == 8 else "<4i", anchor)


def _size(shape: Record) -> Size:
    top, left, right, bottom = _box(shape)
    return (right - left) / _UNITS_PER_INCH, (bottom - top) / _UNITS_PER_INCH


def _table(page: _Page, cells: list[Record]) -> str:
    """A table is a group of boxes, whose corners give its rows and columns."""
    texts: dict[tuple[int, ...], str] = {}
    for cell in cells:
        corner = _box(cell)[:2]
        texts[corner] = paragraphs([texts.get(corner, ""), _shape(page, cell)], " ")
    tops, lefts = (sorted({corner[axis] for corner in texts}) for axis in (0, 1))
    return table([[texts.get((top, left), "") for left in lefts] for top in tops])


def _text(page: _Page, shape: Record) -> str:
    parts = [one for box in shape.children(_TEXT_BOX) for one in box.children()]
    if link := shape.atom(_TEXT_LINK):
        parts = _split(page.outline, _TEXT)[int.from_bytes(link, "little")]
    bodies = {one.kind: one.body for one in reversed(parts)}
    narrow = bodies.get(_NARROW_TEXT, b"").decode("latin-1").encode("utf-16-le")
    wide, text, at = bodies.get(_WIDE_TEXT, narrow), "", 0
    for length, lift in [*_runs(bodies.get(_STYLES, b""), len(wide) // 2), (len(wide), 0)]:
        looks = [Look.RAISED if lift > 0 else Look.LOWERED] if lift else []
        run = wide[at : at + 2 * length].decode("utf-16-le", "replace")
        text += styled(run.replace("\r", "\n").replace("\v", "\n"), *looks)
        at += 2 * length
    is_title = any(kind in _TITLES for kind in bodies.get(_TEXT, b"")[:1])
    return f"# {text.strip()}" if is_title and text.strip() else text.strip()


def _runs(styles: bytes, length: int) -> Iterator[tuple[int, int]]:
    """The length of each run of characters, and how far it is raised."""
    at = covered = 0
    while covered <= length and at + 10 <= len(styles):  # The paragraphs' styles come first.
        count, mask = unpack_from("<I2xI", styles, at)
        at += 10 + _present(_PARAGRAPH_FIELDS, mask)
        if mask & _TABS:
            at += 2 + 4 * int.from_bytes(styles[at : at + 2], "little")
        at += _present(_AFTER_TABS, mask)
        covered += count
    while at + 8 <= len(styles):
        count, mask = unpack_from("<II", styles, at)
        at += 8 + _present(_CHARACTER_FIELDS, mask)
        baseline = styles[at : at + 2] if mask & _BASELINE else b""
        at += len(baseline)
        yield count, int.from_bytes(baseline, "little", signed=True)


def _present(fields: dict[int, int], mask: int) -> int:
    return sum(size for bits, size in fields.items() if mask & bits)
