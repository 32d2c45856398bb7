"""The stages that choose rows by their place: `take`, `skip`, `repeat`, and the part of a node."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from arrowset.arguments import whole_number
from arrowset.errors import ArgumentError, listed
from arrowset.feed.stream.chain import Chain, picked
from arrowset.feed.stream.shuffle import Seeded, Shuffle
from arrowset.feed.stream.stage import Batches, Cursor, Demand, Mixing, Stage, Through, passed_on

_STRATEGIES = ("auto", "shards", "examples")


@dataclass(frozen=True, eq=False)
class Ordered(Stage):
    """A stage whose rows depend on the order of its input, which therefore never changes.

    Its shards are dealt from its own rows, so every reader of one goes through the whole input.
    """

    def pick(self, shards: Sequence[int]) -> Stage:
        return Dealt((self,), self.num_shards, tuple(shards))

    def mixed(self, mixing: Mixing) -> Stage:
        return self

    def at_epoch(self, epoch: int) -> Stage:
        """The same rows in every epoch, so that `take` and `skip` stay apart. Shuffled ones get a new order."""
        shuffle = next((each for each in self.walk() if isinstance(each, Shuffle)), None)
        return replace(replace(shuffle, inputs=()).at_epoch(epoch), inputs=(self,)) if shuffle else self

    def resharded(self) -> Stage:
        return self


@dataclass(frozen=True, eq=False)
class Take(Ordered):
    count: int

    def run(self, mark: Any, demand: Demand) -> Batches:
        position, taken = mark or (None, 0)
        source = Cursor(self.inputs[0], position)
        while taken < self.count and (view := source.read(min(demand.rows, self.count - taken))):
            taken += view.num_rows
            yield view, (source.position(), taken)


@dataclass(frozen=True, eq=False)
class Skip(Ordered):
    count: int

    def run(self, mark: Any, demand: Demand) -> Batches:
        return passed_on(self.inputs[0], mark or (None, self.count), demand)


@dataclass(frozen=True, eq=False)
class Repeat(Stage):
    """`times` passes, or with None as many as are read."""

    times: int | None

    def run(self, mark: Any, demand: Demand) -> Batches:
        done, position = mark or (0, None)
        while self.times is None or done < self.times:
            is_empty = position is None
            for view, after in passed_on(self.inputs[0], position, demand):
                is_empty = False
                yield view, (done, after)
            if is_empty and self.times is None:
                return
            done, position = done + 1, None


@dataclass(frozen=True, eq=False)
class Strided(Stage):
    """Of every `period` rows, those at the `offsets`."""

    period: int
    offsets: tuple[int, ...]

    def run(self, mark: Any, demand: Demand) -> Batches:
        position, seen = mark or (None, 0)
        source, kept = Cursor(self.inputs[0], position), np.zeros(self.period, np.bool_)
        kept[list(self.offsets)] = True
        while view := source.read(demand.rows * self.period // len(self.offsets)):
            rows = kept[np.arange(seen, seen + view.num_rows) % self.period].nonzero()[0]
            seen += view.num_rows
            yield view.select(rows), (source.position(), seen)

    def pieces(self) -> list[Stage]:
        # Rows are dealt within each piece, so that nodes agree on them whatever seed each one shuffles with.
        return [
            Strided((piece,), self.period, tuple((offset + number) % self.period for offset in self.offsets))
            for number, piece in enumerate(self.inputs[0].pieces())
        ]

    def mixed(self, mixing: Mixing) -> Stage:
        pieces = self.pieces()
        return Chain(tuple(pieces)).mixed(mixing) if len(pieces) > 1 else self


@dataclass(frozen=True, eq=False)
class Dealt(Strided):
    """Some shards of an `Ordered` stage: each offset is one."""

    @property
    def num_shards(self) -> int:
        return len(self.offsets)

    def pick(self, shards: Sequence[int]) -> Stage:
        return replace(self, offsets=tuple(self.offsets[shard] for shard in shards))

    def at_epoch(self, epoch: int) -> Stage:
        return Ordered.at_epoch(self, epoch)  # type: ignore[arg-type]


@dataclass(frozen=True, eq=False)
class Share(Through):
    """A node's shards of `whole`, which are others in each epoch. The input is those of the first epoch."""

    whole: Stage = field(repr=False)
    rank: int
    world_size: int

    def pick(self, shards: Sequence[int]) -> Stage:
        return self.inputs[0].pick(shards)

    def resharded(self) -> Stage:
        return self.inputs[0].resharded()

    def at_epoch(self, epoch: int) -> Stage:
        return every_nth_shard(self.whole.at_epoch(epoch), self.rank, self.world_size)


def every_nth_shard(stage: Stage, first: int, step: int) -> Stage:
    """The shards that one of `step` readers gets."""
    return picked(stage, range(first, stage.num_shards, step))


def node_part(stage: Stage, rank: int, world_size: int, strategy: str) -> Stage:
    """The rows of one node: whole shards, or every `world_size`-th row."""
    if strategy not in _STRATEGIES:
        raise ArgumentError(f"strategy must be one of {listed(_STRATEGIES)}, not {strategy!r}.")
    if whole_number("rank", rank, 0) >= whole_number("world_size", world_size, 1):
        raise ArgumentError(f"With {world_size} nodes, `rank` must be from 0 to {world_size - 1}, not {rank}.")
    if world_size == 1:
        return stage
    if strategy == "shards" and stage.num_shards < world_size:
        raise ArgumentError(f"{stage.num_shards} shards are too few for {world_size} nodes. Pass strategy='examples'.")
    part: Stage = Strided((stage,), world_size, (rank,))
    if strategy == "shards" or (strategy == "auto" and stage.num_shards % world_size == 0):
        part = Share((every_nth_shard(stage, rank, world_size),), stage, rank, world_size)
    dealing = (each for each in part.walk() if isinstance(each, Strided))
    if any(isinstance(each, Seeded) and each.drawn for strided in dealing for each in strided.walk()):
        raise ArgumentError(
            "The nodes share this stream row by row, so they must all read it in one order. "
            "Pass the same `seed` on every node to `shuffle` and `interleave_datasets`."
        )
    return part
