from base64 import b64encode
from pathlib import Path

import pytest

from office_samples import SCANNED, scan
from signoff.inputs.documents import read_document


def read(page):
    Path("a.html").write_text(page, "utf-8")
    return read_document(Path("a.html"), None)


@pytest.mark.parametrize(
    ("attributes", "sheet", "hidden"),
    [
        ("hidden", "", True),
        ('style="DISPLAY: none"', "", True),
        ('style="font-size:0px"', "", True),
        ('style="font-size:0.8em"', "", False),
        ("class=a", "p > .a { visibility: hidden }", True),
        ("class=a id=b", "#b { display: inline } .a { display: none }", False),
        ('class=a style="display:inline"', ".a { display: none !important }", True),
        ("class=a", "@media print { .a { display: none } }", False),
        ("class=a", "@media (max-width: 9em) { .a { display: none } }", False),
        ("class=a", ".a::after, .a:hover { display: none } .a:::: { display: none }", False),
    ],
)
def test_hidden_words_are_marked(attributes, sheet, hidden):
    item = read(
        f"<style>{sheet}</style><p>Pets are <span {attributes}><b>not</b> yet</span> allowed"
    )
    assert item.text == f"Pets are {'[hidden: not yet]' if hidden else 'not yet'} allowed"
    assert [region.kind for region in item.regions] == ["hidden"] * hidden


@pytest.mark.parametrize(
    ("page", "text"),
    [
        ("<input type=checkbox checked>Garage<input type=radio>Garden", "☒ Garage ☐ Garden"),
        ("Rent:<input value=900><input type=hidden value=8>", "Rent: 900"),
        ("Paid <select><option>monthly<option selected>yearly</select>", "Paid yearly"),
        ("Note:<textarea>No pets</textarea>", "Note: No pets"),
        ('<span style="text-decoration: line-through">800</span> 900', "~~800~~ 900"),
        ('900<span style="vertical-align: super">1</span>', "900¹"),
        ("<ol type=a start=3><li>Rent</ol><ol reversed><li>b<li>a</ol>", "c. Rent 2. b 1. a"),
        ('<iframe srcdoc="<p>Rent"></iframe>', "Rent"),
    ],
)
def test_a_page_has_what_it_shows(page, text):
    assert read(page).text.split() == text.split()


def test_a_picture_inside_the_page_is_read():
    item = read(f'<p>Terms<img src="data:image/png;base64,{b64encode(scan()).decode()}">')
    assert [item.text[start:end] for start, end, _ in item.regions] == [SCANNED]


def test_a_linked_scan_or_frame_is_unread_and_a_linked_logo_is_not():
    item = read(
        "<p>Terms<img src=logo.png><img src=scan.png width=800 height=1100><embed src=lease.pdf>"
    )
    assert [part.where for part in item.unread] == ["picture 1", "frame 1"]
