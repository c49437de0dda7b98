"""A run's stored values as one process reads them: from memory, while there is room."""

from collections.abc import Iterable
from itertools import filterfalse

from signoff.core.events import Hash
from signoff.core.stored import Values
from signoff.store.base import Store
from signoff.store.secrets import unmask

ROOM = 64 * 2**20
"""In bytes. Once it is full nothing is evicted, which suits a run that passes over all in turn."""


class Contents(Values):
    def __init__(self, store: Store) -> None:
        self._store, self._room = store, ROOM
        self._held: dict[Hash, bytes] = {}

    def hold(self, blobs: Iterable[tuple[Hash, bytes]]) -> None:
        """Only what this process has stored, or has read and checked."""
        for name, data in blobs:
            if len(data) <= self._room and name not in self._held:
                self._held[name] = data
                self._room -= len(data)

    def fetch(self, names: Iterable[Hash]) -> None:
        """Read and check all of these at once, unless that has been done."""
        self.hold(self._store.blobs(filterfalse(self._held.__contains__, names)))

    def data(self, name: Hash) -> bytes:
        return unmask(self._held.get(name) or self._store.blob(name))
