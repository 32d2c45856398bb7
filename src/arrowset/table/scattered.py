"""Gathering scattered rows by their addresses, in a fixed number of calls and one copy for each row.

Arrow's `take` works on one chunk at a time, and copies lists item by item. But every chunk, mapped or not, lies in this
process's address space. So we note where each chunk's buffers begin, work out the bytes of the wanted rows with NumPy,
and copy them out of one buffer that stands for all of memory. Only bytes inside the column's own buffers are touched.
Nulls and booleans are bits, which have no address: columns with those are left to `gather.plan`.
"""

from contextlib import suppress
from functools import cache, lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from arrowset.errors import DamagedDataError
from arrowset.schema.arrays import from_numpy
from arrowset.table import buffers
from arrowset.table.gather import take
from arrowset.table.selection import IndexArray

Int64s = NDArray[np.int64]

_LOWEST_ADDRESS = 8  # A buffer at address 0 would count as absent.
_ADDRESSES = 1 << 48
_WIDEST_VALUE = 1 << 15  # NumPy needs the product of these two to fit 63 bits.
_LARGE_BINARY = pa.large_binary()


class _Unfit(Exception):
    """These rows cannot be gathered by address."""


class Scattered:
    """Gathers from one chunked column. A chunk is looked at when a row of it is first wanted."""

    def __init__(self, data: pa.ChunkedArray, bounds: Int64s) -> None:
        self._data = data
        self._bounds, self._ends = bounds, bounds[1:]
        kind = data.type
        self._number_dtype = buffers.NUMBERS.get((kind.value_type if kind.id in buffers.LISTS else kind).id)
        self._unseen = np.ones(data.num_chunks, np.bool_)
        self._root: _Node | None
        try:
            self._root = _node(data.type, data.num_chunks)
        except _Unfit:
            self._root = None

    def gather(self, rows: IndexArray) -> pa.Array | None:
        """The values at `rows`, of which there are some, or None if they must be gathered another way."""
        with suppress(_Unfit):
            root, chunks, places = self._locate(rows)
            return root.gather(chunks, places, None)
        return None

    def dense(self, rows: IndexArray) -> NDArray[Any] | None:
        """The values at `rows` as a new NumPy array, if they are numbers, or lists of numbers with one length."""
        if self._number_dtype is None:
            return None
        try:
            root, chunks, places = self._locate(rows)
        except _Unfit:
            return None
        values = root.dense(chunks, places)
        return None if values is None else values.view(self._number_dtype)

    def _locate(self, rows: IndexArray) -> tuple["_Node", Int64s, Int64s]:
        """The chunk of each row and its place there, after noting the chunks that are new."""
        if (root := self._root) is None:
            raise _Unfit
        rows = rows.astype(np.int64, copy=False)
        chunks = self._ends.searchsorted(rows, "right")
        if np.count_nonzero(unseen := self._unseen[chunks]):
            try:
                for index in set(chunks[unseen].tolist()):
                    root.note(index, self._data.chunk(index))
                    self._unseen[index] = False
            except _Unfit:
                self._root = None
                raise
        return root, chunks, rows - self._bounds[chunks]


class _Node:
    """One level of a column's type. This base is a struct, which has nothing but its children."""

    def __init__(self, kind: pa.DataType, children: list["_Node"]) -> None:
        self.kind = kind
        self.children = children

    def note(self, index: int, array: pa.Array) -> None:
        """Remember where the buffers of `array` are, which is this level of chunk `index`."""
        if array.null_count:
            raise _Unfit
        self._note(index, array)

    def _note(self, index: int, array: pa.Array) -> None:
        for place, child in enumerate(self.children):
            child.note(index, array.field(place))

    def gather(self, chunks: Int64s, starts: Int64s, counts: Int64s | None) -> pa.Array:
        """From each of `chunks`, `counts` values from `starts` on. No `counts` means one from each."""
        fields = [child.gather(chunks, starts, counts) for child in self.children]
        return pa.Array.from_buffers(self.kind, len(fields[0]), [None], 0, children=fields)

    def dense(self, chunks: Int64s, starts: Int64s) -> NDArray[Any] | None:
        """One value from each of `chunks`, as the rows of an array of raw words, if they form one."""
        return None


class _FixedList(_Node):
    def _note(self, index: int, array: pa.Array) -> None:
        self.children[0].note(index, array.flatten())

    def gather(self, chunks: Int64s, starts: Int64s, counts: Int64s | None) -> pa.Array:
        size = self.kind.list_size
        items = self.children[0].gather(
            chunks, starts * size, np.full_like(starts, size) if counts is None else counts * size
        )
        return pa.Array.from_buffers(self.kind, len(items) // size, [None], 0, children=[items])


class _FixedWidth(_Node):
    """Numbers and times; also the offsets and the bytes of the other types."""

    def __init__(self, kind: pa.DataType, num_chunks: int) -> None:
        super().__init__(kind, [])
        self._width = kind.byte_width
        self._dtype = _word(self._width)
        self._addresses = np.zeros(num_chunks, np.int64)

    def _note(self, index: int, array: pa.Array) -> None:
        self.note_buffer(index, array.buffers()[1], array.offset)

    def note_buffer(self, index: int, buffer: pa.Buffer | None, offset: int) -> None:
        if buffer and buffer.address + buffer.size > _ADDRESSES:
            raise _Unfit
        self._addresses[index] = buffer.address + offset * self._width - _LOWEST_ADDRESS if buffer else 0

    def read(self, chunks: Int64s, starts: Int64s, counts: Int64s | None) -> NDArray[Any]:
        addresses = self._addresses[chunks] + starts * self._width
        if counts is None:
            return np.asarray(_values_at_any_address(self._width)[addresses])
        return np.frombuffer(_copy(addresses, counts * self._width), self._dtype)

    def gather(self, chunks: Int64s, starts: Int64s, counts: Int64s | None) -> pa.Array:
        values = self.read(chunks, starts, counts)
        return pa.Array.from_buffers(self.kind, len(values), [None, pa.py_buffer(values)], 0)

    def dense(self, chunks: Int64s, starts: Int64s) -> NDArray[Any]:
        return self.read(chunks, starts, None)

    def runs(self, chunks: Int64s, starts: Int64s, length: int) -> NDArray[Any] | None:
        """`length` values from each of `starts`, as the rows of a matrix."""
        if not 0 < length * self._width < _WIDEST_VALUE:
            return None
        memory = _values_at_any_address(length * self._width)
        values: NDArray[Any] = memory[self._addresses[chunks] + starts * self._width]
        return values.view(self._dtype).reshape(-1, length)


class _Ragged(_Node):
    """Lists, and strings as lists of bytes."""

    def __init__(self, kind: pa.DataType, items: Any, num_chunks: int) -> None:
        super().__init__(kind, [])
        self._is_list = kind.id in buffers.LISTS
        self._is_large = kind.id in buffers.LARGE
        self._items = items
        self._offsets = _FixedWidth(pa.int64() if self._is_large else pa.int32(), num_chunks)
        self._item_counts = np.zeros(num_chunks, np.int64)

    def _note(self, index: int, array: pa.Array) -> None:
        _, offsets, *rest = array.buffers()
        self._offsets.note_buffer(index, offsets, array.offset)
        if self._is_list:
            self._items.note(index, items := array.values)
        else:
            self._items.note_buffer(index, items := rest[0], 0)
        self._item_counts[index] = len(items or ())

    def gather(self, chunks: Int64s, starts: Int64s, counts: Int64s | None) -> pa.Array:
        if counts is not None:  # An empty array may have no offsets at all.
            chunks, starts, counts = (values[counts > 0] for values in (chunks, starts, counts))
        first, sizes = self._extents(chunks, starts, 1 if counts is None else counts)
        read = self._offsets.read
        lengths = sizes if counts is None else read(chunks, starts + 1, counts) - read(chunks, starts, counts)
        offsets = np.zeros(len(lengths) + 1, np.int64)
        lengths.cumsum(out=offsets[1:])
        if not self._is_large and offsets[-1] >= 2**31:
            raise _Unfit
        own = [None, pa.py_buffer(offsets if self._is_large else offsets.astype(np.int32))]
        spans = chunks, first, sizes
        if self._is_list:
            return pa.Array.from_buffers(self.kind, len(lengths), own, 0, children=[self._items.gather(*spans)])
        return pa.Array.from_buffers(self.kind, len(lengths), [*own, pa.py_buffer(self._items.read(*spans))], 0)

    def dense(self, chunks: Int64s, starts: Int64s) -> NDArray[Any] | None:
        first, sizes = self._extents(chunks, starts, 1)
        length = sizes.item(0)
        return None if np.count_nonzero(sizes != length) else self._items.runs(chunks, first, length)

    def _extents(self, chunks: Int64s, starts: Int64s, counts: Int64s | int) -> tuple[Int64s, Int64s]:
        """Where the items of these rows begin, and how many they are."""
        first = self._offsets.read(chunks, starts, None).astype(np.int64)
        last = self._offsets.read(chunks, starts + counts, None).astype(np.int64)
        sizes = last - first
        if np.count_nonzero((first | sizes | self._item_counts[chunks] - last) < 0):
            raise DamagedDataError("A column's offsets point outside its data. Check the files with `arrowset verify`.")
        return first, sizes


def _node(kind: pa.DataType, num_chunks: int) -> _Node:
    if pa.types.is_struct(kind) and kind.num_fields:
        return _Node(kind, [_node(field.type, num_chunks) for field in kind])
    if pa.types.is_fixed_size_list(kind):
        if kind.list_size:
            return _FixedList(kind, [_node(kind.value_type, num_chunks)])
    elif kind.id in buffers.LISTS:
        return _Ragged(kind, _node(kind.value_type, num_chunks), num_chunks)
    elif kind.id in buffers.STRINGS or kind.id in buffers.BINARIES:
        return _Ragged(kind, _FixedWidth(pa.int8(), num_chunks), num_chunks)
    elif kind.id in buffers.NUMBERS or pa.types.is_temporal(kind) or pa.types.is_decimal(kind):
        return _FixedWidth(kind, num_chunks)
    raise _Unfit


def _word(width: int) -> np.dtype[Any]:
    return np.dtype(f"i{width}" if width in (1, 2, 4, 8) else f"V{width}")


@cache
def _memory() -> pa.Buffer:
    return pa.foreign_buffer(_LOWEST_ADDRESS, _ADDRESSES + _WIDEST_VALUE)


@lru_cache(64)
def _values_at_any_address(width: int) -> NDArray[Any]:
    return np.ndarray((_ADDRESSES,), _word(width), _memory(), strides=(1,))


def _copy(addresses: Int64s, sizes: Int64s) -> Any:
    """The bytes at `addresses`, end to end."""
    count, total = len(addresses), int(np.add.reduce(sizes))
    if not total:
        return b""
    size = total // count
    if size < _WIDEST_VALUE and not np.count_nonzero(sizes != size):
        return _values_at_any_address(size)[addresses]
    # The wanted bytes are the odd values of a binary array. Its even values, the gaps, are never read.
    offsets = np.empty(2 * count + 2, np.int64)
    offsets[1:-1:2] = addresses
    np.add(addresses, sizes, out=offsets[2:-1:2])
    # Arrow reserves its output by the mean length of a value, which it finds from the two outer offsets.
    offsets[0], offsets[-1] = 0, 2 * total + size + 64
    values = pa.Array.from_buffers(_LARGE_BINARY, 2 * count + 1, [None, pa.py_buffer(offsets), _memory()], 0)
    return take(values, from_numpy(np.arange(1, 2 * count, 2))).buffers()[2]
