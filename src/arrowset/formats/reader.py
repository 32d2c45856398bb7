"""Reading a view in a format.

Single rows and short ranges never become Arrow objects: each chunk that is touched gets a closure over its buffers,
which later reads call again. Scattered rows are gathered first, and converted in bulk.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import chain
from typing import Any, TypeGuard

import pyarrow as pa

from arrowset.formats.codec import codec_for, transpose
from arrowset.formats.spec import Format
from arrowset.table.buffers import Get
from arrowset.table.pylist import struct_getter
from arrowset.table.selection import Indices, Range, Rows, Selection, in_ranges
from arrowset.table.stored import Stored
from arrowset.table.view import View

_KEPT_CHUNKS = 1 << 14
_SLICED_CHUNKS = 1000  # Arrow finds a slice by going through the chunks.
_FEW_ROWS = 64
# Iteration converts this much ahead: enough to spread the fixed costs, little enough to stay in the processor's cache.
_AHEAD_ROWS = 256
_AHEAD_BYTES = 1 << 18


class Reader:
    """Reads rows, batches and columns at positions that the caller has checked. It prepares only what is read."""

    def __init__(self, view: View, format: Format) -> None:
        self.codec = codec_for(view.schema, format)
        self._whole = view
        self._view = view if format.columns is None else view.project(self.codec.names)
        self._getters: dict[str, Get] = {}
        self._spanners: dict[str, _PerChunk] = {}

    @cached_property
    def row(self) -> Get:
        """The function from a position to its row."""
        view, codec = self._view, self.codec
        if not codec.by_column:
            table_at = self._table_at
            return lambda position: codec.row(table_at(range(position, position + 1)))
        getters = {name: self._stored_getter(name) for name in codec.names}
        selections = {name: view.locate(name)[1] for name in codec.names}
        if len(shared := set(selections.values())) == 1:
            return _through(shared.pop(), struct_getter(getters))
        return struct_getter({name: _through(selections[name], get) for name, get in getters.items()})

    def rows(self, rows: Rows) -> list[Any]:
        """The batch at `rows`, split into rows. A transform is called once for them all."""
        if self.codec.format.type in ("arrow", "polars"):
            return self.codec.rows(self._view.table(rows))
        batch = self.batch(rows)
        if self.codec.by_column:
            return transpose(batch, len(rows))
        columns = dict(batch.items())  # A transform may change the number of rows.
        return transpose(columns, len(next(iter(columns.values()), rows)))

    def batch(self, rows: Rows) -> Any:
        """The rows at the given positions, as one batch."""
        if not self.codec.by_column:
            return self.codec.batch(self._table_at(rows))
        return {name: self.column(name, rows) for name in self.codec.names}

    def column(self, name: str, rows: Rows) -> Any:
        """One column at the given positions, as it stands in a batch."""
        stored, selection = self._whole.locate(name)
        if self.codec.format.type == "custom" and name in self.codec.names:
            return self.batch(rows)[name]  # The transform may need the other columns.
        picked = selection.resolve(rows)
        found = self._without_arrow(name, stored, picked) if self.codec.by_column and len(picked) else None
        return self.codec.column(name, stored.gather(picked)) if found is None else found

    def iter_rows(self) -> Iterator[Any]:
        """Every row, in order."""
        view, codec = self._view, self.codec
        if not codec.by_column or codec.decodes:
            return map(self.row, range(view.num_rows))
        ranges = in_ranges(view.num_rows, min(view.rows_in(_AHEAD_BYTES), _AHEAD_ROWS))
        return chain.from_iterable(map(codec.rows, map(view.table, ranges)))

    def iter_batches(self, batch_size: int, drop_last: bool = False) -> Iterator[Any]:
        """Every row, in order, in batches."""
        count = self._view.num_rows
        return map(self.batch, in_ranges(count - count % batch_size if drop_last else count, batch_size))

    @cached_property
    def _table_at(self) -> Callable[[Rows], pa.Table]:
        """`view.table`, but slicing one kept table where that is possible, which costs no call for each column."""
        view = self._view
        for stored, selection in map(view.locate, view.names):
            if not isinstance(selection, Range) or selection.rows.step != 1 or stored.data.num_chunks > _SLICED_CHUNKS:
                return view.table
        whole = view.table()
        return lambda rows: whole.slice(rows.start, len(rows)) if _is_span(rows) else view.table(rows)

    def _stored_getter(self, name: str) -> Get:
        if name not in self._getters:
            self._getters[name] = _getter(self._whole.locate(name)[0], self.codec.converter(name).getter)
        return self._getters[name]

    def _without_arrow(self, name: str, stored: Stored, rows: Rows) -> Any:
        """A column's batch straight from its buffers, if the rows are few, dense, or together in one chunk."""
        if not isinstance(rows, range):
            if len(rows) <= _FEW_ROWS and self.codec.format.type is None:
                return list(map(self._stored_getter(name), rows.tolist()))
            dense = stored.scattered.dense(rows)
            return None if dense is None else self.codec.converter(name).dense(dense)
        spanners = self._spanners.get(name)
        if spanners is None:
            spanners = self._spanners[name] = _PerChunk(stored, self.codec.converter(name).spanner)
        bounds = spanners.bounds
        index = bisect_right(bounds, rows.start) - 1
        if rows.step == 1 and rows.stop <= bounds[index + 1]:
            return spanners[index](rows.start - bounds[index], rows.stop - bounds[index])
        return None


class _PerChunk(dict[int, Any]):
    """What `build` makes of each chunk of a column, made when first asked for."""

    def __init__(self, stored: Stored, build: Callable[[pa.Array], Any]) -> None:
        self.bounds = stored.bounds.data
        self._stored = stored
        self._build = build

    def __missing__(self, index: int) -> Any:
        if len(self) >= _KEPT_CHUNKS:
            self.clear()
        built = self[index] = self._build(self._stored.chunk(index))
        return built


def _getter(stored: Stored, build: Callable[[pa.Array], Get]) -> Get:
    if stored.data.num_chunks == 1:
        return build(stored.chunk(0))
    getters = _PerChunk(stored, build)
    bounds = getters.bounds
    last: tuple[int, int, Any] = (0, 0, None)

    def get(row: int) -> Any:
        nonlocal last
        start, stop, get_in_chunk = last
        if not start <= row < stop:
            index = bisect_right(bounds, row) - 1
            start, stop, get_in_chunk = last = (bounds[index], bounds[index + 1], getters[index])
        return get_in_chunk(row - start)

    return get


def _through(selection: Selection, get: Get) -> Get:
    if isinstance(selection, Range):
        rows = selection.rows
        return get if rows.start == 0 and rows.step == 1 else lambda position: get(rows[position])
    at = selection.array.data.__getitem__ if isinstance(selection, Indices) else selection.at
    return lambda position: get(at(position))


def _is_span(rows: Rows) -> TypeGuard[range]:
    return isinstance(rows, range) and rows.step == 1 and len(rows) > 0
