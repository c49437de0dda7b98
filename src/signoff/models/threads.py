"""Blocking calls that the event loop, and the process, need not wait for."""

import asyncio
import contextvars
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

T = TypeVar("T")


def in_thread(
    function: Callable[[], T], then: Callable[[], object] = lambda: None
) -> asyncio.Future[T]:
    """Unlike `asyncio.to_thread`, this has no pool to fill, and a hung call cannot block exit.

    `then` is called when the function ends, even if the loop has closed by that time.
    """
    loop = asyncio.get_running_loop()
    future: asyncio.Future[T] = loop.create_future()

    def deliver(settle: Callable[[], None]) -> None:
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(lambda: None if future.done() else settle())

    def work() -> None:
        try:
            value = function()
        except BaseException as error:
            # A future cannot hold StopIteration, and SystemExit would end the whole run.
            plain = isinstance(error, Exception) and not isinstance(error, StopIteration)
            fault = error if plain else RuntimeError(repr(error))
            deliver(lambda: future.set_exception(fault))
        else:
            deliver(lambda: future.set_result(value))
        finally:
            then()

    threading.Thread(target=contextvars.copy_context().run, args=[work], daemon=True).start()
    return future
