"""Running a team's flow to its end, at the root or as another team's worker."""

from collections.abc import Callable, Coroutine
from itertools import count
from typing import Any

from msgspec import structs

from signoff.core import closure, result
from signoff.core.errors import describe
from signoff.core.result import item_results
from signoff.core.stored import Filed
from signoff.runtime import closing, parallel
from signoff.runtime.context import Context
from signoff.runtime.dispatch import delegate
from signoff.runtime.frame import Frame
from signoff.runtime.orders import Outcome
from signoff.runtime.signals import Paused, Signal, Stopped, gravest

Flow = Callable[[Context], Coroutine[Any, Any, Any]]


async def lead(frame: Frame, flow: Flow) -> None:
    """Returns only if the answer was signed off. Every other ending is a Signal."""
    try:
        nothing_to_read = frame.scope and not frame.readable
        answer = None if nothing_to_read else await _follow(frame, flow)
        if frame.signed_at != len(frame.keys):
            await _conclude(frame, answer)
    except Exception as error:
        raise Paused(
            "error",
            f"The flow {frame.crew.team.flow_name} raised {describe(error)}",
            "flow_crashed",
        ) from error


async def _follow(frame: Frame, flow: Flow) -> Any:
    """Work in the background is let finish, since cutting it short would leave effects in doubt."""
    try:
        try:
            answer = await flow(Context(frame))
        except (Signal, Exception) as error:
            raise gravest([error, *await parallel.drain(frame.jobs)]) from None
        if raised := await parallel.drain(frame.jobs):
            raise gravest(raised)
        return answer
    finally:
        await parallel.stop(frame.jobs)


async def _conclude(frame: Frame, answer: Any) -> None:
    """A refusal goes back to whoever wrote the answer. A table has no one to go back to."""
    for number in count(1):
        if not (feedback := await closing.propose(frame, f"~answer-{number}", answer)):
            return
        if frame.crew.team.integrator:
            continue
        if isinstance(answer, list | tuple) and len(answer) == 1:
            (answer,) = answer
        if not isinstance(answer, Outcome) or frame.state.tasks[answer.id].touched:
            raise closing.refusal(feedback)
        order = answer._order
        again = order.terms | {"feedback": feedback, "replaces": [answer]}
        again["reason"] = "The root check refused its answer."
        answer = await delegate(frame, f"~redo-{number}", structs.replace(order, terms=again))


async def report_of(frame: Frame, flow: Flow) -> Filed:
    """A team's ending, as the report of the worker that it is."""
    stopped = None
    try:
        await lead(frame, flow)
    except Stopped as ending:
        stopped = ending
    state, journal = frame.state, frame.journal
    proposal = state.proposals[frame.id]
    work = closure.accepted_work(state, frame.id)
    artifacts = [result.artifact(state.artifacts[task.id], journal) for task in work]
    rows = item_results(state, frame.id, frame.scope, journal)
    # The table of one item is that item's result.
    row = rows[0] if len(rows) == 1 and not proposal.answer else None
    found_nothing = bool(work) and all(one.nothing_found for one in artifacts)
    stands = bool(work) and (stopped is None or stopped.stop_reason != "root_check_failed")
    return Filed(
        status="complete" if stopped is None else "partial" if stands else "failed",
        result=row.result if row else result.answer(state, frame.id, rows, journal),
        nothing_found=row.nothing_found if row else found_nothing,
        evidence=list(dict.fromkeys(quote for one in artifacts for quote in one.evidence)),
        covered=[row.id for row in rows if row.status == "accepted"],
        unresolved=list(result.unresolved(state, frame.id, journal)),
        reason=stopped.reason if stopped else None,
        stop_reason=stopped.stop_reason if stopped else None,
        code=stopped.code if stopped else None,
        checked_by=result.checkers(state, frame.id),
    )
