"""Word 97 to 2003 documents.

anydoc reads only the body, and takes hidden and deleted text for live text. So the text is read
here, with its looks, ticks and other stories, and put back as the body of a copy of the file. The
copy keeps each paragraph's end where it was, since headings and tables hang on that position.
"""

from collections import defaultdict
from functools import partial
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from signoff.inputs.embedded import Embedded
from signoff.inputs.office.blocks import BREAK, entry_label, read_stories, verbatim, with_margins
from signoff.inputs.office.doc_file import Character, Properties, WordFile
from signoff.inputs.office.numbering import Numbering
from signoff.inputs.styled import TINY, Look, styled
from signoff.inputs.symbols import in_font

# Properties of characters and paragraphs.
_LIST, _DEPTH = 0x460B, 0x260A
_DELETED, _IS_FORM, _STRUCK, _HIDDEN = 0x800, 0x806, 0x837, 0x83C
_IS_OBJECT, _SCRIPT, _STRUCK_TWICE = 0x80A, 0x2A48, 0x2A53
_SIZE, _FONT, _DATA, _SYMBOL = 0x4A43, 0x4A4F, 0x6A03, 0x6A09

_INLINE, _FLOATING = "\x01", "\x08"
_ENDS = "\r\x07\x0c"
_FIELD, _RESULT, _FIELD_END = "\x13", "\x14", "\x15"
_SHOWN = {"\x1e": "\u2011", "\x0e": "\x0b", "\t": " ", "\x0b": "\x0b"}


def read_text(path: Path, data: bytes, embedded: Embedded) -> str:
    file = WordFile(path, data)
    copy, kinds = _Copy(file, embedded), []
    for kind, span in file.stories():
        if kind:
            kinds.append(kind)
            copy.add(f"{BREAK}\r")
        copy.add_story(span, with_pictures=kind not in ("header", "footer"))
    return with_margins(read_stories(copy.save(), "doc"), kinds)


class _Copy:
    """The file with new text, which is added to its main stream piece by piece."""

    def __init__(self, file: WordFile, embedded: Embedded) -> None:
        self._file, self._embedded, self._marks = file, embedded, file.note_marks()
        self._main = bytearray(file.main + bytes(len(file.main) % 2))
        self._lists = dict(enumerate(file.lists(), 1))
        self._counts = defaultdict[int, Numbering](Numbering)
        self._pieces: list[tuple[int, int]] = []
        self._pending: list[tuple[str, tuple[Look, ...]]] = []

    def add(self, text: str, *looks: Look) -> None:
        if text:
            self._pending.append((text, looks))

    def add_story(self, span: range, *, with_pictures: bool) -> None:
        self._flush()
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

    def _add_character(self, character: Character, properties: Properties) -> None:
        text, font = character.text, properties.get(_FONT)
        if text in _ENDS:
            if text == "\r" or (text == "\x07" and self._pending):
                self._pending.insert(0, (self._label(properties), ()))
            self._flush()
            self._pieces.append((character.pointer, 1))
            return
        if _SYMBOL in properties:
            code, font = divmod(properties[_SYMBOL], 0x10000)
            text = chr(code)
        if font is not None and font < len(self._file.fonts):
            text = in_font(text, self._file.fonts[font])
        text = _SHOWN.get(text, "") if text < " " else text
        self.add(text, *_looks(properties))

    def _label(self, properties: Properties) -> str:
        if not (entries := self._lists.get(properties.get(_LIST, 0))):
            return ""
        depth, counts = min(properties.get(_DEPTH, 0), 8), self._counts[entries.definition]
        label = counts.next(entries.levels, depth, entries.starts.pop(depth, None))
        return entry_label(label, depth)

    def _flush(self) -> None:
        runs = groupby(self._pending, key=itemgetter(1))
        texts = (styled("".join(text for text, _ in run), *looks) for looks, run in runs)
        if text := "".join(texts).encode("utf-16-le", "surrogatepass"):
            self._pieces.append((len(self._main), len(text) // 2))
            self._main += text
        self._pending.clear()

    def save(self) -> bytes:
        self._flush()
        return self._file.with_body(self._main, self._pieces)


def _looks(properties: Properties) -> list[Look]:
    looks = {
        Look.HIDDEN: properties.get(_HIDDEN) or properties.get(_SIZE, 20) <= 2 * TINY,
        Look.STRUCK: properties.get(_STRUCK) or properties.get(_STRUCK_TWICE),
        Look.RAISED: properties.get(_SCRIPT) == 1,
        Look.LOWERED: properties.get(_SCRIPT) == 2,
    }
    return [look for look, has in looks.items() if has]
