"""Files that came over the network, read as files on disk are. Their names are never paths."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from signoff.core.contract import Item, Unreadable
from signoff.core.errors import UsageError
from signoff.inputs.documents import is_binary, read_document
from signoff.inputs.rows import read_rows
from signoff.inputs.text import FileError, name_of, place_of


@dataclass(frozen=True, slots=True)
class Upload:
    name: str
    data: bytes


def of_text(name: str, text: str) -> Upload | Item:
    """Text under a name such as `lease.pdf` was taken out of that file, and is not the file."""
    if is_binary(_ending(name)):
        return Item(id=name, text=text)
    return Upload(name, text.encode(errors="surrogatepass"))


def read_upload(upload: Upload) -> Item | Unreadable:
    with _saved(upload) as file:
        try:
            return read_document(file, None).model_copy(update={"id": upload.name})
        except FileError as error:
            return Unreadable(id=upload.name, reason=error.reason)


def read_uploaded_rows(upload: Upload) -> list[Item]:
    with _saved(upload) as file:
        try:
            rows = read_rows(file)
        except UsageError as error:
            raise UsageError(str(error).replace(name_of(file), upload.name)) from None
    return [row.model_copy(update={"id": f"{upload.name}#{n}"}) for n, row in enumerate(rows, 1)]


@contextmanager
def _saved(upload: Upload) -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        file = Path(folder, f"upload{_ending(upload.name)}")
        file.write_bytes(upload.data)
        yield file


def _ending(name: str) -> str:
    """It chooses the reader, and is all of the name that reaches the disk."""
    ending = place_of(name).suffix
    return ending if re.fullmatch(r"\.[A-Za-z0-9]{1,16}", ending) else ""
