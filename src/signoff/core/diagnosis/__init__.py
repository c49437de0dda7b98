"""Why a run fell short, and what to change: read from its events, with no model.

Each module looks for one family of signs. A sign always names the events that show it.
"""

from collections.abc import Sequence
from shlex import quote

from signoff.core import closure
from signoff.core.diagnosis import conduct, endings, rejections, supervision, verification
from signoff.core.diagnosis.findings import Explanation, Finding, counted, grouped
from signoff.core.diagnosis.trail import Trail
from signoff.core.events import Entry
from signoff.core.tasks import ROOT
from signoff.core.values import Values

__all__ = ["Explanation", "Finding", "explain"]


def explain(run: str, entries: Sequence[Entry], values: Values, *, driven: bool) -> Explanation:
    trail = Trail(entries, values)
    signs = [
        sign
        for family in (rejections, supervision, conduct, verification)
        for sign in family.signs(trail)
    ]
    findings = grouped(quote(run), endings.with_the_stop(trail, signs, driven=driven))
    stopped = trail.state.stopped
    return Explanation(
        run=run,
        status=trail.status,
        stop_reason=stopped.stop_reason if stopped else None,
        summary=_summary(trail, findings),
        next=_next(quote(run), trail),
        findings=findings,
    )


def _summary(trail: Trail, findings: list[Finding]) -> str:
    state = trail.state
    spoken = closure.speakers(state, ROOT)
    waived = {item for item in state.scope if closure.waiver(state, item, spoken.get(item))}
    accepted = sum(task.accepted and item not in waived for item, task in spoken.items())
    said = [{"complete": "It was signed off.", "running": "It is not finished."}.get(trail.status)]
    if state.scope:
        let_go = f", {len(waived):,} waived" * bool(waived)
        said.append(f"{accepted:,} of {counted(len(state.scope), 'item')} accepted{let_go}.")
    if not findings:
        said.append(f"The ledger shows nothing wrong{' so far' * (trail.status == 'running')}.")
    return " ".join(filter(None, said)) or "It was not signed off."


def _next(run: str, trail: Trail) -> str | None:
    """What a resume cannot mend is the same whatever the cause, so it is said once."""
    state = trail.state
    if not (state.stopped and endings.is_for_want_of_work(state.stopped.reason)):
        return None
    lost = [name for name in state.started.unreadable if name not in state.waivers]
    lost += [gap.name for gap in closure.inherited_gaps(state)]
    for task in state.tasks.values():
        if task.ended and task.opened.purpose == "work" and trail.is_owed(task):
            items = [item for item in task.opened.items if item not in state.waivers]
            lost += [] if task.opened.team else items or [task.id]
    if not lost:
        return None
    reuse = f" with `--reuse {run}`" if closure.accepted_work(state, ROOT) else ""
    return (
        f"A resume does not redo what has failed: make the change, and run again{reuse}. "
        f"To do without it: `signoff waive {run} {quote(lost[0])} REASON`"
        f"{' and so on' * (len(set(lost)) > 1)}, then `signoff resume {run}`."
    )
