"""A text's skeleton, made searchable: where a string is in it, and where that is in the text."""

from array import array
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate, islice

from signoff.core.typography import skeleton

_BLOCK = 128
"""The way back to the text is stored for each block of this many characters."""

_GRAM, _BUCKETS = 8, 2**16
_LARGE, _SCANS = 100_000, 100
"""A skeleton of this size gets an index once it was scanned this often, which costs as much."""


class Skeleton:
    def __init__(self, text: str) -> None:
        self.text, self.characters = text, skeleton(text)
        self._scans = 0
        self._block: tuple[int, list[int]] = (-1, [])

    def occurrences(self, wanted: str) -> Iterator[int]:
        """Each offset where the skeleton has `wanted`, in order. They may overlap."""
        self._scans += 1
        if len(self.characters) > _LARGE and self._scans > _SCANS and len(wanted) >= 2 * _GRAM:
            lists = [self._rarest(wanted, shift) for shift in range(_GRAM)]
            if sum(len(places) for _, places in lists) < len(self.characters) // 500:
                starts = sorted(at - offset for offset, places in lists for at in places)
                return (at for at in starts if at >= 0 and self.characters.startswith(wanted, at))
        return _occurrences(self.characters, wanted)

    def _rarest(self, wanted: str, shift: int) -> "tuple[int, array[int]]":
        """Of the grams that `wanted` has from `shift` on, the offset and places of the rarest."""
        offsets = range(shift, len(wanted) - _GRAM + 1, _GRAM)
        grams = ((at, self._index[hash(wanted[at : at + _GRAM]) % _BUCKETS]) for at in offsets)
        return min(grams, key=lambda gram: len(gram[1]))

    @cached_property
    def _index(self) -> "list[array[int]]":
        """The skeleton cut into grams, and their offsets by hash."""
        buckets = [array("I") for _ in range(_BUCKETS)]
        for at in range(0, len(self.characters), _GRAM):
            buckets[hash(self.characters[at : at + _GRAM]) % _BUCKETS].append(at)
        return buckets

    def span(self, start: int, end: int) -> tuple[int, int]:
        """The stretch of the text that `characters[start:end]` comes from."""
        return self._offset(start), self._offset(end - 1) + 1

    def _offset(self, at: int) -> int:
        block = bisect_right(self._block_starts, at) - 1
        number, starts = self._block
        if number != block:
            sizes = map(len, map(skeleton, self.text[block * _BLOCK : (block + 1) * _BLOCK]))
            starts = list(accumulate(sizes, initial=self._block_starts[block]))
            self._block = block, starts
        return block * _BLOCK + bisect_right(starts, at) - 1

    @cached_property
    def _block_starts(self) -> list[int]:
        blocks = (self.text[at : at + _BLOCK] for at in range(0, len(self.text), _BLOCK))
        return list(accumulate(map(len, map(skeleton, blocks)), initial=0))

    def nearest(self, wanted: str) -> tuple[int, int] | None:
        """The stretch of the text that has the most pieces of `wanted`, if it has a third."""
        wanted, text = wanted.lower(), self._lowered
        size, slack = max(3, min(8, len(wanted) // 4)), 8 + len(wanted) // 4
        offsets = range(0, len(wanted) - size + 1, max(size // 2, len(wanted) // 32))
        pieces = {offset: wanted[offset : offset + size] for offset in offsets}

        def starts_near(start: int) -> list[int]:
            """Where `wanted` would start, by each piece that stands about where it should."""
            found = (
                (text.find(piece, max(0, start + at - slack), start + at + size + slack), at)
                for at, piece in pieces.items()
            )
            return [where - at for where, at in found if where >= 0]

        guesses = {
            max(0, where - at)
            for at, piece in pieces.items()
            for where in islice(_occurrences(text, piece), 20)
        }
        best = max(map(starts_near, sorted(guesses)), key=len, default=[])
        if not best or 3 * len(best) < len(pieces):
            return None
        start, end = max(0, best[0]), best[-1] + len(wanted)
        return self.span(start, min(end, len(text)))

    @cached_property
    def _lowered(self) -> str:
        return self.characters.lower()


def _occurrences(text: str, wanted: str) -> Iterator[int]:
    at = -1
    while (at := text.find(wanted, at + 1)) >= 0:
        yield at
