"""Every export, and the terminal, has each cell with its evidence."""

import io
import re
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest
from outputs import leases
from outputs.test_export import NASTY, Page, csv_rows, sheet_rows, sheets
from tools.sites import needs

import signoff
from signoff import Item, Ledger, Team, export
from signoff.core.cells import Cell
from signoff.core.schemas import TEXT, record_of
from signoff.outputs import files, workbook
from signoff.outputs.export import render
from signoff.outputs.table import readable
from support import cli, fanout, honest, safe, write

FOR_PEOPLE = ["csv", "xlsx", "html", "md", "terminal"]
NOT_STATED, REDACTED, NOT_READ = "Not stated.", "Redacted or left blank", "Could not read page 2."


@pytest.fixture
def result():
    return leases.run()


def part(result, name):
    return zipfile.ZipFile(io.BytesIO(render(result, "xlsx"))).read(f"xl/{name}.xml").decode()


def shown(result, kind):
    """All that the format shows, in one line."""
    if kind == "terminal":
        return " ".join(cli("show", result.run).stdout.rpartition("cost of")[2].split())
    if kind == "xlsx":
        return " ".join(str(x) for rows in sheets(result).values() for row in rows for x in row)
    if kind == "csv":
        return " ".join(text for row in csv_rows(result) for text in row.values())
    return " ".join(Page(result, kind).texts)


def by_item(result, kind):
    """What the format shows in each item's own rows."""
    if kind in ("csv", "xlsx"):
        rows = csv_rows(result) if kind == "csv" else sheet_rows(result)
        return {row["item"]: " ".join(map(str, row.values())) for row in rows}
    names = "|".join(re.escape(item.id) for item in result.items)
    if kind == "terminal":
        text = cli("show", result.run).stdout.rpartition("cost of")[2].partition("\nRun r")[0]
        pieces = re.split(rf"\n({names}) ", text)
    else:
        pieces = re.split(rf"\0({names})\0", "\0".join(Page(result, kind).texts))
    found = dict.fromkeys(pieces[1::2], "")
    for name, text in zip(pieces[1::2], pieces[2::2], strict=True):
        found[name] += text
    return found


def with_cell(result, cell):
    """One item, whose rent is this cell."""
    item = replace(result.items[0], result={"rent": cell.value}, cells={"rent": cell})
    return result.model_copy(update={"items": [item]})


@pytest.mark.parametrize("kind", FOR_PEOPLE)
def test_values_quotes_places_and_supports_are_shown(result, kind):
    text = shown(result, kind)
    for wanted in (leases.RENT, "line 2", "copied", "judged", "searched", "Ada Finch", "$"):
        assert wanted in text


@pytest.mark.parametrize("kind", FOR_PEOPLE)
def test_a_row_has_its_own_caveats_and_says_why_a_cell_is_blank(result, kind):
    good, wrong, scan = by_item(result, kind).values()
    assert [why in good for why in (NOT_STATED, REDACTED, NOT_READ)] == [True, True, False]
    assert [why in scan for why in (NOT_STATED, REDACTED, NOT_READ)] == [False, True, True]
    for caveat in (leases.CAVEAT, leases.NOTE, "page 2: It is a scan."):
        assert [caveat in row for row in (good, wrong, scan)] == [False, False, True]


@pytest.mark.parametrize("kind", FOR_PEOPLE)
def test_an_open_cell_is_marked_and_its_value_is_only_a_proposal(result, kind):
    rows = by_item(result, kind)
    assert [bool(re.search(r"\bopen\b", row, re.I)) for row in rows.values()][1:] == [True, True]
    assert "open" not in rows["good.txt"].lower()
    text = shown(result, kind)
    assert "Proposed, not accepted: 4242" in text
    assert not re.search("(?<!not ')(?<!than ')(?<!not accepted: )4,?242", text)


@pytest.mark.parametrize("kind", FOR_PEOPLE)
def test_after_its_waiver_an_unread_part_is_still_named_in_its_row(result, kind):
    assert "missing" in by_item(result, kind)["scan.pdf"].lower()
    Ledger().waive_unread(result.run, "It is blank.")
    row = by_item(Ledger().result(result.run), kind)["scan.pdf"]
    assert ("page 2: It is a scan." in row, NOT_READ in row, "missing" in row) == (
        True,
        True,
        False,
    )


def test_the_terminal_says_how_to_waive_unread_parts(result):
    assert "signoff waive r1 --unread REASON" in shown(result, "terminal")
    Ledger().waive_unread(result.run, "It is blank.")
    assert "--unread" not in shown(result, "terminal")


@pytest.mark.parametrize("kind", ["csv", "xlsx", "html", "md"])
def test_a_row_that_was_searched_by_passage_says_so(result, kind):
    result.items[1].by_passage = True
    said = ["Searched by passage" in row for row in by_item(result, kind).values()]
    assert said == [False, True, False]


def test_a_csv_has_only_accepted_values_each_beside_its_evidence(result):
    good, wrong, _ = csv_rows(result)
    assert {key: text for key, text in good.items() if key.startswith("rent")} == {
        "rent": "1014.5",
        "rent:status": "accepted",
        "rent:currency": "$",
        "rent:support": "copied",
        "rent:note": "",
        "rent:quote": leases.RENT,
        "rent:where": "line 2",
    }
    assert (wrong["rent"], wrong["rent:status"], wrong["status"]) == ("", "open", "missing")
    assert wrong["parties"] == good["parties"] == '["Orchard Ltd","Ada Finch"]'
    assert (good["pets"], good["pets:status"]) == ("", "accepted")


def test_a_field_keeps_its_name_beside_the_columns_about_a_cell():
    given = {"result": "2031", "result:status": "paid", "status": "ends"}
    worker = safe(
        lambda b: honest(b) | {"result": given}, result=record_of(**dict.fromkeys(given, TEXT))
    )
    (row,) = csv_rows(signoff.run("When?", [Item(id="a", text="2031")], team=fanout(worker)))
    assert (row["result"], row["result:status"], row["result.status"]) == ("2031", "paid", "ends")
    assert (row["status"], row["result:status_"], row["result:support"]) == ("accepted",) * 2 + (
        "copied",
    )


def test_a_workbook_has_a_clean_table_and_a_row_of_evidence_for_each_cell(result):
    good, wrong, _ = sheet_rows(result)
    assert [good[name] for name in leases.TYPES] == [
        1014.5,
        "• Orchard Ltd\n• Ada Finch",
        False,
        "",
        "",
    ]
    assert (wrong["rent"], wrong["sublet"]) == ("[OPEN]", False)
    assert r'formatCode="\$#,##0.00"' in part(result, "styles")
    assert re.search(
        rf'<comment ref="C2".*?copied\n“{re.escape(leases.RENT)}” line 2', part(result, "comments1")
    )
    second_row = re.findall("<row .*?>", part(result, "worksheets/sheet1"))[1]
    assert ('ht="60"' in second_row, "customHeight" in second_row) == (True, False)
    headings, *rows = sheets(result)["Evidence"]
    assert headings == [*workbook.EVIDENCE, *workbook.REVIEW]
    assert [row[:2] for row in rows] == [
        [i.id, name] for i in result.items for name in leases.TYPES
    ]
    assert rows[0][2:9] == [1014.5, "$", "accepted", "copied", leases.RENT, "line 2", ""]


def test_a_large_workbook_has_the_same_sheets_and_is_known_as_a_result(result, monkeypatch):
    result.items[0].caveats += NASTY
    small = sheets(result)
    monkeypatch.setattr(workbook, "LARGE", 1)
    export(result, "large.xlsx")
    assert sheets(result) == small
    assert "xl/comments1.xml" not in zipfile.ZipFile("large.xlsx").namelist()
    assert files.rank_of_file(Path("large.xlsx")) == files.rank_of(result)


def test_a_very_large_workbook_has_the_evidence_in_each_row(result, monkeypatch):
    monkeypatch.setattr(workbook, "MOST_EVIDENCE", 1)
    good, wrong, _ = (row["cell_evidence"].splitlines() for row in sheet_rows(result))
    assert good[0] == f"rent: copied “{leases.RENT}” line 2"
    assert wrong[0].startswith("rent: OPEN Proposed, not accepted: 4242")
    assert "Evidence" not in sheets(result)


@pytest.mark.parametrize(
    ("currency", "code"), [("EUR", r"#,##0\ \E\U\R"), ("0;[@", r"\0\;\[\@#,##0")]
)
def test_a_currency_is_literal_text_in_its_number_format(result, currency, code):
    cell = Cell(value=1250, status="accepted", support="copied", currency=currency)
    assert f'formatCode="{code}"' in part(with_cell(result, cell), "styles")


@pytest.mark.parametrize(
    ("value", "currency", "text"),
    [
        (2400, "US$", "US$2,400"),
        (2400.0, "EUR", "2,400 EUR"),
        (-0.125, "£", "-£0.125"),
        ([{"fee": 5, "tax": None}, "x"], None, "• fee: 5\n• x"),
    ],
)
def test_a_value_is_written_for_people(value, currency, text):
    assert readable(value, Cell(status="accepted", currency=currency)) == text


@pytest.mark.parametrize("kind", ["md", "html"])
@pytest.mark.parametrize("status", ["accepted", "open"])
def test_all_the_text_of_a_cell_stays_text(result, kind, status):
    for text in NASTY:
        quote = replace(result.items[0].evidence[0], source=text, quote=text, where=text)
        support = "judged" if status == "accepted" else None
        cell = Cell(value=[text], status=status, support=support, note=text, evidence=[quote])
        item = replace(result.items[0], result={text: [text]}, cells={text: cell})
        item.status = "accepted" if support else "missing"
        page = Page(result.model_copy(update={"items": [item], "answer": None}), kind)
        assert not page.tags & {"script", "img", "a", "code", "s", "ol", "r"}
        assert not page.attributes & {"src", "onerror"}
        assert "".join(page.texts).count(text) >= 6


@pytest.mark.parametrize("kind", FOR_PEOPLE)
def test_the_citations_of_an_answer_lead_to_their_quotes(kind):
    async def flow(ctx):
        await ctx.delegate("read", "reader", items=ctx.items)
        return "It ends in 2031 [root/read]."

    team = Team(topology=flow, workers={"reader": safe(honest)})
    result = signoff.run("When?", [write("a.txt", "It ends in 2031.")], team=team)
    cited = "[root/read] a.txt, line 1: “It ends in 2031.”"
    assert ("root/read a.txt line 1 It ends" if kind == "xlsx" else cited) in shown(result, kind)


@needs("chromium")
def test_a_wide_table_fits_a_laptop_a_phone_and_paper(result):
    from playwright.sync_api import sync_playwright

    clause = replace(result.items[0].cells["rent"], value="It renews each year. " * 20)
    cells = {f"clause {number}": clause for number in range(20)}
    item = replace(result.items[0], result=dict.fromkeys(cells, clause.value), cells=cells)
    export(result.model_copy(update={"items": [item]}), "wide.html")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(Path("wide.html").resolve().as_uri())
        last, name = page.locator("td[data-label]").last, page.locator("tbody th")
        for media, width in (("screen", 1366), ("screen", 360), ("print", 720)):
            page.emulate_media(media=media)
            page.set_viewport_size({"width": width, "height": 800})
            last.scroll_into_view_if_needed()
            assert page.evaluate("document.documentElement.scrollWidth") == width
            assert (last.bounding_box()["width"] > 280, name.bounding_box()["x"] >= 0) == (
                True,
                True,
            )
            is_quote_shown = last.locator("blockquote").evaluate("one => one.checkVisibility()")
            assert is_quote_shown == (media == "print")
