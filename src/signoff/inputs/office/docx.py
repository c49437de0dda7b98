"""Word documents. What anydoc would lose is first rewritten as plain runs of text."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

from lxml import etree

from signoff.inputs import markup
from signoff.inputs.embedded import PER_INCH, Embedded, Size
from signoff.inputs.office import formats
from signoff.inputs.office.blocks import BREAK, entry_label, read_stories, verbatim, with_margins
from signoff.inputs.office.drawing import A, Drawing, W, size_of, text_of
from signoff.inputs.office.numbering import Level, Numbering
from signoff.inputs.office.package import Element, Package, R, attribute, is_on, local_name, pack
from signoff.inputs.styled import TINY, Look, styled, tick
from signoff.inputs.symbols import in_font
from signoff.inputs.text import decoded

_VAL = f"{W}val"
_MARGINS = re.compile(r"word/(header|footer|comment)s?\d*\.xml")
# A page colour, or a shape that may lie behind text.
_BACKDROP = re.compile(rb"<\w+:(?:background|anchor|pict|txbxContent)\b")
_DRAWINGS = (f"{W}drawing", f"{W}pict", f"{W}object")
_OBJECTS = ("{*}OLEObject", f"{W}control", f"{W}objectEmbed", f"{W}objectLink", "{*}contentPart")
_NUMERALS = {
    "lowerLetter": "lower_alpha",
    "upperLetter": "upper_alpha",
    "lowerRoman": "lower_roman",
    "upperRoman": "upper_roman",
    "decimalZero": "two_digits",
}
_LENGTH = re.compile(r"(?:^|;)\s*(?:width|height):\s*(\d*\.?\d+)(pt|in|cm|mm|px|)")


def read_text(path: Path, data: bytes, embedded: Embedded) -> str:
    package = Package(data)
    main = package.main("word/document.xml")
    pages = [main, *filter(_MARGINS.fullmatch, package.names)]
    on_white = not any(_BACKDROP.search(package.read(part) or b"") for part in pages)
    styles = _Styles(package.optional_xml(_part(package, main, "styles")), on_white=on_white)
    lists = _Lists(package.optional_xml(_part(package, main, "numbering")), styles)

    def rewritten(part: str) -> Element:
        root = _rewrite(path, Drawing(package, part, embedded), styles)
        for paragraph in root.iter(f"{W}p"):
            if label := lists.label(paragraph):
                paragraph.insert(0, _paragraph(label)[0])
        return root

    document = rewritten(main)
    parts = {"word/document.xml": document, "word/styles.xml": styles.root}
    for notes in ("footnotes", "endnotes"):
        parts[f"word/{notes}.xml"] = rewritten(_part(package, main, notes))
    (body,), kinds = document.findall(f"{W}body"), []
    for found in filter(None, map(_MARGINS.fullmatch, sorted(package.names))):
        root = rewritten(found[0])
        for story in root.findall(f"{W}comment") or [root]:
            body.extend([_paragraph(BREAK), *story])
            kinds.append(found[1])
    return with_margins(read_stories(pack(parts), "docx"), kinds)


def _part(package: Package, main: str, kind: str) -> str:
    return next(iter(package.related(main, kind)), f"word/{kind}.xml")


class _Styles:
    def __init__(self, root: Element, *, on_white: bool) -> None:
        self.root, self._on_white = root, on_white
        self._styles = {one.get(f"{W}styleId"): one for one in root.iterfind(f"{W}style")}
        self._inherited = cache(self._read)

    def of(self, run: Element) -> dict[str, str]:
        """The run's properties: those of its paragraph's style, of its own style, and its own."""
        paragraph = next(run.iterancestors(f"{W}p"), run)
        properties = (
            self._inherited(attribute(paragraph, f"{W}pPr/{W}pStyle", _VAL))
            | self._inherited(attribute(run, f"{W}rPr/{W}rStyle", _VAL))
            | _properties(run)
        )
        is_white = self._on_white and properties.get("color", "").upper() == "FFFFFF"
        if is_white and not ({"shd", "highlight"} & {*properties} or self._is_shaded(paragraph)):
            return properties | {"vanish": "on"}
        return properties

    def _is_shaded(self, paragraph: Element) -> bool:
        """Any cell counts, since a table's style may shade it."""
        owners = [paragraph, *self.chain(attribute(paragraph, f"{W}pPr/{W}pStyle", _VAL))]
        shades = (one.find(f"{W}pPr/{W}shd") for one in owners)
        return any(one is not None for one in (*shades, *paragraph.iterancestors(f"{W}tc")))

    def chain(self, name: str) -> list[Element]:
        """A style, and then those that it is based on."""
        chain: list[Element] = []
        while (style := self._styles.get(name)) is not None and style not in chain:
            chain.append(style)
            name = attribute(style, f"{W}basedOn", _VAL)
        return chain

    def _read(self, name: str) -> dict[str, str]:
        layers = map(_properties, reversed(self.chain(name)))
        return {key: value for layer in layers for key, value in layer.items()}


class _Lists:
    """Lists that share a definition share their counts, unless one says to start again."""

    def __init__(self, root: Element, styles: _Styles) -> None:
        self._styles = styles
        self._lists = {one.get(f"{W}numId", ""): one for one in root.iterfind(f"{W}num")}
        definitions = root.iterfind(f"{W}abstractNum")
        self._definitions = {one.get(f"{W}abstractNumId", ""): one for one in definitions}
        self._counts = defaultdict[Element, Numbering](Numbering)
        self._begun: set[tuple[Element, int]] = set()
        self._levels = cache(_levels)

    def label(self, paragraph: Element) -> str:
        owners = [paragraph, *self._styles.chain(attribute(paragraph, f"{W}pPr/{W}pStyle", _VAL))]
        entries = self._lists.get(_list_setting(owners, "numId"))
        if entries is None or (definition := self._definition(entries)) is None:
            return ""
        depth = min(int(_list_setting(owners, "ilvl") or _bound_level(owners, definition)), 8)
        start = attribute(entries, f"{W}lvlOverride[@{W}ilvl='{depth}']/{W}startOverride", _VAL)
        restart = int(start) if start and (entries, depth) not in self._begun else None
        self._begun.add((entries, depth))
        label = self._counts[definition].next(self._levels(definition, entries), depth, restart)
        return entry_label(label, depth)

    def _definition(self, entries: Element) -> Element | None:
        found = self._definitions.get(attribute(entries, f"{W}abstractNumId", _VAL))
        if found is not None and (style := attribute(found, f"{W}numStyleLink", _VAL)):
            entries = self._lists.get(_list_setting(self._styles.chain(style), "numId"), entries)
        return self._definitions.get(attribute(entries, f"{W}abstractNumId", _VAL))


def _list_setting(owners: list[Element], name: str) -> str:
    values = (attribute(one, f"{W}pPr/{W}numPr/{W}{name}", _VAL) for one in owners)
    return next(filter(None, values), "")


def _bound_level(owners: list[Element], definition: Element) -> str:
    """The level that names one of these styles as its own."""
    levels = {attribute(one, f"{W}pStyle", _VAL): one for one in definition.iterfind(f"{W}lvl")}
    found = (levels.get(one.get(f"{W}styleId", "")) for one in owners[1:])
    return next((one.get(f"{W}ilvl", "0") for one in found if one is not None), "0")


def _levels(definition: Element, entries: Element) -> dict[int, Level]:
    levels = {}
    for one in [*definition.iter(f"{W}lvl"), *entries.iter(f"{W}lvl")]:
        depth, style = int(one.get(f"{W}ilvl", "0")), attribute(one, f"{W}numFmt", _VAL)
        levels[depth] = Level(
            pattern=attribute(one, f"{W}lvlText", _VAL, f"%{depth + 1}."),
            style=_NUMERALS.get(style, style),
            start=int(attribute(one, f"{W}start", _VAL, "1")),
            restarted_by=int(attribute(one, f"{W}lvlRestart", _VAL, "9")),
            all_decimal=any(is_on(flag.get(_VAL, "on")) for flag in one.iterfind(f"{W}isLgl")),
        )
    return levels


def _properties(owner: Element) -> dict[str, str]:
    found = owner.iterfind(f"{W}rPr/*")
    return {local_name(one): one.get(_VAL) or one.get(f"{W}ascii", "on") for one in found}


def _looks(properties: dict[str, str]) -> list[Look]:
    lift = _half_points(properties, "position", 0)
    looks = {
        Look.HIDDEN: is_on(properties.get("vanish")) or _half_points(properties, "sz") <= 2 * TINY,
        Look.STRUCK: is_on(properties.get("strike")) or is_on(properties.get("dstrike")),
        Look.RAISED: properties.get("vertAlign") == "superscript" or lift >= 6,
        Look.LOWERED: properties.get("vertAlign") == "subscript",
    }
    return [look for look, has in looks.items() if has]


def _half_points(properties: dict[str, str], name: str, usual: int = 20) -> int:
    return int(value) if (value := properties.get(name, "")).isdecimal() else usual


def _rewrite(path: Path, drawing: Drawing, styles: _Styles) -> Element:
    root = drawing.package.optional_xml(drawing.part)
    _accept_changes(root)
    _unwrap_controls(root)
    for paragraph in list(root.iter(f"{W}p")):
        # What floats in a paragraph follows it, so that it does not split a sentence.
        for block in reversed(list(_floating(paragraph, drawing, styles))):
            paragraph.addnext(block)
    for run in list(root.iter(f"{W}r")):
        _rewrite_run(run, styles.of(run))
    for chunk in list(root.iter(f"{W}altChunk")):
        read = partial(_chunk, path, drawing, chunk)
        chunk.addnext(_paragraph(drawing.embedded.attempt("embedded text", read)))
    # anydoc takes only so many elements, and has no more use for these.
    etree.strip_elements(root, f"{W}rPr", f"{W}proofErr", f"{W}bookmarkStart", f"{W}bookmarkEnd")
    return root


def _accept_changes(root: Element) -> None:
    for row in root.findall(f".//{W}tr/{W}trPr/{W}del/../.."):
        row.tag = f"{W}del"
    marks = (f".//{W}p/{W}pPr/{W}rPr/{W}{change}/../../.." for change in ("del", "moveFrom"))
    unended = [paragraph for path in marks for paragraph in root.findall(path)]
    etree.strip_elements(root, f"{W}del", f"{W}moveFrom")
    for paragraph in unended:
        if paragraph.find(f".//{W}r") is None:  # It would still use up a clause number.
            paragraph.tag = f"{W}del"
    etree.strip_elements(root, f"{W}del")


def _unwrap_controls(root: Element) -> None:
    """Leave only what content controls show, and the base text of ruby."""
    for control in root.iter(f"{W}sdt"):
        box = control.find(f"{W}sdtPr/{{*}}checkbox")
        if box is not None and (run := control.find(f"{W}sdtContent//{W}r")) is not None:
            states = (state for one in box.iterfind("{*}checked") for state in one.values())
            run[:] = [*run.findall(f"{W}rPr"), _text(tick(any(map(is_on, states))))]
    for ruby in list(root.iter(f"{W}ruby")):
        ruby.addnext(_text("".join(t.text or "" for t in ruby.iterfind(f"{W}rubyBase//{W}t"))))
    etree.strip_elements(root, f"{W}sdtPr", f"{W}sdtEndPr", f"{W}ruby")
    etree.strip_tags(root, f"{W}sdt", f"{W}sdtContent")


def _rewrite_run(run: Element, properties: dict[str, str]) -> None:
    looks, font = _looks(properties), properties.get("rFonts", "")
    for piece in list(run):
        match local_name(piece):
            case "t":
                piece.text = styled(in_font(piece.text or "", font), *looks)
            case "noBreakHyphen":
                run.replace(piece, _text(styled("\u2011", *looks)))
            case "sym":
                code = max(int(piece.get(f"{W}char") or "20", 16), 0x20)
                symbol = in_font(chr(code), piece.get(f"{W}font", ""))
                run.replace(piece, _text(styled(symbol, *looks)))
            case "fldChar" if answer := _answer(piece):
                piece.addprevious(_text(styled(answer, *looks)))


def _answer(field: Element) -> str:
    """What a form's check box or drop-down list shows. Word keeps no text for either."""
    if (box := field.find(f"{W}ffData/{W}checkBox")) is not None:
        states = box.findall(f"{W}checked") + box.findall(f"{W}default")
        return tick(bool(states) and is_on(states[0].get(_VAL, "on")))
    if (menu := field.find(f"{W}ffData/{W}ddList")) is not None:
        chosen = attribute(menu, f"{W}result", _VAL) or attribute(menu, f"{W}default", _VAL, "0")
        return attribute(menu, f"{W}listEntry[{int(chosen) + 1}]", _VAL)
    return ""


def _floating(paragraph: Element, drawing: Drawing, styles: _Styles) -> Iterator[Element]:
    """Take the drawings out of a paragraph, and give their content as paragraphs and tables."""
    while (shape := next(paragraph.iter(*_DRAWINGS), None)) is not None:
        run = next(shape.iterancestors())
        while (box := shape.find(f".//{W}txbxContent")) is not None:
            yield from list(box)
            box.clear()
            box.tag = "emptied"
        text = drawing.embedded.attempt("drawing", partial(_drawn, shape, drawing))
        if text:
            yield _paragraph(styled(text, *{Look.HIDDEN}.intersection(_looks(styles.of(run)))))
        run.remove(shape)


def _drawn(shape: Element, drawing: Drawing) -> str:
    if next(shape.iter(*_OBJECTS), None) is not None:
        drawing.embedded.skip_object()
        return ""
    texts = [one.get("string", "") for one in shape.iter("{*}textpath")]  # WordArt, watermarks
    texts += map(text_of, shape.iter(f"{A}txBody"))
    for data in shape.iter(f"{A}graphicData"):
        if data.find("{*}chart") is not None or data.find("{*}relIds") is not None:
            texts.append(drawing.graphic(data))
    if not _MARGINS.fullmatch(drawing.part):  # A picture in a header is the letterhead.
        texts += _pictures(shape, drawing)
    return "\n".join(filter(None, texts))


def _pictures(shape: Element, drawing: Drawing) -> Iterator[str]:
    size = size_of(shape, "*/{*}extent")
    for holder in shape.iterfind(f".//{A}blip/../.."):
        yield drawing.picture(holder, size)
    for image in shape.iter("{*}imagedata"):
        if link := image.get(f"{R}id") or image.get(f"{R}href"):
            data = drawing.package.read(drawing.package.target(drawing.part, link))
            yield drawing.embedded.picture(data, _vml_size(image))


def _vml_size(image: Element) -> Size | None:
    """A shape in a group has units of the group's own, so the group's size is used."""
    styles = [one.get("style", "") for one in image.iterancestors() if one.get("style")]
    found = _LENGTH.findall(styles[-1]) if styles else []
    sides = [float(length) / PER_INCH[unit or "px"] for length, unit in found]
    return (sides[0], sides[1]) if sides[1:] else None


def _chunk(path: Path, drawing: Drawing, chunk: Element) -> str:
    """Text in another format, which Word merges in when it opens the file."""
    name = drawing.package.target(drawing.part, chunk.get(f"{R}id"))
    if (data := drawing.package.read(name)) is None:
        raise FileNotFoundError(name)
    match Path(name).suffix.lower():
        case ".txt":
            return decoded(path, data, None)
        case ".htm" | ".html" | ".xhtml":
            return markup.read_page(path, data, None, drawing.embedded)
    return formats.read_text(path, data, drawing.embedded)


def _paragraph(text: str) -> Element:
    paragraph = etree.Element(f"{W}p")
    etree.SubElement(paragraph, f"{W}r").append(_text(verbatim(text)))
    return paragraph


def _text(text: str) -> Element:
    element = etree.Element(f"{W}t")
    element.text = re.sub("[\0-\x08\x0b-\x1f]", " ", text)  # XML cannot hold these.
    return element
