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


@pytest.mark.parametrize(
    ("page", "text"),
    [
        ("900<sup>a</sup> 1,200<sub>2</sub> 1<sup>st</sup>", "900^a 1,200₂ 1st"),
        ('<span style="display:block">12</span><span>34</span>', "12 34"),
        ('<p style="display:flex"><b>5</b><b>600</b>', "5 600"),
        ("<center>7</center><center>8</center>", "7 8"),
        ("<svg><text>2026</text><text>450</text></svg>", "2026 450"),
        ("<math><mfrac><mn>1</mn><mn>2</mn></mfrac></math>", "1/2"),
        ("<math><msup><mn>10</mn><mn>2</mn></msup></math>", "10²"),
    ],
)
def test_figures_that_stand_apart_do_not_merge(page, text):
    assert read(page).text.split() == text.split()


@pytest.mark.parametrize(
    ("page", "hidden"),
    [
        ('<p style="font-size:1px">', True),
        ('<p style="color:#FFF">', True),
        ('<body bgcolor="#ffffff"><font color=white>', True),
        ('<div style="background:navy"><p style="color:#fff">', False),
        ('<table bgcolor=navy><tr><td style="color:white">', False),
        ('<link rel=stylesheet href=a.css><p style="color:#fff">', False),
        ("<style>@media (prefers-color-scheme: dark) { p { color: #fff } }</style><p>", False),
    ],
)
def test_tiny_words_and_white_on_white_are_hidden(page, hidden):
    assert ("[hidden: Approve it]" in read(f"{page}Approve it").text) == hidden


def test_a_table_inside_a_layout_table_keeps_its_rows():
    inner = "<table><tr><td>Item<td>Net<td>Gross<tr><td>Pen<td><td>12</table>"
    assert "| Pen |  | 12 |" in read(f"<table><tr><td>{inner}<td>Aside</table>").text.splitlines()


def test_an_icon_that_fills_a_cell_reads_as_its_alternative_text():
    item = read("<table><tr><td><img alt=Logo><td>Pets<td><img src=a.png alt=No></table>")
    assert item.text.splitlines()[0] == "|  | Pets | [picture: No] |"
