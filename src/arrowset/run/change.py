"""What the runner runs: operations on the batches of a view, and sources that produce tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import pyarrow as pa

from arrowset.table.selection import IndexArray, Rows, Selection
from arrowset.table.view import View

NO_COLUMNS = pa.Table.from_arrays([], [])


@dataclass(frozen=True)
class Change:
    """What an operation did to one batch.

    `names` are the output's columns in order: those in `new` were written, and the others are kept from the batch.
    `rows` gives the batch row behind each output row of the kept columns, and None means one to one.
    `is_void` says that a user's function returned None. If it always does, it is there for its effects: never cached.
    """

    new: pa.Table
    names: tuple[str, ...]
    num_rows: int
    rows: IndexArray | None = None
    is_void: bool = False

    @property
    def kept(self) -> list[str]:
        written = set(self.new.column_names)
        return [name for name in self.names if name not in written]

    def apply(self, batch: View) -> View:
        """The output for `batch`."""
        rows = range(batch.num_rows) if self.rows is None else self.rows
        return assemble(self.names, self.num_rows, View.from_table(self.new), batch, rows)


def assemble(
    names: Sequence[str], num_rows: int, new: View | None, source: View | None, rows: Selection | Rows
) -> View:
    """The view with the columns of `new`, and the others of `names` from `source` at `rows`."""
    if source is None or (new is not None and names and all(name in new for name in names)):
        return View.of([], num_rows) if new is None else new.project(names)
    kept = source.select(rows)
    return View.of([(new if new is not None and name in new else kept).placed(name) for name in names], num_rows)


class Op(Protocol):
    """An operation: a frozen dataclass, whose fields are fingerprinted and shipped to workers.

    One whose result is the same for batches of any multiple of some size may give that size as `grain`. The runner
    then cuts batches by time, so that a few slow rows still resume and spread over workers.
    """

    @property
    def threads(self) -> bool:
        """Whether it is deterministic, runs no user code and releases the GIL, so that batches may run on threads."""

    def reads(self, source: View) -> Sequence[str]:
        """The columns that the result may depend on."""

    def batch_rows(self, source: View) -> int:
        """The rows in a batch, which never depend on the number of workers."""

    def __call__(self, batch: View, start: int) -> Change:
        """Run on one batch, whose first row is row `start` of the source."""


class Source(Protocol):
    """A producer of rows, in pieces that can be read independently. Frozen, fingerprinted and shipped like an `Op`."""

    @property
    def threads(self) -> bool:
        """Whether pieces may be read on threads."""

    def weights(self) -> Sequence[int]:
        """The size of each piece in bytes, for progress and scheduling."""

    def read(self, piece: int) -> Iterator[pa.Table]:
        """The rows of one piece, in tables of bounded size. Their schemas may differ, and are widened."""
