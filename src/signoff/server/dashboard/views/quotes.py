"""A quote in the source that it names."""

import re
import unicodedata
from functools import cache

from signoff.core import places
from signoff.core.contract import Evidence, Item, as_text
from signoff.core.evidence import folded
from signoff.core.records import Task
from signoff.core.result import artifact
from signoff.server.dashboard.folds import Fold
from signoff.server.dashboard.shapes import Shape
from signoff.server.dashboard.views.items import load_item

MOST_QUOTES = 50
AROUND = 400


class Passage(Shape):
    source: str
    quote: str
    where: str | None
    """Its line, page, slide or sheet, or `image` if code could not look for it."""
    before: str
    """Up to 400 characters. If the quote is not in the source, this is how the source begins."""
    match: str | None
    """The quote as the source has it, or null if it does not."""
    after: str


def passages(fold: Fold, task: Task, evidence: list[Evidence]) -> list[Passage]:
    source = cache(lambda name: _source(fold, task, name))
    return [_passage(one, source(one.source)) for one in evidence[:MOST_QUOTES]]


def _source(fold: Fold, task: Task, name: str) -> Item | str:
    state, draft = fold.state, task.opened.draft
    if name in state.started.items:
        return load_item(fold, name)
    if ref := draft if draft and draft.id == name else state.artifacts.get(name):
        return artifact(ref, fold).text
    if (step := state.steps.get(name)) and step.finished and step.started.kind == "tool":
        return as_text(fold.load(step.finished.value).get("value", ""))
    return ""


def _passage(evidence: Evidence, source: Item | str) -> Passage:
    where = evidence.where
    if isinstance(source, Item):
        where = None if source.fields else places.of_quotes(source, [evidence.quote])[0]
    text = unicodedata.normalize("NFC", source if isinstance(source, str) else source.text)
    if found := _find(evidence.quote, text):
        start, end = found
        before = "…" * (start > AROUND) + text[max(0, start - AROUND) : start]
        match, after = text[start:end], _opening(text[end : end + AROUND + 1])
    else:
        before, match, after = _opening(text), None, ""
    return Passage(
        source=evidence.source,
        quote=evidence.quote,
        where=where,
        before=before,
        match=match,
        after=after,
    )


def _opening(text: str) -> str:
    return text[:AROUND] + "…" * (len(text) > AROUND)


def _find(quote: str, text: str) -> tuple[int, int] | None:
    """Wherever the verifier would find it, and nowhere else."""
    if not (words := folded(quote)) or words not in folded(text):
        return None
    found = re.search(r"\s+".join(map(re.escape, words.split(" "))), text)
    return found.span() if found else None
