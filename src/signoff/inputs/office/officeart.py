"""OfficeArt ([MS-ODRAW]): the shapes and pictures of DOC, XLS and PPT files."""

from collections.abc import Iterator
from struct import iter_unpack, unpack_from
from typing import NamedTuple

from signoff.inputs.embedded import Embedded, Size
from signoff.inputs.styled import paragraphs

GROUP, SHAPE, SHAPE_ID, CHILD_ANCHOR, ANCHOR = 0xF003, 0xF004, 0xF00A, 0xF00F, 0xF010

_STORED_PICTURE, _OPTIONS = 0xF007, (0xF00B, 0xF122)
_BITMAPS = (0xF01D, 0xF01E, 0xF029, 0xF02A)  # JPEG, PNG, TIFF, and JPEG in CMYK
_WORD_ART, _PICTURE, _FILL_PICTURE = 0xC0, 0x104, 0x186


class Record(NamedTuple):
    """PowerPoint's own records have this form too."""

    kind: int
    instance: int
    is_container: bool
    body: bytes

    def children(self, *kinds: int) -> list["Record"]:
        found = records(self.body) if self.is_container else ()
        return [one for one in found if not kinds or one.kind in kinds]

    def find(self, kind: int) -> Iterator["Record"]:
        """The records of this kind, at any depth."""
        for child in self.children():
            yield from [child] if child.kind == kind else child.find(kind)

    def atom(self, kind: int) -> bytes:
        """The body of the first record of this kind."""
        return next((one.body for one in self.find(kind)), b"")


def records(data: bytes, at: int = 0) -> Iterator[Record]:
    while at + 8 <= len(data):
        head, kind, size = unpack_from("<HHI", data, at)
        yield Record(kind, head >> 4, head & 15 == 15, data[at + 8 : at + 8 + size])
        at += 8 + size


def container(data: bytes) -> Record:
    return Record(0, 0, True, data)


def options(shape: Record) -> dict[int, int | bytes]:
    """A shape's properties. The long ones follow the list of all."""
    found: dict[int, int | bytes] = {}
    for table in shape.children(*_OPTIONS):
        at = 6 * table.instance
        for code, value in iter_unpack("<HI", table.body[:at]):
            size = value if code & 0x8000 else 0
            found[code & 0x3FFF] = table.body[at : at + size] if size else value
            at += size
    return found


class Pictures:
    """A file's store of pictures. Their data may be in a stream of its own."""

    def __init__(self, store: Record, stream: bytes = b"") -> None:
        self._entries, self._stream = list(store.find(_STORED_PICTURE)), stream

    def read(self, shape: Record, size: Size | None, embedded: Embedded) -> str:
        """The words in a shape's picture or WordArt."""
        found = options(shape)
        art = found.get(_WORD_ART)
        texts = [art.decode("utf-16-le", "replace").rstrip("\0")] if isinstance(art, bytes) else []
        if isinstance(number := found.get(_PICTURE) or found.get(_FILL_PICTURE), int) and number:
            texts.append(embedded.picture(self.data(number), size))
        return paragraphs(texts)

    def data(self, number: int) -> bytes | None:
        """The picture with this number, from 1."""
        if number > len(self._entries):
            return None
        entry = self._entries[number - 1].body
        offset, name_length = unpack_from("<28xIxB", entry)
        inside = entry[36 + name_length :]
        if not (
            picture := next(records(inside) if inside else records(self._stream, offset), None)
        ):
            return None
        # One or two ids of 16 bytes come first, and a tag.
        start = 17 + 16 * (picture.instance & 1) if picture.kind in _BITMAPS else 0
        return picture.body[start:]
