"""The part of CSS that changes what a page says: what is hidden, struck out, raised or apart.

Only the page's own `<style>` elements and `style` attributes count, since nothing is fetched.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, SubElement

import tinycss2
from bs4 import BeautifulSoup, Tag
from cssselect2 import ElementWrapper, Matcher, SelectorError, compile_selector_list

from signoff.inputs.styled import TINY, Look

_Declarations = list[tuple[bool, str, str]]
"""For each: whether it is `!important`, its property, and its value."""

_PROPERTIES = (
    *("display", "visibility", "opacity", "font-size", "font", "color", "position"),
    *("background", "background-color", "background-image"),
    *("text-decoration", "text-decoration-line", "vertical-align"),
)
_SAME_AS = {"font": "font-size", "text-decoration-line": "text-decoration"}
_INHERITED = ("visibility", "font-size", "color")
_WHITE = re.compile(r"white|#fff|#ffffff|rgb\(255, ?255, ?255\)")
_HIDING = re.compile(f"none|hidden|0|{_WHITE.pattern}")
_BLOCKS = ("block", "list-item", "table", "table-row", "table-cell", "flex", "grid")


class Appearance(NamedTuple):
    looks: list[Look]
    """Those of the element's own text."""
    is_apart: bool
    """Whether it has a box of its own, so that its words do not touch those beside it."""


def appearances(soup: BeautifulSoup) -> Iterator[tuple[Tag, Appearance]]:
    """Each element that does not look like ordinary running text."""
    sheets = dict(_matching_rules(soup))
    # A linked style sheet may give any element a background.
    page = {} if soup.find("link", rel="stylesheet") else {"paper": "white"}
    stack: list[tuple[Tag, dict[str, str], set[Look], str]] = [(soup, page, set(), "")]
    while stack:
        tag, inherited, looks, layout = stack.pop()
        inline = _declarations(str(tag["style"])) if tag.has_attr("style") else []
        declared = sorted([*sheets.get(id(tag), ()), *inline], key=lambda one: one[0])
        style = _default_style(tag) | {name: value for _, name, value in declared}
        looks, display = looks | _looks(tag, style), style.get("display", "")
        # A child can undo these, but not the others.
        inherited = inherited | {name: style[name] for name in _INHERITED if name in style}
        if _has_backdrop(tag, style):
            inherited["paper"] = "unknown"
        own = looks | {Look.HIDDEN} if _is_unseen(inherited) else looks
        is_apart = display in _BLOCKS or layout.endswith(("flex", "grid"))
        if own or is_apart:
            yield tag, Appearance(list(own), is_apart)
        children = (child for child in tag.children if isinstance(child, Tag))
        stack += ((child, inherited, looks, display) for child in children)


def _has_backdrop(tag: Tag, style: dict[str, str]) -> bool:
    """Whether anything but white paper may lie behind the element's text."""
    fills = [value for name, value in style.items() if name.startswith("background")]
    fills += [str(tag[name]).lower() for name in ("bgcolor", "background") if tag.has_attr(name)]
    floats = style.get("position") in ("absolute", "fixed") or tag.name.startswith("v:")
    return floats or not all(map(_WHITE.fullmatch, fills))


def _is_unseen(style: dict[str, str]) -> bool:
    size = re.fullmatch(r"(\d*\.?\d+)p[tx]", style.get("font-size", ""))
    return bool(
        style.get("visibility") in ("hidden", "collapse")
        or _is_zero(style, "font-size")
        or (size and float(size[1]) <= TINY)
        or (style.get("paper") == "white" and _WHITE.fullmatch(style.get("color", "")))
    )


def _default_style(tag: Tag) -> dict[str, str]:
    if tag.has_attr("hidden") or (tag.name == "dialog" and not tag.has_attr("open")):
        return {"display": "none"}
    if tag.name in ("s", "del", "strike"):
        return {"text-decoration": "line-through"}
    if tag.name == "a" or (tag.name == "font" and tag.has_attr("color")):
        return {"color": str(tag.get("color", "blue")).lower()}
    return {}


def _looks(tag: Tag, style: dict[str, str]) -> set[Look]:
    # A page that hides all of itself has a script that shows it.
    unseen = style.get("display") == "none" or _is_zero(style, "opacity")
    looks = {
        Look.HIDDEN: unseen and tag.name not in ("html", "body"),
        Look.STRUCK: "line-through" in style.get("text-decoration", ""),
        Look.RAISED: tag.name == "sup" or style.get("vertical-align") == "super",
        Look.LOWERED: tag.name == "sub" or style.get("vertical-align") == "sub",
    }
    return {look for look, has in looks.items() if has}


def _is_zero(style: dict[str, str], name: str) -> bool:
    number = style.get(name, "").rstrip("ptxrem%")
    return bool(number) and not number.strip("0.")


def _declarations(source: Any) -> _Declarations:
    return [
        (one.important, _SAME_AS.get(one.lower_name, one.lower_name), _text(one.value))
        for one in tinycss2.parse_blocks_contents(source)
        if one.type == "declaration" and one.lower_name in _PROPERTIES
    ]


def _text(tokens: Any) -> str:
    return str(tinycss2.serialize(tokens)).strip().lower()


def _matching_rules(soup: BeautifulSoup) -> Iterator[tuple[int, _Declarations]]:
    """The id of each element, with what the style sheets say of it, the weakest rule first."""
    sheets = (one.get_text() for one in soup("style") if one.get("media") != "print")
    rules = [rule for sheet in sheets for rule in _rules(tinycss2.parse_stylesheet(sheet))]
    if not rules or not soup.html:
        return
    matcher = Matcher()
    for selectors, declarations in rules:
        with suppress(SelectorError):  # A browser skips such a rule too.
            for selector in compile_selector_list(selectors):
                matcher.add_selector(selector, declarations)
    tags: dict[Element, Tag] = {}
    root = _copy(soup.html, Element("page"), tags)
    for element in ElementWrapper.from_html_root(root).iter_subtree():
        found = (rule for _, _, pseudo, rule in matcher.match(element) if pseudo is None)
        yield id(tags[element.etree_element]), [one for rule in found for one in rule]


def _rules(nodes: Iterable[Any], *, may_hide: bool = True) -> Iterator[tuple[Any, _Declarations]]:
    """A rule for screens of some size can show text, but what only it hides is still seen."""
    for node in nodes:
        if node.type == "qualified-rule":
            found = _declarations(node.content)
            if found := [one for one in found if may_hide or not _HIDING.fullmatch(one[2])]:
                yield node.prelude, found
        elif node.type == "at-rule" and node.lower_at_keyword == "media":
            media = _text(node.prelude)
            inner = [] if "print" in media else tinycss2.parse_rule_list(node.content or "")
            yield from _rules(inner, may_hide=may_hide and media in ("screen", "all"))


def _copy(tag: Tag, parent: Element, tags: dict[Element, Tag]) -> Element:
    """The selector library works on ElementTree."""
    attributes = {name: " ".join(tag.get_attribute_list(name)) for name in tag.attrs}
    tags[element := SubElement(parent, tag.name, attributes)] = tag
    for child in tag.children:
        if isinstance(child, Tag):
            _copy(child, element, tags)
    return element
