"""Gathering and rendering the batches of an export on threads, a few ahead of the writer."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import pyarrow as pa

from arrowset.arguments import whole_number
from arrowset.config import cpu_count
from arrowset.io.heap import reuse_freed_blocks
from arrowset.progress import Progress
from arrowset.table.selection import in_ranges
from arrowset.table.view import View

Rendered = TypeVar("Rendered")

_MOST_THREADS = 8
# Text is rendered in several passes, which are fastest while a batch stays in the processor's cache.
_TEXT_BATCH_BYTES = 2 << 20
# But each pass over each column is a call, which a wide table must repay.
_COLUMN_BYTES = 16 << 10


def row_ranges(num_rows: int, batch_size: int) -> Iterator[range]:
    """The rows of each batch."""
    return in_ranges(num_rows, whole_number("batch_size", batch_size, 1))


@dataclass(frozen=True)
class Batches:
    """The rows of `view`, `size` at a time, for up to `threads` threads. None leaves the choice to us."""

    view: View
    size: int | None = None
    threads: int | None = None

    def _even_size(self) -> int:
        """A size that gives one batch, or an even number of them, as that of cores is."""
        total = self.view.num_rows
        most = self.view.rows_in(max(_TEXT_BATCH_BYTES, _COLUMN_BYTES * len(self.view.schema)))
        return most if total <= most else -(-total // (-(-total // (2 * most)) * 2))

    def render(self, label: str, render: Callable[[pa.Table, int], Rendered]) -> Iterator[Rendered]:
        """`render(batch, its first row)` for each batch, in order."""
        reuse_freed_blocks()
        size = self._even_size() if self.size is None else self.size
        total = self.view.num_rows
        ranges = row_ranges(total, size)

        def rendered(rows: range) -> Rendered:
            return render(self.view.table(rows), rows.start)

        results = map(rendered, ranges) if size >= total else map_ahead(rendered, ranges, self.threads)
        with Progress(label, total) as progress:
            for start, result in zip(range(0, total, size), results, strict=True):
                yield result
                progress.advance(min(size, total - start))


def map_ahead(
    function: Callable[[range], Rendered], ranges: Iterable[range], threads: int | None = None
) -> Iterator[Rendered]:
    """`map` on threads, which stay a bounded way ahead of the caller."""
    threads = threads or min(cpu_count(), _MOST_THREADS)
    pending: deque[Future[Rendered]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for rows in ranges:
            pending.append(pool.submit(function, rows))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
