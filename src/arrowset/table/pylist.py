"""Arrow values as Python objects, read from the buffers where that beats `to_pylist`.

A reader is a closure over one array, built once and called for every read. The two kinds recur into each other: a row
of a list array is a span of its child array.
"""

import gc
from collections.abc import Callable
from functools import cache, reduce
from itertools import chain, pairwise
from operator import iadd
from typing import Any, ParamSpec, TypeVar

import numpy as np
import pyarrow as pa

from arrowset.schema.arrays import chunks_of, to_numpy
from arrowset.schema.base import Values
from arrowset.table import buffers
from arrowset.table.buffers import Array, Get, Span
from arrowset.table.gather import join

P = ParamSpec("P")
T = TypeVar("T")

# A memoryview makes Python numbers faster than NumPy or pyarrow does, but has no half precision.
_VIEWABLE = {kind for kind in buffers.NUMBERS if kind != pa.float16().id}

# Many token ids are looked up in a table of ready-made ints, which saves creating them and 32 bytes for each.
_CACHED_BY_PYTHON = 256
_LARGEST_READY_MADE = 1 << 18
_FEWEST_TO_LOOK_UP = 1 << 13


def to_list(values: Values) -> list[Any]:
    """The same as `values.to_pylist()`."""
    if values.type.id in _VIEWABLE:
        values = join([values])  # Cheaper than making a list of each chunk.
    elif values.type.id == buffers.BOOL and isinstance(values, pa.Array) and not values.null_count:
        return _bools(values)
    if not values.type.num_fields:
        return values.to_pylist()  # type: ignore[no-any-return]
    parts: list[list[Any]] = [spanner(chunk)(0, len(chunk)) for chunk in chunks_of(values)]
    return parts[0] if len(parts) == 1 else list(chain.from_iterable(parts))


def _bools(array: pa.Array) -> list[bool]:
    """Eight at a time, from a table. Arrow branches on each bit, and mixed flags make that twice as slow."""
    first, skipped = divmod(array.offset, 8)
    packed = bytes(memoryview(array.buffers()[1] or b"")[first : first + (skipped + len(array) + 7) // 8])
    flags: list[bool] = reduce(iadd, map(_bools_of_bytes().__getitem__, packed), [])
    del flags[skipped + len(array) :], flags[:skipped]
    return flags


@cache
def _bools_of_bytes() -> list[tuple[bool, ...]]:
    return [tuple(bool(byte >> bit & 1) for bit in range(8)) for byte in range(256)]


def getter(array: pa.Array) -> Get:
    """A function from a row of `array` to its stored Python value."""
    kind = array.type.id
    get: Get
    if kind in _VIEWABLE:
        get = to_numpy(array).data.__getitem__
    elif kind == buffers.BOOL:
        get = buffers.booleans(array).at
    elif kind in buffers.STRINGS or kind in buffers.BINARIES:
        get = _text_getter(array)
    elif kind in buffers.LISTS:
        get = _list_getter(array)
    elif kind == buffers.STRUCT:
        get = struct_getter({field.name: getter(array.field(k)) for k, field in enumerate(array.type)})
    else:
        return lambda row: array[row].as_py()
    return buffers.or_null(array, get)


def spanner(array: pa.Array) -> Span:
    """A function from a range of rows of `array` to the list of their stored Python values."""
    if array.type.id in _VIEWABLE and not array.null_count:
        values = to_numpy(array).data
        return lambda start, stop: values[start:stop].tolist()
    if _holds_number_lists(array.type) and not array.null_count:
        return collecting_later(_number_lists_spanner(array))

    def span(start: int, stop: int) -> Any:
        return array.slice(start, stop - start).to_pylist()

    return collecting_later(span) if array.type.num_fields else span


def struct_getter(getters: dict[str, Get]) -> Get:
    """A function from a row to the dict of what each of `getters` reads there."""
    named = tuple(getters.items())

    def get(row: int) -> dict[str, Any]:
        values = {}
        for name, get_value in named:  # A comprehension would cost one more call a row before Python 3.12.
            values[name] = get_value(row)
        return values

    return get


def collecting_later(build: Callable[P, T]) -> Callable[P, T]:
    """`build` with the cycle collector paused. It would walk the new lists again and again, for a third of the time."""

    def paused(*arguments: P.args, **options: P.kwargs) -> T:
        if not gc.isenabled():
            return build(*arguments, **options)
        gc.disable()
        try:
            return build(*arguments, **options)
        finally:
            gc.enable()

    return paused


def _holds_number_lists(kind: pa.DataType) -> bool:
    return kind.id in buffers.LISTS and (kind.value_type.id in _VIEWABLE or _holds_number_lists(kind.value_type))


def _text_getter(array: pa.Array) -> Get:
    bounds, data = buffers.offsets(array), memoryview(array.buffers()[2] or b"")
    if array.type.id in buffers.BINARIES:
        return lambda row: data[bounds[row] : bounds[row + 1]].tobytes()
    return lambda row: str(data[bounds[row] : bounds[row + 1]], "utf-8")


def _list_getter(array: pa.Array) -> Get:
    bounds, items = buffers.offsets(array), array.values
    if items.type.id in _VIEWABLE and not items.null_count:
        values = to_numpy(items).data
        return lambda row: values[bounds[row] : bounds[row + 1]].tolist()
    span = spanner(items)
    return lambda row: span(bounds[row], bounds[row + 1])


def _number_lists_spanner(array: pa.Array) -> Span:
    bounds, items = buffers.offsets(array), array.values
    if items.type.id not in _VIEWABLE or items.null_count:
        inner = spanner(items)

        def nested(start: int, stop: int) -> Any:
            first = bounds[start]
            values = inner(first, bounds[stop])
            return [values[begin - first : end - first] for begin, end in pairwise(bounds[start : stop + 1])]

        return nested
    numbers = to_numpy(items)

    def span(start: int, stop: int) -> Any:
        if start == stop:
            return []
        first = bounds[start]
        values = ready_made(numbers[first : bounds[stop]])
        if length := buffers.common_length(bounds, start, stop):
            return values.reshape(-1, length).tolist()
        cut = values if values.dtype.kind == "O" else values.data
        return [cut[begin - first : end - first].tolist() for begin, end in pairwise(bounds[start : stop + 1])]

    return span


def ready_made(numbers: Array) -> Array:
    """`numbers` as an array of Python ints where that makes `tolist` faster, else unchanged."""
    if numbers.size < _FEWEST_TO_LOOK_UP or numbers.dtype.kind == "f" or numbers.itemsize == 1:
        return numbers
    largest = int(numbers.max())
    if not _CACHED_BY_PYTHON < largest < _LARGEST_READY_MADE or numbers.min() < 0:
        return numbers
    return _integers(1 << largest.bit_length())[numbers]


@cache
def _integers(count: int) -> Array:
    return np.arange(count).astype(object)
