"""The plain format: Python objects, decoded where the feature asks for it."""

from typing import Any

import pyarrow as pa

from arrowset.schema.base import Values
from arrowset.schema.decode import Decoder
from arrowset.table import pylist
from arrowset.table.buffers import Array, Get, Span


class PythonColumn:
    """Converts one column to Python objects, which pass through `decode` if its feature has a decoder."""

    def __init__(self, decode: Decoder | None) -> None:
        self._decode = decode

    def getter(self, chunk: pa.Array) -> Get:
        """The reader of single rows."""
        get, decode = pylist.getter(chunk), self._decode
        return get if decode is None else lambda row: decode(get(row))

    def spanner(self, chunk: pa.Array) -> Span:
        """The reader of adjacent rows."""
        span, decode = pylist.spanner(chunk), self._decode
        return span if decode is None else lambda start, stop: list(map(decode, span(start, stop)))

    def cells(self, values: Values) -> list[Any]:
        """The value in each row."""
        stored = pylist.to_list(values)
        return stored if self._decode is None else list(map(self._decode, stored))

    column = cells

    def dense(self, values: Array) -> Any:
        """The column whose rows are those of an array of numbers."""
        return pylist.ready_made(values).tolist()
