"""The progress summary in the supervisor's prompt. Its size does not grow with the work."""

from collections.abc import Iterable, Iterator, Sequence

from signoff.core.errors import clip, listed
from signoff.runtime.context import News
from signoff.topologies.prompts import describe_workers
from signoff.topologies.supervisor.forms import Facts, Step
from signoff.topologies.supervisor.plan import PlanState, StepState

MOST_OPEN = 10
MOST_DONE = 5
SUMMARY = 300

NEXT_MOVE = {
    "partial": "Name its id again to have it continued.",
    "failed": "Name its id again, with another task or another worker.",
}
WORKER_REMOVED = "Its worker is off the job. Name its id again, with another worker."


def view(state: PlanState, facts: Facts, news: News, recent: Sequence[str]) -> str:
    """`recent` holds the ids of finished steps, oldest first. What changes least comes first."""
    open_ = sorted(state.open(), key=lambda entry: not state.unfinished(entry))
    entries = (state.entries[name] for name in recent if name in state.entries)
    done = [entry for entry in entries if state.is_done(entry)]
    lines = [describe_workers(state.workers), *_facts(facts), *_items(state)]
    if state.entries:
        lines.append(f"Steps: {len(done)} accepted, {len(open_)} open.")
    for entry in [*done[-MOST_DONE:], *open_[:MOST_OPEN]]:
        lines += _entry(state, entry)
    lines += [f"Note from the user: {clip(note, 1000)}" for note in news.notes[-MOST_DONE:]]
    if news.budget_left:
        lines.append("Budget left: " + ", ".join(f"{v:g} {k}" for k, v in news.budget_left.items()))
    return "\n".join(lines)


def in_full(state: PlanState, names: Iterable[str]) -> Iterator[str]:
    for name in names:
        for batch, outcome in state.entries[name].outcomes.items():
            if outcome.artifact:
                about = f" on {listed(batch)}" if batch else ""
                yield f"{name}{about} in full: {outcome.artifact.text}"


def outline(steps: Sequence[Step]) -> str:
    """A plan as a person reviews it."""
    return "\n".join(
        f"{step.id}. {step.worker}: {step.task}"
        + (f" On {listed(step.items)}." if step.items else "")
        + (f" After {', '.join(step.needs)}." if step.needs else "")
        + (f" Done when: {step.criteria}" if step.criteria else "")
        for step in steps
    )


def _items(state: PlanState) -> Iterator[str]:
    if state.items:
        left = state.uncovered()
        yield f"Items: {len(state.items)}. Not yet accepted: {listed(left, 20) or 'none'}."


def _facts(facts: Facts) -> Iterator[str]:
    for kind, known in facts:
        if known:
            yield f"Facts ({kind}): {clip('; '.join(known), 2 * SUMMARY)}"


def _entry(state: PlanState, entry: StepState) -> Iterator[str]:
    step, unfinished = entry.step, list(state.unfinished(entry).values())
    needs = f", needs {listed(step.needs)}" if step.needs else ""
    head = f"- {step.id} ({step.worker}{needs}): {clip(step.task, SUMMARY // 2)}"
    if entry.running:
        yield f"{head} RUNNING, or blocked until a person answers. Leave it be."
    elif unfinished:
        share = (
            f" for {len(unfinished)} of {len(entry.batches)} items"
            if len(entry.batches) > 1
            else ""
        )
        status, why = unfinished[0].status, clip(unfinished[0].reason, SUMMARY)
        move = NEXT_MOVE[status] if step.worker in state.workers else WORKER_REMOVED
        yield f"{head} {status.upper()}{share}: {why} {move}"
    elif entry.todo and step.worker not in state.workers:
        yield f"{head} STUCK. {WORKER_REMOVED}"
    elif entry.todo:
        yield f"{head} {'HELD until you release it' if entry.held else 'WAITING'}."
    else:
        shown = [o.artifact.text for o in list(entry.outcomes.values())[:3] if o.artifact]
        count = f" for {len(entry.batches)} items" if len(entry.batches) > 1 else ""
        yield f"{head} ACCEPTED{count}: {clip(' | '.join(shown) or 'waived', SUMMARY)}"
    if findings := [found for o in entry.outcomes.values() for found in o.report.unresolved]:
        yield f"  It raises: {clip('; '.join(findings), SUMMARY)}"
