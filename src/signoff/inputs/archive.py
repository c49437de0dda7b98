"""Office files are ZIP archives, whose size is checked before any converter sees them."""

import io
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from signoff.inputs import limits
from signoff.inputs.apart import DAMAGED
from signoff.inputs.text import FileError, read_bytes


def read_archive(path: Path) -> bytes:
    data = read_bytes(path)
    try:
        unpacked = sum(part.file_size for part in ZipFile(io.BytesIO(data)).infolist())
    except (BadZipFile, NotImplementedError, ValueError):
        raise FileError(path, DAMAGED) from None
    if unpacked > limits.MAX_UNPACKED_BYTES:
        most = limits.MAX_UNPACKED_BYTES // 2**30
        raise FileError(path, f"over the limit of {most} GiB once unpacked. Split the file.")
    return data
