"""Reads one file of any supported format into an item, choosing the reader by its extension."""

import re
from base64 import b64encode
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from signoff.core.contract import Image, Item
from signoff.core.errors import lacks_extra
from signoff.inputs import limits
from signoff.inputs.converter import read_archive, run_converter
from signoff.inputs.document import Document
from signoff.inputs.text import (
    AllUnread,
    FileError,
    NoText,
    check_encoding,
    name_of,
    read_bytes,
    read_text,
)

NO_TEXT = (
    "no text was found: it is empty, or has only small pictures or scripts. "
    "Print it to PDF, or give its pages as images."
)

_IMAGES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
SCANS = (".tif", ".tiff", ".bmp")
_WORKBOOKS = (".xlsx", ".xlsm", ".xltx", ".xls", ".ods")
_OFFICE = (
    *(".docx", ".docm", ".dotx", ".doc", ".odt", ".rtf"),
    *(".pptx", ".pptm", ".ppsx", ".ppt", ".pps", ".odp"),
)

# Providers go by the content, and a picture saved from the web often has the wrong ending.
_IMAGE_SIGNATURES = re.compile(
    rb"(?P<png>\x89PNG\r\n)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8[79]a)|(?P<webp>RIFF....WEBP)",
    re.DOTALL,
)


class MissingExtra(FileError):
    """The libraries that read this format are not installed."""


def is_binary(ending: str) -> bool:
    """Whether files with this extension are in a binary format."""
    return ending.lower() in (".pdf", ".xlsb", *_OFFICE, *_WORKBOOKS, *SCANS, *_IMAGES)


def read_document(path: Path, encoding: str | None) -> Item:
    """The same bytes always give the same item. Raises FileError if the file is unreadable."""
    check_encoding(encoding)
    match path.suffix.lower():
        case ending if ending in _IMAGES:
            return Item(id=name_of(path), text="", image=_read_image(path))
        case ".html" | ".htm" | ".xhtml":
            return _converted(path, "markup:convert", read_bytes(path), encoding)
        case ending if ending in _WORKBOOKS:
            return _converted(path, "workbook:convert", read_archive(path))
        case ".pdf":
            _require(path, "pypdfium2", "PIL")
            return _converted(path, "pdf:convert", read_bytes(path))
        case ending if ending in SCANS:
            _require(path, "PIL")
            return _converted(path, "ocr:convert", read_bytes(path))
        case ending if ending in _OFFICE:
            _require(path, "anydoc")
            return _converted(path, "office.formats:convert", read_archive(path))
        case ".eml" | ".emlx" | ".mbox" | ".mht" | ".mhtml" | ".msg" | ".zip":
            from signoff.inputs.attachments import read_container

            return read_container(path, encoding, read_document)
        case ".xlsb":
            raise FileError(path, "this format is not read. Save it as XLSX.")
        case _:
            return Item(id=name_of(path), text=read_text(path, encoding))


def _require(path: Path, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        why = f"this format {lacks_extra('documents')} Or export its text to a .txt file."
        raise MissingExtra(path, why)


def _converted(path: Path, converter: str, *arguments: Any) -> Item:
    document = run_converter(_convert, path, converter, *arguments)
    if not document.text:
        raise AllUnread(path, document.unread) if document.unread else NoText(path, NO_TEXT)
    return document.as_item(name_of(path))


def _convert(path: Path, converter: str, *arguments: Any) -> Document:
    """Import the converter by name, so that only the subprocess loads its libraries."""
    document: Document = resolve_name(f"{__package__}.{converter}")(path, *arguments)
    return replace(document, boxes=[])  # An item has none, and they are slow to send back.


def _read_image(path: Path) -> Image:
    data = read_bytes(path, limits.MAX_IMAGE_BYTES, "Scale the image down.")
    if not (start := _IMAGE_SIGNATURES.match(data)):
        raise FileError(path, "not a PNG, JPEG, GIF or WebP image. Save it again as one of those.")
    return Image.model_validate(
        {"media_type": f"image/{start.lastgroup}", "base64": b64encode(data).decode()}
    )
