"""A model worker's tool loop."""

import asyncio
from collections.abc import Sequence

from signoff.core.chat import Reply, Request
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
    frame, model, most = assignment.frame, model_for(assignment), assignment.member.worker.max_turns
    unusable = 0
    for turn in range(1, most + 1):
        key, request = f"{prefix}turn-{turn}", talk.request(turn)
        reply = await complete(frame, key, request, model)
        if _ran_out_of_room(request, reply) and not model.profile.short_forms:
            if may_split:
                return None
            reply = await continued(frame, key, request, reply, model)
        if reply.finish == "overflow":
            if not talk.shrink():
                return None
            continue
        talk.toolbox.note_reply()
        if reply.message.calls and reply.finish == "stop":
            await talk.answer(reply)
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


def model_for(assignment: Assignment) -> Model:
    member = assignment.member
    return member.stronger if member.stronger and assignment.brief.attempt > 1 else member.model


def _ran_out_of_room(request: Request, reply: Reply) -> bool:
    """Was it cut off in the middle of its report, and not of a tool call or a thought?"""
    if reply.finish != "length" or reply.message.calls:
        return False
    text = without_reasoning(reply.message.text)
    return '"result"' in text if request.shape else bool(text)


def _unusable(reply: Reply, error: ValueError) -> StoredReport:
    reason = f"The model gave no usable report: {structured_output.fault(error)}."
    return StoredReport.failed(
        "reply_cut_off" if reply.finish == "length" else "wrong_shape", reason
    )
