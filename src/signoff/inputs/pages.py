"""The pages of a PDF or a scan as pictures, and where each word is on them.

Each function takes the file's name and bytes, and is for `run_converter`. So the picture libraries
are imported only in the converter's process.
"""

import io
import re
from difflib import SequenceMatcher
from pathlib import Path
from typing import TYPE_CHECKING

from signoff.inputs.document import Box, Document
from signoff.inputs.documents import SCANS
from signoff.inputs.text import FileError

if TYPE_CHECKING:
    from PIL.Image import Image

LONGER_SIDE = 2000
"""Of a page's picture, in pixels."""

Size = tuple[float, float]


def has_pages(name: str) -> bool:
    return name.lower().endswith((".pdf", *SCANS))


def sizes(path: Path, data: bytes) -> list[Size]:
    """The width and height of each page, in any unit."""
    from signoff.inputs import ocr, pdf

    if not _is_pdf(path):
        return ocr.page_sizes(data)
    with pdf.opened(path, data) as document:
        return [document.get_page_size(index) for index in range(len(document))]


def picture(path: Path, data: bytes, number: int) -> bytes:
    """One page as a PNG file."""
    from signoff.inputs import pdf

    if _is_pdf(path):
        with pdf.opened(path, data) as document:
            document.init_forms()
            page = document[number - 1]
            image = page.render(scale=LONGER_SIDE / max(page.get_size())).to_pil().copy()
    else:
        image = _scanned(path, data, number)
        image.thumbnail((LONGER_SIDE, LONGER_SIDE))
    image.save(file := io.BytesIO(), "PNG", compress_level=1)
    return file.getvalue()


def words(path: Path, data: bytes, number: int, text: str) -> list[Box]:
    """Where the words of `text`, which a run read on this page, are: in shares of its size."""
    from signoff.inputs import ocr, pdf

    if _is_pdf(path):
        with pdf.opened(path, data) as document:
            document.init_forms()
            width, height = document.get_page_size(number - 1)
            read = pdf.page_with_boxes(document, data, number)
    else:
        image = _scanned(path, data, number)
        width, height = (side / image.info["zoom"] for side in image.size)
        read = ocr.read_page(image, "")
    return [
        Box(start, end, left / width, top / height, right / width, bottom / height)
        for start, end, left, top, right, bottom in _moved_to(text, read)
    ]


def _moved_to(text: str, read: Document) -> list[Box]:
    """An older converter may have read the page otherwise. Only words that both have get a box."""
    if text.rstrip() == read.text.rstrip():
        return read.boxes
    wanted = [*re.finditer(r"\S+", text)]
    there = [read.text[box.start : box.end] for box in read.boxes]
    matcher = SequenceMatcher(None, [one[0] for one in wanted], there, autojunk=False)
    return [
        box._replace(start=word.start(), end=word.end())
        for ours, theirs, count in matcher.get_matching_blocks()
        for word, box in zip(wanted[ours : ours + count], read.boxes[theirs:], strict=False)
    ]


def _is_pdf(path: Path) -> bool:
    return path.suffix.lower() == ".pdf"


def _scanned(path: Path, data: bytes, number: int) -> "Image":
    """The page as OCR sees it, which is what its boxes are measured on."""
    from signoff.inputs import ocr

    image, _ = next(ocr.pages(data, skip=number - 1), (None, 0))
    if image is None:
        raise FileError(path, f"its page {number} is damaged.")
    return image
