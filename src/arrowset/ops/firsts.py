"""Where each value first appears, in a column of integers or short strings that fits in memory.

A hash table with millions of entries misses the processor's cache on every row. So the rows are first dealt into parts
by a few of their bytes, which keeps equal values together, and each part gets a small table on one of the threads.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from arrowset.config import cpu_count
from arrowset.schema.arrays import from_numpy, to_numpy
from arrowset.schema.base import Values
from arrowset.table.buffers import STRINGS, mask_of, offsets
from arrowset.table.gather import join
from arrowset.table.selection import IndexArray, in_ranges

_PART_BITS = 6
_BLOCK_ROWS = 1 << 17
_SHORT_BYTES = 128
_MIXER = np.uint32(0x9E3779B1)

Share = tuple[pa.Array, IndexArray]  # The values of one block that belong to one part, and their rows.


def suits(kind: pa.DataType, row_bytes: float) -> bool:
    """Whether `first_appearances` takes such values, and dealing them costs less than it saves."""
    return (pa.types.is_integer(kind) or kind.id in STRINGS) and row_bytes <= _SHORT_BYTES


def first_appearances(values: Values) -> NDArray[np.bool_]:
    """Whether each value differs from all before it. Nulls equal each other."""
    is_first = np.zeros(len(values), np.bool_)

    def mark(shares: tuple[Share, ...]) -> None:
        rows = np.concatenate([rows for _, rows in shares])
        if len(rows):
            numbered = pa.concat_arrays([part for part, _ in shares]).dictionary_encode(null_encoding="encode")
            highest = np.maximum.accumulate(to_numpy(numbered.indices))  # Each new value gets the next number.
            is_first[rows[np.append(True, highest[1:] > highest[:-1])]] = True

    with ThreadPoolExecutor(cpu_count()) as pool:
        dealt = pool.map(lambda rows: _dealt(values, rows), in_ranges(len(values), _BLOCK_ROWS))
        list(pool.map(mark, zip(*dealt, strict=True)))
    return is_first


def _dealt(values: Values, rows: range) -> list[Share]:
    block = join([values.slice(rows.start, len(rows))])
    parts = _parts_of(block)
    order = parts.argsort(kind="stable")
    cuts = np.bincount(parts, minlength=1 << _PART_BITS).cumsum().tolist()
    grouped, places = block.take(from_numpy(order)), (order + rows.start).astype(np.uint32)
    return [(grouped[start:stop], places[start:stop]) for start, stop in zip([0, *cuts], cuts, strict=False)]


def _parts_of(block: pa.Array) -> NDArray[np.uint8]:
    if block.type.id in STRINGS:
        bounds, data = np.asarray(offsets(block)), np.frombuffer(block.buffers()[2] or b"\0", np.uint8)
        lengths = np.diff(bounds)
        codes = lengths.astype(np.uint32)
        for place in (lengths - 1, lengths * 3 // 4, lengths // 2):
            codes = codes * _MIXER + data.take(bounds[:-1] + place, mode="clip")
        codes[lengths == 0] = 0
    else:
        numbers = to_numpy(block).astype(np.uint64)
        codes = (numbers ^ numbers >> np.uint64(32)).astype(np.uint32)
    if block.null_count:
        codes[mask_of(block.is_null())] = 0
    return (codes * _MIXER >> np.uint32(32 - _PART_BITS)).astype(np.uint8)
