"""Putting a batch's torch tensors in pinned memory, from which they reach a GPU asynchronously."""

import copy
import warnings
from collections.abc import Callable, MutableMapping
from typing import Any

from arrowset.extras import require


def pinner() -> Callable[[Any], Any] | None:
    """The function that pins a batch, or None, with a warning, on a machine that has nothing to pin it for."""
    if require("torch").accelerator.is_available():
        return pin
    warnings.warn("pin_memory=True has no effect, because torch finds no accelerator.", stacklevel=4)
    return None


def pin(value: Any) -> Any:
    """`value` with everything in it pinned that has a `pin_memory` method."""
    if hasattr(type(value), "pin_memory"):
        return value.pin_memory()
    if isinstance(value, MutableMapping):
        pinned = copy.copy(value)
        pinned.update({key: pin(item) for key, item in value.items()})
        return pinned
    if isinstance(value, list | tuple):
        return getattr(value, "_make", type(value))(map(pin, value))
    return value
