"""`batch`: making one row, of lists, from each group of adjacent rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import ne

import numpy as np
import pyarrow as pa

from arrowset.errors import ArgumentError, LimitError
from arrowset.schema.arrays import from_numpy
from arrowset.schema.containers import List
from arrowset.schema.fields import feature_of, field_of
from arrowset.table.buffers import mask_of
from arrowset.table.gather import join
from arrowset.table.pylist import to_list
from arrowset.table.selection import IndexArray
from arrowset.table.view import View


def grouped(table: pa.Table, bounds: IndexArray) -> pa.Table:
    """One row for each span `bounds[i]..bounds[i + 1]` of `table`."""
    offsets = from_numpy(bounds.astype(np.int32))
    schema = pa.schema([field_of(field.name, List(feature_of(field))) for field in table.schema])
    items = [join([column]) for column in table.columns]
    if all(isinstance(each, pa.Array) for each in items):
        return pa.Table.from_arrays([pa.ListArray.from_arrays(offsets, each) for each in items], schema=schema)
    if len(bounds) == 2:
        raise LimitError(
            f"A group of {table.num_rows:,} rows holds over 2^31 bytes or items in one column. "
            "Make smaller groups, or cast the column to large_string, large_binary or LargeList."
        )
    halves = bounds[: len(bounds) // 2 + 1], bounds[len(bounds) // 2 :]
    return pa.concat_tables([grouped(table[half[0] : half[-1]], half - half[0]) for half in halves])


def run_starts(keys: pa.Table) -> IndexArray:
    """The rows of `keys`, after the first, that differ from the row before. Nulls equal each other."""
    import pyarrow.compute as pc

    differs = np.zeros(max(keys.num_rows - 1, 0), np.bool_)
    for column in keys.columns:
        before, after = column[:-1], column[1:]
        if pa.types.is_nested(column.type) or pa.types.is_null(column.type):
            differs |= np.fromiter(map(ne, to_list(before), to_list(after)), np.bool_, len(differs))
        else:
            differs |= mask_of(pc.not_equal(before, after)) | (mask_of(before.is_null()) != mask_of(after.is_null()))
    return differs.nonzero()[0] + 1


def check_grouping(batch_size: int | None, by_column: Sequence[str]) -> None:
    """Raise unless the arguments of `batch` say how to group."""
    if not by_column and (batch_size is None or batch_size < 1):
        raise ArgumentError(f"Pass a batch_size of 1 or more, not {batch_size}, or name a column in by_column.")


@dataclass(frozen=True)
class Groups:
    """A source of the groups of `view`: runs of equal `by_column`, or else `size` rows each."""

    view: View
    size: int | None
    by_column: tuple[str, ...]
    drop_last: bool
    threads = False

    def weights(self) -> Sequence[int]:
        return [int(self.view.row_bytes() * self.view.num_rows)]

    def read(self, piece: int) -> Iterator[pa.Table]:
        count, step = self.view.num_rows, self.view.rows_in()
        yield grouped(self.view.table(range(0)), np.zeros(1, np.int64))
        done = 0
        for start in range(0, count, step):
            if len(ends := self._ends(start, min(start + step, count))):
                yield grouped(self.view.table(range(done, ends[-1])), np.append(0, ends - done))
                done = int(ends[-1])
        if done < count and (self.by_column or not self.drop_last):
            yield grouped(self.view.table(range(done, count)), np.array([0, count - done]))

    def _ends(self, start: int, stop: int) -> IndexArray:
        """The places after `start`, up to `stop`, at which one group is complete."""
        if self.size and not self.by_column:
            return np.arange(start // self.size + 1, stop // self.size + 1) * self.size
        return start + run_starts(self.view.project(self.by_column).slice(start, stop + 1).table())
