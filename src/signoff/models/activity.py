"""The slow thing that this process is doing right now, for a progress line. It is not recorded.

That is mostly a call of the embedded model. Those take turns, so there is one activity at a time.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_subject: ContextVar[str] = ContextVar("subject", default="")
_current = ""


@contextmanager
def about(subject: str) -> Iterator[None]:
    """Name what the calls in this block are for, such as one column of one document."""
    token = _subject.set(subject)
    try:
        yield
    finally:
        _subject.reset(token)


@contextmanager
def doing(text: str) -> Iterator[None]:
    """An activity that lasts as long as this block, in which `update` may change its words."""
    update(text)
    try:
        yield
    finally:
        _set("")


def update(text: str) -> None:
    _set(": ".join(filter(None, [_subject.get(), text])))


def current() -> str:
    return _current


def _set(text: str) -> None:
    global _current
    _current = text
