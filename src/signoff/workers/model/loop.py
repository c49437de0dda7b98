"""A model worker's tool loop."""

import asyncio
from collections.abc import Sequence

from signoff.core.chat import Reply, Request
from signoff.core.errors import listed
from signoff.core.stored import StoredReport
from signoff.models.json_replies import without_reasoning
from signoff.models.model import Model
from signoff.runtime import structured_output
from signoff.runtime.frame import Assignment
from signoff.runtime.model_calls import complete
from signoff.workers.model.continuation import continued
from signoff.workers.model.conversation import Conversation
from signoff.workers.model.replies import read_report
from signoff.workers.model.retry import Retry
from signoff.workers.model.sources import Source

MOST_SAME_FAILURES = 5
"""Each turn sends the whole conversation, so a model that is stuck would run up a large bill."""


async def run_loop(
    assignment: Assignment,
    given: Sequence[Source],
    prefix: str,
    retry: Retry | None = None,
    *,
    may_split: bool = False,
) -> StoredReport | None:
    """Call the model and its tools until it reports.

    None if the sources overflow its window or, with `may_split`, its reply is cut off.
    """
    talk = Conversation(assignment, given, prefix, retry, model_for(assignment))
    try:
        report = await _turns(assignment, talk, prefix, may_split=may_split)
    except asyncio.CancelledError:  # an attempt that timed out is retried too
        talk.save()
        raise
    if report:
        talk.save()
    return report


async def _turns(
    assignment: Assignment, talk: Conversation, prefix: str, *, may_split: bool
) -> StoredReport | None:
    most, unusable = assignment.member.worker.max_turns, 0
    for turn in range(1, most + 1):
        request = talk.request(turn)
        reply = await _whole_reply(assignment, f"{prefix}turn-{turn}", request, may_split=may_split)
        if reply is None:
            return None
        if reply.finish == "overflow":
            if not talk.shrink():
                return None
            continue
        talk.toolbox.note_reply()
        if reply.message.calls and reply.finish == "stop":
            await talk.answer(reply)
            if talk.toolbox.same_failures == MOST_SAME_FAILURES:
                return _stuck(reply)
            unusable = 0
            continue
        try:
            said = structured_output.content(reply, structured=request.shape is not None)
            report = read_report(said, talk.form, talk.toolbox.sources)
        except ValueError as error:
            unusable += 1
            if unusable == structured_output.TRIES or turn == most:
                return _unusable(reply, error)
            talk.add(*structured_output.correction(reply, error))
        else:
            talk.add(reply.message)
            return talk.toolbox.with_what_was_read(report)
    return StoredReport.failed("max_turns", f"It gave no report within max_turns: {most}.")


async def _whole_reply(
    assignment: Assignment, key: str, request: Request, *, may_split: bool
) -> Reply | None:
    """A report that is cut off is continued or, with `may_split`, given up."""
    frame, model = assignment.frame, model_for(assignment)
    reply = await complete(frame, key, request, model)
    if model.profile.short_forms or not _ran_out_of_room(request, reply):
        return reply
    return None if may_split else await continued(frame, key, request, reply, model)


def model_for(assignment: Assignment) -> Model:
    member = assignment.member
    return member.stronger if member.stronger and assignment.brief.attempt > 1 else member.model


def _ran_out_of_room(request: Request, reply: Reply) -> bool:
    """Was it cut off in the middle of its report, and not of a tool call or a thought?"""
    if reply.finish != "length" or reply.message.calls:
        return False
    text = without_reasoning(reply.message.text)
    return '"result"' in text if request.shape else bool(text)


def _stuck(reply: Reply) -> StoredReport:
    names = listed(dict.fromkeys(call.name for call in reply.message.calls))
    reason = f"It made the same failing call of {names} {MOST_SAME_FAILURES} times in a row."
    return StoredReport.failed("max_turns", reason)


def _unusable(reply: Reply, error: ValueError) -> StoredReport:
    reason = f"The model gave no usable report: {structured_output.fault(error)}."
    return StoredReport.failed(
        "reply_cut_off" if reply.finish == "length" else "wrong_shape", reason
    )
