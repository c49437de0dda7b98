"""Limits on the size of input. Anything larger is more likely a mistake than a real job."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from signoff.core.contract import Item, Unreadable
from signoff.core.errors import UsageError

MAX_FILE_BYTES = 512 * 2**20
MAX_IMAGE_BYTES = 20 * 2**20
MAX_UNPACKED_BYTES = 2**30
MAX_UNPACKED_RATIO = 200
ALWAYS_UNPACKED_BYTES = 64 * 2**20
"""An archive may unpack to this much, even if that is over `MAX_UNPACKED_RATIO` times its size."""
MAX_MEMBERS = 10_000
MAX_NESTING = 8
MAX_PAGES = 20_000
MAX_SHEET_CELLS = 50_000_000
MAX_CONVERTER_BYTES = 4 * 2**30
MAX_CONVERTER_SECONDS = 300
MAX_ITEMS = 2_000_000
MAX_TOTAL_CHARACTERS = 10**9

T = TypeVar("T", bound=Item | Unreadable)


def within_total(items: Iterable[T]) -> Iterator[T]:
    """Check the total as items are read: a file's size does not predict how much text it has."""
    total = 0
    for item in items:
        if isinstance(item, Item):
            total += len(item.image.base64 if item.image else item.text)
        if total > MAX_TOTAL_CHARACTERS:
            raise UsageError(
                f"The items up to {item.id} are over the limit of {MAX_TOTAL_CHARACTERS:,} "
                "characters in all. Split the job into several runs."
            )
        yield item
