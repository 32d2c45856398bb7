"""Working ahead of a consumer, in order, and stopping when the consumer does."""

from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


def in_background(
    items: Iterator[T], ahead: int, unblock: Callable[[], None] = lambda: None
) -> Generator[T, None, None]:
    """`items`, none of them None, drawn `ahead` items early on a thread that ends when the generator does.

    `unblock` is called at the end, and makes a draw that is still waiting for something return.
    """
    if not ahead:
        yield from items
        return
    thread = ThreadPoolExecutor(1, "arrowset-prefetch")
    try:
        pending = deque(thread.submit(next, items, None) for _ in range(ahead))
        while (item := pending.popleft().result()) is not None:
            pending.append(thread.submit(next, items, None))
            yield item
    finally:
        thread.shutdown(wait=False, cancel_futures=True)
        unblock()
        thread.shutdown()
