"""Merging the reports on two parts of a source, cell by cell. Code does it wherever it can."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from signoff.checks.claims import is_yes_or_no
from signoff.core.cells import Column, is_empty, leaves, quotes_in, wording
from signoff.core.contract import as_text
from signoff.core.quotes import Aligner
from signoff.core.stored import Citation, StoredReport
from signoff.values import as_date, same, stands_in

Place = tuple[str, int, int]
"""A source, and a span in it."""


class Answer(NamedTuple):
    """What one part gave for one cell."""

    value: Any
    quotes: list[Citation]


@dataclass
class Merged:
    values: dict[str, Any] = field(default_factory=dict)
    rivals: dict[str, list[Any]] = field(default_factory=dict)
    """The cells on which the parts disagree."""
    to_combine: dict[str, list[Answer]] = field(default_factory=dict)
    """The cells that only a model can merge, such as a summary or a count."""


def merge(
    reports: Sequence[StoredReport],
    columns: Sequence[Column],
    aligners: Mapping[str, Aligner],
    *,
    has_fields: bool,
) -> Merged:
    merged = Merged()
    for column in columns:
        name = column.name
        given = [_answer(report, name, has_fields=has_fields) for report in reports]
        answers = [one for one in given if not is_empty(one.value) and (one.value or one.quotes)]
        rivals = [value for report in reports for value in report.rivals.get(name, ())]
        values = [one.value for one in answers]
        merged.values[name] = next(
            (one.value for one in (*answers, *given) if one.value is not None), None
        )
        if rivals or (answers[1:] and all(_is_fact(one, column) for one in answers)):
            if (distinct := _distinct([*rivals, *values]))[1:]:
                merged.rivals[name], merged.values[name] = distinct, None
        elif answers[1:] and all(isinstance(value, list) for value in values):
            merged.values[name] = _joined(answers[0], answers[1], aligners)
        elif answers[1:] and not _is_one_finding(answers):
            merged.to_combine[name] = answers
    return merged


def _answer(report: StoredReport, name: str, *, has_fields: bool) -> Answer:
    if not has_fields:
        return Answer(report.result, report.evidence)
    value = report.result.get(name) if isinstance(report.result, dict) else None
    own = [one for one in report.evidence if one.field == name]
    return Answer(value, own + [one for one in report.evidence if value and not one.field])


def _is_fact(answer: Answer, column: Column) -> bool:
    """Is it a value that one part can settle? Two counts, or two summaries, add up instead."""
    value = answer.value
    if isinstance(value, list | dict):
        return False
    if (
        is_yes_or_no(value)
        or column.options
        or (len(as_text(value)) < 40 and as_date(as_text(value)))
    ):
        return True
    return any(stands_in(value, one.quote) for one in answer.quotes)


def _is_one_finding(answers: Sequence[Answer]) -> bool:
    """Both parts said the same of the same words, which are in their overlap."""
    return len({(as_text(one.value), *(q.quote for q in one.quotes)) for one in answers}) == 1


def _distinct(values: Sequence[Any]) -> list[Any]:
    found: list[Any] = []
    for value in values:
        if not any(value == other or same(value, other) for other in found):
            found.append(value)
    return found


def _joined(left: Answer, right: Answer, aligners: Mapping[str, Aligner]) -> list[Any]:
    """An entry that both parts have counts once for each place in which both found it."""
    shared = [*_shared_quotes(left, right, aligners)]
    ours, theirs = {*map(wording, left.value)}, {*map(wording, right.value)}

    def identity(entry: Any) -> str:
        """Two parts may word one entry differently. With a quote, its figures then name it."""
        figures = [leaf for leaf in leaves(entry) if not isinstance(leaf, str | bool)]
        is_reworded = (words := wording(entry)) not in ours or words not in theirs
        return f"figures {figures}" if is_reworded and figures and any(quotes_in(entry)) else words

    both = Counter(map(identity, left.value)) & Counter(map(identity, right.value))
    dropped: Counter[str] = Counter()
    joined = [*left.value]
    for entry in right.value:
        name = identity(entry)
        places = {place for quote, place in shared if both[name] and _rests_on(entry, quote)}
        if dropped[name] < min(both[name], len(places)):
            dropped[name] += 1
        else:
            joined.append(entry)
    return joined


def _rests_on(entry: Any, quote: str) -> bool:
    if own := [*quotes_in(entry)]:
        return quote in own
    return any(stands_in(leaf, quote) for leaf in leaves(entry) if not isinstance(leaf, bool))


def _shared_quotes(
    left: Answer, right: Answer, aligners: Mapping[str, Aligner]
) -> Iterator[tuple[str, Place]]:
    """Each quote of the right part at each place that the left part quotes too."""
    theirs = [place for one in left.quotes for place in _places(one, aligners)]
    last = max((end for _, _, end in theirs), default=0)
    for one in right.quotes:
        for source, start, end in (place for place in _places(one, aligners) if place[1] < last):
            if any(
                source == other and start < until and since < end for other, since, until in theirs
            ):
                yield one.quote, (source, start, end)


def _places(citation: Citation, aligners: Mapping[str, Aligner]) -> list[Place]:
    aligner = aligners.get(citation.source)
    matches = citation.in_its_part(aligner.find(citation.quote)) if aligner else []
    return [(citation.source, match.start, match.end) for match in matches]
