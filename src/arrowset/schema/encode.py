"""The one way in for new data: columns, batches or rows of anything that users hand us, as internal Arrow."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from arrowset.errors import ArgumentError, ArgumentTypeError, CastError, listed
from arrowset.schema.arrays import Typed, chunks_of, with_type, without_columns
from arrowset.schema.base import FeatureType, Values, storage_type
from arrowset.schema.containers import map_leaves
from arrowset.schema.fields import adopt, feature_of, field_of
from arrowset.schema.goal import Goal
from arrowset.schema.implied import implied_feature
from arrowset.schema.numbers import as_ndarray
from arrowset.schema.objects import encode_numpy, encode_objects, split_dicts
from arrowset.schema.rows import convert_rows
from arrowset.schema.scalars import Value
from arrowset.schema.widen import common_feature, conform, widen_all

_INT64 = Value("int64")
_NARROW_COLUMNS = {
    "input_ids": Value("int32"),
    **dict.fromkeys(("attention_mask", "special_tokens_mask", "token_type_ids"), Value("int8")),
}


def encode_column(
    name: str,
    values: Any,
    *,
    declared: pa.Field | None = None,
    hint: pa.Field | None = None,
    first_row: int = 0,
    narrow: bool = True,
) -> tuple[pa.Field, Values]:
    """The field and the array for one column.

    `declared` must hold. `hint`, the field that the column had before, is kept where the values fit it. Without
    either, and with `narrow`, token ids and masks get a small integer type. `first_row` is for error messages.
    """
    known = hint if declared is None else declared
    goal = Goal() if known is None else Goal(feature_of(known), declared is not None)
    parts = _encode_parts(
        name, values, goal, first_row, _NARROW_COLUMNS.get(name) if narrow and known is None else None
    )
    feature = parts[0].feature if len(parts) == 1 else common_feature(parts)
    array = parts[0].array if len(parts) == 1 else widen_all(parts, feature, name)
    if known is not None and feature is goal.feature:
        return known if known.name == name else known.with_name(name), array
    return field_of(name, feature), array


def _encode_parts(name: str, values: Any, goal: Goal, first_row: int, narrow: Value | None) -> list[Typed]:
    column = _as_column(name, values)
    if isinstance(column, list | np.ndarray):
        encode = encode_objects if isinstance(column, list) else encode_numpy
        parts = convert_rows(functools.partial(encode, goal=goal), column, name, first_row)
        return [_narrowed(part, narrow) for part in parts] if narrow else parts
    feature, arrays = column
    if goal.feature is None:
        return [column]
    if goal.feature == feature and storage_type(goal.feature) == arrays.type:  # However many chunks it has.
        return [Typed(goal.feature, arrays)]
    parts = []
    for chunk in chunks_of(arrays):
        parts += convert_rows(lambda rows: goal.fit(Typed(feature, rows)), chunk, name, first_row)
        first_row += len(chunk)
    return parts


def _narrowed(part: Typed, narrow: Value) -> Typed:
    return Goal(map_leaves(part.feature, lambda leaf: narrow if leaf == _INT64 else leaf)).fit(part)


def _as_column(name: str, values: Any) -> list[Any] | np.ndarray | Typed:
    """A list, a NumPy array of our own, or Arrow data with its feature."""
    if type(values) is list or isinstance(values, Typed):
        return values
    if isinstance(values, pa.Array | pa.ChunkedArray):
        feature: FeatureType = implied_feature(values.type)
        return Typed(feature, with_type(values, storage_type(feature)))
    if hasattr(values, "typed_values"):  # A column of another dataset.
        return _as_column(name, values.typed_values())
    if hasattr(values, "__arrow_array__"):
        return _as_column(name, values.__arrow_array__())
    if hasattr(values, "iloc") and values.ndim == 1:
        return _as_column(name, _from_series(values, nan_is_null=False))
    if hasattr(values, "to_arrow") and not hasattr(values, "columns"):
        # The Arrow form of a polars Series of objects holds their addresses.
        return _as_column(
            name, values.to_list() if str(getattr(values, "dtype", "")) == "Object" else values.to_arrow()
        )
    if hasattr(values, "__array__") and not isinstance(values, Sequence) and (array := as_ndarray(values)).ndim:
        return array.copy()  # The caller may fill its buffer again for the next batch.
    if (
        isinstance(values, str | bytes | Mapping | np.ndarray)
        or not isinstance(values, Iterable)
        or getattr(values, "ndim", 1) == 0
    ):
        raise ArgumentTypeError(
            f"Column {name!r} must be a list or an array with one value a row, but is a {type(values).__name__}."
        )
    return list(values)


def _from_series(series: Any, nan_is_null: bool) -> Any:
    """The values of a pandas Series. Among objects, NaN is always pandas' mark for a missing value."""
    if series.dtype == object:
        objects = series.to_numpy(copy=True)
        objects[series.isna().to_numpy()] = None
        return objects.tolist()
    if isinstance(series.dtype, np.dtype):
        return pa.array(series.to_numpy(copy=True), from_pandas=nan_is_null)
    return pa.array(series)


def encode_columns(
    mapping: Any,
    *,
    declared: pa.Schema | None = None,
    hints: pa.Schema | None = None,
    first_row: int = 0,
    narrow: bool = True,
) -> pa.Table:
    """The table for a mapping of columns, an Arrow table, or a pandas or polars frame (without its index).

    A column that `declared` lacks is an error. One that only `declared` has comes last, and is null.
    """
    columns = _columns_of(mapping)
    required = {} if declared is None else {field.name: field for field in declared}
    if declared is not None and (extra := [name for name in columns if name not in required]):
        raise CastError(f"The data has the columns {listed(extra)}, which are not in `features`: {listed(required)}.")
    encoded = [
        encode_column(
            name, values, declared=required.get(name), hint=_find(hints, name), first_row=first_row, narrow=narrow
        )
        for name, values in columns.items()
    ]
    lengths = {field.name: len(array) for field, array in encoded}
    if len(set(lengths.values())) > 1:
        sizes = ", ".join(f"{name!r} has {length}" for name, length in lengths.items())
        raise ArgumentError(f"All columns must have the same number of rows, but {sizes}.")
    rows = next(iter(lengths.values()), 0)
    encoded += [(field, pa.nulls(rows, field.type)) for name, field in required.items() if name not in columns]
    return pa.Table.from_arrays([array for _, array in encoded], schema=pa.schema([field for field, _ in encoded]))


def _find(schema: pa.Schema | None, name: str) -> pa.Field | None:
    if schema is None or not isinstance(name, str) or (index := schema.get_field_index(name)) < 0:
        return None
    return schema.field(index)


def _columns_of(data: Any) -> Mapping[str, Any]:
    if isinstance(data, Mapping):
        return data
    if hasattr(data, "iloc"):
        columns = {str(name): _from_series(series, nan_is_null=True) for name, series in data.items()}
        if len(columns) < len(data.columns):
            raise ArgumentError(f"Each column needs a name of its own, but the frame has {listed(data.columns)}.")
        return columns
    if hasattr(data, "get_columns"):
        return {series.name: series for series in data.get_columns()}
    if not isinstance(data, pa.Table | pa.RecordBatch):
        raise ArgumentTypeError(f"Expected a dict of columns, a table or a data frame, not a {type(data).__name__}.")
    table = adopt(data if isinstance(data, pa.Table) else pa.Table.from_batches([data]))
    return {
        field.name: Typed(feature_of(field), column) for field, column in zip(table.schema, table.columns, strict=True)
    }


def encode_rows(
    rows: Sequence[Mapping[str, Any]],
    *,
    declared: pa.Schema | None = None,
    hints: pa.Schema | None = None,
    first_row: int = 0,
    narrow: bool = True,
) -> pa.Table:
    """The table for a list of rows. A row that lacks a column is null there."""
    if not all(issubclass(kind, Mapping) for kind in set(map(type, rows))):
        index = next(index for index, row in enumerate(rows) if not isinstance(row, Mapping))
        raise ArgumentTypeError(f"Row {first_row + index} must be a dict, but is a {type(rows[index]).__name__}.")
    columns = split_dicts(rows) if rows else {}
    if columns is None:
        columns = {name: [row.get(name) for row in rows] for name in dict.fromkeys(chain.from_iterable(rows))}
    if not columns:  # Rows without any keys still count.
        return conform(without_columns(len(rows)), declared or pa.schema([]))
    return encode_columns(columns, declared=declared, hints=hints, first_row=first_row, narrow=narrow)
