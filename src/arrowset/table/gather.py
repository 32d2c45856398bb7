"""Gathering rows from a chunked column.

Arrow's own `take` first joins all the chunks of a column, which for a mapped file means reading all of it. Here a
plan says which rows come from which chunk, so only those rows are read, and one plan serves every column that has the
same chunk boundaries.
"""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from arrowset.schema.arrays import chunks_of, from_numpy
from arrowset.schema.base import Values
from arrowset.table.selection import IndexArray, Rows, as_array

Chunks: TypeAlias = Callable[[int], pa.Array]
Plan: TypeAlias = Callable[[Chunks], Values]

# A call of `take` costs about as much as slicing out this many single rows.
_ROWS_WORTH_A_TAKE = 4
_FEW_CHUNKS = 8
_BYTES_OF_2_31_BITS = 1 << 28
_OVERFLOW = (pa.ArrowInvalid, pa.ArrowCapacityError)


@cache
def _take_kernel() -> tuple[Any, Any]:
    import pyarrow.compute as pc

    return pc.get_function("array_take").call, pc.TakeOptions(boundscheck=False)


def take(array: pa.Array, indices: pa.Array) -> Values:
    """The rows of one array at `indices`, which are in bounds. Chunked if they pass 2^31 bytes or items."""
    call, options = _take_kernel()
    try:
        taken = call([array, indices], options)
        if taken.type.num_fields and taken.get_total_buffer_size() >= _BYTES_OF_2_31_BITS:
            taken.validate(full=True)  # The offsets of lists overflow without an error.
        return taken
    except _OVERFLOW:
        if len(indices) < 2:
            raise
        half = len(indices) // 2
        return chain([take(array, indices[:half]), take(array, indices[half:])])


def chain(pieces: Sequence[Values]) -> pa.ChunkedArray:
    """One or more pieces end to end, without a copy."""
    if any(map(_has_many_chunks, pieces)):
        return pa.concat_tables([pa.Table.from_arrays([piece], [""]) for piece in pieces]).column(0)
    return pa.chunked_array([chunk for piece in pieces for chunk in chunks_of(piece)], pieces[0].type)


def join(pieces: Sequence[Values]) -> Values:
    """One or more pieces end to end, as one array unless they pass 2^31 bytes or items."""
    try:
        if _has_many_chunks(pieces[0]):
            joined = pa.Table.from_arrays([chain(pieces)], [""]).combine_chunks().column(0)
            return joined.chunk(0) if joined.num_chunks == 1 else joined
        arrays = [chunk for piece in pieces for chunk in chunks_of(piece)]
        return arrays[0] if len(arrays) == 1 else pa.concat_arrays(arrays)
    except _OVERFLOW:
        return chain(pieces)


def _has_many_chunks(values: Values) -> bool:
    """Whether to leave its chunks to a table's methods, which make no Python object of each."""
    return type(values) is pa.ChunkedArray and values.num_chunks > _FEW_CHUNKS


def plan(bounds: NDArray[np.int64], rows: Rows) -> Plan:
    """How to gather `rows` from any column whose chunk `k` holds the rows `bounds[k]..bounds[k + 1]`."""
    if len(rows) == 0:
        return lambda chunk: chunk(0).slice(0, 0)
    if isinstance(rows, range) and (rows.step == 1 or len(rows) == 1):
        return _plan_span(bounds.data, rows.start, rows.start + len(rows))
    rows = as_array(rows)
    if len(bounds) == 2:
        indices = from_numpy(rows)
        return lambda chunk: take(chunk(0), indices)
    return _plan_scattered(bounds, rows)


def _plan_span(bounds: Sequence[int], start: int, stop: int) -> Plan:
    first = bisect_right(bounds, start) - 1
    offset = start - bounds[first]
    if stop <= bounds[first + 1]:
        return lambda chunk: chunk(first).slice(offset, stop - start)
    last = bisect_right(bounds, stop - 1) - 1
    return lambda chunk: pa.chunked_array(
        [chunk(first).slice(offset), *map(chunk, range(first + 1, last)), chunk(last).slice(0, stop - bounds[last])]
    )


def _plan_scattered(bounds: NDArray[np.int64], rows: IndexArray) -> Plan:
    rows = rows.astype(np.int64, copy=False)
    owners = bounds.searchsorted(rows, "right") - 1
    local = rows - bounds[owners]
    ascending = bool((owners[1:] >= owners[:-1]).all())
    # NumPy sorts 16-bit keys by radix, in linear time.
    order = (
        None if ascending else (owners.astype(np.uint16) if len(bounds) < 1 << 16 else owners).argsort(kind="stable")
    )
    grouped = owners if order is None else owners[order]
    starts = [0, *((grouped[1:] != grouped[:-1]).nonzero()[0] + 1).tolist()]
    if len(rows) < _ROWS_WORTH_A_TAKE * len(starts):
        places = list(zip(owners.tolist(), local.tolist(), strict=True))
        return lambda chunk: join([chunk(owner).slice(row, 1) for owner, row in places])

    indices = from_numpy(local if order is None else local[order])
    runs = [(grouped.item(start), indices.slice(start, stop - start)) for start, stop in pairwise([*starts, len(rows)])]

    def by_chunk(chunk: Chunks) -> Values:
        return join([take(chunk(owner), run) for owner, run in runs])

    if order is None:
        return by_chunk
    inverse = np.empty_like(order)
    inverse[order] = np.arange(len(order))
    restore = from_numpy(inverse)

    def in_order(chunk: Chunks) -> Values:
        gathered = by_chunk(chunk)
        if isinstance(gathered, pa.Array):
            return take(gathered, restore)
        return chain([_plan_scattered(bounds, half)(chunk) for half in np.array_split(rows, 2)])

    return in_order
