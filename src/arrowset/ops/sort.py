"""`sort`, for keys of any size. The result is the order of the rows; the rows themselves stay where they are.

Keys too large for memory are sorted in runs that go to disk. A sample of the rows is sorted into every run, and the
places where it lands cut all the runs at the same values, so each slice between two cuts can be finished on its own.
"""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa

from arrowset.config import cache_root
from arrowset.errors import ArgumentError, ArgumentTypeError
from arrowset.ops.order import SortKey, stable_order
from arrowset.run.runner import RunOptions, run_source
from arrowset.schema.arrays import from_numpy, to_numpy
from arrowset.table.files import ArrowFile, write_file
from arrowset.table.gather import join
from arrowset.table.listed import ListedRows
from arrowset.table.selection import IndexArray, Selection, as_array, selection_of
from arrowset.table.view import View

RUN_BYTES = 600 << 20
# Sorting a row holds several copies of its keys, and some numbers.
_KEY_COPIES, _BYTES_TO_SORT_A_ROW = 4, 24
_SAMPLES_A_CUT = 64
_ROW = "row"
_NULLS_FIRST = {"at_start": True, "first": True, "at_end": False, "last": False}


def sorted_rows(
    view: View, columns: Sequence[str], reverse: bool | Sequence[bool], null_placement: str, options: RunOptions
) -> Selection:
    """The rows of `view` in the stable order of `columns`."""
    descending = [bool(reverse)] * len(columns) if isinstance(reverse, int | np.bool_) else list(reverse)
    if len(descending) != len(columns) or not columns:
        raise ArgumentError(f"Sort by one or more columns, with one `reverse` flag for all or one each, not {reverse}.")
    if null_placement not in _NULLS_FIRST:
        raise ArgumentError(f"null_placement must be 'at_start' or 'at_end', not {null_placement!r}.")
    placed = [view.placed(name) for name in columns]
    for field, _, _ in placed:
        if pa.types.is_nested(field.type) and not pa.types.is_struct(field.type):
            raise ArgumentTypeError(f"Column {field.name!r} holds lists, which have no order. Sort by a key from map.")
    renamed = [(field.with_name(str(at)), stored, rows) for at, (field, stored, rows) in enumerate(placed)]
    by_number = View.of(renamed, view.num_rows)
    keys = tuple(map(SortKey, by_number.names, descending))
    run_rows = max(int(RUN_BYTES / (_KEY_COPIES * by_number.row_bytes() + _BYTES_TO_SORT_A_ROW)), 1)
    if view.num_rows <= run_rows:
        return selection_of(stable_order(by_number.table(), keys, _NULLS_FIRST[null_placement]))
    source = LargeSort(by_number, keys, _NULLS_FIRST[null_placement], run_rows)
    return ListedRows(run_source(source, options, beside=view))


@dataclass(frozen=True)
class LargeSort:
    """A source of the row numbers of `view` in sorted order, which holds about `run_rows` keys at a time."""

    view: View
    keys: tuple[SortKey, ...]
    nulls_first: bool
    run_rows: int
    threads = False

    def weights(self) -> Sequence[int]:
        return [8 * self.view.num_rows]

    def read(self, piece: int) -> Iterator[pa.Table]:
        count = self.view.num_rows
        starts = range(0, count, self.run_rows)
        sample = np.unique(np.random.default_rng(0).integers(count, size=len(starts) * _SAMPLES_A_CUT))
        splitters = np.sort(sample[self._order(self._numbered(sample))][_SAMPLES_A_CUT::_SAMPLES_A_CUT])
        runs = [self._run(np.arange(start, min(start + self.run_rows, count)), splitters) for start in starts]
        for slices in zip(*runs, strict=True):
            part = pa.concat_tables(slices)  # In the order of the runs, so equal keys are in the order of their rows.
            yield pa.Table.from_arrays([from_numpy(to_numpy(join([part[_ROW]]))[self._order(part)])], [_ROW])

    def _run(self, rows: IndexArray, splitters: IndexArray) -> list[pa.Table]:
        """The given rows, sorted, on disk, and cut before each of the `splitters`."""
        before, after = splitters[splitters < rows[0]], splitters[splitters > rows[-1]]
        merged = np.concatenate([before, rows, after])
        table = pa.concat_tables([self._numbered(part) for part in (before, range(rows[0], rows[-1] + 1), after)])
        order = self._order(table)
        is_own = (order >= len(before)) & (order < len(before) + len(rows))
        cuts = (is_own.cumsum() - is_own)[np.isin(merged, splitters)[order]]
        cache_root().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache_root()) as folder:  # The mapping outlives the file's name.
            write_file(Path(folder, "run"), [table.take(from_numpy(order[is_own]))], table.schema)
            run = ArrowFile(Path(folder, "run")).table
        return [run.slice(start, stop - start) for start, stop in pairwise([0, *cuts, len(rows)])]

    def _numbered(self, rows: range | IndexArray) -> pa.Table:
        return self.view.table(rows).append_column(_ROW, from_numpy(as_array(rows)))

    def _order(self, table: pa.Table) -> IndexArray:
        return stable_order(table, self.keys, self.nulls_first)
