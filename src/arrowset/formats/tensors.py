"""Arrow values as the tensors of any backend.

Lists become one dense tensor when their lengths agree at every depth, which is read straight from the offsets and
the innermost numbers. Anything else is taken apart until it does, and the parts are kept in a sequence.
"""

import sys
from collections.abc import Callable
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from arrowset.formats.backends import Backend, NumPy
from arrowset.formats.python import PythonColumn
from arrowset.schema.arrays import chunks_of, to_numpy
from arrowset.schema.base import Values
from arrowset.schema.decode import decoder
from arrowset.table import buffers, pylist
from arrowset.table.buffers import Array, Get, Span
from arrowset.table.gather import join


class Block(NamedTuple):
    """Numbers or booleans in a dense shape, and which of them are not null if any is."""

    values: Array
    valid: Array | None


class TensorColumn:
    """Converts one column to tensors."""

    def __init__(self, feature: Any, backend: Backend) -> None:
        self._feature = feature
        self._backend = backend

    def getter(self, chunk: pa.Array) -> Get:
        """The reader of single rows."""
        return self._getter(chunk, self._feature)

    def spanner(self, chunk: pa.Array) -> Span:
        """The reader of adjacent rows."""
        return self._spanner(chunk, self._feature)

    def cells(self, values: Values) -> list[Any]:
        """The value in each row."""
        return list(chain.from_iterable(map(self.getter(chunk), range(len(chunk))) for chunk in chunks_of(values)))

    def column(self, values: Values) -> Any:
        """All the rows, as one tensor where they allow it."""
        values = join([values])
        if isinstance(values, pa.ChunkedArray):  # Too long for one array's offsets.
            return self._backend.stack(self.cells(values))
        return self.spanner(values)(0, len(values))

    def dense(self, values: Array) -> Any:
        """The column whose rows are those of an array of numbers."""
        return self._backend.tensor(values)

    def _getter(self, array: pa.Array, feature: Any) -> Get:
        backend, kind = self._backend, array.type.id
        if decode := _own_decoder(feature):
            decoded = PythonColumn(decode).getter(array)
            return lambda row: tensorize(decoded(row), backend)
        if kind in buffers.LISTS:
            return self._list_getter(array, feature)
        if kind == buffers.STRUCT:
            features = feature if isinstance(feature, dict) else {}
            fields = {f.name: self._field_getter(array.field(f.name), features.get(f.name)) for f in array.type}
            return buffers.or_null(array, pylist.struct_getter(fields))
        return self._scalar_getter(array)

    def _field_getter(self, array: pa.Array, feature: Any) -> Get:
        """The reader of a struct's field or a list's item, where a scalar is treated as a Python value."""
        if array.type.id not in buffers.NUMBERS and not _is_text(array, feature):
            return self._getter(array, feature)
        backend, get = self._backend, pylist.getter(array)
        null = np.nan if array.type.id in buffers.NUMBERS else None
        return lambda row: tensorize(null if (value := get(row)) is None else value, backend)

    def _scalar_getter(self, array: pa.Array) -> Get:
        backend, tensor = self._backend, self._backend.tensor
        if array.type.id in buffers.NUMBERS:
            values = to_numpy(array)
            return buffers.or_null(array, lambda row: tensor(values[row, ...]), lambda: tensor(np.array(np.nan)))
        get = pylist.getter(array)
        return lambda row: tensorize(get(row), backend)

    def _list_getter(self, array: pa.Array, feature: Any) -> Get:
        backend, bounds, items = self._backend, buffers.offsets(array), array.values
        if items.type.id in buffers.NUMBERS and not items.null_count:
            values, tensor = to_numpy(items), backend.tensor
            return buffers.or_null(array, lambda row: tensor(values[bounds[row] : bounds[row + 1]]))
        span = self._item_spanner(items, getattr(feature, "feature", None))
        shape = getattr(feature, "shape", None)
        if shape is None:
            return buffers.or_null(array, lambda row: span(bounds[row], bounds[row + 1]))
        if shape[0] is not None:
            return buffers.or_null(
                array,
                lambda row: span(bounds[row], bounds[row + 1]),
                lambda: backend.tensor(np.full(shape, np.nan, np.float32)),
            )
        empty = np.empty((0, *shape[1:]), feature.dtype)
        return buffers.or_null(
            array,
            lambda row: span(bounds[row], bounds[row + 1]) if bounds[row] < bounds[row + 1] else backend.tensor(empty),
        )

    def _spanner(self, array: pa.Array, feature: Any) -> Span:
        return self._item_spanner(array, feature)

    def _item_spanner(self, array: pa.Array, feature: Any) -> Span:
        backend, kind = self._backend, array.type.id
        if kind in buffers.NUMBERS and not array.null_count:
            values, tensor = to_numpy(array), backend.tensor
            return lambda start, stop: tensor(values[start:stop])
        if _is_text(array, feature) and not array.null_count:
            texts = pylist.spanner(array)
            return lambda start, stop: backend.texts(texts(start, stop))
        read_block = block_reader(array, getattr(feature, "shape", None))
        get: Get | None = None

        def span(start: int, stop: int) -> Any:
            nonlocal get
            if read_block and (block := read_block(start, stop)):
                dense, valid = block
                return backend.tensor(dense) if valid is None else backend.masked(dense, valid)
            get = get or self._field_getter(array, feature)
            return backend.stack(list(map(get, range(start, stop))))

        return span


class NumPyColumn(TensorColumn):
    """NumPy has more to offer than tensors: scalars, and dtypes for strings and times."""

    _backend: NumPy

    def _scalar_getter(self, array: pa.Array) -> Get:
        if array.type.id in buffers.NUMBERS:
            values = to_numpy(array)
            nan = values.dtype.type("nan") if values.dtype.kind == "f" else np.float64("nan")
            return buffers.or_null(array, values.__getitem__, lambda: nan)
        if _is_time(array):
            return lambda row: _times(array, row, row + 1).reshape(())
        if _is_text(array, None):
            get, scalar = pylist.getter(array), np.str_ if array.type.id in buffers.STRINGS else np.bytes_
            return buffers.or_null(array, lambda row: scalar(get(row)))
        return super()._scalar_getter(array)

    def _spanner(self, array: pa.Array, feature: Any) -> Span:
        if not _is_text(array, feature):
            return self._item_spanner(array, feature)
        backend, texts, has_nulls = self._backend, pylist.spanner(array), array.null_count

        def span(start: int, stop: int) -> Any:
            values = texts(start, stop)
            return backend.texts(values) if has_nulls and None in values else backend.fixed_width(values)

        return span

    def _item_spanner(self, array: pa.Array, feature: Any) -> Span:
        if _is_time(array):
            return lambda start, stop: _times(array, start, stop)
        return super()._item_spanner(array, feature)


def block_reader(array: pa.Array, shape: tuple[Any, ...] | None = None) -> Callable[[int, int], Block | None] | None:
    """A function from a range of rows to their block, if they form one. None unless `array` nests numbers or booleans.

    With the fixed `shape` of every row, a null row is a part of the block in which nothing is valid.
    """
    if shape and shape[0] is not None and array.null_count:
        return lambda start, stop: _block_with_gaps(array.slice(start, stop - start), shape)
    levels = []
    while array.type.id in buffers.LISTS:
        levels.append((buffers.offsets(array), buffers.validity(array)))
        array = array.values
    is_bool = array.type.id == buffers.BOOL
    if not is_bool and array.type.id not in buffers.NUMBERS:
        return None
    values = buffers.booleans(array) if is_bool else to_numpy(array)
    validity = buffers.validity(array)

    def read(start: int, stop: int) -> Block | None:
        dimensions = [stop - start]
        for bounds, present in levels:
            length = buffers.common_length(bounds, start, stop) if stop > start else None
            if length is None or (present and not present[start:stop].all()):
                return None
            dimensions.append(length)
            start, stop = bounds[start], bounds[stop]
        if validity is None or (valid := validity[start:stop]).all():
            return Block(values[start:stop].reshape(dimensions), None)
        return None if is_bool else Block(values[start:stop].reshape(dimensions), valid.reshape(dimensions))

    return read


def tensorize(value: Any, backend: Backend) -> Any:
    """A Python value, such as a decoder returns, with its numbers, lists of numbers and images as tensors."""
    if isinstance(value, str | bytes):
        return backend.text(value)
    if isinstance(value, int | float):
        return backend.number(value) if isinstance(value, float) or -(2**63) <= value < 2**64 else value
    if type(value) is dict:  # Decoded audio is a subclass, and keeps its methods.
        return {key: tensorize(item, backend) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return backend.stack([tensorize(item, backend) for item in value])
    if isinstance(value, np.ndarray):
        return backend.tensor(value)
    if (pil := sys.modules.get("PIL.Image")) and isinstance(value, pil.Image):
        return backend.image(np.array(value))
    return value


def _block_with_gaps(array: pa.Array, shape: tuple[Any, ...]) -> Block | None:
    filled = array.drop_null()
    read = block_reader(filled)
    block = read(0, len(filled)) if read else None
    if block is None or (present := buffers.validity(array)) is None:
        return block
    values, valid = np.zeros((len(array), *shape), block.values.dtype), np.zeros((len(array), *shape), np.bool_)
    rows = present[0 : len(array)]
    values[rows], valid[rows] = block.values, True if block.valid is None else block.valid
    return Block(values, valid)


def _own_decoder(feature: Any) -> Callable[[Any], Any] | None:
    """The decoder of a feature such as Image, but not that of a list or struct which merely holds one."""
    is_container = feature is None or isinstance(feature, dict) or hasattr(feature, "feature")
    return None if is_container else decoder(feature)


def _is_text(array: pa.Array, feature: Any) -> bool:
    return (array.type.id in buffers.STRINGS or array.type.id in buffers.BINARIES) and not _own_decoder(feature)


def _is_time(array: pa.Array) -> bool:
    kind = array.type
    return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind) or pa.types.is_duration(kind))


def _times(array: pa.Array, start: int, stop: int) -> Array:
    return np.array(array.slice(start, stop - start).to_numpy(zero_copy_only=False))
