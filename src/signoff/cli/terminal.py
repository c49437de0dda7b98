"""Prints text, tables and results. Control codes from users and models never reach the terminal."""

import logging
import shlex
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any, TextIO

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from signoff.cli import process
from signoff.core.budget import Spend
from signoff.core.cells import Cell
from signoff.core.contract import as_text
from signoff.core.details import abridged
from signoff.core.encoding import printable
from signoff.core.errors import clip, counted, listed
from signoff.core.result import OpenQuestion, Result
from signoff.core.rows import ItemResult
from signoff.core.tasks import ROOT, owner
from signoff.outputs import summary, table
from signoff.store import DEFAULT_LEDGER, shown

_UNWRAPPED = 10_000

MOST_CELLS = 600
MOST_CITATIONS = 50
MOST_CRITERIA = 50

COLOURS = {"complete": "green", "partial": "yellow", "blocked": "cyan", "failed": "red"}


def plain(text: str, style: str = "") -> Text:
    return Text(summary.printable(text), style)


@cache
def out() -> Console:
    """The real stdout. From the first call on, whatever else prints there goes to stderr."""
    return _console(process.take_stdout())


@cache
def err() -> Console:
    return _console(sys.stderr)


def _console(file: TextIO) -> Console:
    width = None if file.isatty() else _UNWRAPPED
    return Console(file=file, width=width, markup=False, highlight=False, emoji=False)


def say(text: str, style: str = "") -> None:
    err().print(plain(text, style), soft_wrap=True)


def show(text: str = "", style: str = "") -> None:
    # Indented lines are commands, which must stay whole to be copied.
    out().print(plain(text, style), soft_wrap=text.startswith(" ") or not out().is_terminal)


def take_over(level: int = logging.WARNING) -> None:
    """Reserve stdout for our own output, and print signoff's log messages to stderr."""
    out()
    log = logging.getLogger("signoff")
    log.addHandler(_SAY)
    log.setLevel(level)


class _Say(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warns = record.levelno >= logging.WARNING
        say(f"{'warning: ' * warns}{record.getMessage()}", "yellow" * warns)


_SAY = _Say()


def show_json(value: Any, indent: int | None = None) -> None:
    show_printable(printable(value, indent))


def show_printable(data: bytes) -> None:
    print(data.decode(), file=out().file, flush=True)


def command(ledger: object, *words: str) -> str:
    """A command for the user to type, with `--ledger` if they are not using the default."""
    where = [] if ledger == DEFAULT_LEDGER else ["--ledger", shown(str(ledger))]
    return shlex.join(["signoff", *words, *where])


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in headings:
        grid.add_column(heading, overflow="fold")
    for row in rows:
        grid.add_row(*map(plain, row))
    out().print(grid)
    show()


def print_result(result: Result, ledger: object) -> None:
    result = abridged(result)
    result = result.model_copy(update={"items": _that_fit(result.items)})
    if result.items:
        _print_items(result.items, result.coverage.total)
    if result.answer is not None and not _repeats_its_item(result):
        if result.items and result.status != "complete":
            show(f"{summary.answer_heading(result)}:", "bold")
        show(f"{as_text(result.answer)}\n")
    _print_citations(summary.citations(result))
    _print_criteria(summary.criteria(result))
    for text in summary.unresolved(result):
        show(f"Unresolved: {text}")
    show(f"Run {result.run}: {result.ending}", f"bold {COLOURS.get(result.status, '')}")
    if result.reason:
        show(result.reason)
    _print_coverage(result)
    if result.checked_by:
        show(f"Checked by: {', '.join(result.checked_by)}")
    if result.patch and result.patch.files:
        show(f"Patch: {result.patch.size}")
    if result.workspace:
        show(f"Files: {result.workspace}")
    show(f"Spent: {spend(result.spent)}")
    _print_audit(result, ledger)
    _print_questions(result, ledger)
    _print_unread(result, ledger)
    _print_how_to_waive(result, ledger)


def _print_coverage(result: Result) -> None:
    if result.items:
        show(f"Coverage: {_coverage(result)}")
    for line in summary.covers(result):
        show(f"Earlier run: {line}")
    if result.coverage.left_out:
        show(summary.left_out_line(result.coverage.left_out), "yellow")


def _print_audit(result: Result, ledger: object) -> None:
    if result.audit:
        show(f"Audit: {result.audit.summary}")
    if _waits_for_audit(result):
        show(f"\nNext: {command(ledger, 'audit', result.run)}")


def _waits_for_audit(result: Result) -> bool:
    """It is blocked, though its root check has passed and it has no question."""
    return result.status == "blocked" and bool(result.checked_by) and not result.questions


def _print_unread(result: Result, ledger: object) -> None:
    """An item that passed its checks is missing only if a part of it was not read."""
    is_held_up = any(item.status == "missing" and item.checked_by for item in result.items)
    if is_held_up and result.stop_reason != "canceled":
        show("\nTo sign off without the unread parts, waive them and resume:")
        show(f"  {command(ledger, 'waive', result.run, '--unread', 'REASON')}")


def _print_how_to_waive(result: Result, ledger: object) -> None:
    unmet = [one.id for one in result.criteria if one.status == "open"]
    if unmet and result.stop_reason in ("attempts_exhausted", "root_check_failed", "stalled"):
        team = owner(unmet[0])  # an inner team that fell short does not go on
        what, subject = ("it", unmet[0]) if team == ROOT else ("its team", team)
        show(f"\nTo sign off without a criterion, waive {what} and resume:")
        show(f"  {command(ledger, 'waive', result.run, subject, 'REASON')}")


def _print_criteria(lines: list[str]) -> None:
    for line in lines[:MOST_CRITERIA]:
        show(f"Criterion {clip(line, 800)}")
    if more := len(lines[MOST_CRITERIA:]):
        show(f"--json has {more:,} more criteria.")


def _print_citations(lines: list[str]) -> None:
    for line in lines[:MOST_CITATIONS]:
        show(clip(line, 400))
    if more := len(lines[MOST_CITATIONS:]):
        show(f"--json has {more:,} more quotes.")
    if lines:
        show()


def _repeats_its_item(result: Result) -> bool:
    """Is the answer the first item's result, which the table shows in full?"""
    texts = (clip(one.text, 300) for one in result.items[:1] if one.checked_by)
    return as_text(result.answer) in texts


def _print_items(items: Sequence[ItemResult], total: int) -> None:
    """A result with fields has a line for each cell, under its item."""
    rows = table.Table(items).rows
    is_whole = all(item.status == "accepted" for item in items)
    headings = ["item", "answer", "support", "quote" if is_whole else "quote, or reason"]
    print_table(headings, (line for row in rows for line in _lines(row)))
    if len(items) < total:
        show(f"These are {len(items)} of {total:,} items, missing ones first. --json has all.")


def _that_fit(items: list[ItemResult]) -> list[ItemResult]:
    most = max(1, MOST_CELLS // max([1, *(len(item.cells) for item in items)]))
    if len(items) <= most:
        return items
    return sorted(items, key=lambda item: item.status == "accepted")[:most]


def _lines(row: table.Row) -> Iterator[Sequence[str]]:
    item, caveats = row.item, [f"Caveat: {clip(one, 400)}" for one in row.caveats]
    if row.is_accepted and row.whole:
        said, support, about = _cell(row, row.whole)
        said = item.text if item.nothing_found else said
        yield item.id, said, support, _join(about, item.reason, *caveats)
        return
    status = "" if row.is_accepted else item.status.upper()
    status += f", so far: {clip(item.text, 300)}" if row.is_unchecked else ""
    reason = "" if row.cells_give_reason else clip(item.reason or "", 400)
    yield item.id, status, "", _join(reason, *caveats)
    yield from ((f"  {name}", *_cell(row, cell)) for name, cell in row.named_cells())


def _cell(row: table.Row, cell: Cell) -> tuple[str, str, str]:
    """Its value, its support, and its quotes and note."""
    quotes = (": ".join(filter(None, [row.place(one), one.quote])) for one in cell.evidence)
    quoted, note = clip(" … ".join(quotes), 300), clip(cell.note or "", 400)
    if cell.status == "open":
        return table.OPEN, "", _join(note, clip(table.proposal(cell), 300), quoted)
    value = clip(table.readable(cell.value, cell), 300) or "(empty)"
    return value, cell.support or "", _join(quoted, note)


def _join(*lines: str | None) -> str:
    return "\n".join(filter(None, lines))


def _coverage(result: Result) -> str:
    coverage = result.coverage
    parts = [f"{coverage.accepted:,} of {coverage.total:,} accepted"]
    if coverage.parts > coverage.accepted:
        parts[0] += f", read in {coverage.parts:,} parts"
    for word, names in (("waived", coverage.waived), ("missing", coverage.missing)):
        parts += [f"{word}: {listed(names)}"] if names else []
    return "; ".join(parts)


def spend(spent: Spend) -> str:
    parts = [f"{spent.tokens:,} tokens{' (estimated)' * spent.estimated}"]
    parts += [f"${spent.usd:,.4f}"] if spent.usd else []
    counts = {"model call": spent.model_calls, "tool call": spent.tool_calls}
    parts += [counted(count, name) for name, count in counts.items() if count]
    parts += [f"{spent.dispatches:,} dispatch{'es' * (spent.dispatches > 1)}"] * bool(
        spent.dispatches
    )
    if spent.remote_tasks:
        unknown = spent.remote_tasks - spent.self_reported
        parts += [f"remote tasks: {spent.self_reported} self-reported, {unknown} of unknown cost"]
    return ", ".join([*parts, f"{spent.seconds:,.1f} s"] if spent.seconds else parts)


def other_answers(question: OpenQuestion) -> str:
    """How to say more than one of its choices."""
    if "deny" not in question.choices:
        return ""
    change = """ To change an argument: 'approve {"NAME": VALUE}'.""" * bool(question.arguments)
    return f"To say why not: 'deny: REASON'.{change}"


def _print_questions(result: Result, ledger: object) -> None:
    for question in result.questions:
        first, *others = question.choices or ["YOUR ANSWER"]
        show(f"\n{question.id} ({question.kind}): {question.text}", "bold")
        choices = f"    # or {', or '.join(others)}" if others else ""
        show(f"  {command(ledger, 'answer', result.run, question.id, first)}{choices}")
        if more := other_answers(question):
            show(f"  {more}", "dim")
    if result.status == "blocked" and not _waits_for_audit(result):
        show(f"\nThen: {command(ledger, 'resume', result.run)}")
