"""Redoing what was built on a cell that a person has changed.

Nothing tracks who read the cell. The flow is replayed, and a recorded step that is now asked for
with other inputs is done again, where it would otherwise be an error.
"""

from collections.abc import Iterable
from typing import Any

from signoff.config.tools import Tool
from signoff.core import corrections
from signoff.core.chat import Request
from signoff.core.encoding import digest
from signoff.core.tasks import step_id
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
