"""A shortcut for the usual case: a value stands in its quote letter for letter, among plain words.

It takes microseconds, and loads no library. It only ever says yes, and leaves the rest to `tokens`.
"""

import re
from functools import lru_cache

from signoff.values.dates import ENGLISH_MONTHS
from signoff.values.number_words import ENGLISH_NUMBERS
from signoff.values.units import REFERENCES, SCALES

_IN_A_FIGURE = (
    rf"{ENGLISH_NUMBERS}|{ENGLISH_MONTHS}|{SCALES}|half|halves|quarters?|dozen|point|minus|negative"
    r"|(?:first|second|third|\w*(?:four|fif|six|seven|eigh|nin|ten|teen|tie)th)s?|st|nd|rd|th|x"
    r"|dollars?|euros?|pounds?|rupees?|yen|yuan|rmb|rs|percent|pct|cent|not?|non|never"
    f"|{REFERENCES}"
)
_LINKS = frozenset({"and", "or", "to", "of", "de", "del", "the", "day"})
"""These may join a number to the rest of a figure."""

_BEFORE = re.compile(r"(?:\A|\b(?P<word>[A-Za-z][a-z]*)[:,]? )(?P<sign>[$€£])?\Z")
_AFTER = re.compile(r"[.,;]?(?:\s*\Z| (?P<word>[A-Za-z][a-z]*)\b(?![.,]? ?\S?\d))")
_PLAIN_TEXT = re.compile(r"(?:\$?\d|[A-Za-z])(?:[ -~]*[A-Za-z\d])?")
_PLAIN_NUMBER = re.compile(r"(?:0|[1-9]\d*)(?:\.\d\d?)?")
_NEAR = 24


def is_plainly_in(value: str | int | float, text: str) -> bool:
    if isinstance(value, str):
        return _PLAIN_TEXT.fullmatch(value) is not None and _stands_alone(value, text)
    written = repr(value).removesuffix(".0")
    return _PLAIN_NUMBER.fullmatch(written) is not None and (
        _stands_alone(written, text) or _stands_alone(f"${value:,}".removesuffix(".0"), text)
    )


def _stands_alone(written: str, text: str) -> bool:
    if (start := text.find(written)) < 0:
        return False
    since = max(0, start - _NEAR)
    before, after = _BEFORE.search(text, since, start), _AFTER.match(text, start + len(written))
    if not (before and after) or (before["sign"] and not written[0].isdecimal()):
        return False
    left, right, words = before["word"], after["word"], written.split()
    if not written[0].isalpha():
        follows_a_day = text[since : before.start()].rstrip(". ")[-1:].isdecimal()  # 30 juin 2027
        if follows_a_day or left in _LINKS:
            return False
    if right in _LINKS and (written[-1].isdecimal() or written.lower() in _LINKS):
        return False
    return not any(map(_may_be_in_a_figure, (left, words[0], words[-1], right)))


@lru_cache(maxsize=4096)
def _may_be_in_a_figure(word: str | None) -> bool:
    pieces = re.findall(r"[a-z]+", word.lower()) if word else ()
    return any(re.fullmatch(_IN_A_FIGURE, piece) for piece in pieces)
