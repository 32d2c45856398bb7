"""A job: an operation or a source, seen as positions `0..total` that are worked off in units.

The positions of an operation are the rows of its input, and a unit is one batch. Those of a source are its pieces.
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate
from typing import Any

from arrowset.progress import Progress
from arrowset.run.change import Change, Op, Source
from arrowset.table.view import View

_FIRST_ROWS = 4
_GROWTH = 32
_UNIT_SECONDS = 0.25
_SHARED_UNITS = 128


class Job(ABC):
    """No unit crosses a multiple of `step`."""

    work: Op | Source
    source: View | None = None
    step: int = 1

    @property
    @abstractmethod
    def total(self) -> int:
        """The number of positions."""

    @property
    def dtype(self) -> str:
        """The type of the source's row numbers."""
        return "uint32" if self.total <= 1 << 32 else "int64"

    def units(self, span: range) -> Iterator[range]:
        """Split `span` into units."""
        start = span.start
        while start < span.stop:
            stop = min(start - start % self.step + self.step, span.stop)
            yield range(start, stop)
            start = stop

    @abstractmethod
    def run(self, unit: range) -> Iterator[Change]:
        """Do one unit."""

    @abstractmethod
    def weight(self, span: range) -> int:
        """The amount of work in `span`."""

    @abstractmethod
    def progress(self, description: str | None, done: int) -> Progress:
        """A bar for the job, of which a weight of `done` is done."""

    def progress_of(self, change: Change) -> int:
        """About how much of an unfinished unit a change stands for."""
        return 0


class OpJob(Job):
    """An operation over the batches of a view.

    The batches of an operation with a `grain` are cut to a fraction of a second, so that a slow function loses little
    to a kill, and keeps every worker busy on few rows.
    """

    work: Op
    source: View

    def __init__(self, op: Op, source: View, *, on_workers: bool, resumable: bool) -> None:
        self.work, self.source = op, source
        self.step = max(op.batch_rows(source), 1)
        self._grain = getattr(op, "grain", None) if (resumable or on_workers) and not op.threads else None
        if on_workers:
            self.step = self._in_grains(self.total // _SHARED_UNITS)
        self._pace = self._in_grains(_FIRST_ROWS)

    @property
    def total(self) -> int:
        return max(self.source.num_rows, 1)  # An empty view is one unit, which tells the schema of the result.

    def _in_grains(self, rows: float) -> int:
        return min(max(int(rows) // self._grain, 1) * self._grain, self.step) if self._grain else self.step

    def units(self, span: range) -> Iterator[range]:
        for batch in super().units(span):
            while batch:
                unit, batch = batch[: self._pace], batch[self._pace :]
                began = time.perf_counter()
                yield unit
                rows_in_time = len(unit) * _UNIT_SECONDS / max(time.perf_counter() - began, 1e-9)
                self._pace = self._in_grains(min(rows_in_time, self._pace * _GROWTH))

    def run(self, unit: range) -> Iterator[Change]:
        yield self.work(self.source.slice(unit.start, unit.stop), unit.start)

    def weight(self, span: range) -> int:
        return len(span)

    def progress(self, description: str | None, done: int) -> Progress:
        return Progress(label_of(self.work, description), self.total, done=done)


class SourceJob(Job):
    """The pieces of a source. Progress is in bytes, or in rows where the sizes are unknown."""

    work: Source

    def __init__(self, source: Source) -> None:
        self.work = source

    @cached_property
    def _ends(self) -> list[int]:
        return [0, *accumulate(self.work.weights())]  # Planning may read the files, which a cache hit must not.

    @property
    def total(self) -> int:
        return len(self._ends) - 1

    def run(self, unit: range) -> Iterator[Change]:
        for table in self.work.read(unit.start):
            yield Change(table, tuple(table.schema.names), table.num_rows)

    def weight(self, span: range) -> int:
        return self._ends[span.stop] - self._ends[span.start]

    def progress(self, description: str | None, done: int) -> Progress:
        if self._ends[-1]:
            return Progress(label_of(self.work, description), self._ends[-1], "B", done)
        return Progress(label_of(self.work, description), None)

    def progress_of(self, change: Change) -> int:
        return int(change.new.get_total_buffer_size()) if self._ends[-1] else change.num_rows


def label_of(work: Any, description: str | None) -> str:
    """What to call an operation or source in a progress bar, a message or the list of the cache."""
    kind = type(work).__name__
    function = getattr(getattr(work, "call", work), "function", None)
    name = getattr(function, "__name__", type(function).__name__)
    return f"{kind}({name})" if function is not None and description in (None, kind) else description or kind
