"""The stage whose rows come from a user's generator."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from sys import getrefcount
from typing import Any

from arrowset.errors import ArgumentTypeError
from arrowset.feed.stream.batch.objects import Dicts
from arrowset.feed.stream.stage import MOST_ROWS, Batches, Demand, Mixing, Stage
from arrowset.feed.stream.stages.chain import Chain, permuted
from arrowset.feed.stream.stages.sources import Origin
from arrowset.ops.function.snapshots import SCALARS, all_scalars, snapshot

_LONGEST_WAIT_SECONDS = 0.05
_ROWS_BETWEEN_CLOCKS = 32
_WIDE = 16  # From this many values on, one look at all of them is faster than a loop.
_CELLS = 1 << 15  # Wider rows go in smaller batches, which stay in the CPU's cache.


@dataclass(frozen=True, eq=False)
class Generated(Origin):
    """A call of `generator` with each of `shards`. To resume, one is made again, and its first rows are dropped."""

    generator: Callable[..., Iterable[Mapping[str, Any]]]
    shards: Sequence[Mapping[str, Any]]

    def run(self, mark: Any, demand: Demand) -> Batches:
        shard, skipped = mark or (0, 0)
        batch: list[dict[str, Any]] = []
        done, start = 0, -skipped  # The rows before `batch`, and those before the current shard.

        def calls() -> Iterator[Iterable[Any]]:
            nonlocal shard, start
            yield islice(self.generator(**self.shards[shard]), skipped, None)
            while shard + 1 < len(self.shards):
                shard, start = shard + 1, done + len(batch)
                yield self.generator(**self.shards[shard])

        rows, most = _own_rows(chain.from_iterable(calls())), MOST_ROWS
        while True:
            failure = _fill(batch, rows, min(demand.rows, most))
            if batch:
                done, most = done + len(batch), min(_CELLS // (len(batch[0]) + 1) + 1, MOST_ROWS)
                yield Dicts(batch), (shard, done - start)
            if failure:
                raise failure
            if not batch:
                return
            batch = []

    @property
    def num_shards(self) -> int:
        return len(self.shards)

    def pick(self, shards: Sequence[int]) -> Stage:
        return replace(self, shards=[self.shards[shard] for shard in shards])

    def pieces(self) -> list[Stage]:
        return [self.pick([shard]) for shard in range(self.num_shards)]

    def mixed(self, mixing: Mixing) -> Stage:
        return Chain(tuple(self.pieces())).mixed(mixing) if self.num_shards > 1 else self

    def at_epoch(self, epoch: int) -> Stage:
        return replace(self, shards=permuted(self.shards, epoch))


def _fill(batch: list[dict[str, Any]], rows: Iterator[dict[str, Any]], most: int) -> Exception | None:
    """Add the rows that come in good time. Returns the error that followed them, if any."""
    deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
    try:
        for start in range(0, most, _ROWS_BETWEEN_CLOCKS):
            batch.extend(islice(rows, min(most - start, _ROWS_BETWEEN_CLOCKS)))
            if len(batch) == start or time.monotonic() > deadline:
                break
    except Exception as error:
        return error
    return None


def _own_rows(rows: Iterator[Any]) -> Iterator[dict[str, Any]]:
    """Copies of `rows`, which are read ahead: from any row on, a generator may fill one dict, list or array again."""
    row: Any = {}
    unshared = getrefcount(row)
    for row in rows:
        if type(row) is not dict or getrefcount(row) != unshared:
            if type(row) is not dict and not isinstance(row, Mapping):
                raise ArgumentTypeError(f"The generator must yield dicts, but yielded a {type(row).__name__}.")
            row = dict(row)
        if len(row) < _WIDE or not all_scalars(row.values()):
            for name, value in row.items():
                if type(value) not in SCALARS:
                    row[name] = snapshot(value)
        yield row
