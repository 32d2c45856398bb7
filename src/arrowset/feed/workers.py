"""Making batches in worker processes.

Workers take the steps in turn. Each finds its rows from the step's number, and seeds its random generators from the
step's place in the epoch, so the batches are the same with any number of workers and after a resume.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from arrowset.cache.fingerprint import survey
from arrowset.cache.randomness import Draws
from arrowset.feed.batches import Batches, BatchMaker
from arrowset.feed.epoch import Epoch
from arrowset.feed.prefetch import in_background
from arrowset.run.pool import Workers, stop_idle_workers
from arrowset.table.selection import combine_tokens


@dataclass(frozen=True)
class _Step:
    """What a worker holds. `generators` are the random generators that the user's functions have captured."""

    maker: BatchMaker
    epoch: Epoch
    generators: Sequence[Any]

    def __call__(self, step: int) -> tuple[Any, int]:
        load = self.epoch.load(range(step, step + 1))
        if self.maker.runs_user_code:
            draws = Draws(self.generators)
            seeds = {name: combine_tokens(name, self.epoch.key) for name in draws.seeds()}
            draws.reseed(seeds, load.ends[0] * self.epoch.sampling.world_size + self.epoch.sampling.rank)
        (batch,) = self.maker.convert(*self.maker.gather(load))
        return batch, load.ends[0]


def batches_from_workers(maker: BatchMaker, epoch: Epoch, count: int, prefetch: int) -> Batches:
    """The batches of `epoch`. After the last, the workers wait for the next job; leaving before that ends them."""
    generators = survey((maker.format.kwargs, maker.collate_fn)).generators
    steps, ahead, finished = range(len(epoch)), count * max(prefetch, 1), False

    def receive(step: int) -> Any:
        _, made = workers.receive(step % count)
        if step + ahead in steps:
            workers.submit(step % count, step + ahead)
        return made

    try:
        with Workers(_Step(maker, epoch, generators), count) as workers:
            for step in steps[:ahead]:
                workers.submit(step % count, step)
            yield from in_background(map(receive, steps), prefetch, workers.close)
        finished = True
    finally:
        if not finished:
            stop_idle_workers()
