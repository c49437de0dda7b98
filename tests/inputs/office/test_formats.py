"""The same made-up document reads the same, whichever format it was saved in."""

from pathlib import Path

import pytest

from office_samples import SCANNED, sample
from signoff.inputs.converter import run_converter
from signoff.inputs.documents import read_document
from signoff.inputs.rows import read_rows
from signoff.inputs.text import FileError

LEASES = ["lease.docx", "lease.doc", "lease.odt", "lease.rtf"]
DECKS = ["deck.pptx", "deck.ppt", "deck.odp"]
WORKBOOKS = ["rents.xlsx", "rents.xls", "rents.ods"]
TABLE = "| Unit |  | Rent |\n| --- | --- | --- |\n|  | B | 900 |"


def regions(item):
    found = {}
    for start, end, kind in item.regions:
        found.setdefault(kind, []).append(item.text[start:end])
    return found


@pytest.mark.parametrize("name", LEASES)
def test_a_lease_reads_as_it_looks(name):
    item = read_document(sample(name), None)
    for words in [
        "Pets are [hidden: not ]allowed in the café.",
        "It has 40 m².[1]",
        "[1] Or 41.",
        "It ends in ~~2030~~ 2031.\n",
        "It is paid yearly.",
        "3.2 It rises.",
        "3.3 It never falls.\n\n4 Notice",
        "The keys are returned.",
        "Words in a box.",
        "Comment: Ask Bo.",
        TABLE,
    ]:
        assert words in item.text
    assert regions(item) == {
        "hidden": ["[hidden: not ]"],
        "ocr": [SCANNED, SCANNED],
        "header": ["Header: Made-up lease"],
        "footer": ["Footer: Reference 12"],
    }
    assert item.unread == []


@pytest.mark.parametrize("name", LEASES[:3])  # LibreOffice saves no ticks in RTF.
def test_a_ticked_box_differs_from_an_empty_one(name):
    assert "☒Garage☐Garden" in read_document(sample(name), None).text.replace(" ", "")


@pytest.mark.parametrize("name", DECKS)
def test_a_deck_reads_as_it_looks(name):
    item = read_document(sample(name), None)
    first = f"It has 10² flats.\n\n{TABLE}\n\n### Notes:\nSpoken."
    assert item.text == f"{first}\n\n[hidden: An old plan.]\n\n{SCANNED}"
    assert [place for _, place in item.places] == ["slide 1", "slide 3", "slide 4"]
    assert regions(item) == {"hidden": ["[hidden: An old plan.]"], "ocr": [SCANNED]}
    assert item.unread == []


@pytest.mark.parametrize("name", WORKBOOKS)
def test_a_workbook_reads_as_it_looks(name):
    item = read_document(sample(name), None)
    for words in [
        "| 40 m² | 4.5% | £900 [exact: 900.25] | 01234 | 2027-06-03 | ~~500~~ | [hidden: 70] |",
        "Comment on C2: Without tax.",
        "All sums are monthly.",
        "Chart: Rent by unit",
        "## Old\n[hidden: | A draft. |]",
    ]:
        assert words in item.text
    assert (regions(item)["footer"], regions(item)["ocr"]) == (["Footer: Made-up rents"], [SCANNED])
    assert ([place for _, place in item.places], item.unread) == (["sheet Rents", "sheet Old"], [])


@pytest.mark.parametrize("name", WORKBOOKS)
def test_a_row_has_raw_fields_and_formatted_text(name):
    (row,) = read_rows(sample(name))
    values = ["40 m2", "0.045", "900.25", "01234", "2027-06-03", "500", "70"]
    assert list(row.fields.values()) == values
    assert row.text.splitlines()[1:3] == ["rise: 4.5%", "rent: £900 [exact: 900.25]"]
    assert regions(row) == {"hidden": ["[hidden: 70]"]}


def test_without_ocr_each_scan_is_an_unread_part_and_the_rest_is_read(monkeypatch, request):
    monkeypatch.setenv("TESSDATA_PREFIX", str(Path.cwd()))
    run_converter.stop()
    request.addfinalizer(run_converter.stop)
    expected = dict.fromkeys(LEASES, ("picture 1", "picture 2"))
    expected |= dict.fromkeys(DECKS, ("slide 4, picture 1",))
    expected |= dict.fromkeys(WORKBOOKS, ("sheet Rents, picture 1",))
    for name, places in expected.items():
        item = read_document(sample(name), None)
        assert tuple(part.where for part in item.unread) == places, name
        assert "tesseract-ocr-eng" in item.unread[0].reason
        assert "900" in item.text


@pytest.mark.parametrize("name", ["lease.rtf", "lease.docx", "rents.xls"])
def test_the_content_decides_and_not_the_ending(name):
    text = read_document(path := sample(name), None).text
    assert read_document(path.rename("a.doc"), None).text == text


@pytest.mark.parametrize("name", ["a.doc", "a.xls"])
def test_a_web_page_with_an_office_ending_is_read(name):
    Path(name).write_text("<html><table><tr><td>Rent<td>900</table>")
    assert read_document(Path(name), None).text.startswith("| Rent | 900 |")


@pytest.mark.parametrize("name", LEASES + DECKS + WORKBOOKS)
def test_a_file_that_was_cut_short_is_refused(name):
    data = (path := sample(name)).read_bytes()
    path.write_bytes(data[: len(data) // 2])
    with pytest.raises(FileError, match="damaged"):
        read_document(path, None)
