"""A workbook goes out, a reviewer changes it in a spreadsheet program, and it comes back."""

import json
import os
import shutil
import subprocess
from contextlib import closing
from datetime import date
from pathlib import Path
from zipfile import ZipFile

import pytest
from outputs import leases
from python_calamine import CalamineWorkbook
from xlsxwriter import Workbook

import signoff
from signoff import Ledger, SignoffError
from signoff.api.workbook_marks import record_from
from signoff.core.schemas import FLAG, NULL, TEXT, list_of, one_of, record_of
from signoff.store import DEFAULT_LEDGER, open_store
from support import cli, fanout, honest, items, safe

NUMBER, DATE = {"type": "number"}, {"type": "string", "format": "date"}
TYPES = {"text": TEXT, "sum": NUMBER, "day": DATE, "flag": FLAG, "names": list_of(TEXT)}
SHAPE = record_of(**{name: one_of(kind, NULL) for name, kind in TYPES.items()})
ROW = {"text": "Ann", "sum": 900, "day": "2027-05-01", "flag": True, "names": ["A; B", "C\nD"]}
TEXTS = ["007", "=1+1", "-5", "1e5", "TRUE", "2027-05-01", " a  b ", "a\r\nb\tc", "\x07_x0041_"]
TEXTS += ["'quoted", "#N/A", "<r>x</r>", "😀" * 20_000, "", "[OPEN]", "a\u2028b\xa0c"]
SUMS = [0.1 + 0.2, 1 / 3, 10**20, 123456789012345678, -0.0, 1e-30, 1e300, 5.0]
ODD = [ROW | {"text": one} for one in TEXTS] + [ROW | {"sum": one} for one in SUMS]
ODD += [ROW | {"day": "1850-01-01", "flag": False, "names": []}, dict.fromkeys(ROW)]


def exported(*rows, typed=True, paths=(), **options):
    def read(brief):
        return honest(brief) | {"result": rows[int(brief.items[0].id[3:]) - 1]}

    team = fanout(safe(read, result=SHAPE if typed else None))
    result = signoff.run("Terms?", [*items(len(rows)), *paths], team=team, **options)
    return opened(result)


def opened(result):
    """Each sheet, as a list of rows that are keyed by their headings."""
    signoff.export(result, "out.xlsx")
    book = CalamineWorkbook.from_path("out.xlsx")
    grids = {
        name: book.get_sheet_by_name(name, load_merged_cells=False).to_python()
        for name in book.sheet_names
    }
    return {
        name.split()[0]: grid
        if name == "Export"
        else [dict(zip(grid[0], row, strict=True)) for row in grid[1:]]
        for name, grid in grids.items()
    }


def save(book, title=()):
    """As Excel does: with shared strings, dates as numbers in a local format, and hidden cells."""
    with Workbook("in.xlsx", {"default_date_format": "d/m/yy"}) as file:
        for name, rows in book.items():
            sheet = file.add_worksheet(name)
            if name != "Export":
                rows = [*title, [*rows[0]], *([*row.values()] for row in rows)]
            for y, row in enumerate(rows):
                for x, value in enumerate(row):
                    is_text = isinstance(value, str)
                    (sheet.write_string if is_text and value else sheet.write)(y, x, value)
            sheet.set_row(2, None, None, {"hidden": True})
            sheet.set_column(2, 2, None, None, {"hidden": True})
    return Path("in.xlsx")


def take(file, run="r1"):
    with closing(open_store(DEFAULT_LEDGER)) as store:
        found = record_from(store, run, file).marks
    return {
        (one.item, one.field): one.value if one.verdict == "value" else one.reason or "right"
        for one in found
    }


def test_a_workbook_that_nobody_changed_makes_no_marks():
    exported(*ODD)
    assert take(Path("out.xlsx")) == {}


@pytest.mark.skipif(
    not os.environ.get("CI") and not shutil.which("soffice"), reason="needs LibreOffice"
)
def test_only_real_edits_come_back_from_libreoffice(tmp_path):
    book = exported(*ODD)
    book["Results"][0] |= {"day": date(2030, 1, 2), "flag": False, "sum": 1.234}
    save(
        {
            name: rows[:1] if name == "Results" else rows
            for name, rows in book.items()
            if name != "Evidence"
        }
    )
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", "saved"]
    subprocess.run([*command, "out.xlsx", "in.xlsx"], check=True, capture_output=True)
    assert take(Path("saved/out.xlsx")) == {}
    assert [*take(Path("saved/in.xlsx")).values()] == [1.234, "2030-01-02", False]


def test_edits_are_found_after_sorting_moving_hiding_adding_and_deleting():
    book = exported(ROW, ROW, ROW, ROW)
    first, second, _, last = book["Results"]
    first |= {"text": 12.5, "sum": "$1,200", "day": date(2028, 2, 29), "flag": ""}
    second |= {"names": "• A; B\n• C\nD\n• E\nF", "sum": "900.00", "day": "1 May 2027"}
    total = dict.fromkeys(first, "") | {"item": "Total", "sum": 5}
    rows = [last, second, first, total]
    book["Results"] = [{"mine": "x", **dict(reversed(row.items()))} for row in rows]
    book["Evidence"][-1]["value"] = '["Z"]'
    assert take(save(book, title=[["My review"], []])) == {
        ("doc2", "names"): ["A; B", "C\nD", "E", "F"],
        ("doc1", "text"): "12.5",
        ("doc1", "sum"): 1200,
        ("doc1", "day"): "2028-02-29",
        ("doc1", "flag"): None,
        ("doc4", "names"): ["Z"],
    }
    result = Ledger().result("r1")
    assert (result.status, result.items[0].result["sum"]) == ("complete", 1200)


def test_a_row_that_is_right_says_nothing_of_a_column_that_was_deleted():
    book = exported(ROW)
    book["Results"][0]["your_verdict"] = "right"
    del book["Results"][0]["sum"]
    assert {field for _, field in take(save(book))} == ROW.keys() - {"sum"}


def test_a_renamed_sheet_of_evidence_is_not_passed_over_in_silence():
    book = exported(ROW)
    book["Mine"] = book.pop("Evidence")
    assert "Sheet Mine was not read" in cli("mark", "r1", "--from", str(save(book))).stderr


def test_verdicts_are_for_a_row_or_a_cell_and_a_second_import_adds_nothing():
    book = exported(ROW, ROW)
    book["Results"][0] |= {"your_verdict": "Right", "sum": 5}
    book["Evidence"][0] |= {"your_verdict": "wrong", "your_reason": "That is the agent."}
    book["Evidence"][5] |= {"your_verdict": "right"}
    assert take(save(book)) == {
        ("doc1", "sum"): 5,
        ("doc1", "text"): "That is the agent.",
        ("doc2", "text"): "right",
        **{("doc1", name): "right" for name in ("day", "flag", "names")},
    }
    assert Ledger().result("r1").coverage.missing == ["doc1"]
    assert take(save(book)) == {}
    book["Results"][1]["sum"] = 6
    assert take(save(book)) == {("doc2", "sum"): 6}


def test_headings_may_be_tidied_and_a_reviewers_own_may_resemble_one():
    book = exported(ROW)
    row = book["Results"][0] | {"your_verdict": "right", "text": "Bo"}
    book["Results"] = [{name.replace("_", " ").title(): one for name, one in row.items()}]
    book["Results"][0] |= {"sum": 900, "Sum": 1}
    found = take(save(book))
    assert (found["doc1", "text"], found["doc1", "sum"]) == ("Bo", "right")


def test_a_row_that_is_sent_back_need_change_only_one_cell():
    team = fanout(safe(lambda b: honest(b) | {"result": ROW | {"sum": b.attempt}}, result=SHAPE))
    book = opened(signoff.run("Terms?", items(1), team=team))
    book["Results"][0]["your_verdict"] = "wrong: It is the old lease."
    assert {*take(save(book)).values()} == {"It is the old lease."}
    assert signoff.resume("r1", team=team).items[0].result == ROW | {"sum": 2}
    with pytest.raises(SignoffError, match="out of date"):
        take(save(book))


def test_an_open_cell_is_left_filled_in_or_accepted_as_proposed():
    book = opened(leases.run())
    assert take(save(book)) == {}
    book["Results"][1]["your_verdict"] = "right"
    assert ("wrong.txt", "rent") not in take(save(book))
    book["Results"][2]["pets"] = ""
    book["Evidence"][5]["your_verdict"] = "right"
    assert take(save(book)) == {("scan.pdf", "pets"): None, ("wrong.txt", "rent"): "right"}
    assert take(save(book)) == {}
    assert Ledger().result("r1").items[1].result["rent"] == 4242


def test_an_unreadable_file_is_filled_in_by_hand():
    Path("z.pdf").write_bytes(b"not a PDF")
    book = exported(ROW, paths=["z.pdf"])
    book["Results"][1] |= {"sum": 7, "your_verdict": "right"}
    assert len(take(save(book))) == len(ROW)
    assert Ledger().result("r1").items[1].result == dict.fromkeys(ROW) | {"sum": 7}
    assert take(save(book)) == {}


def test_a_result_with_no_type_keeps_its_other_keys():
    book = exported({"status": "let", "n": 1}, "Soon.", typed=False)
    book["Results"][0]["result.status"], book["Results"][1]["result"] = "sold", "Late."
    assert [*take(save(book)).values()] == [{"status": "sold", "n": 1}, "Late."]
    assert take(save(book)) == {}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"day": "soon"}, r"sheet Results, row 3, column day \(E3\): 'soon' does not fit"),
        ({"day": "01/02/2027"}, "column day .* does not fit"),
        ({"text": "#REF!"}, "holds the error #REF!"),
        ({"your_verdict": "wrong"}, "say why it is wrong"),
        ({"your_verdict": "maybe"}, "write right or wrong"),
        ({"your_reason": "Too high."}, "column your_reason .* write right or wrong"),
        ({"item": "doc1", "sum": 2}, "row 3, column sum .* contradicts sheet Results, row 2"),
    ],
)
def test_a_bad_cell_is_named_and_nothing_is_recorded(change, message):
    book = exported(ROW, ROW)
    book["Results"][0]["sum"] = 1
    book["Results"][1] |= change
    with pytest.raises(SignoffError, match=message):
        take(save(book))
    assert not Ledger().result("r1").marks


@pytest.mark.parametrize("what", [{"value": 1}, {"wrong": "No."}])
def test_a_stale_workbook_is_refused_by_the_cells_that_have_changed(what):
    book = exported(ROW, ROW)
    Ledger().mark("r1", "doc1", right=True)
    assert take(save(book)) == {}
    Ledger().mark("r1", "doc2", field="sum", **what)
    book["Results"][0]["text"] = "Bo"
    with pytest.raises(SignoffError, match=r"in.xlsx: it is out of date.*: doc2 \(sum\)\."):
        take(save(book))


def test_a_workbook_of_another_run_or_ledger_or_of_none_is_refused():
    exported(ROW)
    with pytest.raises(SignoffError, match="the workbook of run r2, not of run r1"):
        take(save(exported(ROW)))
    book = exported(ROW, ledger="other.db")
    with pytest.raises(SignoffError, match="another run r1: one in another ledger"):
        take(save(book))
    with pytest.raises(SignoffError, match="lacks the hidden sheet"):
        take(save({"Results": book["Results"]}))


def test_the_command_shows_what_changed():
    book = exported(ROW)
    book["Results"][0]["sum"] = 950
    done = cli("mark", "r1", "--from", save(book))
    assert ["doc1", "sum", "900", "950"] in [line.split() for line in done.stdout.splitlines()]
    again = cli("mark", "r1", "--from", "in.xlsx", "--json")
    assert (again.returncode, len(json.loads(again.stdout)["marks"])) == (0, 1)


def test_an_export_does_not_replace_a_workbook_that_a_reviewer_has_saved():
    signoff.run("When?", items(1), team=fanout(safe(honest)))
    assert [cli("show", "r1", "--out", "a.xlsx").returncode for _ in range(2)] == [0, 0]
    with ZipFile("a.xlsx") as ours, ZipFile("saved.xlsx", "w") as saved:
        for name in ours.namelist():
            saved.writestr(name, ours.read(name).replace(b"2031", b"2040"))
    before, refused = Path("saved.xlsx").read_bytes(), cli("show", "r1", "--out", "saved.xlsx")
    assert "someone has edited" in refused.stderr and Path("saved.xlsx").read_bytes() == before
