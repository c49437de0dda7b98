"""Cutting a text into quotes."""

import re

from signoff.core.evidence import folded

LONGEST_SENTENCE = 400

# A full stop after a lone capital is an initial. One line break may only be a wrapped line.
_BREAK = re.compile(
    r"(?<=[.!?])(?<!\b[A-Z]\.)\s+(?=[^\sa-z])|(?<=[。！？])|\n\s*\n|\n(?=[\w ]{1,40}: )"  # noqa: RUF001
)


def sentences(text: str) -> list[str]:
    """Pieces of the text, each of which is a true quote of it."""
    pieces = (folded(piece) for piece in _BREAK.split(text))
    return [
        part.strip()
        for piece in pieces
        for part in re.findall(rf".{{1,{LONGEST_SENTENCE}}}(?:\s|$)|.{{{LONGEST_SENTENCE}}}", piece)
    ]
