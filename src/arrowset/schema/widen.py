"""The narrowest feature that holds the values of several arrays.

Values of different Python types in one batch, the batches of one run and the files of one dataset are all joined by
`common_feature`. As it is associative, the result does not depend on where a batch ends.
"""

import functools
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa

from arrowset.errors import CastError, listed
from arrowset.schema.arrays import Typed, chunks_of, list_parts, struct_parts
from arrowset.schema.base import FeatureType, Values, storage_type
from arrowset.schema.containers import AnyList, LargeList, List, Shaped, layout_of
from arrowset.schema.convert import convert
from arrowset.schema.fields import feature_of, field_of
from arrowset.schema.media import FileFeature
from arrowset.schema.rows import convert_rows
from arrowset.schema.scalars import NULL, ClassLabel, Json, Value, family_of, scalar_feature

_UNITS = ("s", "ms", "us", "ns")
_JSON_FAMILIES = (None, "null", "bool", "int", "float", "string")


def common_schema(tables: Sequence[pa.Table]) -> pa.Schema:
    """The schema that holds all of `tables`, with columns in the order in which they first appear."""
    first = tables[0].schema if tables else pa.schema([])
    if all(first.equals(table.schema, check_metadata=True) for table in tables[1:]):
        return first
    columns: dict[str, list[tuple[pa.Field, Values]]] = {}
    for table in tables:
        for field, column in zip(table.schema, table.columns, strict=True):
            columns.setdefault(field.name, []).append((field, column))
    return pa.schema(map(_common_field, columns.values()))


def _common_field(columns: list[tuple[pa.Field, Values]]) -> pa.Field:
    first = columns[0][0]
    if all(first.equals(field, check_metadata=True) for field, _ in columns):
        return first
    parts = [Typed(feature_of(field), chunk) for field, column in columns for chunk in chunks_of(column)]
    try:
        return field_of(first.name, common_feature(parts))
    except CastError as error:
        raise CastError(f"Column {first.name!r}: {error}") from None


def conform(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """`table` in a schema that `common_schema` gave for it. Columns that it lacks are null."""
    if table.schema.equals(schema, check_metadata=True):
        return table
    return pa.Table.from_arrays([_conform_column(table, field) for field in schema], schema=schema)


def _conform_column(table: pa.Table, target: pa.Field) -> Values:
    index = table.schema.get_field_index(target.name)
    if index < 0:
        return pa.nulls(len(table), target.type)
    field, column = table.field(index), table.column(index)
    if field.equals(target, check_metadata=True):
        return column
    return widen_all([Typed(feature_of(field), chunk) for chunk in chunks_of(column)], feature_of(target), field.name)


def widen_all(parts: Sequence[Typed], target: FeatureType, name: str) -> pa.ChunkedArray:
    """The parts of the column `name`, one after another, in their common feature."""
    chunks = []
    for feature, array in parts:
        pieces = convert_rows(functools.partial(_widen_rows, feature, target), array, name, None)
        chunks += [piece.array for piece in pieces]
    return pa.chunked_array(chunks, storage_type(target))


def _widen_rows(feature: FeatureType, target: FeatureType, array: pa.Array) -> Typed:
    return Typed(target, convert(Typed(feature, array), target))


def common_feature(parts: Sequence[Typed]) -> FeatureType:
    """The feature that holds the values of all `parts`. A part that holds only nulls has no say."""
    parts = [part for part in parts if part.array.null_count < len(part.array)] or [
        part for part in parts if part.feature != NULL
    ]
    if not parts:
        return NULL
    features = [part.feature for part in parts]
    if all(feature == features[0] for feature in features):
        return features[0]
    if any(isinstance(feature, Shaped) for feature in features):
        return common_feature([Typed(layout_of(feature), array) for feature, array in parts])
    if all(isinstance(feature, AnyList) for feature in features):
        return _common_list(parts)
    if all(isinstance(feature, dict) and feature.keys() == features[0].keys() for feature in features):
        fields = [(feature, struct_parts(array)) for feature, array in parts]
        return {name: common_feature([Typed(of[name], arrays[name]) for of, arrays in fields]) for name in features[0]}
    if all(isinstance(feature, FileFeature) and feature._type == features[0]._type for feature in features):
        return features[0]
    if all(isinstance(feature, Value | ClassLabel) for feature in features) and (scalar := _common_scalar(parts)):
        return scalar_feature(scalar)
    return _json_for(parts)


def _common_list(parts: Sequence[Typed]) -> FeatureType:
    item = common_feature([Typed(feature.feature, list_parts(array)[1]) for feature, array in parts])
    if any(isinstance(part.feature, LargeList) for part in parts):
        return LargeList(item)
    lengths = {part.feature.length for part in parts}
    return List(item, lengths.pop() if len(lengths) == 1 else -1)


def _common_scalar(parts: Sequence[Typed]) -> pa.DataType | None:
    labels = [part.feature for part in parts if isinstance(part.feature, ClassLabel)]
    if any(label.names != labels[0].names for label in labels):
        raise _conflict(parts)
    families = {family_of(part.feature) for part in parts} - {None}
    if labels and families != {"string"}:
        families.add("int")
    types = {part.array.type for part in parts}
    if families == {"int"}:
        return _common_integer(parts)
    if families == {"int", "float"}:
        return _first_that_fits(parts, pa.float64(), pa.int64(), pa.uint64())
    if families == {"int", "decimal"} or families == {"decimal"}:
        return _common_decimal(types)
    if families == {"string"}:
        return pa.string() if types <= {pa.string(), pa.int64()} else pa.large_string()
    if families == {"binary"}:
        return pa.large_binary() if types & {pa.large_binary(), pa.binary_view()} else pa.binary()
    if len(families) > 1 or len({getattr(arrow_type, "tz", None) for arrow_type in types}) > 1:
        return None
    return max(types, key=lambda arrow_type: (arrow_type.bit_width, _UNITS.index(getattr(arrow_type, "unit", "s"))))


def _common_integer(parts: Sequence[Typed]) -> pa.DataType | None:
    promoted = np.result_type(*{str(part.array.type) for part in parts})
    if promoted.kind != "f":  # NumPy's answer to uint64 beside a signed type.
        return pa.from_numpy_dtype(promoted)
    return _first_that_fits(parts, pa.int64(), pa.uint64())


def _common_decimal(types: set[pa.DataType]) -> pa.DataType | None:
    scale = max(getattr(arrow_type, "scale", 0) for arrow_type in types)
    digits = scale + max(getattr(kind, "precision", 20) - getattr(kind, "scale", 0) for kind in types)
    return None if digits > 76 else (pa.decimal128 if digits <= 38 else pa.decimal256)(digits, scale)


def _first_that_fits(parts: Sequence[Typed], *choices: pa.DataType) -> pa.DataType | None:
    for arrow_type in choices:
        with suppress(pa.ArrowInvalid):
            for part in parts:
                part.array.cast(arrow_type)
            return arrow_type
    return None


def _json_for(parts: Sequence[Typed]) -> Json:
    for part in parts:
        if isinstance(part.feature, FileFeature) or family_of(part.feature) not in _JSON_FAMILIES:
            raise _conflict(parts)
    return next((part.feature for part in parts if isinstance(part.feature, Json)), Json())


def _conflict(parts: Sequence[Typed]) -> CastError:
    distinct = listed({repr(part.feature): part.feature for part in parts}.values())
    return CastError(f"No one type holds all of {distinct}. Give the values one type, or declare one with `features`.")
