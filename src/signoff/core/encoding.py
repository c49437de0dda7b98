"""How values become JSON and hashes, and how a run's events are chained."""

import dataclasses
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from hashlib import sha256
from typing import Any

from msgspec import Raw, Struct, json, structs
from pydantic import BaseModel
from pydantic_core import from_json, to_json

# An escaped backslash and a whole pair are matched too, so that they can be skipped.
_ESCAPE = re.compile(
    r"\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})", re.IGNORECASE
)


def encode(value: Any) -> bytes:
    """The JSON that the ledger stores for a value."""
    try:
        return to_json(value, inf_nan_mode="null")
    except ValueError:
        with suppress(RecursionError):  # it contains itself, as the first error says
            return to_json(well_formed(value), inf_nan_mode="null")
        raise


def storable(value: Any) -> Raw:
    """Encode a user's value. Raises ValueError if it could not be decoded again."""
    data = encode(value)
    if not isinstance(value, str):
        try:
            from_json(b"[[[[[[%b]]]]]]" % data)  # nested as deep as in a result or a receipt
        except ValueError:
            raise ValueError("the value nests too deep, or holds too long a number") from None
    return Raw(data)


decode: Callable[[bytes], Any] = json.Decoder().decode


def printable(value: Any, indent: int | None = None) -> bytes:
    """JSON in ASCII with no control characters, which is safe for any terminal or pipe."""
    data = to_json(value, indent=indent, ensure_ascii=True, inf_nan_mode="null")
    return data.replace(b"\x7f", rb"\u007f")


def content_hash(data: bytes) -> str:
    return sha256(data).hexdigest()


def digest(*parts: Any) -> str:
    """A short, stable name for some plain data."""
    return content_hash(encode(parts))[:24]


digits: Callable[[float], bytes] = json.Encoder().encode
"""Format a time for the hash chain. From 0.0001 to 1e16 this equals `repr`, but is faster."""


def link(previous: str, seq: int, at: float, body: str) -> str:
    """The hash of an event, which covers every event before it."""
    return sha256(f"{previous}\n{seq}\n{digits(at).decode()}\n{body}".encode()).hexdigest()


def well_formed(value: Any) -> Any:
    """Replace each lone surrogate, such as half an emoji, with U+FFFD.

    JSON and Python strings can hold one, so a model or a tool may return it, but UTF-8 cannot. A
    pydantic model or a dataclass becomes a dict.
    """
    match value:
        case str():
            return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        case BaseModel():
            return well_formed(value.model_dump(by_alias=True))
        case Struct():
            return structs.replace(value, **well_formed(structs.asdict(value)))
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
