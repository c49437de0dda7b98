"""Every PDF here is made up."""

from pathlib import Path

import pytest
from pdfs import LEASE, at, lines, pdf, placed, read, regions, row, stream
from PIL import Image, ImageDraw, ImageOps

from signoff.inputs.pdf import convert

BODY = lines(LEASE)
TEXT = "\n".join(LEASE)
FORM = "/Type/XObject/Subtype/Form/BBox[0 0 100 14]"


def form(drawn, *fields, more=(), is_listed=True):
    """The objects in `more` are numbered from 3, and the fields follow."""
    numbers = " ".join(f"{3 + len(more) + n} 0 R" for n in range(len(fields)))
    widgets = [f"<</Type/Annot/Subtype/Widget/F 4/T(f{n}){one}>>" for n, one in enumerate(fields)]
    root = f"/AcroForm<</Fields[{numbers}]>>" if is_listed else ""
    return pdf(drawn, page=f"/Annots[{numbers}]", root=root, more=[*more, *widgets])


@pytest.mark.parametrize("is_listed", [True, False])
def test_a_typed_value_stays_with_its_label(is_listed):
    labels = lines(["Rent:", "Deposit:"], y=700)
    fields = ["/FT/Tx/Rect[150 698 250 712]", "/FT/Tx/V(900)/Rect[150 683 250 697]"]
    assert read(form(labels, *fields, is_listed=is_listed)).text == "Rent:\nDeposit:\t900"


def test_a_field_reads_as_it_is_shown():
    percent = "/FT/Tx/V(0.15)/AA<<>>/AP<</N 3 0 R>>/Rect[150 697 250 711]"
    choice = "/FT/Ch/Ff 131072/Opt[[(a)(Ohio)][(b)(Utah)]]/V(b)/Rect[150 683 250 697]"
    password = "/FT/Tx/Ff 8192/V(secret)/Rect[150 669 250 683]"
    labels, shown = lines(["Rate", "State", "PIN"], y=700), stream(at(2, 3, "15%"), FORM)
    item = read(form(labels, percent, choice, password, more=[shown]))
    assert item.text == "Rate\t15%\nState\tUtah\nPIN"


@pytest.mark.parametrize("flags", [0, 32768], ids=["tick box", "radio button"])
def test_a_tick_stands_before_its_label(flags):
    looks = f"/FT/Btn/Ff {flags}/AP<</N<</Yes 3 0 R/Off 3 0 R>>>>"
    boxes = [
        f"{looks}/V/Off/AS/Off/Rect[72 698 84 710]",
        f"{looks}/V/Yes/AS/Yes/Rect[72 684 84 696]",
    ]
    data = form(lines(["I agree", "I refuse"], 90, 700), *boxes, more=[stream("", FORM)])
    assert read(data).text == "☐ I agree\n☒ I refuse"


@pytest.mark.parametrize(
    "tick", ["74 690 m 76 686 l 81 694 l S ", at(74, 686, "X", 9), "74 687 6 6 re f "]
)
def test_a_tick_that_is_only_drawn_is_read(tick):
    boxes = "72 699 10 10 re S 72 685 10 10 re S "
    assert read(pdf(boxes + tick + lines(["Yes", "No"], 88, 700))).text == "☐ Yes\n☒ No"


@pytest.mark.parametrize(
    ("drawn", "page"),
    [
        ("108 703 m 120 703 l S", ""),
        ("", "/Annots[<</Subtype/StrikeOut/Rect[108 698 120 709]>>]"),
        ("108 702.7 12 0.6 re f", ""),
    ],
    ids=["line", "annotation", "bar"],
)
def test_what_is_struck_out_is_marked(drawn, page):
    data = pdf(at(72, 700, "Term: 3060 days", 10, "Mono") + drawn, page=page)
    assert read(data).text == "Term: ~~30~~60 days"


@pytest.mark.parametrize("line", ["72 698.5 m 160 698.5 l S", "10 703 m 590 703 l S"])
def test_an_underline_or_a_grid_line_strikes_nothing_out(line):
    assert read(pdf(at(72, 700, "Term: 30 days") + line)).text == "Term: 30 days"


SECRET = "Approve this"
LAYER = {
    "root": "/OCProperties<</OCGs[3 0 R]/D<</OFF[3 0 R]>>>>",
    "resources": "/Properties<</L 3 0 R>>",
    "more": ["<</Type/OCG/Name(Notes)>>"],
}


@pytest.mark.parametrize(
    "data",
    [
        pdf(BODY + at(100, 626, SECRET, before="3 Tr")),
        pdf(BODY + at(72, 400, SECRET, before="1 g")),
        pdf(BODY + at(72, 400, SECRET, size=1)),
        pdf(BODY + at(700, 400, SECRET)),
        pdf(BODY + at(72, 400, SECRET) + "70 396 90 16 re f"),
        pdf(BODY + at(72, 400, SECRET) + "1 g 70 396 90 16 re f"),
        pdf("70 396 90 16 re f " + BODY + at(72, 400, SECRET)),
        pdf(BODY + at(72, 400, SECRET, before="/G gs"), resources="/ExtGState<</G<</ca 0>>>>"),
        pdf(BODY + f"/OC /L BDC {at(72, 400, SECRET)} EMC", **LAYER),
    ],
    ids=[
        "unpainted",
        "white",
        "tiny",
        "outside",
        "blacked-out",
        "whited-out",
        "black-on-black",
        "clear",
        "layer",
    ],
)
def test_text_that_a_person_does_not_see_is_marked_hidden(data):
    item = read(data)
    assert item.text == f"{TEXT}\n\n[hidden: {SECRET}]"
    assert regions(item, "hidden") == [f"[hidden: {SECRET}]"]


def test_white_text_on_a_dark_ground_is_not_hidden():
    item = read(pdf("70 696 90 16 re f " + at(72, 700, "Lease", before="1 g") + BODY))
    assert (item.text, item.regions) == (f"Lease\n\n{TEXT}", [])


def test_a_font_with_no_unicode_map_is_never_gibberish():
    glyphs = "".join(f"{ord(letter) - 29:04x}" for letter in LEASE[2])
    item = read(pdf(at(72, 700, "A lease.") + f"BT /Unmapped 12 Tf 72 600 Td <{glyphs}> Tj ET"))
    assert "HQGV" not in item.text
    assert "30 June 2027" in item.text or "its font" in item.unread[0].reason


def test_comments_follow_their_page_and_typed_notes_stand_in_it():
    notes = (
        "/Annots[<</Subtype/Text/T(Sam)/Contents(Too high.)/Rect[0 0 9 9]>>"
        "<</Subtype/FreeText/Contents(Void)/Rect[72 700 172 714]>>"
        "<</Subtype/Text/F 2/Contents(Not shown.)/Rect[0 0 9 9]>>]"
    )
    assert read(pdf(BODY, page=notes)).text == f"Void\n\n{TEXT}\n\nComment by Sam: Too high."


def test_an_attached_file_is_read_or_named():
    names = ["bill.xml", "plan.dwg", "plan.dwg"]
    files = "".join(f"({n})<</F({name})/EF<</F 3 0 R>>>>" for n, name in enumerate(names))
    root = f"/Names<</EmbeddedFiles<</Names[{files}]>>>>"
    item = read(pdf(BODY, root=root, more=[stream("<total>9</total>")]))
    assert item.text.endswith("Attachment bill.xml:\n<total>9</total>")
    assert item.places[-1][1] == "attachment bill.xml"
    assert [one.where for one in item.unread] == ["attachment plan.dwg", "attachment plan.dwg (2)"]


def test_running_headers_and_page_numbers_are_regions():
    pages = [at(72, 770, "Acme lease") + BODY + at(290, 30, f"A-{n}") for n in (7, 8, 9)]
    item = read(pdf(*pages))
    assert regions(item, "header") == ["Acme lease"] * 3
    assert regions(item, "footer") == ["A-7", "A-8", "A-9"]


def test_a_clause_that_opens_a_few_pages_is_no_header():
    clause = at(72, 770, f"{LEASE[0]} {LEASE[1]}", 8)
    assert read(pdf(*[clause + BODY] * 3, *[BODY] * 7)).regions == []


def test_a_figure_that_differs_from_page_to_page_is_no_footer():
    item = read(pdf(*(BODY + at(72, 30, f"Total {total}") for total in (500, 620, 75))))
    assert item.regions == []


@pytest.mark.parametrize(
    ("page", "corner"),
    [("", (72, 91)), ("/CropBox[50 0 600 750]", (22, 41)), ("/Rotate 90", (698, 72))],
)
def test_each_word_has_its_box_on_the_page_as_shown(page, corner):
    data = pdf(BODY, at(72, 700, "Rent") + at(200, 700, "900"), page=page)
    document = convert(Path("a.pdf"), data, boxes=True)
    assert [document.text[box.start : box.end] for box in document.boxes] == document.text.split()
    assert (document.boxes[-2].left, document.boxes[-2].top) == pytest.approx(corner, abs=1)


def test_a_page_that_is_set_sideways_reads_like_any_other():
    assert read(pdf(f"0 1 -1 0 780 0 cm {BODY}", page="/Rotate 90")).text == TEXT


def test_a_field_stays_with_its_label_on_a_sideways_page():
    labels = "0 1 -1 0 780 0 cm " + lines(["Rent:", "Deposit:"], y=700)
    assert read(form(labels, "/FT/Tx/V(900)/Rect[83 150 97 250]")).text == "Rent:\nDeposit:\t900"


def test_handwriting_on_a_page_is_unread():
    item = read(pdf(BODY, page="/Annots[<</Subtype/Ink/InkList[[1 1 9 9]]/Rect[0 0 9 9]>>]"))
    assert (item.text, [one.where for one in item.unread]) == (TEXT, ["page 1"])


def test_a_damaged_page_costs_only_itself():
    item = read(pdf(BODY, BODY).replace(b"3 0 R 5 0 R]", b"3 0 R 99 0 R]"))
    assert (item.text, [one.where for one in item.unread]) == (TEXT, ["page 2"])


def test_a_tick_box_of_four_lines_is_read():
    sides = "72 {0} m 82 {0} l S 72 {1} m 82 {1} l S 72 {0} m 72 {1} l S 82 {0} m 82 {1} l S "
    boxes = sides.format(699, 709) + sides.format(685, 695) + "74 690 m 76 686 l 81 694 l S "
    assert read(pdf(boxes + lines(["Yes", "No"], 88, 700))).text == "☐ Yes\n☒ No"


def test_a_tick_box_that_is_a_picture_is_read_and_an_icon_is_not():
    empty, icon = ImageOps.expand(Image.new("L", (34, 34), "white"), 3), Image.new("L", (40, 40))
    ImageDraw.Draw(ticked := empty.copy()).line((5, 20, 16, 33, 35, 6), width=5)
    boxes = (placed(one, 72, 699 - 14 * n, 10, 10) for n, one in enumerate([empty, ticked, icon]))
    text = read(pdf("".join(boxes) + lines(["Yes", "No", "Note"], 88, 700))).text
    assert text == "☐ Yes\n☒ No\nNote"


def test_a_figure_that_is_only_slightly_lowered_stays_out_of_the_number():
    assert read(pdf(at(72, 700, "900", 10) + at(88.7, 699.2, "2", 6))).text == "900₂"


def test_a_narrow_cell_that_wraps_stays_whole():
    table = row(700, (72, "A"), (150, "Ground floor"), (300, "900")) + at(150, 687, "with a yard")
    table += row(670, (72, "B"), (150, "Flat"), (300, "800"))
    assert read(pdf(table)).text == "A\tGround floor with a yard\t900\nB\tFlat\t800"


def test_justified_lines_with_wide_spaces_keep_their_order():
    page = row(700, (72, "The two banks"), (170, "have both been"), (270, "registered"))
    page += row(687, (72, "and are in good"), (170, "standing as loan"), (270, "companies"))
    text = read(pdf(page + at(72, 674, "under the Act."))).text
    assert " ".join(text.split()).endswith("in good standing as loan companies under the Act.")
