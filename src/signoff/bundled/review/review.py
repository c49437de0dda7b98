"""A model finds the faults in each file. Code finds their lines, and writes the report."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pydantic import BaseModel, Field, RootModel

from signoff import Brief, Context, Outcome, Report


class Finding(BaseModel, extra="forbid"):
    quoted_line: str
    rule: str = Field(max_length=120)
    problem: str = Field(max_length=300)


class Findings(RootModel[list[Finding]]):
    pass


class Located(NamedTuple):
    file: str
    lines: list[int]
    """Every line that reads as the quoted one does."""
    finding: Finding


async def review(ctx: Context) -> str:
    if not ctx.items:
        ctx.stop("error", "There is nothing to review. Name files, a folder or a glob.")
    outcomes = await ctx.gather(ctx.delegate(file, "reviewer", items=[file]) for file in ctx.items)
    reviews = dict(zip(ctx.items, outcomes, strict=True))
    found = [one for file, done in reviews.items() for one in _located(ctx, file, done)]
    unread = [file for file, done in reviews.items() if not done.accepted]
    faulty = len({one.file for one in found})
    reviewed = len(reviews) - len(unread)
    summary = f"Files reviewed: {reviewed}. With findings: {faulty}. Findings: {len(found)}."
    gaps = [f"Not reviewed: {', '.join(unread)}"] if unread else []
    sections = [*_by_rule(found), *_by_file(found), *_doubts(ctx, found, reviews)]
    return "\n\n".join(["# Review", summary, *gaps, *sections])


def quotes_the_file(report: Report, brief: Brief) -> None:
    for finding in report.result.root if report.result else ():
        assert _lines_with(finding.quoted_line, brief.items[0].text), (
            f"No line reads {finding.quoted_line!r}. Quote one line, exactly."
        )


def _located(ctx: Context, file: str, review: Outcome) -> list[Located]:
    """In the order of the file. A line is reported once for each rule."""
    text, findings = ctx.read(file).text, Findings(review.result or []).root
    distinct = {(_plain(one.quoted_line), _rule(one)): one for one in findings}
    found = (Located(file, _lines_with(one.quoted_line, text), one) for one in distinct.values())
    return sorted(found, key=lambda one: one.lines)


def _by_rule(found: list[Located]) -> Iterator[str]:
    rules: dict[str, list[Located]] = defaultdict(list)
    for one in found:
        rules[_rule(one.finding)].append(one)
    yield from _section(
        "By rule",
        (
            f"{_plain(same[0].finding.rule)} ({len(same)})"
            for same in sorted(rules.values(), key=len, reverse=True)
        ),
    )


def _by_file(found: list[Located]) -> Iterator[str]:
    def entry(file: str, lines: list[int], finding: Finding) -> str:
        twins = f" The same text is on line {', '.join(map(str, lines[1:6]))}." if lines[1:] else ""
        said = f"{_plain(finding.problem)} ({_plain(finding.rule)}){twins}"
        return f"{file}:{lines[0]}: {said}\n\n      {_plain(finding.quoted_line)}\n"

    yield from _section("Findings", (entry(*one) for one in found))


def _doubts(ctx: Context, found: list[Located], reviews: dict[str, Outcome]) -> Iterator[str]:
    """Each file was reviewed on its own, so the same line may have had two verdicts."""
    faulted = {_plain(one.finding.quoted_line): one for one in found}
    reported = {(one.file, line) for one in found for line in one.lines}
    yield from _section(
        "Passed in one file, faulted in another",
        (
            f"{file}:{number}: as {twin.file}:{twin.lines[0]} ({_plain(twin.finding.rule)})"
            for file, review in reviews.items()
            if review.accepted
            for number, line in enumerate(ctx.read(file).text.split("\n"), 1)
            if (twin := faulted.get(_plain(line))) and (file, number) not in reported
        ),
    )


def _section(title: str, entries: Iterable[str]) -> Iterator[str]:
    if lines := [f"- {entry}" for entry in entries]:
        yield "\n".join([f"## {title}", "", *lines]).rstrip()


def _lines_with(quote: str, text: str) -> list[int]:
    """Those that are the quote, or failing that, those that hold it."""
    wanted, lines = _plain(quote), list(enumerate(map(_plain, text.split("\n")), 1))
    whole = [number for number, line in lines if line == wanted]
    return whole or [number for number, line in lines if wanted in line]


def _rule(finding: Finding) -> str:
    return _plain(finding.rule).casefold().rstrip(".")


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())
