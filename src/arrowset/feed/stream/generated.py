"""The stage whose rows come from a user's generator."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from sys import getrefcount
from typing import Any

from arrowset.errors import ArgumentTypeError
from arrowset.feed.stream.chain import Chain, permuted
from arrowset.feed.stream.objects import Dicts
from arrowset.feed.stream.sources import Origin
from arrowset.feed.stream.stage import MOST_ROWS, Batches, Demand, Mixing, Stage
from arrowset.ops.snapshots import buffers_in, snapshot

_LONGEST_WAIT_SECONDS = 0.05
_ROWS_BETWEEN_CLOCKS = 32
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
    """Copies of `rows`, which are read ahead: a generator may fill one dict, list or array again and again.

    Of the values, only those are copied that share a buffer between the first two rows.
    """
    first: list[dict[str, Any]] = []  # Held, so that no address is given out twice.
    for row in islice(rows, 2):
        if not isinstance(row, Mapping):
            raise ArgumentTypeError(f"The generator must yield dicts, but yielded a {type(row).__name__}.")
        first.append(dict(row))
        yield snapshot(first[-1])
    seen = set(buffers_in(first[0])) if len(first) == 2 else set()
    if reused := [name for name in first[1] if not seen.isdisjoint(buffers_in(first[1][name]))] if seen else []:
        for row in rows:
            yield {**row, **{name: snapshot(row[name]) for name in reused if name in row}}
    row = {}
    unshared = getrefcount(row)
    for row in rows:
        yield row if getrefcount(row) == unshared and type(row) is dict else dict(row)
