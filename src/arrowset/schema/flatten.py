"""Making a column of each field of a struct."""

from collections.abc import Iterator

import pyarrow as pa

from arrowset.schema.base import FeatureType
from arrowset.schema.features import fields_of
from arrowset.schema.fields import feature_of, features_of, schema_of


def flatten(table: pa.Table, max_depth: int = 16) -> pa.Table:
    """`table` with the columns of `Features.flatten`. The values are not copied."""
    schema = schema_of(features_of(table.schema).flatten(max_depth))
    pairs = zip(table.schema, table.columns, strict=True)
    columns = [leaf for field, column in pairs for leaf in _columns(feature_of(field), column, max_depth)]
    return pa.Table.from_arrays(columns, schema=schema)


def _columns(feature: FeatureType, column: pa.ChunkedArray, max_depth: int) -> Iterator[pa.ChunkedArray]:
    fields = fields_of(feature) if max_depth > 1 else None
    if fields is None:
        yield column
    else:
        for child, values in zip(fields.values(), column.flatten(), strict=True):
            yield from _columns(child, values, max_depth - 1)
