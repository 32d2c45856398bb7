"""Arrow values as Python objects.

A reader is a closure over one chunk's buffers, built once and called for every read. The two kinds recur into
each other: a row of a list array is a span of its child array.
"""

from collections.abc import Callable
from itertools import chain, pairwise
from typing import Any

import pyarrow as pa

from arrowset.formats import buffers
from arrowset.formats.buffers import Get, Span

# A memoryview makes Python numbers faster than NumPy or pyarrow does, but has no half precision.
_VIEWABLE = {kind for kind in buffers.NUMBERS if kind != pa.float16().id}


class PythonColumn:
    """Converts one column to Python objects, which pass through `decode` if its feature has a decoder."""

    def __init__(self, decode: Callable[[Any], Any] | None = None) -> None:
        self._decode = decode

    def getter(self, chunk: pa.Array) -> Get:
        """The reader of single rows."""
        get, decode = getter(chunk), self._decode
        if decode is None:
            return get
        return lambda row: None if (value := get(row)) is None else decode(value)

    def spanner(self, chunk: pa.Array) -> Span:
        """The reader of adjacent rows."""
        span = spanner(chunk)
        if self._decode is None:
            return span
        return lambda start, stop: self._decoded(span(start, stop))

    def cells(self, values: pa.Array | pa.ChunkedArray) -> list[Any]:
        """The value in each row."""
        if not _holds_number_lists(values.type):
            return self._decoded(values.to_pylist())
        chunks = values.chunks if isinstance(values, pa.ChunkedArray) else [values]
        return self._decoded(list(chain.from_iterable(spanner(chunk)(0, len(chunk)) for chunk in chunks)))

    column = cells

    def _decoded(self, values: list[Any]) -> list[Any]:
        decode = self._decode
        return values if decode is None else [None if value is None else decode(value) for value in values]


def getter(array: pa.Array) -> Get:
    """A function from a row of `array` to its stored Python value."""
    kind = array.type.id
    get: Get
    if kind in _VIEWABLE:
        get = buffers.numbers(array).data.__getitem__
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
    if not array.null_count:
        if array.type.id in _VIEWABLE:
            values = buffers.numbers(array).data
            return lambda start, stop: values[start:stop].tolist()
        if _holds_number_lists(array.type):
            return _number_lists_spanner(array)
    return lambda start, stop: array.slice(start, stop - start).to_pylist()


def struct_getter(getters: dict[str, Get]) -> Get:
    """A function from a row to the dict of what each of `getters` reads there."""
    named = tuple(getters.items())

    def get(row: int) -> dict[str, Any]:
        values = {}
        for name, get_value in named:  # A comprehension would cost one more call a row before Python 3.12.
            values[name] = get_value(row)
        return values

    return get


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
        values = buffers.numbers(items).data
        return lambda row: values[bounds[row] : bounds[row + 1]].tolist()
    span = spanner(items)
    return lambda row: span(bounds[row], bounds[row + 1])


def _number_lists_spanner(array: pa.Array) -> Span:
    bounds, items = buffers.offsets(array), array.values
    if items.type.id not in _VIEWABLE or items.null_count:
        inner = spanner(items)
        return lambda start, stop: [inner(first, last) for first, last in pairwise(bounds[start : stop + 1])]
    numbers = buffers.numbers(items)
    values = numbers.data

    def span(start: int, stop: int) -> Any:
        if stop > start and (length := buffers.common_length(bounds, start, stop)):
            return numbers[bounds[start] : bounds[stop]].reshape(-1, length).tolist()
        return [values[first:last].tolist() for first, last in pairwise(bounds[start : stop + 1])]

    return span
