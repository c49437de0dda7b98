"""DrawingML: the shapes, tables, charts, diagrams and pictures of DOCX, PPTX and XLSX files."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from lxml import etree

from signoff.inputs.embedded import Embedded, Size
from signoff.inputs.office.cells import shown_number
from signoff.inputs.office.order import in_rows
from signoff.inputs.office.package import Element, Package, R, attribute, is_on, local_name, pack
from signoff.inputs.styled import TINY, Look, numeral, paragraphs, styled, table
from signoff.inputs.symbols import in_font

A = "{http://schemas.openxmlformats.org/drawingml/2006/main}"
W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
EMU_PER_INCH = 914_400

_SHAPES = ("sp", "cxnSp", "pic", "grpSp", "graphicFrame", "contentPart")
_RECORDINGS = (f"{A}videoFile", f"{A}audioFile", f"{A}quickTimeFile", f"{A}wavAudioFile")
_NUMERALS = {
    "alphaLc": "lower_alpha",
    "alphaUc": "upper_alpha",
    "romanLc": "lower_roman",
    "romanUc": "upper_roman",
}


@dataclass(frozen=True)
class Drawing:
    """Reads the shapes of one part. Their links to pictures and charts start from it."""

    package: Package
    part: str
    embedded: Embedded

    def shapes(self, parent: Iterable[Element]) -> Iterator[str]:
        return map(self.shape, parent)

    def shape(self, shape: Element, size: Size | None = None) -> str:
        """`size` is for a shape that does not give its own."""
        if local_name(shape) not in _SHAPES:
            return ""
        text = self.embedded.attempt("shape", partial(self._shape, shape, size))
        hidden = is_on(attribute(shape, "*/{*}cNvPr", "hidden"))
        return styled(text, Look.HIDDEN) if hidden else text

    def _shape(self, shape: Element, size: Size | None) -> str:
        match local_name(shape):
            case "grpSp":
                return paragraphs(self.shapes(in_rows(shape, position)))
            case "graphicFrame":
                return self.graphic(shape.findall(f".//{A}graphicData")[0])
            case "contentPart":
                self.embedded.skip("handwriting", "drawn with a pen. Type what it says.")
                return ""
            case "pic" if any(one is not None for one in shape.iter(*_RECORDINGS)):
                self.embedded.skip_recording()
                return ""
        return paragraphs([self.picture(shape, size), *map(text_of, shape.iterfind("{*}txBody"))])

    def picture(self, shape: Element, size: Size | None = None) -> str:
        """The words in a picture, or in the picture that a shape is filled with."""
        if (image := shape.find(f".//{A}blip")) is None:
            return ""
        data = self.package.read(self.package.target(self.part, image.get(f"{R}embed")))
        return self.embedded.picture(data, size_of(shape, f".//{A}xfrm/{A}ext") or size)

    def graphic(self, data: Element) -> str:
        """A table, a chart or a SmartArt diagram. Anything else is an embedded object."""
        match [local_name(one) for one in data]:
            case ["tbl"]:
                return _table(data[0])
            case ["chart"]:
                return self.embedded.attempt("chart", lambda: _chart(self._linked(data[0], "id")))
            case ["relIds"]:
                return self.embedded.attempt("diagram", lambda: _boxes(self._linked(data[0], "dm")))
        self.embedded.skip_object()
        return ""

    def _linked(self, element: Element, link: str) -> Element:
        return self.package.xml(self.package.target(self.part, element.get(R + link)))


def size_of(shape: Element, path: str) -> Size | None:
    width, height = (int(attribute(shape, path, side, "0")) for side in ("cx", "cy"))
    return (width / EMU_PER_INCH, height / EMU_PER_INCH) if width and height else None


def position(shape: Element) -> tuple[float, float]:
    """Its top and left edges, in inches."""
    top, left = (attribute(shape, f".//{A}off", axis) for axis in "yx")
    if not f"{top}{left}".replace("-", "").isdecimal():
        return 0, 0
    return int(top) / EMU_PER_INCH, int(left) / EMU_PER_INCH


def text_of(body: Element) -> str:
    lines = []
    counts: dict[int, int] = {}
    for paragraph in body.iter(f"{A}p"):
        if text := "".join(map(_run, paragraph)).strip():
            lines.append(_label(paragraph, counts) + text)
    return "\n".join(lines)


def _run(run: Element) -> str:
    match local_name(run):
        case "br":
            return "\n"
        case "m":
            return _equation(run)
    looks = []
    if attribute(run, f"{A}rPr", "strike", "noStrike") != "noStrike":
        looks.append(Look.STRUCK)
    if lift := float(attribute(run, f"{A}rPr", "baseline", "0").removesuffix("%")):
        looks.append(Look.RAISED if lift > 0 else Look.LOWERED)
    if float(attribute(run, f"{A}rPr", "sz", "1000")) <= 100 * TINY:
        looks.append(Look.HIDDEN)
    text = in_font(run.findtext(f"{A}t", ""), attribute(run, f"{A}rPr/{A}latin", "typeface"))
    font = attribute(run, f"{A}rPr/{A}sym", "typeface")
    return styled("".join(in_font(c, font) if c >= "\uf000" else c for c in text), *looks)


def _equation(math: Element) -> str:
    """An equation is the same XML as in Word, which anydoc turns into LaTeX."""
    from signoff.inputs.office.blocks import read_stories  # A sheet is read without anydoc.

    document = etree.Element(f"{W}document")
    etree.SubElement(etree.SubElement(document, f"{W}body"), f"{W}p").extend(math)
    return read_stories(pack({"word/document.xml": document}), "docx")[0]


def _label(paragraph: Element, counts: dict[int, int]) -> str:
    """A paragraph's automatic number. `counts` has the entries so far at each level."""
    level = int(attribute(paragraph, f"{A}pPr", "lvl", "0"))
    before = counts.get(level, 0)
    for ended in [one for one in counts if one >= level]:
        del counts[ended]
    if (numbering := paragraph.find(f"{A}pPr/{A}buAutoNum")) is None:
        return ""
    counts[level] = before + 1
    scheme = numbering.get("type", "")
    text = numeral(int(numbering.get("startAt", "1")) + before, _NUMERALS.get(scheme[:7], ""))
    if scheme.endswith("ParenBoth"):
        return f"({text}) "
    return f"{text}) " if scheme.endswith("ParenR") else f"{text}. "


def _table(grid: Element) -> str:
    def cell(one: Element) -> str:
        return "" if is_on(one.get("hMerge")) or is_on(one.get("vMerge")) else text_of(one)

    return table([list(map(cell, row.iterfind(f"{A}tc"))) for row in grid.iterfind(f"{A}tr")])


def _boxes(diagram: Element) -> str:
    return paragraphs(map(text_of, diagram.iterfind("{*}ptLst/{*}pt/{*}t")), "\n")


def _chart(chart: Element) -> str:
    """Its titles, and the values that it was last drawn from."""
    if chart.find("{*}chartData") is not None:
        return _extended_chart(chart)
    # Series with the same categories share a table.
    tables: dict[tuple[tuple[int, str], ...], list[tuple[str, dict[int, str]]]] = {}
    for series in chart.iter("{*}ser"):
        labels = _points(series.find("{*}cat")) or _points(series.find("{*}xVal"))
        name = " ".join(one.text or "" for one in series.iterfind("{*}tx//{*}v"))
        for source in ("val", "yVal", "bubbleSize"):
            if values := _points(series.find(f"{{*}}{source}")):
                tables.setdefault(tuple(labels.items()), []).append((name, values))
    grids = (_series_table(dict(labels), columns) for labels, columns in tables.items())
    return paragraphs([_titles(chart), *grids], "\n")


def _extended_chart(chart: Element) -> str:
    """A waterfall, a funnel or another of the kinds that came with Office 2016."""
    names = [one.text or "" for one in chart.iterfind(".//{*}series/{*}tx//{*}v")]
    grids = (
        _series_table({}, [("", _points(level)) for level in data.iter("{*}lvl")])
        for data in chart.iterfind("{*}chartData/{*}data")
    )
    return paragraphs([_titles(chart), ", ".join(names), *grids], "\n")


def _titles(chart: Element) -> str:
    titles = (text_of(one) or one.findtext(".//{*}v", "") for one in chart.iter("{*}title"))
    return f"Chart: {paragraphs(titles, '; ')}".removesuffix(": ")


def _points(source: Element | None) -> dict[int, str]:
    if source is None:
        return {}
    code = source.findtext(".//{*}formatCode") or source.get("formatCode")
    points: dict[int, str] = {}
    for point in source.iter("{*}pt"):
        index, value = int(point.get("idx", "0")), point.findtext("{*}v") or point.text or ""
        text = shown_number(value, point.get("formatCode", code)) if code else value
        points[index] = f"{text} {points.get(index, '')}".strip()  # Outer categories come last.
    return points


def _series_table(labels: dict[int, str], columns: list[tuple[str, dict[int, str]]]) -> str:
    indexes = sorted({index for _, values in columns for index in values})
    rows = [[labels.get(n, ""), *(values.get(n, "") for _, values in columns)] for n in indexes]
    return table([["", *(name for name, _ in columns)], *rows])
