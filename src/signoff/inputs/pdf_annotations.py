"""What lies on top of a PDF page: form fields, comments, strike-outs and attached files."""

from collections.abc import Callable, Iterator
from ctypes import POINTER, c_ushort, cast, create_string_buffer
from dataclasses import dataclass, field
from typing import Any

import pypdfium2
from pypdfium2 import raw

from signoff.inputs.styled import tick

Edges = tuple[float, float, float, float]
"""Left, bottom, right and top, in PDF's own coordinates."""

_NOT_SHOWN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
_PART_OF_THE_PAGE = (raw.FPDF_ANNOT_FREETEXT, raw.FPDF_ANNOT_STAMP, raw.FPDF_ANNOT_WATERMARK)
_WITHOUT_COMMENT = (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP)
_NOT_READ = (
    raw.FPDF_ANNOT_INK,
    raw.FPDF_ANNOT_SOUND,
    raw.FPDF_ANNOT_MOVIE,
    raw.FPDF_ANNOT_RICHMEDIA,
)
_BOXES = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
_PASSWORD = 1 << 13
_COMB = 1 << 24


@dataclass
class Annotations:
    values: list[tuple[Edges, str]] = field(default_factory=list)
    """Fields' values and ticks, which go where the field is."""
    strikes: list[Edges] = field(default_factory=list)
    comments: list[str] = field(default_factory=list)
    files: list[pypdfium2.PdfAttachment] = field(default_factory=list)
    has_unread: bool = False
    """Whether there is handwriting, sound or film."""
    drawn: bool = False
    """Whether some are read from what they draw, for which the page must be flattened."""


def take_annotations(page: pypdfium2.PdfPage) -> Annotations:
    """Read the annotations, and hide those that need no second reading as part of the page."""
    found = Annotations()
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        if not (annotation := raw.FPDFPage_GetAnnot(page, index)):
            continue
        if not raw.FPDFAnnot_GetFlags(annotation) & _NOT_SHOWN and _take(page, annotation, found):
            found.drawn = True
            raw.FPDFAnnot_SetFlags(annotation, raw.FPDF_ANNOT_FLAG_PRINT)
        else:
            raw.FPDFAnnot_SetFlags(annotation, raw.FPDF_ANNOT_FLAG_HIDDEN)
        raw.FPDFPage_CloseAnnot(annotation)
    return found


def _take(page: pypdfium2.PdfPage, annotation: Any, found: Annotations) -> bool:
    """Add what the annotation says to `found`. Returns whether to read what it draws instead."""
    kind = raw.FPDFAnnot_GetSubtype(annotation)
    is_drawn = bool(raw.FPDFAnnot_HasKey(annotation, b"AP"))
    if kind == raw.FPDF_ANNOT_WIDGET:
        value = _value(page.pdf.formenv, annotation, is_drawn)
        if value:
            found.values.append((_edges(annotation), value))
        return value is None
    comment = " ".join(_entry(annotation, b"Contents").split())
    if kind == raw.FPDF_ANNOT_FREETEXT:
        if comment and not is_drawn:
            found.values.append((_edges(annotation), comment))
        return is_drawn
    found.has_unread |= kind in _NOT_READ
    if kind == raw.FPDF_ANNOT_STRIKEOUT:
        found.strikes += _marked(annotation)
    if kind == raw.FPDF_ANNOT_FILEATTACHMENT:
        if file := raw.FPDFAnnot_GetFileAttachment(annotation):
            found.files.append(pypdfium2.PdfAttachment(file, page.pdf))
    elif comment and kind not in _WITHOUT_COMMENT:
        found.comments.append(_signed(comment, annotation))
    return is_drawn and kind in _PART_OF_THE_PAGE


def _signed(comment: str, annotation: Any) -> str:
    author = " ".join(_entry(annotation, b"T").split())
    return f"Comment by {author}: {comment}" if author else f"Comment: {comment}"


def _value(form: Any, widget: Any, is_drawn: bool) -> str | None:
    """A field's value, or None if a person sees something else, such as 15% for 0.15."""
    if form:
        kind = raw.FPDFAnnot_GetFormFieldType(form, widget)
        flags = raw.FPDFAnnot_GetFormFieldFlags(form, widget)
    else:  # Some programs that merge PDFs keep the fields and drop the form.
        kind, flags = raw.FPDF_FORMFIELD_UNKNOWN, 0
    state, is_loose = _entry(widget, b"AS"), kind <= raw.FPDF_FORMFIELD_UNKNOWN
    if kind in _BOXES or (state and is_loose):
        return tick(state != "Off" if state else raw.FPDFAnnot_IsChecked(form, widget))
    if kind in (raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX):
        return ", ".join(_chosen(form, widget)) or _typed(form, widget)
    if kind == raw.FPDF_FORMFIELD_TEXTFIELD and flags & _PASSWORD:
        return ""
    is_formatted = is_drawn and raw.FPDFAnnot_HasKey(widget, b"AA") and not flags & _COMB
    if kind == raw.FPDF_FORMFIELD_TEXTFIELD and not is_formatted:
        return _typed(form, widget) or None
    return None if is_drawn else _entry(widget, b"V") if is_loose else ""


def _typed(form: Any, widget: Any) -> str:
    return " ".join(_string(raw.FPDFAnnot_GetFormFieldValue, form, widget).split())


def _chosen(form: Any, widget: Any) -> Iterator[str]:
    for option in range(raw.FPDFAnnot_GetOptionCount(form, widget)):
        if raw.FPDFAnnot_IsOptionSelected(form, widget, option):
            yield _string(raw.FPDFAnnot_GetOptionLabel, form, widget, option).strip()


def _marked(annotation: Any) -> Iterator[Edges]:
    """Each stretch of text that a mark-up annotation covers."""
    if not (count := raw.FPDFAnnot_CountAttachmentPoints(annotation)):
        yield _edges(annotation)
    for index in range(count):
        raw.FPDFAnnot_GetAttachmentPoints(annotation, index, quad := raw.FS_QUADPOINTSF())
        xs, ys = (quad.x1, quad.x2, quad.x3, quad.x4), (quad.y1, quad.y2, quad.y3, quad.y4)
        yield min(xs), min(ys), max(xs), max(ys)


def _edges(annotation: Any) -> Edges:
    raw.FPDFAnnot_GetRect(annotation, rect := raw.FS_RECTF())
    return rect.left, rect.bottom, rect.right, rect.top


def _entry(annotation: Any, key: bytes) -> str:
    return _string(raw.FPDFAnnot_GetStringValue, annotation, key)


def _string(function: Callable[..., int], *arguments: Any) -> str:
    """Call a PDFium function once for the length of its string, and again for the string."""
    buffer = create_string_buffer(function(*arguments, None, 0))
    function(*arguments, cast(buffer, POINTER(c_ushort)), len(buffer))
    return buffer.raw.decode("utf-16-le", "replace").rstrip("\0")
