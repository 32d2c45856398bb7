"""The feature that new values should get: one that was declared, or the old one of a column that is overwritten."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from arrowset.errors import CastError
from arrowset.schema.arrays import Typed, list_parts, struct_array, struct_parts, validity
from arrowset.schema.base import FeatureType
from arrowset.schema.containers import AnyList, List, Shaped, layout_of
from arrowset.schema.convert import as_lists, check_shape, convert, count_where, has_length
from arrowset.schema.media import FILE_LAYOUT, FileFeature
from arrowset.schema.scalars import ClassLabel, Json, Value, family_of

_MISFITS = (CastError, pa.ArrowInvalid, pa.ArrowNotImplementedError)


class Goal(NamedTuple):
    """A feature that must hold if `required`, and is otherwise kept as far as the values fit it. None asks nothing."""

    feature: FeatureType = None
    required: bool = False
    depth: int = 0

    def item(self) -> "Goal":
        """The goal for the items of lists."""
        lists = layout_of(self.feature)
        return self._inner(lists.feature if isinstance(lists, AnyList) else None)

    def field(self, name: str) -> "Goal":
        """The goal for one field of dicts."""
        fields = layout_of(self.feature)
        return self._inner(fields.get(name) if isinstance(fields, dict) else None)

    def _inner(self, feature: FeatureType) -> "Goal":
        return Goal(feature, self.required and feature is not None, self.depth + 1)

    def fit(self, source: Typed) -> Typed:
        """Bring `source` to this goal, or as near as it goes."""
        if self.feature is None:
            return source
        if type(self.feature) is Value and self.feature == source.feature:
            return Typed(self.feature, source.array)
        if self.required:
            return Typed(self.feature, convert(source, self.feature))
        return _keep(source, self.feature)


def _keep(source: Typed, old: FeatureType) -> Typed:
    feature, array = source
    if old is None:
        return source
    if feature == old or array.null_count == len(array):
        return Typed(old, convert(source, old))
    if isinstance(old, Shaped):
        return _keep_shaped(source, old)
    if isinstance(feature, AnyList) and isinstance(old, AnyList):
        offsets, items = list_parts(array)
        kept = _keep(Typed(feature.feature, items), old.feature)
        fits = old.length == -1 or has_length(array, old.length)
        target = replace(old, feature=kept.feature) if fits else List(kept.feature)
        return Typed(target, as_lists(offsets, kept.array, array, target))
    if isinstance(feature, dict) and isinstance(old, dict):
        parts = struct_parts(array)
        names = old if old.keys() == feature.keys() else feature
        fields = {name: _keep(Typed(feature[name], parts[name]), old.get(name)) for name in names}
        structs = struct_array({name: kept.array for name, kept in fields.items()}, len(array), validity(array))
        return Typed({name: kept.feature for name, kept in fields.items()}, structs)
    if isinstance(old, ClassLabel) and family_of(feature) == "int":
        return Typed(old, convert(source, old))  # A label outside the classes is a mistake, not a change of type.
    try:
        return _keep_leaf(source, old)
    except _MISFITS:
        return source


def _keep_shaped(source: Typed, old: Shaped) -> Typed:
    plain = _keep(source, old.layout())
    try:
        return Typed(old, check_shape(plain.array, old)) if plain.feature == old.layout() else plain
    except CastError:
        return plain


def _keep_leaf(source: Typed, old: FeatureType) -> Typed:
    if not _same_kind(source, old):
        return source
    kept = convert(source, old)
    if family_of(old) == "float":
        if family_of(source.feature) == "int":
            return Typed(old, kept) if kept.cast(source.array.type).equals(source.array) else source
        if kept.type.bit_width < source.array.type.bit_width and _zeros(kept) != _zeros(source.array):
            return source
    return Typed(old, kept)


def _zeros(numbers: pa.Array) -> int:
    return count_where(np.logical_not, numbers)


def _same_kind(source: Typed, old: FeatureType) -> bool:
    feature, array = source
    kind = family_of(feature)
    if isinstance(old, ClassLabel):
        # Exact names only: if a later batch makes the column text, each label turns back into its name.
        return kind == "string" and set(map(str, old.names)).issuperset(array.drop_null().unique().to_pylist())
    if isinstance(old, FileFeature):
        return type(feature) is type(old) or (isinstance(feature, dict) and feature.keys() == FILE_LAYOUT.keys())
    if isinstance(old, Json):
        return isinstance(feature, Json)
    if kind == "timestamp":
        return family_of(old) == kind and old().tz == array.type.tz
    return kind is not None and (kind == family_of(old) or (kind, family_of(old)) == ("int", "float"))
