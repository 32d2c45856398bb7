"""Views of an Arrow array's buffers, so that single values and ranges are read without a call into pyarrow.

Each view costs the same to build whatever the array's length, and is indexed by the array's own row numbers.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from arrowset.schema import arrays
from arrowset.schema.base import Values

Array = npt.NDArray[Any]
Get = Callable[[int], Any]
"""Returns the value of one row."""
Span = Callable[[int, int], Any]
"""Returns the rows from `start` up to `stop`, as one object."""

NUMBERS = arrays.NUMBERS
BOOL = pa.bool_().id
STRUCT = pa.struct([]).id
STRINGS = (pa.string().id, pa.large_string().id)
BINARIES = (pa.binary().id, pa.large_binary().id)
_FIXED_LIST = pa.list_(pa.null(), 1).id
LISTS = (pa.list_(pa.null()).id, pa.large_list(pa.null()).id, _FIXED_LIST)
LARGE = (LISTS[1], STRINGS[1], BINARIES[1])


class Bits:
    """A bitmap: the values of a boolean array, or which rows of any array are not null."""

    def __init__(self, buffer: pa.Buffer | None, offset: int) -> None:
        self._bytes = memoryview(buffer or b"").cast("B")
        self._offset = offset

    def at(self, row: int) -> bool:
        """One bit."""
        row += self._offset
        return self._bytes[row >> 3] >> (row & 7) & 1 == 1

    def __getitem__(self, rows: slice) -> Array:
        start, stop = rows.start + self._offset, rows.stop + self._offset
        packed = np.frombuffer(self._bytes[start >> 3 : (stop + 7) >> 3], np.uint8)
        return np.unpackbits(packed, bitorder="little")[start & 7 :][: stop - start].view(np.bool_)


def validity(array: pa.Array) -> Bits | None:
    """Which rows are not null, or None when all of them are."""
    return Bits(array.buffers()[0], array.offset) if array.null_count else None


def booleans(array: pa.Array) -> Bits:
    """The values of a boolean array. Those under nulls are arbitrary."""
    return Bits(array.buffers()[1], array.offset)


def mask_of(flags: Values) -> npt.NDArray[np.bool_]:
    """Arrow booleans as a NumPy mask. Null is false."""
    flags = arrays.concatenate(arrays.chunks_of(flags.fill_null(False) if flags.null_count else flags))
    return booleans(flags)[0 : len(flags)]


def offsets(array: pa.Array) -> "memoryview | range":
    """Where each row of a list array starts in `array.values`, or of a string array in its bytes; then the end."""
    kind = array.type.id
    if not len(array):
        return range(1)
    if kind != _FIXED_LIST:
        dtype, width = (np.int64, 8) if kind in LARGE else (np.int32, 4)
        return np.frombuffer(array.buffers()[1], dtype, len(array) + 1, array.offset * width).data
    if size := array.type.list_size:
        return range(array.offset * size, (array.offset + len(array)) * size + 1, size)
    return np.zeros(len(array) + 1, np.int8).data


def common_length(bounds: "memoryview | range", start: int, stop: int) -> int | None:
    """The length that all the lists from `start` up to `stop` have, if there is one."""
    first, last = bounds[start], bounds[stop]
    length, rest = divmod(last - first, stop - start)
    if rest:
        return None
    if isinstance(bounds, range) or not length or stop - start == 1:
        return length
    even = np.arange(first, last + 1, length, dtype=bounds.format)
    return length if even.tobytes() == bounds[start : stop + 1].tobytes() else None


def or_null(array: pa.Array, get: Get, null: Callable[[], Any] = lambda: None) -> Get:
    """`get`, but giving `null()` for the null rows of `array`."""
    valid = validity(array)
    if valid is None:
        return get
    is_valid = valid.at
    return lambda row: get(row) if is_valid(row) else null()
