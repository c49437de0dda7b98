"""Writes a run's receipt, and verifies one."""

from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from signoff.api.targets import Target
from signoff.core.contract import Item, Record
from signoff.core.errors import UsageError
from signoff.core.state import fold
from signoff.outputs import files
from signoff.outputs.receipt.format import Head, Receipt, canonical, dump_receipt, load_receipt
from signoff.outputs.receipt.issue import for_sharing, issue
from signoff.outputs.receipt.sources import SourceCheck
from signoff.outputs.receipt.verify import Checked, Fault, Verification, contradictions, fault
from signoff.store import DEFAULT_LEDGER, Location, open_store
from signoff.store.base import Store
from signoff.store.journal import BlobCache
from signoff.store.runs import shared_head
from signoff.store.secrets import left_masked


class Written(Record):
    run: str
    status: str
    stop_reason: str | None
    sha256: str


class _Compared(NamedTuple):
    """The result of comparing a receipt with a ledger."""

    faults: list[Fault]
    texts: dict[str, str | None]
    """The full text of its quoted sources."""
    events_since: int = 0


def write_receipt(run: str, path: files.Place, *, ledger: Location = DEFAULT_LEDGER) -> Written:
    """Write the receipt of a run as it stands, signed off or not."""
    Target(path, ledger).check_run(run)
    with closing(open_store(ledger)) as store:
        # The head first, since a run that is being driven grows while it is read.
        receipt = receipt_at(store, run, *shared_head(store, run))
    data, sha256 = dump_receipt(receipt)
    files.write(path, data)
    return Written(run=run, status=receipt.status, stop_reason=receipt.stop_reason, sha256=sha256)


def verify_receipt(
    path: files.Place,
    *,
    sources: files.Place = ".",
    items: Iterable[Item] | None = None,
    ledger: Location | None = None,
) -> Verification:
    """Check a receipt, with no model. Raises UsageError only if it cannot be checked at all.

    `sources` is the folder that the items' paths start from, and `items` are those that were given
    in Python. With a `ledger`, the receipt must match the one that the ledger produces.
    """
    if not Path(sources).is_dir():
        raise UsageError(f"There is no folder {sources}. Name the one that the run was started in.")
    opened = load_receipt(Path(path))
    receipt, inspection = opened.receipt, SourceCheck(opened.receipt, Path(sources), items)
    compared = _Compared([], {}) if ledger is None else _against_ledger(receipt, ledger)
    faults = [
        *(fault("integrity", name, "It was edited in the receipt.") for name in opened.edited),
        *contradictions(receipt),
        *inspection.faults(Path(path), compared.texts),
        *compared.faults,
    ]
    has_files = any(item.source is None or item.source.kind == "file" for item in receipt.items)
    return Verification(
        run=receipt.run,
        holds=not faults,
        signed_off=not faults and receipt.status == "complete",
        status=receipt.status,
        stop_reason=receipt.stop_reason,
        **receipt.coverage.model_dump(exclude={"open_tasks"}),
        not_compared=inspection.not_compared,
        unresolved=receipt.unresolved,
        reused_from=sorted({one.reused_from for one in receipt.artifacts if one.reused_from}),
        sha256=opened.sha256,
        checked=Checked(
            sources=inspection.sources,
            sources_not_given=len(inspection.not_compared),
            sources_unreadable=inspection.unopened,
            sources_recorded=sum(text.kind in ("call", "input") for text in receipt.texts),
            converted_differently=inspection.converted_differently,
            quotes=inspection.quotes,
            quotes_in_receipt=inspection.quotes_in_receipt,
            quotes_in_ledger=inspection.quotes_in_ledger,
            quotes_withheld=inspection.quotes_withheld,
            quotes_of_images=inspection.quotes_of_images,
            new_files=receipt.searched is not None or not has_files,
            ledger=ledger is not None,
            events_since=compared.events_since,
        ),
        faults=faults,
    )


def _against_ledger(receipt: Receipt, ledger: Location) -> _Compared:
    run, head = receipt.run, receipt.ledger
    with closing(open_store(ledger)) as store:
        if run not in store.runs():
            return _Compared([fault("ledger", run, "The ledger has no such run.")], {})
        length, _ = store.head(run)
        if head.events > length or store.hash_at(run, head.events) != head.sha256:
            problem = "The ledger's hash chain is not the receipt's."
            return _Compared([fault("ledger", run, problem)], {})
        whole, shared = _issue(store, run, head)
    issued = whole if receipt.signoff_receipt == 1 else shared
    true = issued.model_dump(mode="json", exclude={"signoff_receipt"})
    said = receipt.model_dump(mode="json")
    differing = (name for name in true if canonical(true[name]) != canonical(said[name]))
    faults = [fault("ledger", name, "The ledger says otherwise.") for name in differing]
    return _Compared(faults, {one.id: one.text for one in whole.texts}, length - head.events)


def receipt_at(store: Store, run: str, events: int, sha256: str) -> Receipt:
    """The receipt that may be shared, for the run as it stood at this head of its chain."""
    return _issue(store, run, Head(events=events, sha256=sha256))[1]


def _issue(store: Store, run: str, head: Head) -> tuple[Receipt, Receipt]:
    """The receipt with its private texts, and the one without."""
    with left_masked():
        state = fold(store.scan(run, until=head.events))
        whole = issue(run, state, BlobCache(store), head)
    return whole, for_sharing(whole, state)
