"""What checking a receipt gives."""

from typing import Literal

from signoff.core.contract import Record

Check = Literal["integrity", "source", "quote", "coverage", "waiver", "ledger"]

CANNOT_PROVE = (
    "A receipt is not signed. Whoever can edit it can write another that agrees with itself, so "
    "compare its SHA-256 with one that you got another way, or compare it with its ledger. "
    "A true quote does not show that a result is right."
)


class Fault(Record):
    """Something that does not hold. It has no word from a source, only from the receipt."""

    check: Check
    subject: str
    problem: str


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
    """No check found a fault. That can be so for a run that was not signed off."""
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
