"""Keeping rows that are held back safe from a generator or function that fills one list or array again and again."""

from collections import Counter, OrderedDict, UserDict, defaultdict, deque
from collections.abc import Callable
from copy import copy
from functools import lru_cache
from typing import Any

import numpy as np

from arrowset.schema.image import copy_of_image, is_image_type

SCALARS = frozenset({str, int, float, bool, bytes, type(None)})
_FLAT = frozenset({set, bytearray, deque})


def all_scalars(values: Any) -> bool:
    """Whether nothing among `values` needs a `snapshot`."""
    return SCALARS.issuperset(map(type, values))


def snapshot(value: Any) -> Any:
    """`value` with copies of its containers, arrays, tensors and images. Objects of other classes are not copied."""
    kind: type = type(value)
    if kind is list:
        if value and type(value[0]) is dict:
            return _copy_of_records(value)
        return value.copy() if _is_flat(value) else list(map(snapshot, value))
    if kind is dict:
        return value.copy() if all_scalars(value.values()) else {key: snapshot(item) for key, item in value.items()}
    copier = None if kind in SCALARS else _copier(kind)
    return copier(value) if copier else value


def _copy_of_records(items: list[Any]) -> list[Any]:
    """Most lists of dicts are flat, as chat messages are, and are then copied without a Python call for each."""
    copies = []
    for item in items:
        if type(item) is dict:
            for value in item.values():
                if type(value) not in SCALARS:
                    break
            else:
                copies.append(item.copy())
                continue
        copies.append(snapshot(item))
    return copies


def detach(value: Any) -> None:
    """Put snapshots in the place of what a dict, or a list of dicts, holds. It stays the same object itself."""
    if type(value) is dict:
        if not all_scalars(value.values()):
            value.update(snapshot(value))
    elif type(value) is list and value and type(value[0]) is dict:
        value[:] = _copy_of_records(value)


def _is_flat(items: list[Any]) -> bool:
    """A long list that begins and ends with one kind of number is taken to hold numbers, such as ids or flags."""
    if len(items) > 16 and type(items[0]) is type(items[-1]) in (int, float, bool):
        return True
    return all_scalars(items)


@lru_cache(256)
def _copier(kind: type) -> Callable[[Any], Any] | None:
    if kind is tuple:
        return lambda items: tuple(map(snapshot, items))
    if issubclass(kind, np.ndarray) or kind in _FLAT:
        return copy
    if kind in (OrderedDict, defaultdict, Counter) or issubclass(kind, UserDict):
        return None if hasattr(kind, "arrow_columns") else _copy_of_mapping  # Our tokenizer's results are all new.
    if kind.__name__ == "Tensor" and hasattr(kind, "clone"):
        return lambda tensor: tensor.clone()
    return copy_of_image if is_image_type(kind) else None


def _copy_of_mapping(mapping: Any) -> Any:
    twin = copy(mapping)
    for key, item in mapping.items():
        twin[key] = snapshot(item)
    return twin
