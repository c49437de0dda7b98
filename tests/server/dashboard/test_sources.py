"""A source's text and pages. No file is shown that is not the one that the run read."""

import io
from pathlib import Path
from zipfile import ZipFile

import pytest
from inputs.test_documents import pdf, says
from inputs.test_ocr import needs_ocr
from pdfs import encoded, lines, scan
from PIL import Image, ImageOps
from server.dashboard import tables

from signoff import Item
from signoff.inputs import pages

LINES = tables.lease("Ada Finch", 900).splitlines()
LEASE = pdf(says("A cover."), says(*LINES))


def outline(desk, run, name):
    return desk.get(f"/runs/{run}/source", name=name)


def picture(desk, run, name, page):
    return desk.http.get(f"/api/runs/{run}/source/pages/{page}", params={"name": name})


def check_highlight(desk, run, name):
    """Each word's box has ink in it, and no ink is outside the boxes."""
    ((start, end),) = desk.get(f"/runs/{run}/cell", item=name, field="rent")["quotes"][0]["spans"]
    words = desk.get(f"/runs/{run}/source/pages/2/words", name=name)["words"]
    text = desk.get(f"/runs/{run}/source/text", name=name)["text"]
    assert [text[a:b] for a, b, *_ in words if start <= a < end] == ["The", "rent", "is", "900"]
    ink = ImageOps.invert(Image.open(io.BytesIO(picture(desk, run, name, 2).content)).convert("L"))
    ink = ink.point(lambda level: 255 * (level > 128))
    boxes = [
        [round(x * side) for x, side in zip(one[2:], ink.size * 2, strict=True)] for one in words
    ]
    assert all(ink.crop(box).getbbox() for box in boxes)
    for left, top, right, bottom in boxes:
        ink.paste(0, (left - 5, top - 5, right + 5, bottom + 5))
    assert ink.getbbox() is None


@pytest.mark.parametrize("page", ["", "/Rotate 90", "/CropBox[10 300 500 760]"])
def test_the_words_of_a_quote_are_placed_on_their_page(desk, page):
    name = tables.saved("a.pdf", pdf(says("A cover."), says(*LINES), page=page))
    check_highlight(desk, tables.run(desk, name), name)


@needs_ocr
def test_so_are_those_of_a_scan(desk):
    name = tables.saved("a.tiff", encoded(scan(""), scan(lines(LINES))))
    check_highlight(desk, run := tables.run(desk, name), name)
    assert [bool(one["span"]) for one in outline(desk, run, name)["pages"]] == [False, True]


def test_of_a_text_that_another_converter_read_only_the_same_words_are_placed():
    text = "Header. The tenant is Ada Fynch. The rent is 900"
    placed = [text[box.start : box.end] for box in pages.words(Path("a.pdf"), LEASE, 2, text)]
    assert placed == ["The", "tenant", "is", "Ada", "The", "rent", "is", "900"]


def test_a_file_that_has_changed_or_gone_is_not_shown_and_its_text_is(desk):
    with ZipFile("room.zip", "w") as archive:
        archive.writestr("b.pdf", LEASE)
    run, names = (
        tables.run(desk, tables.saved("a.pdf", LEASE), "room.zip"),
        ["a.pdf", "room.zip/b.pdf"],
    )
    assert [len(outline(desk, run, name)["pages"]) for name in names] == [2, 2]
    tables.saved("a.pdf", LEASE.replace(b"900", b"800"))
    Path("room.zip").unlink()
    for name, why in zip(names, ["has changed since", "is gone from"], strict=True):
        found, refused = outline(desk, run, name), picture(desk, run, name, 2)
        assert (found["pages"], refused.status_code) == ([], 404)
        assert why in found["no_pages"] and why in refused.text
        assert "rent is 900" in desk.get(f"/runs/{run}/source/text", name=name)["text"]


def test_a_name_that_is_not_one_of_the_runs_sources_is_no_path(desk):
    other = Path(tables.saved("other.pdf", LEASE)).resolve()
    run = tables.run(desk, Item(id=str(other), text=tables.lease("Ada", 1)))
    for name in (str(other), "other.pdf"):
        assert picture(desk, run, name, 1).status_code == 404


def test_a_long_text_comes_whole_in_parts_and_is_searched_as_people_type(desk):
    text = (
        tables.lease("Ada", 1)
        + "\n\U0001f600 filler" * 9000
        + "\nThe Tenant\u2019s\n  dog (a.k.a. Rex)"
    )
    run = tables.run(desk, Item(id="long", text=text))
    path, parts = f"/runs/{run}/source", outline(desk, run, "long")["parts"]
    pieces = [desk.get(f"{path}/text", name="long", start=a, end=b)["text"] for a, b in parts]
    assert len(pieces) > 2 and "".join(pieces) == text
    ((start, end),) = desk.get(f"{path}/matches", name="long", search="tenant's DOG (a")["spans"]
    assert text[start:end] == "Tenant\u2019s\n  dog (a"
    many = desk.get(f"{path}/matches", name="long", search="filler")
    assert (len(many["spans"]), many["more"]) == (1000, True)
