"""The stages that choose rows by their place: `take`, `skip`, `repeat`, and every n-th row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from arrowset.feed.stream.cursor import Cursor, passed_on
from arrowset.feed.stream.stage import Batches, Demand, Mixing, Stage
from arrowset.feed.stream.stages.chain import Chain
from arrowset.feed.stream.stages.shuffle import Shuffle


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
