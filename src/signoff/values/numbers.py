"""Finding numbers in a text, each with its sign, scale and unit."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal

from signoff.values.number_words import find_spelled
from signoff.values.units import PERCENT, SCALES, SIGNS, UNIT_NAMES, power_of, unit_of

_LETTER = r"[A-Za-z_¹²³À-ÖØ-öø-\u04ff\u2070-\u2089]"
"""Of the scripts that put a space between a word and a number. Raised digits count as letters."""
_FRACTIONS = "¼½¾\u2150-\u215e"
_DIGITS = re.compile(
    r"(?:\d{1,3}(?:[ \u00a0\u2009\u202f]\d{3})+(?!\d)|\d+|(?<![\w.)])\.\d+)"
    rf"(?:[.,'/:-]\d+| \d\d?/\d\d?(?![\d/]))*(?: ?[{_FRACTIONS}])?|[{_FRACTIONS}]"
)
_YEAR = r"(?:1\d|20)\d\d"
_YEARS = re.compile(rf"({_YEAR})-({_YEAR})")
_NOTATIONS = {
    mark: re.compile(
        rf"(?P<whole>0?|[1-9]\d*|[1-9]\d{{0,2}}(?P<group>[{group}'\s])\d{{3}}(?:(?P=group)\d{{3}})*"
        rf"|[1-9]\d?(?:,\d\d)+,\d{{3}})(?:[{mark}](?P<fraction>\d+))?"
    )
    for mark, group in (".,", ",.")
}
"""By decimal mark. The last kind of whole number is Indian: 12,34,567."""
_DECIMAL_COMMA = re.compile(r"(?<![\d,.])\d+(?:\.\d{3})*,\d\d?(?![.,]?\d)|\d\.\d{3}\.\d{3}\b")
_DECIMAL_POINT = re.compile(r"\d,\d{3}[.,]\d|[$£]\d+\.\d\d\b")

_MINUS = r"(?<![\w)%\0-])-|\b(?i:minus|negative)\s"
_BEFORE = re.compile(
    rf"(?P<outer>\()?(?P<minus>{_MINUS})?"
    rf"(?:(?P<unit>(?:\b(?:U\.S\. ?|US |[A-Z]{{1,3}}))?[{SIGNS}]|\b[A-Z]{{3}}|\bRs\.?)"
    r"(?:(?<=[A-Z]{3}) \$)?[^\S\n]*(?P<inner>\()?(?P<late_minus>(?<![A-Z])-)?)?\Z"
)
_AFTER = re.compile(
    rf"(?:(?P<gap>\s|-(?=\w{{4}}))?(?P<scale>(?i:{SCALES}))(?!{_LETTER}|(?<=[a-zA-Z])\d))?"
    r"(?: and (?P<cents>\d\d|no|xx)/100|[.,]--?(?!\w))?(?P<early>\))?"
    rf"(?:(?:\.? (?:de |d')|\.(?= [€E]))??\s?"
    rf"(?P<unit>(?i:{UNIT_NAMES})|[{SIGNS}‰]|[A-Z]{{3}})(?!{_LETTER}|(?<!%)\d))?(?P<late>\))?"
)
_PARTS = r"(?:half|halves|(?:third|quarter|fourth|fifth|sixth|eighth|tenth|hundredth)s?)\b"
_ORDINALS = r"(?:first|second|third|fourth|fifth|sixth|seventh|eighth|ninth)\b"
_GOES_ON = re.compile(
    rf"(?:\s+and\s+(?:an?|one|three))?[\s-]+{_PARTS}|(?<=ty)[ -]{_ORDINALS}|\s+dozen|\s+point\s"
    r"|(?<=one)\s+(?:another|of)\b|\s?[x\u00d7]\s?10[\^⁻⁰¹²³⁴-⁹]|\^|-(?=\s*$)|, 0\d\d",
    re.IGNORECASE,
)
_GOES_BACK = re.compile(
    r"(?:\b(?:half|quarter|third)s?(?: of)? (?=a )"
    r"|\b(?:no|any|every|each|the|this) (?=one\b(?! \())"
    r"|\bpoint (?=[a-z])|\^-?|(?<=\d)[万萬亿億兆千])",
    re.IGNORECASE,
)
_LENGTH = re.compile(r" (?:high|tall|long|wide|deep|thick|above|below|away)\b")
_MEASURE = re.compile(r"[ -](?:year|month|week|day|hour|time)s?\b")
_ANOTHER_SCALE = re.compile(r" (?:thousand|[mb]illion|mil[lhi]|crore)|\d")
_NEAR = 24
"""How many characters before a number can belong to it."""


@dataclass(frozen=True, slots=True)
class Number:
    start: int
    end: int
    written: str
    """Its digits or words, without sign, scale or unit."""
    readings: frozenset[Decimal]
    """What it may mean. A code such as 3.1.4, 007 or 10:30 has no reading."""
    is_certain: bool = True
    is_negative: bool = False
    power: int = 0
    unit: str | None = None
    unit_written: str | None = None

    @property
    def value(self) -> Decimal | None:
        return next(iter(self.readings)) if self.is_certain and len(self.readings) == 1 else None


def find_numbers(text: str) -> list[Number]:
    """The numbers of a text that has no dates. Digits in a name, as in urllib3, are no number."""
    spelled = (_spelled(text, *found) for found in find_spelled(text))
    numbers: list[Number] = []
    for bare in sorted([*_in_digits(text), *spelled], key=lambda one: one.start):
        since = numbers[-1].end if numbers else 0
        if bare.start >= since and (number := _with_surroundings(bare, text, since)):
            numbers[-1:] = _joined(numbers[-1], number, text) if numbers else [number]
    return numbers


def _spelled(text: str, start: int, end: int, value: Decimal | None) -> Number:
    words = " ".join(text[start:end].casefold().replace("-", " ").split())
    return Number(start, end, words, frozenset(() if value is None else [value]))


def _in_digits(text: str) -> Iterator[Number]:
    marks = {".": _DECIMAL_POINT, ",": _DECIMAL_COMMA}
    used = [mark for mark, sign in marks.items() if sign.search(text)]
    for match in _DIGITS.finditer(text):
        years = _YEARS.fullmatch(text, *match.span())
        for start, end in [years.span(1), years.span(2)] if years else [match.span()]:
            written = text[start:end]
            readings = _readings(written)
            if len(set(readings.values())) > 1:
                mark = _decimal_mark(text, start, end, used)
                readings = {mark: readings[mark]} if mark else readings
            is_certain = " " not in written or _is_one_number(text, start, end)
            yield Number(start, end, written, frozenset(readings.values()), is_certain)


def _readings(written: str) -> dict[str, Decimal]:
    """The value under each decimal mark that fits."""
    if mixed := re.fullmatch(r"(\d+) (\d)/([248])", written):
        return {".": int(mixed[1]) + Decimal(mixed[2]) / int(mixed[3])}
    if mixed := re.fullmatch(rf"(\d*) ?([{_FRACTIONS}])", written):
        return {".": Decimal(mixed[1] or 0) + Decimal(str(unicodedata.numeric(mixed[2])))}
    fits = {mark: notation.fullmatch(written) for mark, notation in _NOTATIONS.items()}
    return {
        mark: Decimal(f"0{''.join(filter(str.isdecimal, fit['whole']))}.{fit['fraction'] or ''}")
        for mark, fit in fits.items()
        if fit
    }


def _decimal_mark(text: str, start: int, end: int, used: list[str]) -> str | None:
    """For a figure like 1,250 or 1.250, if the text around it tells."""
    before, written, after = text[max(0, start - 1) : start], text[start:end], text[end : end + 12]
    if re.match(r" ?%", after):
        return "." if "." in written else "," if used == [","] else None
    if len(used) == 1:
        return used[0]
    if "," in written:
        return "." if before in ("$", "£") or not (used or re.match(r"\s?€", after)) else None
    return "." if before in ("$", "£") and re.match(r" [mb]illion", after) else None


def _is_one_number(text: str, start: int, end: int) -> bool:
    """With plain spaces, "10 200" may be two cells of a table."""
    written = text[start:end]
    return bool(
        re.search(rf" 0|,\d\d?$|[/{_FRACTIONS}]", written)
        or re.match(r"\s?(?:€|euros?\b|EUR\b|kr\b|zł)", text[end : end + 7])
        or written == text.strip()
    )


def _with_surroundings(bare: Number, text: str, since: int) -> Number | None:
    before = _BEFORE.search(text, max(since, bare.start - _NEAR), bare.start)
    after = _AFTER.match(text, bare.end)
    assert before and after  # Every part of both is optional.
    number = _with_unit(_scaled(bare, before, after), before, after)
    number = _signed(number, before, after)
    if _is_in_a_name(number, text):
        return None
    back = _GOES_BACK.finditer(text, max(0, bare.start - _NEAR), bare.end + 2)
    if _GOES_ON.match(text, bare.end) or any(one.end() == bare.start for one in back):
        return replace(number, is_certain=False)
    return number


def _scaled(number: Number, before: re.Match[str], after: re.Match[str]) -> Number:
    if cents := after["cents"]:
        extra = Decimal(cents) / 100 if cents.isdecimal() else 0
        readings = frozenset(one + extra for one in number.readings)
        return replace(number, end=after.end("cents") + len("/100"), readings=readings)
    scale = (after["scale"] or "").lower()
    is_money = any(unit and unit_of(unit) for unit in (before["unit"], after["unit"]))
    is_measure = scale in ("mm", "b") or (after["gap"] and scale in ("m", "k", "mn", "md", "tn"))
    if not scale or (is_measure and not is_money):  # 5mm, 5 m, flat 5B
        return number
    power, end = power_of(scale), after.end("scale")
    readings = frozenset(one.scaleb(power) for one in number.readings)
    is_length = number.written.replace(",", "").isdecimal() or _LENGTH.match(after.string, end)
    if after["scale"] == "m" and is_length and not is_money:
        readings |= number.readings
    is_unclear = (scale == "mil" and before["unit"]) or _ANOTHER_SCALE.match(after.string, end)
    is_certain = number.is_certain and not is_unclear  # "$5 mil", "5 hundred thousand"
    return replace(number, end=end, readings=readings, power=power, is_certain=is_certain)


def _with_unit(number: Number, before: re.Match[str], after: re.Match[str]) -> Number:
    """Of "$5 CAD" the unit is CAD."""
    if before["unit"] and (unit := unit_of(before["unit"])):
        start = before.start("unit")
        number = replace(number, start=start, unit=unit, unit_written=before["unit"])
    unit = (
        unit_of(after["unit"]) if after["unit"] and (number.power or not after["scale"]) else None
    )
    if unit and (not number.unit or (number.unit in ("$", unit) and after["unit"][0].isalpha())):
        written = after["unit"] if unit != number.unit else number.unit_written
        return replace(number, end=after.end("unit"), unit=unit, unit_written=written)
    return number


def _signed(number: Number, before: re.Match[str], after: re.Match[str]) -> Number:
    """Accounts put a negative number in brackets, and prose puts an aside in them."""
    negated = frozenset(-one for one in number.readings)
    negative = replace(number, readings=negated, is_negative=True)
    is_ours = not before["unit"] or unit_of(before["unit"])
    if before["late_minus"] or (before["minus"] and is_ours):
        return replace(negative, start=before.start("minus") if before["minus"] else number.start)
    closing = "early" if after["early"] else "late"
    opens = before["inner"] or (before["outer"] and is_ours)
    if not (opens and after[closing]) or after.start(closing) > number.end:
        return number
    start = min(number.start, before.start("inner" if before["inner"] else "outer"))
    span = replace(negative, start=start, end=max(number.end, after.end(closing)))
    if re.fullmatch(rf"{_YEAR}|\D+", number.written) and not number.unit:
        return replace(number, start=span.start, end=span.end)
    is_aside = (before["unit"] and not before["inner"]) or number.unit == PERCENT
    is_bare = number.written.isdecimal() and not number.unit
    if is_aside or is_bare or _MEASURE.match(before.string, span.end):
        return replace(span, readings=number.readings | negated, is_negative=False)
    return span


def _is_in_a_name(number: Number, text: str) -> bool:
    """urllib3, COVID-19, 12A, 1e5, 10² and the 1990s, but not 5kg or 30th."""
    before, after = text[max(0, number.start - 2) : number.start], text[number.end :][:12]
    starts_a_name = text[number.start].isalnum() and re.search(rf"{_LETTER}[.-]?\Z", before)
    is_glued = text[number.end - 1].isalnum() and re.match(_LETTER, after)
    is_unit = re.match(r"[a-z][a-zA-Z]*[²³]?\b", after)
    is_decade = re.fullmatch(_YEAR, number.written) and re.match(r"'?s\b", after)
    return bool(starts_a_name or is_decade or (is_glued and not is_unit))


def _joined(first: Number, second: Number, text: str) -> list[Number]:
    """Two numbers in a row may be one, as in "two (2)", or share a scale: "4 to 5 million"."""
    between = text[first.end : second.start]
    in_words = [not any(map(str.isnumeric, one.written)) for one in (first, second)]
    if not between.strip() and text[second.start] == "(" and in_words[0] != in_words[1]:
        words, digits = (first, second) if in_words[0] else (second, first)
        agreed = words.readings & {abs(one) for one in digits.readings}
        unit = digits if digits.unit else words
        readings = agreed or words.readings | digits.readings
        one = replace(digits, start=first.start, end=second.end, is_negative=False)
        one = replace(one, unit=unit.unit, unit_written=unit.unit_written)
        return [replace(one, readings=readings, is_certain=bool(agreed))]
    shares = second.power and not first.power and re.fullmatch(r" ?(?:to|and|or|-) ?", between)
    if shares and first.value and second.value:
        scaled = first.value.scaleb(second.power)
        if scaled < second.value:
            first = replace(first, readings=first.readings | {scaled}, is_certain=False)
    return [first, second]
