"""A model worker's tool loop, and how its reply is read as a report."""

from collections.abc import Sequence
from typing import Any

from msgspec import structs
from pydantic import BaseModel, StrictBool

from signoff.config.result_type import conform
from signoff.core.chat import Call, Message, Request, user
from signoff.core.contract import Evidence, ReportStatus
from signoff.core.errors import clip
from signoff.core.stored import Citation, StoredReport
from signoff.models.profiles import Profile, is_not_stated
from signoff.runtime import structured_output
from signoff.runtime.frame import Assignment
from signoff.runtime.model_calls import complete
from signoff.workers.model.forms import FullForm, TextForm
from signoff.workers.model.short_forms import found_quotes, picked_quotes, short_form
from signoff.workers.model.sources import Source, has_quotes, quotes_in, source_of, with_images
from signoff.workers.model.toolbox import Toolbox

SHORTEST_RESULT = 400
"""Characters, below which a tool's result is cut no further."""


async def run_loop(
    assignment: Assignment, given: Sequence[Source], prefix: str
) -> StoredReport | None:
    """Call the model and its tools until it reports. None if the sources overflow its window."""
    member, worker = assignment.member, assignment.member.worker
    model = member.stronger if member.stronger and assignment.brief.attempt > 1 else member.model
    profile = model.profile
    form = _form(assignment, profile)
    opening, history = form.opening(given), History()
    toolbox = Toolbox(assignment, prefix, profile.page_size)
    needs_a_source = assignment.task.purpose == "work" and (
        bool(worker.kits) or not assignment.task.items
    )
    unusable = 0
    for turn in range(1, worker.max_turns + 1):
        sources = [*given, *toolbox.sources]
        reminded = _with_reminder(opening, toolbox.with_effects(history.dropped))
        request = Request(
            purpose="work",
            messages=[*with_images(reminded, given), *history.messages],
            shape=form.shape(sources),
            tools=[] if profile.withdraws_tools and history.repeats else toolbox.signatures,
            must_call=profile.must_call_first and turn == 1 and needs_a_source,
            redraft=worker.format == "text" and bool(assignment.brief.feedback),
        )
        reply = await complete(assignment.frame, f"{prefix}turn-{turn}", request, model)
        if reply.finish == "overflow":
            if not history.shrink():
                return None
        elif reply.message.calls and reply.finish == "stop":
            history.exchanges.append(await toolbox.answer(reply.message))
            unusable = 0
        else:
            try:
                said = structured_output.content(reply, structured=request.shape is not None)
                report = _read_report(said, form, sources)
                return structs.replace(report, read_whole=history.whole and toolbox.pages.all_read)
            except ValueError as error:
                unusable += 1
                if unusable == structured_output.TRIES or turn == worker.max_turns:
                    reason = f"The model gave no usable report: {structured_output.fault(error)}."
                    is_cut_off = reply.finish == "length"
                    return StoredReport.failed(
                        "reply_cut_off" if is_cut_off else "wrong_shape", reason
                    )
                history.exchanges.append(structured_output.correction(reply, error))
    return StoredReport.failed(
        "max_turns", f"It gave no report within max_turns: {worker.max_turns}."
    )


def _form(assignment: Assignment, profile: Profile) -> FullForm:
    if assignment.member.worker.format == "text" and not assignment.result:
        return TextForm(assignment)
    return short_form(assignment, profile) if profile.short_forms else FullForm(assignment)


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


class _Cited(BaseModel):
    source: str | None = None
    quote: str


class _Said(BaseModel):
    status: ReportStatus = "complete"
    result: Any = None
    evidence: list[_Cited] = []
    nothing_found: StrictBool = False
    reason: str | None = None
    risk: StrictBool = False
    unresolved: list[str] = []
    handoff: str | None = None


def _read_report(
    data: dict[str, Any] | str, form: FullForm, sources: Sequence[Source]
) -> StoredReport:
    """Read a reply in either form, full or short, since a resume may change the model.

    Raises ValueError with the field that is wrong, so that the model can be asked again.
    """
    if isinstance(data, str):
        return StoredReport(result=data)
    assignment, has_findings = form.assignment, has_quotes(form.result)
    said = _Said.model_validate({key: value for key, value in data.items() if value is not None})
    if is_not_stated(said.result) or said.nothing_found or (has_findings and said.result == []):
        # Nothing found needs no evidence, so no result may pass with it.
        rest = said.model_dump(exclude={"result", "evidence", "nothing_found"})
        return StoredReport(**rest, nothing_found=True)
    if said.status == "complete" and not said.handoff:
        if said.result is None:
            raise ValueError('it has no "result"')
        if assignment.result:
            conform(assignment.result, said.result)
    inner = [_Cited(quote=quote) for quote in quotes_in(said.result if has_findings else None)]
    evidence = [_cited(one, assignment, sources) for one in (*said.evidence, *inner)]
    evidence += picked_quotes(data, assignment, sources)
    evidence = evidence or found_quotes(said.result, assignment)
    calls = {source.id: source.about for source in sources if source.kind == "call"}
    placed = (
        Citation(source=e.source, quote=e.quote, where=calls.get(e.source) or None)
        for e in evidence
    )
    return StoredReport(
        **said.model_dump(exclude={"evidence"}), evidence=list(dict.fromkeys(placed))
    )


def _cited(cited: _Cited, assignment: Assignment, sources: Sequence[Source]) -> Evidence:
    if cited.source is None:
        holder = source_of(cited.quote, sources)
        return Evidence(source=holder.id if holder else "", quote=cited.quote)
    # A model knows its own calls by their short names.
    call = f"{assignment.frame.id}/{cited.source}"
    source = call if any(one.id == call for one in sources) else cited.source
    return Evidence(source=source, quote=cited.quote)
