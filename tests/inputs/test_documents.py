"""Every document here is made up, and is built by the test that reads it."""

import io
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest
from PIL import Image
from pptx import Presentation
from pptx.util import Inches
from xlsxwriter import Workbook

import signoff
from signoff import Worker
from signoff.api import scope
from signoff.core.errors import UsageError
from signoff.inputs import limits
from signoff.inputs.documents import read_document
from signoff.inputs.files import read_paths
from signoff.inputs.rows import read_rows
from support import fanout, safe

SCAN = "q 600 0 0 800 0 0 cm BI /W 1 /H 1 /CS /G /BPC 8 ID x EI Q "
LOGO = SCAN.replace("600 0 0 800", "60 0 0 80")


def says(*lines):
    return "BT /F 9 Tf 12 TL 20 700 Td " + " ".join(f"({line}) '" for line in lines) + " ET"


def pdf(*pages, trailer="", page=""):
    font = "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    kids = " ".join(f"{3 + 2 * n} 0 R" for n in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>"]
    for n, drawn in enumerate(pages):
        box = f"/MediaBox[0 0 600 800]{font}{page}"
        objects.append(f"<</Type/Page/Parent 2 0 R{box}/Contents {4 + 2 * n} 0 R>>")
        objects.append(f"<</Length {len(drawn)}>>stream\n{drawn}\nendstream")
    body = "".join(f"{n} 0 obj\n{one}\nendobj\n" for n, one in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer<</Root 1 0 R{trailer}>>\n%%EOF\n".encode()


def docx(body, footer=""):
    spaces = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
    with ZipFile(data := io.BytesIO(), "w") as package:
        document = f"<w:document {spaces}><w:body><w:p>{body}</w:p></w:body></w:document>"
        package.writestr("word/document.xml", document)
        package.writestr("word/footer1.xml", f"<w:ftr {spaces}><w:p>{footer}</w:p></w:ftr>")
    return data.getvalue()


def words(text, style=""):
    return f'<w:r><w:rPr>{style}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def pptx(*slides):
    """None is a slide with only a picture."""
    deck = Presentation()
    for text in slides:
        shapes = deck.slides.add_slide(deck.slide_layouts[6]).shapes
        if text is None:
            Image.new("RGB", (4, 4)).save(picture := io.BytesIO(), "png")
            shapes.add_picture(picture, 0, 0, Inches(6), Inches(6))
        else:
            shapes.add_table(1, 1, 0, 0, 900, 900).table.cell(0, 0).text = text
    deck.save(data := io.BytesIO())
    return data.getvalue()


def xlsx(**sheets):
    with Workbook(data := io.BytesIO()) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return data.getvalue()


def save(name, data):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(data)
    return Path(name)


def quoting(path, quote):
    def read(brief):
        evidence = [{"source": brief.items[0].id, "quote": quote, "where": "page 99"}]
        return {"result": "2031", "evidence": evidence}

    return signoff.run("When?", path, team=fanout(safe(read)))


def finding_nothing(path):
    return signoff.run("When?", path, team=fanout(safe(lambda brief: {"nothing_found": True})))


RAISED = '<w:vertAlign w:val="superscript"/>'
LEASE = pdf(says("A lease."), "", says("It ends", "in 2031."), says("Signed."))
QUOTES = [
    ("a.txt", b"A lease.\r\n\r\nIt ends in 2031.\r\n", "ends in", "line 3"),
    ("a.md", "Cafe\u0301\n\nIt  ends\n\n in 2031.".encode(), "It ends in 2031", "lines 3-5"),
    ("a.PDF", LEASE, "It ends in 2031.", "page 3"),
    ("a.pdf", LEASE, "2031. Signed.", "pages 3-4"),
    ("a.pdf", pdf(says("It is a long-", "term lease.")), "long-term lease", "page 1"),
    ("a.pptx", pptx("Leases", "end_date is 2031*"), "end_date is 2031*", "slide 2"),
    ("a.xlsx", xlsx(A=[["x"]], Rents=[["01234", "N/A", 5]]), "01234 | N/A | 5", "sheet Rents"),
    ("a.docx", docx(words("end_date ") + words("is*", "<w:b/>")), "end_date is*", None),
    ("a.docx", docx(words("40 m") + words("2", RAISED)), "40 m²", None),
    ("a.docx", docx(words("A lease."), words("Until 2031")), "Footer: Until 2031", None),
    ("a.html", b"<p>It <b>ends</b> <a href=x>in_2031</a> &amp; *", "It ends in_2031 & *", None),
    ("a.htm", b"<meta charset=latin1><nav>Caf\xe9</nav><main>30<sup>th</sup>", "Café 30th", None),
]


@pytest.mark.parametrize(("name", "data", "quote", "where"), QUOTES, ids=[q[2] for q in QUOTES])
def test_words_are_quoted_as_a_reader_sees_them_and_code_says_where(name, data, quote, where):
    result = quoting(save(name, data), quote)
    assert (result.status, result.unresolved, result.coverage.parts) == ("complete", [], 1)
    assert [one.where for one in result.items[0].evidence] == [where]
    assert read_document(Path(name), None) == read_document(Path(name), None)


def test_what_a_reader_does_not_see_or_sees_struck_out_is_no_quote():
    page = b"<?xml version='1.0'?><script>a()</script><!-- b --><p>ends in <del>2030</del> 2031"
    assert read_document(save("a.html", page), None).text == "ends in ~~2030~~ 2031"


def text_of(name, data):
    return read_document(save(name, data), None).text


def test_cells_stay_under_their_heads_below_one_that_spans_rows_and_with_no_end_tags():
    page = b"<table><tr><th>Year<th>Rent<tr><td rowspan=2>2025<td>500<tr><td>600</table>"
    assert text_of("a.html", page).splitlines()[2:] == ["| 2025 | 500 |", "|  | 600 |"]


def test_a_long_list_keeps_its_numbers_with_no_end_tags():
    page = b"<ol start=7><li>a<ul><li>b</ul><li value=20>c" + b"<li>d" * 3000
    lines = text_of("a.html", page).splitlines()
    assert (lines[:3], lines[-1]) == (["7. a", "   * b", "20. c"], "3020. d")


def test_a_slide_keeps_what_is_raised_or_struck_out_and_all_its_notes():
    deck = Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[6])
    line = slide.shapes.add_textbox(0, 0, 9, 9).text_frame.paragraphs[0]
    for text, look in [("10", {}), ("2", {"baseline": "30000"}), ("old", {"strike": "sngStrike"})]:
        (run := line.add_run()).text = text
        run.font._element.attrib.update(look)
    slide.notes_slide.notes_text_frame.text = "Spoken."
    (box := slide.shapes.add_textbox(0, 0, 9, 9)).text = "Loose."
    slide.notes_slide.shapes._spTree.append(box.element)
    deck.save(data := io.BytesIO())
    assert text_of("a.pptx", data.getvalue()) == "10²~~old~~\n\n### Notes:\nSpoken.\nLoose."


def test_a_number_keeps_the_zeros_that_its_format_puts_in_front():
    with Workbook("t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["zip", "rent"])
        sheet.write(1, 0, 1234, book.add_format({"num_format": "00000"}))
        sheet.write(1, 1, 1234, book.add_format({"num_format": "0.000"}))
    assert read_rows("t.xlsx")[0].fields == {"zip": "01234", "rent": "1234"}


def test_what_was_typed_into_a_pdf_form_is_read():
    field = "/Annots[<</Subtype/Widget/FT/Tx/T(end)/Rect[0 0 99 20]/F 4/AP<</N 6 0 R>>>>]"
    data = pdf(says("Ends in:"), "BT /F 9 Tf 2 2 Td (2031) Tj ET", page=field)
    data = data.replace(b"<</Length 30>>", b"<</Subtype/Form/BBox[0 0 99 20]/Length 30>>")
    data = data.replace(b"3 0 R 5 0 R]/Count 2", b"3 0 R]/Count 1")
    assert "2031" in read_document(save("a.pdf", data), None).text


LOCK = f"/ID[(a)(a)]/Encrypt<</Filter/Standard/V 1/R 2/P -4/O({'o' * 32})/U({'u' * 32})>>"
UNREADABLE = {
    "scan.pdf": (pdf(SCAN, SCAN), "OCR"),
    "stamped.pdf": (pdf(SCAN + says("Scanned on Monday")), "OCR"),
    "blank.pdf": (pdf(""), "no text"),
    "locked.pdf": (pdf(says("A lease."), trailer=LOCK), "locked by a password. Save a copy"),
    "cut.pdf": (LEASE[:-90], "damaged"),
    "empty.pdf": (b"", "damaged"),
    "empty.docx": (docx("", words("Page 1")), "no text"),
    "locked.docx": (b"\xd0\xcf\x11\xe0" + bytes(600), "password"),
    "text.docx": (b"A lease.", "not what its ending says"),
    "pictures.pptx": (pptx(None), "slide 1, picture 1: "),
    "empty.xlsx": (xlsx(A=[]), "no text"),
    "app.html": (b"<head><title>App</title></head><script>draw()</script>", "no text"),
    "deep.html": (b"<div>" * 2000 + b"x", "nested too deeply"),
    "latin.html": (b"<p>Caf\xe9", "--encoding windows-1252"),
    "old.doc": (b"\xd0\xcf\x11\xe0", "damaged"),
    "binary.xlsb": (b"PK", "Save it as XLSX"),
    "text.png": (b"A lease.", "not a PNG"),
}


def test_a_file_that_gives_no_text_is_missing_by_name_and_the_rest_are_read(capfd):
    for name, (data, _) in UNREADABLE.items():
        save(f"in/{name}", data)
    save("in/z.pdf", pdf(LOGO + says("A lease."), ""))
    result = finding_nothing("in")
    assert (result.status, result.coverage.accepted) == ("partial", 1)
    reasons = {item.id: item.reason for item in result.items if item.status == "missing"}
    for name, (_, reason) in UNREADABLE.items():
        assert reason in reasons[f"in/{name}"], name
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("name", "data", "unread"),
    [
        ("a.pdf", pdf(says("A lease."), SCAN, SCAN + says("3")), "page 2, page 3: "),
        ("a.pptx", pptx("A lease.", None), "slide 2, picture 1: "),
    ],
    ids=["pdf", "pptx"],
)
def test_a_document_that_is_partly_scanned_never_passes_for_read_whole(name, data, unread):
    (item,) = finding_nothing(save(name, data)).items
    assert item.status == "missing"
    assert unread in item.reason
    result = quoting(name, "A lease.")
    assert result.status == "partial"
    assert unread in result.items[0].reason


def test_nothing_found_in_an_empty_file_says_that_it_is_empty():
    (item,) = finding_nothing(save("a.txt", b" \n")).items
    assert (item.nothing_found, item.reason) == (True, "The file is empty.")


def test_without_the_extra_a_document_is_missing_and_html_and_xlsx_are_read(monkeypatch):
    for module in ("anydoc", "pypdfium2"):
        monkeypatch.setitem(sys.modules, module, None)
    files = {"a.pdf": LEASE, "a.docx": docx(""), "a.html": b"<p>x", "a.xlsx": xlsx(A=[["x"]])}
    first, second, *read = read_paths([save(*file) for file in files.items()]).read
    assert "extra `documents`" in first.reason
    assert second.reason == first.reason
    assert [item.text for item in read] == ["x", "## A\n| x |"]


def test_an_error_or_a_formula_with_no_value_is_not_an_empty_cell():
    with Workbook("a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, [*"abc"])
        for column, (formula, value) in enumerate([("=NA()", "#N/A"), ("=1+1", 2), ("=2+2", "")]):
            sheet.write_formula(1, column, formula, None, value)
    assert read_rows("a.xlsx")[0].fields == {"a": "#N/A", "b": "2", "c": "=2+2"}
    assert "| #N/A | 2 | =2+2 |" in read_document(Path("a.xlsx"), None).text


@pytest.mark.skipif(sys.platform != "linux", reason="other systems take no cap on memory")
@pytest.mark.parametrize(
    ("limit", "cap", "reason"),
    [
        ("MAX_CONVERTER_SECONDS", 1, "not converted within the limit"),
        ("MAX_CONVERTER_BYTES", 100 * 2**20, "ran out of memory"),
    ],
)
def test_a_converter_past_its_cap_costs_only_that_file(monkeypatch, limit, cap, reason):
    with monkeypatch.context() as capped:
        capped.setattr(limits, limit, cap)
        (big,) = read_paths([save("big.html", b"<p>x</p>" * 3_000_000)]).read
    assert reason in big.reason
    assert read_document(save("small.html", b"<p>x</p>"), None).text == "x"


def test_too_much_text_in_all_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "MAX_TOTAL_CHARACTERS", 5)
    with pytest.raises(UsageError, match=r"b\.txt are over the limit of 5 characters"):
        read_paths([save("a.txt", b"abc"), save("b.txt", b"abc")])
    with pytest.raises(UsageError, match="over the limit of 5 characters"):
        read_rows(save("a.csv", b"a,b\n1,2\n"))


@pytest.mark.parametrize("path", ["in", "in/*", "in/**/*"])
def test_the_ledger_and_office_lock_files_are_left_out(path):
    ours = ["runs.db", "runs.db-wal", "runs.db-shm", "runs.db-locks/a", "runs-workspaces/r1/a.txt"]
    for name in [*ours, "~$lease.docx", "runs.db.txt"]:
        save(f"in/{name}", b"x")
    assert [item.id for item in scope.of_paths([path], None, None, "in/runs.db").found] == [
        "in/runs.db.txt"
    ]
    assert len(scope.of_paths(["in/runs-workspaces/r1"], None, None, "in/runs.db").found) == 1


def test_the_workspace_has_the_original_unless_it_has_changed():
    kept, _ = save("kept.xlsx", xlsx(A=[["x"]])), save("changed.xlsx", xlsx(A=[["then"]]))

    def change(run, entry):
        if entry.seq == 1:
            save("changed.xlsx", xlsx(A=[["now"]]))

    worker = Worker(python=lambda brief: {"nothing_found": True}, effects="none", workspace=True)
    result = signoff.run("When?", "*.xlsx", team=fanout(worker), on_event=change)
    assert Path(result.workspace, "kept.xlsx").read_bytes() == kept.read_bytes()
    assert Path(result.workspace, "changed.xlsx").read_text() == "## A\n| then |"
