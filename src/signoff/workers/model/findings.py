"""Stops an integrator from losing a finding, or hiding one behind another that contradicts it.

Code can spot only one kind of contradiction: the same words but for a figure or a "not".
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec import structs

from signoff.core.contract import Artifact, as_text
from signoff.core.errors import clip, listed
from signoff.core.quotes import folded
from signoff.core.stored import StoredReport
from signoff.workers.model.sources import by_wording, origin

HEADING = "Accepted findings that the text above leaves out:"
CONFLICT = "These findings may contradict each other:"

_FIGURE = r"\d+(?:[.,:/-]\d+)*"
_VARIABLE = re.compile(rf"{_FIGURE}|\b(?:not|no|never)\b|n['\u2019]t\b")
_CITATION = re.compile(r"\[[^\[\]]*/[^\[\]]*\]")

Finding = list[Artifact]
"""The accepted results that say one thing."""


def with_omitted_findings(report: StoredReport, inputs: Sequence[Artifact]) -> StoredReport:
    """Add the findings that the answer leaves out: to its text, or else to what is unresolved."""
    alike = by_wording(one for one in inputs if not one.nothing_found)
    if report.status != "complete" or not alike:
        return report
    text = as_text(report.result)
    if report.nothing_found or not text.strip():
        return StoredReport.failed("wrong_shape", "The answer is empty, though there are findings.")
    groups, answer = _conflicting(alike), folded(text)
    contested = {words for group in groups for words in group}
    prose = _CITATION.sub(" ", answer)
    lost = [
        _line(same)
        for words, same in alike.items()
        if not _contains(prose, words)
        and not (_cites(answer, same) and (words not in contested or _distinguishes(prose, words)))
    ]
    unresolved = [*report.unresolved, *(said for group in groups for said in _conflicts(group))]
    if not isinstance(report.result, str):
        unresolved += [f"The answer leaves out: {line}" for line in lost]
    elif lost:
        text = "\n".join([text, "", HEADING, *(f"- {line}" for line in lost)])
        report = structs.replace(report, result=text)
    return structs.replace(report, unresolved=unresolved)


def _conflicting(alike: dict[str, Finding]) -> list[dict[str, Finding]]:
    """Groups of findings that differ only in figures or negations."""
    groups: dict[tuple[str, ...], dict[str, Finding]] = defaultdict(dict)
    for words, same in alike.items():
        groups[_fixed_words(words)][words] = same
    return [group for group in groups.values() if len(set(map(_variables, group))) > 1]


def _conflicts(groups: dict[str, Finding]) -> Iterator[str]:
    """Bare figures, and findings about different items, can differ and all be right."""
    about: dict[frozenset[str], dict[tuple[str, ...], str]] = defaultdict(dict)
    for words, same in groups.items():
        for one in same if len(_fixed_words(words)) > 1 else ():
            about[frozenset(one.items)][_variables(words)] = f"{clip(words)} [{one.id}]"
    return (f"{CONFLICT} {listed(said.values())}" for said in about.values() if len(said) > 1)


def _fixed_words(words: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+", _VARIABLE.sub(" ", words.casefold())))


def _variables(words: str) -> tuple[str, ...]:
    return tuple(_VARIABLE.findall(words.casefold()))


def _distinguishes(prose: str, words: str) -> bool:
    """Does the answer have the figures and negations that set this finding apart from others?"""
    return all(_contains(prose.casefold(), variable) for variable in _variables(words))


def _contains(prose: str, words: str) -> bool:
    """Whole words and whole figures: 5 is not in 5.5."""
    pattern = rf"(?<!\w)(?<!\d[.,:/-]){re.escape(words)}(?!\w|[.,:/-]\d)"
    return words in prose and re.search(pattern, prose) is not None


def _cites(answer: str, same: Finding) -> bool:
    return any(f"[{one.id}]" in answer for one in same)


def _line(same: Finding) -> str:
    return f"{same[0].text} [{same[0].id}] ({origin(same, most=sum(len(a.items) for a in same))})"
