"""Row numbers as users give them, checked against the length of a dataset."""

import operator
from array import array as packed
from collections.abc import Iterable
from typing import Any

import numpy as np

from arrowset.errors import ArgumentError, ArgumentTypeError, NegativeIndexError, RowIndexError
from arrowset.schema.numbers import as_ndarray
from arrowset.table.selection import IndexArray, Rows, as_array, as_range


def out_of_range(index: int, count: int) -> RowIndexError:
    """The error for a row that does not exist."""
    valid = f"its rows are 0 to {count - 1}" if count else "it is empty"
    return RowIndexError(f"Row {index} is out of range for a dataset of {count} rows: {valid}.")


def checked_rows(key: Any, count: int, from_end: bool) -> Rows:
    """The rows that a slice, range, mask or collection of integers names. An array that is returned is a new one."""
    if isinstance(key, slice):
        return range(count)[key]
    rows = key if isinstance(key, range) else as_range(_index_array(key, count))
    if len(rows) == 0:
        return range(0)
    low, high = sorted((rows[0], rows[-1])) if isinstance(rows, range) else (int(rows.min()), int(rows.max()))
    if high >= count or low < -count:
        raise out_of_range(high if high >= count else low, count)
    if low < 0:
        if not from_end:
            raise NegativeIndexError(f"Row {low} is negative, and rows are selected by the numbers 0 to {count - 1}.")
        return as_array(rows).astype(np.int64) % count
    return rows if isinstance(rows, range) or isinstance(key, list) else rows.astype(np.int64)


def _index_array(key: Any, count: int) -> IndexArray:
    if type(key) is list and key and type(key[0]) is int:
        try:
            return np.frombuffer(packed("q", key), np.int64)
        except (TypeError, OverflowError):
            pass
    if isinstance(key, str | bytes) or not isinstance(key, Iterable):
        raise ArgumentTypeError(
            f"Rows are chosen by an integer, a slice, a range, a mask or a list of integers, not by {key!r}."
        )
    array = as_ndarray(key) if hasattr(key, "__array__") else np.array(list(key))
    if array.dtype == np.bool_ and array.ndim == 1:
        if len(array) != count:
            raise RowIndexError(f"A mask needs one flag for each of the {count} rows, but this one has {len(array)}.")
        return array.nonzero()[0]
    if array.size and (array.dtype.kind not in "iu" or array.ndim != 1):
        raise RowIndexError(f"Row numbers must be a flat list of integers, but these are {array.dtype} {array.shape}.")
    return array


def shard_rows(count: int, num_shards: int, index: int, contiguous: bool) -> range:
    """The rows of one shard. The first shards get the rows that are left over."""
    num_shards, index = operator.index(num_shards), operator.index(index)
    if not 0 <= index < num_shards:
        raise ArgumentError(f"With {num_shards} shards, `index` must be from 0 to {num_shards - 1}, not {index}.")
    if not contiguous:
        return range(index, count, num_shards)
    size, extra = divmod(count, num_shards)
    return range(size * index + min(index, extra), size * (index + 1) + min(index + 1, extra))


def is_row_number(key: Any) -> bool:
    """Whether `key` is one integer: Python's, NumPy's or a tensor without dimensions."""
    return hasattr(key, "__index__") and not isinstance(key, bool | np.bool_) and getattr(key, "ndim", 0) == 0


def checked_row(key: Any, count: int) -> int:
    """The row that an integer names, counted from the end if it is negative."""
    row = operator.index(key)
    if not -count <= row < count:
        raise out_of_range(row, count)
    return row % count
