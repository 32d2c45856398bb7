"""One column of a tokenizer's result in flat arrays, and its ways out: Arrow, lists and tensors."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from arrowset.errors import ArgumentError, TokenizerError, listed
from arrowset.extras import require
from arrowset.schema.arrays import MAX_OFFSET, from_numpy, list_array
from arrowset.schema.base import Values
from arrowset.table.gather import chain
from arrowset.table.pylist import collecting_later, ready_made, to_list
from arrowset.tokenizer.runs import Ints


@dataclass(frozen=True)
class Ragged:
    """Row `i` is `values[bounds[i]:bounds[i + 1]]`, or `values[i]` without bounds. Offsets have two values a token."""

    values: NDArray[Any]
    bounds: Ints | None
    nulls: NDArray[np.bool_] | None = None

    def __len__(self) -> int:
        return len(self.values) if self.bounds is None else len(self.bounds) - 1

    def arrow(self) -> Values:
        """The rows as Arrow, in several chunks if one could not count their items."""
        valid = None if self.nulls is None else ~self.nulls
        if self.bounds is None:
            return from_numpy(self.values, valid)
        if self.values.size > MAX_OFFSET and len(self) > 1:
            return chain([self._rows(0, len(self) // 2).arrow(), self._rows(len(self) // 2, len(self)).arrow()])
        items = from_numpy(self.values.reshape(-1))
        if self.values.ndim == 2:
            items = list_array(np.arange(0, len(items) + 1, 2, dtype=np.int32), items)
        return list_array(self.bounds, items, None if valid is None else from_numpy(valid).buffers()[1])

    def lists(self) -> list[Any]:
        """The rows as Python values. An offset is a tuple."""
        if self.bounds is None or self.values.ndim == 1:
            return to_list(self.arrow())
        rows: list[Any] = collecting_later(self._spans)(0, len(self))
        for row in () if self.nulls is None else self.nulls.nonzero()[0]:
            rows[row] = None
        return rows

    def tensor(self, kind: str) -> Any:
        """The rows as one int64 tensor. Rows of unequal length make a NumPy array of arrays."""
        if self.nulls is not None:
            raise TokenizerError(f"Text {self.nulls.argmax()} is None, and a tensor cannot hold that. Filter it out.")
        values = self.values.astype(np.int64, copy=False)
        if self.bounds is None:
            return as_tensor(values, kind)
        lengths = np.diff(self.bounds)
        if (lengths != lengths[:1]).any():
            return as_tensor(np.split(values, self.bounds[1:-1]), kind)
        return as_tensor(values.reshape(len(self), lengths.max(initial=0), *values.shape[1:]), kind)

    def _rows(self, start: int, stop: int) -> "Ragged":
        assert self.bounds is not None
        bounds = self.bounds[start : stop + 1]
        nulls = None if self.nulls is None else self.nulls[start:stop]
        return Ragged(self.values[bounds[0] : bounds[-1]], bounds - bounds[0], nulls)

    def _spans(self, start: int, stop: int) -> list[Any]:
        assert self.bounds is not None
        starts, ends = (ready_made(side).tolist() for side in self.values.T)
        spans = list(zip(starts, ends, strict=True))
        return [spans[first:last] for first, last in pairwise(self.bounds[start : stop + 1].tolist())]


def as_tensor(values: Any, kind: str) -> Any:
    """Numbers, or rows of them, as a tensor of the `kind` that `return_tensors` names."""
    if kind not in _CONVERTERS:
        raise ArgumentError(f"return_tensors={kind!r} is not valid. The choices are: {listed([*_CONVERTERS, None])}.")
    if not isinstance(values, np.ndarray):
        if len({len(row) for row in values if isinstance(row, list | tuple | np.ndarray)}) > 1:
            return _uneven(values, kind)
        from_floats = kind != "np"
        values = np.asarray(values)
        if values.size == 0:
            values = values.astype(np.int64)
        elif from_floats and values.dtype == np.float64:
            values = values.astype(np.float32)
    return _CONVERTERS[kind](values)


def _uneven(rows: Any, kind: str) -> NDArray[Any]:
    if kind != "np":
        raise TokenizerError("Rows of unequal length cannot form a tensor. Pass padding=True and truncation=True.")
    return np.fromiter(map(np.asarray, rows), object, len(rows))


_CONVERTERS: dict[str, Any] = {
    "np": lambda array: array,
    "pt": lambda array: require("torch").from_numpy(array),
    "tf": lambda array: require("tensorflow").convert_to_tensor(array),
    "jax": lambda array: require("jax.numpy").asarray(array),
}
