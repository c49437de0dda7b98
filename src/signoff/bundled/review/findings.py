"""What a reviewer gives, and where in the file that is."""

import unicodedata
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import Annotated, NamedTuple

from pydantic import BaseModel, Field, RootModel

from signoff import Evidence

from . import diffs

FEW = 3


class Finding(BaseModel, extra="forbid"):
    quoted_line: str
    rule: str = Field(max_length=120)
    problem: str = Field(max_length=300)


class Line(BaseModel, extra="forbid"):
    quote: str


class FullFinding(Finding):
    context: list[Line] = Field(
        default_factory=list,
        description="Other lines that someone who sees only your quotes needs to see the problem.",
    )


class Findings(RootModel[list[FullFinding]]):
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
    file: str, text: str, findings: Sequence[Finding], evidence: list[Evidence]
) -> list[Located]:
    """In the order of the file. A line is reported once for each rule."""
    exact = (_as_in_the_file(one, [quoted.quote for quoted in evidence]) for one in findings)
    distinct = {(one.quoted_line, rule_of(one)): one for one in exact}
    found = (
        Located(file, _lines_with(one.quoted_line, file, text), one) for one in distinct.values()
    )
    return sorted(found, key=lambda one: one.lines)


def _as_in_the_file(finding: Finding, quotes: list[str]) -> Finding:
    """The verifier's copy of a quote has the file's own typography. Its first line is reported."""
    wanted = plain(finding.quoted_line)
    quote = next((one for one in quotes if plain(one) == wanted), None) or max(
        quotes, key=lambda one: SequenceMatcher(None, wanted, plain(one)).ratio()
    )
    return finding.model_copy(update={"quoted_line": plain(quote.strip().partition("\n")[0])})


def _lines_with(quote: str, file: str, text: str) -> list[int]:
    """Those that are the quote, or else hold it. In a diff, the added lines come first."""
    lines = list(enumerate(map(plain, text.split("\n")), 1))
    whole = [number for number, line in lines if line == quote]
    changed = (lines[number - 1] for number in diffs.places(file, text))
    added = [n for n, line in changed if line.startswith("+") and line[1:].strip() == quote]
    return added or whole or [number for number, line in lines if quote in line]


def rule_of(finding: Finding) -> str:
    return plain(finding.rule).casefold().rstrip(".")


def plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())
