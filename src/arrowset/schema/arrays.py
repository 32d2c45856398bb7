"""Building Arrow arrays from their buffers, and taking nested ones apart.

`pa.array` is avoided for NumPy input: it imports pandas on first use, and costs microseconds a call.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from arrowset.schema.base import FeatureType, Values

MAX_OFFSET = 2**31 - 2
_NAMES = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float16", "float32", "float64")
NUMBERS = {getattr(pa, name)().id: np.dtype(name) for name in _NAMES}
"""The NumPy dtype for the id of each numeric Arrow type."""


class Typed(NamedTuple):
    """An array of a plain storage type, and the feature that says what it means."""

    feature: FeatureType
    array: pa.Array


class OffsetOverflow(Exception):
    """The values need more than 32-bit offsets. Whoever holds the rows splits them, and tries again."""


def from_numpy(values: np.ndarray, valid: np.ndarray | None = None) -> pa.Array:
    """An array that shares the memory of flat NumPy numbers, and is null where `valid` is False."""
    data = _bits(values) if values.dtype.kind == "b" else pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(
        _arrow_type(values.dtype), len(values), [None if valid is None else _bits(valid), data]
    )


_arrow_type = functools.cache(pa.from_numpy_dtype)


def _bits(flags: np.ndarray) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))


def to_numpy(array: pa.Array) -> np.ndarray:
    """A view of an array of numbers. What stands in the place of a null is undefined."""
    dtype = NUMBERS[array.type.id]
    if not len(array):
        return np.empty(0, dtype)
    return np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * dtype.itemsize)


def from_objects(values: Sequence[Any], arrow_type: pa.DataType | None = None) -> pa.Array:
    """One array for a list of Python scalars."""
    try:
        array = pa.array(values, arrow_type, from_pandas=False)
    except pa.ArrowCapacityError as error:
        raise OffsetOverflow from error
    if isinstance(array, pa.ChunkedArray):
        raise OffsetOverflow
    return array


def concatenate(arrays: Sequence[pa.Array]) -> pa.Array:
    """One array for several of the same type."""
    try:
        return arrays[0] if len(arrays) == 1 else pa.concat_arrays(arrays)
    except (pa.ArrowInvalid, pa.ArrowCapacityError) as error:
        raise OffsetOverflow from error


def validity(array: pa.Array) -> pa.Buffer | None:
    """The bitmap of the values that are not null, starting at the array's first row."""
    if not array.null_count:
        return None
    valid = array.is_valid()
    return (pa.concat_arrays([valid]) if valid.offset else valid).buffers()[1]


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    """The n + 1 offsets of n lists."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def list_array(offsets: np.ndarray, items: pa.Array, valid: pa.Buffer | None = None, large: bool = False) -> pa.Array:
    """Lists of `items` between `offsets`, which start at 0."""
    if not large and len(items) > MAX_OFFSET:
        raise OffsetOverflow
    buffers = [valid, pa.py_buffer(np.ascontiguousarray(offsets, np.int64 if large else np.int32))]
    list_type = pa.large_list(items.type) if large else pa.list_(items.type)
    return pa.Array.from_buffers(list_type, len(offsets) - 1, buffers, children=[items])


def string_array(
    offsets: np.ndarray, data: np.ndarray | bytes, valid: pa.Buffer | None = None, large: bool = False
) -> pa.Array:
    """The strings between `offsets` in `data`, not yet checked to be UTF-8."""
    buffers = [valid, pa.py_buffer(np.ascontiguousarray(offsets, np.int64 if large else np.int32)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_string() if large else pa.string(), len(offsets) - 1, buffers)


def strings_of(values: Sequence[bytes], large: bool = False) -> pa.Array:
    """An array of the given UTF-8 strings."""
    return string_array(np.cumsum([0, *map(len, values)]), b"".join(values), large=large)


def list_parts(lists: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """The offsets, starting at 0, and the items of any kind of list array. A null list has no items."""
    if lists.null_count or not len(lists) or not isinstance(lists, pa.ListArray | pa.LargeListArray):
        lengths = lists.value_lengths()
        return offsets_of(to_numpy(lengths.fill_null(0) if lengths.null_count else lengths)), lists.flatten()
    offsets = to_numpy(lists.offsets)
    return offsets - offsets[0] if offsets[0] else offsets, lists.values[offsets[0] : offsets[-1]]


def struct_array(fields: dict[str, pa.Array], length: int, valid: pa.Buffer | None = None) -> pa.Array:
    """A struct array, which may have no fields."""
    struct_type = pa.struct([(name, child.type) for name, child in fields.items()])
    return pa.Array.from_buffers(struct_type, length, [valid], children=list(fields.values()))


def struct_parts(structs: pa.Array) -> dict[str, pa.Array]:
    """The fields of a struct array, null wherever the struct is."""
    return dict(zip(structs.type.names, structs.flatten(), strict=True))


def one_column(field: pa.Field, values: Values) -> pa.Table:
    """A table of one column."""
    return pa.Table.from_arrays([values], schema=pa.schema([field]))


def without_columns(num_rows: int) -> pa.Table:
    """A table that has rows but no columns."""
    return pa.Table.from_arrays([pa.nulls(num_rows)], [""]).select([])


def chunks_of(values: Values) -> list[pa.Array]:
    """The chunks of a column: at least one."""
    if isinstance(values, pa.ChunkedArray):
        return values.chunks or [pa.nulls(0, values.type)]
    return [values]


def with_type(values: Values, target: pa.DataType) -> Values:
    """The same values in `target`, which differs from their type by extensions, encodings or nullability."""
    if values.type == target:
        return values
    if isinstance(values, pa.ChunkedArray):
        return pa.chunked_array([with_type(chunk, target) for chunk in values.chunks], target)
    if isinstance(values, pa.ExtensionArray):
        return with_type(values.storage, target)
    if isinstance(values, pa.DictionaryArray):
        return with_type(values.dictionary, target).take(values.indices)
    if isinstance(values, pa.RunEndEncodedArray):
        import pyarrow.compute as pc

        return with_type(pc.run_end_decode(values), target)
    if isinstance(target, pa.BaseExtensionType):
        return target.wrap_array(with_type(values, target.storage_type))
    if isinstance(values, pa.MapArray):
        return with_type(values.view(pa.list_(values.type.field(0))), target)
    if isinstance(values, pa.StructArray):
        children = [with_type(child, field.type) for child, field in zip(values.flatten(), target, strict=True)]
        return pa.Array.from_buffers(target, len(values), [validity(values)], children=children)
    if isinstance(values, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray):
        buffers = values.buffers()[: target.num_buffers]
        children = [with_type(values.values, target.value_type)]
        return pa.Array.from_buffers(target, len(values), buffers, values.null_count, values.offset, children)
    if isinstance(values, pa.ListViewArray | pa.LargeListViewArray):
        return with_type(list_array(*list_parts(values), validity(values), pa.types.is_large_list(target)), target)
    return values.cast(target)
