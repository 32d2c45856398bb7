"""Sharing a stream among nodes and workers: by whole shards, or row by row."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from arrowset.arguments import whole_number
from arrowset.errors import ArgumentError, listed
from arrowset.feed.stream.stage import Stage, Through
from arrowset.feed.stream.stages.chain import picked
from arrowset.feed.stream.stages.select import Strided
from arrowset.feed.stream.stages.shuffle import Seeded

_STRATEGIES = ("auto", "shards", "examples")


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
