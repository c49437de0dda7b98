"""Count the true quotes that are found in their documents, and the altered ones that get through.

    python bench/quotes.py FOLDER [--documents 1-10] [--cache FOLDER] [--misses]

FOLDER has `labels.jsonl`, with a line for each document: `{"file": "a.pdf", "clauses": {"Term":
["The term is ..."]}}`. The clauses were marked in another rendering of the document, so they differ
from our text as a quote would. Each distinct clause of 60 characters or more counts once, unless it
has `<omitted>`. Each is then altered: a digit or a word is changed, a word is dropped, and "not" is
added or dropped. An altered clause that the document has too, word for word, is not counted.
"""

import argparse
import json
import random
import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from signoff import Item
from signoff.core.quotes import Aligner
from signoff.inputs.documents import read_document

SHORTEST = 60
OMISSION = "<omitted>"

ALTERATIONS: dict[str, tuple[str, Callable[[str], str]]] = {
    "a digit changed": (r"\d", lambda digit: str((int(digit) + 1) % 10)),
    "a word changed": (r"\b[a-z]{3,}\b", lambda word: "any" if word == "all" else "all"),
    "a word dropped": (r"(?<=\w )[a-z]+ (?=\w)", lambda _: ""),
    '"not" added': (r"\b(?:shall|will|may|is|are)\b", lambda verb: f"{verb} not"),
    '"not" dropped': (r"(?<=\w )not (?=\w)", lambda _: ""),
}


def altered(clause: str, draw: random.Random) -> Iterator[tuple[str, str]]:
    for name, (pattern, change) in ALTERATIONS.items():
        if places := list(re.finditer(pattern, clause)):
            at = draw.choice(places)
            yield name, clause[: at.start()] + change(at[0]) + clause[at.end() :]


def read(path: Path, cache: Path | None) -> Item:
    if cache is None:
        return read_document(path, None)
    if not (saved := cache / f"{path.name}.json").exists():
        cache.mkdir(parents=True, exist_ok=True)
        saved.write_text(read_document(path, None).model_dump_json(), encoding="utf-8")
    return Item.model_validate_json(saved.read_bytes())


def words_of(text: str) -> str:
    return " ".join(re.findall(r"\w+", text))


def measure(item: Item, clauses: list[str], show_misses: bool) -> Iterator[tuple[str, bool]]:
    """For each true and each altered clause: its kind, and whether it was found."""
    aligner, words, draw = Aligner(item.text, item.regions), words_of(item.text), random.Random(1)
    for clause in clauses:
        found = bool(aligner.find(clause))
        yield "true", found
        if show_misses and not found:
            print(f"{item.id}\n  clause:  {clause!r}\n  nearest: {aligner.nearest(clause)!r}")
        for name, wrong in altered(clause, draw):
            if words_of(wrong) not in words:
                yield name, bool(aligner.find(wrong))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--documents", metavar="FIRST-LAST", help="lines of labels.jsonl, from 1")
    parser.add_argument("--cache", type=Path, help="a folder to keep the converted texts in")
    parser.add_argument("--misses", action="store_true", help="print each clause that is not found")
    options = parser.parse_args()
    lines = (options.folder / "labels.jsonl").read_text(encoding="utf-8").splitlines()
    first, last = map(int, options.documents.split("-")) if options.documents else (1, len(lines))
    counts: Counter[tuple[str, bool]] = Counter()
    for labels in map(json.loads, lines[first - 1 : last]):
        marked = dict.fromkeys(one for many in labels["clauses"].values() for one in many)
        clauses = [one for one in marked if len(one) >= SHORTEST and OMISSION not in one]
        item = read(options.folder / labels["file"], options.cache)
        counts.update(measure(item, clauses, options.misses))
    print("| Clauses | Tried | Found | Share |\n|---|---|---|---|")
    for kind in ("true", *ALTERATIONS):
        if tried := counts[kind, True] + counts[kind, False]:
            print(f"| {kind} | {tried} | {counts[kind, True]} | {counts[kind, True] / tried:.1%} |")


if __name__ == "__main__":
    main()
