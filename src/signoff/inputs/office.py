"""Word and PowerPoint files, through markitdown.

Its converters are called directly, so no plugin is loaded, no type guessed and no URL fetched.
"""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from secrets import token_hex
from typing import Any
from xml.etree import ElementTree
from zipfile import ZipFile

from markitdown import ArchiveLimits, StreamInfo
from markitdown.converters import DocxConverter, PptxConverter

from signoff.inputs import limits
from signoff.inputs.converted import STAMP, Converted, joined
from signoff.inputs.markup import PLAIN, tidied

_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_MARGINS = re.compile(r"word/(header|footer|comments)\d*\.xml")
_SLIDE = re.compile(r"^<!-- Slide number: (\d+) -->$", re.MULTILINE)


def convert_docx(path: Path, data: bytes) -> Converted:
    most = limits.MAX_UNPACKED_BYTES
    caps = ArchiveLimits(max_member_bytes=most, max_total_bytes=4 * most, ratio_grace_bytes=most)
    converter = DocxConverter()  # type: ignore[no-untyped-call]
    body = converter.convert(io.BytesIO(data), StreamInfo(), archive_limits=caps, **PLAIN).markdown
    if not (text := tidied(body)):
        return Converted("")
    with ZipFile(io.BytesIO(data)) as package:
        scanned = len(text) <= STAMP and any("media/" in name for name in package.namelist())
        text = "\n\n".join([text, *dict.fromkeys(_margins(package))])
    return Converted(text, unread="it has pictures, and little text." if scanned else None)


def _margins(package: ZipFile) -> Iterator[str]:
    """Headers, footers and comments, which the converter leaves out."""
    for part in filter(None, map(_MARGINS.fullmatch, sorted(package.namelist()))):
        for paragraph in ElementTree.fromstring(package.read(part[0])).iter(f"{_W}p"):
            runs = (one for one in paragraph.iter() if one.tag in (f"{_W}t", f"{_W}tab"))
            if words := "".join(run.text or " " for run in runs).strip():
                yield f"{part[1].removesuffix('s').title()}: {words}"


class _Slides(PptxConverter):
    """Marks each picture, which would else be written as a made-up file name."""

    picture = token_hex()

    def _convert_picture_to_markdown(self, shape: Any, **options: Any) -> str:
        return self.picture


def convert_pptx(path: Path, data: bytes) -> Converted:
    converter = _Slides()  # type: ignore[no-untyped-call]
    _, *pieces = _SLIDE.split(converter.convert(io.BytesIO(data), StreamInfo(), **PLAIN).markdown)
    texts: dict[str, str] = {}
    pictures = []
    for number, marked in zip(pieces[::2], pieces[1::2], strict=True):
        text = marked.replace(_Slides.picture, "").replace("\v", "\n")
        # A slide may itself spell out the converter's mark, and so repeat a number.
        texts[number] = texts.get(number, "") + text
        if _Slides.picture in marked and not text.strip():
            pictures.append(number)
    return joined("slide", texts, pictures)
