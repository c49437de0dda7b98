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
from signoff.inputs.superscripts import lowered, raised


class Look(Enum):
    """Each value is an opening and a closing character. Earlier looks go around later ones."""

    HEADER = "\ufdd0\ufdd1"
    FOOTER = "\ufdd2\ufdd3"
    HIDDEN = "\ufdd4\ufdd5"
    OCR = "\ufdd6\ufdd7"
    STRUCK = "\ufdd8\ufdd9"
    RAISED = "\ufdda\ufddb"
    LOWERED = "\ufddc\ufddd"


TICKED, UNTICKED = "☒", "☐"

TINY = 1.5
"""Text of this many points or fewer is as good as hidden."""


_REGIONS: dict[str, Literal["header", "footer", "hidden", "ocr"]] = {
    Look.HEADER.value[0]: "header",
    Look.FOOTER.value[0]: "footer",
    Look.HIDDEN.value[0]: "hidden",
    Look.OCR.value[0]: "ocr",
}
_WRITTEN = {Look.HIDDEN.value[0]: ("[hidden: ", "]"), Look.STRUCK.value[0]: ("~~", "~~")}
_OPENERS = {look.value[1]: look.value[0] for look in Look}
_MARKS = re.compile("([\ufdd0-\ufddd])")
_RAISED, _LOWERED = (
    re.compile("{0}([^{1}\n]*){1}".format(*look.value)) for look in (Look.RAISED, Look.LOWERED)
)
_ROMAN = dict(
    zip(
        (1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1),
        ("m", "cm", "d", "cd", "c", "xc", "l", "xl", "x", "ix", "v", "iv", "i"),
        strict=True,
    )
)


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
    return TICKED if checked else UNTICKED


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
    text = _RAISED.sub(_raised, _LOWERED.sub(lambda match: lowered(match[1]), text))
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


def _raised(match: re.Match[str]) -> str:
    before = match.string[max(match.start() - len(Look), 0) : match.start()]
    return raised(match[1], after=plain(before)[-1:])
