"""What several kits of one run use together, such as a server or a browser."""

from collections.abc import AsyncIterator, Callable, Hashable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any, TypeVar

from signoff.tools.supplies import Site

T = TypeVar("T")

_open: dict[Hashable, Any] = {}


@asynccontextmanager
async def once(
    site: Site, what: Hashable, opener: Callable[[], AbstractAsyncContextManager[T]]
) -> AsyncIterator[T]:
    """Kits open in turn and close in reverse, so the first to ask holds it for the others."""
    key = (site.workspace, what)  # the sites of one run have the same `workspace`
    if key in _open:
        yield _open[key]
        return
    async with opener() as opened:
        _open[key] = opened
        try:
            yield opened
        finally:
            del _open[key]
