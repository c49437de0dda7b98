"""Recognising a file that signoff wrote, and how much accepted work it holds."""

import csv
import io
import json
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from zipfile import ZipFile

from signoff.core.result import Result


class Standing(NamedTuple):
    """Of two results, the greater is the better."""

    signed_off: bool
    accepted: int
    """Items."""
    has_work: bool

    @classmethod
    def of(cls, status: str, accepted: int) -> "Standing":
        if status == "complete":
            return SIGNED_OFF
        return cls(False, accepted, bool(accepted) or status == "partial")


SIGNED_OFF = Standing(True, 0, True)
"""One such result is as good as another, however many items it has."""

_NOT_SIGNED_OFF = r"NOT signed off: the run is (\w+)"
_VERDICT = re.compile(
    r'(?:\A# |<div class="verdict \w+"><strong>)'
    rf"(?:{_NOT_SIGNED_OFF}|Signed off(?:, with [^<\n]* waived)?[<\n])"
)
_COVERAGE = re.compile(r"(?:\*\*Coverage:\*\* |Coverage</dt><dd>|<t>)([\d,]+) of [\d,]+ accepted")
_LONG_CELL = re.compile(r'(?:"[^"]*")+|[^",\n]{100,}')
"""No status is such a cell, and `csv` refuses one of over 128 KiB."""


def standing(result: Result) -> Standing:
    return Standing.of(result.status, result.coverage.accepted)


def standing_in(file: Path) -> Standing | None:
    """That of a result or a receipt, in any format. None for any other file."""
    for read in (_in_workbook, _in_json, _in_page, _in_table):
        with suppress(Exception):  # Parsers raise all kinds at a file of another format.
            return read(file)
    return None


def _in_json(file: Path) -> Standing:
    result = json.loads(file.read_bytes())
    return Standing.of(result["status"], int(result["coverage"]["accepted"]))


def _in_page(file: Path) -> Standing:
    text = file.read_text("utf-8")
    if not (verdict := _VERDICT.search(text)):
        raise ValueError("it has no verdict")
    return Standing.of(verdict[1] or "complete", _accepted(text))


def _in_workbook(file: Path) -> Standing:
    with ZipFile(file) as workbook:
        text = workbook.read("xl/sharedStrings.xml").decode()
    if "<t>run_status</t>" not in text or "<t>Verdict</t>" not in text:
        raise ValueError("it has no verdict")
    verdict = re.search(f"<t>{_NOT_SIGNED_OFF}</t>", text)
    return Standing.of(verdict[1] if verdict else "complete", _accepted(text))


def _accepted(text: str) -> int:
    coverage = _COVERAGE.search(text)
    return int(coverage[1].replace(",", "")) if coverage else 0


def _in_table(file: Path) -> Standing:
    rows = list(csv.DictReader(io.StringIO(_LONG_CELL.sub("…", file.read_text("utf-8-sig")))))
    return Standing.of(rows[0]["run_status"], sum(row.get("status") == "accepted" for row in rows))
