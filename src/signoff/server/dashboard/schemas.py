"""Base classes and shared types for the API's requests and responses."""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from pydantic import ConfigDict, Field

from signoff.core.contract import Record

T = TypeVar("T")
R = TypeVar("R")


class Schema(Record):
    """The docstring under a field is its description in the OpenAPI document."""

    # FastAPI would warn at the first request if the build were deferred.
    model_config = ConfigDict(use_attribute_docstrings=True, defer_build=False)


class AsOf(Schema):
    at: int | None = Field(None, ge=1)
    """Show the run as it was after the event with this number."""


class Paging(Schema):
    offset: int = Field(0, ge=0)
    limit: int = Field(50, ge=1, le=500)


class PageAsOf(Paging, AsOf):
    pass


class Page(Schema, Generic[T]):
    total: int
    next: int | None
    """The offset of the next page, if there is one."""
    rows: list[T]


def page(whole: Sequence[T], paging: Paging, show: Callable[[Sequence[T]], list[R]]) -> Page[R]:
    """`show` builds the rows, and is given only those of the requested page."""
    end = paging.offset + paging.limit
    rows = show(whole[paging.offset : end])
    return Page(total=len(whole), next=end if end < len(whole) else None, rows=rows)


class ErrorDetail(Schema):
    code: int
    """The HTTP status."""
    message: str


class ErrorBody(Schema):
    error: ErrorDetail
