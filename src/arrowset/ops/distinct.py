"""`unique` and `drop_duplicates`.

What fits in memory goes through Arrow's hash tables. Otherwise duplicates are found by sorting a hash of each row,
which works beyond memory as `sort` does. The hash only brings candidates together: a row is dropped when its values
equal those of an earlier row.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from xxhash import xxh3_64_intdigest

from arrowset.ops import firsts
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
_BYTES_IN_MEMORY = 1 << 28
_HEAD_ROWS = 1024


def unique(view: View, column: str) -> Values:
    """The distinct values of a column, in the order in which they first appear."""
    if not view.locate(column)[0].data.type.num_fields:
        with suppress(pa.ArrowCapacityError):  # Arrow's kernel holds 2^31 bytes of distinct values at most.
            if view.num_rows <= _HEAD_ROWS:
                return view.column(column).unique()
            return _unique_by_blocks(view.project([column]), column)
    return join([view.column(column, first_rows(view.project([column]), RunOptions(desc="Unique")))])


def _unique_by_blocks(view: View, column: str) -> Values:
    row_bytes = max(view.row_bytes(), 8)
    size = _BYTES_IN_MEMORY if view.is_adjacent else _BYTES_IN_MEMORY // 16  # Gathering needs room of its own.
    found: list[Values] = []
    for rows in in_ranges(view.num_rows, int(size / row_bytes) + 1):
        if sum(map(len, found[1:])) > sum(map(len, found[:1])):  # Merged ever more rarely, so the time stays linear.
            found = [_distinct(chain(found), row_bytes)]
        found.append(_distinct(view.column(column, rows), row_bytes))
    return found[0] if len(found) == 1 else _distinct(chain(found), row_bytes)


def _distinct(values: Values, row_bytes: float) -> Values:
    """Many values are judged by the first: all different, as ids are, or every integer in a range, as labels are."""
    if len(values) > 8 * _HEAD_ROWS and firsts.suits(values.type, row_bytes):
        import pyarrow.compute as pc

        head = values[:_HEAD_ROWS].unique()
        if len(head) > _HEAD_ROWS * 0.99 and len(values) > _MOST_ROWS:
            values = join([values])
            return values.filter(from_numpy(firsts.first_appearances(values)))
        if pa.types.is_integer(values.type) and not values.null_count:
            least, most = pc.min_max(values).as_py().values()
            if len(head) == most - least + 1:
                return head
    return values.unique()


def first_rows(view: View, options: RunOptions) -> IndexArray:
    """The rows of `view` that equal no earlier one."""
    row_bytes = view.row_bytes()
    fits = view.num_rows * max(row_bytes, 8) <= _BYTES_IN_MEMORY
    if fits and len(view.names) == 1 and firsts.suits(view.schema.types[0], row_bytes):
        return firsts.first_appearances(view.column(view.names[0])).nonzero()[0]
    return _first_by_hash(view, options)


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
