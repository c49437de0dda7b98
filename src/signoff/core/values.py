"""The stored values that events refer to by hash."""

from abc import ABC, abstractmethod
from typing import Any

from msgspec import Struct, json

from signoff.core import filed
from signoff.core.contract import Image, Item
from signoff.core.events import Hash
from signoff.core.facts import load_model
from signoff.core.hashing import decode


class Snapshot(Struct, frozen=True, gc=False):
    """As much of a stored item as its evidence is checked against."""

    text: str
    image: Image | None = None
    unread: str | None = None


_snapshot = json.Decoder(Snapshot, dec_hook=load_model).decode


class Values(ABC):
    """Each read gives a fresh copy, so that no reader can change what another gets."""

    @abstractmethod
    def data(self, name: Hash) -> bytes: ...

    def load(self, name: Hash) -> Any:
        return decode(self.data(name))

    def report(self, name: Hash) -> filed.Filed:
        return filed.parse(self.data(name))

    def unresolved(self, report: Hash) -> tuple[str, ...]:
        return filed.parse_unresolved(self.data(report)).unresolved

    def snapshot(self, item: Hash) -> Snapshot:
        return _snapshot(self.data(item))

    def item(self, id: str, name: Hash) -> Item:
        return Item(id=id, **decode(self.data(name)))
