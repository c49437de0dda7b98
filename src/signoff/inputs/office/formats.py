"""Picks the converter by a file's content: a `.doc` file is often RTF, DOCX or a web page."""

from importlib import import_module
from pathlib import Path

import anydoc

from signoff.inputs import markup, workbook
from signoff.inputs.converter import DAMAGED
from signoff.inputs.document import Document
from signoff.inputs.embedded import Embedded
from signoff.inputs.text import FileError


def convert(path: Path, data: bytes) -> Document:
    match anydoc.format_from_bytes(data):
        case "xlsx" | "ods":
            return workbook.convert(path, data)
        case "pptx" | "ppt" | "odp" as kind:
            deck: Document = import_module(f"{__package__}.{kind}").read_slides(data)
            return deck
    embedded = Embedded()
    return embedded.document(read_text(path, data, embedded))


def read_text(path: Path, data: bytes, embedded: Embedded) -> str:
    """The styled text of a word processor's file."""
    match anydoc.format_from_bytes(data):
        case "docx" | "doc" | "odt" | "rtf" as kind:
            try:
                text: str = import_module(f"{__package__}.{kind}").read_text(path, data, embedded)
            except anydoc.ResourceLimitError:
                raise FileError(path, "too large to be converted. Split the file.") from None
            return text
        case None if markup.is_page(data):
            return markup.read_page(path, data, None, embedded)
    raise FileError(path, DAMAGED)
