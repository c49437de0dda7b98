"""Half of a surrogate pair, such as half an emoji, is not text, and UTF-8 cannot hold it.

JSON and Python's strings can, so one may come from a model, a tool or a worker. It becomes U+FFFD,
as a stray byte does, and all around it is kept.
"""

import dataclasses
import re
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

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
