"""Writes output files atomically, and recognises the ones that signoff wrote earlier.

Recognising an earlier export lets a command avoid overwriting a better result with a worse one.
"""

import csv
import io
import json
import os
import re
import stat
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from secrets import token_hex
from typing import NamedTuple
from zipfile import ZipFile

from signoff.core.encoding import digest
from signoff.core.errors import UsageError
from signoff.core.result import Result
from signoff.store import permissions

Place = str | os.PathLike[str]

_NOT_SIGNED_OFF = r"NOT signed off: the run is (\w+)"
_VERDICT = re.compile(
    r'(?:\A# |<div class="verdict \w+"><strong>)'
    rf"(?:{_NOT_SIGNED_OFF}|Signed off(?:, with [^<\n]* waived)?[<\n])"
)
_PATCH = re.compile(rf"{_NOT_SIGNED_OFF}\.\n|Made by signoff, from the tree ")
_COVERAGE = re.compile(r"(?:\*\*Coverage:\*\* |Coverage</dt><dd>|<t>)([\d,]+) of [\d,]+ accepted")
_RUN = re.compile(r"- \*\*Run:\*\* |<dt>Run</dt>")
MOST_BYTES = 256 * 2**20
"""Of a receipt, and of any file that is taken for an export."""
_MOST_UNPACKED = 64 * 2**20
"""Of a workbook, which may be any file in a folder of sources."""
_SHARED_STRINGS = "xl/sharedStrings.xml"
_LONG_CELL = re.compile(r'(?:"[^"]*")+|[^",\n]{100,}')
"""Quoted or long cells. A status is never one, and `csv` refuses a cell over 128 KiB."""


def check_writable(path: Place) -> None:
    """Raise UsageError now if `write` would fail later."""
    target = real(path)
    try:
        if target.is_dir() or os.fspath(path).endswith(os.sep):
            fault = "it is a folder. Name a file in it"
        elif not target.parent.is_dir():
            fault = f"there is no folder {Path(path).parent}. Make it first"
        elif target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
            fault = "it is not a file that may be replaced. Choose another name"
        else:
            probe = _temporary(target)
            probe.touch(permissions.FILE, exist_ok=False)
            probe.unlink()
            return
    except OSError as error:
        fault = f"{error.strerror}. Choose another place"
    raise UsageError(f"Cannot write {path}: {fault}.")


def is_among(path: Place, others: Iterable[Path]) -> bool:
    """Would `write` replace one of these, under whatever name?"""
    target = real(path)
    return target.exists() and any(one.exists() and one.samefile(target) for one in others)


def write(path: Place, data: bytes) -> None:
    """Replace the file atomically, keeping its permissions.

    A new file is readable only by its owner, since it may quote private documents.
    """
    target = real(path)
    draft = _temporary(target)
    try:
        with open(draft, "xb", opener=partial(os.open, mode=permissions.FILE)) as file:
            if target.exists():
                _copy_permissions(target.stat(), draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        with suppress(OSError):
            draft.unlink()


def _copy_permissions(old: os.stat_result, draft: Path) -> None:
    """Keep the group too. If we cannot, drop group access, or a different group would get it."""
    mode = stat.S_IMODE(old.st_mode)
    if draft.stat().st_gid != old.st_gid:
        try:
            os.chown(draft, -1, old.st_gid)
        except PermissionError:
            mode &= ~stat.S_IRWXG
    draft.chmod(mode)


def real(path: Place) -> Path:
    """Resolve symlinks, so that writing replaces a link's target and keeps the link."""
    return Path(os.path.realpath(Path(path).expanduser()))


def _temporary(target: Path) -> Path:
    return target.parent / f".signoff-{token_hex(8)}.tmp"


class Rank(NamedTuple):
    """How good a result is, for comparing two of them. Greater is better."""

    signed_off: bool
    accepted: int
    """The number of accepted items."""
    has_work: bool

    @classmethod
    def of(cls, status: str, accepted: int) -> "Rank":
        if status == "complete":
            return SIGNED_OFF
        return cls(False, accepted, bool(accepted) or status == "partial")


SIGNED_OFF = Rank(True, 0, True)
"""All signed-off results rank equally, however many items they have."""


def rank_of(result: Result) -> Rank:
    return Rank.of(result.status, result.coverage.accepted)


def rank_of_file(file: Path) -> Rank | None:
    """The rank of an export or a receipt, in any format. None for any other file."""
    for read in dict.fromkeys(_READERS.values()):
        with suppress(Exception):  # A parser can raise anything on a file of another format.
            return read(file)
    return None


def is_export(file: Path) -> bool:
    """Is it a result or a receipt? Those may well be kept beside their sources."""
    read = _READERS.get(file.suffix.lower())
    with suppress(Exception):
        return bool(read and file.is_file() and file.stat().st_size <= MOST_BYTES and read(file))
    return False


def sealed(workbook: io.BytesIO) -> bytes:
    """A workbook with a digest of its parts as its ZIP comment, which no edit preserves."""
    with ZipFile(workbook, "a") as archive:
        archive.comment = _seal(archive)
    return workbook.getvalue()


def is_reviewed(file: Path) -> bool:
    """Is it one of our workbooks, that someone has saved since?"""
    with suppress(Exception), ZipFile(file) as archive:  # It may be any kind of file.
        is_ours = b'name="Export"' in archive.read("xl/workbook.xml")
        return is_ours and archive.comment != _seal(archive)
    return False


def _seal(archive: ZipFile) -> bytes:
    return digest([part.CRC for part in archive.infolist()]).encode()


def _in_json(file: Path) -> Rank:
    data = file.read_bytes()
    result = json.loads(data) if b'"stop_reason"' in data else {}  # parsing a source is costly
    if not {"run", "goal", "stop_reason"} <= result.keys():
        raise ValueError("it is no result of ours")
    return Rank.of(result["status"], int(result["coverage"]["accepted"]))


def _in_patch(file: Path) -> Rank:
    if not (verdict := _PATCH.match(file.read_text("utf-8", "replace"))):
        raise ValueError("it is no patch of ours")
    return Rank.of(verdict[1] or "complete", 0)


def _in_page(file: Path) -> Rank:
    text = file.read_text("utf-8")
    if not (_RUN.search(text) and (verdict := _VERDICT.search(text))):
        raise ValueError("it has no verdict")
    return Rank.of(verdict[1] or "complete", _accepted(text))


def _in_workbook(file: Path) -> Rank:
    with ZipFile(file) as workbook:
        # A large workbook has no shared strings. Its headings and facts open their sheets.
        sheets = (name for name in workbook.namelist() if name.startswith("xl/worksheets/sheet"))
        if _SHARED_STRINGS in workbook.namelist():
            data = workbook.open(_SHARED_STRINGS).read(_MOST_UNPACKED)
        else:
            some = islice(sheets, _MOST_UNPACKED // 2**20)
            data = b"".join(workbook.open(name).read(2**20) for name in some)
    text = data.decode("latin-1")
    if "<t>run_status</t>" not in text or "<t>Verdict</t>" not in text:
        raise ValueError("it has no verdict")
    verdict = re.search(f"<t>{_NOT_SIGNED_OFF}</t>", text)
    return Rank.of(verdict[1] if verdict else "complete", _accepted(text))


def _accepted(text: str) -> int:
    coverage = _COVERAGE.search(text)
    return int(coverage[1].replace(",", "")) if coverage else 0


def _in_table(file: Path) -> Rank:
    with file.open(encoding="utf-8-sig", newline="") as lines:
        if not {"checked_by", "reason", "run_status"} <= {*next(csv.reader(lines))}:
            raise ValueError("it is no table of ours")
    rows = list(csv.DictReader(io.StringIO(_LONG_CELL.sub("…", file.read_text("utf-8-sig")))))
    return Rank.of(rows[0]["run_status"], sum(row.get("status") == "accepted" for row in rows))


_READERS = {
    ".xlsx": _in_workbook,
    ".json": _in_json,
    ".patch": _in_patch,
    ".md": _in_page,
    ".html": _in_page,
    ".csv": _in_table,
}
