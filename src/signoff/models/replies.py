"""Finding the answer in what a model wrote. Nothing is repaired."""

import json
import re
from collections.abc import Iterator
from typing import Any

from signoff.core.unicode import well_formed_json

_OPENING = re.compile(r'\{\s*"')
_TOOL_MARKUP = re.compile(r"<(tool_call|function|invoke)\b|\[TOOL_CALLS\]|<\|python_tag\|>")
_ONLY_PUNCTUATION = re.compile(r"(?:```json|\W)*+")
_MOST_FALSE_STARTS = 50

Object = dict[str, Any]


def spoken(text: str) -> str:
    """The reply without its reasoning, in which a draft may say anything."""
    prose = _prose(text)
    start = prose.rfind("</think>") + len("</think>") if "</think>" in prose else 0
    end = prose.find("<think>", start)
    return text[start : None if end < 0 else end].strip()


def last_object(text: str) -> Object | None:
    """The last whole JSON object, whatever fence or prose is around it."""
    return next(reversed(last_objects(text)), None)


def last_objects(text: str) -> list[Object]:
    """The last objects with no words between them. None of them, if the very last is broken."""
    text = well_formed_json(spoken(text))
    if _TOOL_MARKUP.search(_prose(text)):
        return []
    group: list[Object] = []
    position = 0
    for found, start, end in _objects(text):
        if found is None or not _ONLY_PUNCTUATION.fullmatch(text, position, start):
            group = []
        group += [found] if found else []
        position = end
    return group


def _prose(text: str) -> str:
    """The text with its whole objects blanked out, since a quote in one may hold any tag."""
    pieces, position = [], 0
    for found, start, end in _objects(text):
        if found:
            pieces += [text[position:start], " " * (end - start)]
            position = end
    return "".join([*pieces, text[position:]])


def _objects(text: str) -> Iterator[tuple[Object | None, int, int]]:
    """Each object, or None for a broken one, with where it starts and ends."""
    position, false_starts = 0, 0
    while (opening := _OPENING.search(text, position)) and false_starts < _MOST_FALSE_STARTS:
        found, position = _object_at(text, opening.start())
        false_starts += found is None
        yield found, opening.start(), position


def _object_at(text: str, start: int) -> tuple[Object | None, int]:
    """The object that starts here, if it is whole, and where to look next."""
    try:
        return json.JSONDecoder(strict=False).raw_decode(text, start)
    except json.JSONDecodeError as error:
        return None, max(error.pos, start + 1)
    except (RecursionError, ValueError):
        return None, len(text)
