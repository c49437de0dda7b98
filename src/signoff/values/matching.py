"""Finding a value in a text, and comparing two values."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal

from signoff.core.cells import scalars, wording
from signoff.values.dates import ENGLISH_MONTHS, Date
from signoff.values.literal import is_plainly_in
from signoff.values.numbers import Number
from signoff.values.tokens import Token, Word, plain, tokens
from signoff.values.units import PERCENT, REFERENCES, covers

Scalar = str | int | float

_SPLIT_WORD = re.compile(r"(?<=[^\W\d])-\s+(?=[a-zß-ÿ])")
_JOINED_BEFORE = re.compile(r"(?:\w[-.@_']|\b(?:not|non|no|never)\s+|[不非未无無])\Z", re.I)
_JOINED_AFTER = re.compile(r"[-.@_]\w|'t\b")
_REFERENCE = re.compile(rf"(?:{REFERENCES})\s*\Z", re.IGNORECASE)
_NUMERALS = re.compile("[零一二三四五六七八九十百千万萬亿億两]{2}")
_VERSION = re.compile(r"\d\d?\.\d+")
_YES_OR_NO = {"yes": True, "true": True, "no": False, "false": False}


def stands_in(value: Scalar, text: str) -> bool:
    """Does the text have the value: the same words in a row, or the same date or number?

    Case and punctuation are ignored. A match is of whole words, and of whole figures with their
    sign and scale.
    """
    if is_plainly_in(value, text):
        return True
    if not isinstance(value, str):
        text = plain(text)
        starts = (token.start for token in tokens(text) if _is_number(value, token))
        return any(not _REFERENCE.search(text, max(0, start - 16), start) for start in starts)
    ours, theirs = _spellings(value), _spellings(text)
    return any(_is_among(tokens(one), other) for one in ours for other in theirs)


def same(a: object, b: object) -> bool:
    """Do two values say the same? One may leave out the other's unit: 2400 is "$2,400"."""
    if isinstance(a, bool) or isinstance(b, bool):
        return _as_bool(a) is _as_bool(b)
    if isinstance(a, str) and isinstance(b, str):
        pairs = ((tokens(one), tokens(other)) for one in _spellings(a) for other in _spellings(b))
        return a == b or any(_are_same(ours, theirs) for ours, theirs in pairs)
    number, text = (b, a) if isinstance(a, str) else (a, b)
    if isinstance(number, int | float) and isinstance(text, str):
        found = tokens(plain(text))
        return len(found) == 1 and _is_number(number, found[0])
    return a == b


def as_date(text: str) -> str | None:
    """The ISO form of the text's date, if it has just one, and that is complete and unambiguous."""
    date = _only_figure(text)
    if not (isinstance(date, Date) and (day := date.value) and day.year and day.day):
        return None
    return f"{day.year}-{day.month:02}-{day.day:02}"


def as_number(text: str) -> int | float | None:
    """The text's number or amount, if it has just one, and that is unambiguous."""
    number = _only_figure(text)
    if not isinstance(number, Number) or (value := number.value) is None:
        return None
    return int(value) if value == int(value) else float(value)


def currency_of(amount: int | float, text: str) -> str | None:
    """The currency that is written beside the amount, unless the text gives it in several."""
    written = {
        token.unit: token.unit_written
        for token in tokens(plain(text))
        if isinstance(token, Number) and Decimal(str(amount)) in token.readings
        if token.unit not in (None, PERCENT, "‰")
    }
    return written.popitem()[1] if len(written) == 1 else None


def values_of(result: object) -> Iterator[Scalar]:
    """The strings and numbers in a result. Booleans and nulls are skipped: no quote has them."""
    return (one for one in scalars(result) if not isinstance(one, bool | None))


def alike(a: object, b: object) -> bool:
    """As `same`, for the values of cells. The order of a list's entries does not count."""
    if isinstance(a, list) and isinstance(b, list):
        return sorted(map(wording, a)) == sorted(map(wording, b))
    return wording(a) == wording(b) or (
        isinstance(a, Scalar) and isinstance(b, Scalar) and same(a, b)
    )


def _spellings(text: str) -> set[str]:
    """A hyphen at a line end may split one word, or join two."""
    text = plain(text)
    return {_SPLIT_WORD.sub("", text), _SPLIT_WORD.sub("-", text)}


def _is_among(ours: Sequence[Token], text: str) -> bool:
    theirs = tokens(text)
    rows = (theirs[at : at + len(ours)] for at in range(len(theirs) - len(ours) + 1))
    return bool(ours) and any(all(map(_fits, ours, row)) and _is_whole(row, text) for row in rows)


def _is_whole(row: Sequence[Token], text: str) -> bool:
    """The word "compete" is only a piece of "non-compete", and of "not compete"."""
    first, last = row[0], row[-1]
    before = _JOINED_BEFORE.search(text, max(0, first.start - 12), first.start)
    after = _JOINED_AFTER.match(text, last.end)
    if (before and isinstance(first, Word)) or (after and isinstance(last, Word)):
        return False
    return not any(_NUMERALS.match(text, at - 1) for at in (first.start, last.end) if at)


def _are_same(ours: Sequence[Token], theirs: Sequence[Token]) -> bool:
    return len(ours) == len(theirs) > 0 and all(
        _fits(one, other) and _fits(other, one)
        if isinstance(one, Date) or isinstance(other, Date)
        else _fits(one, other) or _fits(other, one)
        for one, other in zip(ours, theirs, strict=True)
    )


def _fits(ours: Token, theirs: Token) -> bool:
    """Does our token say the same as theirs, or a part of it?"""
    match ours, theirs:
        case Word(), Word():
            return ours.written == theirs.written
        case Number(), Number():
            return covers(ours.unit, theirs.unit) and _is_same_number(ours, theirs)
        case Date(), Date() if ours.value and theirs.value:
            return ours.value.is_part_of(theirs.value)
        case Date(), Date():
            return ours.written == theirs.written
        case Word(), Date():
            return re.fullmatch(ENGLISH_MONTHS, ours.written) is not None and (
                ours.written in re.findall(r"[a-z]+", theirs.written.lower())
            )
        case Number(unit=None, is_negative=False, power=0), Date():
            return any(ours.written == str(day.year) for day in theirs.readings)
    return False


def _is_same_number(ours: Number, theirs: Number) -> bool:
    if ours.value is None or theirs.value is None:
        return _as_written(ours) == _as_written(theirs)
    if all(
        _VERSION.fullmatch(one.written) and not (one.unit or one.power) for one in (ours, theirs)
    ):
        return str(ours.value) == str(theirs.value)  # Version 3.10 is not version 3.1.
    return ours.value == theirs.value


def _as_written(number: Number) -> tuple[object, ...]:
    """The "two" of "two and a half" is not "two", but "1 250" is "1 250" wherever it stands."""
    is_whole = number.is_certain or re.search(r"\d \d", number.written) is not None
    return number.written, number.is_negative, number.power, is_whole


def _is_number(value: int | float, token: Token) -> bool:
    return isinstance(token, Number) and token.value == Decimal(
        value if isinstance(value, int) else str(value)
    )


def _only_figure(text: str) -> Token | None:
    figures = [token for token in tokens(plain(text)) if not isinstance(token, Word)]
    return figures[0] if len(figures) == 1 else None


def _as_bool(value: object) -> object:
    return _YES_OR_NO.get(value.strip(" .").casefold()) if isinstance(value, str) else value
