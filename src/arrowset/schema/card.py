"""Features as the YAML header of a dataset card spells them, under `dataset_info: features:`."""

import re
from typing import Any

from arrowset.errors import ArgumentError
from arrowset.schema.base import FeatureType, from_json
from arrowset.schema.containers import AnyList, LargeList, List, Sequence
from arrowset.schema.dtypes import parse_dtype
from arrowset.schema.scalars import ClassLabel, Value

_LISTS = {"list": List, "large_list": LargeList, "sequence": Sequence}


def to_card(features: dict[str, FeatureType]) -> list[dict[str, Any]]:
    """One entry a column or field."""
    return [{"name": name, **_entry(feature)} for name, feature in features.items()]


def _entry(feature: FeatureType) -> dict[str, Any]:
    if isinstance(feature, dict):
        return {"struct": to_card(feature)}
    if isinstance(feature, AnyList):
        item = _entry(feature.feature)
        key = "large_list" if isinstance(feature, LargeList) else "list"
        length = {} if feature.length == -1 else {"length": feature.length}
        return {key: item.get("dtype", item.get("struct", item)) if len(item) == 1 else item, **length}
    if isinstance(feature, Value):
        return dict(feature.options())
    options: dict[str, Any] = {
        key: list(value) if type(value) is tuple else value for key, value in feature.options().items()
    }
    name = re.sub(r"(?<=[a-z\d])(?=[A-Z])", "_", feature._type).lower()
    if isinstance(feature, ClassLabel):
        options["names"] = {str(label): text for label, text in enumerate(feature.names)}
    return {"dtype": {name: options} if options else name}


def from_card(entries: list[dict[str, Any]]) -> dict[str, FeatureType]:
    """The features for a list of entries."""
    return {str(entry["name"]): _feature({key: entry[key] for key in entry if key != "name"}) for entry in entries}


def _feature(entry: Any) -> FeatureType:
    if isinstance(entry, list):
        return from_card(entry)
    if isinstance(entry, str):
        return _named(entry)
    if not isinstance(entry, dict) or not entry:
        raise ArgumentError(f"The dataset card has {entry!r} where a feature should be.")
    for key, make in _LISTS.items():
        if key in entry:
            return make(_feature(entry[key]), *([entry["length"]] if "length" in entry else []))
    if "struct" in entry:
        return from_card(entry["struct"])
    if "dtype" in entry:  # YAML reads an unquoted null as None.
        return Value(entry["dtype"], entry["id"]) if "id" in entry else _feature(entry["dtype"] or "null")
    name, options = next(iter(entry.items()))
    if isinstance((options := dict(options or {})).get("names"), dict):
        options["names"] = _names_in_order(options["names"])
    return _built(name, options)


def _named(name: str) -> FeatureType:
    if re.fullmatch(r"[a-z_]+", name) and name not in ("float", "double"):
        try:
            parse_dtype(name)
        except ArgumentError:
            return _built(name, {})
    return Value(name)


def _built(name: str, options: dict[str, Any]) -> FeatureType:
    return from_json({**options, "_type": name.title().replace("_", "")})


def _names_in_order(names: dict[Any, str]) -> list[str]:
    by_label = {int(label): name for label, name in names.items()}
    if sorted(by_label) != list(range(len(names))):
        raise ArgumentError(f"The class labels in the dataset card must count from 0, but are {sorted(by_label)}.")
    return [by_label[label] for label in range(len(names))]
