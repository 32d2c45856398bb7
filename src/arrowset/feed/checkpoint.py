"""Telling whether a loader's state belongs to this data and these settings."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xxhash

from arrowset.errors import ArgumentError
from arrowset.schema.fields import features_of
from arrowset.table.view import View

VERSION = 1
_SAMPLED_ROWS = 256
_ROWS_AT_ONCE = 16


def identify(view: View) -> str:
    """A name for the data: its length, its features, and the values of evenly spaced rows.

    It leaves out files and chunks, so that it holds for a copy, a saved dataset or a rebuilt cache.
    """
    digest = xxhash.xxh3_64(repr((view.num_rows, features_of(view.schema).to_dict())).encode())
    count = min(view.num_rows, _SAMPLED_ROWS)
    rows = np.array([k * (view.num_rows - 1) // max(count - 1, 1) for k in range(count)])
    for start in range(0, count, _ROWS_AT_ONCE):
        digest.update(ascii(view.table(rows[start : start + _ROWS_AT_ONCE]).to_pydict()).encode())
    return digest.hexdigest()


def check_state(state: Mapping[str, Any], settings: Mapping[str, Any], last_position: int) -> None:
    """Raise unless `state` was saved by a loader with these `settings`."""
    if not isinstance(state, Mapping) or state.get("version") != VERSION or not settings.keys() <= state.keys():
        raise ArgumentError(f"This is not the state of a loader (version {VERSION}): {repr(state)[:200]}.")
    if state["num_rows"] != settings["num_rows"] or state["data"] != settings["data"]:
        raise ArgumentError(
            f"This state was saved for other data, of {state['num_rows']} rows; these are {settings['num_rows']}. "
            "The columns, the rows and their order must be the same. To go on with this data, call set_epoch instead."
        )
    for name, value in settings.items():
        if state[name] != value:
            raise ArgumentError(
                f"This state was saved with {name}={state[name]!r}, but this loader has {value!r}, which gives "
                "other batches. Build the loader as before, or with the same product of batch_size and world_size."
            )
    for name, most in (("seed", None), ("epoch", None), ("position", last_position)):
        value = state.get(name)
        if not isinstance(value, int) or value < 0 or (most is not None and value > most):
            raise ArgumentError(f"This state is damaged: its {name} is {value!r}.")
