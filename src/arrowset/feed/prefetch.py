"""Working ahead of a consumer, in order, and stopping when the consumer does."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def in_background(
    function: Callable[[T], R], items: Iterable[T], ahead: int, unblock: Callable[[], None] = lambda: None
) -> Generator[R, None, None]:
    """`map(function, items)`, computed `ahead` items early on a thread that ends when the generator does.

    `unblock` is called at the end, and makes a call of `function` that is still waiting for something return.
    """
    thread = ThreadPoolExecutor(1, "arrowset-prefetch")
    try:
        if not ahead:
            yield from map(function, items)
            return
        futures = (thread.submit(function, item) for item in items)
        pending = deque(islice(futures, ahead))
        while pending:
            result = pending.popleft().result()
            pending.extend(islice(futures, 1))
            yield result
    finally:
        thread.shutdown(wait=False, cancel_futures=True)
        unblock()
        thread.shutdown()
