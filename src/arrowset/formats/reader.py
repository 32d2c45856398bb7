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

from arrowset.formats.codec import FrameCodec, TransformCodec, codec_for, transpose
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
# Small batches of scattered rows are gathered this much at a time.
_GATHERED_ROWS = 4096
_GATHERED_BYTES = 1 << 21
_FEWEST_GATHERED_BATCHES = 8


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
        if isinstance(codec, FrameCodec):
            table_at = self._table_at
            return lambda position: codec.row(table_at(range(position, position + 1)))
        getters = {name: self._stored_getter(name) for name in codec.names}
        selections = {name: view.locate(name)[1] for name in codec.names}
        if len(shared := set(selections.values())) == 1:
            row = _through(shared.pop(), struct_getter(getters))
        else:
            row = struct_getter({name: _through(selections[name], get) for name, get in getters.items()})
        if isinstance(codec, TransformCodec):
            return lambda at: codec.only_row(codec.transformed({name: [value] for name, value in row(at).items()}))
        return row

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
        codec = self.codec
        if isinstance(codec, FrameCodec):
            return codec.batch(self._table_at(rows))
        resolved: dict[Selection, Rows] = {}
        batch = {}
        for name, stored, selection in self._located:
            if selection not in resolved:
                resolved[selection] = selection.resolve(rows)
            batch[name] = self._column(name, stored, resolved[selection])
        return codec.transformed(batch) if isinstance(codec, TransformCodec) else batch

    def column(self, name: str, rows: Rows) -> Any:
        """One column at the given positions, as it stands in a batch."""
        stored, selection = self._whole.locate(name)
        if self.codec.format.type == "custom" and name in self.codec.names:
            return self.batch(rows)[name]  # The transform may need the other columns.
        if isinstance(self.codec, FrameCodec):
            return self.codec.column(name, stored.gather(selection.resolve(rows)))
        return self._column(name, stored, selection.resolve(rows))

    def iter_rows(self) -> Iterator[Any]:
        """Every row, in order."""
        view, codec = self._view, self.codec
        if not codec.by_column or codec.decodes:
            return map(self.row, range(view.num_rows))
        ranges = in_ranges(view.num_rows, min(view.rows_in(_AHEAD_BYTES), _AHEAD_ROWS))
        return chain.from_iterable(map(codec.rows, map(view.table, ranges)))

    def iter_batches(self, batch_size: int, drop_last: bool = False) -> Iterator[Any]:
        """Every row, in order, in batches."""
        view, codec = self._view, self.codec
        count = view.num_rows - view.num_rows % batch_size if drop_last else view.num_rows
        ahead = min(view.rows_in(_GATHERED_BYTES), _GATHERED_ROWS) // batch_size
        if ahead < _FEWEST_GATHERED_BATCHES or (view.is_adjacent and not isinstance(codec, FrameCodec)):
            return map(self.batch, in_ranges(count, batch_size))
        blocks = (View.from_table(view.table(rows)) for rows in in_ranges(count, ahead * batch_size))
        return chain.from_iterable(
            map(Reader(block, codec.format).batch, in_ranges(block.num_rows, batch_size)) for block in blocks
        )

    @cached_property
    def _table_at(self) -> Callable[[Rows], pa.Table]:
        """`view.table`, but slicing one kept table where that is possible, which costs no call for each column."""
        view = self._view
        if view.is_adjacent and all(stored.data.num_chunks <= _SLICED_CHUNKS for _, stored, _ in self._located):
            whole = view.table()
            return lambda rows: whole.slice(rows.start, len(rows)) if _is_span(rows) else view.table(rows)
        cells = [_through(selection, _getter(stored, _slicer)) for _, stored, selection in self._located]

        def table_at(rows: Rows) -> pa.Table:
            if len(rows) != 1 or not cells:
                return view.table(rows)
            row = int(rows[0])
            return pa.Table.from_batches(
                [pa.RecordBatch.from_arrays([cell(row) for cell in cells], schema=view.schema)]
            )

        return table_at

    def _stored_getter(self, name: str) -> Get:
        if name not in self._getters:
            self._getters[name] = _getter(self._whole.locate(name)[0], self.codec.converter(name).getter)
        return self._getters[name]

    @cached_property
    def _located(self) -> list[tuple[str, Stored, Selection]]:
        return [(name, *self._view.locate(name)) for name in self.codec.names]

    def _column(self, name: str, stored: Stored, rows: Rows) -> Any:
        """The batch of some stored rows: straight from the buffers if they are together in one chunk, few, or dense."""
        if _is_span(rows):
            spanners = self._spanners.get(name)
            if spanners is None:
                spanners = self._spanners[name] = _PerChunk(stored, self.codec.converter(name).spanner)
            bounds = spanners.bounds
            index = bisect_right(bounds, rows.start) - 1
            if rows.stop <= bounds[index + 1]:
                return spanners[index](rows.start - bounds[index], rows.stop - bounds[index])
        elif len(rows) and not isinstance(rows, range):
            if len(rows) <= _FEW_ROWS and self.codec.format.type in (None, "custom"):
                return list(map(self._stored_getter(name), rows.tolist()))
            if (dense := stored.scattered.dense(rows)) is not None:
                return self.codec.converter(name).dense(dense)
        return self.codec.column(name, stored.gather(rows))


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


def _slicer(chunk: pa.Array) -> Get:
    return lambda row: chunk.slice(row, 1)


def _through(selection: Selection, get: Get) -> Get:
    if isinstance(selection, Range):
        rows = selection.rows
        return get if rows.start == 0 and rows.step == 1 else lambda position: get(rows[position])
    at = selection.array.data.__getitem__ if isinstance(selection, Indices) else selection.at
    return lambda position: get(at(position))


def _is_span(rows: Rows) -> TypeGuard[range]:
    return isinstance(rows, range) and rows.step == 1 and len(rows) > 0
