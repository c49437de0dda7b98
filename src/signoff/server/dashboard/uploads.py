"""The items of a run that is started from the page. No path on the server can be named."""

from collections.abc import Callable
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from pydantic import Base64Bytes, Field

from signoff.core.contract import Item
from signoff.core.errors import UsageError
from signoff.inputs.documents import read_document
from signoff.inputs.rows import read_rows
from signoff.inputs.text import name_of
from signoff.server.dashboard.shapes import Shape
from signoff.server.refusals import Invalid


class Upload(Shape):
    name: str = Field(min_length=1, max_length=1024, pattern=r"^[^\x00-\x1f\x7f]+$")
    """The item's id. Its ending chooses how the file is read."""
    base64: Base64Bytes


def items(files: list[Upload], rows: Upload | None) -> list[Item]:
    found = [item for one in files for item in _read(one, lambda at: [read_document(at, None)])]
    return found + (_read(rows, read_rows) if rows else [])


def _read(upload: Upload, read: Callable[[Path], list[Item]]) -> list[Item]:
    with TemporaryDirectory() as folder:
        file = Path(folder, f"upload{PurePosixPath(upload.name).suffix[:16]}")
        file.write_bytes(upload.base64)
        stand_in = name_of(file)
        try:
            found = read(file)
        except UsageError as error:
            said = str(error).replace(str(file), upload.name).replace(stand_in, upload.name)
            raise Invalid(said) from None
    return [x.model_copy(update={"id": x.id.replace(stand_in, upload.name, 1)}) for x in found]
