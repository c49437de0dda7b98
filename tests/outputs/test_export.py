import csv
import io
import json
import os
import shutil
import zipfile
from datetime import date
from html.parser import HTMLParser
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from python_calamine import CalamineWorkbook

import signoff
from signoff import Item, Ledger, Result, Team, export
from signoff.core.errors import UsageError
from signoff.outputs import workbook
from signoff.outputs.export import KINDS, check_target, render
from support import fanout, honest, items, safe, write

NASTY = [
    "<script>alert(1)</script>",
    '"><img src=x onerror=alert(1)>',
    "[click](javascript:alert(1)) ![x](http://127.0.0.1/x.png) <http://127.0.0.1>",
    "a | b \\| c \\",
    "**bold** _it_ snake_case `code` ~~no~~ &amp; $x$",
    "# heading",
    "1. first",
    "<r><t>x</t></r>",
]
FORMULAS = ["=1+1", "+1+1", "-1+1", "@SUM(A1)", "\t=1", "\r=1", " =1", "{=1+1}"]


def run_giving(*results, **keys):
    """One item for each result. The worker fails where the result is None."""
    scope = items(len(results))
    by_id = {item.id: result for item, result in zip(scope, results, strict=True)}

    def work(brief):
        assert by_id[brief.items[0].id] is not None, "It cannot be read."
        return honest(brief) | {"result": by_id[brief.items[0].id]}

    return signoff.run("Terms?", scope, team=fanout(safe(work, attempts=1), **keys))


def run_answering(answer):
    async def flow(ctx):
        return answer

    return signoff.run("Say it.", team=Team(topology=flow, workers={"idle": safe(honest)}))


def csv_rows(result):
    return list(csv.DictReader(io.StringIO(render(result, "csv").decode("utf-8-sig"), newline="")))


def sheets(result):
    book = CalamineWorkbook.from_filelike(io.BytesIO(render(result, "xlsx")))
    return {
        name: book.get_sheet_by_name(name, load_merged_cells=False).to_python()
        for name in book.sheet_names
    }


def sheet_rows(result):
    headings, *rows = next(iter(sheets(result).values()))
    return [dict(zip(headings, row, strict=True)) for row in rows]


class Page(HTMLParser):
    def __init__(self, result, kind):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), []
        text = render(result, kind).decode()
        markdown = MarkdownIt("commonmark").enable(["table", "strikethrough"])
        self.feed(markdown.render(text) if kind == "md" else text)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        self.texts.append(data)


def test_each_item_is_a_row_with_its_fields_its_quote_and_its_reason():
    def work(brief):
        item = brief.items[0]
        if item.id == "c.txt":
            return {"nothing_found": True}
        evidence = [{"source": item.id, "quote": "Rent is 12"}]
        status = "complete" if item.id == "a.txt" else "partial"
        return {"status": status, "result": {"rent": 12, "é": None}, "evidence": evidence}

    paths = [write(f"{name}.txt", "Lease\nRent is 12.") for name in "abcd"]
    first = signoff.run("Rent?", paths, team=fanout(safe(work)))
    Ledger().waive(first.run, "d.txt", "Sold.")
    result = Ledger().result(first.run)
    a, b, c, d = csv_rows(result)
    assert a == {
        "item": "a.txt",
        "status": "accepted",
        "rent": "12",
        "é": "",
        "result:status": "accepted",
        "result:support": "cited",
        "result:note": "",
        "quote": "Rent is 12",
        "where": "line 2",
        "checked_by": "code",
        "reason": "",
        "item_caveats": "",
        "run_status": "partial",
    }
    assert (b["status"], b["rent"]) == ("missing", "")
    assert 'not accepted: {"rent":12' in b["reason"]
    assert (c["status"], c["reason"]) == ("accepted", "Nothing found.")
    assert (d["status"], d["reason"], d["checked_by"]) == ("waived", "Sold.", "person")
    assert render(result, "csv").startswith(b"\xef\xbb\xbfitem,status,rent,")
    for ours, theirs in zip(sheet_rows(result), [a | {"rent": 12}, b, c, d], strict=True):
        assert [ours.pop(name) for name in workbook.REVIEW] == ["", ""]
        assert ours.items() - theirs.items() <= {("item_caveats", theirs["result:note"])}
    assert Result.model_validate_json(render(result, "json")) == result


def test_a_run_whose_root_check_failed_looks_unfinished_in_every_format():
    refused, signed = run_giving("x", "y", accept=[lambda draft: False]), run_giving("x", "y")
    assert refused.coverage.accepted == 2
    for result, status in ((refused, "partial"), (signed, "complete")):
        warned = result is refused
        assert {row["run_status"] for row in csv_rows(result) + sheet_rows(result)} == {status}
        assert json.loads(render(result, "json"))["status"] == status
        assert ("NOT signed off" in next(iter(sheets(result)))) == warned
        for kind in ("md", "html"):
            assert (b"NOT signed off" in render(result, kind)[:500]) == warned


def test_a_workbook_has_real_numbers_and_dates_and_leaves_other_text_alone():
    first = {"zip": "01234", "rent": -1.5, "end": "2027-06-30", "ok": True, "code": "2027-06-30"}
    second = {"zip": "1e3", "rent": 2**63, "end": "1850-01-01", "ok": False, "code": "A1"}
    result = run_giving(first, second | {"tags": ["a"]}, None)
    one, two, _ = sheet_rows(result)
    assert {key: one[key] for key in first} == first | {"end": date(2027, 6, 30)}
    assert {key: two[key] for key in second} == second | {"rent": str(2**63)}
    assert two["tags"] == "• a"
    xml = zipfile.ZipFile(io.BytesIO(render(result, "xlsx"))).read("xl/worksheets/sheet1.xml")
    assert b'ySplit="1"' in xml
    assert b'state="frozen"' in xml


def test_text_that_looks_like_a_formula_stays_text_and_a_negative_number_a_number():
    result = run_giving(*({"=key": value} for value in [*FORMULAS, -5, "-5.5"]))
    guarded = [text if text[0] == "{" else f"'{text}" for text in FORMULAS]
    assert [row["'=key"] for row in csv_rows(result)] == [*guarded, "-5", "-5.5"]
    assert [row["=key"] for row in sheet_rows(result)] == [*FORMULAS, -5, "-5.5"]
    xml = zipfile.ZipFile(io.BytesIO(render(result, "xlsx"))).read("xl/worksheets/sheet1.xml")
    assert b"<f" not in xml


def test_a_field_cannot_take_the_name_of_one_of_our_columns():
    clash = {"status": "paid", "Status": "x", "result.status": "y", "result": 1, "run_status": "ok"}
    one, two, three = csv_rows(run_giving(clash, "plain", None))
    assert (one["status"], one["run_status"], one["result"]) == ("accepted", "partial", "")
    assert (one["result.status"], one["result.result"], two["result"]) == ("paid", "1", "plain")
    assert {"paid", "x", "y", "1", "ok"} <= {*one.values()}
    assert three["status"] == "missing"


def test_results_with_too_many_keys_for_a_table_stay_whole_in_one_column():
    wide = {f"k{n}": n for n in range(501)}
    assert json.loads(sheet_rows(run_giving(wide))[0]["result"]) == wide


def test_what_a_cell_or_a_sheet_cannot_hold_goes_on_in_another_sheet(monkeypatch):
    monkeypatch.setattr(workbook, "MOST_ROWS", 4)
    long = "😀" * 17_000
    book = sheets(run_giving(long, "b", "c", "d"))
    rows = book["Results"][1:] + book["Results 2"][1:]
    assert [row[0] for row in rows] == ["doc1", "doc2", "doc3", "doc4"]
    assert rows[0][2].startswith("[Too long for a cell.")
    assert "".join(row[2] for row in book["Long text"][1:]) == long


@pytest.mark.parametrize("kind", ["md", "html"])
def test_text_from_users_and_models_stays_text_on_a_page(kind):
    def work(brief):
        text = brief.items[0].text
        return honest(brief) | {"result": {text: text}, "unresolved": [text]}

    scope = [Item(id=text, text=text) for text in NASTY]
    result = signoff.run(NASTY[0], scope, team=fanout(safe(work)))
    page = Page(result, kind)
    assert not page.tags & {"script", "img", "a", "em", "code", "s", "ol"}
    for text in NASTY:
        # As an id, a heading, a value, a quote, and a caveat.
        assert page.texts.count(text) >= 5
    assert [row["item"] for row in sheet_rows(result)] == NASTY


@pytest.mark.parametrize("kind", ["md", "html"])
def test_an_answer_brings_no_markup_that_loads_or_runs_anything(kind):
    page = Page(run_answering("\n\n".join([*NASTY, "```\n```\n<b>x</b>\x1b[2J"])), kind)
    assert not page.tags & {"script", "img", "a", "b"}
    ours = {"lang", "charset", "http-equiv", "content", "name", "class", "value"}
    assert page.attributes <= ours
    assert NASTY[2] in "".join(page.texts)
    assert "\x1b" not in "".join(page.texts)


@pytest.mark.parametrize("answer", [">" * 200 + " the end", "|a|\n|-|\n|b|the end|"])
def test_an_answer_that_markdown_would_cut_is_shown_as_it_is(answer):
    assert "the end" in "".join(Page(run_answering(answer), "html").texts)


def test_a_run_with_no_items_exports_its_answer():
    result = run_answering("Forty-two")
    assert csv_rows(result) == sheet_rows(result)
    assert [(row["answer"], row["run_status"]) for row in csv_rows(result)] == [
        ("Forty-two", "complete")
    ]
    assert all(b"Forty-two" in render(result, kind) for kind in ("md", "html", "json"))
    assert [row["n"] for row in sheet_rows(run_answering([{"n": 1}, {"n": 2}]))] == [1, 2]


def test_an_integrators_answer_is_kept_beside_the_rows():
    workers = {"reader": safe(honest), "writer": safe(lambda brief: {"result": "All is well."})}
    team = Team(topology="fanout", workers=workers, integrator="writer")
    result = signoff.run("Well?", items(2), team=team)
    assert [row["run_answer"] for row in csv_rows(result)] == ["All is well.", ""]
    assert ["Answer", "All is well."] in sheets(result)["Run"]
    assert all(b"All is well." in render(result, kind) for kind in ("md", "html"))


def test_a_browser_applies_the_pages_style_in_light_and_dark_and_loads_nothing():
    from playwright.sync_api import Error, sync_playwright

    export(run_giving(*NASTY, None), "out.html")
    address, asked, colours = Path("out.html").resolve().as_uri(), [], set()
    with sync_playwright() as playwright:
        try:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        except Error:
            if os.environ.get("CI"):
                raise
            pytest.skip("Chromium is not installed.")
        page.on("request", lambda request: asked.append(request.url))
        page.on("console", lambda message: asked.append(message.text))
        page.goto(address)
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            colours.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert (asked, len(colours)) == ([address], 2)
        page.evaluate("document.body.insertAdjacentHTML('beforeend', '<p style=color:red>x')")
        assert page.evaluate("getComputedStyle(document.body.lastChild).color") != "rgb(255, 0, 0)"


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("out.pdf", r"End it in \.md, \.html"),
        ("out", r"End it in \.md"),
        ("nowhere/out.csv", "there is no folder nowhere"),
        ("folder.csv", "it is a folder"),
        ("pipe.csv", "not a file that may be replaced"),
        ("/proc/out.csv", "Cannot write"),
        (f"{'x' * 300}.csv", "too long"),
    ],
)
def test_a_target_that_cannot_be_written_is_refused_beforehand(path, message):
    Path("folder.csv").mkdir()
    os.mkfifo("pipe.csv")
    with pytest.raises(UsageError, match=message):
        check_target(path)


def test_a_file_is_replaced_whole_or_not_at_all(monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    result, target = run_giving("x"), Path(write("out/RESULT.CSV", "old"))
    target.chmod(0o600)
    check_target(target)
    with monkeypatch.context() as patch, pytest.raises(UsageError, match="No space left"):
        patch.setattr(os, "fsync", full)
        export(result, target)
    assert (target.read_text(), [*target.parent.iterdir()]) == ("old", [target])
    export(result, target)
    assert (target.read_bytes(), target.stat().st_mode & 0o777) == (render(result, "csv"), 0o600)


def test_a_run_that_failed_outright_can_be_written_in_every_format():
    result = run_giving(None)
    for kind in KINDS:
        export(result, f"out.{kind}")
    assert "It cannot be read." in Path("out.md").read_text()
    assert sheet_rows(result)[0]["run_status"] == "failed"
