"""The ZIP archive of XML parts that an Office Open XML or an OpenDocument file is."""

import io
import posixpath
import re
from collections.abc import Mapping
from functools import cache
from typing import TypeAlias
from urllib.parse import unquote
from zipfile import ZipFile

from lxml import etree

Element: TypeAlias = etree._Element

R = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}"
_MC = "{http://schemas.openxmlformats.org/markup-compatibility/2006}"
_STRICT = re.compile(rb'(?<==")http://purl\.oclc\.org/ooxml/(\w+)/')
_PARSER = etree.XMLParser(
    resolve_entities=False, huge_tree=True, remove_comments=True, remove_pis=True
)


class Package:
    def __init__(self, data: bytes) -> None:
        self._archive = ZipFile(io.BytesIO(data))
        self.names = self._archive.namelist()
        self._spelled = {name.lower().replace("\\", "/"): name for name in self.names}
        self._links = cache(self._read_links)

    def read(self, name: str) -> bytes | None:
        spelled = self._spelled.get(name.lower())
        return self._archive.read(spelled) if spelled else None

    def xml(self, name: str) -> Element:
        """A part's root. Strict namespaces become the usual ones, and alternatives are chosen."""
        data = _STRICT.sub(rb"http://schemas.openxmlformats.org/\1/2006/", self.read(name) or b"")
        root = etree.fromstring(data, _PARSER)
        for options in list(root.iter(f"{_MC}AlternateContent")):
            # Word's extension for emoji has the character itself only in its fallback.
            usable = [one for one in options if one.get("Requires") != "w16se"]
            options[:] = usable[:1]
        etree.strip_tags(root, f"{_MC}*")
        return root

    def stream(self, name: str, *tags: str) -> "etree.iterparse[tuple[str, Element]]":
        """Gives these elements of a part one by one, for a part too large to hold."""
        part = self._archive.open(self._spelled[name.lower()])
        return etree.iterparse(part, tag=tags, resolve_entities=False, huge_tree=True)

    def optional_xml(self, name: str) -> Element:
        return self.xml(name) if name.lower() in self._spelled else etree.Element("missing")

    def target(self, part: str, link: str | None) -> str:
        """The name of the part that `part` links to under this id, or ""."""
        return self._links(part).get(link or "", ("", ""))[1]

    def related(self, part: str, kind: str) -> list[str]:
        return [name for its_kind, name in self._links(part).values() if its_kind == kind]

    def main(self, usual: str) -> str:
        return next(iter(self.related("", "officeDocument")), usual)

    def _read_links(self, part: str) -> dict[str, tuple[str, str]]:
        folder, name = posixpath.split(part)
        links = self.optional_xml(posixpath.join(folder, "_rels", f"{name}.rels"))
        return {
            link.get("Id", ""): (
                posixpath.basename(link.get("Type", "")),
                posixpath.normpath(posixpath.join("/", folder, unquote(link.get("Target", ""))))[
                    1:
                ],
            )
            for link in links
            if link.get("TargetMode") != "External"
        }


def pack(parts: Mapping[str, Element | bytes]) -> bytes:
    with ZipFile(data := io.BytesIO(), "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, part if isinstance(part, bytes) else etree.tostring(part))
    return data.getvalue()


def local_name(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def attribute(element: Element, path: str, name: str, usual: str = "") -> str:
    """An attribute of the first element at `path`."""
    found = element.find(path)
    return usual if found is None else found.get(name, usual)


def is_on(value: str | None) -> bool:
    return value in ("1", "true", "on")


def drop(element: Element) -> None:
    """Remove an element, but not the text that follows it."""
    element.clear(keep_tail=True)
    if (parent := element.getparent()) is None:
        return
    if (before := element.getprevious()) is None:
        parent.text = (parent.text or "") + (element.tail or "")
    else:
        before.tail = (before.tail or "") + (element.tail or "")
    parent.remove(element)
