"""Writes a run's receipt, and verifies one."""

from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from signoff.api.export import Target
from signoff.core.contract import Item, Record
from signoff.core.errors import UsageError
from signoff.core.state import State, fold
from signoff.outputs import files
from signoff.outputs.receipt.audit import AuditCheck
from signoff.outputs.receipt.format import (
    Head,
    Receipt,
    ReceiptFile,
    canonical,
    dump_receipt,
    load_receipt,
)
from signoff.outputs.receipt.issue import for_sharing, issue
from signoff.outputs.receipt.sources import LedgerCopy, SourceCheck
from signoff.outputs.receipt.verify import (
    Checked,
    Fault,
    Verification,
    contradictions,
    fault,
    unread_parts,
)
from signoff.store import DEFAULT_LEDGER, Location, open_store
from signoff.store.base import Store
from signoff.store.journal import BlobCache
from signoff.store.runs import shared_head
from signoff.store.secrets import left_masked


class Written(Record):
    run: str
    status: str
    stop_reason: str | None
    interrupted: bool
    sha256: str


class _Compared(NamedTuple):
    """The result of comparing a receipt with a ledger."""

    faults: list[Fault]
    copy_of: LedgerCopy = lambda _: None
    events_since: int = 0
    table_sha256: str | None = None


def write_receipt(run: str, path: files.Place, *, ledger: Location = DEFAULT_LEDGER) -> Written:
    """Write the receipt of a run as it stands, signed off or not."""
    Target(path, ledger).check_run(run)
    with closing(open_store(ledger)) as store:
        # The head first, since a run that is being driven grows while it is read.
        receipt = receipt_at(store, run, *shared_head(store, run))
    data, sha256 = dump_receipt(receipt)
    files.write(path, data)
    ending = receipt.model_dump(include={"status", "stop_reason", "interrupted"})
    return Written(run=run, **ending, sha256=sha256)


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
    if ledger is None:
        return _verified(opened, Path(path), Path(sources), items, None)
    with closing(open_store(ledger)) as store:
        compared = _against_ledger(opened.receipt, store)
        return _verified(opened, Path(path), Path(sources), items, compared)


def _verified(
    opened: ReceiptFile,
    path: Path,
    sources: Path,
    items: Iterable[Item] | None,
    ledger: _Compared | None,
) -> Verification:
    receipt, compared = opened.receipt, ledger or _Compared([])
    if compared.table_sha256:  # A receipt of format 1 lacks it, and its ledger has it.
        receipt = receipt.model_copy(update={"table_sha256": compared.table_sha256})
    inspection = SourceCheck(receipt, sources, items, compared.copy_of)
    audit = AuditCheck(receipt, receipt.audit) if receipt.audit else None
    faults = [
        *(fault("integrity", name, "It was edited in the receipt.") for name in opened.edited),
        *contradictions(receipt, audit),
        *inspection.faults(path),
        *compared.faults,
    ]
    return Verification(
        run=receipt.run,
        holds=not faults,
        signed_off=not faults and receipt.status == "complete",
        status=receipt.status,
        stop_reason=receipt.stop_reason,
        interrupted=receipt.interrupted,
        **receipt.coverage.model_dump(exclude={"open_tasks"}),
        not_compared=inspection.not_compared,
        quotes_not_found_in=inspection.quotes_not_found_in,
        unread=unread_parts(receipt),
        by_passage=[item.id for item in receipt.items if item.by_passage],
        criteria=receipt.criteria,
        unresolved=receipt.unresolved,
        reused_from=sorted({one.reused_from for one in receipt.artifacts if one.reused_from}),
        marks=len(receipt.marks),
        audit=audit.found if audit else None,
        sha256=opened.sha256,
        checked=_checked(receipt, inspection, ledger),
        faults=faults,
    )


def _checked(receipt: Receipt, inspection: SourceCheck, ledger: _Compared | None) -> Checked:
    has_files = any(item.source is None or item.source.kind == "file" for item in receipt.items)
    supports = [cell.support for item in receipt.items for cell in item.cells.values()]
    quotes = inspection.quotes.counts
    return Checked(
        sources=inspection.sources,
        sources_not_given=len(inspection.not_compared),
        sources_unreadable=inspection.unopened,
        sources_recorded=sum(text.kind in ("call", "input") for text in receipt.texts),
        converted_differently=inspection.converted_differently,
        quotes=quotes["source"],
        quotes_in_receipt=quotes["receipt"],
        quotes_in_ledger=quotes["ledger"],
        quotes_withheld=quotes["withheld"],
        quotes_of_images=quotes["image"],
        quotes_not_found=quotes["converted"],
        cells=supports.count("copied"),
        cells_not_checked=sum(support not in ("copied", None) for support in supports),
        new_files=receipt.searched is not None or not has_files,
        ledger=ledger is not None,
        events_since=ledger.events_since if ledger else 0,
    )


def _against_ledger(receipt: Receipt, store: Store) -> _Compared:
    run, head = receipt.run, receipt.ledger
    if run not in store.runs():
        return _Compared([fault("ledger", run, "The ledger has no such run.")])
    length, _ = store.head(run)
    if head.events > length or store.hash_at(run, head.events) != head.sha256:
        return _Compared([fault("ledger", run, "The ledger's hash chain is not the receipt's.")])
    state, whole = _issue(store, run, head)
    issued = whole if receipt.signoff_receipt == 1 else for_sharing(whole, state)
    lacking = set() if receipt.table_sha256 else {"table_sha256"}
    lacking |= {"interrupted"} if receipt.signoff_receipt == 1 else set()
    true = issued.model_dump(mode="json", exclude={"signoff_receipt", *lacking})
    said = receipt.model_dump(mode="json")
    differing = (name for name in true if canonical(true[name]) != canonical(said[name]))
    faults = [fault("ledger", name, "The ledger says otherwise.") for name in differing]
    texts, values = {one.id: one for one in whole.texts}, BlobCache(store)

    def copy_of(name: str) -> Item | None:
        if stored := state.started.items.get(name):
            with left_masked():
                return values.item(name, stored)
        return texts[name].as_item() if name in texts else None

    return _Compared(faults, copy_of, length - head.events, whole.table_sha256)


def receipt_at(store: Store, run: str, events: int, sha256: str) -> Receipt:
    """The receipt that may be shared, for the run as it stood at this head of its chain."""
    state, whole = _issue(store, run, Head(events=events, sha256=sha256))
    return for_sharing(whole, state)


def _issue(store: Store, run: str, head: Head) -> tuple[State, Receipt]:
    """The run at this head, and its receipt with the private texts."""
    with left_masked():
        state = fold(store.scan(run, until=head.events))
        return state, issue(run, state, BlobCache(store), head)
