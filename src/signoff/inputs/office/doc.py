"""Word 97 to 2003 documents ([MS-DOC]).

anydoc reads only the body, and takes hidden and deleted text for live text. So the text is read
here, with its looks, ticks and other stories, and put back as the body of a copy of the file. The
copy keeps each paragraph's end where it was, since lists and tables hang on that position.
"""

from bisect import bisect_right
from collections.abc import Iterator
from functools import cache, cached_property, partial
from itertools import accumulate, groupby, pairwise
from operator import itemgetter
from pathlib import Path
from struct import pack, pack_into, unpack_from
from typing import NamedTuple

from signoff.inputs.converter import DAMAGED
from signoff.inputs.embedded import Embedded
from signoff.inputs.office.blocks import BREAK, read_stories, verbatim, with_margins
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
from signoff.inputs.styled import Look, in_font, paragraphs, styled, tick
from signoff.inputs.text import FileError

# Where the file's header has the length of each story, and points to each table.
_LENGTHS, _STYLES, _HEADERS, _FONTS, _PIECES = 0x4C, 0xA2, 0xF2, 0x112, 0x1A2
_CHARACTER_RUNS, _PARAGRAPH_RUNS, _COMMENTS = 0xFA, 0x102, 0xC2
_FOOTNOTE_MARKS, _FOOTNOTES, _ENDNOTE_MARKS, _ENDNOTES = 0xAA, 0xB2, 0x20A, 0x212
_ANCHORS, _DRAWINGS = 0x1DA, 0x22A
_WORD_97, _ENCRYPTED, _SECOND_TABLE, _ONE_BYTE = 0xA5EC, 0x100, 0x200, 0x40000000

# Properties of characters.
_DELETED, _IS_FORM, _STRUCK, _HIDDEN = 0x800, 0x806, 0x837, 0x83C
_IS_OBJECT, _SCRIPT, _STRUCK_TWICE = 0x80A, 0x2A48, 0x2A53
_STYLE, _FONT, _DATA, _SYMBOL = 0x4A30, 0x4A4F, 0x6A03, 0x6A09
_AS_STYLE, _NOT_AS_STYLE, _AS_DEFAULT = 0x80, 0x81, 25

_TWIPS_PER_INCH = 1440
_INLINE, _FLOATING = "\x01", "\x08"
_ENDS = "\r\x07\x0c"
_FIELD, _RESULT, _FIELD_END = "\x13", "\x14", "\x15"
_SHOWN = {"\x1e": "\u2011", "\x0e": "\x0b", "\t": " ", "\x0b": "\x0b"}
_MARGINS = ("header", "header", "footer", "footer", "header", "footer")

Properties = dict[int, int]


class _Character(NamedTuple):
    text: str
    offset: int
    """In the main stream."""
    is_wide: bool


def read_text(path: Path, data: bytes, embedded: Embedded) -> str:
    streams = read_streams(data)
    magic, flags = unpack_from("<H8xH", streams["worddocument"])
    if magic != _WORD_97 or flags & _ENCRYPTED:
        raise FileError(path, DAMAGED)
    file = _File(streams, "1table" if flags & _SECOND_TABLE else "0table")
    copy, kinds = _Copy(file, embedded), []
    for kind, span in file.stories():
        if kind:
            kinds.append(kind)
            copy.add(f"{BREAK}\r")
        copy.add_story(span, with_pictures=kind not in _MARGINS)
    return with_margins(read_stories(copy.save(), "doc"), kinds)


class _File:
    def __init__(self, streams: dict[str, bytes], table: str) -> None:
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

    def note_marks(self) -> dict[int, str]:
        """The mark that goes at each position: in the body, and where each note starts."""
        notes: list[tuple[int, int]] = []
        for story, marks, texts in (1, _FOOTNOTE_MARKS, _FOOTNOTES), (5, _ENDNOTE_MARKS, _ENDNOTES):
            starts = (span.start for span in self._split(self._spans[story], texts))
            notes += zip(_positions(self._block(marks), 2)[:-1], starts, strict=False)
        return {at: f"[{n}]" for n, both in enumerate(sorted(notes), 1) for at in both}

    def properties(self, offset: int) -> Properties:
        own, paragraph = (_at(runs, offset) for runs in (self._runs, self._paragraphs))
        return self._merged(own, int.from_bytes(paragraph[:2], "little"))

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

    def _block(self, pointer: int) -> bytes:
        start, size = unpack_from("<II", self.main, pointer)
        return self.table[start : start + size]

    def _split(self, story: range, pointer: int) -> list[range]:
        return [story[start:end] for start, end in pairwise(_positions(self._block(pointer), 0))]

    def _characters(self) -> Iterator[_Character]:
        pieces = self._block(_PIECES)
        while pieces[0] == 1:
            pieces = pieces[3 + unpack_from("<H", pieces, 1)[0] :]
        starts = _positions(pieces[5:], 8)
        for number, (start, end) in enumerate(pairwise(starts)):
            (offset,) = unpack_from("<I", pieces, 5 + 4 * len(starts) + 8 * number + 2)
            if offset & _ONE_BYTE:
                offset = (offset ^ _ONE_BYTE) // 2
                text = self.main[offset : offset + end - start].decode("cp1252", "replace")
                yield from (_Character(c, offset + n, False) for n, c in enumerate(text))
            else:
                units = unpack_from(f"<{end - start}H", self.main, offset)
                yield from (_Character(chr(u), offset + 2 * n, True) for n, u in enumerate(units))

    def _read_runs(self, pointer: int, width: int) -> Iterator[tuple[int, bytes]]:
        """The offset at which each run of characters or each paragraph starts, and its settings."""
        index = self._block(pointer)
        count = len(index) // 8
        for number in unpack_from(f"<{count}I", index, len(index) - 4 * count):
            page = self.main[number * 512 : (number + 1) * 512]
            for n, start in enumerate(unpack_from(f"<{page[511]}I", page)):
                at = 2 * page[4 * (page[511] + 1) + n * width]
                if width > 1:  # Of a paragraph, only the style matters here.
                    yield start, page[at + 1 + (not page[at]) :][:2] if at else b""
                else:
                    yield start, page[at + 1 :][: page[at]] if at else b""

    def _read_styles(self) -> Iterator[tuple[int, Properties]]:
        """The base of each style, and its properties of characters."""
        sheet = self._block(_STYLES)
        at, count, fixed = unpack_from("<3H", sheet)
        at += 2
        for _ in range(count):
            style, at = _counted(sheet, at)
            (bits,) = unpack_from("<2xH", style or bytes(4))
            own, start = b"", _string(style, fixed)[1] + 2 if style else 0
            for _ in range({1: 2, 2: 1}.get(bits & 15, 0)):  # A paragraph's own come first.
                own, start = _counted(style, start)
            yield bits >> 4, dict(_settings(own))

    def _read_fonts(self) -> Iterator[str]:
        fonts, at = self._block(_FONTS), 4
        while at < len(fonts):
            name = fonts[at + 40 : at + 1 + fonts[at]]
            yield name.decode("utf-16-le", "replace").partition("\0")[0]
            at += 1 + fonts[at]

    def _merge(self, settings: bytes, paragraph_style: int) -> Properties:
        own = dict(_settings(settings))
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


class _Copy:
    """The file with new text, which is added to its main stream piece by piece."""

    def __init__(self, file: _File, embedded: Embedded) -> None:
        self._file, self._embedded, self._marks = file, embedded, file.note_marks()
        self._main = bytearray(file.main + bytes(len(file.main) % 2))
        self._pieces: list[tuple[int, int]] = []
        self._pending: list[tuple[str, tuple[Look, ...]]] = []

    def add(self, text: str, *looks: Look) -> None:
        if text:
            self._pending.append((text, looks))

    def add_story(self, span: range, *, with_pictures: bool) -> None:
        codes: list[str | None] = []  # For each open field: its code, or None once its result began
        for position in range(len(self._file.characters))[span.start : span.stop]:
            character = self._file.characters[position]
            properties, text = self._file.properties(character.offset), character.text
            if text in (_FIELD, _RESULT, _FIELD_END):
                self._follow_field(codes, text, properties)
            elif properties.get(_DELETED) and text != "\x07":
                continue
            elif codes and (code := codes[-1]):
                codes[-1] = code + text
                if text == _INLINE and properties.get(_IS_FORM) and "FORM" in code:
                    self.add(self._file.answer(properties[_DATA]), *_looks(properties))
            elif text in (_INLINE, _FLOATING) and with_pictures:
                self._add_picture(position, text, properties)
            elif not any(codes):
                self.add(self._marks.get(position, ""))
                self._add_character(character, properties)
        self.add("\r")

    def _add_picture(self, position: int, mark: str, properties: Properties) -> None:
        if mark == _FLOATING:
            read = partial(self._file.floating_pictures, position, self._embedded)
        elif _DATA in properties and not (properties.get(_IS_OBJECT) or properties.get(_IS_FORM)):
            read = partial(self._file.inline_picture, properties[_DATA], self._embedded)
        else:
            return
        if text := self._embedded.attempt("picture", read):
            self.add(verbatim(styled(f"\n{text}\n", *_looks(properties))))

    def _follow_field(self, codes: list[str | None], mark: str, properties: Properties) -> None:
        if mark == _FIELD:
            codes.append(" ")
        elif codes:
            name = (codes.pop() or "").split()[:1]
            if name in (["EMBED"], ["CONTROL"], ["LINK"]) and not properties.get(_DELETED):
                self._embedded.skip_object()
            codes += [None] * (mark == _RESULT)

    def _add_character(self, character: _Character, properties: Properties) -> None:
        text, font = character.text, properties.get(_FONT)
        if text in _ENDS:
            self._flush()
            offset = character.offset if character.is_wide else character.offset * 2 | _ONE_BYTE
            self._pieces.append((offset, 1))
            return
        if _SYMBOL in properties:
            code, font = divmod(properties[_SYMBOL], 0x10000)
            text = chr(code)
        if font is not None and font < len(self._file.fonts):
            text = in_font(text, self._file.fonts[font])
        text = _SHOWN.get(text, "") if text < " " else text
        self.add(text, *_looks(properties))

    def _flush(self) -> None:
        runs = groupby(self._pending, key=itemgetter(1))
        texts = (styled("".join(text for text, _ in run), *looks) for looks, run in runs)
        if text := "".join(texts).encode("utf-16-le", "surrogatepass"):
            self._pieces.append((len(self._main), len(text) // 2))
            self._main += text
        self._pending.clear()

    def save(self) -> bytes:
        self._flush()
        starts = list(accumulate((length for _, length in self._pieces), initial=0))
        pieces = pack(f"<{len(starts)}I", *starts)
        pieces += b"".join(pack("<2xI2x", offset) for offset, _ in self._pieces)
        table = self._file.table
        pack_into("<8I", self._main, _LENGTHS, starts[-1], *[0] * 7)
        pack_into("<II", self._main, _PIECES, len(table), 5 + len(pieces))
        for marks in (_FOOTNOTE_MARKS, _ENDNOTE_MARKS):
            pack_into("<II", self._main, marks, 0, 0)
        table += pack("<BI", 2, len(pieces)) + pieces
        streams = {"WordDocument": bytes(self._main), "1Table": table, "Data": self._file.data}
        return write_streams(streams)


def _looks(properties: Properties) -> list[Look]:
    looks = {
        Look.HIDDEN: properties.get(_HIDDEN),
        Look.STRUCK: properties.get(_STRUCK) or properties.get(_STRUCK_TWICE),
        Look.RAISED: properties.get(_SCRIPT) == 1,
    }
    return [look for look, has in looks.items() if has]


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
