"""What every export format says about the run as a whole."""

import re
from collections.abc import Mapping
from typing import Any

from signoff.core import result as results
from signoff.core.budget import Spend
from signoff.core.cells import Support
from signoff.core.contract import Evidence
from signoff.core.errors import clip, counted, listed
from signoff.core.result import Result
from signoff.outputs.table import OPEN, one_line

SUPPORTS: dict[Support, str] = {
    "copied": "Code found the value in its quote.",
    "judged": "A second model read the quotes, or else the task, and agreed.",
    "searched": "It is empty, and a second look at the likeliest passages found no value.",
    "checked": "It passed the team's own check.",
    "cited": "A function, a command or a remote agent gave it with a true quote.",
    "person": "A person accepted it.",
}
OPEN_MEANS = "It is not accepted. Its note says why."
CAVEAT = (
    "Code checked that each quote is in its source, unless that is an image. "
    "No kind of support proves that the quote is the right one."
)

LEFT_OUT = "Left out (hidden, in .gitignore, or earlier results)"
MOST_QUERIES = 10

# Control codes, and the marks that reorder a line.
_NOT_TEXT = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    return _NOT_TEXT.sub("\ufffd", text.replace("\r\n", "\n"))


def verdict(result: Result) -> str:
    if result.status != "complete":
        status = "interrupted" if result.interrupted else result.status
        return f"NOT signed off: the run is {status}"
    counts = {
        "item": len(result.coverage.waived),
        "requirement": sum(one.status == "waived" for one in result.criteria),
    }
    waived = " and ".join(counted(count, noun) for noun, count in counts.items() if count)
    return f"Signed off, with {waived} waived" if waived else "Signed off"


def facts(result: Result) -> dict[str, str]:
    known = {
        "Run": result.run,
        "Status": result.ending,
        "Coverage": _coverage(result.coverage) if result.items else None,
        "Audit": result.audit.summary if result.audit else None,
        "Earlier run": "\n".join(covers(result)),
        "Checked by": ", ".join(result.checked_by),
        "Spent": _spend(result.spent),
        "Patch": result.patch and result.patch.size,
        "Files": result.workspace,
    }
    return {label: text for label, text in known.items() if text}


def open_points(result: Result) -> dict[str, list[str]]:
    questions = [f"{one.id} ({one.kind}): {one.text}" for one in result.questions]
    lists = {
        "Open questions": questions,
        "Acceptance criteria": criteria(result),
        "Unresolved": unresolved(result),
        LEFT_OUT: left_out_names(result.coverage.left_out),
    }
    return {heading: lines for heading, lines in lists.items() if lines}


def criteria(result: Result) -> list[str]:
    """A line for each, open ones first. The goal itself needs none once it is met."""
    lines = []
    for one in sorted(result.criteria, key=lambda one: one.status == "met"):
        if one.status != "met":
            lines.append(f"{one.id} is {one.status.upper()}: {one.text} ({one.note})")
        elif one.text != result.goal:
            lines.append(f"{one.id} is met: {one.text} (by {listed(one.met_by, 3)})")
    return lines


def unresolved(result: Result) -> list[str]:
    """Without the caveats that a row has, since they would seem to be about any row."""
    in_rows = {caveat for item in result.items for caveat in item.caveats}
    return [text for text in result.unresolved if text not in in_rows]


def citations(result: Result) -> list[str]:
    """A line for each quote behind the work that the answer cites."""
    return [
        f"[{name}] {said}"
        for name, evidence in result.citations.items()
        for said in [*map(_quoted, evidence)] or ["It has no quote."]
    ]


def covers(result: Result) -> list[str]:
    """For a follow-up: how many items each query behind the answer went through."""
    lines = [f"[{one.query}] {one.text}" if one.query else one.text for one in result.covers]
    more = len(lines[MOST_QUERIES:])
    return lines[:MOST_QUERIES] + [f"JSON has {more:,} more, under covers."] * bool(more)


def _quoted(evidence: Evidence) -> str:
    place = ", ".join(filter(None, [evidence.source, evidence.where]))
    return f"{place}: “{one_line(evidence.quote)}”"


def legend(result: Result) -> dict[str, str]:
    """What each kind of support in the result means, and what an open cell is."""
    cells = (cell for item in result.items for cell in item.cells.values())
    used = {cell.support or cell.status for cell in cells}
    means: dict[str, str] = {name: text for name, text in SUPPORTS.items() if name in used}
    return means | ({OPEN: OPEN_MEANS} if "open" in used else {})


def left_out_names(left_out: Mapping[str, int]) -> list[str]:
    return [
        f"{name} ({counted(files, 'file')})" if name.endswith("/") else name
        for name, files in left_out.items()
    ]


def left_out_line(left_out: Mapping[str, int]) -> str:
    """One line, with the first ten names."""
    names = listed(map(clip, left_out_names(left_out)), 10)
    files = counted(sum(left_out.values()), "file")
    return f"Left out {files} (hidden, in .gitignore, or earlier results): {names}"


def own_answer(result: Result) -> Any:
    """The answer, or None if it only repeats the items' results."""
    repeats = [results.table(result.items)]
    if len(result.items) == 1 and result.coverage.accepted:
        repeats.append(result.items[0].result)
    return None if result.answer in repeats else result.answer


def answer_heading(result: Result) -> str:
    return "Answer" if result.status == "complete" else "Answer so far (not signed off)"


def _coverage(coverage: results.Coverage) -> str:
    gaps = {"waived": coverage.waived, "missing": coverage.missing}
    left_out = sum(coverage.left_out.values())
    return ", ".join(
        [
            f"{coverage.accepted:,} of {coverage.total:,} accepted",
            *(f"{len(names):,} {word}" for word, names in gaps.items() if names),
            *([f"{counted(left_out, 'file')} left out"] if left_out else []),
        ]
    )


def _spend(spent: Spend) -> str:
    parts = [counted(spent.tokens, "token") + " (estimated)" * spent.estimated]
    parts += [f"${spent.usd:,.4f}"] if spent.usd else []
    calls = {"model call": spent.model_calls, "tool call": spent.tool_calls}
    parts += [counted(count, name) for name, count in calls.items() if count]
    if spent.remote_tasks:
        parts.append(f"{counted(spent.remote_tasks, 'remote task')} (cost not checked)")
    return ", ".join([*parts, f"{spent.seconds:,.1f} s"])
