import io
from pathlib import Path
from zipfile import ZipFile

import pytest

from office_samples import SCANNED, illegible_scan, scan
from signoff.inputs.documents import read_document

OOXML = "http://schemas.openxmlformats.org"
LINKS = f"{OOXML}/officeDocument/2006/relationships"
NAMESPACES = (
    f'xmlns:w="{OOXML}/wordprocessingml/2006/main" xmlns:r="{LINKS}" '
    f'xmlns:a="{OOXML}/drawingml/2006/main" xmlns:c="{OOXML}/drawingml/2006/chart" '
    'xmlns:w14="http://schemas.microsoft.com/office/word/2010/wordml" '
    'xmlns:v="urn:schemas-microsoft-com:vml" xmlns:o="urn:schemas-microsoft-com:office:office"'
)


def docx(body, parts=None):
    """Each part is linked to under its own name."""
    links = "".join(f'<Relationship Id="{n}" Type="{LINKS}/x" Target="{n}"/>' for n in parts or ())
    with ZipFile(data := io.BytesIO(), "w") as package:
        package.writestr("word/document.xml", root("w:document", f"<w:body>{body}</w:body>"))
        package.writestr("word/_rels/document.xml.rels", f"<Relationships>{links}</Relationships>")
        for name, part in (parts or {}).items():
            package.writestr(f"word/{name}", part)
    return data.getvalue()


def read(body, parts=None):
    Path("a.docx").write_bytes(docx(body, parts))
    return read_document(Path("a.docx"), None)


def root(tag, inner):
    return f"<{tag} {NAMESPACES}>{inner}</{tag}>"


def p(*inner):
    return f"<w:p>{''.join(inner)}</w:p>"


def r(text, style=""):
    return f'<w:r><w:rPr>{style}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def graphic(inner):
    return p(f"<w:r><w:drawing><a:graphicData>{inner}</a:graphicData></w:drawing></w:r>")


def picture(width, height):
    shape = f'<v:shape style="width:{width}in;height:{height}in"><v:imagedata r:id="i.png"/>'
    return p(f"<w:r><w:pict>{shape}</v:shape></w:pict></w:r>")


WHITE = '<w:color w:val="FFFFFF"/>'
BOX = '<w:sdtPr><w14:checkbox><w14:checked w14:val="1"/></w14:checkbox></w:sdtPr>'


@pytest.mark.parametrize(
    ("inner", "text"),
    [
        (f'<w:fldSimple w:instr="MERGEFIELD rent">{r("900")}</w:fldSimple>', "900"),
        (f"<w:sdt>{BOX}<w:sdtContent>{r('x')}</w:sdtContent></w:sdt>", "☒"),
        ('<w:r><w:sym w:font="Wingdings" w:char="F0FE"/></w:r>', "☑"),
        (r("o", '<w:rFonts w:ascii="Wingdings"/>'), "☐"),
        ('<w:r><w:sym w:font="Symbol" w:char="F0B3"/><w:t>5</w:t></w:r>', "≥5"),
        ("<w:r><w:t>A</w:t><w:noBreakHyphen/><w:t>12</w:t></w:r>", "A\u201112"),
        (r("9", "<w:dstrike/>") + r("00", "<w:strike/>"), "~~900~~"),
        (r("900", '<w:vanish w:val="0"/>'), "900"),
        (f"<w:moveFrom>{r('8')}</w:moveFrom><w:ins>{r('9')}</w:ins>", "9"),
        (r("900") + r("a", '<w:vertAlign w:val="superscript"/>'), "900^a"),
        (r("900") + r("2", '<w:vertAlign w:val="subscript"/>'), "900₂"),
        (r("900") + r("3", '<w:position w:val="8"/>'), "900³"),
        (r("900", '<w:sz w:val="2"/>'), "[hidden: 900]"),
        (r("900", WHITE), "[hidden: 900]"),
        (r("900", f'{WHITE}<w:highlight w:val="black"/>'), "900"),
        (r("*a_b* [c]", "<w:b/>"), "*a_b* [c]"),
    ],
)
def test_a_sentence_has_what_it_shows(inner, text):
    assert read(p(r("It is "), inner, r("."))).text == f"It is {text}."


def test_text_that_a_style_hides_is_marked():
    styles = (
        '<w:style w:styleId="A"><w:rPr><w:vanish/></w:rPr></w:style>'
        '<w:style w:styleId="B"><w:basedOn w:val="A"/></w:style>'
    )
    body = p(r("Pets are "), r("not ", '<w:rStyle w:val="B"/>'), r("allowed."))
    item = read(body, {"styles.xml": root("w:styles", styles)})
    assert item.text == "Pets are [hidden: not ]allowed."


def test_a_deleted_clause_has_no_number_and_a_deleted_row_is_gone():
    numbering = (
        '<w:abstractNum w:abstractNumId="1"><w:lvl w:ilvl="0"><w:start w:val="7"/>'
        '<w:numFmt w:val="decimal"/></w:lvl></w:abstractNum>'
        '<w:num w:numId="1"><w:abstractNumId w:val="1"/></w:num>'
    )
    clause = '<w:pPr><w:numPr><w:ilvl w:val="0"/><w:numId w:val="1"/></w:numPr>{}</w:pPr>'.format
    body = (
        p(clause("<w:rPr><w:del/></w:rPr>"), f"<w:del>{r('Pets')}</w:del>")
        + p(clause(""), r("Rent"))
        + f"<w:tbl><w:tr><w:trPr><w:del/></w:trPr><w:tc>{p(r('Old'))}</w:tc></w:tr></w:tbl>"
    )
    assert read(body, {"numbering.xml": root("w:numbering", numbering)}).text == "7. Rent"


def test_clauses_are_counted_as_word_counts_them():
    level = '<w:lvl w:ilvl="{}"><w:numFmt w:val="{}"/><w:lvlText w:val="{}"/>{}</w:lvl>'.format
    uses = '<w:num w:numId="{}"><w:abstractNumId w:val="0"/>{}</w:num>'.format
    numbering = (
        '<w:abstractNum w:abstractNumId="0">'
        + level(0, "upperRoman", "Article %1", "")
        + level(1, "decimalZero", "%1.%2", "<w:isLgl/>")
        + level(2, "lowerLetter", "(%3)", "")
        + f"</w:abstractNum>{uses(1, '')}{uses(2, '')}"
        + uses(3, '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="9"/></w:lvlOverride>')
    )
    entry = '<w:pPr><w:numPr><w:ilvl w:val="{}"/><w:numId w:val="{}"/></w:numPr></w:pPr>'.format
    styles = f'<w:style w:styleId="Section">{entry(1, 1)}</w:style>'
    by_style = '<w:pPr><w:pStyle w:val="Section"/></w:pPr>'
    settings = [entry(0, 1), by_style, entry(0, 2), entry(2, 1), by_style, entry(0, 3), entry(0, 3)]
    parts = {"numbering.xml": root("w:numbering", numbering), "styles.xml": root("s", styles)}
    text = read("".join(p(one, r(";")) for one in settings), parts).text
    assert " ".join(text.split()) == (
        "Article I ; 1.01 ; Article II ; (a) ; 2.02 ; Article IX ; Article X ;"
    )


def test_cells_keep_their_columns_after_a_gap_a_control_and_a_table_inside():
    a, b = (f"<w:tc>{p(r(text))}</w:tc>" for text in "ab")
    rows = [
        f"<w:tc><w:tbl><w:tr>{a}{b}</w:tr></w:tbl></w:tc>{b}",
        f'<w:trPr><w:gridBefore w:val="1"/></w:trPr>{b}',
        f"<w:sdt><w:sdtContent>{a}</w:sdtContent></w:sdt>{b}",
    ]
    table = "".join(f"<w:tr>{row}</w:tr>" for row in rows)
    lines = read(f"<w:tbl>{table}</w:tbl>").text.splitlines()
    assert lines == ["| a / b | b |", "| --- | --- |", "|  | b |", "| a | b |"]


CHUNKS = {
    "c.html": "<p>The rent is 900.",
    "c.txt": "The rent is 900.",
    "c.rtf": r"{\rtf1 The rent is 900.}",
    "c.mht": "MIME-Version: 1.0\nContent-Type: text/html\n\n<p>The rent is 900.",
    "c.docx": docx(p(r("The rent is 900."))),
}


@pytest.mark.parametrize("name", CHUNKS)
def test_an_embedded_chunk_is_read_in_its_place(name):
    body = f'{p(r("Terms"))}<w:altChunk r:id="{name}"/>{p(r("End"))}'
    assert read(body, {name: CHUNKS[name]}).text == "Terms\n\nThe rent is 900.\n\nEnd"


def test_a_chart_gives_its_values_in_their_format():
    point = '<c:pt idx="0"><c:v>{}</c:v></c:pt>'.format
    series = (
        f"<c:ser><c:tx>{point('Rise')}</c:tx><c:cat>{point('Shops')}</c:cat>"
        f"<c:val><c:formatCode>0%</c:formatCode>{point(0.04)}</c:val></c:ser>"
    )
    item = read(graphic('<c:chart r:id="c.xml"/>'), {"c.xml": root("c:chartSpace", series)})
    assert item.text == "Chart\n|  | Rise |\n| --- | --- |\n| Shops | 4% |"


def test_what_cannot_be_read_is_named_and_costs_nothing_else():
    embedded = p("<w:r><w:object><o:OLEObject/></w:object></w:r>")
    broken = graphic('<c:chart r:id="c.xml"/>') + '<w:altChunk r:id="gone"/>' + picture(6, 9)
    item = read(p(r("Terms")) + 2 * embedded + broken, {"c.xml": "<cut"})
    places = ["embedded object 1", "embedded object 2", "chart 1", "picture 1", "embedded text 1"]
    assert (item.text, [part.where for part in item.unread]) == ("Terms", places)


def test_a_logo_is_no_unread_part():
    assert read(p(r("Terms")) + picture(2.5, 1), {"i.png": b"A made-up logo."}).unread == []


def test_the_words_of_a_small_picture_are_read_too():
    assert "nine hundred" in read(picture(3, 1.5), {"i.png": scan()}).text


def test_one_pasted_line_is_read():
    assert read(picture(6, 0.3), {"i.png": scan()}).text == SCANNED


def test_a_small_picture_of_illegible_writing_is_no_logo():
    item = read(p(r("Terms")) + picture(4, 1), {"i.png": illegible_scan()})
    assert [part.where for part in item.unread] == ["picture 1"]


def test_white_text_that_may_have_a_colour_behind_it_is_not_hidden():
    white = p(r("Rent", WHITE))
    assert read(f"<w:tbl><w:tr><w:tc>{white}</w:tc></w:tr></w:tbl>").text == "Rent"
    assert read(picture(0.1, 0.1) + white).text == "Rent"
