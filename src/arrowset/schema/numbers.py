"""Lists of Python numbers, and NumPy arrays, as Arrow arrays without a Python step for each element.

Arrow's own converter takes True for 1 and 1 for 1.0, so its input would need a pass that checks each type, which
costs as much as converting. `marshal` does both at once, and faster than either: it writes a one-byte tag for the
exact type and then the number, so a list of one type is an array of fixed-size records that NumPy can check and read.
"""

import marshal
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from arrowset.schema.arrays import Typed, from_numpy, from_objects, list_array, to_numpy
from arrowset.schema.base import check_depth
from arrowset.schema.containers import List
from arrowset.schema.scalars import scalar_feature

_MARSHAL_VERSION = 2  # The last one that writes a repeated object in full.
_HEADER_BYTES = 5  # The tag and the length of a list or a tuple.
_NUMBERS = {
    int: (ord("i"), np.dtype([("tag", "u1"), ("number", "<i4")]), np.int64),
    float: (ord("g"), np.dtype([("tag", "u1"), ("number", "<f8")]), np.float64),
}
_SEQUENCE_TAGS: dict[type, int] = {list: ord("["), tuple: ord("(")}
# Longer rows are flattened first: that is cheap for them, and they are more often ragged.
_SHORT_ROW = 8


def uniform_numbers(values: list[Any], depth: int) -> Typed | None:
    """The array for a list of floats, of just 32-bit ints, or of short rows of one length of either; else None."""
    if type(values[0]) is float:
        return _floats(values)
    numbers = _marshalled(values)
    return None if numbers is None else encode_ndarray(numbers, depth)


def _floats(values: list[Any]) -> Typed | None:
    """Among floats, Arrow takes None and exact integers as we do. Only a 0 or a 1 may have been a bool."""
    try:
        array = from_objects(values, pa.float64())
    except (pa.ArrowException, OverflowError):
        return None
    numbers = to_numpy(array)
    suspects = np.flatnonzero((numbers == 0) | (numbers == 1)).tolist()
    if not {float, int, type(None)}.issuperset(map(type, map(values.__getitem__, suspects))):
        return None
    return Typed(scalar_feature(array.type), array)


def _marshalled(values: list[Any]) -> np.ndarray | None:
    first, last = values[0], values[-1]
    row_tag = _SEQUENCE_TAGS.get(type(first))
    if type(last) is not type(first) or (row_tag and not 0 < len(first) == len(last) <= _SHORT_ROW):
        return None
    if (number := _NUMBERS.get(type(first[0] if row_tag else first))) is None:
        return None
    tag, record, dtype = number
    if row_tag:
        record = np.dtype([("tag", "u1"), ("length", "<i4"), ("items", record, (len(first),))])
    try:
        data = marshal.dumps(values, _MARSHAL_VERSION)
    except ValueError:
        return None
    if len(data) != _HEADER_BYTES + len(values) * record.itemsize:
        return None
    records = np.frombuffer(data, record, offset=_HEADER_BYTES)
    if row_tag:
        if np.count_nonzero((records["tag"] != row_tag) | (records["length"] != len(first))):
            return None
        records = records["items"]
    return None if np.count_nonzero(records["tag"] != tag) else records["number"].astype(dtype)


def lengths_of(rows: Sequence[Any]) -> np.ndarray:
    """The length of each row."""
    return np.array(list(map(len, rows)), np.int64)


def encode_ndarray(values: np.ndarray, depth: int = 0) -> Typed:
    """The rows of an array of numbers or times, with a list for each further axis. It shares the array's memory."""
    check_depth(depth + values.ndim - 1)
    flat = values.astype(values.dtype.newbyteorder("="), copy=False).reshape(-1)
    array = from_numpy(flat) if flat.dtype.kind in "biuf" else from_objects(flat)  # type: ignore[arg-type]
    feature: Any = scalar_feature(array.type)
    for axis in range(values.ndim - 1, 0, -1):
        rows = math.prod(values.shape[:axis])
        array, feature = list_array(np.arange(rows + 1) * values.shape[axis], array), List(feature)
    return Typed(feature, array)


def is_plain(values: np.ndarray) -> bool:
    """Whether `encode_ndarray` takes this array."""
    return values.dtype.kind in "biufMm" and values.itemsize <= 8 and not hasattr(values, "mask")


def as_ndarray(tensor: Any) -> np.ndarray:
    """The NumPy array of a tensor of any framework. Floats that NumPy lacks, such as bfloat16, become float32."""
    if hasattr(tensor, "detach"):
        try:
            return np.asarray(tensor.numpy(force=True))
        except TypeError:
            return np.asarray(tensor.float().numpy(force=True))
    values = np.asarray(tensor) if isinstance(tensor, np.matrix) else np.asanyarray(tensor)
    return values.astype(np.float32) if values.dtype.name.startswith(("bfloat", "float8")) else values
