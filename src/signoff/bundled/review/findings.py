"""What a reviewer gives, and where in the file that is."""

import unicodedata
from typing import Annotated, NamedTuple

from pydantic import BaseModel, Field, RootModel

from signoff import Brief, Report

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


def quotes_the_file(report: Report, brief: Brief) -> None:
    for finding in report.result.root if report.result else ():
        assert _lines_with(finding.quoted_line, brief.items[0].text), (
            f"No line reads {finding.quoted_line!r}. Quote one line, exactly."
        )


def located(file: str, text: str, findings: list[Finding]) -> list[Located]:
    """In the order of the file. A line is reported once for each rule."""
    distinct = {(plain(one.quoted_line), rule_of(one)): one for one in findings}
    found = (Located(file, _lines_with(one.quoted_line, text), one) for one in distinct.values())
    return sorted(found, key=lambda one: one.lines)


def _lines_with(quote: str, text: str) -> list[int]:
    """Those that are the quote, or failing that, those that hold it."""
    wanted, lines = plain(quote), list(enumerate(map(plain, text.split("\n")), 1))
    whole = [number for number, line in lines if line == wanted]
    return whole or [number for number, line in lines if wanted in line]


def rule_of(finding: Finding) -> str:
    return plain(finding.rule).casefold().rstrip(".")


def plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())
