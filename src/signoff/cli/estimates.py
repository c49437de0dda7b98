"""`run --dry-run`."""

from collections import Counter

from signoff.cli.results import print_table
from signoff.cli.terminal import show
from signoff.core.overview import MOST_ROWS
from signoff.outputs.summary import left_out_line
from signoff.teams.estimate import DryRun

WORDS = {"unreadable": "unreadable", "to_do": "to do", "reused": "likely reused"}


def print_dry_run(found: DryRun) -> None:
    items, estimate = found.items, found.estimate
    if len(items) > MOST_ROWS:
        items = sorted(items, key=lambda one: list(WORDS).index(one.status))[:MOST_ROWS]
    if items:
        rows = (
            [one.id, f"{one.tokens:,}", ": ".join(filter(None, [WORDS[one.status], one.reason]))]
            for one in items
        )
        print_table(["item", "tokens", "status"], rows)
        counts = Counter(one.status for one in found.items)
        rest = f" These are {len(items)} of them: --json has all." * (items is not found.items)
        show(f"Items: {', '.join(f'{n:,} {WORDS[word]}' for word, n in counts.items())}.{rest}")
    if found.left_out:
        show(left_out_line(found.left_out), "yellow")
    calls = f"{estimate.model_calls:,} model call{'s' * (estimate.model_calls != 1)}"
    cost = f", ${estimate.usd:,.4f}" if estimate.usd else ""
    show(f"Estimate: {calls}, about {estimate.tokens:,} tokens{cost}", "bold")
    show(f"Method: {estimate.method}")
    for what in estimate.not_estimated:
        show(f"Not estimated: {what}")
    show("This was a dry run. Nothing was spent or recorded.")
