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

from arrowset.schema.arrays import Typed, from_numpy, from_objects, list_array
from arrowset.schema.base import check_depth
from arrowset.schema.containers import List
from arrowset.schema.dtypes import dtype_name
from arrowset.schema.scalars import Value

_MARSHAL_VERSION = 2  # The last one that writes a repeated object in full.
_HEADER_BYTES = 5  # The tag and the length of a list or a tuple.
_NUMBERS = {int: (b"i", "<i4", np.int64), float: (b"g", "<f8", np.float64)}
_SEQUENCE_TAGS = {list: b"[", tuple: b"("}
# Longer rows are flattened first: that is cheap for them, and they are more often ragged.
_SHORT_ROW = 8


def uniform_numbers(values: Sequence[Any]) -> np.ndarray | None:
    """The array for a list of just floats or just 32-bit ints, or of short rows of them of one length; else None."""
    first, last = values[0], values[-1]
    row_tag = _SEQUENCE_TAGS.get(type(first))
    if type(last) is not type(first) or (row_tag and not 0 < len(first) == len(last) <= _SHORT_ROW):
        return None
    if (number := _NUMBERS.get(type(first[0] if row_tag else first))) is None:
        return None
    tag, stored, dtype = number
    record = np.dtype([("tag", "u1"), ("number", stored)])
    if row_tag:
        record = np.dtype([("tag", "u1"), ("length", "<i4"), ("items", record, (len(first),))])
    try:
        data = marshal.dumps(values, _MARSHAL_VERSION)  # type: ignore[arg-type]
    except ValueError:
        return None
    if len(data) != _HEADER_BYTES + len(values) * record.itemsize:
        return None
    records = np.frombuffer(data, record, offset=_HEADER_BYTES)
    if row_tag:
        if (records["tag"] != row_tag[0]).any() or (records["length"] != len(first)).any():
            return None
        records = records["items"]
    return None if (records["tag"] != tag[0]).any() else records["number"].astype(dtype)


def lengths_of(rows: Sequence[Any]) -> np.ndarray:
    """The length of each row."""
    return np.array(list(map(len, rows)), np.int64)


def encode_ndarray(values: np.ndarray, depth: int = 0) -> Typed:
    """The rows of an array of numbers or times, with a list for each further axis. It shares the array's memory."""
    check_depth(depth + values.ndim - 1)
    flat = values.astype(values.dtype.newbyteorder("="), copy=False).reshape(-1)
    array = from_numpy(flat) if flat.dtype.kind in "biuf" else from_objects(flat)  # type: ignore[arg-type]
    feature: Any = Value(dtype_name(array.type))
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
        tensor = tensor.detach().cpu()
        if tensor.is_floating_point() and tensor.element_size() < 4 and not str(tensor.dtype).endswith(".float16"):
            tensor = tensor.float()
        return np.asarray(tensor.numpy())
    values = np.asanyarray(tensor.numpy() if hasattr(tensor, "numpy") else tensor)
    if isinstance(values, np.matrix):
        return np.asarray(values)
    return (
        values.astype(np.float32)
        if values.dtype.kind in "Vf" and values.dtype.name.startswith(("bfloat", "float8"))
        else values
    )
