"""A written answer's Markdown, read so that no word or sign of it is lost.

Links and images are off, so a URL that a model wrote shows in full as plain text.
"""

import re
from collections import Counter

from markdown_it import MarkdownIt
from markdown_it.token import Token

MAX_DEPTH = 20

_MARKDOWN = MarkdownIt("js-default", {"breaks": True, "maxNesting": MAX_DEPTH})
_MARKDOWN.disable(["link", "image", "autolink", "reference", "escape", "entity", "strikethrough"])


def parse(text: str) -> list[Token] | None:
    """None if it nests too deep, or the parser dropped words, as past a table's last column."""
    tokens = _MARKDOWN.parse(text)
    kept = " ".join(f"{token.info} {token.content}" for token in tokens)
    inline = (child for token in tokens for child in token.children or ())
    if _words(text) - _words(kept) or any(child.level > MAX_DEPTH for child in inline):
        return None
    for token in tokens:
        token.attrs.clear()
        if token.type == "list_item_open" and token.info:  # citations refer to these numbers
            token.attrs["value"] = int(token.info)
        _keep_code_signs(token.children or [])
    return tokens


def as_html(tokens: list[Token]) -> str:
    html: str = _MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {})
    return html


def _keep_code_signs(inline: list[Token]) -> None:
    """Only stars at the start of a word are emphasis, and not those of 2*3*4, nor __init__."""
    is_emphasis, before = [], ""
    for token in inline:
        if token.nesting > 0:
            is_emphasis.append("*" in token.markup and before[-1:] in ' (["“')
        if token.nesting and not (is_emphasis[-1] if token.nesting > 0 else is_emphasis.pop()):
            token.type, token.tag, token.nesting, token.content = "text", "", 0, token.markup
        before = token.content


def _words(text: str) -> Counter[str]:
    return Counter(re.findall(r"\w+", text))
