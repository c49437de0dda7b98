"""A model worker's tool loop."""

from collections.abc import Sequence

from msgspec import structs

from signoff.core.chat import Call, Message, Reply, Request, user
from signoff.core.errors import clip
from signoff.core.stored import StoredReport
from signoff.models.json_replies import without_reasoning
from signoff.models.model import Model
from signoff.models.profiles import Profile
from signoff.runtime import structured_output
from signoff.runtime.frame import Assignment
from signoff.runtime.model_calls import complete
from signoff.workers.model.continuation import continued
from signoff.workers.model.forms import FullForm, TextForm
from signoff.workers.model.replies import read_report
from signoff.workers.model.retry import Retry
from signoff.workers.model.short_forms import ShortForm
from signoff.workers.model.sources import Source, with_images
from signoff.workers.model.toolbox import Toolbox

SHORTEST_RESULT = 400
"""Characters, below which a tool's result is cut no further."""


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
    worker, frame, model = assignment.member.worker, assignment.frame, model_for(assignment)
    profile = model.profile
    form = _form(assignment, profile)
    form.retry, form.is_part = retry, bool(prefix)
    opening, history = form.opening(given), History()
    toolbox = Toolbox(assignment, prefix, profile)
    needs_a_source = assignment.task.purpose == "work" and (
        bool(worker.kits) or not assignment.task.items
    )
    unusable = 0
    for turn in range(1, worker.max_turns + 1):
        key, sources = f"{prefix}turn-{turn}", [*given, *toolbox.sources]
        reminded = _with_reminder(opening, toolbox.with_effects(history.dropped))
        request = Request(
            purpose="work",
            messages=[*with_images(reminded, given), *form.rejected(), *history.messages],
            shape=form.shape(sources),
            tools=[] if profile.withdraws_tools and history.repeats else toolbox.signatures,
            must_call=profile.must_call_first and turn == 1 and needs_a_source,
            redraft=worker.format == "text" and bool(assignment.brief.feedback),
        )
        reply = await complete(frame, key, request, model)
        if _ran_out_of_room(request, reply) and not profile.short_forms:
            if may_split:
                return None
            reply = await continued(frame, key, request, reply, model)
        if reply.finish == "overflow":
            if not history.shrink():
                return None
        elif reply.message.calls and reply.finish == "stop":
            history.exchanges.append(await toolbox.answer(reply.message))
            unusable = 0
        else:
            try:
                said = structured_output.content(reply, structured=request.shape is not None)
                report = read_report(said, form, sources)
                return structs.replace(report, read_whole=history.whole and toolbox.pages.all_read)
            except ValueError as error:
                unusable += 1
                if unusable == structured_output.TRIES or turn == worker.max_turns:
                    return _unusable(reply, error)
                history.exchanges.append(structured_output.correction(reply, error))
    return StoredReport.failed(
        "max_turns", f"It gave no report within max_turns: {worker.max_turns}."
    )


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


def _form(assignment: Assignment, profile: Profile) -> FullForm:
    if assignment.member.worker.format == "text" and not assignment.result:
        return TextForm(assignment)
    return ShortForm(assignment) if profile.short_forms else FullForm(assignment)


class History:
    """Calls and results so far, grouped so that trimming never splits a call from its result."""

    def __init__(self) -> None:
        self.exchanges: list[list[Message]] = []
        self.whole = True
        self.dropped: list[Call] = []

    @property
    def messages(self) -> list[Message]:
        return [message for exchange in self.exchanges for message in exchange]

    @property
    def repeats(self) -> bool:
        """Has the model made the very same call twice?"""
        calls = [(call.name, call.arguments) for message in self.messages for call in message.calls]
        return len(set(calls)) < len(calls)

    def shrink(self) -> bool:
        """Drop the older half. Failing that, cut the results that are left. False if it cannot."""
        self.exchanges = [[*map(_uncounted, exchange)] for exchange in self.exchanges]
        if len(self.exchanges) > 1:
            half = len(self.exchanges) // 2
            self.dropped += [call for asking, *_ in self.exchanges[:half] for call in asking.calls]
            del self.exchanges[:half]
            return True
        shorter = [_halved(message) for message in self.messages]
        if shorter == self.messages:
            return False
        self.exchanges, self.whole = [shorter], False
        return True


def _uncounted(message: Message) -> Message:
    """Its turn's count of the input no longer holds once the history is shorter."""
    turn = message.turn and message.turn.model_copy(update={"input": None})
    return message.model_copy(update={"turn": turn})


def _halved(message: Message) -> Message:
    if len(message.text) <= SHORTEST_RESULT:
        return message
    text = f"{message.text[: len(message.text) // 2]}\n[The rest does not fit, and was cut.]"
    return message.model_copy(update={"text": text})


def _with_reminder(opening: list[Message], calls: list[Call]) -> list[Message]:
    """List the calls with effects that were trimmed away, or the model might repeat them."""
    if not calls:
        return opening
    done = "\n".join(f"{call.name}({clip(call.arguments)})" for call in calls)
    return [*opening[:-1], user(f"{opening[-1].text}\n\nYou have already called:\n{done}")]
