"""Redoing what was built on a cell that a person has changed.

Nothing tracks who read the cell. The flow is replayed, and a recorded step that is now asked for
with other inputs is done again, where it would otherwise be an error.
"""

from collections.abc import Iterable
from typing import Any

from signoff.config.tools import Tool
from signoff.core import closure, corrections
from signoff.core.chat import Request
from signoff.core.encoding import digest
from signoff.core.events import TaskReplaced
from signoff.core.rows import item_results
from signoff.core.tasks import ROOT, step_id
from signoff.runtime.frame import Frame
from signoff.store.journal import Journal


def apply_marks(journal: Journal, subjects: Iterable[str]) -> None:
    for subject in subjects:
        journal.record(corrections.applied(journal.state, subject, journal, journal.put))


def key_for_prompt(frame: Frame, key: str, request: Request) -> str:
    """A new key, if a correction has changed the prompt that is recorded under this one."""
    step = frame.state.marks.have_changed_work and frame.state.steps.get(step_id(frame.id, key))
    if not (step and step.started.request):
        return key
    load, texts = frame.journal.load, [message.text for message in request.messages]
    recorded = [load(message).get("text", "") for message in load(step.started.request)]
    return key if recorded == texts else f"{key}~{digest(texts)[:8]}"


def call_again(frame: Frame, key: str, tool: Tool, arguments: dict[str, Any]) -> tuple[str, Tool]:
    """Likewise for a flow's own call. If that is unsafe, a person must approve the second one."""
    step = frame.state.marks.have_changed_work and frame.state.steps.get(step_id(frame.id, key))
    if not step or step.started.identity == (identity := digest(sorted(arguments.items()))):
        return key, tool
    approval = tool.approval or tool.effects == "unsafe"
    return f"{key}~{identity[:8]}", tool.model_copy(update={"approval": approval})


def given_by_people(frame: Frame) -> str:
    """For a task that sums up. An unreadable item has no task, so it cannot be among the inputs."""
    state = frame.state
    if frame.id != ROOT or not state.marks.entered:
        return ""
    filled = [item for item in state.started.unreadable if state.marks.fill(item)]
    rows = item_results(state, ROOT, filled, frame.journal)
    return "".join(f"\nA person gave this result for {row.id}: {row.text}" for row in rows)


def drop_unreached(frame: Frame) -> None:
    """A user's flow may take another branch now. The work of the old one then stops counting."""
    if not (frame.state.marks.have_changed_work and frame.bound_team.team.traits.is_users):
        return
    reached = {step_id(frame.id, key) for key in frame.keys}
    for task in closure.live(frame.state, frame.id):
        if task.id not in reached and not task.id.startswith(step_id(frame.id, "~")):
            frame.journal.record(TaskReplaced(task=task.id, by=task.id))
