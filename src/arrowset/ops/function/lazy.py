"""The argument of a user's function: a mapping that converts a column only when it is read, once for the whole batch.

A batched function's argument is the same mapping, over a batch with one "row" whose cells are whole columns.
"""

from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from operator import is_
from typing import Any, Self

import numpy as np
import pyarrow as pa

from arrowset.errors import missing_column
from arrowset.formats.codec import Codec
from arrowset.ops.function.snapshots import detach
from arrowset.schema.decode import decoder
from arrowset.schema.fields import feature_of
from arrowset.schema.numbers import as_ndarray
from arrowset.table.view import View

DELETED: Any = object()


class Cells:
    """The columns of `batch` that have been read, each as a sequence with one value for each call."""

    dicts: Sequence[dict[str, Any]] = ()  # The argument of each call, if the calls get real dicts.
    table: pa.Table | None = None  # What the arguments were made of, in a format that is not lazy.

    def __init__(self, batch: View, codec: Codec, batched: bool, watched: bool) -> None:
        self.read: dict[str, Sequence[Any]] = {}
        self.batch = batch
        self.codec = codec
        self.batched = batched
        self.watched = watched  # Whether `is_intact` will be asked.
        self.assigned = False  # Whether any row has been assigned to, or deleted from.
        self.deleted = False
        self.records: list[Sequence[Any]] = []  # The columns read whose dicts a call may put its own objects in.
        self._as_given: dict[str, list[Any]] = {}

    def __getitem__(self, name: str) -> Sequence[Any]:
        if name in self.read:
            return self.read[name]
        if name not in self.batch:
            raise missing_column(name, self.batch.names)
        cells = self.read[name] = self.convert(name)
        if self.batched and self.watched and type(cells[0]) is list and self._is_flat(name):
            self._as_given[name] = cells[0].copy()
        elif self.watched and not self.batched and "struct" in str(self.batch.schema.field(name).type):
            self.records.append(cells)
        return cells

    def convert(self, name: str) -> Sequence[Any]:
        """A column as it is stored, whatever has been done to the objects that were handed out."""
        values = self.batch.column(name)
        return [self.codec.column(name, values)] if self.batched else self.codec.cells(name, values)

    def given(self, name: str, index: int) -> Any:
        """The very object that a call got for a column, or None if it got none."""
        return self.read[name][index] if name in self.read else None

    def detach(self, index: int) -> None:
        """Copy what a call may have put inside its values, since it may fill that again for the next row."""
        for values in self.records:
            detach(values[index])

    def is_intact(self, name: str) -> bool:
        """Whether a column that was read has not been changed in place."""
        cells = self[name]
        if name in self._as_given:
            given = self._as_given[name]
            is_text = bool(given) and type(given[0]) is str  # Equality is then exact, and ten times as fast.
            return cells[0] == given if is_text else are_identical(cells[0], given)
        plain = self.codec.format.type is None
        if plain and self._is_flat(name):
            return True
        if plain and decoder(feature_of(self.batch.schema.field(name))) is None:
            return cells == self.convert(name)
        return _same(cells, self.convert(name))

    def _is_flat(self, name: str) -> bool:
        return not is_mutable(self.batch.schema.field(name))


def is_mutable(field: pa.Field) -> bool:
    """Whether the values of a column can be changed in place, as lists, dicts and images can."""
    return bool(pa.types.is_nested(field.type) or (field.metadata and decoder(feature_of(field))))


def are_identical(left: Sequence[Any], right: Sequence[Any]) -> bool:
    """Whether two sequences hold the very same objects. Equality would take 1.0 and True for 1."""
    return len(left) == len(right) and all(map(is_, left, right))


def _same(left: Any, right: Any) -> bool:
    if type(left) is not type(right):
        return False
    if isinstance(left, Mapping):
        return list(left) == list(right) and all(_same(left[key], right[key]) for key in left)
    if isinstance(left, list) or (isinstance(left, np.ndarray) and left.dtype == object):
        return len(left) == len(right) and all(map(_same, left, right))
    if hasattr(left, "__array__"):
        if not hasattr(left, "__setitem__"):  # A NumPy scalar or a TensorFlow tensor, which cannot change.
            return True
        left, right = as_ndarray(left), as_ndarray(right)
        return bool(left.shape == right.shape and left.tobytes() == right.tobytes())
    return bool(left == right)


class LazyRow(MutableMapping[str, Any]):
    """One row or batch. `changes` holds what has been assigned, and `DELETED` for what has been removed."""

    __slots__ = ("cells", "changes", "index", "read")

    def __init__(self, cells: Cells, index: int) -> None:
        self.cells = cells
        self.read = cells.read
        self.index = index
        self.changes: dict[str, Any] | None = None

    def __getitem__(self, name: str) -> Any:
        if self.changes is None or name not in self.changes:
            try:
                return self.read[name][self.index]
            except KeyError:
                pass
            return self.cells[name][self.index]
        if self.changes[name] is DELETED:
            raise missing_column(name, self)
        return self.changes[name]

    def __setitem__(self, name: str, value: Any) -> None:
        if self.changes is None:
            self.changes = {name: value}
            self.cells.assigned = True
        else:
            self.changes[name] = value

    def __delitem__(self, name: str) -> None:
        if name not in self:
            raise missing_column(name, self)
        if name in self.cells.batch:
            self[name] = DELETED
            self.cells.deleted = True
        elif self.changes:
            del self.changes[name]

    def __contains__(self, name: object) -> bool:
        if self.changes and name in self.changes:
            return self.changes[name] is not DELETED
        return name in self.cells.batch

    def __iter__(self) -> Iterator[str]:
        if self.changes is None:
            return iter(self.cells.batch.names)
        merged = dict.fromkeys(self.cells.batch.names) | self.changes
        return iter([name for name, value in merged.items() if value is not DELETED])

    def __len__(self) -> int:
        return sum(1 for _ in self)

    @property
    def data(self) -> dict[str, Any]:
        """All the columns, as a plain dict."""
        return dict(self)

    def copy(self) -> Self:
        """A shallow copy, which is lazy too."""
        twin = type(self)(self.cells, self.index)
        twin.changes = self.changes and self.changes.copy()
        return twin

    __copy__ = copy

    def __or__(self, other: Mapping[str, Any]) -> Self:
        return self.copy().__ior__(other)

    def __ior__(self, other: Mapping[str, Any]) -> Self:
        self.changes = {**(self.changes or {}), **other}
        self.cells.assigned = True
        return self

    def __ror__(self, other: Mapping[str, Any]) -> dict[str, Any]:
        return {**other, **self}

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)

    def __repr__(self) -> str:
        return repr(dict(self))
