"""`pack`: documents of any length to rows of at most one length.

Packing is sequential, but all that one table passes to the next is its unfinished row, the carry. A dataset and a
stream both feed `Packing.step` their tables in order, so a stream can be resumed from the carry alone.
"""

from bisect import bisect_left, insort
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from arrowset.arguments import whole_number
from arrowset.errors import ArgumentError, listed, missing_column
from arrowset.schema.arrays import concatenate, list_parts, offsets_of, to_numpy
from arrowset.schema.widen import common_schema, conform
from arrowset.table import buffers
from arrowset.table.view import View
from arrowset.tokenizer.ragged import Ragged
from arrowset.tokenizer.runs import Ints, positions, take_runs

_STRATEGIES = ("split", "best_fit")


class _Documents(NamedTuple):
    """Documents, or pieces of them, end to end: each column's tokens, and how many each document has."""

    tokens: dict[str, NDArray[Any]]
    lengths: Ints

    def split(self, count: int) -> tuple["_Documents", "_Documents"]:
        """The first `count` documents, and the rest."""
        at = self.lengths[:count].sum()
        head = _Documents({name: values[:at] for name, values in self.tokens.items()}, self.lengths[:count])
        return head, _Documents({name: values[at:] for name, values in self.tokens.items()}, self.lengths[count:])


@dataclass(frozen=True)
class Packing:
    """The arguments of `Dataset.pack`. With "best_fit", every table but the last must have `batch_size` rows."""

    length: int
    strategy: str = "split"
    columns: str | Sequence[str] | None = None
    separator: int | None = None
    position_ids: bool = False
    document_lengths: bool = False
    drop_last: bool = False
    batch_size: int = 1000

    def __post_init__(self) -> None:
        if self.columns is not None:
            object.__setattr__(self, "columns", (self.columns,) if isinstance(self.columns, str) else (*self.columns,))
        whole_number("length", self.length, 1)
        whole_number("batch_size", self.batch_size, 1)
        if self.separator is not None:
            whole_number("separator, which is a token id,", self.separator, 0)
        if self.strategy not in _STRATEGIES:
            raise ArgumentError(f"strategy={self.strategy!r} is not valid. The choices are: {listed(_STRATEGIES)}.")

    def names(self, schema: pa.Schema) -> list[str]:
        """The columns to pack, with the ids first."""
        packable = [field.name for field in schema if _holds_tokens(field.type)]
        for name in self.columns or ():
            if name not in schema.names:
                raise missing_column(name, schema.names)
            if name not in packable:
                raise ArgumentError(f"Column {name!r} holds {schema.field(name).type}, not lists of numbers to pack.")
        if not packable:
            raise ArgumentError(f"There are no tokens to pack in {listed(schema.names)}. Call `tokenize` first.")
        return sorted(self.columns or packable, key=lambda name: name != "input_ids")

    def step(self, carry: pa.Table | None, table: pa.Table, first_row: int = 0) -> tuple[pa.Table, pa.Table]:
        """The rows that `table` finishes, and the next carry, which has fewer than `length` tokens."""
        table = table.select(self.names(table.schema))
        if carry is not None:
            schema = common_schema([carry, table])
            table = pa.concat_tables([conform(carry, schema), conform(table, schema)])
            first_row -= len(carry)
        documents = _read(table, first_row)
        if self.separator is not None:
            documents = _separate(documents, self.separator)
        pieces, rows = (_split if self.strategy == "split" else _best_fit)(documents, self.length)
        finished, rest = pieces.split(rows[-1])
        return self._rows(finished, rows, table.schema), _table(rest.tokens, offsets_of(rest.lengths), table.schema)

    def finish(self, carry: pa.Table) -> pa.Table:
        """The last, short row; or no row, if the carry is empty or is to be dropped."""
        rest = _read(carry[:0] if self.drop_last else carry, 0)
        return self._rows(rest, np.unique([0, len(rest.lengths)]), carry.schema)

    def _rows(self, pieces: _Documents, rows: Ints, schema: pa.Schema) -> pa.Table:
        """Row `i` holds the pieces `rows[i]:rows[i + 1]`."""
        bounds = offsets_of(pieces.lengths)[rows]
        added = {}
        if self.position_ids:
            added["position_ids"] = Ragged(positions(0, pieces.lengths).astype(np.int32), bounds)
        if self.document_lengths:
            added["document_lengths"] = Ragged(pieces.lengths.astype(np.int32), rows)
        table = _table({name: values for name, values in pieces.tokens.items() if name not in added}, bounds, schema)
        for name, column in added.items():
            table = table.append_column(name, column.arrow())
        return table


@dataclass(frozen=True)
class Pack:
    """The source whose rows are those of `view`, packed."""

    view: View
    packing: Packing

    threads = False

    def weights(self) -> Sequence[int]:
        return [int(self.view.row_bytes() * self.view.num_rows)]

    def read(self, piece: int) -> Iterator[pa.Table]:
        step = self.view.rows_in() if self.packing.strategy == "split" else self.packing.batch_size
        carry = None
        for start in range(0, max(self.view.num_rows, 1), step):
            rows, carry = self.packing.step(carry, self.view.slice(start, start + step).table(), start)
            yield rows
        yield self.packing.finish(carry)


def _holds_tokens(kind: pa.DataType) -> bool:
    return kind.id in buffers.LISTS and (kind.value_type.id in buffers.NUMBERS or kind.value_type.id == buffers.BOOL)


def _read(table: pa.Table, first_row: int) -> _Documents:
    """The documents of `table` that have any tokens."""
    columns = {name: _flatten(name, table[name], first_row) for name in table.column_names}
    first, (_, lengths) = next(iter(columns.items()))
    for name, (_, other) in columns.items():
        if (other != lengths).any():
            row = (other != lengths).argmax()
            raise ArgumentError(
                f"Row {first_row + row} has {lengths[row]} items in {first!r} but {other[row]} in {name!r}, so they "
                "cannot be packed together. Name the columns that have one item a token with `columns=`."
            )
    return _Documents({name: tokens for name, (tokens, _) in columns.items()}, lengths[lengths > 0])


def _flatten(name: str, column: pa.ChunkedArray, first_row: int) -> tuple[NDArray[Any], Ints]:
    """The items of a column, and how many each row has. A null row has none."""
    parts = [list_parts(chunk) for chunk in column.chunks or [pa.nulls(0, column.type)]]
    lengths = np.concatenate([np.diff(bounds) for bounds, _ in parts], dtype=np.int64)
    items = concatenate([items for _, items in parts])
    if present := buffers.validity(items):
        row = first_row + lengths.cumsum().searchsorted(present[0 : len(items)].argmin(), "right")
        raise ArgumentError(f"Row {row} of column {name!r} has a null among its tokens. Replace it before packing.")
    return buffers.mask_of(items) if items.type.id == buffers.BOOL else to_numpy(items), lengths


def _table(tokens: dict[str, NDArray[Any]], bounds: Ints, schema: pa.Schema) -> pa.Table:
    """The tokens as lists with these bounds. A column keeps its feature if it keeps its type."""
    arrays, fields = [], []
    for name, values in tokens.items():
        array = Ragged(values, bounds).arrow()
        arrays.append(array)
        fields.append(schema.field(name) if schema.field(name).type == array.type else pa.field(name, array.type))
    return pa.Table.from_arrays(arrays, schema=pa.schema(fields))


def _separate(documents: _Documents, separator: int) -> _Documents:
    """End every document with `separator`, unless it does already."""
    first, ids = next(iter(documents.tokens.items()))
    ends = documents.lengths.cumsum()
    lacking = ids[ends - 1] != separator
    ends = ends[lacking]
    tokens = {}
    for name, values in documents.tokens.items():
        last = values[ends - 1]
        if name in (first, "labels") and values.dtype.kind in "iu" and separator > np.iinfo(values.dtype).max:
            raise ArgumentError(f"separator={separator} does not fit the {values.dtype} of column {name!r}.")
        fill: Any = separator if name == first else 1 if name == "special_tokens_mask" else last
        if name == "labels" and name != first:
            # A label of -100 marks a token that is not learned, and then neither is the separator after it.
            fill = np.where(last < 0, last, separator)
        tokens[name] = np.insert(values, ends, fill)
    return _Documents(tokens, documents.lengths + lacking)


def _split(documents: _Documents, length: int) -> tuple[_Documents, Ints]:
    """The documents cut at every multiple of `length`, and the piece that begins each full row, then the rest."""
    bounds = offsets_of(documents.lengths)
    row_starts = np.arange(0, bounds[-1] + 1, length)
    lengths = np.diff(np.sort(np.concatenate([bounds, row_starts]), kind="stable"))
    lengths = lengths[lengths > 0]
    return _Documents(documents.tokens, lengths), offsets_of(lengths).searchsorted(row_starts)


def _best_fit(documents: _Documents, length: int) -> tuple[_Documents, Ints]:
    """As `_split`, but only documents longer than `length` are cut. The emptiest row is the one left unfinished."""
    counts = -(-documents.lengths // length)
    lengths = np.minimum(documents.lengths.repeat(counts) - positions(0, counts) * length, length)
    if not len(lengths):
        return documents, np.zeros(1, np.int64)
    owners = _assign(lengths, length)
    filled = np.bincount(owners, lengths)
    _, firsts = np.unique(owners, return_index=True)
    if filled.min() < length:
        firsts[filled.argmin()] = len(lengths)
    ranks = firsts[owners]
    order = ranks.argsort(kind="stable")
    starts = offsets_of(lengths)[order]
    tokens = {name: take_runs(values, starts, lengths[order]) for name, values in documents.tokens.items()}
    return _Documents(tokens, lengths[order]), ranks[order].searchsorted(np.union1d(firsts, [len(lengths)]))


def _assign(lengths: Ints, capacity: int) -> Ints:
    """The row of each piece: longest piece first, each into the fullest row that has room for it."""
    order, count = (-lengths).argsort(kind="stable"), len(lengths)
    rooms: list[int] = []  # For each row that is not full: its room * count + its number, in order.
    chosen, opened = [], 0
    for needed in (lengths[order] * count).tolist():
        at = bisect_left(rooms, needed)
        if at < len(rooms):
            left = rooms.pop(at) - needed
        else:
            left = capacity * count + opened - needed
            opened += 1
        chosen.append(left)
        if left >= count:
            insort(rooms, left)
    owners = np.empty_like(lengths)
    owners[order] = np.array(chosen) % count
    return owners
