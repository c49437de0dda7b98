"""The built-in rules for comparing an answer with the expected one."""

import re
import string
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from typing import Any

from pydantic_core import from_json

from signoff.core.contract import as_text
from signoff.evals import assistantbench
from signoff.values import same, stands_in

_WORD = re.compile(r"(?<![\w.])(-?(?:\d+(?:,\d{3})*(?:\.\d+)?|\.\d+))(?!\w)|(\w+[+#]*)")
_ARTICLES = ("a", "an", "the")


def equal(answer: Any, expected: Any) -> bool:
    """The same words, numbers and dates. A list or an object is compared part by part."""
    if not isinstance(expected, list | dict):
        return _letters(answer) == _letters(expected) or same(answer, expected)
    if isinstance(answer, str):
        with suppress(ValueError):
            answer = from_json(answer)
    if type(answer) is not type(expected) or len(answer) != len(expected):
        return False
    if isinstance(expected, list):
        return all(map(equal, answer, expected))
    return all(key in answer and equal(answer[key], value) for key, value in expected.items())


def contains(answer: Any, expected: Any) -> bool:
    """The expected words, whole and in a row. Of a list, each entry."""
    wanted = expected if isinstance(expected, list) else [expected]
    return all(_has(answer, one) for one in wanted)


def _has(answer: Any, part: Any) -> bool:
    if f" {_words(part)} " in f" {_words(answer)} " or equal(answer, part):
        return True
    return isinstance(part, str) and stands_in(part, as_text(answer))


def overlaps(answer: Any, expected: Any) -> bool:
    """The answer contains the expected words, or is a part of them at least half as long."""
    is_most = 2 * len(_words(answer)) >= len(_words(expected))
    return contains(answer, expected) or (is_most and contains(expected, as_text(answer)))


def _letters(value: Any) -> str:
    """So that "L.L.C." is "LLC", and "R.J. Smith & Co" is "R. J. Smith and Co."."""
    return re.sub(r"(?<=[^\W\d]) (?=[^\W\d])", "", _words(as_text(value).replace("&", " and ")))


def _words(value: Any) -> str:
    text = unicodedata.normalize("NFKC", as_text(value)).casefold().replace("\u2212", "-")
    words = [word or _number(number) for number, word in _WORD.findall(text)]
    # An article that stands alone is the answer, as in a choice between A and B.
    return " ".join(words[1:] if words[1:] and words[0] in _ARTICLES else words) or text.strip()


def _number(text: str) -> str:
    digits = f"{Decimal(text.replace(',', '')):f}"
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


def gaia(answer: Any, expected: Any) -> bool:
    given = ", ".join(map(as_text, answer)) if isinstance(answer, list) else as_text(answer)
    given, gold = re.split("(?i)final answer:", given)[-1], as_text(expected)
    if not re.search("[,;]", gold):
        return _gaia_part(given, gold, string.punctuation)
    parts, wanted = re.split("[,;]", given), re.split("[,;]", gold)
    return len(parts) == len(wanted) and all(map(_gaia_part, parts, wanted))


def _gaia_part(given: str, gold: str, ignored: str = "") -> bool:
    if (number := _float(gold)) is not None:
        return _float(re.sub("[$%,]", "", given)) == number
    without = str.maketrans("", "", ignored)
    ours, theirs = ("".join(text.lower().split()).translate(without) for text in (given, gold))
    return ours == theirs


def _float(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


RULES: dict[str, Callable[[Any, Any], float]] = {
    "equal": equal,
    "contains": contains,
    "overlaps": overlaps,
    "gaia": gaia,
    "assistantbench": assistantbench.score,
}
