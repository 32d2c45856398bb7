"""Stages end to end: the shards of a source, or concatenated streams."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Any, TypeVar

import numpy as np

from arrowset.feed.stream.batch.objects import joined
from arrowset.feed.stream.cursor import Cursor
from arrowset.feed.stream.stage import Batches, Demand, Mixing, Stage

T = TypeVar("T")

_MOST_THREADS = 16


@dataclass(frozen=True, eq=False)
class Chain(Stage):
    """`width` of the inputs are open at a time, and give `turn` rows each in rotation."""

    width: int = 1
    turn: int = 1

    def run(self, mark: Any, demand: Demand) -> Batches:
        opened, positions = mark or (0, ())
        active = deque((number, Cursor(self.inputs[number], position)) for number, position in positions)
        if not mark and self.width > 1 and all(each.threads for each in self.inputs[: self.width]):
            active, opened = deque(enumerate(_started(self.inputs[: self.width]))), self.width
        while active or opened < len(self.inputs):
            parts, count = [], 0
            while count < (demand.rows if self.width > 1 else 1) and (active or opened < len(self.inputs)):
                while len(active) < self.width and opened < len(self.inputs):
                    active.append((opened, Cursor(self.inputs[opened])))
                    opened += 1
                number, source = active.popleft()
                if view := source.take(self.turn) if active else source.read(demand.rows):
                    active.append((number, source))
                    parts.append(view)
                    count += view.num_rows
            if parts:
                yield joined(parts), (opened, [(number, source.position()) for number, source in active])

    @cached_property
    def _bounds(self) -> list[int]:
        return [0, *accumulate(each.num_shards for each in self.inputs)]

    @property
    def num_shards(self) -> int:
        return self._bounds[-1]

    @property
    def num_open(self) -> int:
        return 1 + sum(each.num_open for each in self.inputs[: self.width])

    def pick(self, shards: Sequence[int]) -> Stage:
        owned: dict[int, list[int]] = {}
        for shard, owner in zip(shards, np.searchsorted(self._bounds, shards, "right").tolist(), strict=True):
            owned.setdefault(owner - 1, []).append(shard - self._bounds[owner - 1])
        return replace(self, inputs=tuple(picked(self.inputs[owner], own) for owner, own in owned.items()))

    def pieces(self) -> list[Stage]:
        return [piece for each in self.inputs for piece in each.pieces()]

    def mixed(self, mixing: Mixing) -> Stage:
        pieces = tuple(piece.mixed(mixing) for piece in permuted(self.pieces(), mixing.seed))
        return Chain(pieces, min(mixing.width, len(pieces)), mixing.turn)

    def at_epoch(self, epoch: int) -> Stage:
        return replace(self, inputs=tuple(each.at_epoch(epoch) for each in permuted(self.inputs, epoch)))


@dataclass(frozen=True, eq=False)
class Whole(Chain):
    """The pieces of one large file, which count as one shard."""

    @property
    def num_shards(self) -> int:
        return 1

    def pick(self, shards: Sequence[int]) -> Stage:
        return self

    def at_epoch(self, epoch: int) -> Stage:
        return self

    def resharded(self) -> Stage:
        return Chain(self.inputs).resharded()


def _started(stages: Sequence[Stage]) -> list[Cursor]:
    """Cursors whose first blocks are fetched side by side, or the first row would wait for each in turn."""
    _ = stages[0].schema  # They share it, and each would read it.
    cursors = [Cursor(stage) for stage in stages]
    with ThreadPoolExecutor(_MOST_THREADS) as pool:
        list(pool.map(lambda cursor: cursor.available(1), cursors))
    return cursors


def picked(stage: Stage, shards: Sequence[int]) -> Stage:
    """The rows of some of the shards of `stage`, or of all."""
    return stage if len(shards) == stage.num_shards else stage.pick(shards)


def permuted(shards: Sequence[T], seed: int) -> Sequence[T]:
    """`shards` in a random order."""
    return shards if len(shards) < 2 else [shards[at] for at in np.random.default_rng(seed).permutation(len(shards))]
