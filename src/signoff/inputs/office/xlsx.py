"""Excel workbooks. calamine reads the values; how they look is read from the XML."""

from collections.abc import Iterable, Iterator
from functools import cache, partial
from string import digits

from bs4 import BeautifulSoup
from xlrd.formatting import std_format_strings
from xlsxwriter.utility import xl_cell_to_rowcol

from signoff.inputs.converter import watchdog
from signoff.inputs.embedded import Embedded, Size
from signoff.inputs.office.cells import Cell, Sheet, Wanted, as_rows, cell_name
from signoff.inputs.office.drawing import Drawing, size_of
from signoff.inputs.office.excel import Values, cell_of, open_book, page_margin, size_of_cells
from signoff.inputs.office.package import Element, Package, R, attribute, is_on, local_name
from signoff.inputs.styled import TINY, Look, comment, styled, tick

S = "{*}"  # Strict and ordinary files have different namespaces.

_COLUMNS = 16_384
_ROWS_PER_STEP = 10_000
_CONTROLS = ("Checkbox", "Radio", "Label", "GBox")


def read_sheets(data: bytes, wanted: Wanted) -> Iterator[Sheet]:
    package, values = Package(data), open_book(data)
    main = package.main("xl/workbook.xml")
    book = package.xml(main)
    reader = _CellReader(package, is_on(attribute(book, f"{S}calcPr", "fullCalcOnLoad")))
    for sheet in book.iterfind(f"{S}sheets/{S}sheet"):
        name, part = sheet.get("name", ""), package.target(main, sheet.get(f"{R}id"))
        if not (wanted(name, hidden := sheet.get("state", "visible") != "visible") and part):
            continue
        lines = package.stream(part, f"{S}col", f"{S}row")
        has_cells = part in package.related(main, "worksheet")
        rows = as_rows(reader.cells(lines, Values(values, name))) if has_cells else []
        margins = (
            lines.root.findall(f"{S}headerFooter/*") if has_cells and lines.root is not None else []
        )
        yield Sheet(name, hidden, rows, partial(_floating, package, part, margins))


class _CellReader:
    def __init__(self, package: Package, recalculates: bool) -> None:
        # A program that cannot calculate saves 0 for each formula, and asks Excel to recalculate.
        self._placeholders = ("", "0") if recalculates else ("",)
        self._styles = dict(_styles(package.optional_xml("xl/styles.xml")))
        strings = package.optional_xml("xl/sharedStrings.xml")
        self._rich = {
            str(n): text for n, one in enumerate(strings) if len(one) > 1 and (text := _rich(one))
        }

    def cells(
        self, lines: Iterable[tuple[str, Element]], values: Values
    ) -> Iterator[tuple[int, int, Cell]]:
        hidden_columns: set[int] = set()
        y = -1
        for _, line in lines:
            hidden = is_on(line.get("hidden"))
            if local_name(line) == "col":
                span = range(int(line.get("min", 1)) - 1, int(line.get("max", 0)))
                hidden_columns.update(span[:_COLUMNS] if hidden else ())
                continue
            y, x = int(line.get("r", y + 2)) - 1, -1
            for one in line:
                x = _column(name.rstrip(digits)) if (name := one.get("r")) else x + 1
                unseen = hidden or x in hidden_columns
                if len(one) and (cell := self._cell(one, values.at(y, x), unseen)).value:
                    yield y, x, cell
            line.clear()
            if y % _ROWS_PER_STEP == _ROWS_PER_STEP - 1:
                watchdog.restart()  # A large sheet is slow, but its file's size bounds the time.

    def _cell(self, cell: Element, value: object, hidden: bool) -> Cell:
        code, looks = self._styles.get(cell.get("s", "0"), (None, []))
        looks = [*looks, Look.HIDDEN] if hidden else looks
        match cell.get("t", "n"):
            case "s" if self._rich:
                return cell_of(value, code, looks, self._rich.get(cell[0].text or "", ""))
            case "inlineStr" if len(cell[0]) > 1:
                return cell_of(value, code, looks, _rich(cell[0]))
            case "e" if cell.get("vm") and cell.findtext(f"{S}v") == "#VALUE!":
                return Cell("[picture]", styled("[picture]", *looks), "picture")
            case "e":
                value = cell.findtext(f"{S}v", "")
            case "n" if local_name(cell[0]) == "f":
                if cell.findtext(f"{S}v", "") in self._placeholders:
                    formula = f"={cell[0].text or ''}"
                    return Cell(formula, styled(formula, *looks), "formula")
        return cell_of(value, code, looks)


@cache
def _column(letters: str) -> int:
    return int(xl_cell_to_rowcol(f"{letters.upper()}1")[1])


def _styles(root: Element) -> Iterator[tuple[str, tuple[str | None, list[Look]]]]:
    """The number format and the looks of each cell style."""
    codes = {str(number): code for number, code in std_format_strings.items() if number}
    codes |= {
        one.get("numFmtId", ""): one.get("formatCode") for one in root.iterfind(f"{S}numFmts/*")
    }
    fonts = {str(n): _looks(font) for n, font in enumerate(root.iterfind(f"{S}fonts/*"))}
    for n, style in enumerate(root.iterfind(f"{S}cellXfs/*")):
        yield str(n), (codes.get(style.get("numFmtId", "")), fonts.get(style.get("fontId", ""), []))


def _looks(font: Element) -> list[Look]:
    script = attribute(font, f"{S}vertAlign", "val")
    looks = {
        Look.HIDDEN: float(attribute(font, f"{S}sz", "val", "10")) <= TINY,
        Look.STRUCK: any(is_on(one.get("val", "1")) for one in font.iterfind(f"{S}strike")),
        Look.RAISED: script == "superscript",
        Look.LOWERED: script == "subscript",
    }
    return [look for look, has in looks.items() if has]


def _rich(string: Element) -> str:
    """The styled text of a string with struck or raised words. For any other, ""."""
    runs = [
        (run.findtext(f"{S}t", ""), [look for font in run[:-1] for look in _looks(font)])
        for run in string.iterfind(f"{S}r")
    ]
    if not any(looks for _, looks in runs):
        return ""
    return string.findtext(f"{S}t", "") + "".join(styled(text, *looks) for text, looks in runs)


def _floating(
    package: Package, part: str, margins: list[Element], embedded: Embedded
) -> Iterator[str]:
    readers = {"drawing": _shapes, "vmlDrawing": _controls, "threadedComment": _threads}
    readers["comments"] = _comments
    for kind, read in readers.items():
        for name in package.related(part, kind):
            yield embedded.attempt("part", partial(read, Drawing(package, name, embedded)))
    for kind in ("oleObject", "package", "control"):
        for _ in package.related(part, kind):
            embedded.skip_object()
    for one in margins:
        look = Look.HEADER if local_name(one).endswith("Header") else Look.FOOTER
        yield page_margin(one.text or "", look)


def _shapes(drawing: Drawing) -> str:
    return "\n\n".join(
        text
        for anchor in drawing.package.xml(drawing.part)
        for shape in anchor
        # A form control has a stand-in here, and its state in another part.
        if shape.find("*/{*}cNvPr//{*}compatExt") is None
        and (text := drawing.shape(shape, _size(anchor)))
    )


def _size(anchor: Element) -> Size | None:
    if anchor.find("{*}to") is None:
        return size_of(anchor, "{*}ext")
    columns, rows = (
        int(anchor.findtext(f"{{*}}to/{axis}", "0"))
        - int(anchor.findtext(f"{{*}}from/{axis}", "0"))
        for axis in ("{*}col", "{*}row")
    )
    return size_of_cells(columns, rows)


def _controls(drawing: Drawing) -> str:
    """Check boxes and option buttons. Their XML is often malformed, so it is read as HTML."""
    lines = []
    for shape in BeautifulSoup(drawing.package.read(drawing.part) or b"", "lxml")("v:shape"):
        if not (data := shape.find("x:clientdata", objecttype=_CONTROLS)):
            continue
        label = " ".join(" ".join(box.text for box in shape("v:textbox")).split())
        if data["objecttype"] in ("Checkbox", "Radio"):
            label = f"{tick(any(one.text.strip() == '1' for one in data('x:checked')))} {label}"
        for anchor in data("x:anchor"):
            column, _, row, *_ = map(int, anchor.text.split(","))
            label = f"At {cell_name(row, column)}: {label}"
        lines.append(label.strip())
    return "\n".join(lines)


def _threads(drawing: Drawing) -> str:
    notes = drawing.package.xml(drawing.part).iter(f"{S}threadedComment")
    return "\n".join(comment(one.findtext(f"{S}text", ""), one.get("ref", "")) for one in notes)


def _comments(drawing: Drawing) -> str:
    root = drawing.package.xml(drawing.part)
    # A thread is repeated here for older programs, with its id as the author.
    authors = enumerate(root.iter(f"{S}author"))
    threads = {str(n) for n, one in authors if (one.text or "").startswith("tc=")}
    return "\n".join(
        comment("".join(t.text or "" for t in note.iter(f"{S}t")), note.get("ref", ""))
        for note in root.iter(f"{S}comment")
        if note.get("authorId") not in threads
    )
