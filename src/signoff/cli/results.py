"""Printing a result."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.table import Table

from signoff.cli.terminal import command, out, plain, show
from signoff.core.budget import Spend
from signoff.core.contract import as_text
from signoff.core.errors import clip, listed
from signoff.core.events import ANSWERS
from signoff.core.items import ItemResult
from signoff.core.overview import abridged
from signoff.core.result import Result
from signoff.outputs.summary import left_out_line

COLOURS = {"complete": "green", "partial": "yellow", "blocked": "cyan", "failed": "red"}


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*map(plain, row))
    out().print(table)
    show()


def print_result(result: Result, ledger: object) -> None:
    result = abridged(result)
    if result.items:
        _print_items(result.items, result.coverage.total)
    if result.answer not in [None, *(_row(one)[1] for one in result.items[:1])]:
        show(f"{as_text(result.answer)}\n")
    for text in result.unresolved:
        show(f"Unresolved: {text}")
    ending = f"{result.status} ({result.stop_reason})" if result.stop_reason else result.status
    show(f"Run {result.run}: {ending}", f"bold {COLOURS.get(result.status, '')}")
    if result.reason:
        show(result.reason)
    if result.items:
        show(f"Coverage: {_coverage(result)}")
    if result.coverage.left_out:
        show(left_out_line(result.coverage.left_out), "yellow")
    if result.checked_by:
        show(f"Checked by: {', '.join(result.checked_by)}")
    if result.workspace:
        show(f"Files: {result.workspace}")
    show(f"Spent: {spend(result.spent)}")
    _print_questions(result, ledger)


def _print_items(shown: Sequence[ItemResult], total: int) -> None:
    whole = all(item.status == "accepted" for item in shown)
    print_table(["item", "answer", "quote" if whole else "quote, or reason"], map(_row, shown))
    if len(shown) < total:
        show(f"These are {len(shown)} of {total:,} items, missing ones first. --json has all.")


def _row(item: ItemResult) -> tuple[str, str, str]:
    said = clip(item.text, 300)
    if item.status == "accepted":
        quotes = (f"{e.where}: {e.quote}" if e.where else e.quote for e in item.evidence)
        return item.id, said, clip(" … ".join(quotes) or item.reason or "", 300)
    so_far = "" if item.result is None else f", so far: {said}"
    return item.id, item.status.upper() + so_far, clip(item.reason or "", 400)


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
    parts += [f"{count:,} {name}{'s' * (count > 1)}" for name, count in counts.items() if count]
    parts += [f"{spent.dispatches:,} dispatch{'es' * (spent.dispatches > 1)}"] * bool(
        spent.dispatches
    )
    if spent.remote_tasks:
        unknown = spent.remote_tasks - spent.self_reported
        parts += [f"remote tasks: {spent.self_reported} self-reported, {unknown} of unknown cost"]
    return ", ".join([*parts, f"{spent.seconds:,.1f} s"] if spent.seconds else parts)


def _print_questions(result: Result, ledger: object) -> None:
    for question in result.questions:
        first, *others = ANSWERS.get(question.kind, ["YOUR ANSWER"])
        show(f"\n{question.id} ({question.kind}): {question.text}", "bold")
        choices = f"    # or {', or '.join(others)}" if others else ""
        show(f"  {command(ledger, 'answer', result.run, question.id, first)}{choices}")
    if result.status == "blocked":
        show(f"\nThen: {command(ledger, 'resume', result.run)}")
