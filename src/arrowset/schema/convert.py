"""Changing the feature of an Arrow array. Widening, hints, declared features and `cast` all end here."""

import datetime
import re
from typing import Any

import numpy as np
import pyarrow as pa

from arrowset.errors import CastError, listed
from arrowset.schema import jsontext
from arrowset.schema.arrays import (
    Typed,
    from_numpy,
    from_objects,
    list_array,
    list_parts,
    struct_array,
    struct_parts,
    to_numpy,
    validity,
)
from arrowset.schema.base import FeatureType, storage_type
from arrowset.schema.containers import AnyList, ArrayND, LargeList, Shaped, layout_of, leaves, map_leaves
from arrowset.schema.decode import decoder
from arrowset.schema.media import FILE_LAYOUT, FileFeature
from arrowset.schema.scalars import ClassLabel, Json, Value, family_of

_STRINGS = (pa.string(), pa.large_string(), pa.string_view())


def convert(source: Typed, target: FeatureType, parse: bool = False) -> pa.Array:
    """The values of `source` as `target`, or an error if one of them would be lost.

    `parse` gives the meaning of `cast`, which goes by what is stored: strings that spell JSON become that JSON, and as
    a string `Json` is its text and a label its number. Without it they are values, and a label is its name.
    """
    feature, array = source
    if array.null_count == len(array):
        return pa.nulls(len(array), storage_type(target))
    if feature == target and array.type == storage_type(target):
        return array
    if isinstance(target, Json):
        return _to_json(source, parse)
    if parse and family_of(feature) == "string" and isinstance(layout_of(target), dict | AnyList):
        return _from_values(_python_values(Typed(Json(), _to_json(source, parse))), target)
    if isinstance(feature, Json) and not (parse and family_of(target) == "string"):
        return _from_values(_python_values(source), target)
    if isinstance(feature, ClassLabel) and family_of(target) == "string" and not parse:
        return from_objects(
            [None if label is None else feature.int2str(label) for label in array.to_pylist()], target()
        )
    if isinstance(target, FileFeature):
        return _to_file(source, target)
    if isinstance(target, Shaped):
        return check_shape(convert(source, target.layout(), parse), target)
    source = Typed(FILE_LAYOUT if isinstance(feature, FileFeature) else layout_of(feature), array)
    if isinstance(source.feature, dict) and isinstance(target, dict):
        return _to_struct(source, target, parse)
    if isinstance(source.feature, AnyList) and isinstance(target, AnyList):
        offsets, items = list_parts(array)
        return as_lists(offsets, convert(Typed(source.feature.feature, items), target.feature, parse), array, target)
    if array.type.num_fields or isinstance(target, dict | AnyList) or isinstance(source.feature, dict):
        raise CastError(f"{feature} cannot be stored as {target}.")
    return _to_labels(array, target) if isinstance(target, ClassLabel) else _to_value(array, target)


def as_lists(offsets: np.ndarray, items: pa.Array, model: pa.Array, target: AnyList) -> pa.Array:
    """Lists of the kind of `target`, which are null where `model` is."""
    lists = list_array(offsets, items, validity(model), isinstance(target, LargeList))
    if target.length == -1:
        return lists
    if not has_length(lists, target.length):
        raise CastError(f"{target} takes lists of {target.length} items, but this one has another length.")
    return lists.cast(pa.list_(items.type, target.length))


def has_length(lists: pa.Array, length: int) -> bool:
    """Whether each list that is not null has this length."""
    return bool((np.diff(list_parts(lists.drop_null() if lists.null_count else lists)[0]) == length).all())


def check_shape(array: pa.Array, target: Shaped) -> pa.Array:
    """Return `array`, in the layout of `target`, if each row has the shape that it asks for."""
    level = array
    for axis, size in enumerate(target.shape if isinstance(target, ArrayND) else ()):
        if (axis and level.null_count) or (size is not None and not has_length(level, size)):
            raise CastError(f"{target} needs {size} items along axis {axis}, but this array has another shape.")
        level = list_parts(level)[1]
    return array


def _to_struct(source: Typed, target: dict[str, FeatureType], parse: bool) -> pa.Array:
    length = len(source.array)
    parts = struct_parts(source.array)
    check_fields([name for name, part in parts.items() if part.null_count < length], target)
    fields = {
        name: convert(Typed(source.feature.get(name), parts.get(name, pa.nulls(length))), child, parse)
        for name, child in target.items()
    }
    return struct_array(fields, length, validity(source.array))


def check_fields(names: Any, target: dict[str, FeatureType]) -> None:
    """Refuse to drop the values of keys that a struct does not have."""
    if extra := [name for name in names if name not in target]:
        raise CastError(f"The keys {listed(extra)} are not among those of the feature: {listed(target)}.")


def _to_value(array: pa.Array, target: Value) -> pa.Array:
    wanted = target()
    if pa.types.is_timestamp(wanted) and array.type in _STRINGS:
        return _parse_timestamps(array, wanted)
    if pa.types.is_decimal(wanted) and pa.types.is_integer(array.type):
        return array.cast(pa.string()).cast(wanted)  # Arrow would judge by the type's range, not by the values.
    if pa.types.is_duration(wanted) and array.type in _STRINGS:
        return array.cast(pa.int64()).cast(wanted)
    if pa.types.is_time(wanted) and array.type in _STRINGS:
        times = [None if text is None else _parse_time(text) for text in array.to_pylist()]
        return from_objects(times, pa.time64("us")).cast(wanted)
    if not pa.types.is_floating(wanted) or array.type == wanted:
        return array.cast(wanted)
    wide = array if pa.types.is_floating(array.type) else array.cast(pa.float64())
    narrow = wide.cast(wanted)
    if wanted.bit_width < wide.type.bit_width and count_where(np.isinf, narrow) != count_where(np.isinf, wide):
        raise CastError(f"The number is too large for {target.dtype}. Use float64.")
    return narrow


def _parse_timestamps(texts: pa.Array, wanted: pa.TimestampType) -> pa.Array:
    """Arrow wants an offset in the text just if the type has a zone. Where they disagree, UTC stands in for none."""
    try:
        return texts.cast(wanted)
    except pa.ArrowInvalid:
        return texts.cast(pa.timestamp(wanted.unit, None if wanted.tz else "UTC")).cast(wanted)


def _parse_time(text: str) -> datetime.time:
    if not re.fullmatch(r"([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d{1,6}0*)?)?", text):
        raise CastError(f"{text!r} is not a time of day such as 09:30:00.")
    return datetime.time.fromisoformat(text)


def count_where(test: Any, numbers: pa.Array) -> int:
    """How many of the numbers pass a NumPy test."""
    return int(np.count_nonzero(test(to_numpy(numbers.drop_null() if numbers.null_count else numbers))))


def _to_labels(array: pa.Array, target: ClassLabel) -> pa.Array:
    if array.type in _STRINGS:
        names = array.cast(pa.large_string()).dictionary_encode()
        return from_numpy(np.array(target.str2int(names.dictionary.to_pylist()), np.int64)).take(names.indices)
    labels = array.cast(pa.int64())
    # Any negative number may mark a missing label: torch's losses skip -100.
    target.encode_example(int(to_numpy(labels.drop_null() if labels.null_count else labels).max(initial=-1)))
    return labels


def _to_json(source: Typed, parse: bool) -> pa.Array:
    if isinstance(source.feature, Json):
        return source.array
    if any(isinstance(leaf, FileFeature) for leaf in leaves(source.feature)):
        raise CastError(f"{source.feature} cannot be stored as Json, nor share a column with other values.")
    if family_of(source.feature) in ("int", "bool"):
        return source.array.cast(pa.string())
    values = _python_values(source)
    return from_objects(jsontext.dump_all(list(map(jsontext.as_text, values)) if parse else values), pa.string())


def _python_values(source: Typed) -> list[Any]:
    """The values with all `Json` in them parsed, and files left as they are stored."""
    decode = decoder(map_leaves(source.feature, lambda leaf: Json() if isinstance(leaf, Json) else Value("null")))
    values: list[Any] = source.array.to_pylist()
    return list(map(decode, values)) if decode else values


def _to_file(source: Typed, target: FileFeature) -> pa.Array:
    feature, array = source
    if isinstance(feature, FileFeature):
        return array
    if field := {"string": "path", "binary": "bytes"}.get(family_of(feature) or ""):
        source = Typed({field: feature}, struct_array({field: array}, len(array), validity(array)))
    if isinstance(source.feature, dict) and source.feature.keys() <= FILE_LAYOUT.keys():
        return _to_struct(source, FILE_LAYOUT, False)
    return _from_values(array.to_pylist(), target)


def _from_values(values: list[Any], target: FeatureType) -> pa.Array:
    # Python values may hold Arrow arrays and the reverse, so the two modules call each other.
    from arrowset.schema.goal import Goal
    from arrowset.schema.objects import encode_objects

    return encode_objects(values, Goal(target, required=True)).array
