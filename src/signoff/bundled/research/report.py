"""The report: claims, each with the numbered quotes that it cites."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

from signoff import Artifact, Evidence


class Claim(NamedTuple):
    text: str
    cites: list[Evidence]


def quotes_of(found: Iterable[Artifact], items: Collection[str]) -> list[Evidence]:
    """What searchers found, less lists of files. Two calls may have read the same page."""
    quotes = (quote for one in found if not one.nothing_found for quote in one.evidence)
    useful = (one for one in quotes if not (one.where or "").startswith("list_files"))
    return list({_source(one, items): one for one in useful}.values())


def claims_shape(quotes: int, most: int) -> dict[str, Any]:
    number = {"type": "integer", "minimum": 1, "maximum": quotes}
    fields = {
        "text": {"type": "string", "minLength": 1},
        "cites": {"type": "array", "items": number, "minItems": 1, "maxItems": min(quotes, 5)},
    }
    claim = {"type": "object", "properties": fields, "required": [*fields]}
    closed = claim | {"additionalProperties": False}
    return {"type": "array", "items": closed, "minItems": 1, "maxItems": most}


def read_claims(written: list[dict[str, Any]], quotes: list[Evidence]) -> Iterator[Claim]:
    for claim in written:
        cited = [quotes[number - 1] for number in claim["cites"]]
        yield Claim(" ".join(claim["text"].split()), cited)


def report(claims: list[Claim], gaps: list[str], items: Collection[str]) -> str:
    numbers: dict[str, int] = {}
    lines = []
    for text, cites in claims:
        cited = (numbers.setdefault(_source(one, items), len(numbers) + 1) for one in cites)
        lines.append(f"- {text} {''.join(f'[{number}]' for number in dict.fromkeys(cited))}")
    sources = (f"{number}. {source}" for source, number in numbers.items())
    return "\n".join(
        [*dict.fromkeys(lines), *(f"- {gap}" for gap in gaps), "\nSources:\n", *sources]
    )


def _source(evidence: Evidence, items: Collection[str]) -> str:
    """An item is known by its name and the place in it, and a tool call by what it asked for."""
    is_named = evidence.source in items or not evidence.where
    place = filter(None, [evidence.source if is_named else "", evidence.where])
    return f'{", ".join(place)}: "{" ".join(evidence.quote.split())}"'
