"""The words of a PDF page, each with its position and style.

A call to PDFium for every character would take most of the time. So a plain word is measured at its
two ends, and only a word with a digit, a symbol or a change of style is looked at closely.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from ctypes import addressof, byref, c_double, create_string_buffer
from functools import cache
from itertools import groupby
from math import atan2, cos, degrees, hypot, inf, radians, sin
from typing import NamedTuple

from pypdfium2 import raw

from signoff.inputs.layout import Rect, Word, around
from signoff.inputs.pdf_drawing import Drawing, unchecked
from signoff.inputs.symbols import SYMBOL_FONTS, unshifted

# PDFium marks a hyphen at the end of a line as U+FFFE, and leaves out the line break.
# A plain word has no digit. A single letter is not plain, since in Wingdings it is a symbol.
_WORD = re.compile(
    r"""
    (?P<plain> (?: [("“\[]* [A-Za-z] [A-Za-z'\u2019/.-]*+ [.,;:)"”\]]*+ (?<=\S\S)
                 | [aAI] | [_-]++ ) (?= [ \r] ))
    | [^ \r\n\t\xa0\0\ufffe]+ \ufffe? | \ufffe
    """,
    re.VERBOSE,
)
_NO_LETTER = re.compile("[\x01-\x08\x0b\x0c\x0e-\x1f\x80-\x9f\ue000-\uf8ff\ufffd]")
_TYPOGRAPHY = str.maketrans(
    {"\ufffe": "-", "\xad": "-", "\u037e": ";"}
    | {"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"}
)

# This is twice as fast as calling the class.
_new, _USUAL = tuple.__new__, tuple(Word._field_defaults.values())
_measure = unchecked(raw.FPDFText_GetLooseCharBox)
_is_unmapped = unchecked(raw.FPDFText_HasUnicodeMapError)
_object_of = unchecked(raw.FPDFText_GetTextObject)


class _Style(NamedTuple):
    angle: int
    """The direction of writing, in degrees to the left."""
    baseline: float
    size: float
    unpainted: bool
    unmapped: bool
    struck: bool


class PageWords:
    """Words by their direction of writing, since each direction is laid out on its own."""

    def __init__(self, drawing: Drawing, strikes: list[Rect]) -> None:
        self.painted: dict[int, list[Word]] = defaultdict(list)
        self.unpainted: dict[int, list[Word]] = defaultdict(list)
        self.unmapped: dict[int, list[Word]] = defaultdict(list)
        """Glyphs that the font does not name, by the address of their text object."""
        self._drawing, self._strikes = drawing, strikes
        self._textpage = drawing.page.get_textpage()
        self._raw = self._textpage.raw
        self._rules = defaultdict(list)
        for rule in [*drawing.rules, *strikes]:
            self._rules[round((rule.top + rule.bottom) / 2)].append(rule)
        self._is_strike = cache(self._ends_at_words)
        self._read(self._characters())
        self._textpage.close()

    def _characters(self) -> str:
        """One for each of PDFium's indices. Its own string leaves some out, or doubles them."""
        count = self._textpage.count_chars()
        text: str = self._textpage.get_text_range(errors="replace")
        if len(text) == count and len(text.encode("utf-16-le")) == 2 * count:
            return text
        codes = (raw.FPDFText_GetUnicode(self._raw, at) for at in range(count))
        return "".join(
            "\ufffe" if code == 2 and raw.FPDFText_IsHyphen(self._raw, at) else chr(code)
            for at, code in enumerate(min(code, 0x10FFFF) for code in codes)
        )

    def _read(self, text: str) -> None:
        page, first, last = self._raw, raw.FS_RECTF(), raw.FS_RECTF()
        into_first, into_last = byref(first), byref(last)
        x, upright = self._drawing.origin[0], self.painted[0]
        bottom, baseline, size = -inf, 0.0, 0.0
        is_plain = False
        for match in _WORD.finditer(text):
            start, end = match.span()
            _measure(page, start, into_first)
            _measure(page, end - 1, into_last)
            if abs(first.bottom - bottom) > 0.1 * size:
                bottom, style = first.bottom, self._style(start)
                baseline, size = style.baseline, style.size
                is_plain = not (style.angle or self._drawing.unpainted or self._across(style))
            word, left, right = match[0], first.left - x, last.right - x
            if (
                is_plain
                and match.lastgroup == "plain"
                and abs(last.bottom - bottom) <= 0.1 * size
                and 0.15 * size < (right - left) / (end - start) < 0.9 * size
                and not _is_unmapped(page, start)
            ):
                upright.append(_new(Word, (word, left, right, baseline, size, *_USUAL)))
            else:
                self._spell(word, start)

    def _spell(self, word: str, start: int) -> None:
        last = None
        for style, at, text, rect in self._pieces(word, start):
            before = "" if last and last.grown(0.4 * style.size).meets(rect) else " "
            piece, last = self._word(text, rect, style, before), rect
            if style.unmapped and not style.unpainted:
                self.unmapped[self._object(at)].append(piece)
            else:
                (self.unpainted if style.unpainted else self.painted)[style.angle].append(piece)

    def _pieces(self, word: str, start: int) -> Iterator[tuple[_Style, int, str, Rect]]:
        """Split a word where its style changes. The letters of one text object share theirs."""
        for _, group in groupby(range(start, start + len(word)), self._object):
            indices = list(group)
            style, family = self._style(indices[0]), self._symbol_family(indices[0])
            text = word[indices[0] - start : indices[-1] + 1 - start]
            rect = self._rect(indices[0], indices[-1])
            if not style.angle and rect.width < 1.5 * style.size < 0.6 * rect.height and text[2:]:
                # Upright letters that stand one below the other, as in much Japanese.
                style = style._replace(angle=270, baseline=-round(rect.left + 0.2 * style.size))
            is_spread = text[1:] and rect.width > 0.65 * style.size * len(text)
            is_odd = family or style.unmapped or _NO_LETTER.search(text) or self._across(style)
            if is_spread or is_odd:
                letters = [self._letter(word[at - start], at, style, family) for at in indices]
                yield from ((own, indices[0], text, rect) for own, text, rect in _runs(letters))
            else:
                yield style, indices[0], text, rect

    def _rect(self, first: int, last: int | None = None) -> Rect:
        raw.FPDFText_GetLooseCharBox(self._raw, first, a := raw.FS_RECTF())
        raw.FPDFText_GetLooseCharBox(self._raw, last or first, b := raw.FS_RECTF())
        x, y = self._drawing.origin
        left, right = min(a.left, b.left), max(a.right, b.right)
        return Rect(left - x, y - max(a.top, b.top), right - x, y - min(a.bottom, b.bottom))

    def _letter(
        self, letter: str, at: int, style: _Style, family: str | None
    ) -> tuple[_Style, str, Rect]:
        rect, symbol = self._rect(at), _symbol(letter, family)
        unmapped = _is_unmapped(self._raw, at) == 1 or _NO_LETTER.match(letter)
        middle = (rect.left + rect.right) / 2
        struck = any(one.left <= middle <= one.right for one in self._across(style))
        own = style._replace(unmapped=bool(unmapped and not symbol), struck=struck)
        return own, symbol or letter, rect

    def _style(self, at: int) -> _Style:
        raw.FPDFText_GetMatrix(self._raw, at, matrix := raw.FS_MATRIX())
        raw.FPDFText_GetCharOrigin(self._raw, at, x := c_double(), y := c_double())
        size = raw.FPDFText_GetFontSize(self._raw, at)
        angle = degrees(atan2(matrix.b * size, matrix.a * size))
        # Text that is a little askew, as in the OCR layer of a scan, counts as straight.
        straight = 90 * round(angle / 90)
        direction = (straight if abs(angle - straight) < 6 else round(angle)) % 360
        left, top = self._drawing.origin
        unpainted = self._drawing.unpainted
        return _Style(
            direction,
            round(_turned(x.value - left, top - y.value, direction)[1], 1),
            self._size(at, abs(size) * hypot(matrix.c, matrix.d)),
            bool(unpainted) and self._object(at) in unpainted,
            _is_unmapped(self._raw, at) == 1,
            struck=False,
        )

    def _size(self, at: int, stated: float) -> float:
        """A Type 3 font has a scale of its own, so its stated size may be far off."""
        if not 3 < stated < 50:
            raw.FPDFText_GetLooseCharBox(self._raw, at, box := raw.FS_RECTF())
            seen = max(box.top - box.bottom, box.right - box.left)
            if seen and not 0.3 < stated / seen < 3:
                return float(round(seen))
        return max(round(stated, 1), 0.1)

    def _object(self, at: int) -> int:
        one = _object_of(self._raw, at)
        return addressof(one.contents) if one else 0

    def _symbol_family(self, at: int) -> str | None:
        name = create_string_buffer(128)
        raw.FPDFText_GetFontInfo(self._raw, at, name, len(name), None)
        return _family(name.value)

    def _across(self, style: _Style) -> list[Rect]:
        """The lines that strike through text at this height."""
        if style.angle or not self._rules:
            return []
        low, high = style.baseline - 0.15 * style.size, style.baseline - 0.5 * style.size
        return [
            rule
            for level in range(round(high), round(low) + 1)
            for rule in self._rules.get(level, ())
            if high <= (rule.top + rule.bottom) / 2 <= low and self._is_strike(rule, style.size)
        ]

    def _ends_at_words(self, rule: Rect, size: float) -> bool:
        """A grid line or a chart's axis may cross text too, but it runs on past it."""
        x, y = self._drawing.origin
        find, level = raw.FPDFText_GetCharIndexAtPos, y - rule.top
        return rule in self._strikes or all(
            find(self._raw, x + end, level, 2 * size, 1) >= 0 for end in (rule.left, rule.right)
        )

    def _word(self, text: str, rect: Rect, style: _Style, before: str) -> Word:
        # PDFium gives an emoji or a rare Chinese character as its two halves.
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        text = text.translate(_TYPOGRAPHY)
        if not style.angle:
            left, right, turned = rect.left, rect.right, None
        else:
            (left, _, right, _), turned = levelled(rect, style.angle), rect
        return Word(
            text, left, right, style.baseline, style.size, before, style.struck, turned=turned
        )


def _runs(letters: list[tuple[_Style, str, Rect]]) -> Iterator[tuple[_Style, str, Rect]]:
    """PDFium puts no space between letters that character spacing moves to different columns."""
    style, text, rect = letters[0]
    for own, letter, box in letters[1:]:
        if own == style and rect.grown(0.5 * style.size).meets(box):
            text, rect = text + letter, around((rect, box))
        else:
            yield style, text, rect
            style, text, rect = own, letter, box
    yield style, text, rect


@cache
def _family(font: bytes) -> str | None:
    name = re.sub(r"[\W_]", "", font.decode("latin-1").lower())
    return next((family for family in SYMBOL_FONTS if family in name), None)


def _symbol(letter: str, family: str | None) -> str | None:
    """What a symbol font shows for a letter. A 4 in Zapf Dingbats is a tick, and no digit."""
    code = unshifted(letter)
    if not family or code > "\xff" or (family == "symbol" and code == letter):
        return None
    return SYMBOL_FONTS[family].get(code, None if family == "symbol" else "•")


def levelled(rect: Rect, angle: int) -> Rect:
    """Where a rectangle lands once the page is turned so that text at `angle` is level."""
    corners = (_turned(x, y, angle) for x in rect[::2] for y in rect[1::2])
    return around(Rect(x, y, x, y) for x, y in corners)


def _turned(x: float, y: float, angle: int) -> tuple[float, float]:
    if not angle:
        return x, y
    across, up = cos(radians(angle)), sin(radians(angle))
    return x * across - y * up, x * up + y * across
