"""What a reviewer gives, and where in the file that is."""

import unicodedata
from difflib import SequenceMatcher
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
    exact = (_as_in_the_file(one, [quoted.quote for quoted in evidence]) for one in findings)
    distinct = {(one.quoted_line, rule_of(one)): one for one in exact}
    found = (Located(file, _lines_with(one.quoted_line, text), one) for one in distinct.values())
    return sorted(found, key=lambda one: one.lines)


def _as_in_the_file(finding: Finding, quotes: list[str]) -> Finding:
    """The verifier's copy of a quote has the file's own typography. Its first line is reported."""
    wanted = plain(finding.quoted_line)
    quote = next((one for one in quotes if plain(one) == wanted), None) or max(
        quotes, key=lambda one: SequenceMatcher(None, wanted, plain(one)).ratio()
    )
    return finding.model_copy(update={"quoted_line": plain(quote.strip().partition("\n")[0])})


def _lines_with(quote: str, text: str) -> list[int]:
    """Those that are the quote, or failing that, those that hold it."""
    lines = list(enumerate(map(plain, text.split("\n")), 1))
    whole = [number for number, line in lines if line == quote]
    return whole or [number for number, line in lines if quote in line]


def rule_of(finding: Finding) -> str:
    return plain(finding.rule).casefold().rstrip(".")


def plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())
