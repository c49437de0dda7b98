"""What all of the API's requests and replies have in common."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from pydantic import ConfigDict, Field

from signoff.core.contract import Record

T = TypeVar("T")
R = TypeVar("R")


class Shape(Record):
    """The docstring under a field is its description in the OpenAPI document."""

    model_config = ConfigDict(use_attribute_docstrings=True)


class Moment(Shape):
    at: int | None = Field(None, ge=1)
    """Show the run as it stood after the event with this number."""


class Paging(Shape):
    offset: int = Field(0, ge=0)
    limit: int = Field(50, ge=1, le=500)


class Page(Shape, Generic[T]):
    total: int
    next: int | None
    """The offset of the next page, if there is one."""
    rows: list[T]


def page(whole: Sequence[T], paging: Paging, show: Callable[[Sequence[T]], list[R]]) -> Page[R]:
    """Only the rows that were asked for are made."""
    end = paging.offset + paging.limit
    rows = show(whole[paging.offset : end])
    return Page(total=len(whole), next=end if end < len(whole) else None, rows=rows)


class Fault(Shape):
    code: int
    """The HTTP status."""
    message: str


class Failure(Shape):
    error: Fault


@dataclass(frozen=True, slots=True)
class Download:
    name: str
    data: bytes
