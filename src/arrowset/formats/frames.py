"""The formats whose batch is one table: Arrow, pandas and polars."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from arrowset.extras import require
from arrowset.formats.backends import NumPy
from arrowset.formats.python import PythonColumn
from arrowset.formats.tensors import NumPyColumn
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
    for index, field in enumerate(table.schema):
        if (cells := _pandas_objects(field, table.column(index))) is not None:
            objects[index] = np.fromiter(cells, object, len(cells))
            table = table.set_column(index, field.name, pa.nulls(len(cells)))
    frame = table.to_pandas(use_threads=table.num_rows >= _FEWEST_ROWS_FOR_THREADS)
    for index, values in objects.items():
        frame.isetitem(index, values)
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
    """The cells of a column that pyarrow would leave undecoded, read-only or rounded."""
    feature, kind = feature_of(field), field.type
    if decode := decoder(feature):
        return PythonColumn(decode).cells(values)
    if isinstance(feature, ArrayND) or (kind.id in buffers.LISTS and kind.value_type.id in buffers.NUMBERS):
        return NumPyColumn(feature, _STORED_DTYPES).cells(values)
    if pa.types.is_integer(kind) and values.null_count:
        present = values.drop_null().to_numpy()
        if present.max(initial=0) > 2**53 or present.min(initial=0) < -(2**53):
            return PythonColumn(None).cells(values)
    return None
