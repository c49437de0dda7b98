"""What a judge is shown of the work behind a result. Whatever does not fit, it is told of."""

from collections.abc import Iterable, Iterator, Sequence

from signoff.core import closure, result
from signoff.core.contract import Artifact, Evidence, as_text
from signoff.core.errors import clip, listed
from signoff.core.records import Task
from signoff.core.tasks import ROOT, attempt_id
from signoff.runtime.frame import Frame

PAGES = 4
"""How much a judge is shown, in its profile's pages."""
LEAST_SHARE = 400


def fit(texts: Sequence[str], room: int) -> list[str]:
    """The texts in about `room` characters. The longest are cut first, and each cut is stated."""
    shown = [*texts]
    if sum(map(len, shown)) > room:
        del shown[max(1, room // LEAST_SHARE) :]
    share, left = room, room
    for done, size in enumerate(sorted(map(len, shown))):
        if size > (share := left // (len(shown) - done)):
            break
        left -= size
    shown = [_cut(text, share) for text in shown]
    if more := len(texts) - len(shown):
        shown.append(f"[{more:,} more are not shown to you.]")
    return shown


def _cut(text: str, most: int) -> str:
    if len(text) <= most:
        return text
    return f"{text[:most]} [{len(text) - most:,} more characters are not shown to you.]"


def room(frame: Frame) -> int:
    return PAGES * frame.bound_team.judge.profile.page_size


def result_of(work: Artifact) -> str:
    about = f" on {listed(work.items, 30)}" if work.items else ""
    return f"[{work.id}]{about}: {work.text}"


def grounds(frame: Frame, task: Task, evidence: Sequence[Evidence]) -> Iterator[str]:
    """A result's quotes, then the calls behind them: a number is only as good as its code."""
    yield from dict.fromkeys(f"Quote from {one.source}: {one.quote}" for one in evidence)
    yield from calls(frame, task, (one.source for one in evidence))


def calls(frame: Frame, task: Task, cited: Iterable[str]) -> Iterator[str]:
    """The cited calls, and those with effects, such as the one that wrote a script."""
    state = frame.state
    attempts = (attempt_id(task.id, number) for number in range(1, task.attempts + 1))
    own = (step.started for attempt in attempts for step in state.calls.get(attempt, ()))
    acting = [started.step for started in own if started.effects != "none"]
    for name in dict.fromkeys([*cited, *reversed(acting)]):
        if (step := state.steps.get(name)) and step.started.kind == "tool" and step.started.request:
            arguments = as_text(frame.journal.load(step.started.request))
            yield f"Call {name}: {step.started.name}({arguments})"


def work(frame: Frame, tasks: Sequence[Task], answer: object) -> list[str]:
    """Each task with its result and its grounds. What several share is said once."""
    texts, before = [], None
    for task in tasks[: (space := room(frame)) // LEAST_SHARE * 10]:
        one, opened = result.artifact(task.reference(task.id), frame.journal), task.opened
        about = f", on {listed(opened.items)}" if opened.items else ""
        lines = [f"[{task.id}] by {opened.worker}{about}"]
        if before != (before := (opened.worker, opened.instruction)) and opened.instruction:
            lines.append(f"Task: {opened.instruction}")
        lines.append("Its result is the answer." if one.result == answer else f"Result: {one.text}")
        texts.append("\n".join([*lines, *grounds(frame, task, one.evidence)]))
    return fit([*texts, *[""] * (len(tasks) - len(texts))], space)


def setbacks(frame: Frame) -> list[str]:
    """Work that failed and was not done as it was first asked, or that a person waived."""
    state, found = frame.state, list[str]()
    for task in state.children.get(frame.id, ()):
        asked, other = task.opened.instruction, task.replaced_by
        if task.accepted or task.opened.purpose != "work":
            continue
        what = f"{task.opened.worker}'s task {clip(asked or listed(task.opened.items), 400)!r}"
        if closure.is_waived(state, task):
            found.append(f"The user waived {what}, so it need not be done.")
        elif other is None:
            found.append(f"Not done: {what}, because: {clip(task.reason)}")
        elif other.opened.instruction != asked:
            found.append(f"Failed, and [{other.id}] took its place with another task: {what}.")
    return fit([*dict.fromkeys(found)], room(frame) // 4)


def from_people(frame: Frame) -> list[str]:
    """What they have said since the goal, which may change what it asks for."""
    said = [f"Note from the user: {note}" for note in frame.state.notes]
    for one in frame.state.questions.values():
        is_ours = frame.task in (ROOT, *(task.id for task in frame.state.lineage(one.asked.task)))
        if not (is_ours and one.answer and one.asked.kind in ("clarification", "approval")):
            continue
        if one.arguments is not None:
            said.append(f"Asked: {one.asked.text} The user made it: {as_text(one.arguments)}")
        elif one.asked.kind == "clarification" or one.answer == "deny":
            said.append(f"Asked: {one.asked.text} The user said: {one.answer} {one.reason}")
    return fit(said, room(frame) // 4)
