"""Stored columns: the data under a view, and where it came from.

Where it came from decides how a column is named in a fingerprint and how it is pickled: by content if it lives in
memory, and by reference if it lives in files.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence, Set
from functools import cached_property
from itertools import groupby
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import xxhash
from numpy.typing import NDArray

from arrowset.schema.base import Values
from arrowset.table.files import ArrowFile
from arrowset.table.gather import chain, join, plan
from arrowset.table.scattered import Scattered
from arrowset.table.selection import IndexArray, Range, Rows, Selection, as_array, combine_tokens

FileDigest: TypeAlias = Callable[[ArrowFile], str]
Span: TypeAlias = tuple["Stored", range]

# With more chunks than this, indexing them takes long enough that opening should pay for it, and not the first read.
_INDEX_AT_ONCE_CHUNKS = 100_000
_SAMPLED_CHUNKS = 16
_SAMPLED_ROWS = 16
_LARGE_BYTES = 128 << 20
# Gathering by address costs as much as slicing out this many rows, or as Arrow's `take` of lists of this size.
_ROWS_WORTH_ADDRESSES = 16
_BYTES_WORTH_ADDRESSES = 40_000
_ROWS_WORTH_A_CHUNK = 500
# Arrow's slice walks over all the chunks before it, but makes no Python object of those that it takes.
_CHUNKS_WORTH_A_SLICE = 4
_SKIPS_WORTH_A_CHUNK = 200
# This many small spans in memory, one after another, are copied into one, so that `add_item` in a loop stays linear.
_SPANS_WORTH_MERGING = 16
_SMALL_SPAN_BYTES = 1 << 16


class Stored:
    """One chunked column in memory. Chunk `k` holds the rows `bounds[k]..bounds[k + 1]`."""

    files: tuple[ArrowFile, ...] = ()

    def __init__(self, values: Values) -> None:
        self.data = values if isinstance(values, pa.ChunkedArray) else pa.chunked_array([values])
        self._chunks: dict[int, pa.Array] = {}
        if self.data.num_chunks > _INDEX_AT_ONCE_CHUNKS:
            self.bounds = _bounds_of(self.data)

    def __len__(self) -> int:
        return len(self.data)

    @cached_property
    def bounds(self) -> NDArray[np.int64]:
        return _bounds_of(self.data)

    def chunk(self, index: int) -> pa.Array:
        """One chunk. A column without any has an empty one."""
        found = self._chunks.get(index)
        if found is None:
            found = self.data.chunk(index) if self.data.num_chunks else pa.nulls(0, self.data.type)
            self._chunks[index] = found
        return found

    def find(self, row: int) -> tuple[int, int]:
        """The chunk that holds `row`, and the row's place in it."""
        bounds = self.bounds.data
        index = bisect_right(bounds, row) - 1
        return index, row - bounds[index]

    def gather(self, rows: Rows) -> Values:
        """The values at `rows`. Adjacent rows are not copied."""
        values = self.without_plan(rows)
        return plan(self.bounds, rows)(self.chunk) if values is None else values

    def without_plan(self, rows: Rows) -> Values | None:
        """The values at `rows`, if Arrow's slice or a copy by addresses is possible, and faster than a plan."""
        if isinstance(rows, range) and rows.step == 1:
            count = len(rows)
            if count == len(self.data):
                return self.chunk(0) if self.data.num_chunks <= 1 else self.data
            is_long = count > _CHUNKS_WORTH_A_SLICE * self._chunk_rows and count * _SKIPS_WORTH_A_CHUNK >= rows.start
            return self.data.slice(rows.start, count) if is_long else None
        if len(rows) < self._rows_worth_addresses or self._are_filtered(listed := as_array(rows)):
            return None
        return self.scattered.gather(listed)

    def _are_filtered(self, rows: IndexArray) -> bool:
        """Whether the rows ascend and are many for each chunk, as after a filter. Then `take` wins, except on lists."""
        if len(rows) < _ROWS_WORTH_A_CHUNK or self.data.type.num_fields:
            return False
        chunks = (int(rows[-1]) - int(rows[0])) / self._chunk_rows + 1
        return len(rows) >= _ROWS_WORTH_A_CHUNK * chunks and bool((rows[1:] >= rows[:-1]).all())

    @cached_property
    def _chunk_rows(self) -> float:
        return len(self) / max(self.data.num_chunks, 1)

    @cached_property
    def _rows_worth_addresses(self) -> float:
        kind = self.data.type
        if self.data.num_chunks > 1:
            return 2 if pa.types.is_primitive(kind) else _ROWS_WORTH_ADDRESSES
        return max(_BYTES_WORTH_ADDRESSES / max(self.row_bytes, 1), 1) if kind.num_fields else math.inf

    @cached_property
    def scattered(self) -> Scattered:
        """What gathers this column's rows by their addresses."""
        return Scattered(self.data, self.bounds)

    @cached_property
    def row_bytes(self) -> float:
        """The mean size of a row, from a sample of the chunks."""
        if pa.types.is_primitive(self.data.type) and self.data.type != pa.null():
            return float(self.data.type.bit_width / 8)
        count = self.data.num_chunks
        sample = [self.chunk(index) for index in range(0, count, -(-count // _SAMPLED_CHUNKS) or 1)]
        return float(sum(chunk.nbytes for chunk in sample) / max(sum(map(len, sample)), 1))

    def copied(self) -> "Stored":
        """A copy in memory, which needs no file."""
        return Stored(pa.chunked_array([pa.concat_arrays([chunk]) for chunk in self.data.chunks], self.data.type))

    def row_bytes_at(self, selection: Selection) -> float:
        """The mean size of the selected rows. A filter may pick the few long ones of a large column."""
        mean, count = self.row_bytes, len(selection)
        is_large = mean * len(self) > _LARGE_BYTES and not pa.types.is_primitive(self.data.type)
        if not is_large or isinstance(selection, Range) or not _SAMPLED_ROWS <= count <= len(self) // 4:
            return mean
        sample = self.gather(selection.resolve(range(0, count, count // _SAMPLED_ROWS)))
        return max(mean, float(sample.nbytes / len(sample)))

    def held_rows(self) -> int:
        """How many rows a pickle would hold, because they are not in files."""
        return len(self)

    def apart_from(self, gone: Set[ArrowFile]) -> "Stored":
        """The same column, in a form that does not refer to files which another process could no longer open."""
        return self if gone.isdisjoint(self.files) else Stored(self.data)

    def digest(self, file_digest: FileDigest) -> str:
        """A name that is equal only for columns with the same content."""
        return self._content_digest

    @cached_property
    def _content_digest(self) -> str:
        sink = _HashingSink()
        _serialize(self.data, pa.PythonFile(sink, "w"))
        return sink.hash.hexdigest()

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickling an Arrow slice would take along the whole buffer that it points into.
        sink = pa.BufferOutputStream()
        _serialize(self.data, sink)
        return _deserialize, (sink.getvalue(),)


class FileSet:
    """Files of one schema, end to end. Their columns share its chunk boundaries."""

    def __init__(self, files: Sequence[ArrowFile]) -> None:
        self.files = tuple(files)
        self.table = pa.concat_tables([file.table for file in files])
        self._digest: str | None = None

    @cached_property
    def bounds(self) -> NDArray[np.int64]:
        return _bounds_of(self.table.column(0))

    def digest(self, file_digest: FileDigest) -> str:
        if self._digest is None:
            # The files of a cache entry share one token, and their number depends on timing.
            tokens = (file.token or (at, file_digest(file)) for at, file in enumerate(self.files))
            self._digest = combine_tokens(*(token for token, _ in groupby(tokens)))
        return self._digest

    def __reduce__(self) -> tuple[Any, ...]:
        return FileSet, (self.files,)


class FileColumn(Stored):
    """A column of memory-mapped files."""

    def __init__(self, source: FileSet, index: int) -> None:
        super().__init__(source.table.column(index))
        self.files = source.files
        self._source = source
        self._index = index

    @cached_property
    def bounds(self) -> NDArray[np.int64]:
        shared = self._source.bounds
        return shared if len(shared) == self.data.num_chunks + 1 else _bounds_of(self.data)

    def held_rows(self) -> int:
        return 0

    def digest(self, file_digest: FileDigest) -> str:
        return f"{self._source.digest(file_digest)}:{self._index}"

    def __reduce__(self) -> tuple[Any, ...]:
        return FileColumn, (self._source, self._index)


class JoinedColumn(Stored):
    """Spans of other columns, end to end."""

    def __init__(self, spans: Sequence[Span]) -> None:
        self._spans = list(_merged([leaf for span in spans for leaf in _leaves(*span)]))
        super().__init__(chain([stored.data.slice(rows.start, len(rows)) for stored, rows in self._spans]))
        self.files = tuple(dict.fromkeys(file for stored, _ in self._spans for file in stored.files))

    def held_rows(self) -> int:
        return sum(min(stored.held_rows(), len(rows)) for stored, rows in self._spans)

    def apart_from(self, gone: Set[ArrowFile]) -> Stored:
        return JoinedColumn([(stored.apart_from(gone), rows) for stored, rows in self._spans])

    def digest(self, file_digest: FileDigest) -> str:
        return combine_tokens(*((stored.digest(file_digest), rows) for stored, rows in self._spans))

    def __reduce__(self) -> tuple[Any, ...]:
        return JoinedColumn, ([_portable_span(*span) for span in self._spans],)


class ChildColumn(Stored):
    """One field of a column of structs."""

    def __init__(self, parent: Stored, index: int) -> None:
        super().__init__(parent.data.flatten()[index])
        self.files = parent.files
        self._parent = parent
        self._index = index

    def held_rows(self) -> int:
        return self._parent.held_rows()

    def digest(self, file_digest: FileDigest) -> str:
        return f"{self._parent.digest(file_digest)}.{self._index}"

    def __reduce__(self) -> tuple[Any, ...]:
        return ChildColumn, (self._parent, self._index)


def _leaves(stored: Stored, rows: range) -> Iterator[Span]:
    """A span as spans of columns that are not joined themselves, so that concatenating in a loop does not nest."""
    if not isinstance(stored, JoinedColumn):
        yield stored, rows
        return
    start = 0
    for inner, held in stored._spans:
        if part := held[max(rows.start - start, 0) : max(rows.stop - start, 0)]:
            yield inner, part
        start += len(held)


def _merged(spans: Sequence[Span]) -> Iterator[Span]:
    for small, group in groupby(spans, _is_small):
        run = list(group)
        if small and len(run) >= _SPANS_WORTH_MERGING:
            values = join([stored.gather(rows) for stored, rows in run])
            run = [(Stored(values), range(len(values)))]
        yield from run


def _is_small(span: Span) -> bool:
    stored, rows = span
    return not stored.files and stored.row_bytes * len(rows) < _SMALL_SPAN_BYTES


def _portable_span(stored: Stored, rows: range) -> Span:
    if stored.held_rows() <= len(rows):
        return stored, rows
    return Stored(stored.gather(rows)), range(len(rows))


def _bounds_of(data: pa.ChunkedArray) -> NDArray[np.int64]:
    bounds = np.zeros(data.num_chunks + 1, np.int64)
    if data.num_chunks == 1:
        bounds[1] = len(data)
    else:
        np.cumsum(np.fromiter(map(len, data.iterchunks()), np.int64, data.num_chunks), out=bounds[1:])
    return bounds


class _HashingSink:
    closed = False

    def __init__(self) -> None:
        self.hash = xxhash.xxh3_128()
        self.write = self.hash.update


def _serialize(data: pa.ChunkedArray, sink: pa.NativeFile) -> None:
    table = pa.Table.from_arrays([data], ["values"])
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)


def _deserialize(buffer: pa.Buffer) -> Stored:
    return Stored(pa.ipc.open_stream(buffer).read_all().column(0))
