"""The commands `receipt` and `verify`."""

import shlex
from collections.abc import Iterator
from contextlib import closing
from typing import Annotated

from typer import Argument, Exit, Option

from signoff.api import receipts
from signoff.api.export import Target
from signoff.cli.options import (
    LEDGER,
    Json,
    LedgerPath,
    Run,
)
from signoff.cli.terminal import show, show_json
from signoff.core.errors import clip, counted, listed
from signoff.core.result import ending
from signoff.outputs.files import rank_of
from signoff.outputs.receipt.verify import Checked, Verification
from signoff.outputs.summary import left_out_line
from signoff.store import open_store, runs

MOST_FAULTS = 200


def receipt(
    run: Run,
    out: Annotated[str, Option(metavar="FILE", help="The JSON file to write.")],
    ledger: LedgerPath = LEDGER,
    as_json: Json = False,
) -> None:
    with closing(open_store(ledger)) as store:
        result = runs.overview_of(store, run).result
    Target(out, ledger).check_rank(rank_of(result))
    made = receipts.write_receipt(run, out, ledger=ledger)
    if as_json:
        show_json(made)
        return
    show(f"Wrote {out}.")
    show(_verdict(made), "bold")
    show(f"SHA-256: {made.sha256}")
    show("The receipt has no digital signature, so store that hash elsewhere. To check it:")
    show(f"  {shlex.join(['signoff', 'verify', out])}")


def verify(
    file: Annotated[str, Argument(metavar="FILE", help="A receipt.")],
    sources: Annotated[
        str, Option(metavar="FOLDER", help="The folder that the items' paths start from.")
    ] = ".",
    ledger: Annotated[
        str | None, Option(metavar="PATH", help="Also compare the receipt with this ledger.")
    ] = None,
    as_json: Json = False,
) -> None:
    found = receipts.verify_receipt(file, sources=sources, ledger=ledger)
    (show_json if as_json else _print)(found)
    raise Exit(0 if found.signed_off else 3 if found.holds else 1)


def _print(found: Verification) -> None:
    (_show_verdict if found.holds else _show_faults)(found)
    for line in _details(found):
        show(_one_line(line))
    show(f"\n{found.cannot_prove}")


def _show_verdict(found: Verification) -> None:
    if found.not_compared:
        sources = counted(len(found.not_compared), "source")
        show(f"No fault was found, but {sources} could NOT be compared.", "bold yellow")
    elif found.checked.quotes_not_found:
        quotes = counted(found.checked.quotes_not_found, "quote")
        show(f"No fault was found, but {quotes} could NOT be checked.", "bold yellow")
    elif found.checked.sources_recorded:
        sources = counted(found.checked.sources_recorded, "source")
        recorded = f"{sources} that a tool or an earlier run gave could NOT be read again"
        show(f"The receipt holds, but {recorded}.", "bold yellow")
    else:
        show("The receipt holds.", "bold green")
    colour = "green" if found.signed_off else "yellow"
    show(_one_line(_verdict(found)), f"bold {colour}")


def _show_faults(found: Verification) -> None:
    show(f"The receipt does NOT hold: {counted(len(found.faults), 'fault')}.", "bold red")
    for fault in found.faults[:MOST_FAULTS]:
        show(f"  {_one_line(f'{fault.check}: {fault.subject}: {fault.problem}')}")
    if len(found.faults) > MOST_FAULTS:
        show(f"These are the first {MOST_FAULTS}. --json has all.")
    if not found.checked.sources and any(fault.missing for fault in found.faults):
        show("If the sources are elsewhere, name their folder with --sources.")
    show(_one_line(f"It says that run {found.run} is {found.status}, and is no proof of that."))


def _verdict(of: receipts.Written | Verification) -> str:
    if of.status == "complete":
        return f"Run {of.run} was signed off."
    ended = ending(of.status, of.stop_reason, interrupted=of.interrupted)
    return f"Run {of.run} was NOT signed off: it is {ended}."


def _coverage(found: Verification) -> Iterator[str]:
    if found.total:
        gaps = {"waived": found.waived, "missing": found.missing}
        rest = "".join(f"; {word}: {listed(names)}" for word, names in gaps.items() if names)
        yield f"Coverage: {found.accepted:,} of {found.total:,} accepted{rest}"
    for one in found.criteria:
        yield f"Criterion {one.id} is {one.status}: {clip(one.text)}"
    if found.audit:
        yield f"Audit: {found.audit.summary}"
    if found.unread:
        parts = (f"{name}, waived: {why}" if why else name for name, why in found.unread.items())
        yield f"Not read: {listed(map(clip, parts))}"
    if found.by_passage:
        yield f"Searched by passage, and not read whole: {listed(found.by_passage)}"
    if found.left_out:
        yield left_out_line(found.left_out)
    if found.unresolved:
        yield f"Unresolved: {listed(map(clip, found.unresolved))}"


def _details(found: Verification) -> Iterator[str]:
    checked = found.checked
    yield from _coverage(found) if found.holds else ()
    if found.reused_from:
        yield f"Some of its work was carried over from run {listed(found.reused_from)}."
    done = ["its seal", counted(checked.sources, "source"), counted(checked.quotes, "quote")]
    done += [counted(checked.cells, "copied value")] if checked.cells else []
    done += [counted(found.marks, "mark")] if found.marks else []
    done += ["the audit's sample and bound"] if found.audit else []
    yield f"Checked: {', '.join([*done, 'coverage', 'waivers', *['the ledger'] * checked.ledger])}"
    if checked.converted_differently:
        documents = counted(checked.converted_differently, "document")
        yield f"Unchanged, but read here as another text than the run had: {documents}"
    if checked.quotes_not_found:
        quotes, names = (
            counted(checked.quotes_not_found, "quote"),
            listed(found.quotes_not_found_in),
        )
        yield (
            f"Not checked: {quotes} that this text lacks, from {names}. The run had another "
            "converter, or OCR that is not set up here. --ledger checks those."
        )
    yield from _other_quotes(checked)
    if checked.cells_not_checked:
        cells = counted(checked.cells_not_checked, "cell")
        yield f"Not checked: the value of {cells} whose support is not `copied`"
    if not checked.new_files:
        yield "Not checked: whether files were added. The receipt does not name the run's folders."
    if found.not_compared:
        yield f"Not compared, since they are not files: {listed(found.not_compared)}"
    if checked.sources_unreadable:
        files = counted(checked.sources_unreadable, "file")
        yield f"Not compared: {files} that the run could not read, and has no hash of"
    if checked.events_since:
        yield f"The run has {counted(checked.events_since, 'event')} newer than the receipt."
    yield f"SHA-256: {found.sha256}"


def _other_quotes(checked: Checked) -> Iterator[str]:
    """Those that were not looked for in the source itself."""
    for count, line in (
        (
            checked.quotes_in_receipt,
            "Checked only against the receipt's own copy of the source: {}",
        ),
        (checked.quotes_in_ledger, "Checked only against the ledger's copy of the source: {}"),
        (checked.quotes_withheld, "Not checked: {} from private sources. --ledger checks those."),
        (checked.quotes_of_images, "Not checked: {} from images"),
    ):
        if count:
            yield line.format(counted(count, "quote"))


def _one_line(text: str) -> str:
    """Remove line breaks, or a name in a receipt could print a fake verdict on its own line."""
    return clip(text, 1000)
