"""One file of any kind as an item."""

from pathlib import Path

from signoff.core.contract import Item
from signoff.inputs.text import name_of, read_text


def read_document(path: Path, encoding: str | None) -> Item:
    """The same bytes always give the same item. Raises FileError if they give none."""
    return Item(id=name_of(path), text=read_text(path, encoding))
