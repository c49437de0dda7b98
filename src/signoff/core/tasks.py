"""The states of a task, and how tasks, attempts and steps are named.

A *frame* is one running function: the root flow, or one attempt at a task. The id of a step or a
task starts with that of its frame, so ids are paths and need no counter:

    root                the root frame
    root/read           a task that it delegated under the key "read"
    root/read#2         the second attempt of that task: a step, and a frame
    root/read#2/turn-1  a model call made in that attempt
    root/read#2-check   the frame that verifies the attempt
"""

from typing import Literal

ROOT = "root"

TaskState = Literal["pending", "running", "blocked", "partial", "failed", "complete", "canceled"]

Purpose = Literal["work", "answer", "advice"]
"""`work` needs evidence, covers items, and must be accepted before its frame can be.
An `answer` is written from accepted work and is left to the root check.
`advice`, such as a review or a bid, steers the run but is not part of its result."""

TRANSITIONS: dict[TaskState, set[TaskState]] = {
    "pending": {"running", "blocked", "failed", "canceled"},
    # Running again is an attempt that goes on after a crash; pending again is a retry.
    "running": {"running", "pending", "blocked", "partial", "failed", "complete", "canceled"},
    "blocked": {"running", "pending", "blocked", "partial", "failed", "complete", "canceled"},
    "partial": set(),
    "failed": set(),
    "complete": set(),
    "canceled": set(),
}

CHECK = "-check"
"""The suffix of the frame that verifies an attempt."""


def step_id(frame: str, key: str) -> str:
    return f"{frame}/" + key.replace("%", "%25").replace("/", "%2F").replace("#", "%23")


def attempt_id(task: str, number: int) -> str:
    return f"{task}#{number}"


def owner(frame: str) -> str:
    """The id of the task that a frame or a task belongs to, or ROOT."""
    return frame.rpartition("#")[0] or ROOT
