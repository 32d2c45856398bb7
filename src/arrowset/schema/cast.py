"""`cast`: giving a column another feature, on request."""

import pyarrow as pa

from arrowset.schema.arrays import Typed, chunks_of
from arrowset.schema.base import Values
from arrowset.schema.convert import convert
from arrowset.schema.fields import feature_of
from arrowset.schema.rows import convert_rows


def cast_column(field: pa.Field, values: Values, target: pa.Field, first_row: int = 0) -> Values:
    """The `values` of `field` as those of `target`. An error names the first row that does not fit."""
    if field.type == target.type and field.metadata == target.metadata:
        return values
    source, wanted = feature_of(field), feature_of(target)

    def cast(array: pa.Array) -> Typed:
        return Typed(wanted, convert(Typed(source, array), wanted, parse=True))

    arrays = []
    for chunk in chunks_of(values):
        arrays += [piece.array for piece in convert_rows(cast, chunk, target.name, first_row)]
        first_row += len(chunk)
    return arrays[0] if len(arrays) == 1 else pa.chunked_array(arrays, target.type)
