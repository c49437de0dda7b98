"""Claims, the numbered quotes that they may cite, and the report that they make."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from signoff import Artifact, Brief, Evidence, Report


class Claim(NamedTuple):
    text: str
    cites: list[Evidence]


def quotes_of(found: Iterable[Artifact]) -> list[Evidence]:
    """What searchers found, less lists of files and what an earlier run handed down to all."""
    found_here = (quote for one in found if ":" not in one.id for quote in one.evidence)
    evidence = (one for one in found_here if not (one.where or "").startswith("list_files"))
    return list({_source(one): one for one in evidence}.values())


def shape(quotes: int, most: int) -> dict[str, Any]:
    number = {"type": "integer", "minimum": 1, "maximum": quotes}
    fields = {
        "text": {"type": "string", "minLength": 1},
        "cites": {"type": "array", "items": number, "minItems": 1, "maxItems": min(quotes, 5)},
    }
    claim = {"type": "object", "properties": fields, "required": [*fields]}
    closed = claim | {"additionalProperties": False}
    return {"type": "array", "items": closed, "minItems": 1, "maxItems": most}


def read(written: list[dict[str, Any]], quotes: list[Evidence]) -> Iterator[Claim]:
    """A cited quote that has no word in common with its claim is dropped."""
    for claim in written:
        cited = (quotes[number - 1] for number in dict.fromkeys(claim["cites"]))
        text = " ".join(claim["text"].split())
        yield Claim(text, [one for one in cited if _words(text) & _words(one.quote)])


def says_what_it_cites(report: Report, brief: Brief) -> None:
    """Code cannot judge a claim, but it can spot a figure or a subject that its quotes lack."""
    assert report.result, "Write at least one claim."
    asked = _words(brief.task.partition("\n")[0].partition(": ")[2])
    claims = list(read(report.result, quotes_of(brief.inputs)))
    shown = {word for claim in claims for one in claim.cites for word in _words(one.quote)}
    said = {word for claim in claims for word in _words(claim.text)}
    for text, cites in claims:
        assert cites, f"{text!r} cites quotes about something else."
        known = _figures(" ".join([brief.goal, *(one.quote for one in cites)]))
        for figure in _figures(text) - known:
            raise AssertionError(f"{text!r} has {figure}, which the quotes that it cites do not.")
    assert asked & (said | shown), "Neither the claims nor their quotes are about the question."
    assert (said & shown) - asked, (
        "The claims take nothing from their quotes but the question's words."
    )


def report(claims: list[Claim], gaps: list[str]) -> str:
    cited = dict.fromkeys(_source(one) for claim in claims for one in claim.cites)
    numbers = {source: number for number, source in enumerate(cited, 1)}
    lines = [
        f"- {text} {''.join(f'[{numbers[_source(one)]}]' for one in cites)}"
        for text, cites in claims
    ]
    sources = (f"{number}. {source}" for source, number in numbers.items())
    return "\n".join(
        [*dict.fromkeys(lines), *(f"- {gap}" for gap in gaps), "\nSources:\n", *sources]
    )


def _source(evidence: Evidence) -> str:
    """A tool call is known by what it asked for, and an item by its name."""
    return f'{evidence.where or evidence.source}: "{" ".join(evidence.quote.split())}"'


def _figures(text: str) -> set[str]:
    return {figure.replace(",", "") for figure in re.findall(r"\d+(?:[.,]\d+)*", text)}


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w{4,}|\d+", text.casefold()))
