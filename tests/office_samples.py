"""A made-up lease, deck and rent roll, each in every format that is read.

The OpenDocument text and deck and the XLSX workbook are built here. `office_samples.zip` has
LibreOffice's conversions of them, so that the tests do not need it. Run this file to renew those.
"""

import datetime
import io
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile

from PIL import Image, ImageDraw, ImageFont
from xlsxwriter import Workbook

SCANNED = "The deposit is nine hundred euros."

_CONVERTED = Path(__file__).with_suffix(".zip")
_ODF = "urn:oasis:names:tc:opendocument:xmlns"
_NAMESPACES = " ".join(
    [
        *(f'xmlns:{n}="{_ODF}:{n}:1.0"' for n in ("office", "text", "style", "table")),
        f'xmlns:draw="{_ODF}:drawing:1.0" xmlns:svg="{_ODF}:svg-compatible:1.0"',
        f'xmlns:presentation="{_ODF}:presentation:1.0" xmlns:xlink="http://www.w3.org/1999/xlink"',
        'xmlns:field="urn:openoffice:names:experimental:ooo-ms-interop:xmlns:field:1.0"',
        'xmlns:dc="http://purl.org/dc/elements/1.1/"',
    ]
)
_STYLES = """
<style:style style:name="hidden" style:family="text">
  <style:text-properties text:display="none"/></style:style>
<style:style style:name="raised" style:family="text">
  <style:text-properties style:text-position="super 58%"/></style:style>
<style:style style:name="struck" style:family="text">
  <style:text-properties style:text-line-through-style="solid"/></style:style>
<style:style style:name="skipped" style:family="drawing-page">
  <style:drawing-page-properties presentation:visibility="hidden"/></style:style>
<text:list-style style:name="clauses">
  <text:list-level-style-number text:level="1" style:num-format="1" text:start-value="3"/>
  <text:list-level-style-number text:level="2" style:num-format="1" text:display-levels="2"/>
</text:list-style>"""
_MARGINS = """
<office:automatic-styles><style:page-layout style:name="page"/></office:automatic-styles>
<office:master-styles><style:master-page style:name="Standard" style:page-layout-name="page">
  <style:header><text:p>Made-up lease</text:p></style:header>
  <style:footer><text:p>Reference 12</text:p></style:footer>
</style:master-page></office:master-styles>"""
_TABLE = """
<table:table><table:table-column table:number-columns-repeated="3"/>
<table:table-row>
  <table:table-cell table:number-columns-spanned="2"><text:p>Unit</text:p></table:table-cell>
  <table:covered-table-cell/><table:table-cell><text:p>Rent</text:p></table:table-cell>
</table:table-row><table:table-row>
  <table:table-cell/><table:table-cell><text:p>B</text:p></table:table-cell>
  <table:table-cell><text:p>900</text:p></table:table-cell>
</table:table-row></table:table>"""
_SCAN = '<draw:image xlink:href="Pictures/scan.png"/>'


def sample(name):
    """Write a sample, such as "lease.doc", to the current folder."""
    if name in _SOURCES:
        Path(name).write_bytes(_SOURCES[name][0]())
    else:
        with ZipFile(_CONVERTED) as converted:
            converted.extract(name)
    return Path(name)


def scan():
    page = Image.new("L", (900, 450), "white")
    ImageDraw.Draw(page).text((60, 90), SCANNED, font=ImageFont.load_default(40))
    page.save(data := io.BytesIO(), "png")
    return data.getvalue()


def illegible_scan():
    """Three lines in mirror writing, about the size of a banner."""
    page = Image.new("L", (600, 130), "white")
    ImageDraw.Draw(page).text((20, 15), f"{SCANNED}\n" * 3, font=ImageFont.load_default(28))
    page.transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(data := io.BytesIO(), "png")
    return data.getvalue()


def _open_document(kind, body, styles=""):
    media = f"application/vnd.oasis.opendocument.{kind}"
    files = {"/": media, "content.xml": "text/xml", "styles.xml": "text/xml"}
    entries = "".join(
        f'<manifest:file-entry manifest:full-path="{name}" manifest:media-type="{its}"/>'
        for name, its in (files | {"Pictures/scan.png": "image/png"}).items()
    )
    content = (
        f"<office:automatic-styles>{_STYLES}</office:automatic-styles>"
        f"<office:body><office:{kind}>{body}</office:{kind}></office:body>"
    )
    with ZipFile(data := io.BytesIO(), "w") as package:
        package.writestr("mimetype", media)
        package.writestr("Pictures/scan.png", scan())
        package.writestr(
            "META-INF/manifest.xml",
            f'<manifest:manifest xmlns:manifest="{_ODF}:manifest:1.0">'
            f"{entries}</manifest:manifest>",
        )
        for part, inner in {"content": content, "styles": styles}.items():
            root = f"office:document-{part}"
            package.writestr(f"{part}.xml", f"<{root} {_NAMESPACES}>{inner}</{root}>")
    return data.getvalue()


def _span(style, text):
    return f'<text:span text:style-name="{style}">{text}</text:span>'


def _frame(inner, top=1, more=""):
    size = 'svg:width="15cm" svg:height="7.5cm"'
    return f'<draw:frame svg:x="1cm" svg:y="{top}cm" {size} {more}>{inner}</draw:frame>'


def _box(text, more=""):
    return _frame(f"<draw:text-box><text:p>{text}</text:p></draw:text-box>", more=more)


def _form_field(kind, *parameters):
    inner = "".join(f'<field:param field:name="{n}" field:value="{v}"/>' for n, v in parameters)
    kind = f"vnd.oasis.opendocument.field.FORM{kind}"
    return f'<field:fieldmark text:name="f" field:type="{kind}">{inner}</field:fieldmark>'


def _lease():
    yes, no = (_form_field("CHECKBOX", ("Checkbox_Checked", on)) for on in ("true", "false"))
    entries = [("Dropdown_ListEntry", entry) for entry in ("monthly", "yearly")]
    floating = 'text:anchor-type="char"'
    body = f"""
<text:tracked-changes><text:changed-region text:id="gone"><text:deletion>
  <office:change-info><dc:creator>Ann</dc:creator><dc:date>2026-01-01T00:00:00</dc:date>
  </office:change-info><text:p>never </text:p>
</text:deletion></text:changed-region></text:tracked-changes>
<text:p>Pets are {_span("hidden", "not ")}allowed in the café.</text:p>
<text:p>It has 40 m{_span("raised", "2")}.<text:note text:id="n" text:note-class="footnote"\
><text:note-citation>1</text:note-citation><text:note-body><text:p>Or 41.</text:p\
></text:note-body></text:note></text:p>
<text:p>It <text:change text:change-id="gone"/>ends in {_span("struck", "2030")} 2031.\
<office:annotation><dc:creator>Ann</dc:creator><text:p>Ask Bo.</text:p></office:annotation></text:p>
<text:p>{yes} Garage {no} Garden</text:p>
<text:p>It is paid {_form_field("DROPDOWN", *entries, ("Dropdown_Selected", 1))}.</text:p>
<text:list text:style-name="clauses"><text:list-item><text:p>Rent</text:p><text:list>
  <text:list-item><text:p>It is due.</text:p></text:list-item>
  <text:list-item><text:p>It rises.</text:p></text:list-item>
</text:list></text:list-item></text:list>
<text:p>By the index.</text:p>
<text:list text:style-name="clauses" text:continue-numbering="true"><text:list-item><text:list>
  <text:list-item><text:p>It never falls.</text:p></text:list-item>
</text:list></text:list-item><text:list-item><text:p>Notice</text:p></text:list-item></text:list>
<text:p>The keys {_box("Words in a box.", floating)}are returned.</text:p>
{_TABLE}<text:p>{_frame(_SCAN, more=floating)}</text:p>
<text:p>{_frame(_SCAN, more='text:anchor-type="as-char"')}</text:p>"""
    return _open_document("text", body, _MARGINS)


def _deck():
    notes = _box("Spoken.", 'presentation:class="notes"')
    body = f"""
<draw:page>{_box(f"It has 10{_span('raised', '2')} flats.")}{_frame(_TABLE, top=9)}
  <presentation:notes>{notes}</presentation:notes></draw:page>
<draw:page/>
<draw:page draw:style-name="skipped">{_box("An old plan.")}</draw:page>
<draw:page>{_frame(_SCAN)}</draw:page>"""
    return _open_document("presentation", body)


def _rents():
    with Workbook(data := io.BytesIO()) as book:
        sheet = book.add_worksheet("Rents")
        sheet.write_row(0, 0, ["unit", "rise", "rent", "zip", "ends", "old", "margin"])
        sheet.write_rich_string(1, 0, "40 m", book.add_format({"font_script": 1}), "2")
        cells = [(0.045, "0.0%"), (900.25, "[$£-809]#,##0"), (1234, "00000")]
        for column, (value, code) in enumerate([*cells, (datetime.date(2027, 6, 3), "d/m/yy")], 1):
            sheet.write(1, column, value, book.add_format({"num_format": code}))
        sheet.write(1, 5, 500, book.add_format({"font_strikeout": True}))
        sheet.write(1, 6, 70)
        sheet.set_column(6, 6, None, None, {"hidden": True})
        sheet.write_comment(1, 2, "Without tax.")
        sheet.insert_textbox(5, 0, "All sums are monthly.")
        sheet.set_footer('&L&"Arial,Bold"&12Made-up rents')
        chart = book.add_chart({"type": "bar"})
        chart.add_series({"values": "=Rents!C2:C2"})
        chart.set_title({"name": "Rent by unit"})
        sheet.insert_chart(15, 0, chart)
        sheet.insert_image(40, 0, "scan.png", {"image_data": io.BytesIO(scan())})
        (old := book.add_worksheet("Old")).write(0, 0, "A draft.")
        old.hide()
    return data.getvalue()


_SOURCES = {
    "lease.odt": (_lease, ("doc", "docx", "rtf")),
    "deck.odp": (_deck, ("ppt", "pptx")),
    "rents.xlsx": (_rents, ("xls", "ods")),
}


def _convert():
    with TemporaryDirectory() as folder, ZipFile(_CONVERTED, "w", ZIP_DEFLATED) as converted:
        for name, (build, endings) in _SOURCES.items():
            (source := Path(folder, name)).write_bytes(build())
            for ending in endings:
                profile = f"-env:UserInstallation={Path(folder, 'profile').as_uri()}"
                command = ["soffice", profile, "--headless", "--convert-to", ending, name]
                subprocess.run(command, cwd=folder, check=True)
                converted.write(made := source.with_suffix(f".{ending}"), made.name)


if __name__ == "__main__":
    _convert()
