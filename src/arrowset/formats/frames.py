"""The formats whose batch is one table: Arrow, pandas and polars."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from arrowset.extras import require
from arrowset.formats.backends import NumPy
from arrowset.formats.python import PythonColumn
from arrowset.formats.tensors import NumPyColumn
from arrowset.schema.arrays import chunks_of, to_numpy
from arrowset.schema.base import Values
from arrowset.schema.containers import ArrayND
from arrowset.schema.decode import decoder
from arrowset.schema.fields import export, feature_of
from arrowset.table import buffers

_STORED_DTYPES = NumPy({"dtype": None})
_FEWEST_ROWS_FOR_THREADS = 10_000


def to_pandas(table: pa.Table) -> Any:
    """A pandas DataFrame, with decoded features and arrays as objects."""
    require("pandas")
    objects = {}
    for index, values in enumerate(table.columns):
        if not values.null_count and values.type.id in buffers.NUMBERS:
            continue
        field = table.field(index)
        if (cells := _pandas_objects(field, values)) is not None:
            objects[index] = np.fromiter(cells, object, len(cells))
            table = table.set_column(index, field.name, pa.nulls(len(cells)))
        elif field.type.id in buffers.LISTS and values.num_chunks == 1:
            # Of one chunk pyarrow makes read-only views, but two it copies.
            table = table.set_column(index, field, pa.chunked_array([chunk := values.chunk(0), chunk.slice(0, 0)]))
    frame = table.to_pandas(use_threads=table.num_rows >= _FEWEST_ROWS_FOR_THREADS)
    for index, column in objects.items():
        frame.isetitem(index, column)
    return frame


def to_polars(table: pa.Table) -> Any:
    """A polars DataFrame, with decoded features as objects."""
    polars = require("polars")
    frame = polars.from_arrow(table)
    decoded = [
        polars.Series(field.name, PythonColumn(decode).cells(table.column(field.name)), dtype=polars.Object)
        for field in table.schema
        if (decode := decoder(feature_of(field)))
    ]
    return frame.with_columns(decoded) if decoded else frame


FRAMES: dict[str | None, Callable[[pa.Table], Any]] = {"arrow": export, "pandas": to_pandas, "polars": to_polars}


def _pandas_objects(field: pa.Field, values: pa.ChunkedArray) -> list[Any] | None:
    """The cells of a column that pyarrow would leave undecoded, nested or rounded."""
    feature = feature_of(field)
    if decode := decoder(feature):
        return PythonColumn(decode).cells(values)
    if isinstance(feature, ArrayND):
        return NumPyColumn(feature, _STORED_DTYPES).cells(values)
    return PythonColumn(None).cells(values) if _would_round(values) else None


def _would_round(values: Values) -> bool:
    """Whether it holds, at any depth, integers that become floats for a null among them, and are too large for that."""
    kind = values.type
    if "int64" not in str(kind):
        return False
    if kind.id == buffers.STRUCT:
        return any(map(_would_round, values.flatten()))
    if kind.id in buffers.LISTS:
        return any(_would_round(chunk.flatten()) for chunk in chunks_of(values))
    if kind.id not in buffers.NUMBERS or not values.null_count:
        return False
    # What lies under a null is arbitrary, but dropping nulls is slow. So that is done only to confirm.
    return any(_is_large(chunk) and _is_large(chunk.drop_null()) for chunk in chunks_of(values))


def _is_large(integers: pa.Array) -> bool:
    numbers = to_numpy(integers)
    return bool(numbers.max(initial=0) > 2**53 or numbers.min(initial=0) < -(2**53))
