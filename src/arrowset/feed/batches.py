"""From the rows of some steps to their batches.

Rows are gathered a load at a time, which is many small batches, because a gather has fixed costs for each column and
chunk. Gathering releases the GIL and runs in the background. A user's transform or `collate_fn` never does: it would
race with the training loop for the global random generators.
"""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from arrowset.errors import ArgumentError
from arrowset.feed.epoch import Epoch, Load
from arrowset.feed.padding import Padding
from arrowset.feed.prefetch import in_background
from arrowset.formats.reader import Reader
from arrowset.formats.spec import Format
from arrowset.table.view import View

_LOAD_BYTES = 2 << 20
_LOAD_ROWS = 1 << 16

Batches = Generator[tuple[Any, int], None, None]
"""Each batch, and the position of the epoch after it."""


@dataclass(frozen=True)
class BatchMaker:
    """Makes the batches of a load, in this process or in a worker. `view` has only the columns that are shown."""

    view: View
    format: Format
    padding: Padding | None = None
    collate_fn: Callable[[list[Any]], Any] | None = None

    def __post_init__(self) -> None:
        if self.padding and not self.padding.values and self.format.type == "custom":
            raise ArgumentError(
                "padding applies to stored lists, before the transform, and this dataset has none. "
                "Pad in the transform or in collate_fn."
            )

    @property
    def runs_user_code(self) -> bool:
        return self.collate_fn is not None or self.format.type == "custom"

    def loads(self, epoch: Epoch, prefetch: int) -> Generator[tuple[Reader, Load], None, None]:
        """Each load of `epoch`, with the reader of its rows."""
        most = min(self.view.rows_in(_LOAD_BYTES), _LOAD_ROWS) // epoch.sampling.batch_size
        is_small = len(epoch) <= most  # Starting a thread would take longer than all the gathering.
        return in_background(map(self.gather, epoch.loads(max(most, 1))), 0 if is_small else prefetch)

    def gather(self, load: Load) -> tuple[Reader, Load]:
        """`load`, with the reader of its rows once they are in memory and padded."""
        table = self.view.table(load.rows)
        if self.padding:
            table = self.padding.apply(table, load.bounds)
        return Reader(View.from_table(table), self.format), load

    def convert(self, reader: Reader, load: Load) -> Iterator[Any]:
        """The load's batches, each made when it is asked for."""
        # Not `map`, which would take a StopIteration from the user's function for the end of the data.
        for start, stop in pairwise(load.bounds):
            rows = range(start, stop)
            yield reader.batch(rows) if self.collate_fn is None else self.collate_fn(reader.rows(rows))

    def batches(self, epoch: Epoch, prefetch: int) -> Batches:
        """The batches of `epoch`, made in this process."""
        with closing(self.loads(epoch, prefetch)) as loads:
            for reader, load in loads:
                yield from zip(self.convert(reader, load), load.ends, strict=True)
