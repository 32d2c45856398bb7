"""The formats whose batch is one table: Arrow, pandas and polars."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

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
from arrowset.table.gather import join

_STORED_DTYPES = NumPy({"dtype": None})
_FEWEST_ROWS_FOR_THREADS = 10_000
_LIST_ROWS = 1000


def to_pandas(table: pa.Table) -> Any:
    """A pandas DataFrame, with decoded features and arrays as objects."""
    require("pandas")
    if 0 < table.num_rows < _FEWEST_ROWS_FOR_THREADS and (small := _small_frame(table)) is not None:
        return small
    objects = {}
    for index, values in enumerate(table.columns):
        if not values.null_count and values.type.id in buffers.NUMBERS:
            continue
        field = table.field(index)
        if (cells := _pandas_objects(field, values)) is not None:
            objects[index] = np.fromiter(cells, object, len(cells))
            table = table.set_column(index, field.name, pa.nulls(len(cells)))
        elif field.type.id in buffers.LISTS:
            # Short chunks convert faster. And of a single one pyarrow makes read-only views, but several it copies.
            short = [
                chunk.slice(at, _LIST_ROWS)
                for chunk in chunks_of(values)
                for at in range(0, len(chunk) + 1, _LIST_ROWS)
            ]
            table = table.set_column(index, field, pa.chunked_array([*short, short[0].slice(0, 0)]))
    frame = table.to_pandas(use_threads=table.num_rows >= _FEWEST_ROWS_FOR_THREADS)
    for index, column in objects.items():
        frame.isetitem(index, column)
    return frame


def _small_frame(table: pa.Table) -> Any:
    """A frame of numbers and text, or None for other columns. Most of pyarrow's time for these goes to its set-up."""
    layout = _layout(table.schema.serialize().to_pybytes())
    columns = table.columns
    if layout is None or any(columns[at].null_count for places in layout.numbers for at in places):
        return None
    blocks = [
        (np.array([to_numpy(join([columns[at]])) for at in places]), np.array(places)) for places in layout.numbers
    ]
    blocks += [(dtype.__from_arrow__(columns[at]), np.array([at])) for at, dtype in layout.texts]
    return layout.build(blocks, index=require("pandas").RangeIndex(table.num_rows), columns=layout.names.copy())


class _Layout(NamedTuple):
    names: Any
    numbers: list[list[int]]  # The places of the columns of each dtype.
    texts: list[tuple[int, Any]]
    build: Callable[..., Any]


@lru_cache(64)
def _layout(serialized: bytes) -> _Layout | None:
    schema = pa.ipc.read_schema(pa.py_buffer(serialized))
    if not schema.names or int(require("pandas").__version__.partition(".")[0]) < 3:
        return None
    empty = schema.empty_table().to_pandas()
    numbers: dict[Any, list[int]] = {}
    texts = []
    for at, (field, dtype) in enumerate(zip(schema, empty.dtypes, strict=True)):
        if field.type.id in buffers.NUMBERS:
            numbers.setdefault(dtype, []).append(at)
        elif field.type.id in buffers.STRINGS and hasattr(dtype, "__from_arrow__") and not field.metadata:
            texts.append((at, dtype))
        else:
            return None
    build = require("pandas.api.internals").create_dataframe_from_blocks
    return _Layout(empty.columns, list(numbers.values()), texts, build)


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
        spans = ((chunk, buffers.offsets(chunk)) for chunk in chunks_of(values))  # `flatten` copies around nulls.
        return any(_would_round(chunk.values[bounds[0] : bounds[-1]]) for chunk, bounds in spans)
    if kind.id not in buffers.NUMBERS or not values.null_count:
        return False
    # What lies under a null is arbitrary, but dropping nulls is slow. So that is done only to confirm.
    return any(_is_large(chunk) and _is_large(chunk.drop_null()) for chunk in chunks_of(values))


def _is_large(integers: pa.Array) -> bool:
    numbers = to_numpy(integers)
    return bool(numbers.max(initial=0) > 2**53 or numbers.min(initial=0) < -(2**53))
