"""What the supervisor's model is shown. Only the answer's prompt grows with the work."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePath

from signoff.core.errors import clip, listed
from signoff.runtime.context import News
from signoff.runtime.planning import PlanningContext
from signoff.topologies.supervisor.forms import Facts, Step
from signoff.topologies.supervisor.plan import PlanState
from signoff.topologies.supervisor.steps import StepState

MOST_OPEN = 10
MOST_DONE = 5
MOST_PREVIEWS = 20
SUMMARY = 300

NEXT_MOVE = {
    "partial": "Name its id again to have it continued.",
    "failed": "To try again, name its id with another task or another worker.",
}
WORKER_REMOVED = "Its worker is off the job. Name its id again, with another worker."


def progress(state: PlanState, facts: Facts, news: News) -> str:
    """What changes least comes first."""
    open_ = sorted(state.open(), key=lambda entry: not state.unfinished(entry))
    lines = [*_criteria(state), *_facts(facts), *_coverage(state)]
    if state.entries:
        lines.append(f"Steps: {state.count_finished()} finished, {len(open_)} open.")
    for entry in [*state.last_finished(MOST_DONE), *open_[:MOST_OPEN]]:
        lines += _entry(state, entry)
    if state.how_to_write:
        lines.append(f'Your "write" so far, which you must repeat to keep: {state.how_to_write}')
    lines += [f"Note from the user: {clip(note, 1000)}" for note in news.notes[-MOST_DONE:]]
    if news.budget_left:
        lines.append("Budget left: " + ", ".join(f"{v:g} {k}" for k, v in news.budget_left.items()))
    return "\n".join(lines)


def items(ctx: PlanningContext) -> Iterator[str]:
    """The first few items, taking each kind of file in turn, and a count of the others."""
    seen: Counter[str] = Counter()

    def turn(item: str) -> int:
        seen[kind := PurePath(item.partition("#")[0]).suffix.lower()] += 1
        return seen[kind]

    chosen = sorted(sorted(ctx.items, key=turn)[:MOST_PREVIEWS], key=ctx.items.index)
    yield from (f"Item {name}: {about}" for name, about in ctx.previews(chosen).items())
    if len(ctx.items) > len(chosen):
        kinds = listed((f"{n:,} {kind or 'other'}" for kind, n in seen.most_common()), 10)
        yield f"{len(ctx.items) - len(chosen):,} items are not shown. In all there are {kinds}."


def for_the_answer(state: PlanState, rejection: str = "") -> str:
    lines = [line for entry in state.entries.values() for line in _results(entry)]
    lines += [f"Your last answer was refused: {rejection}"] if rejection else []
    return "\n".join([*lines, f"How to write it: {state.how_to_write}"])


def _results(entry: StepState) -> Iterator[str]:
    yield f"Task for {entry.step.worker}: {entry.step.task}"
    for batch, outcome in entry.outcomes.items():
        if outcome.artifact:
            about = f" On {listed(batch)}:" if batch else ""
            caveats = "".join(f" Caveat: {one}" for one in outcome.report.unresolved)
            yield f"[{outcome.id}]{about} {outcome.artifact.text}{caveats}"
    if short := {batch: one for batch, one in entry.outcomes.items() if not one.accepted}:
        left = listed((item for batch in short for item in batch), MOST_PREVIEWS)
        why = clip(next(iter(short.values())).reason, 2 * SUMMARY)
        yield f"Not done{f' for {left}' if left else ''}. {why}"
    elif not entry.outcomes:
        yield "Not done."


def in_full(state: PlanState, names: Iterable[str]) -> Iterator[str]:
    for name in names:
        for batch, outcome in state.entries[name].outcomes.items():
            if outcome.artifact:
                about = f" on {listed(batch)}" if batch else ""
                yield f"{name}{about} in full: {outcome.artifact.text}"


def outline(steps: Sequence[Step], criteria: Iterable[str]) -> str:
    """A plan as a person reviews it."""
    return "".join(f"It must meet: {one}\n" for one in criteria) + "\n".join(
        f"{step.id}. {step.worker}: {step.task}"
        + (f" On {listed(step.items)}." if step.items else "")
        + (f" After {', '.join(step.needs)}." if step.needs else "")
        + (f" Done when: {step.criteria}" if step.criteria else "")
        for step in steps
    )


def _criteria(state: PlanState) -> Iterator[str]:
    for name, (subject, text) in state.criteria.items():
        yield f"Criterion {name}: {clip(text, SUMMARY)}" + " WAIVED." * (subject in state.waived)
    if unclaimed := state.unclaimed():
        yield f"No accepted step meets: {', '.join(unclaimed)}."


def _coverage(state: PlanState) -> Iterator[str]:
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
    meets = f", meets {listed(step.meets)}" if step.meets else ""
    head = f"- {step.id} ({step.worker}{needs}{meets}): {clip(step.task, SUMMARY // 2)}"
    if entry.given_up:
        yield f"{head} GIVEN UP: {clip(entry.given_up, SUMMARY)}"
    elif entry.running:
        yield f"{head} RUNNING, or waiting for a person. It gets to finish, whatever you reply."
    elif unfinished:
        share = (
            f" for {len(unfinished)} of {len(entry.batches)} items"
            if len(entry.batches) > 1
            else ""
        )
        status, why = unfinished[0].status, clip(unfinished[0].feedback, 2 * SUMMARY)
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
