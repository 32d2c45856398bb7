"""One rank's way through one epoch: which rows it reads at each step."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from arrowset.arguments import whole_number
from arrowset.errors import ArgumentError
from arrowset.feed import order
from arrowset.feed.lengths import length_reader
from arrowset.table.selection import Rows
from arrowset.table.view import View

_LOAD_GROWTH = 4
# Ordering takes hundreds of NumPy calls, and each may pass the GIL to the training loop and wait to get it back.
_ROWS_ORDERED_AT_ONCE = 1 << 15


@dataclass(frozen=True)
class Sampling:
    """How rows are dealt into batches."""

    batch_size: int
    shuffle: bool
    rank: int
    world_size: int
    drop_last: bool
    block_size: int | None = None
    group_by_length: str | None = None

    @classmethod
    def of(
        cls,
        batch_size: int,
        shuffle: bool,
        rank: int | None,
        world_size: int | None,
        drop_last: bool,
        block_size: int | None = None,
        group_by_length: str | None = None,
    ) -> Self:
        """The arguments of `Dataset.loader`, checked and completed."""
        if block_size is not None and not shuffle:
            raise ArgumentError("shuffle_block_size says how to shuffle, so it needs shuffle=True.")
        block_size = None if block_size is None else whole_number("shuffle_block_size", block_size, 1)
        batch_size, place = whole_number("batch_size", batch_size, 1), _place_in_world(rank, world_size)
        return cls(batch_size, bool(shuffle), *place, bool(drop_last), block_size, group_by_length)

    @property
    def global_batch(self) -> int:
        return self.batch_size * self.world_size

    def epoch_rows(self, num_rows: int) -> int:
        """How many of a dataset's rows an epoch has."""
        return num_rows - num_rows % self.global_batch if self.drop_last else num_rows


class Load(NamedTuple):
    """The rows of some steps. Batch `k` is `rows[bounds[k]:bounds[k + 1]]`, and after it the epoch is at `ends[k]`."""

    rows: Rows
    bounds: list[int]
    ends: list[int]

    def part(self, start: int, stop: int) -> "Load":
        """The load of the batches from `start` up to `stop`."""
        bounds = self.bounds[start : stop + 1]
        return Load(self.rows[bounds[0] : bounds[-1]], [bound - bounds[0] for bound in bounds], self.ends[start:stop])


@dataclass(frozen=True)
class Epoch:
    """The steps from the position `start` to the end. `key` is the seed and the epoch's number."""

    view: View
    sampling: Sampling
    key: order.Key
    start: int = 0

    def __len__(self) -> int:
        return order.count_steps(len(self._left), self.sampling.global_batch)

    def load(self, steps: range) -> Load:
        """What this rank reads in `steps`, which count from `start`."""
        sampling = self.sampling
        bounds = order.step_bounds(self._left, sampling.global_batch, sampling.world_size, steps)
        positions, batch_bounds = order.rank_share(bounds, sampling.rank, sampling.world_size, self._left.stop)
        return Load(self._order(positions), batch_bounds, bounds[1:].tolist())

    def loads(self, most: int) -> Iterator[Load]:
        """All the steps, in loads that grow from one step to `most`, so that the first batch comes at once."""
        steps, size = range(len(self)), 1
        stretch = most * -(-_ROWS_ORDERED_AT_ONCE // (most * self.sampling.batch_size))
        for first in steps[::stretch]:
            whole, done = self.load(steps[first : first + stretch]), 0
            while done < len(whole.ends):
                yield whole.part(done, done + size)
                done, size = done + size, min(size * _LOAD_GROWTH, most)

    @property
    def _left(self) -> range:
        return range(self.start, self.sampling.epoch_rows(self.view.num_rows))

    @cached_property
    def _order(self) -> order.Order:
        sampling, num_rows = self.sampling, self.view.num_rows
        if sampling.block_size is not None:
            rows = order.block_shuffled(num_rows, sampling.block_size, self.key)
        else:
            rows = order.shuffled(num_rows, self.key) if sampling.shuffle else order.in_sequence
        if sampling.group_by_length is None:
            return rows
        lengths_of, key = length_reader(self.view, sampling.group_by_length), self.key if sampling.shuffle else None
        return order.grouped_by_length(rows, self._left.stop, sampling.global_batch, lengths_of, key)


def _place_in_world(rank: int | None, world_size: int | None) -> tuple[int, int]:
    """The rank and world size: as given, else those of torch.distributed if it is running, else a single process."""
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        world_size = distributed.get_world_size() if world_size is None else world_size
        rank = distributed.get_rank() if rank is None and world_size != 1 else rank
    world_size = whole_number("world_size", 1 if world_size is None else world_size, 1)
    if rank is None and world_size > 1:
        raise ArgumentError(f"With world_size={world_size}, pass this process's rank as well.")
    rank = whole_number("rank", rank or 0, 0)
    if rank >= world_size:
        raise ArgumentError(f"rank must be below world_size={world_size}, but is {rank}.")
    return rank, world_size
