"""Reads a PDF: its pages, their running headers and footers, and the files attached to it."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple

import pypdfium2
from pypdfium2 import raw

from signoff.core.contract import Region, UnreadPart
from signoff.inputs import limits
from signoff.inputs.converter import DAMAGED
from signoff.inputs.document import Box, Document, join
from signoff.inputs.layout import Line, Rect, write
from signoff.inputs.pdf_annotations import take_annotations
from signoff.inputs.pdf_drawing import Drawing
from signoff.inputs.pdf_page import Page, Readings, read_page
from signoff.inputs.text import FileError, unix_lines

_ATTACHED = "an attached file. Save it from a PDF viewer, and add it to the run."
_BROKEN_PAGE = "it is damaged. Open the file, and save it again."
_LAYERS = re.compile(rb"/OC(?: \d+ 0 R|\s*<<)")
_TEXT_ENDINGS = (".txt", ".xml", ".csv", ".json", ".md")

_MARGIN = 0.11
"""The share of a page's height in which a running header or footer can be."""
_PAGE_NUMBER = re.compile(
    r"(?i:page|seite|página|pagina) \d+( ?(of|von|de|sur|/) ?\d+)?|[-–—] ?(\d{1,4}|[ivx]+) ?[-–—]"  # noqa: RUF001
)
_NUMBER = re.compile(r"\d{1,9}")


class _Margin(NamedTuple):
    """A line at the top or bottom of a page. It is a header or footer if other pages have it."""

    start: int
    end: int
    kind: Literal["header", "footer"]
    keys: frozenset[str]
    """What it has in common with the same line on other pages."""
    is_page_number: bool


def convert(path: Path, data: bytes, *, boxes: bool = False) -> Document:
    """`boxes` adds the position of each word, which takes time and memory."""
    # PDFium would give the first pages of a download that was cut short, and no error.
    if b"%%EOF" not in data.rstrip(b"\0")[-4096:]:
        raise FileError(path, DAMAGED)
    with opened(path, data) as pdf:
        pdf.init_forms()
        if len(pdf) > limits.MAX_PAGES:
            raise FileError(path, f"over the limit of {limits.MAX_PAGES:,} pages. Split the file.")
        reader = _Reader(pdf, boxes, has_layers=bool(_LAYERS.search(data)))
        pages = [reader.page(number) for number in range(1, len(pdf) + 1)]
        _mark_running_lines(pages)
        parts = [(f"page {number}", page) for number, (page, _) in enumerate(pages, 1)]
        return join([*parts, *_attachments(reader.files)])


def page_with_boxes(pdf: pypdfium2.PdfDocument, data: bytes, number: int) -> Document:
    return _Reader(pdf, True, has_layers=bool(_LAYERS.search(data))).page(number)[0]


def opened(path: Path, data: bytes) -> pypdfium2.PdfDocument:
    try:
        pdf = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise FileError(path, "locked by a password. Save a copy without one.") from None
        raise
    if pdf.get_formtype() == raw.FORMTYPE_XFA_FULL:
        raise FileError(path, "a dynamic form, whose pages hold none of it. Print it to a new PDF.")
    return pdf


class _Reader:
    def __init__(self, pdf: pypdfium2.PdfDocument, boxes: bool, has_layers: bool) -> None:
        self.pdf, self.boxes, self.has_layers = pdf, boxes, has_layers
        self.files = [pdf.get_attachment(index) for index in range(pdf.count_attachments())]
        self.readings: Readings = {}

    def page(self, number: int) -> tuple[Document, list[_Margin]]:
        try:
            return self._page(number)
        except (pypdfium2.PdfiumError, ArithmeticError, ValueError):  # Such as a size of NaN.
            return Document(
                "", unread=[UnreadPart(where=f"page {number}", reason=_BROKEN_PAGE)]
            ), []

    def _page(self, number: int) -> tuple[Document, list[_Margin]]:
        page = self.pdf[number - 1]
        annotations = take_annotations(page)
        self.files += annotations.files
        if annotations.drawn and raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY):
            page.close()
            page = self.pdf[number - 1]
        drawing, rotation = Drawing(page, self.has_layers), page.get_rotation()
        read = read_page(drawing, annotations, self.readings)
        page.close()
        document = _written(read, annotations.comments, self.boxes)
        document.boxes[:] = [_as_shown(box, drawing.bounds, rotation) for box in document.boxes]
        if read.problems:
            document.unread.append(
                UnreadPart(where=f"page {number}", reason=" ".join(read.problems))
            )
        return document, list(_margins(read.lines, number, drawing.bounds))


def _written(page: Page, comments: list[str], boxes: bool) -> Document:
    """Hidden text and comments follow the page, so that they break none of its sentences."""
    parts = [write([*page.lines, *page.sideways], boxes=boxes)]
    if page.hidden:
        text = f"[hidden: {write(page.hidden, boxes=False).text}]"
        parts.append(Document(text, regions=[Region(0, len(text), "hidden")]))
    parts.append(Document("\n".join(dict.fromkeys(comments))))
    return replace(join(("", part) for part in parts), places=[])


def _as_shown(box: Box, page: Rect, rotation: int) -> Box:
    """Turn a box as a viewer turns its page."""
    height, width = page.height, page.width
    for _ in range(rotation // 90):
        box = Box(box.start, box.end, height - box.bottom, box.left, height - box.top, box.right)
        height, width = width, height
    return box


def _margins(lines: list[Line], number: int, page: Rect) -> Iterator[_Margin]:
    """Up to four lines from each edge inwards, if a blank line sets them apart from the rest."""
    texts = ["".join([word.before + word.text for word in line]) for line in lines]
    ends = list(accumulate(map(len, texts), initial=-2))[1:]
    breaks = [at for at, text in enumerate(texts) if at and text.startswith("\n\n")]
    head = max((at for at in breaks if at <= 4 and _in_margin(lines[at - 1], page)), default=0)
    feet = (at for at in breaks if at >= len(lines) - 4 and _in_margin(lines[at], page))
    foot = min(feet, default=len(lines))
    if len(lines) - 1 in breaks and _is_numeral(texts[-1].strip()):
        foot = min(foot, len(lines) - 1)  # It follows the text, where that stops short.
    edges: dict[Literal["header", "footer"], range] = {
        "header": range(min(head, foot)),
        "footer": range(len(lines) - 1, foot - 1, -1),
    }
    for kind, indices in edges.items():
        for at in indices:
            text = texts[at].strip()
            is_number = text == str(number) or bool(_PAGE_NUMBER.fullmatch(text))
            yield _Margin(ends[at] - len(text), ends[at], kind, _keys(text, number), is_number)


def _is_numeral(text: str) -> bool:
    return text.isdecimal() or bool(_PAGE_NUMBER.fullmatch(text))


def _in_margin(line: Line, page: Rect) -> bool:
    rect = line[0].rect
    if rect.height > rect.width and line[0].turned and len(line[0].text) > 3:
        return not _MARGIN < rect.left / page.width < 1 - _MARGIN
    return not _MARGIN < rect.top / page.height < 1 - _MARGIN


def _keys(text: str, page: int) -> frozenset[str]:
    """The line as it is, and with each number in turn taken to count the pages."""
    text = " ".join(text.split())
    counted = (
        f"{text[: found.start()]}\0{int(found[0]) - page}\0{text[found.end() :]}"
        for found in _NUMBER.finditer(text[:300])
    )
    return frozenset([text, *counted])


def _mark_running_lines(pages: list[tuple[Document, list[_Margin]]]) -> None:
    counts = Counter(key for _, lines in pages for key in {k for one in lines for k in one.keys})
    for document, lines in pages:
        for line in lines:
            # A chapter's title heads only a few pages. A sentence that does may be a coincidence.
            few = 2 if len(pages) < 6 else 3
            enough = max(few, len(pages) // 2) if line.end - line.start > 70 else few
            if line.is_page_number or any(counts[key] >= enough for key in line.keys):
                document.regions.append(Region(line.start, line.end, line.kind))
        document.regions.sort()


def _attachments(files: list[pypdfium2.PdfAttachment]) -> Iterator[tuple[str, Document]]:
    """Read those that are plain text, such as the XML of an electronic invoice."""
    names: Counter[str] = Counter()
    for file in files:
        name = " ".join(file.get_name().split())
        if name.endswith(".joboptions"):
            continue  # The settings of the program that made the PDF.
        names[name] += 1
        where = f"attachment {name}" + (f" ({names[name]})" if names[name] > 1 else "")
        if text := _plain_text(file):
            yield where, Document(f"Attachment {name}:\n{text}")
        else:
            yield where, Document("", unread=[UnreadPart(where=where, reason=_ATTACHED)])


def _plain_text(file: pypdfium2.PdfAttachment) -> str | None:
    if PurePosixPath(file.get_name()).suffix.lower() not in _TEXT_ENDINGS:
        return None
    try:
        return unix_lines(bytes(file.get_data()).decode("utf-8-sig")).strip()
    except (UnicodeDecodeError, pypdfium2.PdfiumError):
        return None
