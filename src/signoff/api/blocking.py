"""Waiting for a run from code that is not async."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any, TypeVar

T = TypeVar("T")


def wait(running: Coroutine[Any, Any, T]) -> T:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _wait_beside_the_loop(running)
    # Kept out of the task, of which asyncio.run builds a repr as it restores the signal handler.
    results: list[T] = []

    async def main() -> None:
        results.append(await running)

    asyncio.run(main())
    return results[0]


def _wait_beside_the_loop(running: Coroutine[Any, Any, T]) -> T:
    """As in a notebook. An interrupt reaches this thread, so it is passed on."""
    loop = asyncio.new_event_loop()
    task = loop.create_task(running)
    with closing(loop), ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(loop.run_until_complete, task).result()
        finally:
            loop.call_soon_threadsafe(task.cancel)
