"""The loader: a dataset's batches for one rank, in an order that can be resumed at any step.

All that changes as it runs is the epoch, and the position in the epoch that the caller has reached. The rest follows
from the seed, so a state is a few numbers, and is the same on every rank.
"""

from collections.abc import Generator, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from arrowset.arguments import whole_number
from arrowset.feed import checkpoint
from arrowset.feed.batches import Batches, BatchMaker
from arrowset.feed.epoch import Epoch, Sampling
from arrowset.feed.lengths import length_reader
from arrowset.feed.pinning import pinner
from arrowset.table.view import View


class Loader:
    """Yields the batches of one epoch each time it is iterated. `Dataset.loader` builds it."""

    def __init__(
        self,
        view: View,
        maker: BatchMaker,
        sampling: Sampling,
        seed: int | None,
        num_workers: int,
        prefetch: int,
        pin_memory: bool,
    ) -> None:
        self._view = view
        self._maker = maker
        self._sampling = sampling
        self._num_workers = whole_number("num_workers", num_workers, 0)
        self._prefetch = whole_number("prefetch", prefetch, 0)
        self._pin = pinner() if pin_memory else None
        if sampling.group_by_length is not None:
            length_reader(view, sampling.group_by_length)  # Raises now, and not at the first step.
        self._last_position = sampling.epoch_rows(view.num_rows)
        self._seed = self._default_seed() if seed is None else whole_number("seed", seed, 0)
        self._cursor = _Cursor(epoch=0)

    @property
    def epoch(self) -> int:
        """The epoch that is under way, or else the one that comes next."""
        return self._cursor.epoch

    def __len__(self) -> int:
        """The number of steps in a whole epoch, which is the same on every rank."""
        return len(Epoch(self._view, self._sampling, ()))

    def __iter__(self) -> Generator[Any, None, None]:
        """Continue from a state that was just loaded, or else start an epoch."""
        cursor = self._cursor
        if not cursor.loaded:
            is_finished = 0 < cursor.position == self._last_position
            cursor = self._cursor = _Cursor(cursor.epoch + is_finished)
        return self._batches(cursor)

    def set_epoch(self, epoch: int) -> None:
        """Choose the epoch of the next iteration. A state that was just loaded for that epoch stays in force."""
        if not (self._cursor.loaded and epoch == self.epoch):
            self._cursor = _Cursor(whole_number("epoch", epoch, 0))

    def state_dict(self) -> dict[str, Any]:
        """Where the caller is, as JSON values. Batches that are prefetched but not yet yielded do not count."""
        place = {"seed": self._seed, "epoch": self.epoch, "position": self._cursor.position}
        return {**self._settings, "content": self._content, **place}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next iteration continue from `state`, with its seed and epoch."""
        checkpoint.check_state(state, self._settings, self._content, self._last_position)
        self._seed = state["seed"]
        self._cursor = _Cursor(state["epoch"], state["position"], loaded=True)

    def __repr__(self) -> str:
        sampling = self._sampling
        return (
            f"Loader(steps={len(self)}, batch_size={sampling.batch_size}, shuffle={sampling.shuffle}, "
            f"rank={sampling.rank}, world_size={sampling.world_size}, epoch={self.epoch})"
        )

    @cached_property
    def _settings(self) -> dict[str, Any]:
        sampling = self._sampling
        return {
            "version": checkpoint.VERSION,
            "data": checkpoint.identify(self._view),
            "num_rows": self._view.num_rows,
            "global_batch_size": sampling.global_batch,
            "shuffle": sampling.shuffle,
            "shuffle_block_size": sampling.block_size,
            "group_by_length": sampling.group_by_length,
            "drop_last": sampling.drop_last,
        }

    @cached_property
    def _content(self) -> str | None:
        return checkpoint.content_of(self._view)

    def _default_seed(self) -> int:
        # Ranks must agree without talking to each other, and their global generators often differ on purpose.
        is_drawn = self._sampling.world_size == 1 and (self._sampling.shuffle or self._num_workers)
        return int(np.random.randint(1 << 31)) if is_drawn else 0

    def _batches(self, cursor: "_Cursor") -> Generator[Any, None, None]:
        cursor.loaded = False
        epoch, pin = Epoch(self._view, self._sampling, (self._seed, cursor.epoch), cursor.position), self._pin
        with closing(batches_of(self._maker, epoch, self._num_workers, self._prefetch)) as batches:
            for batch, end in batches:
                ready = pin(batch) if pin else batch
                cursor.position = end
                yield ready
        cursor.epoch, cursor.position = cursor.epoch + 1, 0


@dataclass(slots=True)
class _Cursor:
    """Each iteration moves a cursor of its own, so one that was left open cannot disturb a later one."""

    epoch: int
    position: int = 0
    loaded: bool = False


def batches_of(maker: BatchMaker, epoch: Epoch, num_workers: int, prefetch: int) -> Batches:
    """The batches of `epoch`, made by workers or in this process."""
    if not num_workers:
        return maker.batches(epoch, prefetch)
    from arrowset.feed.workers import batches_from_workers

    return batches_from_workers(maker, epoch, num_workers, prefetch)
