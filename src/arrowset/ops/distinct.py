"""`unique` and `drop_duplicates`.

Few distinct values are found with Arrow's hash table. Otherwise sorting brings equal rows together, which also works
beyond memory: short rows are sorted themselves, and others by a hash. The hash only finds candidates: a row is dropped
when its values equal those of an earlier row.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from xxhash import xxh3_64_intdigest

from arrowset.config import cpu_count
from arrowset.ops.group import run_starts
from arrowset.ops.sort import sorted_rows
from arrowset.run.change import Change
from arrowset.run.runner import RunOptions, run_op
from arrowset.schema.arrays import from_numpy, to_numpy
from arrowset.schema.base import Values
from arrowset.table.buffers import STRINGS
from arrowset.table.gather import chain, join
from arrowset.table.pylist import to_list
from arrowset.table.selection import IndexArray, as_array, in_ranges
from arrowset.table.view import View

_HASH = "hash"
_MOST_ROWS = 1 << 16
# A larger hash table misses the processor's cache on every row, and loses to sorting.
_MOST_HASHED = 1 << 19
_MOST_HASHED_BYTES = 1 << 28
_SHORT_ROW_BYTES = 64
_HEAD_ROWS = 1024


def unique(view: View, column: str) -> Values:
    """The distinct values of a column, in the order in which they first appear."""
    stored, _ = view.locate(column)
    if not stored.data.type.num_fields:
        with suppress(pa.ArrowCapacityError):  # Arrow's kernel holds 2^31 bytes of distinct values at most.
            if view.num_rows <= _MOST_HASHED and view.num_rows * stored.row_bytes <= _MOST_HASHED_BYTES:
                return _distinct(view.column(column))
            if (found := _unique_by_blocks(view.project([column]))) is not None:
                return found
    return join([view.column(column, first_rows(view.project([column]), RunOptions(desc="Unique")))])


def _distinct(values: Values) -> pa.Array:
    """Labels are the usual case: a few integers, which the first rows may already hold from the least to the last."""
    if len(values) > 8 * _HEAD_ROWS and pa.types.is_integer(values.type) and not values.null_count:
        head, numbers = values[:_HEAD_ROWS].unique(), to_numpy(join([values]))
        if len(head) < _HEAD_ROWS and len(head) == int(numbers.max()) - int(numbers.min()) + 1:
            return head
    return values.unique()


def _unique_by_blocks(view: View) -> pa.Array | None:
    """The distinct values of the only column, or None if they turn out to be too many for a hash table."""
    (column,), threads = view.names, cpu_count()
    is_short = _is_short(view)
    blocks = list(in_ranges(view.num_rows, min(view.rows_in(), _MOST_HASHED)))
    found = [view.column(column, range(0))]
    with ThreadPoolExecutor(threads) as pool:
        for at in range(0, len(blocks), threads):
            found += pool.map(lambda rows: _distinct(view.column(column, rows)), blocks[at : at + threads])
            if sum(each.nbytes for each in found) > _MOST_HASHED_BYTES:
                return None
            if sum(map(len, found[1:])) > len(found[0]) + _MOST_ROWS:  # Merged ever more rarely, to stay linear.
                found = [chain(found).unique()]
                if is_short and len(found[0]) > _MOST_HASHED:
                    return None
    return chain(found).unique()


def first_rows(view: View, options: RunOptions) -> IndexArray:
    """The rows of `view` that equal no earlier one."""
    return _first_by_value(view, options) if _is_short(view) else _first_by_hash(view, options)


def _is_short(view: View) -> bool:
    """Whether to sort the rows themselves. Floats are not, since sorting takes 0.0 and -0.0 for one value."""
    is_exact = all(pa.types.is_integer(field.type) or field.type.id in STRINGS for field in view.schema)
    return is_exact and 0 < view.row_bytes() <= _SHORT_ROW_BYTES


def _first_by_value(view: View, options: RunOptions) -> IndexArray:
    order = sorted_rows(view, view.names, False, "at_end", options)
    keep = np.zeros(view.num_rows, np.bool_)
    keep[as_array(order.resolve(range(min(view.num_rows, 1))))] = True

    def mark(span: range) -> None:
        rows = as_array(order.resolve(range(max(span.start - 1, 0), span.stop)))
        keep[rows[run_starts(view.table(rows))]] = True

    with ThreadPoolExecutor(cpu_count()) as pool:
        list(pool.map(mark, in_ranges(view.num_rows, _MOST_ROWS)))
    return keep.nonzero()[0]


def _first_by_hash(view: View, options: RunOptions) -> IndexArray:
    hashes = run_op(RowHashes(), view, options)
    order = sorted_rows(hashes, [_HASH], False, "at_end", options)
    keep = np.ones(view.num_rows, np.bool_)
    step = min(view.rows_in(), _MOST_ROWS)
    current, seen = None, set[Any]()
    for span in in_ranges(view.num_rows, step):
        rows = as_array(order.resolve(span))
        codes = to_numpy(join([hashes.column(_HASH, rows)]))
        as_next = np.append(codes[1:] == codes[:-1], True)  # The rows at either end may match across the cut.
        suspect = as_next | np.roll(as_next, 1)
        rows = rows[suspect]
        for row, code, key in zip(rows.tolist(), codes[suspect].tolist(), _keys(view.table(rows)), strict=True):
            if code != current:
                current, seen = code, set()
            if key in seen:
                keep[row] = False
            seen.add(key)
    return keep.nonzero()[0]


def _keys(table: pa.Table) -> list[bytes]:
    """For each row, bytes that are equal only for equal rows. Nulls equal each other, and so do NaNs."""
    if table.num_columns == 1 and table.column(0).type.id in STRINGS:
        texts = to_list(table.column(0).cast(pa.large_binary()))
        return [b"\xff" if text is None else text for text in texts]  # No UTF-8 text has this byte.
    return [repr(row).encode() for row in zip(*map(to_list, table.columns), strict=True)]


@dataclass(frozen=True)
class RowHashes:
    threads = False

    def reads(self, source: View) -> Sequence[str]:
        return source.names

    def batch_rows(self, source: View) -> int:
        return min(source.rows_in(), _MOST_ROWS)

    def __call__(self, batch: View, start: int) -> Change:
        codes = np.fromiter(map(xxh3_64_intdigest, _keys(batch.table())), np.uint64, batch.num_rows)
        return Change(pa.Table.from_arrays([from_numpy(codes)], [_HASH]), (_HASH,), batch.num_rows)
