"""A shuffle buffer that can be resumed without storing its rows.

The input is cut into blocks of `size` rows. A row's key is the number of its block plus a random amount under 2, and
rows leave in the order of their keys. So half of a block leaves once it is read, and the rest leaves mixed with the
next one. A buffer that evicts at random can hold a row for ever, but this one is rebuilt from the last block alone.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from arrowset.feed.stream.batch.objects import joined
from arrowset.feed.stream.cursor import Cursor
from arrowset.feed.stream.stage import MOST_ROWS, Batches, Demand, Mixing, Stage, advanced
from arrowset.table.view import View

# Below this many rows a turn, going from shard to shard would cost more than the rows do.
_SHORTEST_TURN = 16


@dataclass(frozen=True, eq=False)
class Seeded(Stage):
    """A stage with a random order. A seed that is `drawn` was not the user's, and so differs between processes."""

    seed: int
    drawn: bool

    def generator(self, draws: int) -> np.random.Generator:
        """The stage's generator, after that many numbers."""
        return np.random.Generator(np.random.PCG64(self.seed).advance(draws))

    def at_epoch(self, epoch: int) -> Stage:
        seed = int(np.random.SeedSequence([self.seed, epoch]).generate_state(1, np.uint64)[0])
        return replace(self, seed=seed).over(lambda each: each.at_epoch(epoch))


@dataclass(frozen=True, eq=False)
class Shuffle(Seeded):
    """Reads `width` shards at a time, in a random order."""

    size: int
    width: int

    def run(self, mark: Any, demand: Demand) -> Batches:
        position, block, floor = mark or (None, 0, 0)  # The keys below `floor` have left.
        if block is None:
            return
        size = self.size
        mixing = Mixing(self.seed + 1, self.width, max(size // self.width, _SHORTEST_TURN))
        source, generator = Cursor(self.inputs[0].mixed(mixing), position), self.generator(block * size)
        held: list[View] = []
        keys = np.empty(0)
        while True:
            position, blocks = source.position(), max(min(demand.rows, MOST_ROWS) // size, 1)
            new = source.take(blocks * size)
            count = new.num_rows if new else 0
            if not (parts := [*held, new] if new else held):
                return
            keys = np.append(keys, block + np.arange(count) // size + min(size, 2) * generator.random(count))
            order, view, block = keys.argsort(), joined(parts), block + blocks
            first, last = keys[order].searchsorted([floor, block])
            if count < blocks * size:
                yield view.select(order[first:]), (None, None, None)
                return
            yield view.select(order[first:last]), (advanced(position, count - size), block - 1, block)
            held, keys = [view.select(order[last:])], keys[order[last:]]

    def mixed(self, mixing: Mixing) -> Stage:
        return self
