"""The entry points: run a team, resume a run, or work as one process of a cluster."""

import asyncio
import logging
from collections.abc import Coroutine, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any, NotRequired, TypedDict, TypeVar, Unpack, cast

from signoff import cluster
from signoff.api import fingerprints
from signoff.api.prepare import ResumeOptions, RunOptions, TeamLike, resolve_setup
from signoff.api.resume import resume_run
from signoff.api.scope import Place
from signoff.api.start import PreparedRun, start_run
from signoff.core.contract import Item
from signoff.core.errors import UsageError, listed, suggest
from signoff.core.result import Result
from signoff.store import Location, open_store

T = TypeVar("T")

SLOTS = 16

log = logging.getLogger("signoff")


def run(
    goal: str, items: Iterable[Place | Item] | Place = (), **options: Unpack[RunOptions]
) -> Result:
    """Run a team on a goal, over files, folders, globs or Items. Safe inside an event loop."""
    return wait(arun(goal, items, **options))


def resume(run: str, **options: Unpack[ResumeOptions]) -> Result:
    """Resume a run. No recorded step runs again."""
    return wait(aresume(run, **options))


async def arun(
    goal: str, items: Iterable[Place | Item] | Place = (), **options: Unpack[RunOptions]
) -> Result:
    _check_options(options, RunOptions)
    return await start_run(PreparedRun.of(goal, items, options))


async def aresume(run: str, **options: Unpack[ResumeOptions]) -> Result:
    _check_options(options, ResumeOptions)
    return await resume_run(run, cast(RunOptions, options))


class WorkOptions(TypedDict):
    ledger: Location
    temporal: str
    queues: NotRequired[Sequence[str]]
    """By default, the team's own."""
    slots: NotRequired[int]
    """Attempts at once, for each queue."""


def work(team: TeamLike | None = None, **options: Unpack[WorkOptions]) -> None:
    """Serve the team's runs on this ledger and Temporal server, until interrupted."""
    wait(awork(team, **options))


async def awork(
    team: TeamLike | None,
    *,
    ledger: Location,
    temporal: str,
    queues: Sequence[str] = (),
    slots: int = SLOTS,
) -> None:
    cluster.check(ledger)
    # Same order as in a submit: the SDK breaks if two threads import different parts at once.
    from signoff.cluster.temporal import Temporal  # noqa: I001
    from signoff.api.worker_process import WorkerProcess

    if slots < 1:
        raise UsageError("--slots must be 1 or more.")
    bound_team = resolve_setup(options := RunOptions(team=team), items=0).bound_team
    fingerprints.for_cluster(bound_team.team)  # remembers its files as they were loaded
    known = sorted({bound_team.queue, *(bound.queue for bound in bound_team.everyone())})
    for queue in set(queues) - set(known):
        raise UsageError(f"The team has no queue {queue!r}. {suggest(queue, known)}")
    served = set(queues or [bound_team.queue])
    with closing(open_store(ledger, create=True)) as opened:
        store = cluster.shared(opened)
        client = await Temporal.open(temporal, store.identity())
        log.info("Ready for work on the queue %s.", listed(sorted(served)))
        await WorkerProcess(store, client, options, served).serve(slots)


def _check_options(options: ResumeOptions, known: Any) -> None:
    for name in options.keys() - known.__annotations__.keys():
        raise TypeError(f"There is no option {name!r}. {suggest(name, known.__annotations__)}")


def wait(running: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine from synchronous code, even if this thread already has an event loop."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _wait_in_thread(running)
    # Not the task's result, since asyncio.run builds the task's repr, and a large one is slow.
    results: list[T] = []

    async def main() -> None:
        results.append(await running)

    asyncio.run(main())
    return results[0]


def _wait_in_thread(running: Coroutine[Any, Any, T]) -> T:
    """For notebooks. Ctrl-C arrives in this thread, so pass it on as a cancel."""
    loop = asyncio.new_event_loop()
    task = loop.create_task(running)
    with closing(loop), ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(loop.run_until_complete, task).result()
        finally:
            loop.call_soon_threadsafe(task.cancel)
