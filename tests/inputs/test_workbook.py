import io
from pathlib import Path

import pytest
from xlsxwriter import Workbook

from office_samples import scan
from signoff.inputs import workbook
from signoff.inputs.converter import watchdog
from signoff.inputs.documents import read_document
from signoff.inputs.rows import read_rows


@pytest.mark.parametrize(
    ("value", "code", "text"),
    [
        (0.07, "0%", "7%"),
        (0.07, 9, "7%"),
        (-1200.5, '#,##0.00 "€";(#,##0.00 "€")', "(1,200.50 €)"),
        (1200, '_($* #,##0.00_);_($* (#,##0.00);_($* "-"??_)', "$1,200.00"),
        (0, '#,##0;-#,##0;"-"', "-"),
        (12, '0 "days"', "12 days"),
        (0.04567, "0.0%", "4.6% [exact: 0.04567]"),
        (5000, "#,##0,", "5 [exact: 5000]"),
        (0.4, "0", "0 [exact: 0.4]"),
        (-900, "#,##0;[Red]#,##0", "900 [exact: -900]"),
        (-1200.125, "#,##0.00", "-1,200.13 [exact: -1200.125]"),
        (1.005, "0.00", "1.01 [exact: 1.005]"),
        (70, ";;;", "[hidden: 70]"),
    ],
)
def test_a_cell_shows_its_format_and_loses_no_digit(value, code, text):
    with Workbook("t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "sum")
        sheet.write(1, 0, value, book.add_format({"num_format": code}))
    (row,) = read_rows("t.xlsx")
    assert (row.text, row.fields) == (f"sum: {text}", {"sum": str(value)})


def test_a_formula_that_was_never_calculated_is_unread_and_not_0():
    with Workbook("t.xlsx") as book:
        sheet = book.add_worksheet("Rents")
        sheet.write_row(0, 0, ["month", "year", "due"])
        sheet.write_row(1, 0, [900, "=A2*12", 0])
    (row,) = read_rows("t.xlsx")
    assert row.fields == {"month": "900", "year": "=A2*12", "due": "0"}
    assert [part.where for part in row.unread] == ["column year"]
    (part,) = read_document(Path("t.xlsx"), None).unread
    assert (part.where, "no value for B2" in part.reason) == ("sheet Rents, formulas", True)


def test_a_stray_cell_on_a_hidden_sheet_does_not_stop_the_rows():
    with Workbook("t.xlsx") as book:
        book.add_worksheet().write_column(0, 0, ["unit", "A"])
        (old := book.add_worksheet()).write(1_000_000, 16_000, "stray")
        old.hide()
    assert [row.text for row in read_rows("t.xlsx")] == ["unit: A"]


def test_a_picture_in_a_cell_is_unread_and_no_error_value():
    with Workbook("t.xlsx") as book:
        (sheet := book.add_worksheet("Costs")).write_column(0, 0, ["receipt"])
        sheet.embed_image(1, 0, "a.png", {"image_data": io.BytesIO(scan())})
    (row,) = read_rows("t.xlsx")
    assert (row.text, row.unread[0].where) == ("receipt: [picture]", "column receipt")
    assert read_document(Path("t.xlsx"), None).unread[0].where == "sheet Costs, pictures"


def test_the_time_limit_starts_again_in_a_long_sheet(monkeypatch):
    with Workbook(data := io.BytesIO()) as book:
        book.add_worksheet().write_column(0, 0, range(10_001))
    restarts = []
    monkeypatch.setattr(watchdog, "restart", lambda: restarts.append(1))
    assert len(workbook.read_table(Path("t.xlsx"), data.getvalue(), None)) == 10_001
    assert len(restarts) == 1
