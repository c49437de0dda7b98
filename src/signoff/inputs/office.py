"""Word and PowerPoint files, through markitdown and the libraries that it brings.

The converters are called directly, so no plugin is loaded, no type guessed and no URL fetched.
"""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from secrets import token_hex
from typing import Any
from xml.etree import ElementTree
from zipfile import ZipFile

import mammoth  # type: ignore[import-untyped]
from markitdown import ArchiveLimits, StreamInfo
from markitdown.converter_utils.docx.pre_process import pre_process_docx
from markitdown.converters import PptxConverter
from pptx import Presentation

from signoff.core.contract import UnreadPart
from signoff.inputs import limits
from signoff.inputs.converter import MAX_SCAN_TEXT
from signoff.inputs.document import Document, join
from signoff.inputs.markup import raised, words_of

_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_PIECES = {f"{_W}t": "", f"{_W}tab": " ", f"{_W}br": " ", f"{_W}noBreakHyphen": "\u2011"}
_MARGINS = re.compile(r"word/(header|footer|comments)\d*\.xml")
_NOTES = re.compile(r'(?=<ol><li id="(?:foot|end)note-)')
_SLIDE = re.compile(r"^<!-- Slide number: (\d+) -->$", re.MULTILINE)


def convert_docx(path: Path, data: bytes) -> Document:
    most = limits.MAX_UNPACKED_BYTES
    caps = ArchiveLimits(max_member_bytes=most, max_total_bytes=4 * most, ratio_grace_bytes=most)
    html = mammoth.convert_to_html(
        pre_process_docx(io.BytesIO(data), archive_limits=caps),
        include_embedded_style_map=False,
        convert_image=lambda _: [],
    ).value
    body, *notes = _NOTES.split(html, maxsplit=1)
    # mammoth counts each list from 1, so clause 7 would read as clause 1.
    body = body.replace("<ol>", "<ul>").replace("</ol>", "</ul>")
    if not (text := words_of("".join([body, *notes]))):
        return Document("")
    with ZipFile(io.BytesIO(data)) as package:
        scanned = len(text) <= MAX_SCAN_TEXT and any(
            "media/" in name for name in package.namelist()
        )
        text = "\n\n".join([text, *dict.fromkeys(_margins(package))])
    pictures = UnreadPart(where="", reason="it has pictures, and little text.")
    return Document(text, unread=[pictures] if scanned else [])


def _margins(package: ZipFile) -> Iterator[str]:
    """Headers, footers and comments, which the converter leaves out."""
    for part in filter(None, map(_MARGINS.fullmatch, sorted(package.namelist()))):
        for paragraph in ElementTree.fromstring(package.read(part[0])).iter(f"{_W}p"):
            runs = (one for one in paragraph.iter() if one.tag in _PIECES)
            if words := "".join(run.text or _PIECES[run.tag] for run in runs).strip():
                yield f"{part[1].removesuffix('s').title()}: {words}"


class _Slides(PptxConverter):
    """Writes a marker for each picture, where markitdown would invent a file name."""

    picture = token_hex()

    def _convert_picture_to_markdown(self, shape: Any, **options: Any) -> str:
        return self.picture


def convert_pptx(path: Path, data: bytes) -> Document:
    converter = _Slides()  # type: ignore[no-untyped-call]
    deck = Presentation(io.BytesIO(data))
    plain = {"escape_asterisks": False, "escape_underscores": False}
    _, *pieces = _SLIDE.split(converter.convert(_marked(deck), StreamInfo(), **plain).markdown)
    texts: dict[str, str] = {}
    pictures = []
    for number, marked in zip(pieces[::2], pieces[1::2], strict=True):
        text = marked.replace(_Slides.picture, "").replace("\v", "\n")
        # A slide may itself spell out the converter's mark, and so repeat a number.
        texts[number] = texts.get(number, "") + text
        if _Slides.picture in marked and not text.strip():
            pictures.append(number)
    for place, slide in enumerate(deck.slides, 1):
        texts[str(place)] += "".join(f"\n{note}" for note in _loose_notes(slide))
    why = "scanned or drawn, with little or no text."
    unread = {number: [UnreadPart(where=f"slide {number}", reason=why)] for number in pictures}
    return join(
        (f"slide {number}", Document(text.strip(), unread=unread.get(number, [])))
        for number, text in texts.items()
    )


def _loose_notes(slide: Any) -> list[str]:
    """Text boxes on its notes page. The converter reads only the page's placeholder."""
    shapes = slide.notes_slide.shapes if slide.has_notes_slide else ()
    return [one.text_frame.text for one in shapes if one.has_text_frame and not one.is_placeholder]


def _marked(deck: Any) -> io.BytesIO:
    """Write superscripts and strikethrough into the text, since markitdown ignores formatting."""
    for slide in deck.slides:
        for run in slide.element.xpath(".//a:r[a:rPr[@baseline > 0]]"):
            run.text = raised(run.text)
        for run in slide.element.xpath(".//a:r[a:rPr[@strike != 'noStrike']]"):
            run.text = f"~~{run.text}~~"
    deck.save(marked := io.BytesIO())
    marked.seek(0)
    return marked
