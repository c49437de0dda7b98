"""Count how often the second look at a list is shown an entry that the list lacks.

    python bench/lists.py FOLDER [--documents 1-10] [--cache FOLDER]

FOLDER is as for `quotes.py`. Each kind of clause that a document has twice or more is a list, whose
question is the kind's name. Each entry is left out in turn, and counts as shown if the passages
that are chosen for the others have at least half of it. No model is called.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from quotes import read

from signoff import Evidence, Item
from signoff.checks import passages
from signoff.core.quotes import Aligner


def entries(item: Item, clauses: list[str]) -> list[Evidence]:
    """Those that stand in the document, each at its first place."""
    aligner = Aligner(item.text, item.regions)
    found = (match for clause in clauses for match in aligner.find(clause)[:1])
    spans = {(one.start, one.end): one.words for one in found}
    return [Evidence(source=item.id, quote=words, spans=(span,)) for span, words in spans.items()]


def trials(item: Item, question: str, whole: list[Evidence]) -> Iterator[tuple[bool, float]]:
    """For each entry: was it shown, and what share of the document was?"""
    texts = {item.id: item.text}
    for lacking in whole if whole[1:] else ():
        near = passages.for_a_list(texts, question, [one for one in whole if one is not lacking])
        shown, (start, end) = passages.likeliest(texts, [], 3, near), lacking.spans[0]
        seen = sum(max(0, min(end, one.end) - max(start, one.start)) for one in shown)
        yield 2 * seen >= end - start, sum(len(one.text) for one in shown) / len(item.text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--documents", default="1-1000000", help="lines of labels.jsonl, as 1-10")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the documents' text")
    options = parser.parse_args()
    first, last = map(int, options.documents.split("-"))
    lines = (options.folder / "labels.jsonl").read_text(encoding="utf-8").splitlines()
    results: dict[str, list[tuple[bool, float]]] = {"Parties": [], "Other clauses": []}
    for labels in map(json.loads, lines[first - 1 : last]):
        item = read(options.folder / labels["file"], options.cache)
        for kind, clauses in labels["clauses"].items():
            found = trials(item, kind, entries(item, clauses))
            results[kind if kind in results else "Other clauses"] += found
    print("| List | The missing entry was shown | Share of the document shown |\n|---|---|---|")
    for kind, some in (pair for pair in results.items() if pair[1]):
        shown, share = sum(one for one, _ in some), fmean(share for _, share in some)
        print(f"| {kind} | {shown} of {len(some)} | {share:.0%} |")


if __name__ == "__main__":
    main()
