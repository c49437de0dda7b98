"""Reads ZIP archives as folders: the member `a.pdf` of `room.zip` has the path `room.zip/a.pdf`.

No file on disk can have such a path, so an item's id is enough to find its member again. Nothing is
unpacked under a name that the archive chose.
"""

import errno
import io
import os
import re
import shutil
import stat
import struct
import unicodedata
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

import webencodings

from signoff.inputs import limits
from signoff.inputs.discovery import is_noise
from signoff.inputs.text import FileError, explain, loosely_decoded, place_of, require_file

_DAMAGED = "damaged, or not a ZIP archive. Download or make the archive again."
_DAMAGED_MEMBER = "damaged in its archive. Download or make the archive again."
_UNPACK = "Unpack it, and name the folder."

_LOCKED, _UTF8_NAME = 0x1, 0x800  # flags of an entry
_UNICODE_PATH = 0x7075  # an extra field
_ZIP_ERRORS = (BadZipFile, EOFError, NotImplementedError, OSError, ValueError, zlib.error)

# Windows writes names in the console's code page, and not in the one that it uses for text.
_CONSOLE_PAGES = {
    "windows-1250": "cp852",
    "windows-1251": "cp866",
    "windows-1252": "cp850",
    "windows-1253": "cp737",
    "windows-1254": "cp857",
    "windows-1255": "cp862",
    "windows-1256": "cp720",
    "windows-1257": "cp775",
}


@dataclass(frozen=True, slots=True)
class Member:
    path: Path
    archive: ZipFile
    entry: ZipInfo
    is_hidden: bool
    refusal: str | None = None
    """For an archive inside another: why its own members are not listed."""

    def read(self) -> bytes:
        if obstacle := _obstacle(self.entry):
            raise FileError(self.path, obstacle)
        data = io.BytesIO()
        try:
            # Reading in blocks stops at the declared size, even if the entry holds far more.
            with self.archive.open(self.entry) as file:
                shutil.copyfileobj(file, data)
        except _ZIP_ERRORS:
            raise FileError(self.path, _DAMAGED_MEMBER) from None
        return data.getvalue()


class Allowance:
    """What one file may still unpack to, counting all that is nested in it."""

    def __init__(self, packed: int) -> None:
        plausible = max(limits.MAX_UNPACKED_RATIO * packed, limits.ALWAYS_UNPACKED_BYTES)
        self._most_bytes = min(plausible, limits.MAX_UNPACKED_BYTES)
        self._files = self._bytes = 0

    def take(self, path: Path, sizes: list[int]) -> None:
        if self._files + len(sizes) > limits.MAX_MEMBERS:
            raise _too_many(path)
        if self._bytes + sum(sizes) > self._most_bytes:
            most = f"{self._most_bytes // 2**20:,} MiB"
            raise FileError(path, f"over the limit of {most} once unpacked. {_UNPACK}")
        self._files += len(sizes)
        self._bytes += sum(sizes)


class Archives:
    """Finds members by their paths. It keeps the last archive open, since they come in order."""

    def __init__(self, encoding: str | None) -> None:
        self._encoding = encoding
        self._last: tuple[Path, dict[Path, Member]] | None = None

    def members(self, archive: Path) -> dict[Path, Member]:
        """Raises FileError if the archive is damaged or over a limit."""
        if self._last is None or self._last[0] != archive:
            allowance = Allowance(require_file(archive).st_size)
            members = members_of(archive, archive, self._encoding, allowance)
            self._last = archive, {one.path: one for one in members}
        return self._last[1]

    @contextmanager
    def on_disk(self, path: Path) -> Iterator[Path]:
        """The file itself, or a temporary copy of a member.

        Raises FileNotFoundError if the archive lacks it, and FileError if it cannot be unpacked.
        """
        if (archive := archive_around(path)) is None:
            yield path
        elif member := self.members(archive).get(path):
            with temporary_file(path.name, member.read()) as file:
                yield file
        else:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)


def is_archive(path: Path) -> bool:
    return path.suffix.lower() == ".zip"


def archive_around(path: Path) -> Path | None:
    """The archive on disk that the path leads into, if there is one."""
    if f".zip{os.sep}" not in os.fspath(path).lower():
        return None
    above = (one for one in path.parents if is_archive(one))
    return next(filter(os.path.isfile, above), None)


def members_of(
    path: Path, content: Path | bytes, encoding: str | None, allowance: Allowance, depth: int = 0
) -> list[Member]:
    """The archive's files, sorted by name. One that is an archive is replaced by its own."""
    if depth >= limits.MAX_NESTING:
        raise too_deep(path)
    archive = _opened(path, content)
    entries = dict(_named(archive.infolist(), encoding))
    members = [
        Member(path / name, archive, entry, is_hidden=name.startswith(".") or "/." in name)
        for name, entry in entries.items()
    ]
    if not (shown := [one for one in members if not one.is_hidden]):
        raise FileError(path, "an archive with no files, or only hidden ones. Leave it out.")
    allowance.take(path, [one.entry.file_size for one in shown])
    return [inner for one in members for inner in _expanded(one, encoding, allowance, depth)]


def too_deep(path: Path) -> FileError:
    why = f"nested in {limits.MAX_NESTING} archives or messages, which is the limit"
    return FileError(path, f"{why}. Save it as a file of its own.")


@contextmanager
def temporary_file(name: str, data: bytes) -> Iterator[Path]:
    """The name's ending selects the reader. No other part of the name reaches the disk."""
    with TemporaryDirectory() as folder:
        file = Path(folder, f"file{ending_of(name)}")
        file.write_bytes(data)
        yield file


def ending_of(name: str) -> str:
    ending = place_of(name).suffix
    return ending if re.fullmatch(r"\.[A-Za-z0-9]{1,16}", ending) else ""


def printable(name: str) -> str:
    """One line with no control characters, and with accents composed, as people type them."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", "_", unicodedata.normalize("NFC", name))


class UniqueNames:
    """Gives `scan.pdf`, then `scan (2).pdf`. Case is ignored, as many disks ignore it."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._uses = dict.fromkeys(map(str.casefold, taken), 1)

    def __call__(self, name: str) -> str:
        stem, ending = os.path.splitext(name)  # noqa: PTH122 (it may be any text)
        unique, key = name, name.casefold()
        while unique.casefold() in self._uses:
            self._uses[key] += 1
            unique = f"{stem} ({self._uses[key]}){ending}"
        self._uses[unique.casefold()] = 1
        return unique


def _expanded(one: Member, encoding: str | None, allowance: Allowance, depth: int) -> list[Member]:
    if one.is_hidden or not is_archive(one.path):
        return [one]
    try:
        return members_of(one.path, one.read(), encoding, allowance, depth + 1)
    except FileError as error:
        return [replace(one, refusal=error.reason)]


def _opened(path: Path, content: Path | bytes) -> ZipFile:
    try:
        with content.open("rb") if isinstance(content, Path) else io.BytesIO(content) as file:
            # ZipFile parses the whole index at once, which takes minutes for millions of entries.
            if _index_size(file) > limits.MAX_MEMBERS * 2**10:
                raise _too_many(path)
        return ZipFile(content if isinstance(content, Path) else io.BytesIO(content))
    except PermissionError as error:
        raise FileError(path, explain(path, error)) from None
    except _ZIP_ERRORS:
        raise FileError(path, _DAMAGED) from None


def _index_size(file: IO[bytes]) -> int:
    """The size of the central directory, from the record that ends the archive."""
    file.seek(max(file.seek(0, os.SEEK_END) - 2**17, 0))
    _, found, record = file.read().rpartition(b"PK\x05\x06")
    size = int.from_bytes(record[8:12], "little") if found else 0
    return 0 if size == 0xFFFFFFFF else size  # ZIP64 may leave it to another record.


def _too_many(path: Path) -> FileError:
    return FileError(path, f"over the limit of {limits.MAX_MEMBERS:,} files. {_UNPACK}")


def _obstacle(entry: ZipInfo) -> str | None:
    if entry.flag_bits & _LOCKED:
        return "locked by a password. Unpack the archive, and name the folder."
    if stat.S_ISLNK(entry.external_attr >> 16):
        return "a link, which is not followed in an archive. Put the file itself there."
    # zipfile unpacks the other methods with no bound on memory.
    if entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        return "not packed by ZIP's usual method. Unpack the archive, and name the folder."
    if entry.file_size > limits.MAX_FILE_BYTES:
        return f"over the limit of {limits.MAX_FILE_BYTES // 2**20} MiB. Split the file."
    return None


def _named(entries: list[ZipInfo], encoding: str | None) -> Iterator[tuple[str, ZipInfo]]:
    """Each file, under a name that stays inside the archive and that nothing else there has."""
    names = ((_name(one, encoding).replace("\\", "/"), one) for one in entries)
    files = [(_parts(name), one) for name, one in names if not name.endswith("/")]
    files = [(parts, one) for parts, one in files if not any(map(_is_litter, parts))]
    unique = UniqueNames("/".join(parts[:n]) for parts, _ in files for n in range(1, len(parts)))
    for parts, entry in sorted(files, key=lambda file: file[0]):
        yield unique("/".join(parts)), entry


def _parts(name: str) -> tuple[str, ...]:
    """Without a drive, a root or `..`. Folders past the 32nd are joined into the file's name."""
    parts = place_of(re.sub(r"^[A-Za-z]:/", "", printable(name))).parts or ("unnamed",)
    return (*parts[:32], "_".join(parts[32:])) if parts[32:] else parts


def _is_litter(name: str) -> bool:
    return name == "__MACOSX" or is_noise(name)


def _name(entry: ZipInfo, encoding: str | None) -> str:
    """macOS writes UTF-8 without saying so, and Windows writes a code page without naming it."""
    if entry.flag_bits & _UTF8_NAME:
        return entry.orig_filename
    named = webencodings.lookup(encoding or "windows-1252")
    raw = _unicode_path(entry.extra) or entry.orig_filename.encode("cp437")
    page = _CONSOLE_PAGES.get(named.name, named.codec_info.name)
    return loosely_decoded(raw, ["utf-8", *[page] * (not page.startswith("utf")), "cp850"])


def _unicode_path(extra: bytes) -> bytes | None:
    """WinZip and WinRAR add the name as UTF-8, after a version and a checksum."""
    while len(extra) >= 4:
        kind, size = struct.unpack("<HH", extra[:4])
        if kind == _UNICODE_PATH:
            return extra[9 : 4 + size]
        extra = extra[4 + size :]
    return None
