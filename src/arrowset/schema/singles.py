"""Converting Python values that are all of one kind, and have no level below them. `objects` sorts them by kind."""

from typing import Any

import pyarrow as pa

from arrowset.errors import CastError
from arrowset.schema import jsontext
from arrowset.schema.arrays import Typed, from_objects
from arrowset.schema.audio import Audio
from arrowset.schema.goal import Goal
from arrowset.schema.image import Image
from arrowset.schema.media import FileFeature
from arrowset.schema.scalars import NULL, Json, Value, family_of, scalar_feature


def _leaf(array: pa.Array) -> Typed:
    return Typed(scalar_feature(array.type), array)


def nulls(values: list[Any], goal: Goal) -> Typed:
    """Nothing but None."""
    return Typed(NULL, pa.nulls(len(values)))


def bools(values: list[Any], goal: Goal) -> Typed:
    """Booleans."""
    return _leaf(from_objects(values, pa.bool_()))


def ints(values: list[Any], goal: Goal) -> Typed:
    """Integers, as int64 or uint64. Those that fit neither are `Json`."""
    for arrow_type in (pa.int64(), pa.uint64()):
        try:
            return _leaf(from_objects(values, arrow_type))
        except (OverflowError, pa.ArrowInvalid):
            continue
    if goal.required and family_of(goal.feature) in ("int", "float", "decimal"):
        return strings([None if value is None else str(int(value)) for value in values], goal)
    if goal.required:
        raise CastError(f"An integer of more than 64 bits cannot be stored as {goal.feature}.")
    return as_json(values, goal)


def floats(values: list[Any], goal: Goal) -> Typed:
    """Floats."""
    return _leaf(from_objects(values, pa.float64()))


def strings(values: list[Any], goal: Goal) -> Typed:
    """Strings."""
    return _leaf(from_objects(values, pa.large_string() if goal.feature == Value("large_string") else pa.string()))


def printed(values: list[Any], goal: Goal) -> Typed:
    """Numbers, times and paths in a column that is declared as text."""
    return strings(list(map(str, values)), goal)


def binaries(values: list[Any], goal: Goal) -> Typed:
    """Bytes."""
    return _leaf(from_objects(values, pa.large_binary() if goal.feature == Value("large_binary") else pa.binary()))


def decimals(values: list[Any], goal: Goal) -> Typed:
    """Decimals, with the digits that the longest needs."""
    try:
        return _leaf(from_objects(values))
    except TypeError as error:
        raise CastError(str(error)) from error


def dates(values: list[Any], goal: Goal) -> Typed:
    """Dates."""
    return _leaf(from_objects(values, pa.date32()))


def times(values: list[Any], goal: Goal) -> Typed:
    """Times of day."""
    if any(value.tzinfo for value in values):
        raise CastError("A time of day cannot be stored with its time zone. Use a datetime, or isoformat().")
    return _leaf(from_objects(values, pa.time64("us")))


def datetimes_of_one_zone(values: list[Any], goal: Goal) -> Typed:
    """Datetimes in one time zone. Only pandas' have nanoseconds."""
    unit = "ns" if any(getattr(value, "nanosecond", 0) for value in values) else "us"
    return _leaf(from_objects(values, pa.timestamp(unit, values[0].tzinfo)))


def timedeltas(values: list[Any], goal: Goal) -> Typed:
    """Durations."""
    unit = "ns" if any(getattr(value, "nanoseconds", 0) for value in values) else "us"
    return _leaf(from_objects(values, pa.duration(unit)))


def as_json(values: list[Any], goal: Goal) -> Typed:
    """Anything that JSON can spell."""
    feature = goal.feature if isinstance(goal.feature, Json) else Json()
    texts = jsontext.dump_all(values if feature.decode else list(map(jsontext.as_text, values)), goal.depth)
    return Typed(feature, from_objects(texts, pa.string()))


def files(values: list[Any], feature: FileFeature) -> Typed:
    """Paths, bytes or decoded values, as the files of `feature`."""
    return Typed(
        feature, from_objects([None if value is None else feature.encode_example(value) for value in values], feature())
    )


def images(values: list[Any], goal: Goal) -> Typed:
    """Pillow images."""
    return files(values, Image())


def recordings(values: list[Any], goal: Goal) -> Typed:
    """What `Audio` decoded."""
    rates = {value["sampling_rate"] for value in values}
    return files(values, Audio(rates.pop() if len(rates) == 1 else None))


def unsupported(values: list[Any], goal: Goal) -> Typed:
    """Refuse a type that no feature holds."""
    raise CastError(
        f"No feature holds a {type(values[0]).__name__}. Convert it to numbers, text, bytes, lists or dicts of them."
    )
