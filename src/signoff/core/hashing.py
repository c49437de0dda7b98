"""Content hashes, and the chain that links a run's events."""

from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from typing import Any

from msgspec import Raw, json
from pydantic_core import from_json, to_json

from signoff.core.unicode import well_formed


def encode(value: Any) -> bytes:
    """The JSON that the ledger stores for a value."""
    try:
        return to_json(value, inf_nan_mode="null")
    except ValueError:
        with suppress(RecursionError):  # it holds itself, as the first error says
            return to_json(well_formed(value), inf_nan_mode="null")
        raise


def storable(value: Any) -> Raw:
    """A user's value, encoded. Raises ValueError for one that could not be read again."""
    data = encode(value)
    if not isinstance(value, str):
        try:
            from_json(b"[[[[[[%b]]]]]]" % data)  # as deep as it will stand in a result or a receipt
        except ValueError:
            raise ValueError("the value nests too deep, or holds too long a number") from None
    return Raw(data)


decode: Callable[[bytes], Any] = json.Decoder().decode


def printable(value: Any, indent: int | None = None) -> bytes:
    """JSON in ASCII with no control code, which every terminal and pipe takes."""
    data = to_json(value, indent=indent, ensure_ascii=True, inf_nan_mode="null")
    return data.replace(b"\x7f", rb"\u007f")


def content_hash(data: bytes) -> str:
    return sha256(data).hexdigest()


def digest(*parts: Any) -> str:
    """A short, stable name for some plain data."""
    return content_hash(encode(parts))[:24]


digits: Callable[[float], bytes] = json.Encoder().encode
"""A time as the chain has it. From 0.0001 to 1e16 that is its `repr`, which is slower."""


def link(previous: str, seq: int, at: float, body: str) -> str:
    """The hash of an event, which covers every event before it."""
    return sha256(f"{previous}\n{seq}\n{digits(at).decode()}\n{body}".encode()).hexdigest()
