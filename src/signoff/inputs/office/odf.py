"""What OpenDocument's text, slide and spreadsheet files have in common."""

import re
from base64 import b64decode
from collections.abc import Iterator
from functools import cache, partial

from lxml import etree

from signoff.inputs.embedded import PER_INCH, Embedded
from signoff.inputs.office.package import Element, Package, drop, is_on, local_name
from signoff.inputs.styled import (
    TINY,
    Look,
    comment,
    margin,
    paragraphs,
    styled,
    table,
    tick,
)
from signoff.inputs.symbols import in_font

_NAMESPACE = "{{urn:oasis:names:tc:opendocument:xmlns:{}:1.0}}".format
OFFICE, TEXT, TABLE, DRAW, STYLE, FORM, PRESENTATION, SVG = map(
    _NAMESPACE,
    ("office", "text", "table", "drawing", "style", "form", "presentation", "svg-compatible"),
)
PARAGRAPHS = (f"{TEXT}p", f"{TEXT}h")

_HREF = "{http://www.w3.org/1999/xlink}href"
_SPACES = {f"{TEXT}s": " ", f"{TEXT}tab": " ", f"{TEXT}line-break": "\n"}
_OBJECTS = ("object", "object-ole", "plugin", "applet", "floating-frame")


class OpenDocument:
    """A file whose text has been styled in place, with ticks and choices written out."""

    def __init__(self, data: bytes) -> None:
        self.package = Package(data)
        self.content = self.package.xml("content.xml")
        self.styles = self.package.optional_xml("styles.xml")
        (self.body,) = self.content.findall(f"{OFFICE}body/*")
        self._named = {
            (one.get(f"{STYLE}family", ""), one.get(f"{STYLE}name", "")): one
            for root in (self.styles, self.content)
            for one in root.iter(f"{STYLE}style")
        }
        self.properties = cache(self._properties)
        etree.strip_elements(self.body, f"{TEXT}tracked-changes", with_tail=False)
        _write_answers(self.body)
        self._style(self.body, {})

    def _properties(self, family: str, name: str | None) -> dict[str, str]:
        """All that a style sets or inherits, by local name."""
        chain: list[Element] = []
        while (style := self._named.get((family, name or ""))) is not None and style not in chain:
            chain.append(style)
            name = style.get(f"{STYLE}parent-style-name")
        found = (
            pair for style in reversed(chain) for one in (style, *style) for pair in one.items()
        )
        return {key.rpartition("}")[2]: value for key, value in found}

    def _style(self, element: Element, inherited: dict[str, str]) -> None:
        if element.tag in (f"{OFFICE}binary-data", f"{OFFICE}annotation", f"{DRAW}object"):
            return
        properties = inherited | self._own_properties(element)
        if element.tag == f"{TEXT}note":
            properties = {}
        looks, font = _looks(properties), properties.get("font-name", "")
        if element.text:
            element.text = styled(in_font(element.text, font), *looks)
        for child in element:
            self._style(child, properties)
            if child.tail:
                child.tail = styled(in_font(child.tail, font), *looks)

    def _own_properties(self, element: Element) -> dict[str, str]:
        match local_name(element):
            case "p" | "h":
                return self.properties("paragraph", element.get(f"{TEXT}style-name"))
            case "span" | "a":
                return self.properties("text", element.get(f"{TEXT}style-name"))
            case "table-cell":
                return self.properties("table-cell", element.get(f"{TABLE}style-name"))
            case "section" if element.get(f"{TEXT}display") == "none":
                return {"display": "none"}
            case "section" | "hidden-text" if is_on(element.get(f"{TEXT}is-hidden")):
                return {"display": "none"}
        return {}

    def margins(self, page_style: str | None = None) -> Iterator[str]:
        """The running headers and footers of one page style, or of all."""
        for page in self.styles.iter(f"{STYLE}master-page"):
            for one in page if page_style in (None, page.get(f"{STYLE}name")) else ():
                side = local_name(one).partition("-")[0].upper()
                if side in ("HEADER", "FOOTER") and is_on(one.get(f"{STYLE}display", "true")):
                    self._style(one, {})
                    yield margin(text_of(one), Look[side])

    def drawn(self, shape: Element, embedded: Embedded) -> str:
        """What a frame shows besides text: a picture's words, a chart, an equation."""
        return embedded.attempt("drawing", partial(self._drawn, shape, embedded))

    def _drawn(self, shape: Element, embedded: Embedded) -> str:
        # A frame's later children are previews of the first.
        for content in shape.iterchildren(f"{DRAW}*", f"{TABLE}table"):
            name = content.get(_HREF, "").removeprefix("./").rstrip("/")
            if local_name(content) in _OBJECTS:
                return _object(self.package.optional_xml(f"{name}/content.xml"), embedded)
            if local_name(content) != "image":
                break
            data = self.package.read(name) or b64decode(
                content.findtext(f"{OFFICE}binary-data", "")
            )
            size = inches(shape, "width"), inches(shape, "height")
            return embedded.picture(data, size if all(size) else None)
        return ""


def _looks(properties: dict[str, str]) -> list[Look]:
    size = re.fullmatch(r"(\d*\.?\d+)pt", properties.get("font-size", ""))
    looks = {
        Look.HIDDEN: properties.get("display") == "none" or (size and float(size[1]) <= TINY),
        Look.STRUCK: properties.get("text-line-through-style", "none") != "none",
        Look.RAISED: re.match("super|[1-9]", properties.get("text-position", "")),
        Look.LOWERED: re.match("sub|-[1-9]", properties.get("text-position", "")),
    }
    return [look for look, has in looks.items() if has]


def _write_answers(body: Element) -> None:
    """Write into the text what check boxes, drop-down lists and other form controls show."""
    controls = {one.get(f"{FORM}id"): one for one in body.iter(f"{FORM}*") if one.get(f"{FORM}id")}
    for mark in list(body.iter("{*}fieldmark", f"{DRAW}control")):
        control = controls.get(mark.get(f"{DRAW}control"))
        answer = _field(mark) if control is None else _control(control)
        floats = next(mark.iterancestors(*PARAGRAPHS), None) is None
        mark.clear(keep_tail=True)
        mark.tag, mark.text = f"{TEXT}span", answer
        if floats:
            mark.tag, mark.text = f"{DRAW}rect", None
            etree.SubElement(mark, f"{TEXT}p").text = answer


def _field(mark: Element) -> str:
    pairs = [{key.rpartition("}")[2]: value for key, value in one.items()} for one in mark]
    values = {pair.get("name"): pair.get("value", "") for pair in pairs}
    if any(value.endswith("FORMCHECKBOX") for value in mark.values()):
        return tick(is_on(values.get("Checkbox_Checked")))
    entries = [pair.get("value", "") for pair in pairs if pair.get("name") == "Dropdown_ListEntry"]
    return "".join(entries[int(values.get("Dropdown_Selected") or 0) :][:1])


def _control(control: Element) -> str:
    label = control.get(f"{FORM}label", "")
    match local_name(control):
        case "checkbox":
            return f"{tick(control.get(f'{FORM}current-state') == 'checked')} {label}"
        case "radio":
            return f"{tick(is_on(control.get(f'{FORM}current-selected')))} {label}"
        case "listbox":
            chosen = (one for one in control if is_on(one.get(f"{FORM}current-selected")))
            return ", ".join(one.get(f"{FORM}label", "") for one in chosen)
    return control.get(f"{FORM}current-value") or control.get(f"{FORM}value") or label


def _object(root: Element, embedded: Embedded) -> str:
    if local_name(root) == "math":
        return root.findtext(".//{*}annotation") or " ".join(map(str, root.itertext()))
    if root.find(f"{OFFICE}body/{OFFICE}chart") is None:
        embedded.skip_object()
        return ""
    titles = paragraphs(map(text_of, root.iter("{*}title", "{*}subtitle", "{*}footer")), "; ")
    lines = root.iter(f"{TABLE}table-row")
    rows = [[text_of(cell).removesuffix("NaN") for cell in row] for row in lines]  # NaN is a gap.
    return paragraphs([f"Chart: {titles}".removesuffix(": "), table(rows)], "\n")


def inches(shape: Element, measure: str) -> float:
    found = re.fullmatch(r"(-?\d*\.?\d+)(pt|in|cm|mm|px|pc)", shape.get(SVG + measure, ""))
    return float(found[1]) / PER_INCH[found[2]] if found else 0


def take_comments(parent: Element, on: str = "") -> list[str]:
    found = list(parent.iter("{*}annotation"))
    texts = [comment(text_of(one), on) for one in found]
    for one in found:
        drop(one)
    return texts


def text_of(parent: Element) -> str:
    """The text of the paragraphs in an element, one on each line."""
    return "\n".join(_words(one) for one in parent.iter(*PARAGRAPHS))


def _words(element: Element) -> str:
    if space := _SPACES.get(str(element.tag)):
        return space * min(int(element.get(f"{TEXT}c", "1")), 1000)
    if str(element.tag).startswith(DRAW):
        return ""
    return (element.text or "") + "".join(_words(one) + (one.tail or "") for one in element)
