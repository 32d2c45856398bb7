"""Telling whether a loader's state belongs to this data and these settings."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash

from arrowset.errors import ArgumentError
from arrowset.schema.fields import features_of
from arrowset.table import buffers
from arrowset.table.view import View

VERSION = 1
_SAMPLED_ROWS = 256
_ROWS_AT_ONCE = 16
_MOST_BYTES_READ = 256 << 20  # Saving or loading a state must not take a pass over a large dataset.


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


def content_of(view: View) -> str | None:
    """A hash of every value, however the rows are cut into chunks. None for data that is too large to read for this."""
    if view.row_bytes() * view.num_rows > _MOST_BYTES_READ:
        return None
    digests: defaultdict[str, xxhash.xxh3_64] = defaultdict(xxhash.xxh3_64)
    for table in view.batches():
        for number, column in enumerate(table.columns):
            for role, data in _parts(column.combine_chunks(), str(number)):
                digests[role].update(data)
    return xxhash.xxh3_64_hexdigest(b"".join(digests[role].digest() for role in sorted(digests)))


def _parts(array: pa.Array, path: str) -> Iterator[tuple[str, Any]]:
    """Bytes that hold the values of `array` and nothing else. Those of one role can be joined across arrays."""
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    yield f"{path} nulls", array.is_null().to_numpy(zero_copy_only=False)
    array = array.drop_null() if array.null_count else array
    kind = array.type.id
    if not len(array):
        return
    if kind == buffers.STRUCT:
        for number, child in enumerate(array.flatten()):
            yield from _parts(child, f"{path}.{number}")
    elif kind in (*buffers.LISTS, *buffers.STRINGS, *buffers.BINARIES):
        bounds = np.asarray(buffers.offsets(array))
        yield f"{path} lengths", np.diff(bounds)
        if kind in buffers.LISTS:
            yield from _parts(array.flatten(), f"{path}.items")
        else:
            yield path, memoryview(array.buffers()[2] or b"")[bounds[0] : bounds[-1]]
    elif kind in buffers.NUMBERS or kind == buffers.BOOL or pa.types.is_timestamp(array.type):
        yield path, array.to_numpy(zero_copy_only=False).view(np.uint8)
    else:
        yield path, "".join(map(ascii, array.to_pylist())).encode()


def check_state(state: Mapping[str, Any], settings: Mapping[str, Any], content: str | None, last_position: int) -> None:
    """Raise unless `state` was saved by a loader with these `settings`, and this `content` if both are known."""
    if not isinstance(state, Mapping) or state.get("version") != VERSION or not settings.keys() <= state.keys():
        raise ArgumentError(f"This is not the state of a loader (version {VERSION}): {repr(state)[:200]}.")
    is_edited = content and state.get("content") not in (None, content)
    if is_edited or state["num_rows"] != settings["num_rows"] or state["data"] != settings["data"]:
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
