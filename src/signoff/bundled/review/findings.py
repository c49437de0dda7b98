"""What a reviewer gives, and where in the file that is."""

import unicodedata
from bisect import bisect_right
from difflib import SequenceMatcher
from itertools import accumulate
from typing import Annotated, NamedTuple

from pydantic import BaseModel, Field, RootModel

from signoff import Evidence

FEW = 3


class Finding(BaseModel, extra="forbid"):
    quoted_line: str
    rule: str = Field(max_length=120)
    problem: str = Field(max_length=300)


class Findings(RootModel[list[Finding]]):
    pass


class ShortFinding(Finding):
    rule: str = Field(max_length=40)
    problem: str = Field(max_length=60)


class FewFindings(RootModel[Annotated[list[ShortFinding], Field(max_length=FEW)]]):
    """A small model would go on until it ran out of tokens."""


class Located(NamedTuple):
    file: str
    lines: list[int]
    """Every line that reads as the quoted one does."""
    finding: Finding


def located(
    file: str, text: str, findings: list[Finding], evidence: list[Evidence]
) -> list[Located]:
    """In the order of the file. A line is reported once for each rule."""
    lines = text.split("\n")
    starts = [*accumulate((len(line) + 1 for line in lines), initial=0)]
    found = {}
    for finding in findings:
        quote = _evidence_for(finding, evidence)
        words = plain(quote.quote.partition("\n")[0])
        holders = [*dict.fromkeys(bisect_right(starts, start) for start, _ in quote.spans)]
        whole = [number for number in holders if plain(lines[number - 1]) == words]
        as_in_file = finding.model_copy(update={"quoted_line": words})
        found[words, rule_of(finding)] = Located(file, whole or holders, as_in_file)
    return sorted(found.values(), key=lambda one: one.lines)


def _evidence_for(finding: Finding, evidence: list[Evidence]) -> Evidence:
    """The verifier's copy of its quote, which has the file's own typography."""
    wanted = plain(finding.quoted_line)
    same = (one for one in evidence if plain(one.quote) == wanted)
    return next(same, None) or max(
        evidence, key=lambda one: SequenceMatcher(None, wanted, plain(one.quote)).ratio()
    )


def rule_of(finding: Finding) -> str:
    return plain(finding.rule).casefold().rstrip(".")


def plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())
