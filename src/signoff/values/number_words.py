"""Numbers that are written in words, such as "twenty-four"."""

import re
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache

ENGLISH_NUMBERS = (
    "zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
    "|(?:thir|four|fif|six|seven|eigh|nine)teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty"
    "|hundred|thousand|[mb]illion|trillion"
)
_WORD = f"(?:{ENGLISH_NUMBERS})\\b"
_ENGLISH = re.compile(
    rf"\b(?:a\s+(?=hundred|thousand|[mb]illion))?{_WORD}"
    rf"(?:(?:[\s-]+|(?:(?<=hundred)|(?<=thousand)|(?<=illion))(?:\s+and\s+|,\s+(?=\w+ hundred)))"
    rf"{_WORD})*",
    re.IGNORECASE,
)
_OTHER_LANGUAGES = ("fr", "de", "es", "pt", "it", "nl")
_LONG_WORD = re.compile(r"(?<![\w-])[^\W\d][^\W\d]{2,}(?:-[^\W\d]+)*(?![\w-])")
_SHORTEST_FOREIGN = 7
"""Shorter ones are too often words of another language: "once", "due", "seize", "quince"."""

Spelled = tuple[int, int, Decimal | None]
"""Start, end and value. Number words that make no one number, as in "nine eleven", have none."""


def find_spelled(text: str) -> Iterator[Spelled]:
    for match in _ENGLISH.finditer(text):
        words = re.sub(r"^a\s", "one ", match[0].lower()).replace(",", "")
        is_bare_scale = re.match(r"hundred|thousand|\w+illion", words)  # "several hundred"
        yield *match.span(), None if is_bare_scale else _cardinal(words, "en")
    for match in _LONG_WORD.finditer(text):
        if len(match[0]) >= _SHORTEST_FOREIGN and (found := _foreign(match)):
            yield found


def ordinal(words: str) -> int | None:
    """The number of an English ordinal, such as "twenty-first"."""
    from text_to_num import alpha2digit

    digits = re.fullmatch(r"(\d+)[a-z]{2}", alpha2digit(words.lower(), "en", 0))
    return int(digits[1]) if digits else None


def _foreign(match: re.Match[str]) -> Spelled | None:
    """One word, with or without hyphens. Beside another number word it is only part of a number."""
    word, text, (start, end) = match[0].lower(), match.string, match.span()
    if _ENGLISH.match(word):
        return None
    for language in _OTHER_LANGUAGES:
        if (value := _cardinal(word, language)) is not None:
            around = [*text[max(0, start - 40) : start].split()[-2:], *text[end:][:40].split()[:2]]
            words = (one.lower().strip(".,;") for one in around)
            is_alone = all(_cardinal(one, language) is None for one in words)
            return start, end, value if is_alone else None
    return None


@lru_cache(maxsize=1 << 15)
def _cardinal(words: str, language: str) -> Decimal | None:
    from text_to_num import text2num

    try:
        return Decimal(text2num(" ".join(words.split()), language))
    except ValueError:
        return None
