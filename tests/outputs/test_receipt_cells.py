"""A receipt carries cells and unread parts, and `verify` checks again what code can."""

import json
import shutil
from pathlib import Path
from zipfile import ZipFile

import pytest
from inputs.test_ocr import needs_ocr
from outputs.test_receipts import FIXTURES, RECEIPT, edit, faults, prove
from PIL import Image, ImageDraw, ImageFont

import signoff
from signoff import Item, Ledger
from signoff.api.receipts import verify_receipt, write_receipt
from signoff.core.contract import Region, UnreadPart
from signoff.store import DEFAULT_LEDGER
from signoff.testing import ScriptedModel
from support import MET, cli, fanout, safe, write

LEASE = "The tenant\u2019s rent is $2,400.\nIt ends on the 30th day of June, 2027.\n"


def first_item():
    return json.loads(RECEIPT.read_text(encoding="utf-8"))["items"][0]


def extract(ends="It ends on the 30th day of June, 2027."):
    evidence = [
        {"source": "a.txt", "field": "rent", "quote": "The tenant's rent is $2,400."},
        {"source": "a.txt", "field": "ends", "quote": ends},
    ]
    reply = {"result": {"rent": 2400, "ends": "2027-06-30"}, "evidence": evidence}
    model = ScriptedModel(work=lambda _: reply, accept=lambda _: MET)
    fields = ["rent:number", "ends:date"]
    result = signoff.run("Terms?", [write("a.txt", LEASE)], fields=fields, model=model)
    write_receipt(result.run, RECEIPT)


def test_a_receipt_has_each_cell_with_the_sources_own_words():
    extract()
    quote = {"source": "a.txt", "quote": LEASE[:28], "field": "rent", "where": "line 1"}
    assert first_item()["cells"]["rent"] == {
        "value": 2400,
        "status": "accepted",
        "support": "copied",
        "note": None,
        "currency": None,
        "evidence": [quote | {"spans": [[0, 28]]}],
    }
    found = verify_receipt(RECEIPT, ledger=DEFAULT_LEDGER)
    assert (found.signed_off, found.checked.cells, found.checked.quotes) == (True, 2, 2)


def test_the_accepted_cells_of_a_missing_item_are_carried_and_checked():
    extract(ends="It ends in June 2027.")
    statuses = {name: cell["status"] for name, cell in first_item()["cells"].items()}
    assert (first_item()["status"], statuses) == ("missing", {"rent": "accepted", "ends": "open"})
    assert faults(ledger=DEFAULT_LEDGER) == []
    write("a.txt", LEASE.replace("2,400", "2,400,000"))
    assert faults() == [("source", "a.txt"), ("quote", "a.txt")]


def rent_of_4242(body):
    for work in (*body["items"], *body["artifacts"]):
        work["result"]["rent"] = 4242
    body["items"][0]["cells"]["rent"]["value"] = 4242


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (rent_of_4242, "'4242' is not in its quotes"),
        (lambda body: body["items"][0]["cells"]["rent"].update(evidence=[]), "not in its quotes"),
        (lambda body: body["items"][0]["cells"]["rent"].update(support=None), "support is none"),
        (lambda body: body["items"][0]["cells"].pop("rent"), "no cell for rent"),
        (
            lambda body: body["items"][0]["cells"]["rent"].update(status="open", support=None),
            "is open, but its item is marked accepted",
        ),
        (
            lambda body: body["items"][0]["cells"]["rent"].update(value=1, support="judged"),
            "another value than the item's result",
        ),
    ],
)
def test_a_cell_that_was_edited_and_sealed_again_is_named(change, problem):
    extract()
    edit(change)
    (fault,) = verify_receipt(RECEIPT).faults
    assert (fault.check, fault.subject, problem in fault.problem) == ("cell", "a.txt", True)


def test_half_a_figure_is_no_quote():
    def cut(body):
        cell = body["items"][0]["cells"]["rent"]
        cell["evidence"].append(cell["evidence"][0] | {"quote": "rent is $2"})

    extract()
    edit(cut)
    assert faults() == [("quote", "a.txt")]


def citing(quote):
    return lambda brief: {"result": "yes", "evidence": [{"source": "a", "quote": quote}]}


def test_a_cell_that_code_cannot_check_again_is_counted():
    prove(Item(id="a", text="Pets are welcome."), worker=citing("Pets are welcome."))
    checked = verify_receipt(RECEIPT).checked
    assert (checked.cells, checked.cells_not_checked) == (0, 1)


@pytest.mark.parametrize("public", [True, False])
def test_a_quote_across_a_page_break_is_found_in_every_copy_of_its_source(public):
    item = Item(id="a", text="Pets are\nPage 1\nwelcome.", regions=[Region(9, 15, "footer")])
    prove(item, worker=citing("Pets are welcome."), public=public)
    assert verify_receipt(RECEIPT, items=[item]).checked.quotes == 1
    found = verify_receipt(RECEIPT, ledger=DEFAULT_LEDGER)
    counts = found.checked.quotes_in_receipt, found.checked.quotes_in_ledger
    assert (found.signed_off, counts) == (True, (1, 0) if public else (0, 1))


def test_an_unread_part_is_named_with_its_waiver():
    item = Item(
        id="a", text="Pets are welcome.", unread=[UnreadPart(where="page 2", reason="Torn.")]
    )
    run = prove(item, worker=citing("Pets")).run
    found = verify_receipt(RECEIPT)
    assert (found.holds, found.signed_off, found.unread) == (True, False, {"a (page 2)": None})
    Ledger().waive(run, "a (page 2)", "It is blank.")
    signoff.resume(run, team=fanout(safe(citing("Pets"), attempts=1)))
    write_receipt(run, RECEIPT)
    shown = cli("verify", str(RECEIPT), "--ledger", str(DEFAULT_LEDGER))
    assert shown.returncode == 0
    assert "Not read: a (page 2), waived: It is blank." in shown.stdout
    edit(lambda body: body.update(waivers=[]))
    assert faults() == [("waiver", "a (page 2)")]
    edit(lambda body: body["items"][0]["unread"][0].update(waived_as=None))
    assert faults() == [("coverage", "a (page 2)")]


def test_the_members_of_an_archive_are_checked_one_by_one():
    def pack(**members):
        with ZipFile("room.zip", "w") as archive:
            for name, text in members.items():
                archive.writestr(f"{name}.txt", text)

    pack(a="Ends in 2031.", b="Ends in 2032.", c="Ends in 2033.")
    prove("room.zip")
    assert faults() == []
    pack(a="Ends in 2031.", b="Ends in 2099.", d="New.")
    assert faults() == [
        ("source", "room.zip/b.txt"),
        ("quote", "room.zip/b.txt"),
        ("source", "room.zip/c.txt"),
        ("source", "room.zip/d.txt"),
    ]


def test_an_unchanged_table_that_reads_differently_is_not_called_changed():
    prove(rows=write("t.csv", "name\ncafé\n"))
    edit(lambda body: body["items"][0]["source"].update(sha256="0" * 64))
    found = verify_receipt(RECEIPT)
    assert (found.faults, found.checked.converted_differently, found.checked.quotes) == ([], 1, 1)
    write("t.csv", "name\ncafé\n\n")
    assert faults() == [("source", "t.csv#1")]


def test_an_unchanged_table_that_cannot_be_read_here_has_its_quotes_counted():
    prove(rows=write("t.csv", "name\nshop\n"))
    edit(lambda body: body.update(sheet="Only a workbook has one"))
    found = verify_receipt(RECEIPT)
    assert (found.faults, found.quotes_not_found_in) == ([], ["t.csv#1"])


@needs_ocr
def test_a_scan_is_not_called_changed_on_a_machine_without_ocr(monkeypatch):
    page = Image.new("L", (900, 200), 255)
    ImageDraw.Draw(page).text((50, 70), "The lease ends in 2031.", 0, ImageFont.load_default(44))
    page.save("scan.pdf", resolution=200)
    assert prove("scan.pdf").status == "complete"
    monkeypatch.setenv("SIGNOFF_OCR_LANGUAGES", "none")
    shown = cli("verify", str(RECEIPT))
    assert shown.returncode == 0
    assert shown.stdout.startswith("No fault was found, but 1 quote could NOT be checked.")
    assert "from scan.pdf" in shown.stdout


@pytest.fixture(params=["its own receipt", "a new receipt"])
def first_release(request):
    """The first release made this run over made-up documents. Never make it again.

    Its worker quoted each line of its converters' text, and the half words "ent is".
    """
    shutil.copytree(FIXTURES / "documents-1", ".", dirs_exist_ok=True)
    if request.param == "a new receipt":
        RECEIPT.unlink()
        write_receipt("r1", RECEIPT, ledger="ledger.db")


def test_documents_that_the_first_release_converted_are_unchanged(first_release):
    found = verify_receipt(RECEIPT)
    assert (found.faults, found.signed_off, found.checked.sources) == ([], True, 7)
    assert found.checked.converted_differently
    assert found.checked.quotes + found.checked.quotes_not_found == 50
    assert found.checked.quotes > 30
    found = verify_receipt(RECEIPT, ledger="ledger.db")
    assert (found.faults, found.checked.quotes + found.checked.quotes_in_ledger) == ([], 50)


def test_a_change_to_a_document_of_the_first_release_is_named(first_release):
    names = [f"made-up/{name}" for name in ("lease.eml", "lease.html", "lease.pdf")]
    for path in map(Path, names):
        path.write_bytes(path.read_bytes().replace(b"2,400", b"2,900"))
    with ZipFile("made-up/rents.xlsx") as old, ZipFile("rows.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"<v>900</v>", b"<v>950</v>"))
    assert [name for check, name in faults() if check == "source"] == [*names, "rows.xlsx#2"]
