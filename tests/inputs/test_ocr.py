"""Every scan here is a rendering of a made-up page."""

import io
import os
import random

import pytest
from pdfs import LEASE, at, encoded, lines, pdf, placed, read, regions, row, scan
from PIL import Image, ImageDraw

from office_samples import illegible_scan
from signoff.inputs import ocr
from signoff.inputs.converter import run_converter, watchdog
from signoff.inputs.document import TICK_BOXES
from signoff.inputs.layout import Word
from signoff.inputs.text import FileError
from signoff.inputs.tick_boxes import has_tick_box

TEXT = "\n".join(LEASE)
PAGE = scan(lines(LEASE))
CLAUSE = PAGE.crop((120, 280, 1080, 440))
STAMP = at(20, 780, "Produced for the data room. Do not share. " * 5, 4)
LETTER = lines(["Dear Sam,", "The signed lease follows.", "Yours, Alex"], y=720)

needs_ocr = pytest.mark.skipif(
    not os.environ.get("CI") and bool(ocr.missing_step()), reason="OCR is not set up"
)


@pytest.fixture
def settings(monkeypatch):
    """Set a variable for the converter, which reads them when it starts."""
    run_converter.stop()
    yield monkeypatch.setenv
    run_converter.stop()


def scribbles():
    """Lines of strokes that look like writing and are none."""
    page, dice = Image.new("L", (1200, 1600), "white"), random.Random(1)
    for y in range(300, 460, 40):
        for x in range(150, 1000, 17):
            if dice.random() < 0.85:
                points = [(x + dice.randrange(13), y + dice.randrange(22)) for _ in range(5)]
                ImageDraw.Draw(page).line(points, fill=0, width=2)
    return page


@needs_ocr
def test_a_stamped_scan_is_read_and_the_text_says_that_it_rests_on_ocr():
    item = read(pdf(placed(PAGE) + STAMP))
    assert item.text.startswith("Produced for the data room.")
    assert (regions(item, "ocr"), item.unread) == ([TEXT], [])


@needs_ocr
def test_a_scan_on_part_of_a_page_is_read_in_its_place():
    item = read(pdf(LETTER + placed(CLAUSE, 60, 500, 480, 80) + at(72, 400, "Enclosed: keys")))
    assert item.text.endswith(f"Yours, Alex\n\n{TEXT}\n\nEnclosed: keys")
    assert regions(item, "ocr") == [TEXT]


@needs_ocr
@pytest.mark.parametrize("degrees", [2, 90, 180])
def test_a_scan_that_is_askew_or_turned_is_read(degrees):
    turned = PAGE.rotate(degrees, Image.Resampling.BICUBIC, expand=True, fillcolor="white")
    assert read(encoded(turned), "a.tif").text == TEXT


@needs_ocr
def test_a_scanned_table_keeps_its_empty_cells():
    table = row(700, (72, "Item"), (250, "Paid out"), (400, "Paid in"))
    table += row(684, (72, "Rent"), (250, "500.00")) + row(668, (72, "Refund"), (400, "90.00"))
    assert read(encoded(scan(table)), "a.tif").text.splitlines()[-1] == "| Refund | | 90.00"


@needs_ocr
def test_a_tiff_has_pages_of_which_a_blank_one_is_skipped_and_an_illegible_one_is_unread():
    item = read(encoded(scan(""), PAGE, scribbles()), "a.TIFF")
    assert (item.text, item.places) == (TEXT, [(0, "page 2")])
    assert [one.where for one in item.unread] == ["page 3"]


BOXES = {
    "empty": "",
    "crossed": "72 500 m 82 510 l 72 510 m 82 500 l S\n",
    "ticked past its edge": "74 505 m 77 502 l 86 514 l S\n",
}


def form(mark):
    return scan(
        lines(LEASE) + f"72 500 10 10 re S\n{BOXES[mark]}" + at(90, 501, "Pets are allowed")
    )


@needs_ocr
@pytest.mark.parametrize(("mark", "degrees"), list(zip(BOXES, [0, 1, 90], strict=True)))
def test_a_scan_with_a_tick_box_is_read_and_also_unread(mark, degrees):
    page = form(mark).rotate(degrees, Image.Resampling.BICUBIC, expand=True, fillcolor="white")
    item = read(encoded(page), "a.tif")
    assert "are allowed" in item.text
    assert [(one.where, one.reason) for one in item.unread] == [("page 1", TICK_BOXES)]


def test_a_scanner_s_own_text_does_not_vouch_for_a_tick_box():
    layer = "q 3 Tr\n" + lines(LEASE) + at(90, 501, "Pets are allowed") + "Q\n"
    item = read(pdf(placed(form("crossed")) + layer))
    assert regions(item, "ocr") == [f"{TEXT}\n\nPets are allowed"]
    assert [one.reason for one in item.unread] == [TICK_BOXES]


@pytest.mark.parametrize(("word", "is_box"), [("credit", False), ("国", False), ("Xl", True)])
def test_a_frame_within_a_word_is_no_tick_box(word, is_box):
    assert has_tick_box(form("empty"), 2, (0, 0), [Word(word, 72, 100, 300, 11)]) == is_box


@needs_ocr
def test_each_word_of_a_picture_has_its_box():
    document = ocr.read_picture(encoded(PAGE, format="png", dpi=(144, 144)), "picture 1")
    assert [document.text[box.start : box.end] for box in document.boxes] == TEXT.split()
    assert document.boxes[0][2:4] == pytest.approx((72, 152), abs=2)


@needs_ocr
def test_an_unseen_line_over_a_scan_does_not_pass_for_its_text():
    item = read(pdf(placed(PAGE) + at(72, 640, "No rent is due.", before="3 Tr")))
    assert (regions(item, "ocr"), regions(item, "hidden")) == (
        [TEXT],
        ["[hidden: No rent is due.]"],
    )


@needs_ocr
def test_the_time_limit_is_for_each_page_of_a_scan(monkeypatch):
    restarts = []
    monkeypatch.setattr(watchdog, "restart", lambda: restarts.append(1))
    assert len(ocr.read_picture(encoded(CLAUSE, CLAUSE), "").places) == len(restarts) == 2


def test_without_language_data_each_scan_is_unread_and_the_message_names_the_step(settings):
    settings("TESSDATA_PREFIX", "nowhere")
    top, bottom = PAGE.crop((0, 0, 1200, 800)), PAGE.crop((0, 800, 1200, 1600))
    strips = placed(top, 0, 400, 600, 400) + placed(bottom, 0, 0, 600, 400)
    outlines = "".join(
        f"{x} 500 m " + f"{x + 2} 509 {x + 5} 509 {x + 6} 500 c " * 4 + "f "
        for x in range(72, 500, 9)
    )
    pages = [LETTER, placed(PAGE) + STAMP, strips, LETTER + placed(CLAUSE, 60, 500, 480, 80)]
    item = read(pdf(*pages, LETTER + outlines, placed(scan(""))))
    assert [one.where for one in item.unread] == ["page 2", "page 3", "page 4", "page 5"]
    assert all("apt install tesseract-ocr-eng" in one.reason for one in item.unread)
    for name, data in {"a.pdf": pdf(placed(PAGE)), "a.tif": encoded(PAGE)}.items():
        with pytest.raises(FileError, match=r"page 1: it needs OCR.*apt install"):
            read(data, name)


def test_a_logo_a_signature_or_a_background_is_no_unread_part(settings):
    settings("TESSDATA_PREFIX", "nowhere")
    logo = scan(at(72, 700, "ACME", 40)).crop((130, 120, 400, 220))
    pictures = [
        placed(logo, 450, 730, 120, 45),
        placed(logo, 0, 720, 600, 80),
        placed(logo, 72, 300, 150, 55),
        placed(Image.linear_gradient("L").point(lambda level: 150 + level // 3)),
        placed(scan(at(72, 750, "ACME", 30))),
    ]
    item = read(pdf(*(picture + lines(LEASE) for picture in pictures)))
    assert (item.unread, item.text.count(TEXT)) == ([], len(pictures))


@pytest.mark.parametrize(
    "drawn",
    [placed(PAGE) + lines(LEASE, before="3 Tr"), lines(LEASE) + placed(PAGE)],
    ids=["over", "under"],
)
def test_the_text_layer_of_a_scan_is_taken_as_ocr(settings, drawn):
    settings("TESSDATA_PREFIX", "nowhere")
    item = read(pdf(drawn))
    assert (item.text, regions(item, "ocr"), item.unread) == (TEXT, [TEXT], [])


def test_a_language_that_is_not_installed_is_named(settings):
    settings("SIGNOFF_OCR_LANGUAGES", "xyz")
    with pytest.raises(FileError, match="tesseract-ocr-xyz"):
        read(encoded(PAGE), "a.tif")


@pytest.mark.parametrize("data", [b"", b"A lease.", encoded(PAGE)[:5000]], ids=range(3))
def test_a_damaged_picture_is_an_unread_part(data):
    (part,) = ocr.read_picture(data, "picture 2").unread
    assert (part.where, part.reason) == ("picture 2", ocr.NO_PICTURE)


@needs_ocr
def test_an_illegible_line_among_legible_ones_is_marked_and_leaves_the_page_unread():
    page = PAGE.copy()
    page.paste(PAGE.crop((120, 296, 760, 326)).transpose(Image.Transpose.ROTATE_180), (140, 412))
    item = read(encoded(page), "a.tif")
    assert item.text.startswith(TEXT)
    assert set(item.text.removeprefix(TEXT).split()) == {"[illegible]"}
    assert "part of it" in item.unread[0].reason


@needs_ocr
def test_a_small_picture_of_illegible_writing_is_no_logo():
    writing = Image.open(io.BytesIO(illegible_scan()))
    item = read(pdf(LETTER + placed(writing, 72, 400, 240, 52)))
    assert [one.where for one in item.unread] == ["page 1"]
