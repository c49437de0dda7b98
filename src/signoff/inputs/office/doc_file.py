"""The binary structures of a Word 97 to 2003 file ([MS-DOC]): its text, styles, lists and forms."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import accumulate, pairwise
from pathlib import Path
from struct import pack, pack_into, unpack_from
from typing import NamedTuple

from signoff.inputs.converter import DAMAGED
from signoff.inputs.embedded import Embedded
from signoff.inputs.office.numbering import Level
from signoff.inputs.office.officeart import (
    GROUP,
    SHAPE,
    SHAPE_ID,
    Pictures,
    Record,
    container,
    records,
)
from signoff.inputs.office.ole import read_streams, write_streams
from signoff.inputs.styled import paragraphs, tick
from signoff.inputs.text import FileError

# Where the file's header has the length of each story, and points to each table.
_LENGTHS, _STYLES, _HEADERS, _FONTS, _PIECES = 0x4C, 0xA2, 0xF2, 0x112, 0x1A2
_CHARACTER_RUNS, _PARAGRAPH_RUNS, _COMMENTS = 0xFA, 0x102, 0xC2
_FOOTNOTE_MARKS, _FOOTNOTES, _ENDNOTE_MARKS, _ENDNOTES = 0xAA, 0xB2, 0x20A, 0x212
_ANCHORS, _DRAWINGS, _LISTS, _LIST_USES = 0x1DA, 0x22A, 0x2E2, 0x2EA
_WORD_97, _ENCRYPTED, _SECOND_TABLE, _ONE_BYTE = 0xA5EC, 0x100, 0x200, 0x40000000

_STYLE = 0x4A30  # The property that names a style of characters
_AS_STYLE, _NOT_AS_STYLE, _AS_DEFAULT = 0x80, 0x81, 25

_NUMERALS = {1: "upper_roman", 2: "lower_roman", 3: "upper_alpha", 4: "lower_alpha"}
_NUMERALS |= {22: "two_digits", 23: "bullet", 255: "none"}
_TWIPS_PER_INCH = 1440
_MARGINS = ("header", "header", "footer", "footer", "header", "footer")

Properties = dict[int, int]


class Character(NamedTuple):
    text: str
    offset: int
    """In the main stream."""
    is_wide: bool

    @property
    def pointer(self) -> int:
        """Its offset, as an index of pieces writes it."""
        return self.offset if self.is_wide else self.offset * 2 | _ONE_BYTE


class WordList(NamedTuple):
    definition: int
    """Lists with the same definition share their counts."""
    levels: dict[int, Level]
    starts: dict[int, int]
    """The number that a level jumps to when this list first uses it."""


class WordFile:
    def __init__(self, path: Path, data: bytes) -> None:
        streams = read_streams(data)
        magic, flags = unpack_from("<H8xH", streams["worddocument"])
        if magic != _WORD_97 or flags & _ENCRYPTED:
            raise FileError(path, DAMAGED)
        table = "1table" if flags & _SECOND_TABLE else "0table"
        self.main, self.table = streams["worddocument"], streams[table]
        self.data = streams.get("data", b"")
        self.characters = list(self._characters())
        lengths = unpack_from("<8I", self.main, _LENGTHS)
        self._spans = [range(*ends) for ends in pairwise(accumulate(lengths, initial=0))]
        self._runs = sorted(self._read_runs(_CHARACTER_RUNS, 1))
        self._paragraphs = sorted(self._read_runs(_PARAGRAPH_RUNS, 13))
        self._styles, self.fonts = list(self._read_styles()), list(self._read_fonts())
        self._merged = cache(self._merge)

    def stories(self) -> Iterator[tuple[str, range]]:
        """Each story's kind and positions. The body and its notes have no kind."""
        body, footnotes, margins, _, comments, endnotes, boxes, margin_boxes = self._spans
        yield from (("", span) for span in (body, footnotes, endnotes))
        yield "box", boxes
        yield from (("comment", span) for span in self._split(comments, _COMMENTS))
        # The first six are the lines above notes.
        for number, span in enumerate(self._split(margins, _HEADERS)[6:]):
            yield _MARGINS[number % 6], span
        yield "header", margin_boxes

    def lists(self) -> Iterator[WordList]:
        """The lists that paragraphs refer to, by their number from 1."""
        if not (uses := self._block(_LIST_USES)):
            return
        definitions = dict(self._list_definitions())
        (count,) = unpack_from("<I", uses)
        at = 4 + 16 * count
        for n in range(count):
            key, changes = unpack_from("<I8xB", uses, 4 + 16 * n)
            levels, starts, at = dict(definitions.get(key, {})), {}, at + 4
            for _ in range(changes):
                (start, flags), at = unpack_from("<iB", uses, at), at + 8
                if flags & 0x20:
                    levels[flags & 15], at = _level(uses, at)
                    start = levels[flags & 15].start
                if flags & 0x10:
                    starts[flags & 15] = start
            yield WordList(key, levels, starts)

    def _list_definitions(self) -> Iterator[tuple[int, dict[int, Level]]]:
        (start,) = unpack_from("<I", self.main, _LISTS)
        (count,) = unpack_from("<H", self.table, start)
        at = start + 2 + 28 * count
        for n in range(count):
            key, flags = unpack_from("<I22xB", self.table, start + 2 + 28 * n)
            levels = {}
            for depth in range(1 if flags & 1 else 9):
                levels[depth], at = _level(self.table, at)
            yield key, levels

    def note_marks(self) -> dict[int, str]:
        """The mark that goes at each position: in the body, and where each note starts."""
        notes: list[tuple[int, int]] = []
        for story, marks, texts in (1, _FOOTNOTE_MARKS, _FOOTNOTES), (5, _ENDNOTE_MARKS, _ENDNOTES):
            starts = (span.start for span in self._split(self._spans[story], texts))
            notes += zip(_positions(self._block(marks), 2)[:-1], starts, strict=False)
        return {at: f"[{n}]" for n, both in enumerate(sorted(notes), 1) for at in both}

    def properties(self, offset: int) -> Properties:
        own, paragraph = (_at(runs, offset) for runs in (self._runs, self._paragraphs))
        return self._merged(own, paragraph)

    def answer(self, at: int) -> str:
        """What a form's check box or drop-down list shows, from its FFData."""
        at += unpack_from("<H", self.data, at + 4)[0]
        (bits,) = unpack_from("<H", self.data, at + 4)
        if not (kind := bits & 3):
            return ""
        at = _string(self.data, at + 10)[1] + 2
        if (chosen := bits >> 2 & 31) == _AS_DEFAULT:
            (chosen,) = unpack_from("<H", self.data, at)
        if kind == 1:
            return tick(bool(chosen))
        at += 2
        for _ in range(5):  # Its format, help texts and macros
            at = _string(self.data, at)[1] + 2
        count, at, entry = unpack_from("<H", self.data, at + 2)[0], at + 6, ""
        for _ in range(chosen + 1 if chosen < count else 0):
            entry, at = _string(self.data, at)
        return entry

    def inline_picture(self, at: int, embedded: Embedded) -> str:
        length, head, width, height, across, down = unpack_from("<IH22x4H", self.data, at)
        size = width * across / 1000 / _TWIPS_PER_INCH, height * down / 1000 / _TWIPS_PER_INCH
        return embedded.picture(
            Pictures(container(self.data[at + head : at + length])).data(1), size
        )

    def floating_pictures(self, position: int, embedded: Embedded) -> str:
        """The words in the shape or the group of shapes that is anchored at this position."""
        anchors = self._block(_ANCHORS)
        if position not in (positions := _positions(anchors, 26))[:-1]:
            return ""
        at = 4 * len(positions) + 26 * positions.index(position)
        shape_id, left, top, right, bottom = unpack_from("<4s4i", anchors, at)
        size = (right - left) / _TWIPS_PER_INCH, (bottom - top) / _TWIPS_PER_INCH
        pictures, shapes = self._drawings
        found = shapes.get(shape_id, [])
        return paragraphs(pictures.read(one, size, embedded) for one in found)

    @cached_property
    def _drawings(self) -> tuple[Pictures, dict[bytes, list[Record]]]:
        """The store of pictures, and the shapes that each anchor's id stands for."""
        store = next(records(block := self._block(_DRAWINGS)))
        shapes = {}
        at = 8 + len(store.body)
        while drawing := next(records(block, at + 1), None):  # A byte comes before each.
            at += 9 + len(drawing.body)
            for one in (one for group in drawing.children(GROUP) for one in group.children()):
                shapes[one.atom(SHAPE_ID)[:4]] = list(one.find(SHAPE)) or [one]
        return Pictures(store, self.main), shapes

    def with_body(self, main: bytearray, pieces: list[tuple[int, int]]) -> bytes:
        """A file with no lists or notes, whose text is these offsets and lengths in `main`."""
        starts = list(accumulate((length for _, length in pieces), initial=0))
        index = pack(f"<{len(starts)}I", *starts)
        index += b"".join(pack("<2xI2x", offset) for offset, _ in pieces)
        pack_into("<8I", main, _LENGTHS, starts[-1], *[0] * 7)
        pack_into("<II", main, _PIECES, len(self.table), 5 + len(index))
        for pointer in (_FOOTNOTE_MARKS, _ENDNOTE_MARKS, _LISTS, _LIST_USES):
            pack_into("<II", main, pointer, 0, 0)
        table = self.table + pack("<BI", 2, len(index)) + index
        return write_streams({"WordDocument": bytes(main), "1Table": table, "Data": self.data})

    def _block(self, pointer: int) -> bytes:
        start, size = unpack_from("<II", self.main, pointer)
        return self.table[start : start + size]

    def _split(self, story: range, pointer: int) -> list[range]:
        return [story[start:end] for start, end in pairwise(_positions(self._block(pointer), 0))]

    def _characters(self) -> Iterator[Character]:
        pieces = self._block(_PIECES)
        while pieces[0] == 1:
            pieces = pieces[3 + unpack_from("<H", pieces, 1)[0] :]
        starts = _positions(pieces[5:], 8)
        for number, (start, end) in enumerate(pairwise(starts)):
            (offset,) = unpack_from("<I", pieces, 5 + 4 * len(starts) + 8 * number + 2)
            if offset & _ONE_BYTE:
                offset = (offset ^ _ONE_BYTE) // 2
                text = self.main[offset : offset + end - start].decode("cp1252", "replace")
                yield from (Character(c, offset + n, False) for n, c in enumerate(text))
            else:
                units = unpack_from(f"<{end - start}H", self.main, offset)
                yield from (Character(chr(u), offset + 2 * n, True) for n, u in enumerate(units))

    def _read_runs(self, pointer: int, width: int) -> Iterator[tuple[int, bytes]]:
        """The offset at which each run of characters or each paragraph starts, and its settings."""
        index = self._block(pointer)
        count = len(index) // 8
        for number in unpack_from(f"<{count}I", index, len(index) - 4 * count):
            page = self.main[number * 512 : (number + 1) * 512]
            for n, start in enumerate(unpack_from(f"<{page[511]}I", page)):
                at = 2 * page[4 * (page[511] + 1) + n * width]
                size = page[at] if at else 0
                if width > 1 and at:  # A paragraph's size is in pairs of bytes.
                    size, at = (2 * size - 1, at) if size else (2 * page[at + 1], at + 1)
                yield start, page[at + 1 : at + 1 + size]

    def _read_styles(self) -> Iterator[tuple[int, Properties]]:
        """The base of each style, and its properties."""
        sheet = self._block(_STYLES)
        at, count, fixed = unpack_from("<3H", sheet)
        at += 2
        for _ in range(count):
            style, at = _counted(sheet, at)
            (bits,) = unpack_from("<2xH", style or bytes(4))
            start = _string(style, fixed)[1] + 2 if style else 0
            paragraph, start = _counted(style, start) if bits & 15 == 1 else (b"", start)
            characters = _counted(style, start)[0] if bits & 15 in (1, 2) else b""
            yield bits >> 4, dict([*_settings(paragraph[2:]), *_settings(characters)])

    def _read_fonts(self) -> Iterator[str]:
        fonts, at = self._block(_FONTS), 4
        while at < len(fonts):
            name = fonts[at + 40 : at + 1 + fonts[at]]
            yield name.decode("utf-16-le", "replace").partition("\0")[0]
            at += 1 + fonts[at]

    def _merge(self, settings: bytes, paragraph: bytes) -> Properties:
        own = dict([*_settings(paragraph[2:]), *_settings(settings)])
        paragraph_style = int.from_bytes(paragraph[:2], "little")
        merged: Properties = {}
        for layer in (*self._chain(paragraph_style), *self._chain(own.get(_STYLE)), own):
            for name, value in layer.items():
                if name >> 13 == 0 and value in (_AS_STYLE, _NOT_AS_STYLE):
                    value = merged.get(name, 0) ^ (value & 1)
                merged[name] = value
        return merged

    def _chain(self, style: int | None) -> list[Properties]:
        chain: dict[int, Properties] = {}
        while style is not None and style < len(self._styles) and style not in chain:
            chain[style], style = self._styles[style][1], self._styles[style][0]
        return list(reversed(chain.values()))


def _level(data: bytes, at: int) -> tuple[Level, int]:
    start, style, flags, *sizes, restarted_by = unpack_from("<iBB18x3B", data, at)
    text, end = _string(data, at + 28 + sum(sizes))
    pattern = "".join(f"%{ord(c) + 1}" if c < "\t" else c for c in text)
    kind = _NUMERALS.get(style, "decimal")
    return Level(pattern, kind, start, restarted_by if flags & 8 else 9, bool(flags & 4)), end


def _settings(data: bytes) -> Iterator[tuple[int, int]]:
    """Each property's code and value. The top three bits of a code give the value's size."""
    at = 0
    while at + 2 < len(data):
        (code,) = unpack_from("<H", data, at)
        size = (1, 1, 2, 4, 2, 2, 1 + data[at + 2], 3)[code >> 13]
        yield code, int.from_bytes(data[at + 2 : at + 2 + size], "little")
        at += 2 + size


def _positions(index: bytes, entry_size: int) -> tuple[int, ...]:
    """The positions at the start of an index, which has one entry fewer than positions."""
    return unpack_from(f"<{(len(index) + entry_size) // (4 + entry_size)}I", index)


def _at(runs: list[tuple[int, bytes]], offset: int) -> bytes:
    after = bisect_right(runs, (offset + 1,))
    return runs[after - 1][1] if after else b""


def _string(data: bytes, at: int) -> tuple[str, int]:
    end = at + 2 + 2 * unpack_from("<H", data, at)[0]
    return data[at + 2 : end].decode("utf-16-le", "replace"), end


def _counted(data: bytes, at: int) -> tuple[bytes, int]:
    size = int.from_bytes(data[at : at + 2], "little")
    return data[at + 2 : at + 2 + size], at + 2 + size + size % 2
