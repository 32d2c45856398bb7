"""Keeping rows that are held back safe from a generator or function that fills one list or array again and again."""

from collections import deque
from collections.abc import Iterator
from copy import copy
from typing import Any

import numpy as np

_SCALARS = frozenset({str, int, float, bool, bytes, type(None)})
_FLAT = frozenset({set, bytearray, deque})


def all_scalars(values: Any) -> bool:
    """Whether nothing among `values` needs a `snapshot`."""
    return _SCALARS.issuperset(map(type, values))


def snapshot(value: Any) -> Any:
    """`value` with copies of its containers, arrays and tensors. A list is taken to hold items like its first."""
    kind = type(value)
    if kind is list:
        return value.copy() if not value or type(value[0]) in _SCALARS else list(map(snapshot, value))
    if kind is dict:
        return value.copy() if all_scalars(value.values()) else {key: snapshot(item) for key, item in value.items()}
    if kind is tuple:
        return tuple(map(snapshot, value))
    if kind is np.ndarray or kind in _FLAT:
        return copy(value)
    return value.clone() if kind.__name__ == "Tensor" and hasattr(value, "clone") else value


def buffers_in(value: Any) -> Iterator[int]:
    """The address of each thing that `snapshot` would copy. A slice of an array has that of the whole."""
    kind = type(value)
    if kind is np.ndarray:
        yield id(value if value.base is None else value.base)
    elif kind.__name__ == "Tensor" and hasattr(value, "clone"):
        yield id(value if value._base is None else value._base)
    elif kind in (list, dict) or kind in _FLAT:
        yield id(value)
    if kind in (dict, tuple) or (kind is list and value and type(value[0]) not in _SCALARS):
        for item in value.values() if kind is dict else value:
            yield from buffers_in(item)
