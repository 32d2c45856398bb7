"""The feature classes, under the import path that `datasets` has for them."""

from arrowset.schema.base import FeatureType
from arrowset.schema.features import (
    Array2D,
    Array3D,
    Array4D,
    Array5D,
    Audio,
    ClassLabel,
    Features,
    Image,
    Json,
    LargeList,
    List,
    Sequence,
    Translation,
    TranslationVariableLanguages,
    Value,
)

__all__ = [
    "Array2D", "Array3D", "Array4D", "Array5D", "Audio", "ClassLabel", "FeatureType", "Features", "Image", "Json",
    "LargeList", "List", "Sequence", "Translation", "TranslationVariableLanguages", "Value",
]  # fmt: skip
