"""`Features`, the types of a dataset's columns, and every feature class under one name."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Self

import pyarrow as pa

from arrowset.errors import ArgumentError, CastError, listed, missing_column
from arrowset.schema.audio import Audio
from arrowset.schema.base import FeatureType, as_feature, from_json, to_json
from arrowset.schema.card import from_card, to_card
from arrowset.schema.containers import (
    AnyList,
    Array2D,
    Array3D,
    Array4D,
    Array5D,
    LargeList,
    List,
    Sequence,
    Translation,
    TranslationVariableLanguages,
)
from arrowset.schema.decode import decoder
from arrowset.schema.image import Image
from arrowset.schema.implied import exported_field, exported_schema, foreign_features
from arrowset.schema.scalars import ClassLabel, Json, Value

__all__ = [
    "Array2D",
    "Array3D",
    "Array4D",
    "Array5D",
    "Audio",
    "ClassLabel",
    "FeatureType",
    "Features",
    "Image",
    "Json",
    "LargeList",
    "List",
    "Sequence",
    "Translation",
    "TranslationVariableLanguages",
    "Value",
]

Tokens = dict[str, str | bool | None] | None


class Features(dict[str, FeatureType]):
    """A dict from each column's name to its feature.

    >>> Features({"text": Value("string"), "label": ClassLabel(names=["bad", "good"])}).encode_example(
    ...     {"text": "Fine.", "label": "good"}
    ... )
    {'text': 'Fine.', 'label': 1}
    """

    def __init__(self, columns: Any = (), /, **named: FeatureType) -> None:
        super().__init__(as_feature(dict(columns, **named)))

    def __setitem__(self, name: str, feature: FeatureType) -> None:
        super().__setitem__(name, as_feature(feature))

    @property
    def type(self) -> pa.StructType:
        """The Arrow struct type of a row."""
        return exported_field("row", as_feature(self)).type

    @property
    def arrow_schema(self) -> pa.Schema:
        """The Arrow schema, with the features in its metadata."""
        return exported_schema(as_feature(self))

    @classmethod
    def from_arrow_schema(cls, pa_schema: pa.Schema) -> Self:
        """The features of an Arrow schema, from its metadata where that agrees with its types."""
        return cls(zip(pa_schema.names, foreign_features(pa_schema), strict=True))

    @classmethod
    def from_dict(cls, dic: Mapping[str, Any]) -> Self:
        """The features for what `to_dict` gave."""
        return cls({name: from_json(form) for name, form in dic.items()})

    def to_dict(self) -> dict[str, Any]:
        """The features as they stand in dataset_info.json."""
        return to_json(as_feature(self))

    @classmethod
    def _from_yaml_list(cls, yaml_data: list[dict[str, Any]]) -> Self:
        return cls(from_card(yaml_data))

    def _to_yaml_list(self) -> list[dict[str, Any]]:
        return to_card(as_feature(self))

    def copy(self) -> Self:
        """A deep copy."""
        return self._copied(self.items())

    def __deepcopy__(self, memo: object) -> Self:
        return self.copy()

    @classmethod
    def _copied(cls, columns: Iterable[tuple[str, FeatureType]]) -> Self:
        """Copies of the given features, under their names."""
        features = cls()
        features.update((name, _copy_of(feature)) for name, feature in columns)
        return features

    def encode_example(self, example: Mapping[str, Any]) -> dict[str, Any]:
        """A row in its stored form: labels for names, text for `Json`, files for images and sound."""
        return {name: _encode(feature, example.get(name)) for name, feature in self.items()}

    def encode_column(self, column: Iterable[Any], column_name: str) -> list[Any]:
        """The values of one column in their stored form."""
        feature = self._feature(column_name)
        return [_encode(feature, value) for value in column]

    def encode_batch(self, batch: Mapping[str, Iterable[Any]]) -> dict[str, list[Any]]:
        """A batch, which must have exactly these columns, in its stored form."""
        if set(batch) != set(self):
            raise ArgumentError(f"The batch has the columns {listed(batch)}, but the features have {listed(self)}.")
        return {name: self.encode_column(column, name) for name, column in batch.items()}

    def decode_example(self, example: Mapping[str, Any], token_per_repo_id: Tokens = None) -> dict[str, Any]:
        """A stored row with its `Json`, images and sound decoded."""
        return {
            name: self.decode_column([example[name]], name, token_per_repo_id)[0] for name in self if name in example
        }

    def decode_column(self, column: list[Any], column_name: str, token_per_repo_id: Tokens = None) -> list[Any]:
        """The stored values of one column, decoded."""
        decode = decoder(self._feature(column_name), token_per_repo_id)
        return list(map(decode, column)) if decode else column

    def decode_batch(self, batch: Mapping[str, list[Any]], token_per_repo_id: Tokens = None) -> dict[str, list[Any]]:
        """A stored batch, decoded."""
        return {name: self.decode_column(column, name, token_per_repo_id) for name, column in batch.items()}

    def flatten(self, max_depth: int = 16) -> "Features":
        """The features with each field of a dict as a column of its own, named `column.field`."""
        flat = Features()
        for name, feature in self.items():
            fields = fields_of(feature) if max_depth > 1 else None
            if fields is None:
                found = {name: feature}
            else:
                found = Features({f"{name}.{key}": child for key, child in fields.items()}).flatten(max_depth - 1)
            if twice := found.keys() & flat.keys():
                raise ArgumentError(f"Flattening gives two columns named {listed(twice)}. Rename one of them first.")
            flat.update(found)
        return flat

    def reorder_fields_as(self, other: "Features") -> "Features":
        """These features with their columns and fields in the order of `other`."""
        return Features(_reorder(self, as_feature(other)))

    def _feature(self, name: str) -> FeatureType:
        if name not in self:
            raise missing_column(name, self)
        return as_feature(self[name])


def fields_of(feature: FeatureType) -> dict[str, FeatureType] | None:
    """The fields that flattening makes of `feature`, or None if it stays whole."""
    flat = feature.flatten() if hasattr(feature, "flatten") else feature
    return flat if isinstance(flat, dict) else None


def _copy_of(feature: FeatureType) -> FeatureType:
    return Value(feature.dtype, feature.id) if type(feature) is Value else from_json(to_json(as_feature(feature)))


def _encode(feature: FeatureType, value: Any) -> Any:
    if value is None:
        return None
    if isinstance(feature, dict):
        return {name: _encode(child, value.get(name)) for name, child in feature.items()}
    if isinstance(feature, AnyList):
        if isinstance(value, str | Mapping):
            raise CastError(f"{feature} takes a list, not a {type(value).__name__}.")
        return [_encode(feature.feature, item) for item in value]
    return feature.encode_example(value) if hasattr(feature, "encode_example") else value


def _reorder(feature: FeatureType, model: FeatureType) -> FeatureType:
    if isinstance(feature, AnyList) and isinstance(model, AnyList):
        return replace(feature, feature=_reorder(feature.feature, model.feature))
    if isinstance(feature, dict) and isinstance(model, dict) and feature.keys() == model.keys():
        return {name: _reorder(feature[name], child) for name, child in model.items()}
    if isinstance(feature, dict | AnyList):
        raise ArgumentError(f"{feature} cannot be put in the order of {model}, which has other fields.")
    return feature
