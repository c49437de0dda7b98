"""Content hashes, and the chain that links a run's events."""

from hashlib import sha256
from typing import Any

from pydantic_core import to_json


def encode(value: Any) -> bytes:
    """The JSON that the ledger stores for a value."""
    return to_json(value, inf_nan_mode="null")


def content_hash(data: bytes) -> str:
    return sha256(data).hexdigest()


def digest(*parts: Any) -> str:
    """A short, stable name for some plain data."""
    return content_hash(encode(parts))[:24]


def link(previous: str, seq: int, at: float, body: str) -> str:
    """The hash of an event, which covers every event before it."""
    return content_hash(f"{previous}\n{seq}\n{at!r}\n{body}".encode())
