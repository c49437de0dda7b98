"""AssistantBench's score, from 0 to 1. The form of the gold answer chooses the measure."""

import json
import math
import re
import string
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any

_UNITS = re.compile(r"[$%]|sqft| square kilometers")
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_STAND_IN_FOR_ZERO = 1e-4


def score(answer: Any, gold: Any) -> float:
    answer = _parsed(answer)
    lines = gold if isinstance(gold, list) else str(gold).split("\n")
    lines = [line for line in lines if str(line).strip()]
    if answer in (None, "", [], {}):
        return 0.0
    if len(lines) == 1 and isinstance(number := _value(lines[0]), float):
        only = answer[0] if isinstance(answer, list) and len(answer) == 1 else answer
        return _alike(_value(only), number)
    if all(isinstance(one, dict) for one in map(_parsed, lines)):
        given = [*map(_parsed, answer.split("\n"))] if isinstance(answer, str) else _many(answer)
        if not all(isinstance(one, dict) for one in given):
            return 0.0
        return _aligned(given, [*map(_parsed, lines)], _objects)
    return _texts(answer, lines)


def _parsed(value: Any) -> Any:
    try:
        return json.loads(value)
    except (TypeError, ValueError, RecursionError):
        return value


def _many(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _value(value: Any) -> Any:
    """A float, if it is a number, with or without a unit."""
    if type(value) not in (str, int):
        return value
    bare = _UNITS.sub(" ", str(value)).strip()
    bare = bare.replace(",", "." if re.fullmatch(r"-?\d+,\d\d?", bare) else "")
    return float(bare) if _is_number(bare) else value


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _alike(given: Any, gold: Any) -> float:
    if type(given) is not type(gold):
        return 0.0
    if not isinstance(gold, float):
        return _texts(given, gold)
    if not math.isfinite(given + gold):
        return 0.0
    ratio = (given or _STAND_IN_FOR_ZERO) / (gold or _STAND_IN_FOR_ZERO)
    return max(0.0, 1 - abs(math.log(ratio))) if ratio > 0 else 0.0


def _objects(given: dict[str, Any], gold: dict[str, Any]) -> float:
    matched = sum(_alike(_value(given[key]), _value(gold[key])) for key in gold if key in given)
    return matched and 2 * matched / (len(given) + len(gold))


def _texts(given: Any, gold: Any) -> float:
    ours, theirs = ([_bag(str(one)) for one in _many(side)] for side in (given, gold))
    return _aligned(ours, theirs, _f1)


def _bag(text: str) -> set[str]:
    words: set[str] = set()
    for word in re.split("[ -]", text.lower()):
        bare = word if _is_number(word) else word.translate(_NO_PUNCTUATION)
        bare = str(float(bare)) if _is_number(bare) else bare
        words.update(re.sub(r"\b(an?|the)\b", " ", bare).split())
    return words


def _f1(given: set[str], gold: set[str]) -> float:
    numbers = set(filter(_is_number, gold))
    if numbers and not numbers & given:
        return 0.0
    return 2 * len(given & gold) / (len(given) + len(gold)) if given or gold else 1.0


def _aligned(
    given: Sequence[Any], gold: Sequence[Any], alike: Callable[[Any, Any], float]
) -> float:
    """The mean over the longer side, under the best one-to-one pairing."""
    gains = [[alike(one, wanted) for one in given] for wanted in gold]
    if len(gold) > len(given):
        gains = [list(column) for column in zip(*gains, strict=True)]
    if not gains:
        return float(len(given) == len(gold))
    rows = _best_pairing(gains)
    return fmean(0.0 if row is None else gains[row][column] for column, row in enumerate(rows))


def _best_pairing(gains: list[list[float]]) -> list[int | None]:
    """Each column's row, of which there are no more than columns.

    Rows join one at a time, each by the chain of moves that gains most.
    """
    columns = range(len(gains[0]))
    rows: list[int | None] = [None for _ in columns]
    for newcomer, own in enumerate(gains):
        best, came_from = list(own), dict[int, int]()
        waiting = list(columns)
        for left in waiting:
            if (row := rows[left]) is None:
                continue
            for column in columns:
                gain = best[left] - gains[row][left] + gains[row][column]
                if gain > best[column] + 1e-12:
                    best[column], came_from[column] = gain, left
                    waiting.append(column)
        free = max((column for column in columns if rows[column] is None), key=best.__getitem__)
        while free in came_from:
            rows[free], free = rows[came_from[free]], came_from[free]
        rows[free] = newcomer
    return rows
