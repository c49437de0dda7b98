"""Why work was rejected or a run stopped, as a code. Code branches on this, never on the text.

Codes are stored in events, so none may be renamed. Events of format 1 have none.
"""

from typing import Literal, NamedTuple

from signoff.core.contract import Record

Code = Literal[
    # A worker gave no report that could be checked.
    "worker_crashed",
    "worker_gave_up",
    "timed_out",
    "max_turns",
    "context_overflow",
    "reply_cut_off",
    # A check rejected the report.
    "wrong_shape",
    "false_quote",
    "no_evidence",
    "incomplete",
    "not_searched",
    "unsupported",
    "missed_value",
    "parts_disagree",
    "unfounded_figure",
    "not_confirmed",
    "check_failed",
    "check_crashed",
    "judge_rejected",
    "reviewer_rejected",
    "sent_back",
    # A task was refused.
    "unsafe_repeat",
    "images_unsupported",
    "model_refused",
    # One try at a model call failed.
    "model_error",
    # A team stopped.
    "not_accepted",
    "work_failed",
    "root_check_refused",
    "root_check_crashed",
    "flow_crashed",
    "team_changed",
    "outage",
    "unusable_reply",
    "handoff_loop",
    "never_finished",
    "not_proven",
    "gave_up",
    "limit_reached",
    "stop_requested",
]


class Failure(NamedTuple):
    """What a check found wrong. The text goes back to the worker as feedback."""

    code: Code
    text: str
    detail: str = ""
    """The text with words of the source, if it has any. Only the worker and the cell get it,
    since `text` becomes a reason, which reaches logs, receipts and callers."""

    @property
    def in_full(self) -> str:
        return self.detail or self.text


class Limit(Record):
    """The part of a budget that ran out, such as tokens=1000."""

    name: str
    cap: float
    worker: str | None = None
    """None for the run's own budget."""
