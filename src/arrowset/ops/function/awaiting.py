"""Running a user's async function on many rows at once."""

import asyncio
import os
import threading
from collections.abc import Awaitable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

# One loop a thread, kept: a semaphore or client that the function uses belongs to the first loop that it meets.
_local = threading.local()


def await_all(calls: Sequence[Awaitable[Any]]) -> list[Any]:
    """The results of `calls`, which run concurrently. The first exception cancels the rest."""
    if getattr(_local, "process", None) != os.getpid():
        _local.process, _local.loop = os.getpid(), asyncio.new_event_loop()
    loop: asyncio.AbstractEventLoop = _local.loop
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:  # A notebook's own loop runs in this thread.
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(_run, loop, calls).result()
    return _run(loop, calls)


def _run(loop: asyncio.AbstractEventLoop, calls: Sequence[Awaitable[Any]]) -> list[Any]:
    tasks = [asyncio.ensure_future(call, loop=loop) for call in calls]
    try:
        return loop.run_until_complete(asyncio.gather(*tasks))
    except BaseException:
        for task in tasks:
            task.cancel()
        loop.run_until_complete(asyncio.gather(*tasks, return_exceptions=True))
        raise
