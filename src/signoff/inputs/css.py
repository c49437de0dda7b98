"""The part of CSS that changes what a page says: what is hidden, struck out or raised.

Only the page's own `<style>` elements and `style` attributes count, since nothing is fetched.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any
from xml.etree.ElementTree import Element, SubElement

import tinycss2
from bs4 import BeautifulSoup, Tag
from cssselect2 import ElementWrapper, Matcher, SelectorError, compile_selector_list

from signoff.inputs.styled import Look

_Declarations = list[tuple[bool, str, str]]
"""For each: whether it is `!important`, its property, and its value."""

_PROPERTIES = (
    *("display", "visibility", "opacity", "font-size", "font"),
    *("text-decoration", "text-decoration-line", "vertical-align"),
)
_SAME_AS = {"font": "font-size", "text-decoration-line": "text-decoration"}


def looks_of_text(soup: BeautifulSoup) -> Iterator[tuple[Tag, list[Look]]]:
    """Each element whose own text does not look ordinary."""
    sheets = dict(_matching_rules(soup))
    stack: list[tuple[Tag, dict[str, str], set[Look]]] = [(soup, {}, set())]
    while stack:
        tag, inherited, looks = stack.pop()
        inline = _declarations(str(tag["style"])) if tag.has_attr("style") else []
        declared = sorted([*sheets.get(id(tag), ()), *inline], key=lambda one: one[0])
        style = _default_style(tag) | {name: value for _, name, value in declared}
        looks = looks | _looks(tag, style)
        # A child can undo these two, but not the others.
        inherited = inherited | {k: style[k] for k in ("visibility", "font-size") if k in style}
        unseen = inherited.get("visibility") in ("hidden", "collapse")
        if (
            all_looks := looks | {Look.HIDDEN}
            if unseen or _is_zero(inherited, "font-size")
            else looks
        ):
            yield tag, list(all_looks)
        stack += ((child, inherited, looks) for child in tag.children if isinstance(child, Tag))


def _default_style(tag: Tag) -> dict[str, str]:
    if tag.has_attr("hidden") or (tag.name == "dialog" and not tag.has_attr("open")):
        return {"display": "none"}
    if tag.name in ("s", "del", "strike"):
        return {"text-decoration": "line-through"}
    return {}


def _looks(tag: Tag, style: dict[str, str]) -> set[Look]:
    # A page that hides all of itself has a script that shows it.
    unseen = style.get("display") == "none" or _is_zero(style, "opacity")
    looks = {
        Look.HIDDEN: unseen and tag.name not in ("html", "body"),
        Look.STRUCK: "line-through" in style.get("text-decoration", ""),
        Look.RAISED: tag.name == "sup" or style.get("vertical-align") == "super",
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
            if found := [one for one in found if may_hide or one[2] not in ("none", "hidden", "0")]:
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
