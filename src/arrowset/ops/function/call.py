"""Calling a user's function on the rows of a batch, as `map` and `filter` both do."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import repeat
from sys import getrefcount
from typing import Any, NamedTuple, Self

from arrowset.arguments import as_names
from arrowset.formats.codec import codec_for
from arrowset.formats.spec import PLAIN, Format
from arrowset.ops.function.lazy import Cells, LazyRow
from arrowset.ops.function.snapshots import SCALARS, all_scalars, snapshot
from arrowset.run.runner import current_rank
from arrowset.table.selection import Range, in_ranges
from arrowset.table.view import View

_MOST_ROWS = 1000
_CONCURRENT_BATCHES = 64
_JOINED_BYTES = 1 << 20


class Outcome(NamedTuple):
    """What a function returned for each row of one batch, or once for all of it, and what became of its arguments."""

    start: int
    cells: Cells
    kept: dict[int, LazyRow] | None  # The lazy arguments that were changed or held on to. None if it got no such.
    results: list[Any]
    waits: bool = True  # Whether the function is called again before the results are used.


@dataclass(frozen=True)
class Call:
    """A function, and how it is called. A `batch_size` of None is the whole dataset."""

    function: Any
    format: Format = PLAIN
    batched: bool = False
    batch_size: int | None = _MOST_ROWS
    input_columns: tuple[str, ...] = ()
    with_indices: bool = False
    with_rank: bool = False
    fn_kwargs: Mapping[str, Any] | None = None

    @classmethod
    def of(
        cls,
        function: Any,
        format: Format,
        batched: bool,
        batch_size: int | None,
        input_columns: str | Sequence[str] | None,
        with_indices: bool,
        with_rank: bool,
        fn_kwargs: Mapping[str, Any] | None,
    ) -> Self:
        """The call that the arguments of `map` or `filter` describe. By row, `batch_size` only caps the rows held."""
        if format.columns is not None:  # As in `datasets`, the function sees every column in the format.
            format = replace(format, columns=None)
        size = batch_size if batch_size and batch_size > 0 else None
        return cls(function, format, batched, size, as_names(input_columns), with_indices, with_rank, fn_kwargs)

    @property
    def rowwise(self) -> bool:
        return not self.batched and not self.is_async

    @property
    def is_async(self) -> bool:
        function = self.function
        while isinstance(function, partial):
            function = function.func
        return inspect.iscoroutinefunction(function if inspect.isroutine(function) else type(function).__call__)

    def reads(self, source: View) -> Sequence[str]:
        """The columns that the function can see."""
        if self.input_columns:
            return source.project(list(dict.fromkeys(self.input_columns))).names
        return source.names

    def batch_rows(self, source: View) -> int:
        """The rows to take at a time."""
        if self.batched:
            return (self.batch_size or source.num_rows or 1) * (_CONCURRENT_BATCHES if self.is_async else 1)
        return min(self.batch_size or _MOST_ROWS, source.rows_in())

    def __call__(self, batch: View, start: int, watched: bool) -> Iterable[Outcome]:
        """Call the function. There is one outcome, unless `batch` holds several batches of a batched function.

        Be done with each outcome before taking the next. `watched` says that changes in place will be looked for.
        """
        size = self.batch_size if self.batched and self.batch_size else max(batch.num_rows, 1)
        parts = [batch] if batch.num_rows <= size else map(batch.select, map(Range, in_ranges(batch.num_rows, size)))
        is_async, codec = self.is_async, codec_for(batch.schema, self.format)
        outcomes = (
            self._call(Cells(part, codec, self.batched, watched), start + at * size, is_async or not self.batched)
            for at, part in enumerate(parts)
        )
        if not is_async:
            return outcomes
        self._await(started := list(outcomes))
        return started

    def _await(self, outcomes: Sequence[Outcome]) -> None:
        if self.is_async and outcomes[0].results:
            from arrowset.ops.function.awaiting import await_all

            await_all([self._awaited(each, at) for each in outcomes for at in range(len(each.results))])

    def _call(self, cells: Cells, start: int, waits: bool) -> Outcome:
        is_lazy = cells.codec.by_column and not self.input_columns
        outcome = Outcome(start, cells, {} if is_lazy else None, [], waits)
        self._invoke(outcome, [] if is_lazy or not cells.batch.num_rows else self._eager_arguments(cells))
        return outcome

    def _invoke(self, outcome: Outcome, streams: list[Iterable[Any]]) -> None:
        """Fill in the results. `streams` has the values of each argument that is not lazy."""
        start, rows = outcome.start, outcome.cells.batch.num_rows
        count = min(rows, 1) if self.batched else rows
        if self.with_indices:
            streams.append(self._indices(range(start, start + rows)))
        if self.with_rank:
            streams.append(repeat(current_rank(), count))
        function = partial(self.function, **self.fn_kwargs) if self.fn_kwargs else self.function
        try:
            if outcome.kept is not None:
                _call_lazily(function, count, list(zip(*streams, strict=False)), outcome)
            elif count:
                _call_eagerly(function, streams, outcome)
        except Exception as error:
            self._name_rows(error, outcome, len(outcome.results))
            raise

    def _indices(self, rows: range) -> Iterable[Any]:
        return [list(rows)] if self.batched else rows

    def _eager_arguments(self, cells: Cells) -> list[Iterable[Any]]:
        if cells.codec.by_column:
            return [cells[name] for name in self.input_columns]
        batch = cells.batch.project(self.reads(cells.batch))
        table = batch.table()
        if table.num_columns and table.column(0).num_chunks > 2 and len(table) <= batch.rows_in(_JOINED_BYTES):
            table = table.combine_chunks()  # Every later step would pay for each of its tiny chunks.
        cells.table = table
        codec = codec_for(table.schema, self.format)
        inputs = [codec.batch(table)] if self.batched else codec.rows(table)
        return [[each[name] for each in inputs] for name in self.input_columns] or [inputs]

    async def _awaited(self, outcome: Outcome, index: int) -> None:
        try:
            result = await outcome.results[index]
            outcome.cells.detach(index)
            outcome.results[index] = _own(result, outcome.cells, index) if outcome.waits else result
            if outcome.waits and outcome.kept and index in outcome.kept and result is not outcome.kept[index]:
                _own(outcome.kept[index], outcome.cells, index)
        except Exception as error:
            self._name_rows(error, outcome, index)
            raise

    def place(self, outcome: Outcome, index: int = 0) -> str:
        """The row or rows of one call, for a message."""
        if self.batched:
            return f"rows {outcome.start} to {outcome.start + outcome.cells.batch.num_rows - 1}"
        return f"row {outcome.start + index}"

    def _name_rows(self, error: Exception, outcome: Outcome, index: int) -> None:
        name = getattr(self.function, "__name__", type(self.function).__name__)
        error.add_note(f"This happened in {name}, at {self.place(outcome, index)} of the dataset.")


def _keeper(outcome: Outcome) -> Callable[[Any], None]:
    """What adds a result to `outcome`."""
    cells, results = outcome.cells, outcome.results
    if not outcome.waits:
        return results.append

    def add(result: Any) -> None:
        if cells.records:
            cells.detach(len(results))
        results.append(result if type(result) in SCALARS else _own(result, cells, len(results)))

    return add


def _own(result: Any, cells: Cells, index: int) -> Any:
    """A copy of a result that waits for later calls: the function may fill one dict, list or array again.

    The call's own argument and values stay the same objects, so that they are still known as unchanged.
    """
    kind = type(result)
    if kind is dict:
        if not cells.dicts or result is not cells.dicts[index]:
            result = result.copy()
        return result if all_scalars(result.values()) else _own_values(result, cells, index)
    if kind is LazyRow:
        if result.changes and not all_scalars(result.changes.values()):
            _own_values(result.changes, cells, index)
        return result
    return snapshot(result)


def _own_values(values: dict[str, Any], cells: Cells, index: int) -> dict[str, Any]:
    for name, value in values.items():
        if value is not cells.given(name, index):
            values[name] = snapshot(value)
    return values


def _call_lazily(function: Callable[..., Any], count: int, extras: list[tuple[Any, ...]], outcome: Outcome) -> None:
    """Making a mapping costs more than most calls, so one moves from row to row until a call changes or keeps it."""
    cells, kept, append, add = outcome.cells, outcome.kept, outcome.results.append, _keeper(outcome)
    assert kept is not None
    row = LazyRow(cells, 0)
    unshared = getrefcount(row)
    for row.index in range(count):
        result = function(row, *extras[row.index]) if extras else function(row)
        if type(result) is bool:  # A filter's, which is not worth a call.
            append(result)
        else:
            add(result)
        if getrefcount(row) != unshared or row.changes is not None:
            if outcome.waits and result is not row:
                _own(row, cells, row.index)
            kept[row.index] = row
            row = LazyRow(cells, 0)


def _call_eagerly(function: Callable[..., Any], streams: list[Iterable[Any]], outcome: Outcome) -> None:
    # Not the built-in map, which would take a StopIteration from the function for the end of the rows.
    append, add = outcome.results.append, _keeper(outcome)
    if len(streams) == 1:
        for argument in streams[0]:
            result = function(argument)
            (append if type(result) is bool else add)(result)
    else:
        for arguments in zip(*streams, strict=False):
            add(function(*arguments))
