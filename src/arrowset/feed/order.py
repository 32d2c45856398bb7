"""The order of an epoch, and each rank's share of it, as functions over arrays.

An epoch is one sequence of positions, `0..num_rows`, which an order maps to rows. Steps cut the sequence into global
batches, and ranks cut each of those. Nothing here holds more than a window of rows, so any position is reached at once.
"""

from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from arrowset.table.permutation import Permutation
from arrowset.table.selection import IndexArray, Rows, as_array

Order = Callable[[Rows], Rows]
"""Maps positions in the epoch to rows."""
Key = tuple[int, ...]

BLOCKS_PER_WINDOW = 64
BATCHES_PER_WINDOW = 50

# The last part of a key, so that the permutations of one epoch are independent of each other.
_BLOCKS, _ROTATION, _WITHIN_WINDOW, _BATCHES = range(4)


def in_sequence(positions: Rows) -> Rows:
    """The order of the dataset itself."""
    return positions


def shuffled(num_rows: int, key: Key) -> Order:
    """Every row in a random place."""
    return Permutation(num_rows, key).resolve


def block_shuffled(num_rows: int, block_size: int, key: Key) -> Order:
    """Blocks of adjacent rows in a random order, then the rows of each window of blocks among themselves."""
    blocks = Permutation(num_rows // block_size, (*key, _BLOCKS))
    # The short block stays last, so the rows are rotated to make it hold other ones in each epoch.
    rotation = Permutation(num_rows, (*key, _ROTATION)).at(0) if num_rows else 0

    def by_block(positions: Rows) -> Rows:
        block, place = np.divmod(as_array(positions), block_size)
        is_full = block < len(blocks)
        block[is_full] = blocks.resolve(block[is_full])
        rows: IndexArray = (block * block_size + place + rotation) % num_rows
        return rows

    def window_order(window: range) -> Order:
        within = Permutation(len(window), (*key, window.start, _WITHIN_WINDOW))
        return lambda places: by_block(within.resolve(places) + window.start)

    return _windowed(num_rows, block_size * BLOCKS_PER_WINDOW, window_order)


def grouped_by_length(
    order: Order, num_rows: int, global_batch: int, lengths_of: Callable[[IndexArray], IndexArray], key: Key | None
) -> Order:
    """`order` with each window sorted, longest first. With a `key`, the window's full batches are then shuffled."""

    def window_order(window: range) -> Order:
        rows = as_array(order(window))
        rows = rows[np.argsort(-lengths_of(rows).astype(np.int64), kind="stable")]
        if key is not None:
            batches = rows[: len(rows) - len(rows) % global_batch].reshape(-1, global_batch)
            batches[:] = batches[Permutation(len(batches), (*key, window.start, _BATCHES)).resolve(range(len(batches)))]
        return lambda places: rows[as_array(places)]

    return _windowed(num_rows, global_batch * BATCHES_PER_WINDOW, window_order)


def count_steps(num_rows: int, global_batch: int) -> int:
    """How many steps it takes to get through `num_rows`."""
    return -(-num_rows // global_batch)


def step_bounds(left: range, global_batch: int, world_size: int, steps: range) -> NDArray[np.int64]:
    """Where each of `steps` through the positions `left` begins, and where the last of them ends.

    The final step takes rows from the one before it if it has too few for the ranks, and that one can spare them.
    """
    numbers = np.arange(steps.start, steps.stop + 1, dtype=np.int64)
    bounds = np.minimum(left.start + numbers * global_batch, left.stop)
    final = count_steps(len(left), global_batch) - 1
    if final > 0 and global_batch > world_size and steps.start <= final <= steps.stop:
        bounds[final - steps.start] = min(bounds[final - steps.start], left.stop - world_size)
    return bounds


def rank_share(bounds: NDArray[np.int64], rank: int, world_size: int, num_rows: int) -> tuple[Rows, list[int]]:
    """The positions that `rank` reads in the steps with these `bounds`, and the bounds of its batches among them.

    A rank for which a step has no row left repeats one from the start of the epoch.
    """
    if world_size == 1:
        return range(bounds[0], bounds[-1]), (bounds - bounds[0]).tolist()
    each, extra = np.divmod(np.diff(bounds), world_size)
    counts = each + (rank < extra)
    starts = bounds[:-1] + np.where(counts > 0, rank * each + np.minimum(rank, extra), rank)
    counts = np.maximum(counts, 1)
    ends = counts.cumsum()
    positions = np.arange(ends[-1]) + np.repeat(starts - (ends - counts), counts)
    return positions % num_rows, [0, *ends.tolist()]


def _windowed(num_rows: int, size: int, window_order: Callable[[range], Order]) -> Order:
    """The order in which each window of `size` positions has an order of its own, from places in it to rows."""
    order_in = lru_cache(1)(lambda start: window_order(range(start, min(start + size, num_rows))))

    def order(positions: Rows) -> Rows:
        windows, places = np.divmod(as_array(positions), size)
        cuts = [0, *(np.flatnonzero(np.diff(windows)) + 1).tolist(), len(windows)]
        return np.concatenate([order_in(int(windows[a]) * size)(places[a:b]) for a, b in pairwise(cuts)])

    return order
