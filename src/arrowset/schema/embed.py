"""Putting the content of image and sound files into the table, so that a saved dataset stands alone."""

import os
from typing import Any

import pyarrow as pa

from arrowset.schema.base import FeatureType
from arrowset.schema.containers import AnyList, leaves
from arrowset.schema.fields import feature_of
from arrowset.schema.media import FileFeature, read_file


def holds_files(field: pa.Field) -> bool:
    """Whether a column has an `Image`, `Audio` or other file feature at any depth."""
    return any(isinstance(leaf, FileFeature) for leaf in leaves(feature_of(field)))


def embed_files(table: pa.Table) -> pa.Table:
    """`table` with the bytes of each file that it knows only by path. Of such a path, the file's name is kept."""
    for index, field in enumerate(table.schema):
        if holds_files(field) and _lacks_bytes(feature_of(field), table.column(index)):
            feature = feature_of(field)
            rows = [_embed(feature, value) for value in table.column(index).to_pylist()]
            table = table.set_column(index, field, pa.array(rows, field.type))
    return table


def _lacks_bytes(feature: FeatureType, column: pa.ChunkedArray) -> bool:
    return not isinstance(feature, FileFeature) or column.flatten()[0].null_count > column.null_count


def _embed(feature: FeatureType, value: Any) -> Any:
    if value is None:
        return None
    if isinstance(feature, dict):
        return {name: _embed(child, value[name]) for name, child in feature.items()}
    if isinstance(feature, AnyList):
        return [_embed(feature.feature, item) for item in value]
    if isinstance(feature, FileFeature) and value["bytes"] is None and value["path"] is not None:
        return {"bytes": read_file(value), "path": os.path.basename(value["path"].partition("::")[0])}
    return value
