"""What a converter gives."""

from collections.abc import Sequence
from typing import NamedTuple

from signoff.core.errors import listed

STAMP = 200
"""Characters. A scan may bear this much real text: a page number, a date, a scanner's name."""

_GAP = "\n\n"


class Converted(NamedTuple):
    text: str
    places: Sequence[tuple[int, str]] = ()
    unread: str | None = None


def joined(kind: str, texts: dict[str, str], pictures: Sequence[str] = ()) -> Converted:
    """From the text of each page, slide or sheet. `pictures` names those that are only an image."""
    filled = {name: text.strip() for name, text in texts.items() if text.strip()}
    places, start = [], 0
    for name, text in filled.items():
        places.append((start, f"{kind} {name}"))
        start += len(text) + len(_GAP)
    these = f"{kind}s {listed(pictures)} are" if pictures[1:] else f"{kind} {listed(pictures)} is"
    unread = f"{these} scanned or drawn, with little or no text." if pictures else None
    return Converted(_GAP.join(filled.values()), places, unread)
