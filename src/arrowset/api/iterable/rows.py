"""The methods of `IterableDataset` that choose, order and group rows."""

from collections.abc import Sequence
from copy import deepcopy
from operator import index as as_int
from typing import Self

import numpy as np

from arrowset.api.iterable.base import StreamBase
from arrowset.arguments import as_names, whole_number
from arrowset.errors import ArgumentError
from arrowset.feed.stream.stages.apply import first_rows
from arrowset.feed.stream.stages.chain import picked
from arrowset.feed.stream.stages.group import Grouped
from arrowset.feed.stream.stages.select import Repeat, Skip
from arrowset.feed.stream.stages.shuffle import Shuffle
from arrowset.ops.group import check_grouping
from arrowset.ops.select import shard_rows
from arrowset.ops.shuffle import generator_for


class StreamRows(StreamBase):
    """Each returns a new stream, and reads nothing."""

    def shuffle(
        self,
        seed: int | None = None,
        generator: np.random.Generator | None = None,
        buffer_size: int = 1000,
        max_buffer_input_shards: int = 10,
    ) -> Self:
        """Read the shards in a random order, `max_buffer_input_shards` at a time, and mix their rows in a buffer.

        The rows move about `buffer_size` places. `set_epoch` gives another order.
        """
        size = whole_number("buffer_size", buffer_size, 1)
        width = whole_number("max_buffer_input_shards", max_buffer_input_shards, 1)
        own_seed = int(generator_for(seed if generator is None else None, deepcopy(generator)).integers(1 << 62))
        return self._derive(Shuffle((self._stage,), own_seed, seed is None and generator is None, size, width))

    def take(self, n: int) -> Self:
        """The first `n` rows. They are the same ones in every epoch, and with any number of workers."""
        return self._derive(first_rows(self._stage, max(as_int(n), 0)))

    def skip(self, n: int) -> Self:
        """All the rows but those of `take(n)`."""
        return self._derive(Skip((self._stage,), max(as_int(n), 0)))

    def repeat(self, num_times: int | None) -> Self:
        """The rows `num_times` over, or with None for ever. A `shuffle` after this gives each pass its own order."""
        return self._derive(Repeat((self._stage,), None if num_times is None else as_int(num_times)))

    def shard(self, num_shards: int, index: int, contiguous: bool = True) -> Self:
        """One of `num_shards` parts, made of whole shards of this stream: adjacent ones, or every `num_shards`-th."""
        if not (shards := shard_rows(self.num_shards, num_shards, index, contiguous)):
            raise ArgumentError(
                f"This stream has {self.num_shards} shards, so part {index} of {num_shards} would be empty. "
                "Call reshard() first, or share the rows with split_dataset_by_node."
            )
        return self._derive(picked(self._stage, shards))

    def reshard(self) -> Self:
        """The same rows in more shards: the row groups of Parquet files, and the pieces of other large files."""
        return self._derive(self._stage.resharded())

    def batch(
        self, batch_size: int | None = None, by_column: str | Sequence[str] | None = None, drop_last_batch: bool = False
    ) -> Self:
        """Make one row of lists from every `batch_size` rows, or from each run of rows equal in `by_column`."""
        check_grouping(batch_size, as_names(by_column))
        return self._derive(Grouped((self._stage,), batch_size, as_names(by_column), drop_last_batch))
