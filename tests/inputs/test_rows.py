import datetime
from pathlib import Path

import pytest
from xlsxwriter import Workbook

from signoff.core.contract import Item
from signoff.core.errors import UsageError
from signoff.inputs import limits
from signoff.inputs.rows import read_rows

CLEAN = 'name,zip\nCafé,01234\n"Bo, Jr",90210\n'
FIELDS = [{"name": "Café", "zip": "01234"}, {"name": "Bo, Jr", "zip": "90210"}]
GRID = [["name", "zip"], ["Café", "01234"], ["Bo, Jr", 90210]]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(text, name="t.csv", codec="utf-8"):
    Path(name).write_bytes(text.encode(codec))
    return name


def workbook(*grids, at=(0, 0), hide=False):
    with Workbook("t.xlsx") as book:
        for n, grid in enumerate(grids):
            sheet = book.add_worksheet()
            for row, values in enumerate(grid):
                sheet.write_row(at[0] + row, at[1], values)
            if n and hide:
                sheet.hide()
    return "t.xlsx"


def fields(path, encoding=None):
    return [item.fields for item in read_rows(path, encoding)]


def refusal(path):
    with pytest.raises(UsageError) as caught:
        read_rows(path)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def test_each_data_row_is_an_item_whose_cells_can_be_quoted():
    save('id,note\n\n007,"said ""no""\r\ntwice"\n\n8,\n')
    note = 'said "no"\ntwice'
    assert read_rows("./t.csv") == [
        Item(id="t.csv#1", text=f"id: 007\nnote: {note}", fields={"id": "007", "note": note}),
        Item(id="t.csv#2", text="id: 8\nnote: ", fields={"id": "8", "note": ""}),
    ]


@pytest.mark.parametrize("name", ["t.csv", "t.TSV"])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r\r\n"),
        CLEAN.replace("\n", ",\n"),
        "name;zip\nCafé;01234\nBo, Jr;90210",
        "name\tzip\nCafé\t01234\nBo, Jr\t90210\n",
        'name, zip\nCafé, 01234\n"Bo, Jr", 90210\n',
        "sep=:\nname:zip\nCafé:01234\nBo, Jr:90210\n",
        "\n,\n" + CLEAN + ",\n  \n",
        "Tenants\n" + CLEAN,
        "Tenants,\nMarch 2026,\n,\n" + CLEAN,
        "Tenants, March\n\nname;zip\nCafé;01234\nBo, Jr;90210\n",
    ],
)
def test_a_table_is_the_same_however_it_was_laid_out(text, name):
    assert fields(save(text, name)) == FIELDS


@pytest.mark.parametrize(
    ("codec", "encoding"), [("utf-8-sig", None), ("utf-16", None), ("cp1252", "windows-1252")]
)
def test_a_table_is_the_same_however_it_was_encoded(codec, encoding):
    assert fields(save(CLEAN, codec=codec), encoding) == FIELDS


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("a;b\n1,5;2,5\n3,5;4,5\n", {"a": "1,5", "b": "2,5"}),
        ("name;rent, EUR\nAnn;1,5\nBo;2,5\n", {"name": "Ann", "rent, EUR": "1,5"}),
        ("name,tags\n" + "ann,a;b;c;d;e;f\n" * 30, {"name": "ann", "tags": "a;b;c;d;e;f"}),
        (
            "name,tags\n" + '"a n",a|b|c|d|e|f\nb,g|h|i|j|k|l\n' * 30,
            {"name": "a n", "tags": "a|b|c|d|e|f"},
        ),
        (
            "name,tags\n" + "ann,a;b;c;d;e;f\n" * 30 + '"b, c",a\n',
            {"name": "ann", "tags": "a;b;c;d;e;f"},
        ),
        (
            "name;note\n" + "ann;a,b,c,d,e,f\n" * 30 + "bo;a\n",
            {"name": "ann", "note": "a,b,c,d,e,f"},
        ),
        ("Report, March\n\na,b,c\n1,2,3\n", {"a": "1", "b": "2", "c": "3"}),
    ],
)
def test_punctuation_in_cells_is_not_taken_for_the_separator(text, first):
    assert fields(save(text))[0] == first


@pytest.mark.parametrize(
    ("text", "cells"),
    [
        ("q\nWho is it?\n12\n", ["Who is it?", "12"]),
        ('q\nWho?\n"Where, when?"\nWhy; how?\n', ["Who?", "Where, when?", "Why; how?"]),
        ("q\nA;B\nC\n\nD\n", ["A;B", "C", "D"]),
    ],
)
def test_a_table_may_have_one_column(text, cells):
    assert fields(save(text)) == [{"q": cell} for cell in cells]


def test_a_cell_may_be_long():
    cell = "word, and\n" * 50_000
    assert fields(save(f'a,b\n1,"{cell}"\n')) == [{"a": "1", "b": cell}]


def test_a_large_table_is_read_to_its_end():
    items = read_rows(save("n;square\n" + "".join(f"{n};{n * n}\n" for n in range(1, 20_001))))
    assert (items[-1].id, items[-1].text) == ("t.csv#20000", "n: 20000\nsquare: 400000000")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no data rows"),
        ("a,b\n,\n", "no data rows"),
        ("Title\n\na,b\n", "no data rows"),
        ("a,b,a\n1,2,3\n", "line 1: columns 1 and 3 are both named 'a'"),
        ("a,,c\n1,2,3\n", "line 1: column 2 has a value on line 2 but no name"),
        (",name\nx,Ann\ny,Bo\n", "line 1: column 1 has a value on line 2 but no name"),
        ("name,\nAnn,12\nBo,13\n", "line 1: column 2 has a value on line 2 but no name"),
        ('a,b\n1,"x\ny"\n2\n', "line 4: 1 cell, but the header on line 1 has 2"),
        ("sep=;\na;b\n1;2;3\n", "line 3: 3 cells, but the header on line 2 has 2"),
        ("a,b\nx,y,z\nu,v,w\n", "line 2: 3 cells, but the header on line 1 has 2"),
        ("name\nSmith, J\nDoe, K\n", "line 2: 2 cells, but the header on line 1 has 1"),
        ("Title\n\nq\nWho?\n", "line 1: this may be a title or the header"),
        ('a,b\n1,"x\n2,y\n', "line 2: a cell opens with a quote"),
        ('{"a": 1}\n', "this is JSON"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_line(text, message):
    assert refusal(save(text)).startswith(f"t.csv: {message}")


def test_too_many_rows_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "MAX_ITEMS", 2)
    assert fields(save(CLEAN)) == FIELDS
    assert "over the limit of 2 rows" in refusal(save(CLEAN + "Cy,1\n"))


def test_json_values_keep_their_types_and_their_text_is_unescaped():
    line = '{"n": 1.5, "ok": true, "no": null, "deep": {"q": ["a \\"b\\" \\u00e9\u2028"]}}'
    (item,) = read_rows(save(f"\r\n{line}\r\n\r\n", "t.jsonl", "utf-16"))
    assert item.id == "t.jsonl#1"
    assert item.fields == {"n": 1.5, "ok": True, "no": None, "deep": {"q": ['a "b" é\u2028']}}
    assert item.text == 'n: 1.5\nok: true\nno: null\ndeep: {q: [a "b" é\u2028]}'


@pytest.mark.parametrize(
    "line", ['{"a": 1,}', '{"a": NaN}', '{"a": "\\ud800"}', "[1]", "[" * 5000], ids=range(5)
)
def test_a_bad_json_line_is_named(line):
    assert refusal(save(f'{{"a": 1}}\n\n{line}\n', "t.jsonl")).startswith("t.jsonl: line 3: not ")


def test_a_sheet_reads_like_its_csv():
    assert fields(workbook(GRID)) == FIELDS
    assert fields(workbook([["Tenants"], [], *GRID], at=(2, 1))) == FIELDS
    assert fields(workbook([["Tenants"], *GRID], at=(2, 1))) == FIELDS
    assert fields(workbook([], GRID)) == FIELDS
    assert fields(workbook(GRID, [["lookup"]], hide=True)) == FIELDS


def test_the_values_of_a_sheet_become_text():
    with Workbook("t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, [*"abcde", 2026])
        sheet.write_row(1, 0, [0.1 + 0.7, 1234567890123456, True])
        sheet.write(1, 3, datetime.date(2027, 6, 30), book.add_format({"num_format": "d/m/yy"}))
        sheet.write(1, 4, 1.5, book.add_format({"num_format": "[h]:mm"}))
    assert fields("t.xlsx") == [
        {
            "a": "0.8",
            "b": "1234567890123456",
            "c": "TRUE",
            "d": "2027-06-30",
            "e": "36:00:00",
            "2026": "",
        }
    ]


def test_a_fault_in_a_sheet_is_named_by_its_row():
    assert "line 5: columns 2 and 3" in refusal(workbook([["a", "a"], [1, 2]], at=(4, 1)))


def test_several_sheets_are_refused():
    assert "'Sheet1', 'Sheet2'. Name one with --sheet" in refusal(workbook(GRID, GRID))


def test_a_sheet_is_chosen_by_name():
    book = workbook(GRID, [["note"], ["Paid."]])
    assert [row.text for row in read_rows(book, sheet="Sheet2")] == ["note: Paid."]
    with pytest.raises(UsageError, match="Did you mean 'Sheet2'"):
        read_rows(book, sheet="Shet2")
    with pytest.raises(UsageError, match="only a workbook has sheets"):
        read_rows(save(CLEAN, "t.csv"), sheet="Sheet2")


def test_a_document_is_no_table():
    assert "Name it without --rows" in refusal(save(CLEAN, "t.pdf"))


def test_a_file_that_is_no_workbook_is_refused():
    assert "not what its ending says" in refusal(save(CLEAN, "t.xlsx"))
    assert "Save the table as XLSX or CSV" in refusal(save(CLEAN, "t.xlsb"))


@pytest.mark.parametrize("table", [GRID, []])
def test_a_cell_far_from_the_table_does_not_fill_the_memory(table):
    with Workbook("t.xlsx") as book:
        sheet = book.add_worksheet()
        for row, values in enumerate(table):
            sheet.write_row(row, 0, values)
        sheet.write(1_000_000, 16_000, "stray")
    assert "Delete any stray cell" in refusal("t.xlsx")


def test_a_workbook_that_unpacks_too_large_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 100)
    assert "once unpacked" in refusal(workbook(GRID))


def test_a_json_list_gives_a_row_for_each_object():
    assert fields(save('[\n {"n": 1},\n {},\n {"n": [2]}\n]', "t.json")) == [{"n": 1}, {"n": [2]}]
    assert "entry 2 is not a JSON object" in refusal(save('[{"n": 1}, 2]', "t.json"))
    assert "line 2 column" in refusal(save('[{"n": 1},\n]', "t.json"))


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ([["name", ""], ["Al", "urgent"], ["Bo", ""], ["Cy", ""]], "line 1: this may be a title"),
        ([["name", "", ""], ["Al", "a", "b"], ["Bo", "c", "d"]], "line 1: this may be a title"),
        ([["name", ""], ["Al", ""], ["Bo", "urgent"], ["Cy", ""]], "line 2: this may be a title"),
        ([["Al", "900"], ["Bo", "1200.50"]], "line 1: '900' is like the values below it"),
        ([["Al", "2027-06-30"], ["Bo", "2028-01-31"]], "line 1: '2027-06-30' is like"),
        ([["al@example.com"], ["bo@example.com"]], "line 1: 'al@example.com' is like"),
        ([["T-1", "A leak"], ["T-2", "No heat"]], "line 1: 'T-1' is like"),
        ([["Al", "urgent"], ["Bo", "late"], ["Cy", "urgent"]], "line 1: 'urgent' is like"),
        ([["Rents", ""], ["", ""], ["Al", "900"], ["Bo", "800"]], "line 3: '900' is like"),
        ([["Al", "3 March 2027"], ["Bo", "12 May 2028"]], "line 1: '3 March 2027' is like"),
        ([["Al", "Oslo"], *[["Bo", "Rome"]] * 40, ["Cy", "Oslo"]], "line 1: 'Oslo' is like"),
        ([["The roof leaks again."], ["We have no heat!"]], "line 1: 'The roof leaks again.' is"),
        ([["Al", "The roof leaks again."], ["Bo", "We have no heat."]], "line 1: 'The roof"),
    ],
)
def test_a_data_row_never_becomes_the_header(grid, message):
    assert message in refusal(save("\n".join(map(",".join, grid))))
    assert message in refusal(workbook(grid))


@pytest.mark.parametrize(
    "lines",
    [
        ["name,city", "Al,Oslo", "Bo,Rome"],
        ["comment", "The roof leaks again.", "We have no heat."],
        ["What went wrong for you?", "The roof leaks again.", "We have no heat."],
        ["name,Say what went wrong.", "Al Fry,The roof leaks again.", "Bo Li,We have no heat."],
        ["The staff were kind.,The room was clean.", "Agree,Agree", "Disagree,Agree"],
        ["count,word", *["9,the"] * 40, "2,word"],
    ],
)
def test_a_header_of_words_above_words_is_a_header(lines):
    rows = fields(save("\n".join(lines)))
    assert ([*rows[0]], len(rows)) == (lines[0].split(","), len(lines) - 1)


def test_written_dates_may_head_figures_below_a_title():
    rows = fields(save('Balances\nitem,"Dec 31, 2027"\nCash,100\nDebt,50'))
    assert [row["Dec 31, 2027"] for row in rows] == ["100", "50"]
    assert "is like" in refusal(save('name\nAl,"Dec 31, 2027"\nBo,"May 1, 2028"\nCy,"May 2, 2028"'))


@pytest.mark.parametrize(
    "header", ["unit,2025,2026,2027", "unit,1,2,3", "unit,Q1,Q2,Q3", "unit,1/1/26,1/2/26,1/3/26"]
)
def test_years_months_and_dates_may_name_columns(header):
    assert list(fields(save(f"{header}\nA,900,950,990\nB,1,2,3\n"))[0]) == header.split(",")
