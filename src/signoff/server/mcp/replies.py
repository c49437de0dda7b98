"""What the tools give back. The status comes first, so that part of a job cannot pass for all."""

from typing import Any

from pydantic import Field

from signoff.core.budget import Spend
from signoff.core.contract import Checker, Record, StopReason
from signoff.core.items import ItemResult
from signoff.core.result import OpenQuestion
from signoff.server.host import Host
from signoff.server.watch import ENDED, UNDER_WAY, Phase, Watch

PAGE = 50


class Standing(Record):
    status: Phase
    signed_off: bool = Field(description="The job is done only if this is true.")
    summary: str
    next_step: str
    run: str
    stop_reason: StopReason | None
    questions: list[OpenQuestion]


class Findings(Standing):
    answer: Any = Field(description="Null unless the run is signed off.")
    accepted_so_far: Any = Field(description="Without sign-off: the work that passed its checks.")
    checked_by: list[Checker]
    unresolved: list[str]
    left_out: dict[str, int] = Field(
        description="Hidden or ignored files that were not read, or folders with their number."
    )
    items: list[ItemResult] = Field(description="Those that are not accepted come first.")
    next_offset: int | None = Field(description="Where the next page of items starts, if any.")
    spent: Spend


def standing(host: Host, watch: Watch) -> Standing:
    questions, stopped = host.questions(watch), watch.state.stopped
    return Standing(
        status=watch.phase,
        signed_off=watch.phase == "complete",
        summary=host.summary(watch),
        next_step=_next_step(watch.phase, [host.may_answer(one.kind) for one in questions]),
        run=watch.run,
        stop_reason=stopped.stop_reason if stopped and watch.phase not in UNDER_WAY else None,
        questions=questions,
    )


def findings(host: Host, watch: Watch, offset: int) -> Findings:
    result, head = host.result(watch), standing(host, watch)
    items = sorted(result.items, key=lambda item: item.status == "accepted")
    if watch.phase in ENDED:
        told = "Report the answer." if head.signed_off else _NOT_DONE
        head = head.model_copy(update={"next_step": told})
    return Findings(
        **dict(head),
        answer=result.answer if head.signed_off else None,
        accepted_so_far=None if head.signed_off else result.answer,
        checked_by=result.checked_by,
        unresolved=result.unresolved,
        left_out=result.coverage.left_out,
        items=items[offset : offset + PAGE],
        next_offset=offset + PAGE if len(items) > offset + PAGE else None,
        spent=result.spent,
    )


_NOT_DONE = "Tell the user that the job is NOT done, why, and what is missing."


def _next_step(phase: Phase, answerable: list[bool]) -> str:
    if phase in ENDED:
        return "Call get_result." if phase == "complete" else f"Call get_result. {_NOT_DONE}"
    if any(answerable):
        return "Call answer_question. Ask the user if you do not know the answer."
    if phase == "blocked":
        return (
            "Only the person who runs this server may decide this. Give the user the run's id, "
            "and call follow_run once they have. Do not decide it for them by other means."
        )
    return "Call follow_run."
