"""HTML as the words that a reader sees, so that a quote of them is found.

Headings, lists and tables keep their Markdown form. No mark goes inside a sentence, except around
words that are struck out, which must not pass for words that stand.
"""

import re
from pathlib import Path
from typing import Any

import webencodings
from bs4 import BeautifulSoup
from bs4.dammit import EncodingDetector
from bs4.element import PreformattedString
from markdownify import MarkdownConverter

from signoff.inputs.converted import Converted
from signoff.inputs.text import decoded

_INLINE = ["a", "b", "strong", "i", "em", "u", "code", "kbd", "samp", "img", "video"]
PLAIN: dict[str, Any] = {
    "strip": [*_INLINE, "blockquote"],
    "escape_asterisks": False,
    "escape_underscores": False,
    "heading_style": "atx",
    "table_infer_header": True,
    "sup_symbol": "<sup>",
}
"""Options for markdownify. Its text then needs `tidied`."""

# markdownify runs the words of these together with those beside them.
_BLOCKS = (
    "address aside blockquote details fieldset figure footer form header legend main nav "
    "option summary title"
)
_RAISED = str.maketrans("0123456789+-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻")


def convert(path: Path, data: bytes, encoding: str | None) -> Converted:
    soup = BeautifulSoup(decoded(path, data, encoding or _declared(data)), "html.parser")
    for unseen in [*soup.find_all(string=_is_for_parsers), *soup.find_all("template")]:
        unseen.extract()
    for block in soup.find_all(_BLOCKS.split()):
        block.name = "div"
    text = tidied(MarkdownConverter(**PLAIN).convert_soup(soup))
    # A page that a script draws has a title, and nothing else.
    if soup.head:
        soup.head.extract()
    return Converted(text if soup.get_text().strip() else "")


def tidied(text: str) -> str:
    """Ten squared must not read as 102."""

    def raised(match: re.Match[str]) -> str:
        return match[1] if match[1].strip("0123456789+-") else match[1].translate(_RAISED)

    return re.sub(r"<sup>([^<]*)</sup>", raised, text).replace("\xad", "").strip()


def _is_for_parsers(text: Any) -> bool:
    return isinstance(text, PreformattedString)


def _declared(data: bytes) -> str | None:
    """As in a browser, a page that can be read far enough to say "UTF-16" is not UTF-16."""
    known = webencodings.lookup(EncodingDetector.find_declared_encoding(data, is_html=True) or "")
    return known.name if known and not known.name.startswith("utf-") else None
