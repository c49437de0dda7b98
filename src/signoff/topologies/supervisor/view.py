"""What the supervisor sees: a view of the work whose size does not grow with the work."""

from collections.abc import Iterable, Iterator, Sequence

from signoff.core.errors import clip, listed
from signoff.runtime.context import News
from signoff.topologies.prompts import roster
from signoff.topologies.supervisor.agenda import Agenda, Entry
from signoff.topologies.supervisor.forms import Facts, Step

MOST_OPEN = 10
MOST_DONE = 5
SUMMARY = 300

NEXT_MOVE = {
    "partial": "Name its id again to have it continued.",
    "failed": "Name its id again, with another task or another worker.",
}
OFF_THE_JOB = "Its worker is off the job. Name its id again, with another worker."


def view(agenda: Agenda, facts: Facts, news: News, recent: Sequence[str]) -> str:
    """`recent` holds the ids of finished steps, oldest first. What changes least comes first."""
    open_ = sorted(agenda.open(), key=lambda entry: not agenda.shortfalls(entry))
    entries = (agenda.entries[name] for name in recent if name in agenda.entries)
    done = [entry for entry in entries if agenda.is_done(entry)]
    lines = [roster(agenda.workers), *_facts(facts), *_items(agenda)]
    if agenda.entries:
        lines.append(f"Steps: {len(done)} accepted, {len(open_)} open.")
    for entry in [*done[-MOST_DONE:], *open_[:MOST_OPEN]]:
        lines += _entry(agenda, entry)
    lines += [f"Note from the user: {clip(note, 1000)}" for note in news.notes[-MOST_DONE:]]
    if news.budget_left:
        lines.append("Budget left: " + ", ".join(f"{v:g} {k}" for k, v in news.budget_left.items()))
    return "\n".join(lines)


def in_full(agenda: Agenda, names: Iterable[str]) -> Iterator[str]:
    for name in names:
        for lot, outcome in agenda.entries[name].outcomes.items():
            if outcome.artifact:
                about = f" on {listed(lot)}" if lot else ""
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


def _items(agenda: Agenda) -> Iterator[str]:
    if agenda.items:
        left = agenda.uncovered()
        yield f"Items: {len(agenda.items)}. Not yet accepted: {listed(left, 20) or 'none'}."


def _facts(facts: Facts) -> Iterator[str]:
    for kind, known in facts:
        if known:
            yield f"Facts ({kind}): {clip('; '.join(known), 2 * SUMMARY)}"


def _entry(agenda: Agenda, entry: Entry) -> Iterator[str]:
    step, short = entry.step, list(agenda.shortfalls(entry).values())
    needs = f", needs {listed(step.needs)}" if step.needs else ""
    head = f"- {step.id} ({step.worker}{needs}): {clip(step.task, SUMMARY // 2)}"
    if entry.running:
        yield f"{head} RUNNING, or blocked until a person answers. Leave it be."
    elif short:
        share = f" for {len(short)} of {len(entry.lots)} items" if len(entry.lots) > 1 else ""
        status, why = short[0].status, clip(short[0].reason, SUMMARY)
        move = NEXT_MOVE[status] if step.worker in agenda.workers else OFF_THE_JOB
        yield f"{head} {status.upper()}{share}: {why} {move}"
    elif entry.todo and step.worker not in agenda.workers:
        yield f"{head} STUCK. {OFF_THE_JOB}"
    elif entry.todo:
        yield f"{head} {'HELD until you release it' if entry.held else 'WAITING'}."
    else:
        shown = [o.artifact.text for o in list(entry.outcomes.values())[:3] if o.artifact]
        count = f" for {len(entry.lots)} items" if len(entry.lots) > 1 else ""
        yield f"{head} ACCEPTED{count}: {clip(' | '.join(shown) or 'waived', SUMMARY)}"
    if findings := [found for o in entry.outcomes.values() for found in o.report.unresolved]:
        yield f"  It raises: {clip('; '.join(findings), SUMMARY)}"
