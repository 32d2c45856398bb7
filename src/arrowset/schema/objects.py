"""Inferring the feature of Python values while converting them, a whole level of nesting at a time.

A level is sorted by the kinds of its values. Lists are flattened and dicts are split by key, and what they hold is
the next level. Where kinds mix, each is converted alone and they are widened just as separate batches would be.
"""

import contextlib
import datetime
import decimal
import functools
import itertools
import operator
from collections.abc import Callable, Hashable, Mapping, Sequence
from numbers import Number
from pathlib import PurePath
from types import NoneType
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa

from arrowset.errors import CastError
from arrowset.schema import jsontext, singles
from arrowset.schema.arrays import Typed, concatenate, from_numpy, from_objects, list_array, offsets_of, struct_array
from arrowset.schema.audio import DecodedAudio
from arrowset.schema.base import SUSPECT_DEPTH, check_depth
from arrowset.schema.containers import LargeList, List, TranslationVariableLanguages, layout_of
from arrowset.schema.convert import check_fields, convert
from arrowset.schema.goal import Goal
from arrowset.schema.image import is_image_type
from arrowset.schema.media import FileFeature
from arrowset.schema.numbers import as_ndarray, encode_ndarray, is_plain, lengths_of, uniform_numbers
from arrowset.schema.scalars import NULL, Json, Value, family_of
from arrowset.schema.widen import common_feature

Encoder = Callable[[list[Any], Goal], Typed]
_TEXT, _LARGE_TEXT = Value("string"), Value("large_string")


_PRINTABLE = (Number, np.bool_, datetime.date, datetime.time, datetime.timedelta, PurePath, UUID)


def encode_objects(values: list[Any], goal: Goal) -> Typed:
    """The array for `values`, in the feature of `goal` or else the narrowest that gives each of them back."""
    check_depth(goal.depth)
    if goal.depth == SUSPECT_DEPTH:
        jsontext.check_containers(values, goal.depth)
    if not values:
        return goal.fit(Typed(NULL, pa.nulls(0)))
    if goal.feature is not None and (directed := _as_goal_says(values, goal)):
        return directed
    return goal.fit(_uniform(values, goal) or _by_kind(values, goal))


def encode_numpy(values: np.ndarray, goal: Goal) -> Typed:
    """Like `encode_objects`, for the rows of a NumPy array, whose memory the result may share."""
    if is_plain(values) and not isinstance(goal.feature, FileFeature | Json):
        return goal.fit(encode_ndarray(values, goal.depth))
    if values.dtype.names:
        return encode_objects([dict(zip(values.dtype.names, row, strict=True)) for row in values.tolist()], goal)
    if values.dtype.kind == "f" and values.itemsize > 8:
        raise CastError(f"No feature holds {values.dtype}. Convert the array to float64.")
    return encode_objects(list(values) if is_plain(values) else values.tolist(), goal)


def _as_goal_says(values: list[Any], goal: Goal) -> Typed | None:
    """Convert for the features that take Python values in a way of their own."""
    feature = goal.feature
    if isinstance(feature, Json):
        if goal.required:
            return singles.as_json(values, goal)
        # Where lists and dicts are overwritten by plain text or numbers, that is what the column has become.
        if not feature.decode or any(isinstance(value, Mapping | list | tuple) for value in values):
            with contextlib.suppress(CastError):
                return singles.as_json(values, goal)
    elif isinstance(feature, FileFeature):
        if goal.required or all(value is None or feature.resembles(value) for value in values):
            return singles.files(values, feature)
    elif isinstance(feature, TranslationVariableLanguages) and goal.required:
        stored = [feature.encode_example(value) if isinstance(value, Mapping) else value for value in values]
        return goal.fit(_by_kind(stored, goal))
    return None


def _uniform(values: list[Any], goal: Goal) -> Typed | None:
    """The common cases, which need no pass over the types: all strings, all ints, all floats, or pairs of numbers."""
    if type(values[0]) is str and goal.feature != _LARGE_TEXT:
        with contextlib.suppress(pa.ArrowInvalid, pa.ArrowTypeError):
            texts = from_objects(values)
            return Typed(_TEXT, texts) if texts.type == pa.string() else None
    leaf = goal.item().feature if isinstance(values[0], list | tuple) else goal.feature
    if isinstance(leaf, Json) or family_of(leaf) == "string":
        return None
    return uniform_numbers(values, goal.depth)


def _by_kind(values: list[Any], goal: Goal) -> Typed:
    encoders = {kind: _encoder_for(kind) for kind in set(map(type, values))}
    if goal.required and family_of(goal.feature) == "string":
        encoders.update({kind: singles.printed for kind in encoders if issubclass(kind, _PRINTABLE)})
    present = {encode for kind, encode in encoders.items() if kind is not NoneType} or {singles.nulls}
    if len(present) == 1 and (NoneType not in encoders or present <= _TAKE_NONE):
        return present.pop()(values, goal)
    if NoneType in encoders:
        return _around_nulls(values, goal)
    return _in_groups(values, [encoders[type(value)] for value in values], goal, lambda encode: encode)


def _around_nulls(values: list[Any], goal: Goal) -> Typed:
    is_present = bytes(map(operator.is_not, values, itertools.repeat(None)))
    feature, present = encode_objects(list(itertools.compress(values, is_present)), goal)
    valid = np.frombuffer(is_present, np.bool_)
    return Typed(feature, present.take(from_numpy(np.cumsum(valid) - 1, valid)))


def _in_groups(values: list[Any], keys: Sequence[Hashable], goal: Goal, encoder: Callable[[Any], Encoder]) -> Typed:
    """Convert the values of each key together, widen the groups to one feature, and restore the order."""
    groups: dict[Hashable, list[int]] = {}
    for position, key in enumerate(keys):
        groups.setdefault(key, []).append(position)
    parts = [goal.fit(encoder(key)([values[at] for at in group], goal)) for key, group in groups.items()]
    feature = common_feature(parts)
    if isinstance(feature, Json):
        return singles.as_json(values, goal)
    order = np.empty(len(values), np.int64)
    order[np.concatenate(list(groups.values()))] = np.arange(len(values))
    return Typed(feature, concatenate([convert(part, feature) for part in parts]).take(from_numpy(order)))


def _datetimes(values: list[Any], goal: Goal) -> Typed:
    zones = [value.tzinfo for value in values]
    if zones.count(zones[0]) < len(zones):
        return _in_groups(values, list(map(repr, zones)), goal, lambda _: singles.datetimes_of_one_zone)
    return singles.datetimes_of_one_zone(values, goal)


def _lists(values: list[Any], goal: Goal) -> Typed:
    items: list[Any] = functools.reduce(operator.iadd, values, [])
    return _nest(values, encode_objects(items, goal.item()), goal)


def _nest(rows: list[Any], items: Typed, goal: Goal) -> Typed:
    large = isinstance(goal.feature, LargeList)
    lists = list_array(offsets_of(lengths_of(rows)), items.array, large=large)
    return Typed(LargeList(items.feature) if large else List(items.feature), lists)


def _dicts(values: list[Any], goal: Goal) -> Typed:
    check_depth(goal.depth + 1)
    declared = layout_of(goal.feature)
    if goal.required and isinstance(declared, dict):
        extra = set().union(*values) - declared.keys()
        check_fields([name for name in extra if any(value.get(name) is not None for value in values)], declared)
        columns = {name: [value.get(name) for value in values] for name in declared}
    elif (same := split_dicts(values)) is not None:
        columns = same
    else:
        return singles.as_json(values, goal)
    jsontext.check_keys(columns)
    fields = {name: encode_objects(column, goal.field(name)) for name, column in columns.items()}
    structs = struct_array({name: field.array for name, field in fields.items()}, len(values))
    return Typed({name: field.feature for name, field in fields.items()}, structs)


def split_dicts(rows: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]] | None:
    """The values under each key, if all rows have the same keys."""
    names = list(rows[0])
    if set(map(len, rows)) != {len(names)}:
        return None
    if not {dict}.issuperset(map(type, rows)):
        rows = list(map(dict, rows))  # A defaultdict would invent the keys that it lacks.
    try:
        return {name: list(map(operator.itemgetter(name), rows)) for name in names}
    except KeyError:
        return None


def _ndarrays(values: list[Any], goal: Goal) -> Typed:
    keys = list(map(operator.attrgetter("dtype", "ndim", "__class__"), values))
    are_alike = keys.count(keys[0]) == len(keys)
    if are_alike and (values[0].ndim < 2 or len({value.shape[1:] for value in values}) == 1):
        return _like_ndarrays(values, goal)
    if not all(map(is_plain, values)):
        return encode_objects([value.tolist() for value in values], goal)
    if are_alike:
        return _lists(list(map(list, values)), goal)
    return _in_groups(values, keys, goal, lambda _: _ndarrays)


def _like_ndarrays(values: list[Any], goal: Goal) -> Typed:
    """Arrays that differ in their first size at most."""
    if hasattr(values[0], "mask"):
        return encode_objects([value.tolist() for value in values], goal)
    if not values[0].ndim:
        return encode_numpy(np.array(values), goal)
    return _nest(values, encode_numpy(np.concatenate(values), goal.item()), goal)


def _numpy_scalars(values: list[Any], goal: Goal) -> Typed:
    dtypes = [value.dtype for value in values]
    if dtypes.count(dtypes[0]) < len(dtypes):
        return _in_groups(values, dtypes, goal, lambda _: _numpy_scalars)
    return encode_numpy(np.array(values, dtypes[0]), goal)


def _tensors(values: list[Any], goal: Goal) -> Typed:
    return _ndarrays(list(map(as_ndarray, values)), goal)


def _unwrapped(values: list[Any], goal: Goal) -> Typed:
    """Arrow scalars and arrays, and pandas objects, that stand in single cells."""
    return encode_objects(list(map(_unwrap, values)), goal)


def _unwrap(value: Any) -> Any:
    if isinstance(value, pa.Scalar):
        return value.as_py()
    if isinstance(value, pa.Array | pa.ChunkedArray):
        numeric = pa.types.is_integer(value.type) or pa.types.is_floating(value.type)
        return np.asarray(value) if numeric and not value.null_count else value.to_pylist()
    return value.to_dict("list") if hasattr(value, "columns") else value.tolist()


_TAKE_NONE = {
    singles.nulls,
    singles.bools,
    singles.ints,
    singles.floats,
    singles.strings,
    singles.binaries,
    singles.dates,
    singles.decimals,
}
# The first match counts: a bool is an int, a datetime is a date, and some NumPy scalars are floats or strings.
_ENCODERS: list[tuple[Any, Encoder]] = [
    (NoneType, singles.nulls),
    (bool, singles.bools),
    (int, singles.ints),
    (float, singles.floats),
    (str, singles.strings),
    (bytes | bytearray | memoryview, singles.binaries),
    (DecodedAudio, singles.recordings),
    (Mapping, _dicts),
    (datetime.datetime, _datetimes),
    (datetime.date, singles.dates),
    (datetime.time, singles.times),
    (datetime.timedelta, singles.timedeltas),
    (decimal.Decimal, singles.decimals),
    (np.number | np.bool_ | np.datetime64, _numpy_scalars),
    (np.matrix, _tensors),
    (np.ndarray, _ndarrays),
    (pa.Scalar | pa.Array | pa.ChunkedArray, _unwrapped),
    (Sequence | set | frozenset, _lists),
]


@functools.lru_cache(256)
def _encoder_for(kind: type) -> Encoder:
    if kind.__module__.startswith("pandas"):
        if kind.__name__ in ("NAType", "NaTType"):
            return singles.nulls
        if hasattr(kind, "iloc"):
            return _unwrapped
    for base, encoder in _ENCODERS:
        if issubclass(kind, base):
            return encoder
    if is_image_type(kind):
        return singles.images
    return _tensors if hasattr(kind, "__array__") and not issubclass(kind, np.generic) else singles.unsupported
