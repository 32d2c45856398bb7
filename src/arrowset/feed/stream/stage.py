"""What all stages share: how they are read, resumed, split among readers and reordered.

A stage is a frozen description, and `run` is a generator of its batches. With each batch comes a mark, made of JSON's
types, from which `run` can start again to give the rows after that batch. The rows of a stage never depend on how many
are asked for at a time. So any row's position is a mark and a count of the rows to drop after it, and no row is ever
stored in a position.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa

from arrowset.table.view import View

Position: TypeAlias = Sequence[Any]  # A mark, which is None at the start, and the rows given since.
Batches: TypeAlias = Iterator[tuple[View, Any]]

START: Position = (None, 0)
MOST_ROWS = 2048  # What a stage computes at a time, unless an argument says otherwise.
_GROWTH = 16


class Demand:
    """How many rows the reader of a stage wants next. A stage that has more at no cost may give them."""

    rows = 1


class Mixing(NamedTuple):
    """A random order of shards, of which `width` are open at a time and give `turn` rows each."""

    seed: int
    width: int
    turn: int


@dataclass(frozen=True, eq=False)
class Stage:
    """By default a stage has one input, and leaves to it all that concerns shards."""

    inputs: tuple["Stage", ...]

    def run(self, mark: Any, demand: Demand) -> Batches:
        """The batches after `mark`, each with the mark that follows it."""
        raise NotImplementedError

    @property
    def schema(self) -> pa.Schema | None:
        """The columns, where they are known without running a user's function."""
        return self.inputs[0].schema

    @property
    def num_shards(self) -> int:
        return self.inputs[0].num_shards

    @property
    def num_open(self) -> int:
        """How many stages a batch may pass through, up to this one."""
        return 1 + sum(each.num_open for each in self.inputs)

    @property
    def threads(self) -> bool:
        """Whether it may be read on another thread: it runs no code of the user's, and waits or parses."""
        return False

    def pick(self, shards: Sequence[int]) -> "Stage":
        """The rows of some shards, one or more, in ascending order."""
        return self.over(lambda each: each.pick(shards))

    def pieces(self) -> list["Stage"]:
        """Stages that have the same rows between them, and can be read in any order."""
        return [self]

    def mixed(self, mixing: Mixing) -> "Stage":
        """The same rows, with the shards in another order."""
        return self.over(lambda each: each.mixed(mixing))

    def at_epoch(self, epoch: int) -> "Stage":
        """The stage for a later epoch than the first."""
        return self.over(lambda each: each.at_epoch(epoch))

    def resharded(self) -> "Stage":
        """The same rows in as many shards as possible."""
        return self.over(lambda each: each.resharded())

    def over(self, change: Callable[["Stage"], "Stage"]) -> "Stage":
        """This stage, with each of its inputs changed."""
        return replace(self, inputs=tuple(map(change, self.inputs))) if self.inputs else self

    def walk(self) -> Iterator["Stage"]:
        """This stage and all those before it."""
        yield self
        for each in self.inputs:
            yield from each.walk()


@dataclass(frozen=True, eq=False)
class Through(Stage):
    """A stage that gives the rows of its input as they are."""

    def run(self, mark: Any, demand: Demand) -> Batches:
        return self.inputs[0].run(mark, demand)

    def pieces(self) -> list[Stage]:
        return self.inputs[0].pieces()


def paced(count: int, began: float, seconds: float) -> int:
    """How many to do next so that it takes `seconds`, given that `count` have taken since `began`."""
    return min(max(int(count * seconds / max(time.perf_counter() - began, seconds / _GROWTH)), 1), MOST_ROWS)


def advanced(position: Position, rows: int) -> Position:
    """The position `rows` rows later."""
    return position[0], position[1] + rows
