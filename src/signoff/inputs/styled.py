"""Text that remembers how it looks, on its way through a converter.

Converters pass text through libraries that know nothing of hidden or raised words. So a look is
written into the text itself, as a pair of Unicode noncharacters around the words. `as_document`
then turns each pair into what a worker reads, and into a region.
"""

import re
from collections.abc import Iterable, Sequence
from enum import Enum
from typing import Literal

from signoff.core.contract import Region, UnreadPart
from signoff.inputs.document import Document


class Look(Enum):
    """Each value is an opening and a closing character. Earlier looks go around later ones."""

    HEADER = "\ufdd0\ufdd1"
    FOOTER = "\ufdd2\ufdd3"
    HIDDEN = "\ufdd4\ufdd5"
    OCR = "\ufdd6\ufdd7"
    STRUCK = "\ufdd8\ufdd9"
    RAISED = "\ufdda\ufddb"


_REGIONS: dict[str, Literal["header", "footer", "hidden", "ocr"]] = {
    Look.HEADER.value[0]: "header",
    Look.FOOTER.value[0]: "footer",
    Look.HIDDEN.value[0]: "hidden",
    Look.OCR.value[0]: "ocr",
}
_WRITTEN = {Look.HIDDEN.value[0]: ("[hidden: ", "]"), Look.STRUCK.value[0]: ("~~", "~~")}
_OPENERS = {look.value[1]: look.value[0] for look in Look}
_MARKS = re.compile("([\ufdd0-\ufddb])")
_RAISED = re.compile("{0}([^{1}\n]*){1}".format(*Look.RAISED.value))
_SUPERSCRIPTS = str.maketrans("0123456789+-\u2212()", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁽⁾")
_ROMAN = dict(
    zip(
        (1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1),
        ("m", "cm", "d", "cd", "c", "xc", "l", "xl", "x", "ix", "v", "iv", "i"),
        strict=True,
    )
)

# Symbol fonts draw these in place of Latin letters.
_SYMBOLS = {
    "wingdings": dict(zip("opqr\xa8x\xfd\xfe\xfb\xfc\xa1\xa4l", "☐☐☐☐☐☒☒☑✗✓○◉●", strict=True)),
    "wingdings 2": dict(zip("\xa3*QSTROP", "☐☐☒☒☒☑✗✓", strict=True)),
    "symbol": dict(
        zip(
            "abcdefghiklmnpqrstuwxyzDFGLPQSW\xa3\xb3\xb1\xb4\xb8\xb9\xbb\xb0\xb7\xa5\xae\xd6\xa0",
            "αβχδεφγηικλμνπθρστυωξψζΔΦΓΛΠΘΣΩ≤≥±\xd7÷≠≈°•∞→√€",
            strict=True,
        )
    )
    | {same: same for same in " 0123456789+-=<>%.,()/"},
}


def styled(text: str, *looks: Look) -> str:
    """Give text these looks. Each line is marked apart, so a part of a long text still shows it."""
    for look in reversed(Look) if looks else ():
        if look in looks:
            start, end = look.value[0], look.value[1]
            lines = text.replace(start, "").replace(end, "").split("\n")
            text = "\n".join(start + line + end if line.strip() else line for line in lines)
    return text


def plain(text: str) -> str:
    return _MARKS.sub("", text)


def margin(text: str, look: Look) -> str:
    """A running header or footer, with a label on each paragraph."""
    lines = (" ".join(line.split()) for line in text.split("\n\n"))
    return styled("\n".join(f"{look.name.title()}: {line}" for line in lines if line), look)


def comment(text: str, on: str = "") -> str:
    words = " ".join(text.split())
    return f"Comment{on and f' on {on}'}: {words}" if words else ""


def tick(checked: bool) -> str:
    return "☒" if checked else "☐"


def numeral(number: int, style: str) -> str:
    """A list's number in a style such as "decimal", "lower_alpha" or "upper_roman"."""
    text = str(number).zfill(2 if style == "two_digits" else 0)
    if style.endswith("alpha") and 0 < number < 1000:
        text = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    elif style.endswith("roman") and 0 < number < 4000:
        text = ""
        for value, letters in _ROMAN.items():
            count, number = divmod(number, value)
            text += letters * count
    return text.upper() if style.startswith("upper") else text


def in_font(text: str, font: str) -> str:
    """The characters that a font draws. Office keeps those of a symbol font at U+F000 and up."""
    if not (symbols := _SYMBOLS.get(font.lower())):
        return text
    codes = (chr(ord(c) - 0xF000) if "\uf020" <= c <= "\uf0ff" else c for c in text)
    return "".join(symbols.get(code, c) for code, c in zip(codes, text, strict=True))


def table_row(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cell.strip().replace("\n", " ") for cell in cells) + " |"


def table(rows: Sequence[Sequence[str]]) -> str:
    if not any(cell.strip() for row in rows for cell in row):
        return ""
    return "\n".join(map(table_row, [rows[0], ["---"] * len(rows[0]), *rows[1:]]))


def paragraphs(texts: Iterable[str], gap: str = "\n\n") -> str:
    return gap.join(text for text in texts if text.strip())


def as_document(text: str, unread: Iterable[UnreadPart] = ()) -> Document:
    if not _MARKS.search(text):
        return Document(text, unread=list(unread))
    for look in Look:
        start, end = look.value[0], look.value[1]
        text = re.sub(f"{end}([^\\S\n]*){start}", r"\1", text)
    text = _RAISED.sub(lambda match: _raised(match[1]), text)
    pieces: list[str] = []
    regions: list[Region] = []
    length, opened = 0, dict[str, int]()
    for piece in _MARKS.split(text):
        if opener := _OPENERS.get(piece):
            if opener not in opened:
                continue
            piece, since = _WRITTEN.get(opener, ("", ""))[1], opened.pop(opener)
            if opener in _REGIONS:
                regions.append(Region(since, length + len(piece), _REGIONS[opener]))
        elif _MARKS.fullmatch(piece):
            opened.setdefault(piece, length)
            piece = _WRITTEN.get(piece, ("", ""))[0]
        pieces.append(piece)
        length += len(piece)
    return Document("".join(pieces), regions=sorted(regions), unread=list(unread))


def _raised(text: str) -> str:
    """Write digits as superscripts, so that ten squared does not read as 102."""
    return text.translate(_SUPERSCRIPTS) if re.search(r"\d|^[-+\u2212]$", text) else text
