"""A long result, which the ledger keeps whole and a model reads a page at a time."""

from collections.abc import Iterator

from pydantic import BaseModel

from signoff.core.chat import Signature
from signoff.core.errors import suggest
from signoff.core.schemas import choice, record_of

READ_MORE = "read_more"


class Turn(BaseModel):
    result: str
    page: int


class Pages:
    def __init__(self, size: int) -> None:
        self._size = size
        self._pages: dict[str, tuple[str, list[str]]] = {}
        self._unread: set[tuple[str, int]] = set()
        self.has_excerpt = False
        """A result lacks something that no page of it shows."""

    @property
    def all_read(self) -> bool:
        return not (self._unread or self.has_excerpt)

    @property
    def signatures(self) -> list[Signature]:
        """The tool is offered only once there is something to read."""
        if not self._pages:
            return []
        parameters = record_of(result=choice(self._pages), page={"type": "integer", "minimum": 1})
        about = "Read another page of a long result."
        return [Signature(name=READ_MORE, description=about, parameters=parameters)]

    def first(self, key: str, source: str, text: str) -> tuple[str, str]:
        """The first page, and a line about the others."""
        if len(text) <= self._size:
            return text, ""
        pages = list(_paged(text, self._size))
        self._pages[key] = source, pages
        self._unread |= {(key, number) for number in range(2, len(pages) + 1)}
        return pages[0], _footer(key, 1, len(pages))

    def turn(self, to: Turn) -> tuple[str, str, str]:
        """The id of the result, the page, and a line about the others."""
        if to.result not in self._pages:
            raise ValueError(f"{to.result!r} has no pages. {suggest(to.result, self._pages)}")
        source, pages = self._pages[to.result]
        if not 1 <= to.page <= len(pages):
            raise ValueError(f"{to.result} has the pages 1 to {len(pages)}")
        self._unread.discard((to.result, to.page))
        return source, pages[to.page - 1], _footer(to.result, to.page, len(pages))


def _paged(text: str, size: int) -> Iterator[str]:
    start = 0
    while len(text) - start > size:
        cuts = (text.rfind(gap, start + size // 2, start + size) for gap in ("\n", " "))
        end = next((cut + 1 for cut in cuts if cut > 0), start + size)
        yield text[start:end]
        start = end
    yield text[start:]


def _footer(key: str, number: int, pages: int) -> str:
    return f'\n[Page {number} of {pages}. For another, call {READ_MORE} with result "{key}".]'
