"""Groups words into phrases, which have no wide gap, and phrases into rows.

Distances here and in the other modules of this package are in ems: multiples of the font size.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from operator import attrgetter

from signoff.inputs.layout.words import Word
from signoff.inputs.superscripts import lowered, raised

_PHRASE_GAP = 0.75
_RIGHT_TO_LEFT = re.compile("[\u0590-\u065f\u066e-\u06ef\ufb1d-\ufdff\ufe70-\ufefc]")
_BLANK = re.compile(r"__|\.\.|…|^_$")


@dataclass(slots=True, eq=False)
class Phrase:
    words: list[Word]
    left: float
    right: float
    baseline: float
    size: float

    @property
    def text(self) -> str:
        return "".join([word.before + word.text for word in self.words]).strip()


Row = list[Phrase]
Span = tuple[float, float]
LEFT = attrgetter("left")


def phrases_of(words: Sequence[Word]) -> Iterator[Phrase]:
    start = 0
    for at, (last, word) in enumerate(pairwise(words), 1):
        if word.baseline != last.baseline or not (
            -0.2 * word.size < word.left - last.right < _PHRASE_GAP * word.size
        ):
            yield _phrase(list(words[start:at]))
            start = at
    if words:
        yield _phrase(list(words[start:]))


def _phrase(words: list[Word]) -> Phrase:
    main = words[0] if len(words) == 1 else max(words[0], words[-1], words[1], key=_weight)
    return Phrase(words, words[0].left, words[-1].right, main.baseline, main.size)


def _weight(word: Word) -> tuple[float, float]:
    return word.size, word.baseline


def rows_of(phrases: Iterable[Phrase]) -> list[Row]:
    """While a row grows, its first phrase is its largest."""
    rows: list[Row] = []
    for phrase in sorted(phrases, key=attrgetter("baseline")):
        for row in rows[:-3:-1]:
            if _are_level(row[0], phrase) and not any(_collide(one, phrase) for one in row):
                row.insert(0 if phrase.size > row[0].size else len(row), phrase)
                break
        else:
            rows.append([phrase])
    return [_merged(row) if row[1:] else row for row in rows]


def _are_level(upper: Phrase, lower: Phrase) -> bool:
    small, large = sorted((upper.size, lower.size))
    return lower.baseline - upper.baseline < min(0.6 * large, 0.95 * small)


def _collide(upper: Phrase, lower: Phrase) -> bool:
    """Whether one stands above the other or is printed over it, so that they are two lines."""
    if upper.right <= lower.left or lower.right <= upper.left:
        return False
    least = 0.6 * min(upper.size, lower.size)
    return any(
        min(a.right, b.right) - max(a.left, b.left) > least
        and not (_is_overprint(a, b) or _BLANK.search(a.text) or _BLANK.search(b.text))
        for a in upper.words
        for b in lower.words
    )


def _merged(row: Row) -> Row:
    """Join the phrases that touch or overlap, such as a blank and the value typed over it."""
    groups: list[Row] = []
    right = float("-inf")
    for phrase in sorted(row, key=LEFT):
        if groups and phrase.left - right < _PHRASE_GAP * min(phrase.size, groups[-1][0].size):
            groups[-1].append(phrase)
        else:
            groups.append([phrase])
        right = max(right, phrase.right)
    return [_joined(group) if group[1:] else group[0] for group in groups]


def _joined(phrases: Row) -> Phrase:
    main = max(phrases, key=lambda phrase: phrase.right - phrase.left)
    words = sorted((word for phrase in phrases for word in phrase.words), key=LEFT)
    words[1:] = [word for last, word in pairwise(words) if not _is_overprint(last, word)]
    for at in range(1, len(words)):
        words[at - 1 : at + 1] = _with_scripts(words[at - 1], words[at])
    right = max(phrase.right for phrase in phrases)
    return Phrase(words, phrases[0].left, right, main.baseline, main.size)


def _is_overprint(last: Word, word: Word) -> bool:
    """Some programs make bold by drawing a word twice."""
    apart = abs(word.left - last.left) + abs(word.baseline - last.baseline)
    return word.text == last.text and apart < 0.3 * min(last.right - last.left, last.size)


def _with_scripts(first: Word, second: Word) -> tuple[Word, Word]:
    """Write a raised or lowered mark so that it cannot be read as part of a number."""
    gap, rise = second.left - first.right, first.baseline - second.baseline
    size = max(first.size, second.size)
    is_level = abs(rise) < (0.04 if second.size < 0.75 * first.size else 0.12) * size
    if gap > 0.4 * size or is_level or first.ocr or second.ocr or gap < -size:
        return first, second._replace(before=" ") if gap > 0.4 * size else second
    if gap < 0.12 * size:
        second = second._replace(before="")
    if rise > 0 and first.size >= second.size and (first.size > second.size or not second.before):
        return first, second._replace(text=raised(second.text, first.text))
    if rise < 0 and first.size < 0.9 * second.size:
        return first._replace(text=raised(first.text, "")), second
    if rise < 0 and second.size < 0.9 * first.size:
        return first, second._replace(text=lowered(second.text))
    if first.text[-1].isdecimal() and second.text[0].isdecimal():
        second = second._replace(before=" ")
    return first, second


def drop_between(upper: Row, lower: Row) -> float:
    """The distance between two baselines, in ems."""
    return (lower[0].baseline - upper[0].baseline) / max(upper[0].size, lower[0].size)


def is_long(phrase: Phrase) -> bool:
    return phrase.right - phrase.left > 7 * phrase.size


def in_order(words: list[Word]) -> list[Word]:
    """Hebrew and Arabic are read from the right, but for the Latin words among them."""
    text = "".join([word.text for word in words])
    if text.isascii() or not (letters := len(_RIGHT_TO_LEFT.findall(text))):
        return words
    runs = groupby(words, lambda word: word.text.isascii() and any(map(str.isalpha, word.text)))
    ordered = [list(run) if latin else list(run)[::-1] for latin, run in runs]
    if 2 * letters > sum(map(str.isalpha, text)):
        ordered.reverse()
    return [word for run in ordered for word in run]
