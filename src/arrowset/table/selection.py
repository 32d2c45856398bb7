"""Selections: which stored row stands at each position of a view.

A selection is a function from positions to stored rows. It is a range, an index array, a cycle, a keyed permutation,
or one of them applied to another, so selecting rows never touches the data.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
import xxhash
from numpy.typing import NDArray

from arrowset.schema.arrays import chunks_of, concatenate, to_numpy
from arrowset.table.files import ArrowFile

IndexArray: TypeAlias = NDArray[np.integer[Any]]
Rows: TypeAlias = range | IndexArray

# Index arrays applied to one another are merged once reading through them has cost as much as merging would, up to
# this length. Longer ones stay in two steps, since the merged array would live in memory and its parts may be mapped.
_MERGE_ROWS = 1 << 23
_ROWS_WORTH_A_CALL = 256
# A chain of this many steps is merged at once, so that selecting in a loop does not pile up steps and their arrays.
_MOST_STEPS = 16


def as_array(rows: Rows) -> IndexArray:
    """`rows` as an index array."""
    return np.arange(rows.start, rows.stop, rows.step, dtype=np.int64) if isinstance(rows, range) else rows


def as_range(rows: Rows) -> Rows:
    """`rows` as a range if they are adjacent and ascending, else unchanged."""
    if isinstance(rows, range):
        return rows
    if len(rows) == 0:
        return range(0)
    first, last = int(rows[0]), int(rows[-1])
    if last - first == len(rows) - 1 and (rows[1:] > rows[:-1]).all():
        return range(first, last + 1)
    return rows


def as_slice(rows: range) -> slice:
    """The slice that takes `rows`. A descending range may stop at -1, which a slice would count from the end."""
    if not rows:
        return slice(0, 0)
    return slice(rows.start, rows.stop if rows.stop >= 0 else None, rows.step)


def in_ranges(count: int, size: int) -> Iterator[range]:
    """The rows `0..count`, `size` at a time."""
    return (range(start, min(start + size, count)) for start in range(0, count, size))


def combine_tokens(*parts: object) -> str:
    """A short name for a sequence of tokens and numbers."""
    return xxhash.xxh3_128_hexdigest(repr(parts).encode())


class Selection(ABC):
    """Maps the positions `0..len(self)` to stored rows. Immutable."""

    steps = 1

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def at(self, position: int) -> int:
        """The stored row at one position."""

    @abstractmethod
    def resolve(self, rows: Rows) -> Rows:
        """The stored rows at the given positions. The caller must not write into the result."""

    @abstractmethod
    def token(self) -> str:
        """A name that is equal only for selections of the same rows, in any process."""

    def held_bytes(self) -> int:
        """The size of the index arrays that a pickle would hold."""
        return 0

    def then(self, outer: "Selection") -> "Selection":
        """The rows that `outer` picks from this selection."""
        if isinstance(outer, Range) and outer.rows == range(len(self)):
            return self
        if self.steps + outer.steps > _MOST_STEPS and (isinstance(outer, Indices) or len(outer) <= _MERGE_ROWS):
            return selection_of(self.resolve(outer.resolve(range(len(outer)))))
        return Composed(self, outer)


class Range(Selection):
    """Evenly spaced rows."""

    def __init__(self, rows: range) -> None:
        self.rows = rows

    def __len__(self) -> int:
        return len(self.rows)

    def at(self, position: int) -> int:
        return self.rows[position]

    def resolve(self, rows: Rows) -> Rows:
        own = self.rows
        if isinstance(rows, range):
            return own[as_slice(rows)]
        if own.step == 1:
            return np.add(rows, own.start, dtype=np.int64) if own.start else rows
        return np.multiply(rows, own.step, dtype=np.int64) + own.start

    def token(self) -> str:
        return repr(self.rows)

    def then(self, outer: Selection) -> Selection:
        if isinstance(outer, Range):
            return Range(self.rows[as_slice(outer.rows)])
        return outer if self.rows.start == 0 and self.rows.step == 1 else Composed(self, outer)


class Indices(Selection):
    """Rows named one by one. `token` spares hashing an array whose origin already names it."""

    def __init__(self, array: IndexArray, token: str | None = None, file: ArrowFile | None = None) -> None:
        self.array = np.ascontiguousarray(array)
        self.file = file
        self._token = token

    @classmethod
    def from_file(cls, file: ArrowFile) -> "Indices":
        """The rows in the first column of `file`, which stay on disk if they are one record batch."""
        return cls(to_numpy(concatenate(chunks_of(file.table.column(0)))), file.token, file)

    def __len__(self) -> int:
        return len(self.array)

    def at(self, position: int) -> int:
        return self.array.item(position)

    def resolve(self, rows: Rows) -> Rows:
        return self.array[as_slice(rows)] if isinstance(rows, range) else self.array.take(rows)

    def token(self) -> str:
        if self._token is None:
            self._token = combine_tokens(self.array.dtype.str, xxhash.xxh3_128_hexdigest(self.array.data))
        return self._token

    def held_bytes(self) -> int:
        return 0 if self.file else self.array.nbytes

    def __reduce__(self) -> tuple[Any, ...]:
        if self.file and self.file.is_current():
            return Indices.from_file, (self.file,)
        return Indices, (self.array, self._token)


class Cycle(Selection):
    """The rows `0..period`, over and over, up to `length`."""

    def __init__(self, period: int, length: int) -> None:
        self.period = period
        self.length = length

    def __len__(self) -> int:
        return self.length

    def at(self, position: int) -> int:
        return position % self.period

    def resolve(self, rows: Rows) -> Rows:
        if isinstance(rows, range) and rows and rows[0] // self.period == rows[-1] // self.period:
            passed = rows[0] - rows[0] % self.period
            return range(rows.start - passed, rows.stop - passed, rows.step)
        return np.remainder(as_array(rows), max(self.period, 1), dtype=np.int64)

    def token(self) -> str:
        return f"cycle({self.period}, {self.length})"


class Composed(Selection):
    """The rows that `outer` picks from `inner`."""

    def __init__(self, inner: Selection, outer: Selection) -> None:
        self.inner = inner
        self.outer = outer
        self.steps = inner.steps + outer.steps
        self._merged: Indices | None = None
        self._rows_until_merge = len(outer) if isinstance(outer, Indices) and len(outer) <= _MERGE_ROWS else math.inf

    def __len__(self) -> int:
        return len(self.outer)

    def _merged_for(self, rows: int) -> Indices | None:
        self._rows_until_merge -= rows + _ROWS_WORTH_A_CALL
        if self._merged is None and self._rows_until_merge < 0:
            self._merged = Indices(as_array(self.inner.resolve(self.outer.resolve(range(len(self))))))
        return self._merged

    def at(self, position: int) -> int:
        merged = self._merged
        if merged is None and (merged := self._merged_for(1)) is None:
            return self.inner.at(self.outer.at(position))
        return merged.array.item(position)

    def resolve(self, rows: Rows) -> Rows:
        merged = self._merged_for(len(rows))
        return self.inner.resolve(self.outer.resolve(rows)) if merged is None else merged.resolve(rows)

    def token(self) -> str:
        return combine_tokens(self.inner.token(), self.outer.token())

    def held_bytes(self) -> int:
        return min(self.inner.held_bytes() + self.outer.held_bytes(), 8 * len(self))

    def then(self, outer: Selection) -> Selection:
        if isinstance(self.outer, Range):  # Keeps a loop of `skip` or `shard` calls one step deep.
            return self.inner.then(self.outer.then(outer))
        return super().then(outer)

    def __reduce__(self) -> tuple[Any, ...]:
        if self.held_bytes() < 8 * len(self):
            return Composed, (self.inner, self.outer)
        return Indices, (as_array(self.resolve(range(len(self)))), self.token())


def selection_of(rows: Selection | Rows) -> Selection:
    """`rows` as a selection. An index array is kept, not copied, unless it turns out to be a range."""
    if isinstance(rows, Selection):
        return rows
    rows = as_range(rows)
    return Range(rows) if isinstance(rows, range) else Indices(rows)
