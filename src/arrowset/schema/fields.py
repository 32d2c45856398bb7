"""Features inside an Arrow schema, which is the single record of a dataset's types.

A field whose Arrow type does not imply its feature carries the feature as JSON in its metadata, so that slicing,
selecting, renaming and writing keep it. Internal tables hold no extension types and no schema metadata; `adopt` and
`export` convert at the borders.
"""

import functools
import json
from collections.abc import Mapping

import pyarrow as pa

from arrowset.errors import ArgumentError, ArgumentTypeError, listed
from arrowset.schema.arrays import with_type
from arrowset.schema.base import FeatureType, as_feature, from_json, storage_type, to_json
from arrowset.schema.containers import map_leaves
from arrowset.schema.features import Features
from arrowset.schema.implied import FEATURE_KEY, exported_schema, foreign_features, implied_feature
from arrowset.schema.media import FILE_LAYOUT, FileFeature


def feature_of(field: pa.Field) -> FeatureType:
    """The feature of an internal field. It is shared between callers, so do not change it."""
    metadata = field.metadata
    stated = metadata and metadata.get(FEATURE_KEY)
    return _stated_feature(stated) if stated else _implied_feature(field.type)


_implied_feature = functools.lru_cache(1024)(implied_feature)


@functools.lru_cache(1024)
def _stated_feature(text: bytes) -> FeatureType:
    return from_json(json.loads(text))


def field_of(name: str, feature: FeatureType) -> pa.Field:
    """The internal field for a feature, ours or of `datasets`."""
    if not isinstance(name, str):
        raise ArgumentTypeError(f"The name of a column must be a string, not {name!r}.")
    feature = as_feature(feature)
    storage = storage_type(feature)
    if feature == _implied_feature(storage):
        return pa.field(name, storage)
    return pa.field(name, storage, metadata={FEATURE_KEY: json.dumps(to_json(feature))})


def features_of(schema: pa.Schema) -> Features:
    """A fresh copy of the features of an internal schema."""
    return Features._copied(zip(schema.names, map(feature_of, schema), strict=True))


def schema_of(features: Mapping[str, FeatureType]) -> pa.Schema:
    """The internal schema for features, ours or of `datasets`."""
    if not isinstance(features, Mapping):
        raise ArgumentTypeError(f"`features` must map the names of columns to features, but is {features!r}.")
    return pa.schema([field_of(name, feature) for name, feature in features.items()])


def without_file_decoding(schema: pa.Schema) -> pa.Schema:
    """An internal schema whose images and sound are read as they are stored."""

    def stored(leaf: FeatureType) -> FeatureType:
        return FILE_LAYOUT if isinstance(leaf, FileFeature) else leaf

    return pa.schema(
        field_of(field.name, map_leaves(feature_of(field), stored)) if field.metadata else field for field in schema
    )


def adopt_schema(schema: pa.Schema) -> pa.Schema:
    """The internal schema for any schema."""
    return _adopt_schema(schema.serialize().to_pybytes())


def export_schema(schema: pa.Schema) -> pa.Schema:
    """The schema that `datasets` stores and shows for an internal one."""
    return _export_schema(schema.serialize().to_pybytes())


# The bytes are the key because schemas hash and compare without their metadata.
@functools.lru_cache(128)
def _adopt_schema(serialized: bytes) -> pa.Schema:
    schema = pa.ipc.read_schema(pa.py_buffer(serialized))
    names = schema.names
    if len(set(names)) < len(names):
        twice = sorted({name for name in names if names.count(name) > 1})
        raise ArgumentError(f"Each column needs a name of its own, but these repeat: {listed(twice)}.")
    return pa.schema(map(field_of, names, foreign_features(schema)))


@functools.lru_cache(128)
def _export_schema(serialized: bytes) -> pa.Schema:
    return exported_schema({field.name: feature_of(field) for field in pa.ipc.read_schema(pa.py_buffer(serialized))})


def adopt(table: pa.Table) -> pa.Table:
    """Any table as an internal one. Only encodings that no feature has, such as dictionaries, are copied."""
    return _with_schema(table, adopt_schema(table.schema))


def export(table: pa.Table) -> pa.Table:
    """An internal table as `datasets` stores and shows it, without a copy."""
    return _with_schema(table, export_schema(table.schema))


def _with_schema(table: pa.Table, schema: pa.Schema) -> pa.Table:
    if table.schema.equals(schema, check_metadata=True):
        return table
    relabelled = table.replace_schema_metadata(schema.metadata)
    if relabelled.schema.equals(schema, check_metadata=True):
        return relabelled
    columns = [with_type(column, field.type) for column, field in zip(table.columns, schema, strict=True)]
    return pa.Table.from_arrays(columns, schema=schema)
