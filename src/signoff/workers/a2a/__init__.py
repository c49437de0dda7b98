"""An agent that speaks A2A as a worker: one remote task for each attempt."""

import asyncio

from signoff.core.budget import Spend
from signoff.core.stored import Filed
from signoff.models.threads import in_thread
from signoff.programs.a2a import ASKING, ENDED, Declined, Outage, RemoteTask
from signoff.runtime import concurrency
from signoff.runtime.frame import Assignment
from signoff.runtime.remote_tasks import ENDING, HANDLE, Handle, InDoubt, note, noted, unsent
from signoff.runtime.signals import Suspended
from signoff.workers.a2a import questions, reports
from signoff.workers.a2a.link import Link, pauses

GRACE_SECONDS = 2
"""How long a send that is cut short may still take to bring back the id of its task."""


async def work(assignment: Assignment) -> Filed:
    frame, remote = assignment.frame, assignment.seat.worker.a2a
    assert remote
    link = Link(frame)
    try:
        async with remote.connect() as link.agent:
            task = await _follow(link, await _attach(assignment, link))
    except Declined as error:
        return Filed(status="failed", reason=f"The agent at {remote.url} gave an error. {error}.")
    except Outage as error:
        kept = "Its task is kept. " if noted(frame, HANDLE) else ""
        raise Suspended(
            "error",
            f"{assignment.seat.account} cannot reach its agent at {remote.url}. {error}. "
            f"{kept}Resume once that is fixed.",
            "outage",
        ) from None
    finally:
        if not (link.may_have_sent or noted(frame, HANDLE)):
            note(frame, unsent(frame.state, frame.id), True)
    # In a thread, since a file that it gave may take minutes to convert.
    filed, spent = await in_thread(lambda: reports.read(task, assignment.result))
    note(frame, ENDING, task.state, spent + Spend(remote_tasks=0 if task.id else 1))
    return filed


async def _attach(assignment: Assignment, link: Link) -> RemoteTask:
    frame = assignment.frame
    if handle := noted(frame, HANDLE):
        questions.check_not_denied(frame)
        return await link.get(handle["task"])
    # Without its id the task could be neither resumed nor canceled, so the send is let finish.
    sending = asyncio.ensure_future(_send(assignment, link))
    try:
        await asyncio.wait([sending])
    except asyncio.CancelledError:
        await asyncio.wait([sending], timeout=GRACE_SECONDS)
        raise
    finally:
        await concurrency.stop([sending])
    task = sending.result()
    if task.state not in ENDED:
        await frame.journal.flush()
    return task


async def _send(assignment: Assignment, link: Link) -> RemoteTask:
    frame, worker = assignment.frame, assignment.seat.worker
    assert worker.a2a
    unsafe = worker.own_effects == "unsafe"
    text = reports.prompt(assignment)
    # A folder on this machine means nothing there.
    data = assignment.brief.model_dump(mode="json", exclude={"workspace"})
    try:
        task = await link.send(link.message_id(0), text, data=data, repeatable=not unsafe)
    except Outage as error:
        if unsafe and link.may_have_sent:
            raise InDoubt(error) from None
        raise
    if task.id:
        handle = Handle(agent=worker.a2a, task=task.id)
        note(frame, HANDLE, handle, Spend(remote_tasks=1))
    return task


async def _follow(link: Link, task: RemoteTask) -> RemoteTask:
    waits = pauses()
    while task.state not in ENDED:
        if task.state in ASKING and await questions.relay(link, task):
            waits = pauses()
        await asyncio.sleep(next(waits))
        task = await link.poll(task.id)
    return task
