"""Gathering and rendering the batches of an export on threads, a few ahead of the writer."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import pyarrow as pa

from arrowset.config import cpu_count
from arrowset.errors import ArgumentError
from arrowset.progress import Progress
from arrowset.table.view import View

Rendered = TypeVar("Rendered")

_MOST_THREADS = 8
# Text is rendered in several passes, which are fastest while a batch stays in the processor's cache.
_TEXT_BATCH_BYTES = 2 << 20


def row_ranges(num_rows: int, batch_size: int) -> Iterator[range]:
    """The rows of each batch."""
    if batch_size < 1:
        raise ArgumentError(f"batch_size must be at least 1, but is {batch_size}.")
    return (range(start, min(start + batch_size, num_rows)) for start in range(0, num_rows, batch_size))


@dataclass(frozen=True)
class Batches:
    """The rows of `view`, `size` at a time, for up to `threads` threads. None leaves the choice to us."""

    view: View
    size: int | None = None
    threads: int | None = None

    def render(self, label: str, render: Callable[[pa.Table, int], Rendered]) -> Iterator[Rendered]:
        """`render(batch, its first row)` for each batch, in order."""
        size = self.view.rows_in(_TEXT_BATCH_BYTES) if self.size is None else self.size
        ranges = row_ranges(self.view.num_rows, size)
        if size >= self.view.num_rows:
            yield from (render(self.view.table(rows), 0) for rows in ranges)
            return
        threads = self.threads or min(cpu_count(), _MOST_THREADS)
        pending: deque[Future[Rendered]] = deque()
        with ThreadPoolExecutor(threads) as pool, Progress(label, self.view.num_rows) as progress:
            for rows in ranges:
                pending.append(pool.submit(lambda rows: render(self.view.table(rows), rows.start), rows))
                if len(pending) > threads:
                    yield pending.popleft().result()
                progress.advance(len(rows))
            while pending:
                yield pending.popleft().result()
