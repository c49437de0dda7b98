"""Reads and decodes text files, with errors that say how to fix the problem."""

import os
import stat
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path, PurePosixPath

import webencodings

from signoff.core.contract import UnreadPart, describe_unread
from signoff.core.encoding import content_hash
from signoff.core.errors import UsageError, suggest
from signoff.inputs import limits

# PDF and RTF can be all ASCII, yet their words cannot be quoted from it. Office files are ZIPs.
_DOCUMENT_MARKS = (b"%PDF-", b"{\\rtf", b"PK\x03\x04")
_DOCUMENT = (
    "not a text file but a document or an archive. "
    "Give it its proper ending, unpack it, or export its text to a .txt file."
)
_BINARY = (
    "not a text file: it holds NUL bytes. Save it as UTF-8 text or leave it out; "
    "if it is UTF-16, pass --encoding utf-16le."
)


class FileError(UsageError):
    """A problem with one file. `reason` is the message without the file's name."""

    def __init__(self, path: Path, reason: str, line: int | None = None) -> None:
        super().__init__(path, reason, line)
        self.path = path
        self.reason = f"line {line}: {reason}" if line else reason

    def __str__(self) -> str:
        return f"{name_of(self.path)}: {self.reason}"


class NoText(FileError):
    """A document that was read in full, and has no words."""


class AllUnread(FileError):
    """A document that has nothing but unread parts."""

    def __init__(self, path: Path, parts: list[UnreadPart]) -> None:
        super().__init__(path, describe_unread(parts))
        self.parts = parts


def read_text(path: Path, encoding: str | None = None) -> str:
    """The file's text, with `\\n` for each line end. `encoding` is for a file that is not UTF-8."""
    check_encoding(encoding)
    return decoded(path, read_bytes(path), encoding)


def decoded(path: Path, data: bytes, encoding: str | None) -> str:
    if data.startswith(_DOCUMENT_MARKS):
        raise FileError(path, _DOCUMENT)
    return decoded_as(path, data, _encoding_of(data, encoding) if encoding else None)


def decoded_as(path: Path, data: bytes, encoding: str | None) -> str:
    """Only a byte-order mark overrules `encoding`."""
    try:
        text, _ = webencodings.decode(data, encoding or "utf-8", errors="strict")
    except UnicodeDecodeError as error:
        raise _undecodable(path, error, encoding) from None
    if "\0" in text:
        raise FileError(path, _BINARY)
    return unix_lines(text)


def loosely_decoded(data: bytes, codecs: list[str]) -> str:
    """Decode by the first of Python's codecs that fits, or else by a guess. It never fails."""
    from bs4.dammit import UnicodeDammit

    return UnicodeDammit(data, user_encodings=codecs).unicode_markup or ""


def _encoding_of(data: bytes, named: str) -> str | None:
    """None for UTF-8, which text in another encoding almost never is by chance."""
    from bs4.dammit import UnicodeDammit

    # These two would pass for UTF-8: UTF-16 has NUL bytes, and ISO-2022-JP has escapes.
    if b"\0" in data or b"\x1b$" in data:
        return named
    found = UnicodeDammit(data, user_encodings=["utf-8", "latin-1"]).original_encoding
    return None if found == "utf-8" else named


def require_file(path: Path) -> os.stat_result:
    """Check the type before opening a path: a pipe blocks until it has a writer."""
    try:
        status = path.stat()
    except OSError as error:
        raise FileError(path, explain(path, error)) from None
    if stat.S_ISDIR(status.st_mode):
        raise FileError(path, "a folder, not a file. Name a file in it.")
    if not stat.S_ISREG(status.st_mode):
        raise FileError(path, "a pipe, socket or device. Save its content to a file.")
    return status


def read_bytes(
    path: Path, most: int = limits.MAX_FILE_BYTES, fix: str = "Split the file."
) -> bytes:
    if require_file(path).st_size > most:
        raise FileError(path, f"over the limit of {most // 2**20} MiB. {fix}")
    try:
        return path.read_bytes()
    except OSError as error:
        raise FileError(path, explain(path, error)) from None


def sha256_of(path: Path) -> str:
    return content_hash(read_bytes(path))


def check_encoding(encoding: str | None) -> None:
    if encoding and not (encoding.isascii() and webencodings.lookup(encoding)):
        hint = suggest(encoding.lower(), webencodings.LABELS)
        raise UsageError(f"Unknown encoding {encoding!r}. {hint}")


def name_of(path: Path) -> str:
    """The path as a user would write it. Bytes that are not UTF-8 are shown as escapes."""
    return os.fsencode(path.as_posix()).decode(errors="backslashreplace")


def place_of(item: str) -> PurePosixPath:
    """A file's path in the workspace: its item id, without any leading `/` or any `..`."""
    return PurePosixPath(*(part for part in PurePosixPath(item).parts if part.strip("/.")))


def explain(path: Path, error: OSError) -> str:
    """Say why the operating system refused a path, and how to fix it."""
    if isinstance(error, PermissionError):
        return "no permission to read it. Grant read access, or close the program that holds it."
    if os.path.islink(path) and not os.path.exists(path):  # noqa: PTH110, PTH114 (never raise)
        return "a broken link. Restore its target, or remove the link."
    if isinstance(error, FileNotFoundError | NotADirectoryError):
        return f"no such file or folder. {_nearest(path)}"
    return f"cannot be read ({error.strerror}). Check the path and its disk."


def _nearest(path: Path) -> str:
    """A hint about the first part of the path that is wrong."""
    with suppress(OSError):
        for wrong in (path, *path.parents):
            if wrong.parent.is_dir():
                names = sorted(name_of(Path(entry.name)) for entry in wrong.parent.iterdir())
                # Bare names are compared, or a long shared folder would make all of them close.
                if close := get_close_matches(wrong.name, names, n=1):
                    meant = wrong.parent / close[0] / path.relative_to(wrong)
                    return f"Did you mean {name_of(meant)!r}?"
                break
    return "Check the path."


def _undecodable(path: Path, error: UnicodeDecodeError, encoding: str | None) -> FileError:
    if error.encoding.startswith("utf-16"):
        reason = "not valid UTF-16. Save the file again as UTF-8."
    elif b"\0" in error.object:
        return FileError(path, _BINARY)
    elif encoding and error.encoding != "utf-8":
        reason = f"not valid {encoding}. Pass another --encoding, or save the file as UTF-8."
    else:
        reason = (
            "not valid UTF-8. Name the file's encoding, as in --encoding windows-1252, "
            "or save it as UTF-8."
        )
    before = error.object[: error.start].decode(error.encoding, errors="replace")
    return FileError(path, reason, line=unix_lines(before).count("\n") + 1)


def unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
