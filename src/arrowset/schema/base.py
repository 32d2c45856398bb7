"""What all features share: a JSON form, equality by that form, and an Arrow storage type.

A feature is an instance of a `Feature` class, or a plain dict of features, which stands for a struct.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar, TypeAlias

import pyarrow as pa

from arrowset.errors import ArgumentTypeError, LimitError

FeatureType: TypeAlias = Any
Values: TypeAlias = pa.Array | pa.ChunkedArray

# Arrow IPC files hold 64 levels at most, and Parquet spends two or three of its 100 on each list.
MAX_DEPTH = 32
# Real data is rarely this deep, and a list that holds itself twice must be found before it has doubled much more.
SUSPECT_DEPTH = 8


def check_depth(depth: int) -> None:
    """Refuse lists and dicts that lie deeper in one another than the limit."""
    if depth > MAX_DEPTH:
        raise LimitError(
            f"Lists and dicts are nested more than {MAX_DEPTH} levels deep, or contain themselves. "
            "Flatten them, or store them as text."
        )


class Feature:
    """The base of the feature classes, each of which is a dataclass."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    classes: ClassVar[dict[str, type["Feature"]]] = {}

    def __init_subclass__(cls) -> None:
        Feature.classes.setdefault(cls.__name__, cls)

    @property
    def _type(self) -> str:
        return type(self).__name__

    def __call__(self) -> pa.DataType:
        """The Arrow type that stores the values."""
        raise NotImplementedError

    @property
    def pa_type(self) -> pa.DataType:
        """The Arrow type that stores the values."""
        return self()

    def options(self) -> dict[str, Any]:
        """The arguments that differ from their defaults."""
        values = ((field, getattr(self, field.name)) for field in dataclasses.fields(self))
        return {field.name: value for field, value in values if value != field.default}

    def __eq__(self, other: object) -> bool:
        if _is_foreign(other):
            other = as_feature(other)
        if not isinstance(other, Feature):
            return NotImplemented
        return self is other or (self._type == other._type and self.options() == other.options())


def _is_foreign(value: object) -> bool:
    """Whether `value` is a feature object of the `datasets` package."""
    return dataclasses.is_dataclass(value) and hasattr(value, "_type") and not isinstance(value, Feature | type)


def storage_type(feature: FeatureType) -> pa.DataType:
    """The Arrow type, free of extension types, that stores `feature`."""
    if isinstance(feature, dict):
        return pa.struct([(name, storage_type(child)) for name, child in feature.items()])
    return feature()


def as_feature(value: object) -> FeatureType:
    """Our feature for whatever a user may write for one: `[feature]`, a mapping, or a feature of `datasets`."""
    if isinstance(value, Feature):
        return value
    if isinstance(value, Mapping):
        return {name: as_feature(child) for name, child in value.items()}
    if isinstance(value, list | tuple) and len(value) == 1:
        return _build("List", {"feature": value[0]})
    if _is_foreign(value):
        foreign: Any = value
        given = ((field, getattr(foreign, field.name)) for field in dataclasses.fields(foreign) if field.init)
        return _build(foreign._type, {field.name: option for field, option in given if option != field.default})
    raise ArgumentTypeError(
        f"{value!r} is not a feature. Use Value('int64'), ClassLabel(...), List(...) or the like, or a dict of them."
    )


def to_json(feature: FeatureType) -> dict[str, Any]:
    """The form of `feature` in dataset_info.json."""
    if isinstance(feature, dict):
        return {name: to_json(child) for name, child in feature.items()}
    options = {name: list(value) if isinstance(value, list) else value for name, value in feature.options().items()}
    if "feature" in options:
        options["feature"] = to_json(options["feature"])
    return {**options, "_type": feature._type}


def from_json(form: Any) -> FeatureType:
    """The feature for what `to_json`, or any version of `datasets`, wrote."""
    if isinstance(form, list):
        return as_feature([from_json(child) for child in form])
    if not isinstance(form, Mapping):
        return as_feature(form)
    if not isinstance(form.get("_type"), str):
        return {name: from_json(child) for name, child in form.items()}
    options = {name: value for name, value in form.items() if name != "_type"}
    if "feature" in options:
        options["feature"] = from_json(options["feature"])
    return _build(form["_type"], options)


def _build(name: str, options: dict[str, Any]) -> FeatureType:
    known: Any = Feature.classes.get(name)
    if name == "Sequence":
        return known(options["feature"], options.get("length", -1))
    if not dataclasses.is_dataclass(known) or name == "OtherFile":
        other: Any = Feature.classes["OtherFile"]
        return other(name, options)
    accepted = {field.name for field in dataclasses.fields(known)}
    if name == "ClassLabel" and not options.get("names"):
        accepted.add("num_classes")  # But never `names_file`: stored features must not make us read a file.
    return known(**{key: value for key, value in options.items() if key in accepted})  # type: ignore[operator]
