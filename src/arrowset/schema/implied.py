"""Between features and the Arrow types that other libraries use, extension types included."""

import json

import pyarrow as pa

from arrowset.errors import CastError
from arrowset.schema.base import Feature, FeatureType, check_depth, from_json, storage_type, to_json
from arrowset.schema.containers import AnyList, ArrayND, LargeList, List
from arrowset.schema.dtypes import dtype_name
from arrowset.schema.scalars import Json, Value

FEATURE_KEY = b"arrowset:feature"
_EXTENSION_NAME = b"ARROW:extension:name"
_EXTENSION_METADATA = b"ARROW:extension:metadata"
_ARRAY_EXTENSION = "datasets.features.features.Array{}DExtensionType"
_ARRAY_RANKS = {_ARRAY_EXTENSION.format(rank): rank for rank in range(2, 6)}


def implied_feature(arrow_type: pa.DataType, depth: int = 0) -> FeatureType:
    """The feature that an Arrow type stands for. Dictionaries count as their values, and maps as lists of pairs."""
    check_depth(depth)
    if isinstance(arrow_type, pa.BaseExtensionType):
        if arrow_type.extension_name in _ARRAY_RANKS:
            return _array_feature(arrow_type.__arrow_ext_serialize__())
        return Json() if isinstance(arrow_type, pa.JsonType) else implied_feature(arrow_type.storage_type, depth)
    if isinstance(arrow_type, pa.DictionaryType | pa.RunEndEncodedType):
        return implied_feature(arrow_type.value_type, depth)
    if isinstance(arrow_type, pa.StructType):
        return {field.name: _field_feature(field, depth + 1) for field in arrow_type}
    if isinstance(arrow_type, pa.UnionType) or pa.types.is_interval(arrow_type):
        raise CastError(f"No feature holds the Arrow type {arrow_type}. Cast the column to another type first.")
    if not arrow_type.num_fields:
        return Value(dtype_name(arrow_type))
    item = _field_feature(arrow_type.field(0), depth + 1)
    if isinstance(arrow_type, pa.LargeListType | pa.LargeListViewType):
        return LargeList(item)
    return List(item, getattr(arrow_type, "list_size", -1))


def _field_feature(field: pa.Field, depth: int) -> FeatureType:
    """Like `implied_feature`. An extension type that is not registered in this process is only in the metadata."""
    metadata = field.metadata or {}
    if metadata.get(_EXTENSION_NAME, b"").decode() in _ARRAY_RANKS:
        return _array_feature(metadata[_EXTENSION_METADATA])
    return implied_feature(field.type, depth)


def _array_feature(serialized: bytes) -> FeatureType:
    shape, dtype = json.loads(serialized)
    return Feature.classes[f"Array{len(shape)}D"](shape, dtype)  # type: ignore[call-arg]


def foreign_features(schema: pa.Schema) -> list[FeatureType]:
    """The feature of each field of any schema. Metadata counts only while it agrees with the field's type."""
    recorded = json.loads((schema.metadata or {}).get(b"huggingface", b"{}")).get("info", {}).get("features") or {}
    features = []
    for field in schema:
        feature = _field_feature(field, 0)
        own = (field.metadata or {}).get(FEATURE_KEY)
        form = json.loads(own) if own else recorded.get(field.name)
        if form is not None and storage_type(stated := from_json(form)) == storage_type(feature):
            feature = stated
        features.append(feature)
    return features


def exported_field(name: str, feature: FeatureType) -> pa.Field:
    """The field that `datasets` stores for `feature`. Its array types are named in metadata, and never registered."""
    if isinstance(feature, dict):
        return pa.field(name, pa.struct([exported_field(key, child) for key, child in feature.items()]))
    if isinstance(feature, AnyList):
        item = exported_field("item", feature.feature)
        return pa.field(name, pa.large_list(item) if isinstance(feature, LargeList) else pa.list_(item, feature.length))
    if isinstance(feature, ArrayND):
        extension = _ARRAY_EXTENSION.format(feature.ndim)
        metadata = {_EXTENSION_NAME: extension, _EXTENSION_METADATA: json.dumps([feature.shape, feature.dtype])}
        return pa.field(name, feature(), metadata=metadata)
    return pa.field(name, pa.json_() if isinstance(feature, Json) else feature())


def exported_schema(features: dict[str, FeatureType]) -> pa.Schema:
    """The schema that `datasets` stores for `features`."""
    metadata = {"huggingface": json.dumps({"info": {"features": to_json(features)}})}
    return pa.schema([exported_field(name, feature) for name, feature in features.items()], metadata)
