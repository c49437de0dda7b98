"""Finding the answer in what a model wrote. Nothing is repaired."""

import json
import re
from typing import Any

_OPENING = re.compile(r'\{\s*"')
_TOOL_MARKUP = re.compile(r"<(tool_call|function|invoke)\b|\[TOOL_CALLS\]|<\|python_tag\|>")
_MOST_FALSE_STARTS = 50


def spoken(text: str) -> str:
    """The reply without its reasoning, in which a draft may say anything."""
    if text.lstrip().startswith("{") and _object_at(text.strip(), 0)[1] == len(text.strip()):
        return text.strip()  # any such tag is inside a string, as in a quote
    return text.rpartition("</think>")[2].partition("<think>")[0].strip()


def last_object(text: str) -> dict[str, Any] | None:
    """The last whole JSON object, whatever fence or prose is around it."""
    text = spoken(text)
    found, position, false_starts = None, 0, 0
    while (opening := _OPENING.search(text, position)) and false_starts < _MOST_FALSE_STARTS:
        if _TOOL_MARKUP.search(text, position, opening.start()):
            return None
        found, position = _object_at(text, opening.start())
        false_starts += found is None
    return found


def _object_at(text: str, start: int) -> tuple[dict[str, Any] | None, int]:
    """The object that starts here, if it is whole, and where to look next."""
    try:
        return json.JSONDecoder(strict=False).raw_decode(text, start)
    except json.JSONDecodeError as error:
        return None, max(error.pos, start + 1)
    except (RecursionError, ValueError):
        return None, len(text)
