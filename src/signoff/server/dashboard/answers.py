"""A run's answer, with what it cites, its patch, and the criteria that it is held to."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from markdown_it.tree import SyntaxTreeNode

from signoff.core.closure import Criterion
from signoff.core.contract import Checker, Evidence
from signoff.core.patch import Patch
from signoff.core.rows import evidence_of
from signoff.core.tasks import ROOT
from signoff.outputs import prose
from signoff.outputs.summary import left_out_names, own_answer
from signoff.outputs.table import one_line
from signoff.server.dashboard.schemas import Schema
from signoff.server.run_cache import Fold
from signoff.store.runs import result_of

MAX_UNRESOLVED = 200
MAX_LAID_OUT = 200_000

_REFERENCE = re.compile(r'^(\d+)\. (.+?): "(.+)"$', re.MULTILINE)
"""A line of a report's list of sources, as in `1. lease.pdf, page 3: "The rent is $900."`."""


class Element(Schema):
    tag: str
    """As in HTML. It is the Markdown parser's, and never one that the answer wrote."""
    label: str
    """The number of a list's entry, or the language of a block of code."""
    children: list["Element | str"]


class Answer(Schema):
    answer: Any
    """Null if there is none, or it only repeats the items' results."""
    layout: list[Element | str] | None
    """Its Markdown, parsed. Null if it is no text, is very long, or would lose words that way."""
    citations: dict[str, list[Evidence]]
    """The quotes behind each [id] that the answer cites."""
    references: dict[str, list[Evidence]]
    """The same for each [number] in its own list of sources, if accepted work has that quote."""
    criteria: list[Criterion]
    """A supervisor's acceptance criteria. An open one is waived by its id."""
    patch: Patch | None
    """Its changes to a project, with what the tests show about them."""
    signed_off: bool
    checked_by: list[Checker]
    refusals: list[str]
    """The root check's feedback on each answer that it rejected."""
    unresolved: list[str]
    """The first 200. The export has them all."""
    left_out: list[str]
    """The hidden and ignored files that a folder or a glob left out. A folder has its count."""
    audit: str | None
    """What the latest audit found, in words."""


def answer(fold: Fold) -> Answer:
    whole = result_of(fold.store, fold.run, fold.state)
    written, checks = own_answer(whole), fold.state.proposals[ROOT].history.values()
    return Answer(
        answer=written,
        layout=_layout(written) if isinstance(written, str) else None,
        citations=whole.citations,
        references=_references(fold, written) if isinstance(written, str) else {},
        criteria=whole.criteria,
        patch=whole.patch,
        signed_off=whole.status == "complete",
        checked_by=whole.checked_by,
        refusals=[check.feedback for check in checks if not check.accepted],
        unresolved=whole.unresolved[:MAX_UNRESOLVED],
        left_out=left_out_names(whole.coverage.left_out),
        audit=whole.audit.summary if whole.audit else None,
    )


def _layout(text: str) -> list[Element | str] | None:
    tokens = prose.parse(text) if len(text) <= MAX_LAID_OUT else None
    return None if tokens is None else [*_children(SyntaxTreeNode(tokens))]


def _children(parent: SyntaxTreeNode) -> Iterator[Element | str]:
    for node in parent.children:
        if node.type == "text":
            yield node.content
        elif node.type == "inline" or node.hidden:
            yield from _children(node)
        else:
            tag = "pre" if node.type in ("fence", "code_block") else node.tag
            inside = [node.content] if node.tag == "code" else [*_children(node)]
            yield Element(tag=tag, label=node.info.strip(), children=inside)


def _references(fold: Fold, text: str) -> dict[str, list[Evidence]]:
    lines, state = _REFERENCE.findall(text), fold.state
    by_words: dict[str, list[Evidence]] = defaultdict(list)
    for task in state.tasks.values() if lines else ():
        for one in evidence_of(task, fold) if task.accepted else ():
            by_words[one_line(one.quote)].append(one)

    def is_at(one: Evidence, place: str) -> bool:
        """Two documents may have the same words. A tool call is named by what it asked for."""
        if one.source in state.started.items:
            return place == one.source or place.startswith(f"{one.source}, ")
        return one.source not in state.artifacts and (one.where or "").partition(" ")[2] in place

    found = {
        number: [one for one in by_words.get(words, ()) if is_at(one, place)][:1]
        for number, place, words in lines
    }
    return {number: evidence for number, evidence in found.items() if evidence}
