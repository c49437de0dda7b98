"""What became of each item of a scope: its row in the result."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any, Literal

from signoff.core import closure
from signoff.core.contract import Checker, Evidence, as_text
from signoff.core.events import Hash
from signoff.core.filed import Filed
from signoff.core.records import Task
from signoff.core.state import State
from signoff.core.values import Values

REPORTS_AT_HAND = 256


# Not frozen, which would take several times as long to make. Each result has rows of its own.
@dataclass(slots=True, kw_only=True)
class ItemResult:
    id: str
    status: Literal["accepted", "waived", "missing"]
    result: Any = None
    nothing_found: bool = False
    evidence: list[Evidence] = field(default_factory=list)
    checked_by: list[Checker] = field(default_factory=list)
    attempts: int = 0
    parts: int = 0
    """How many parts the accepted work read it in: 1 if it read it whole."""
    reason: str | None = None

    @property
    def text(self) -> str:
        return "(nothing found)" if self.nothing_found else as_text(self.result)


def item_results(
    state: State, frame: str, scope: Sequence[str], values: Values
) -> list[ItemResult]:
    speakers = cache(lambda within: closure.speakers(state, within))
    reasons = cache(lambda: {gap.name: gap.reason for gap in closure.gaps(state, frame, scope)})
    # One report may speak for many items. Reports are not changed here, so they can be shared.
    filed, items = lru_cache(REPORTS_AT_HAND)(values.report), state.started.items

    def parts(item: str, task: Task, report: Filed) -> int:
        if task.opened.team and (inner := speakers(task.frame).get(item)):
            return parts(item, inner, filed(inner.report) if inner.report else Filed())
        return report.parts.get(item, 1)

    def evidence(item: str, task: Task, report: Filed) -> list[Evidence]:
        cited = _traced(state, task, item, filed) if task.opened.inputs else report.evidence
        found = [one for one in cited if one.source == item or one.source not in items]
        return list(dict.fromkeys(found)) if len(found) > 1 else found

    def row(item: str, task: Task | None) -> ItemResult:
        attempts = task.attempts if task else 0
        if state.waivers and (reason := closure.waiver(state, item, task)):
            return ItemResult(
                id=item, status="waived", checked_by=["person"], attempts=attempts, reason=reason
            )
        if not (task and task.report and task.state in ("complete", "partial")):
            return ItemResult(id=item, status="missing", attempts=attempts, reason=reasons()[item])
        report, accepted = filed(task.report), task.accepted
        return ItemResult(
            id=item,
            status="accepted" if accepted else "missing",
            result=report.result,
            nothing_found=report.nothing_found,
            evidence=evidence(item, task, report) if accepted else [],
            checked_by=[*task.verdicts[-1].checked_by] if accepted else [],
            attempts=attempts,
            parts=parts(item, task, report) if accepted else 0,
            reason=None if accepted else reasons()[item],
        )

    spoken = speakers(frame)
    return [row(item, spoken.get(item)) for item in scope]


def _traced(
    state: State, task: Task, item: str, filed: Callable[[Hash], Filed]
) -> Iterator[Evidence]:
    """A task's evidence, and that of its inputs about an item, back to the item's own words."""
    seen, trail = {task.id}, [task]
    while trail:
        task = trail.pop()
        assert task.report, "only accepted work is followed"
        yield from (cited := filed(task.report).evidence)
        if any(one.source == item for one in cited):
            return
        for earlier in map(state.tasks.get, task.opened.inputs):
            if earlier and earlier.id not in seen and item in earlier.opened.items:
                seen.add(earlier.id)
                trail.append(earlier)
