"""Reads an exported workbook back, and finds what a reviewer has changed or said in it.

Cells are found by their item and heading, since rows and columns may have moved. A spreadsheet also
changes values that nobody touched, such as a number's last digits, and those are no edits.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import isclose
from pathlib import Path
from typing import Any, Literal, NamedTuple

from signoff.core.cells import RESULT, Cell
from signoff.core.contract import as_text
from signoff.core.errors import clip, listed
from signoff.core.marks import ANSWER
from signoff.core.rows import ItemResult
from signoff.inputs import styled
from signoff.inputs.converter import read_archive, run_converter
from signoff.inputs.office import xlsx
from signoff.inputs.office.cells import EMPTY, cell_name
from signoff.inputs.office.cells import Cell as SheetCell
from signoff.inputs.text import FileError
from signoff.outputs import workbook
from signoff.outputs.table import Row, Table, readable
from signoff.outputs.workbook import EXPORT, OPEN_CELL, REASON, TOO_LONG, VERDICT

Grid = list[list[SheetCell]]

_RESULTS = re.compile(r"Results( \(NOT signed off\))?( \d+)?")
_EVIDENCE = re.compile(r"Evidence( \d+)?")
_UNSEEN = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f\ud800-\udfff\ufffd-\uffff]|_x[0-9A-Fa-f]{4}_")
_ERROR = re.compile(r"#(NULL!|DIV/0!|VALUE!|REF!|NAME\?|NUM!|N/A|SPILL!|CALC!)|Err:\d+")
_VERDICTS: dict[str, Literal["right", "wrong"]] = {
    **dict.fromkeys(["right", "correct", "ok", "yes", "true"], "right"),
    **dict.fromkeys(["wrong", "incorrect", "no", "false"], "wrong"),
}


@dataclass(frozen=True, slots=True)
class Book:
    sheets: dict[str, Grid]
    identity: str
    fingerprints: dict[str, set[str]]
    """For each row's key, those of its cells as they were exported."""


def read_book(path: Path) -> Book:
    if path.suffix.lower() not in (".xlsx", ".xlsm"):
        fix = "Review the workbook that `--out FILE.xlsx` writes, and save it as .xlsx."
        raise FileError(path, f"marks are read only from a workbook. {fix}")
    sheets = run_converter(_sheets, path, read_archive(path))
    lines = [cell.value for row in sheets.pop(EXPORT, ()) for cell in row if cell.value]
    if not lines:
        raise FileError(
            path,
            f"it lacks the hidden sheet {EXPORT}, which says what run it shows. Export the run "
            "with `signoff show RUN --out FILE.xlsx`, and make your changes in that file.",
        )
    return Book(sheets, lines[0], {key: {*cells} for key, *cells in map(str.split, lines[1:])})


def _sheets(path: Path, data: bytes) -> dict[str, Grid]:
    return {sheet.name: sheet.rows for sheet in xlsx.read_sheets(data, lambda name, hidden: True)}


class Edit(NamedTuple):
    """What a reviewer did about one cell."""

    where: str
    """Its sheet, row and column."""
    item: str
    field: str
    verdict: Literal["right", "wrong", "value"]
    readings: Sequence[Any] = (None,)
    """What a value may mean, the likeliest first. The column's type decides."""
    reason: str = ""
    is_for_row: bool = False
    """It is said of the whole row, and gives way to what is said of the cell."""


class _Line(NamedTuple):
    """One row of a sheet."""

    sheet: str
    number: int
    columns: Mapping[str, int]
    cells: Sequence[SheetCell]

    def cell(self, heading: str) -> SheetCell:
        return self.cells[self.columns[heading]] if heading in self.columns else EMPTY

    def where(self, heading: str) -> str:
        name = cell_name(self.number, self.columns[heading])
        return f"sheet {self.sheet}, row {self.number + 1}, column {heading} ({name})"


class Edits:
    """Compares a workbook with the result that it was made from."""

    def __init__(self, book: Book, items: Sequence[ItemResult], answer: Any) -> None:
        self._book, self._table, self._answer = book, Table(items), answer
        rows = self._table.rows
        self._rows = {_plain(row.item.id): row for row in rows} | {row.item.id: row for row in rows}
        self._keys = {column: key for row in rows for column, key in _keys(row).items()}
        self.faults: list[str] = []
        self.notes: list[str] = []
        """What was passed over, in case the reviewer meant it to count."""

    def __iter__(self) -> Iterator[Edit]:
        sheets = self._book.sheets
        results = [*filter(_RESULTS.fullmatch, sheets)] or [*sheets][:1]
        for name in results:
            yield from self._of_results(name) if self._rows else self._of_lone_answer(name)
        for name in filter(_EVIDENCE.fullmatch, sheets):
            for line, row in self._lines(name, ["field", "value"]) if name not in results else ():
                yield from self._of_evidence(line, row)
        for name in (one for one in sheets if one not in results and not _EVIDENCE.fullmatch(one)):
            if any(cell.value == VERDICT for cells in sheets[name] for cell in cells):
                self.notes.append(f"Sheet {name} was not read: only Results and Evidence are.")
        yield from self._of_run_sheet()

    def _lines(self, sheet: str, needed: Sequence[str]) -> Iterator[tuple[_Line, Row]]:
        """The rows below the headings. A title may have been put above those."""
        grid, unknown = self._book.sheets[sheet], []
        texts = ([_plain(cell.value) for cell in cells] for cells in grid)
        rows = (row for row in enumerate(texts) if "item" in map(_loosely, row[1]))
        top, headings = next(rows, (0, []))
        ours = ("item", *needed, VERDICT, REASON)
        places = {name: _places(name, headings, ours) for name in ours}
        columns = {name: found[0] for name, found in places.items() if found}
        if twice := [name for name, found in places.items() if found[1:]]:
            self.faults.append(f"sheet {sheet} has two columns named {twice[0]}. Rename yours.")
        elif not headings:
            self.faults.append(f"sheet {sheet} has no column item. Put it back.")
        else:
            if gone := [name for name in needed if name not in columns]:
                self.notes.append(f"Sheet {sheet} has no column {listed(gone)}, so none was read.")
            for number in range(top + 1, len(grid)):
                item = (line := _Line(sheet, number, columns, grid[number])).cell("item").value
                if row := self._rows.get(item) or self._rows.get(_plain(item)):
                    yield line, row
                elif item.strip():
                    unknown.append(f"{number + 1} ({clip(item, 40)})")
        if unknown:
            self.notes.append(f"Sheet {sheet}: no item of the run is in row {listed(unknown)}.")

    # The sheets

    def _of_results(self, sheet: str) -> Iterator[Edit]:
        for line, row in self._lines(sheet, self._table.columns):
            changed = [
                name
                for name in self._table.columns
                if name in line.columns and self._is_edited(line, name, workbook.shown(row, name))
            ]
            yield from self._values(line, row, changed)
            if VERDICT not in self._table.columns and REASON not in self._table.columns:
                yield from self._of_whole_row(line, row, changed)

    def _values(self, line: _Line, row: Row, changed: Sequence[str]) -> Iterator[Edit]:
        item, in_one_cell = row.item, {}
        for column in changed:
            key, old = self._keys.get(column, column), row.values.get(column)
            readings = _readings(line.cell(column), old, row.cell(column))
            if not readings:
                self.faults.append(f"{line.where(column)}: write a changed object as JSON.")
            elif key != RESULT and row.whole and [*item.cells] == [RESULT]:
                in_one_cell[key] = readings[0]
            else:
                yield Edit(line.where(column), item.id, key, "value", readings)
        if in_one_cell and row.whole:  # a result with no type, whose keys have a column each
            whole = row.whole.value if isinstance(row.whole.value, dict) else {}
            yield Edit(line.where(changed[0]), item.id, RESULT, "value", [whole | in_one_cell])

    def _of_whole_row(self, line: _Line, row: Row, changed: Sequence[str]) -> Iterator[Edit]:
        """Only the values that the row shows are found right, and so not its open cells."""
        if row.item.status == "waived" or not (said := self._verdict(line, has_edit=bool(changed))):
            return
        edit = Edit(line.where(VERDICT), row.item.id, "", said[0], reason=said[1], is_for_row=True)
        if edit.verdict == "wrong":
            yield edit
            return
        keys = {name: self._keys.get(name, name) for name in self._table.columns}
        deleted = {key for name, key in keys.items() if name not in line.columns}
        for name, cell in row.item.cells.items():
            if cell.status == "accepted" and name not in deleted:
                yield edit._replace(field=name)
        if changed and not row.item.cells:  # it was filled in by hand, and its blanks are right
            shown = (key for key in keys.values() if key not in deleted)
            yield from (edit._replace(field=key, verdict="value") for key in shown)

    def _of_evidence(self, line: _Line, row: Row) -> Iterator[Edit]:
        cells = {_plain(name): (name, cell) for name, cell in row.named_cells()}
        if not (found := cells.get(_plain(line.cell("field").value))):
            return
        (name, cell), item = found, row.item.id
        field = "" if row.whole and RESULT not in row.item.cells else self._keys.get(name, name)
        shown = workbook.shown_as_evidence(cell)
        is_edited = "value" in line.columns and self._is_edited(line, "value", shown)
        if is_edited:
            readings = _readings(line.cell("value"), cell.value, cell) or [line.cell("value").value]
            yield Edit(line.where("value"), item, field, "value", readings)
        elif row.item.status != "waived" and (said := self._verdict(line, has_edit=False)):
            yield Edit(line.where(VERDICT), item, field, said[0], reason=said[1])

    def _of_lone_answer(self, sheet: str) -> Iterator[Edit]:
        grid = self._book.sheets[sheet]
        columns = {cell.value: n for n, cell in enumerate(grid[0])} if grid[1:] else {}
        if isinstance(self._answer, dict | list):
            self.notes.append(f"Sheet {sheet} was not read. Correct the answer in the sheet Run.")
        elif ANSWER in columns:
            yield from self._of_answer(_Line(sheet, 1, columns, grid[1]), ANSWER, self._answer)

    def _of_run_sheet(self) -> Iterator[Edit]:
        for number, cells in enumerate(self._book.sheets.get("Run", ())):
            if cells[1:] and cells[0].value.startswith("Answer") and self._answer is not None:
                line = _Line("Run", number, {"value": 1}, cells)
                yield from self._of_answer(line, "value", as_text(self._answer))

    def _of_answer(self, line: _Line, heading: str, shown: Any) -> Iterator[Edit]:
        if self._is_edited(line, heading, shown):
            yield Edit(line.where(heading), ANSWER, "", "value", [line.cell(heading).value])

    # One cell

    def _is_edited(self, line: _Line, heading: str, shown: Any) -> bool:
        cell = line.cell(heading)
        if _is_same(shown, cell.value):
            return False
        if cell.unread == "picture":
            fault = "it holds a picture. Type its value."
        elif cell.unread:
            fault = "its formula has no value. Open the file in a spreadsheet program, and save it."
        elif _ERROR.fullmatch(cell.value):
            fault = f"it holds the error {cell.value}. Type its value."
        elif cell.value.startswith(TOO_LONG):
            fault = "it shows only the start of a long text. Replace all of it, or use --value."
        elif OPEN_CELL in cell.value:
            fault = f"replace all of {OPEN_CELL} with the value."
        else:
            return True
        self.faults.append(f"{line.where(heading)}: {fault}")
        return False

    def _verdict(
        self, line: _Line, *, has_edit: bool
    ) -> tuple[Literal["right", "wrong"], str] | None:
        """Beside a corrected value, "wrong" and a reason only explain the correction."""
        text, reason = line.cell(VERDICT).value.strip(), line.cell(REASON).value.strip()
        word, _, rest = text.partition(":")
        verdict, reason = _VERDICTS.get(word.strip(" .").casefold()), reason or rest.strip()
        if verdict == "right":
            return verdict, ""
        if verdict and reason and not has_edit:
            return verdict, reason
        if text and not verdict:
            self.faults.append(f"{line.where(VERDICT)}: write right or wrong, not {clip(text)!r}.")
        elif verdict and not has_edit:
            self.faults.append(f"{line.where(VERDICT)}: say why it is wrong, in {REASON}.")
        elif reason and not has_edit:
            self.faults.append(f"{line.where(REASON)}: write right or wrong, in {VERDICT}.")
        return None


def _places(name: str, headings: Sequence[str], ours: Sequence[str]) -> list[int]:
    """The columns with this heading or, if there are none, with one such as "End Date" for it."""
    exact = [n for n, one in enumerate(headings) if one == _plain(name)]
    alike = (n for n, one in enumerate(headings) if _loosely(one) == _loosely(name))
    return exact or [n for n in alike if headings[n] not in ours]


def _loosely(heading: str) -> str:
    return re.sub(r"[\s_-]", "", heading).casefold()


def _keys(row: Row) -> dict[str, str]:
    """By column, the field that it shows. One such as `status` has another name in a table."""
    if row.cells:
        return dict(zip(row.cells, row.item.cells, strict=True))
    result = row.whole.value if row.whole else row.item.result
    is_spread = isinstance(result, dict) and len(result) == len(row.values)
    return dict(zip(row.values, result, strict=True)) if is_spread else {}


def _plain(text: str) -> str:
    """Without what a spreadsheet may drop or change: control characters, line ends and spacing."""
    lines = (" ".join(line.split()) for line in _UNSEEN.sub("", text).splitlines())
    return "\n".join(filter(None, lines))


def _is_same(shown: Any, text: str) -> bool:
    if shown is None:
        return not text.strip()
    if isinstance(shown, bool):
        return text.strip().casefold() in (str(shown).casefold(), str(int(shown)))
    if isinstance(shown, float):
        number = _number(text)
        return number is not None and isclose(number, shown, rel_tol=1e-14)
    was, now = _plain(as_text(shown)), _plain(text)
    if text.startswith(TOO_LONG):
        return was.startswith(_plain(text.partition("] ")[2].removesuffix("…")))
    return was == now


def _number(text: str) -> float | None:
    with suppress(ValueError, RecursionError):
        if type(number := json.loads(text, parse_constant=str)) in (int, float):
            return number  # type: ignore[no-any-return]
    return None


def _readings(cell: SheetCell, old: Any, before: Cell | None) -> list[Any]:
    """What an edited cell may mean. None for an object that is not written as JSON."""
    text = cell.value.replace("\r\n", "\n").strip()
    if not text:
        return [None, []]
    if isinstance(old, dict):
        return [text] if text.startswith("{") else []
    if text.startswith("•") or (isinstance(old, list) and "•" in text):
        return [[*_entries(text, old if isinstance(old, list) else [], before)], text]
    if (number := _number(text)) is not None:
        # In a column of text, 5% is meant as it is shown, and not as 0.05.
        as_shown = styled.plain(cell.text).partition(" [exact: ")[0] or text
        return [as_shown] if isinstance(old, str) else [number, as_shown]
    flags = [text == "TRUE"] if text in ("TRUE", "FALSE") and not isinstance(old, str) else []
    return [*flags, text]


def _entries(text: str, old: Sequence[Any], before: Cell | None) -> Iterator[Any]:
    """A list has an entry to a line. One that was not touched stays exactly as it was."""
    untouched = {_plain(readable([one], before).removeprefix("•")): one for one in old}
    for piece in map(_plain, re.split(r"(?m)^\s*•", text)):
        if piece in untouched and piece:
            yield untouched[piece]
        else:
            yield from (untouched.get(line, line) for line in piece.splitlines())
