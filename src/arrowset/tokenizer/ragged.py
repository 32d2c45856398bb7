"""One column of a tokenizer's result in flat arrays, and its ways out: Arrow, lists and tensors."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from arrowset.errors import ArgumentError, TokenizerError, listed
from arrowset.extras import require
from arrowset.table.gather import Values, chain, wrap
from arrowset.table.pylist import to_list
from arrowset.tokenizer.runs import Ints

_MOST_ITEMS = 2**31 - 1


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
        if self.bounds is None:
            return pa.Array.from_buffers(pa.int64(), len(self), [self._validity(), pa.py_buffer(self.values)])
        if self.values.size > _MOST_ITEMS and len(self) > 1:
            return chain([self._rows(0, len(self) // 2).arrow(), self._rows(len(self) // 2, len(self)).arrow()])
        items = wrap(self.values.reshape(-1))
        if self.values.ndim == 2:
            items = _list_array(np.arange(0, len(items) + 1, 2, dtype=np.int32), items, None)
        return _list_array(self.bounds.astype(np.int32), items, self._validity())

    def lists(self) -> list[Any]:
        """The rows as Python values. An offset is a tuple."""
        if self.bounds is None or self.values.ndim == 1:
            return to_list(self.arrow())
        spans = list(zip(self.values[:, 0].tolist(), self.values[:, 1].tolist(), strict=True))
        rows: list[Any] = [spans[start:stop] for start, stop in pairwise(self.bounds.tolist())]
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

    def _validity(self) -> pa.Buffer | None:
        return None if self.nulls is None else pa.py_buffer(np.packbits(~self.nulls, bitorder="little"))


def _list_array(offsets: NDArray[np.int32], items: pa.Array, validity: pa.Buffer | None) -> pa.Array:
    buffers = [validity, pa.py_buffer(offsets)]
    return pa.Array.from_buffers(pa.list_(items.type), len(offsets) - 1, buffers, children=[items])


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
