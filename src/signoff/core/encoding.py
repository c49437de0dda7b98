"""How values become JSON and hashes, and how a run's events are chained."""

import dataclasses
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from hashlib import sha256
from typing import Any

from msgspec import Raw, json
from pydantic import BaseModel
from pydantic_core import from_json, to_json

# Half of a surrogate pair, such as half an emoji, is not text, and UTF-8 cannot hold it.
#
# JSON and Python's strings can, so one may come from a model, a tool or a worker. It becomes
# U+FFFD, as a stray byte does, and all around it is kept.

# An escaped backslash and a whole pair are matched too, so that they are passed over.
_ESCAPE = re.compile(
    r"\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})", re.IGNORECASE
)


def well_formed(value: Any) -> Any:
    """The same data with all of its text repaired. A model or a dataclass becomes a dict."""
    match value:
        case str():
            return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        case BaseModel():
            return well_formed(value.model_dump(by_alias=True))
        case Mapping():
            return {well_formed(key): well_formed(part) for key, part in value.items()}
        case list() | tuple() | set() | frozenset():
            return [well_formed(part) for part in value]
    if dataclasses.is_dataclass(value):
        return {f.name: well_formed(getattr(value, f.name)) for f in dataclasses.fields(value)}
    return value


def well_formed_json(text: str) -> str:
    """JSON in which an escape such as `\\ud83d` is repaired too."""
    return _ESCAPE.sub(lambda found: r"\ufffd" if found[1] else found[0], well_formed(text))


# Content hashes, and the chain that links a run's events.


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
