"""The report that verifying a receipt produces, and the checks of its internal consistency.

These checks catch an edit even if the seal was recomputed. `sources` has the checks against files.
"""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from signoff.core.contract import Record
from signoff.core.encoding import content_hash
from signoff.core.errors import listed
from signoff.outputs.receipt.format import Artifact, Line, Receipt, Text, Work, canonical

Check = Literal["integrity", "source", "quote", "coverage", "waiver", "ledger"]

CANNOT_PROVE = (
    "A receipt is not signed. Whoever can edit it can write another that agrees with itself, so "
    "compare its SHA-256 with one that you got another way, or compare it with its ledger. "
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
    """Documents whose bytes are the same, and whose converter now gives another text."""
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
    total: int
    accepted: int
    waived: list[str]
    missing: list[str]
    left_out: dict[str, int]
    unresolved: list[str]
    not_compared: list[str]
    """Items that have no file and were not given again. `holds` says nothing of their sources."""
    reused_from: list[str]
    """The runs from which work was carried over."""
    sha256: str
    checked: Checked
    faults: list[Fault]
    cannot_prove: str = CANNOT_PROVE


def fault(check: Check, subject: str, problem: str) -> Fault:
    return Fault(check=check, subject=subject, problem=problem)


def contradictions(receipt: Receipt) -> Iterator[Fault]:
    yield from _repeats(receipt)
    yield from _coverage(receipt)
    yield from (fault("coverage", "status", problem) for problem in _status(receipt))
    yield from _items(receipt)
    yield from _waivers(receipt)
    yield from _texts(receipt)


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
        if item.status != "accepted":
            continue
        if item.source is None or (by, item.id) not in covered:
            yield fault("coverage", item.id, "It is marked accepted, but no artifact covers it.")
        elif _result_json(item) != _result_json(artifacts[by]):
            yield fault("coverage", item.id, f"Its result or its checks are not those of {by}.")
        if any((quote.source, quote.quote) not in quoted for quote in item.evidence):
            yield fault("quote", item.id, "It shows a quote that no accepted artifact gave.")
    for name in sorted({item for _, item in covered} - {item.id for item in receipt.items}):
        yield fault("coverage", name, "An artifact covers it, but it is not among the items.")


def _result_json(work: Work) -> bytes:
    """Compare as JSON, because in Python 1 equals True."""
    return canonical([work.result, work.nothing_found, work.checked_by])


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
