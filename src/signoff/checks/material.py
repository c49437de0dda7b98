"""What a judge is shown of the work behind a result. Whatever does not fit, it is told of."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from signoff.core import closure, result
from signoff.core.contract import Artifact, Evidence, as_text
from signoff.core.errors import clip, listed
from signoff.core.records import Task
from signoff.core.tasks import ROOT, attempt_id
from signoff.runtime.frame import Frame

PAGES = 4
"""How much a judge is shown, in its profile's pages."""
LEAST_SHARE = 400
STEPS_BACK = 5
LONGEST_TASK = 1500
"""Characters. A longer task holds its inputs, which the judge is shown as work of their own."""


def fit(texts: Sequence[str], room: int) -> list[str]:
    """The texts in about `room` characters. The longest are cut first, and each cut is stated."""
    shown = _that_fit(texts, room)
    share, left = room, room
    for done, size in enumerate(sorted(map(len, shown))):
        if size > (share := left // (len(shown) - done)):
            break
        left -= size
    return [*(_cut(text, share) for text in shown), *_more(len(texts) - len(shown))]


def _that_fit(texts: Iterable[str], room: int) -> list[str]:
    """The first few, if each may be cut to LEAST_SHARE. The others are never built."""
    taken: list[str] = []
    for text in texts:
        if (room := room - min(len(text), LEAST_SHARE)) < 0 and taken:
            break
        taken.append(text)
    return taken


def _more(count: int) -> list[str]:
    return [f"[{count:,} more are not shown to you.]"] if count else []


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
    if not _has_cleared_a_label(frame, task):
        yield from calls(frame, task, (one.source for one in evidence))


def _has_cleared_a_label(frame: Frame, task: Task) -> bool:
    """Its checks cleared only its report. A judge could repeat what is in its calls."""
    attempt = frame.state.steps.get(task.frame)
    return bool(attempt and attempt.finished and {*attempt.finished.labels} - task.labels)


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


def work(frame: Frame, done: Sequence[Task], answer: object, named: Collection[str]) -> list[str]:
    """Each task with its result and its grounds. If not all fit, each step's first task does."""
    space, tasks = room(frame), _nearest(frame, done, answer, named)
    if len(texts := _that_fit(_described(frame, tasks, answer), space)) < len(tasks):
        firsts = {(one.opened.worker, one.opened.instruction): one.id for one in reversed(tasks)}
        leading = set(firsts.values())
        ordered = sorted(tasks, key=lambda one: one.id not in leading)
        texts = _that_fit(_described(frame, ordered, answer), space)
    return [*fit(texts, space), *_more(len(done) - len(texts))]


def _nearest(
    frame: Frame, tasks: Sequence[Task], answer: object, named: Collection[str]
) -> Sequence[Task]:
    """If the answer is one task's result, the far end of a long chain says little about it."""
    if not (tasks and tasks[-1].report and frame.journal.report(tasks[-1].report).result == answer):
        return tasks
    inputs = {task.id: task.opened.inputs for task in tasks}
    near = inputs.keys() - {name for some in inputs.values() for name in some}
    for _ in range(STEPS_BACK):
        near |= {name for one in near for name in inputs.get(one, ())}
    return [task for task in tasks if task.id in near or task.id in named]


def _described(frame: Frame, tasks: Iterable[Task], answer: object) -> Iterator[str]:
    before = None
    for task in tasks:
        one, opened = result.artifact(task.reference(task.id), frame.journal), task.opened
        about = f", on {listed(opened.items)}" if opened.items else ""
        lines = [f"[{task.id}] by {opened.worker}{about}"]
        if before != (before := (opened.worker, opened.instruction)) and opened.instruction:
            lines.append(f"Task: {_cut(opened.instruction, LONGEST_TASK)}")
        lines.append("Its result is the answer." if one.result == answer else f"Result: {one.text}")
        yield "\n".join([*lines, *grounds(frame, task, one.evidence)])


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
        elif other.opened.worker != task.opened.worker:
            found.append(f"Failed, and went to {other.opened.worker}: {what}.")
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
