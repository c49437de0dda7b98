"""The report that verifying a receipt produces, and the checks of its internal consistency.

These checks catch an edit even if the seal was recomputed. `sources` has the checks against files.
"""

import json
from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

from signoff.core.audit.report import Audit
from signoff.core.cells import RESULT, leaves
from signoff.core.contract import Record, as_text
from signoff.core.encoding import content_hash
from signoff.core.errors import clip, listed
from signoff.outputs.receipt.audit import AuditCheck, people_gave
from signoff.outputs.receipt.format import (
    Artifact,
    Cell,
    Criterion,
    Line,
    Receipt,
    Text,
    Work,
    canonical,
)
from signoff.store.secrets import PLACEHOLDER
from signoff.values import stands_in

Check = Literal[
    "integrity", "source", "quote", "cell", "coverage", "waiver", "mark", "audit", "ledger"
]

CANNOT_PROVE = (
    "A receipt has no digital signature, so anyone who can edit it can forge it. "
    "Compare its SHA-256 with one that you got another way, or compare it with its ledger. "
    "A true quote does not show that a result is right."
)


class Fault(Record):
    """A failed check. It quotes only the receipt, never a source."""

    check: Check
    subject: str
    problem: str
    missing: bool = False
    """The source's file was not found."""


class Checked(Record):
    sources: int
    """Files, rows and given items that were compared with their hashes."""
    sources_not_given: int
    """How many are in `not_compared`."""
    sources_unreadable: int
    """Files that the run could not open, and so has no hash of."""
    sources_recorded: int
    """Tools' replies and earlier runs' results, which cannot be read again."""
    converted_differently: int
    """Files whose bytes are the same, and which give another text here, or none."""
    quotes: int
    """Looked for in those sources."""
    quotes_in_receipt: int
    """Looked for in the receipt's own copy of their source."""
    quotes_in_ledger: int
    """Looked for in the ledger's copy of a private source."""
    quotes_withheld: int
    """Not looked for, since their source is private, and neither it nor the ledger was given."""
    quotes_of_images: int
    """Not looked for, since code cannot read an image."""
    quotes_not_found: int
    """Not checked: they are not in the text that such a file gives here, and the ledger, which has
    the run's own text, was not given."""
    cells: int
    """Accepted as `copied`. Each value was looked for in its quotes."""
    cells_not_checked: int
    """Accepted with another support, which only a model, a check or a person could give again."""
    new_files: bool
    """False if the run read files, and the receipt does not say which folders it searched."""
    ledger: bool
    events_since: int
    """How far the run has gone on, if its ledger was given."""


class Verification(Record):
    run: str
    holds: bool
    """Every check passed. This can be true of a run that was not signed off."""
    signed_off: bool
    """The receipt holds, and says that the run is complete."""
    status: str
    stop_reason: str | None
    interrupted: bool
    total: int
    accepted: int
    waived: list[str]
    missing: list[str]
    left_out: dict[str, int]
    criteria: list[Criterion]
    unresolved: list[str]
    not_compared: list[str]
    """Items that have no file and were not given again. `holds` says nothing of their sources."""
    quotes_not_found_in: list[str]
    """The unchanged sources that `checked.quotes_not_found` are from."""
    unread: dict[str, str | None]
    """Each part of an item that the run could not read, with the reason of its waiver, if any."""
    by_passage: list[str]
    """Items of which the model saw only passages."""
    reused_from: list[str]
    """The runs from which work was carried over."""
    marks: int
    audit: Audit | None
    """As it was worked out again from the receipt's seed, table and marks."""
    sha256: str
    checked: Checked
    faults: list[Fault]
    cannot_prove: str = CANNOT_PROVE


def fault(check: Check, subject: str, problem: str) -> Fault:
    return Fault(check=check, subject=subject, problem=problem)


def contradictions(receipt: Receipt, audit: AuditCheck | None) -> Iterator[Fault]:
    yield from _repeats(receipt)
    yield from _coverage(receipt)
    yield from (fault("coverage", "status", problem) for problem in _status(receipt))
    yield from _items(receipt)
    yield from _cells(receipt)
    yield from _criteria(receipt)
    yield from _waivers(receipt)
    yield from _unread(receipt)
    yield from _texts(receipt)
    yield from _marks(receipt)
    yield from (fault("audit", "audit", problem) for problem in _audit(receipt, audit))


def _repeats(receipt: Receipt) -> Iterator[Fault]:
    lists: list[Sequence[Work | Text]] = [receipt.items, receipt.artifacts, receipt.texts]
    for things in lists:
        for name, times in Counter(one.id for one in things).items():
            if times > 1:
                yield fault("integrity", name, f"The receipt lists it {times} times.")


def _coverage(receipt: Receipt) -> Iterator[Fault]:
    said = receipt.coverage
    counts = {"total": len(receipt.items), "accepted": len(_with_status(receipt, "accepted"))}
    for name, count in counts.items():
        if getattr(said, name) != count:
            problem = f"It says {getattr(said, name):,}, and the items make it {count:,}."
            yield fault("coverage", f"coverage.{name}", problem)
    for status in ("waived", "missing"):
        if odd := {*getattr(said, status)} ^ {*_with_status(receipt, status)}:
            problem = f"It disagrees with the items about {listed(sorted(odd))}."
            yield fault("coverage", f"coverage.{status}", problem)


def _with_status(receipt: Receipt, status: str) -> list[str]:
    return [item.id for item in receipt.items if item.status == status]


def _status(receipt: Receipt) -> Iterator[str]:
    if (receipt.status == "running") != (receipt.stop_reason is None):
        yield f"It says {receipt.status}, and only a running run has no stop reason."
    if receipt.status != "complete":
        return
    if receipt.stop_reason not in ("satisfied", None):
        yield f"It says complete, but the run stopped as {receipt.stop_reason}."
    if not receipt.checked_by:
        yield "It says complete, but no root check passed."
    owed = {
        "missing": _with_status(receipt, "missing"),
        "open": receipt.coverage.open_tasks,
        "not met": [one.id for one in receipt.criteria if one.status == "open"],
        "unanswered": [one.id for one in receipt.questions if one.answer is None],
    }
    for word, names in owed.items():
        if names:
            yield f"It says complete, but these are {word}: {listed(names)}."


def _items(receipt: Receipt) -> Iterator[Fault]:
    artifacts = {one.id: one for one in receipt.artifacts}
    covered = {(one.id, item) for one in receipt.artifacts for item in one.items}
    quoted = {(q.source, q.quote) for one in receipt.artifacts for q in one.evidence}
    for item in receipt.items:
        by = item.settled_by or ""
        if item.status != "accepted" or _is_all_by_people(item):
            continue
        if item.source is None or (by, item.id) not in covered:
            yield fault("coverage", item.id, "It is marked accepted, but no artifact covers it.")
        elif not _is_result_of(item, artifacts[by]):
            yield fault("coverage", item.id, f"Its result or its checks are not those of {by}.")
        if any((quote.source, quote.quote) not in quoted for quote in item.evidence):
            yield fault("quote", item.id, "It shows a quote that no accepted artifact gave.")
    for name in sorted({item for _, item in covered} - {item.id for item in receipt.items}):
        yield fault("coverage", name, "An artifact covers it, but it is not among the items.")


def _is_all_by_people(item: Line) -> bool:
    """Then its marks vouch for it. A file that could not be read has no artifact."""
    return bool(item.cells) and all(cell.support == "person" for cell in item.cells.values())


def _is_result_of(item: Line, artifact: Artifact) -> bool:
    """A person who waives an unread part, or marks a cell, is one more checker of the item.

    A value that they gave may not be in the artifact yet.
    """
    if marked := {name for name, cell in item.cells.items() if cell.support == "person"}:
        fields = artifact.result if isinstance(artifact.result, dict) else {}
        others = item.cells.keys() - marked
        return {*item.checked_by} == {*artifact.checked_by, "person"} and all(
            _same(item.cells[name].value, fields.get(name)) for name in others
        )
    checkers = sorted({*artifact.checked_by, "person"}) if item.unread else artifact.checked_by
    said = [item.result, item.nothing_found, item.checked_by]
    return _same(said, [artifact.result, artifact.nothing_found, checkers])


def _same(one: Any, other: Any) -> bool:
    """Compare as JSON, because in Python 1 equals True."""
    return canonical(one) == canonical(other)


def _cells(receipt: Receipt) -> Iterator[Fault]:
    for item in receipt.items:
        for name, cell in item.cells.items():
            for problem in _cell_problems(item, name, cell, receipt.is_from_format_1):
                yield fault("cell", item.id, f"The cell {name!r} {problem}.")
        fields = item.result if isinstance(item.result, dict) and _has_fields(item) else {}
        if lacking := [name for name in fields if name not in item.cells]:
            yield fault("cell", item.id, f"Its result has no cell for {listed(lacking)}.")


def _has_fields(item: Line) -> bool:
    """Whether it has a cell for each field, and not one for its whole result."""
    whole = item.cells.get(RESULT)
    return bool(item.cells) and not (whole and _same(whole.value, item.result))


def _cell_problems(item: Line, name: str, cell: Cell, in_format_1: bool) -> Iterator[str]:
    """Format 1 accepted values with no support. They are listed beside a cell that is marked."""
    if (cell.status == "accepted") != bool(cell.support) and (cell.support or not in_format_1):
        yield f"is {cell.status}, and its support is {cell.support or 'none'}"
    if item.status == "accepted":
        fields = item.result if isinstance(item.result, dict) else {}
        if cell.status == "open":
            yield "is open, but its item is marked accepted"
        if not _same(cell.value, fields.get(name) if _has_fields(item) else item.result):
            yield "has another value than the item's result"
    if cell.support == "copied" and (lost := next(_not_in_quotes(cell), None)) is not None:
        yield f"is marked copied, but {clip(as_text(lost), 120)!r} is not in its quotes"


def _not_in_quotes(cell: Cell) -> Iterator[str | float]:
    """A list's entries mostly follow its quotes, so look from the last quote that fitted."""
    quotes = deque(one.quote for one in cell.evidence)
    for value in leaves(cell.value):
        passed = next((n for n, quote in enumerate(quotes) if stands_in(value, quote)), None)
        if passed is not None:
            quotes.rotate(-passed)
        elif not any(map(PLACEHOLDER.search, quotes)):  # It may be part of a redacted secret.
            yield value


def _marks(receipt: Receipt) -> Iterator[Fault]:
    given = people_gave(receipt, receipt.marks)
    for item in receipt.items:
        for name, cell in item.cells.items():
            if cell.support == "person" and canonical(cell.value) not in given[item.id, name]:
                yield fault("mark", item.id, f"No mark gives the value of the cell {name!r}.")


def _audit(receipt: Receipt, audit: AuditCheck | None) -> Iterator[str]:
    yield from audit.problems() if audit else ()
    is_held_back = audit.holds_it_back() if audit else receipt.max_wrong is not None
    if receipt.status == "complete" and is_held_back:
        yield "It says complete, but it has not passed the audit that it needs."


def _criteria(receipt: Receipt) -> Iterator[Fault]:
    standing = {one.id for one in receipt.artifacts if not one.replaced}
    for one in receipt.criteria:
        if one.status == "met" and not (one.met_by and standing.issuperset(one.met_by)):
            yield fault("coverage", one.id, "It is marked met, but not by accepted work.")
        elif one.status == "waived" and not receipt.waivers:
            yield fault("waiver", one.id, "It is marked waived, but there is no waiver.")


def _waivers(receipt: Receipt) -> Iterator[Fault]:
    reasons = {waiver.subject: waiver.reason for waiver in receipt.waivers}
    items = {item.id for item in receipt.items}
    for item in receipt.items:
        by = item.settled_by or ""
        is_anothers = by != item.id and by in items
        if item.status != "waived":
            if item.id in reasons:
                yield fault("waiver", item.id, f"A person waived it, but it is {item.status}.")
        elif is_anothers or not item.reason or reasons.get(by) != item.reason:
            yield fault("waiver", item.id, "It is marked waived, but no waiver gives its reason.")


def _unread(receipt: Receipt) -> Iterator[Fault]:
    waived = {waiver.subject for waiver in receipt.waivers}
    for item in receipt.items:
        for part in item.unread:
            name = part.name_in(item.id)
            if part.waived_as is None and item.status == "accepted":
                yield fault(
                    "coverage", name, "It was not read or waived, but its item is accepted."
                )
            elif part.waived_as is not None and part.waived_as not in waived & {name, item.id}:
                yield fault("waiver", name, "It is marked waived, but it has no waiver.")


def unread_parts(receipt: Receipt) -> dict[str, str | None]:
    reasons: dict[str | None, str] = {one.subject: one.reason for one in receipt.waivers}
    parts = ((item.id, part) for item in receipt.items for part in item.unread)
    return {part.name_in(item): reasons.get(part.waived_as) for item, part in parts}


def _texts(receipt: Receipt) -> Iterator[Fault]:
    items = {one.id: one for one in receipt.items}
    artifacts = {one.id: one for one in receipt.artifacts}
    for text in receipt.texts:
        if not _is_faithful(text, items, artifacts):
            yield fault("source", text.id, "The receipt's copy of it is not what the run read.")


def _is_faithful(text: Text, items: Mapping[str, Line], artifacts: Mapping[str, Artifact]) -> bool:
    if item := items.get(text.id):
        sha256 = text.sha256 if text.text is None else content_hash(text.text.encode())
        return item.source is not None and item.source.sha256 == sha256
    if not (artifact := artifacts.get(text.id)):
        return text.kind in ("input", "call")
    if text.text is None:
        return False
    if artifact.nothing_found or isinstance(artifact.result, str):
        return text.text == ("Nothing found." if artifact.nothing_found else artifact.result)
    try:
        return canonical(json.loads(text.text)) == canonical(artifact.result)
    except (ValueError, RecursionError):
        return False
