"""An audit as users get it: its figures, its sentence, and what to do next."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from signoff.core.audit.progress import Audits, Tally, Terms, outcome, terms_of
from signoff.core.contract import Record
from signoff.core.errors import counted, listed


class CellName(Record):
    item: str
    field: str


class CellError(CellName):
    note: str | None
    """What a model found in its place."""


class Figures(Record):
    """About the filled cells, or the empty ones."""

    cells: int
    checked: int
    wrong: int
    """Among those checked, whether or not they have been corrected since."""
    at_most_wrong: float | None
    """A share of `cells`. None until the audit is decided."""
    confidence: float
    max_wrong: float
    passed: bool | None
    by: Literal["person", "model"]
    waiting: list[CellName]
    marked_before: int
    """Cells that a person had marked before the draw. They count as right, and are not drawn."""
    wrong_by_column: dict[str, int]


class Audit(Figures):
    """The figures are about the filled cells. `passed` and `waiting` cover the empty ones too."""

    empty: Figures
    errors: list[CellError]
    model: str | None
    number: int
    """Which draw it is, counting those of the run's forks and of runs that it reuses."""
    stale: bool
    """Workers may have changed the table since, so it says nothing of the table as it is."""
    summary: str


def report(audits: Audits) -> Audit | None:
    if (latest := audits.latest) is None:
        return None
    tallies, given = audits.tallies(), audits.given()
    notes = {key: one.note for key, one in given.items() if one.note}
    return report_of(terms_of(latest), tallies, latest.model, notes, is_stale=audits.is_stale)


def report_of(
    terms: Terms,
    tallies: Sequence[Tally],
    model: str | None,
    notes: dict[tuple[str, str], str],
    *,
    is_stale: bool,
) -> Audit:
    passed = None if is_stale else outcome(tallies)
    both: dict[str, Any] = {"confidence": terms.confidence, "max_wrong": terms.max_wrong}
    both["by"] = "model" if model else "person"
    if is_stale:
        both |= {"passed": None, "at_most_wrong": None}
    if is_stale or passed is False:
        both["waiting"] = []
    filled, empty = (Figures(**_figures(one) | both) for one in tallies)
    errors = (key for one in tallies for key in one.errors)
    return Audit(
        **dict(filled) | {"passed": passed, "waiting": [*filled.waiting, *empty.waiting]},
        empty=empty,
        errors=[CellError(item=key[0], field=key[1], note=notes.get(key)) for key in errors],
        model=model,
        number=terms.number,
        stale=is_stale,
        summary=_STALE if is_stale else " ".join(_sentences(filled, empty, model)),
    )


def _figures(tally: Tally) -> dict[str, Any]:
    checked, most = len(tally.asked) - len(tally.unchecked), tally.most_wrong
    return {
        "cells": tally.cells,
        "checked": tally.cells if checked + tally.marked == tally.cells else checked,
        "wrong": len(tally.errors),
        "at_most_wrong": most and most / tally.cells,
        "passed": tally.passed,
        "waiting": [CellName(item=item, field=name) for item, name in tally.unchecked],
        "marked_before": tally.marked,
        "wrong_by_column": dict(Counter(name for _, name in tally.errors).most_common()),
    }


# In words

_STALE = "The table may have changed since its audit, so the audit says nothing of it now."


def _sentences(filled: Figures, empty: Figures, model: str | None) -> Iterator[str]:
    if filled.cells or not empty.cells:
        yield _sentence(filled, "filled cell" if empty.cells else "cell")
    if empty.cells:
        yield _sentence(empty, "empty cell")
    if by_column := Counter(filled.wrong_by_column) + Counter(empty.wrong_by_column):
        counts = (f"{name} {count}" for name, count in by_column.most_common())
        yield f"Wrong by column: {listed(counts, 20)}."
    if model:
        yield f"The model {model} checked them, so the bound is only agreement with that model."


def _sentence(of: Figures, noun: str) -> str:
    counts = f"{of.checked:,} of {counted(of.cells, noun)} checked"
    if of.marked_before and of.checked < of.cells:
        counts += f" (and {of.marked_before:,} marked before)"
    counts += f", {of.wrong:,} wrong"
    if of.at_most_wrong is None:
        return f"{counts}, {len(of.waiting):,} waiting." if of.waiting else f"{counts}."
    if not of.passed:
        return f"{counts}: too many to show that at most {percent(of.max_wrong)} are wrong."
    rounded_up = math.ceil(round(of.at_most_wrong * 1000, 6)) / 1000
    bound = percent(min(rounded_up, of.max_wrong))
    if of.checked == of.cells:
        left = f"at most {bound} are" if of.at_most_wrong else "none is"
        return f"{counts}: {left} {'still ' * bool(of.wrong)}wrong."
    return f"{counts}: at most {bound} are wrong, at {percent(of.confidence)} confidence."


def percent(share: float) -> str:
    return f"{share * 100:.6g}%"


def reason(audits: Audits, max_wrong: float | None, run: str) -> str | None:
    """Why the audit keeps the run from sign-off, and what would get it signed off."""
    hold, latest = audits.hold(max_wrong), audits.latest
    if hold == "failed":
        columns = {name: None for one in audits.tallies() for _, name in one.errors}
        return (
            f"The audit failed. Redo or check the column{'s' * (len(columns) > 1)} "
            f"{listed(columns, 20)}, and audit the new table: `signoff audit {run}`. "
            f"Or check every cell: `signoff audit {run} --max-wrong 0`."
        )
    if hold is None:
        return None
    if latest and audits.is_stale:
        return f"The table has changed since its audit. Audit it again: `signoff audit {run}`."
    if latest and terms_of(latest).satisfy(max_wrong):
        return f"It waits for the cells of its audit to be checked: `signoff audit {run}`."
    limit = percent(max_wrong or 0)
    return f"It waits for an audit to show that at most {limit} is wrong: `signoff audit {run}`."
