"""Several streams in turn, or at random."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from arrowset.feed.stream.batch.objects import joined
from arrowset.feed.stream.cursor import Cursor
from arrowset.feed.stream.stage import MOST_ROWS, Batches, Demand, Stage
from arrowset.feed.stream.stages.chain import picked
from arrowset.feed.stream.stages.shuffle import Seeded
from arrowset.table.selection import IndexArray

_MOST_DRAWS = 1 << 16
_ROWS_OF_EACH = 64


@dataclass(frozen=True, eq=False)
class Interleave(Seeded):
    """Each draw takes a row from one input. As in `datasets`, an input has run out as soon as its last row is taken."""

    probabilities: tuple[float, ...] | None
    strategy: str

    def run(self, mark: Any, demand: Demand) -> Batches:
        drawn, positions, ended = mark or (0, [None] * len(self.inputs), [False] * len(self.inputs))
        sources, ended = list(map(Cursor, self.inputs, positions)), list(ended)
        once = self.strategy == "all_exhausted_without_replacement"
        while not (any if self.strategy == "first_exhausted" else all)(ended):
            spent = ended if once else [False] * len(ended)
            # Each input costs a batch some time, so with many of them a reader that keeps up gets larger batches.
            rows = demand.rows if demand.rows < MOST_ROWS else max(MOST_ROWS, _ROWS_OF_EACH * len(sources))
            draws = self._draws(drawn, rows, spent)
            stop, last = _first_to_end(sources, draws, spent)
            draws, drawn = draws[:stop], drawn + stop
            views = [source.take(count) for source, count in zip(sources, _counts(draws, sources), strict=True)]
            if last is not None:
                ended[last] = True
                sources[last] = sources[last] if once else Cursor(self.inputs[last])
            if parts := [view for view in views if view]:
                draws = draws[np.array([view is not None for view in views])[draws]]
                order = np.empty(len(draws), np.int64)
                order[draws.argsort(kind="stable")] = np.arange(len(draws))
                yield joined(parts).select(order), (drawn, [source.position() for source in sources], ended.copy())

    def _draws(self, start: int, rows: int, spent: Sequence[bool]) -> IndexArray:
        """Enough draws for about `rows` rows. One that falls on a `spent` input gives none."""
        weights = self.probabilities or [1 / len(spent)] * len(spent)
        share = sum(weight for weight, is_spent in zip(weights, spent, strict=True) if not is_spent)
        count = min(round(rows / share), _MOST_DRAWS)
        if self.probabilities is None:
            return np.arange(start, start + count) % len(spent)
        return self.generator(start).choice(len(spent), count, p=self.probabilities)

    @property
    def num_shards(self) -> int:
        return min(each.num_shards for each in self.inputs)

    def pick(self, shards: Sequence[int]) -> Stage:
        count, chosen = self.num_shards, set(shards)
        return self.over(lambda each: picked(each, [at for at in range(each.num_shards) if at % count in chosen]))


def _counts(draws: IndexArray, sources: Sequence[Cursor]) -> list[int]:
    return np.bincount(draws, minlength=len(sources)).tolist()  # type: ignore[no-any-return]


def _first_to_end(sources: Sequence[Cursor], draws: IndexArray, spent: Sequence[bool]) -> tuple[int, int | None]:
    """The number of `draws` up to the first that leaves its source without rows, and that source, if there is one."""
    stop, last = len(draws), None
    for number, count in enumerate(_counts(draws, sources)):
        if count and not spent[number] and (left := sources[number].available(count + 1)) <= count:
            end = int((draws == number).nonzero()[0][max(left - 1, 0)]) + 1
            if end <= stop:
                stop, last = end, number
    return stop, last
