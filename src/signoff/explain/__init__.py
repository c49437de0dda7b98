"""Why a run fell short, and what to change. It reads the run's events, and calls no model.

`stops`, `rejections`, `patterns` and `verification` each look for one family of problems. Each
occurrence names the events that show it, and `findings` groups those of one problem.
"""

from shlex import quote

from signoff.core import closure, result
from signoff.core.errors import counted
from signoff.core.events import StepFinished
from signoff.core.tasks import ROOT
from signoff.explain import patterns, rejections, stops, verification
from signoff.explain.findings import Explanation, Finding, grouped
from signoff.explain.history import History
from signoff.store.base import Store
from signoff.store.journal import BlobCache

__all__ = ["Explanation", "Finding", "explain"]


def explain(
    store: Store, run: str, at: int | None = None, *, driven: bool, on_page: bool = False
) -> Explanation:
    """With `on_page`, each fix names the dashboard's buttons rather than commands."""
    entries, contents = store.read(run, until=at), BlobCache(store)
    # Every report and tool result is looked at, so they are read in batches.
    contents.fetch(one.event.value for one in entries if isinstance(one.event, StepFinished))
    history, argument = History(entries, contents), store.argument(run)
    found = [
        *rejections.find(history),
        *patterns.of_supervisors(history),
        *patterns.of_workers(history),
        *verification.find(history),
    ]
    findings = grouped(
        argument, stops.with_the_stop(history, found, driven=driven), on_page=on_page
    )
    return Explanation(
        run=run,
        status=history.status,
        stop_reason=result.stop_reason(history.state),
        interrupted=result.is_interrupted(history.state),
        summary=_summary(history, findings),
        next=_next(argument, history, on_page),
        findings=findings,
    )


def _summary(history: History, findings: list[Finding]) -> str:
    state = history.state
    spoken = closure.deciding_tasks(state, ROOT)
    waived = {item for item in state.scope if closure.waiver(state, item, spoken.get(item))}
    left = waived | closure.partly_read(state)
    accepted = sum(task.accepted and item not in left for item, task in spoken.items())
    said = [
        {"complete": "It was signed off.", "running": "It is not finished."}.get(history.status)
    ]
    if state.scope:
        and_waived = f", {len(waived):,} waived" * bool(waived)
        said.append(f"{accepted:,} of {counted(len(state.scope), 'item')} accepted{and_waived}.")
    if not findings:
        said.append(f"The ledger shows nothing wrong{' so far' * (history.status == 'running')}.")
    return " ".join(filter(None, said)) or "It was not signed off."


def _next(run: str, history: History, on_page: bool) -> str | None:
    """How to go on after work has failed. It is the same whatever the cause."""
    state = history.state
    if not stops.lacks_work(state):
        return None
    lost = [name for name in state.started.unreadable if name not in state.waivers]
    lost += [gap.name for gap in (*closure.unread_gaps(state), *closure.inherited_gaps(state))]
    for task in state.tasks.values():
        if task.ended and task.opened.purpose == "work" and history.is_owed(task):
            items = [item for item in task.opened.items if item not in state.waivers]
            lost += [] if task.opened.team else items or [task.id]
    if not lost:
        return None
    if on_page:
        return (
            "A resume does not redo what has failed: make the change, and start a new run. "
            "To skip it, waive it and press Resume."
        )
    reuse = f" with `--reuse {run}`" if closure.accepted_work(state, ROOT) else ""
    return (
        f"A resume does not redo what has failed: make the change, and run again{reuse}. "
        f"To skip it: `signoff waive {run} {quote(lost[0])} REASON`"
        f"{' and so on' * (len(set(lost)) > 1)}, then `signoff resume {run}`."
    )
