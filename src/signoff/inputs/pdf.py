"""A PDF's text, page by page. markitdown's converter does not always tell where a page ends."""

from pathlib import Path

import pypdfium2
from pypdfium2 import raw

from signoff.core.contract import UnreadPart
from signoff.inputs import limits
from signoff.inputs.converter import DAMAGED, MAX_SCAN_TEXT
from signoff.inputs.document import Document, join
from signoff.inputs.text import FileError, unix_lines

# PDFium joins a word that is split at the end of a line, and marks where the hyphen was.
_MARKS = str.maketrans({"\ufffe": "-", "\x02": "-", "\0": None})


def convert(path: Path, data: bytes) -> Document:
    # PDFium would give the first pages of a download that was cut short, and no error.
    if b"%%EOF" not in data.rstrip(b"\0")[-4096:]:
        raise FileError(path, DAMAGED)
    texts, pictures = {}, []
    with _opened(path, data) as pdf:
        pdf.init_forms()
        if len(pdf) > limits.MAX_PAGES:
            raise FileError(path, f"over the limit of {limits.MAX_PAGES:,} pages. Split the file.")
        for index in range(len(pdf)):
            page, number = _filled_in(pdf, index), str(index + 1)
            texts[number] = unix_lines(page.get_textpage().get_text_range()).translate(_MARKS)
            if _is_picture(page, texts[number].strip()):
                pictures.append(number)
            page.close()
    # A stamp on each page does not make a scan readable.
    if len(pictures) == len(texts):
        return Document("")
    why = "scanned or drawn, with little or no text."
    unread = {number: [UnreadPart(where=f"page {number}", reason=why)] for number in pictures}
    return join(
        (f"page {number}", Document(text.strip(), unread=unread.get(number, [])))
        for number, text in texts.items()
    )


def _opened(path: Path, data: bytes) -> pypdfium2.PdfDocument:
    try:
        pdf = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise FileError(path, "locked by a password. Save a copy without one.") from None
        raise
    if pdf.get_formtype() == raw.FORMTYPE_XFA_FULL:
        raise FileError(path, "a dynamic form, whose pages hold none of it. Print it to a new PDF.")
    return pdf


def _filled_in(pdf: pypdfium2.PdfDocument, index: int) -> pypdfium2.PdfPage:
    """Flatten the page, so that values typed into form fields become part of its text."""
    page = pdf[index]
    if raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY) != raw.FLATTEN_SUCCESS:
        return page
    page.close()
    return pdf[index]


def _is_picture(page: pypdfium2.PdfPage, text: str) -> bool:
    if len(text) > MAX_SCAN_TEXT:
        return False
    if not text:
        return any(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE, raw.FPDF_PAGEOBJ_PATH]))
    covered = sum(map(_area, page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])))
    return bool(covered > page.get_width() * page.get_height() / 2)


def _area(image: pypdfium2.PdfObject) -> float:
    """An image is a unit square, scaled by its own matrix and by those of the forms around it."""
    area = 1.0
    while image:
        a, b, c, d, _, _ = image.get_matrix().get()
        area, image = area * abs(a * d - b * c), image.container
    return area
