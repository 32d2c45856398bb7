"""What every part of `IterableDataset` shares: its stages, and reading them in a format, an epoch and a worker."""

import pickle
from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from multiprocessing.context import get_spawning_popen
from typing import Any, Self

from arrowset.api.description import Described
from arrowset.arguments import whole_number
from arrowset.errors import ArgumentError, ArgumentTypeError
from arrowset.feed.stream import state
from arrowset.feed.stream.identity import identify
from arrowset.feed.stream.reading import Reading
from arrowset.feed.stream.stage import START, Stage
from arrowset.feed.stream.stages.nodes import every_nth_shard
from arrowset.feed.stream.workers import ALONE, Loaded, Shared, as_outermost, current_worker, register_with_torch
from arrowset.formats.spec import PLAIN, Format
from arrowset.io.info import DatasetInfo
from arrowset.io.splits import NamedSplit
from arrowset.schema.features import Features
from arrowset.schema.fields import features_of


class StreamBase(Described):
    """A tree of stages. Only the epoch, and the record of how far it has been read, ever change."""

    _stage: Stage
    _format: Format
    _loaded: Loaded | None = None
    _latest: tuple[Reading, int, tuple[int, int]] | None = None  # The latest pass, its epoch and its worker.

    def __init__(
        self, ex_iterable: Stage, info: DatasetInfo | None = None, split: NamedSplit | str | None = None
    ) -> None:
        """Streams come from `load_dataset(streaming=True)`, `Dataset.to_iterable_dataset` and the `from_` methods."""
        if not isinstance(ex_iterable, Stage):
            kind = type(ex_iterable).__name__
            raise ArgumentTypeError(f"A stream cannot be made of a {kind}. Use IterableDataset.from_generator.")
        self._stage, self._format, self._epoch = ex_iterable, PLAIN, Shared()
        self._describe(info, split)

    @classmethod
    def _of(cls, stage: Stage, info: DatasetInfo | None, split: NamedSplit | str | None, format: Format) -> Self:
        stream = cls(stage, info, split)
        stream._format = format
        return stream

    def _derive(self, stage: Stage, format: Format | None = None) -> Self:
        return self._of(stage, self._info_to_share(), self._split, format or self._format)

    def _checked(self, stage: Stage) -> Self:
        """As `_derive`. Where the columns are known, a mistake in them raises now, and not at the first row."""
        _ = stage.schema
        return self._derive(stage)

    @property  # type: ignore[misc]
    def __class__(self) -> type[Self]:
        """`isinstance` asks for this, which is the last moment to tell torch, however late it was imported."""
        register_with_torch(type(self))
        return type(self)

    @property
    def features(self) -> Features | None:
        """The type of each column, or None if only running a function or generator would tell."""
        schema = self._stage.schema
        return None if schema is None else features_of(schema)

    @property
    def column_names(self) -> list[str] | None:
        """The names of the columns, if the features are known."""
        schema = self._stage.schema
        return None if schema is None else schema.names

    @property
    def num_columns(self) -> int | None:
        """The number of columns, if the features are known."""
        schema = self._stage.schema
        return None if schema is None else len(schema)

    @property
    def num_shards(self) -> int:
        """The number of parts, such as files, that workers and nodes can share."""
        return self._stage.num_shards

    n_shards = num_shards

    @property
    def epoch(self) -> int:
        """What `set_epoch` was last given, or 0."""
        return int(self._epoch.shared.value)

    def set_epoch(self, epoch: int) -> None:
        """Give the following passes the order of this epoch, also in persistent `DataLoader` workers."""
        self._epoch.shared.value = whole_number("epoch", epoch, 0)

    def with_format(self, type: str | None = None) -> Self:
        """Give rows, and the arguments of later functions, as "numpy", "torch", "arrow" or another format."""
        return self._derive(self._stage, Format.of(type))

    def __iter__(self) -> Iterator[Any]:
        return self._iterate()

    def _iterate(self, columns: tuple[str, ...] | None = None) -> Iterator[Any]:
        worker = current_worker()
        rows = self._pass(worker, replace(self._format, columns=columns) if columns else self._format)
        return rows if worker == ALONE else as_outermost(rows)

    def iter(self, batch_size: int, drop_last_batch: bool = False) -> Iterator[Any]:
        """The rows in batches of `batch_size`, each a dict of columns or a table."""
        size = whole_number("batch_size", batch_size, 1)
        return self._pass(ALONE, self._format, size, drop_last_batch)

    def _pass(
        self, worker: tuple[int, int], format: Format, batch_size: int | None = None, drop_last: bool = False
    ) -> Iterator[Any]:
        reading = self._begin(worker)
        items = reading.items(format, batch_size, drop_last)
        return self._loaded.serving(items, reading.has_rows) if self._loaded and self._loaded.state else items

    def _waiting_state(self) -> Mapping[str, Any] | None:
        """The state from which the next pass starts."""
        if self._loaded is None:
            return None
        return self._loaded.settle() if current_worker() == ALONE else self._loaded.state

    def _current(self) -> Stage:
        return self._stage.at_epoch(self.epoch) if self.epoch else self._stage

    def _begin(self, worker: tuple[int, int]) -> Reading:
        (number, count), stage, position = worker, self._current(), None
        loaded = self._waiting_state()
        if loaded and loaded["epoch"] == self.epoch and tuple(loaded["position"]) != START:
            position, saved_by = loaded["position"], tuple(loaded["worker"])
            if saved_by == ALONE:  # The rest of a pass by one process cannot be split, so it falls to the first worker.
                number, count = number and stage.num_shards, 1
            elif saved_by != worker:
                raise ArgumentError(f"This state is of worker {saved_by[0]} of {saved_by[1]}, so only it can resume.")
        has_rows = number < stage.num_shards
        reading = Reading(every_nth_shard(stage, number, count) if has_rows else None, position)
        self._latest = reading, self.epoch, worker if count > 1 else ALONE
        return reading

    @cached_property
    def _identity(self) -> str:
        return identify(self._stage)

    @cached_property
    def _seeds(self) -> list[str]:
        return state.drawn_seeds(self._stage)

    def state_dict(self) -> dict[str, Any]:
        """Where the latest pass has got to, as a small value that JSON holds."""
        reading, epoch, worker = self._latest or (Reading(None), self.epoch, ALONE)
        position = reading.position()
        if loaded := self._waiting_state():
            epoch, worker, position = (loaded[key] for key in ("epoch", "worker", "position"))
        if epoch != self.epoch:
            epoch, position = self.epoch, START
        return state.save(self._identity, self._seeds, epoch, worker, position)

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Set the state's epoch, and make the next pass give exactly the rows that were still to come."""
        state.check(state_dict, self._identity)
        self._stage, self._loaded = state.with_seeds(self._stage, state_dict), Loaded(deepcopy(state_dict))
        self._seeds = list(state_dict["seeds"])
        self.set_epoch(state_dict["epoch"])

    def __getstate__(self) -> dict[str, Any]:
        own = {name: value for name, value in vars(self).items() if name != "_latest"}
        if get_spawning_popen():  # So that lambdas reach spawned workers too.
            import cloudpickle

            own["_stage"] = cloudpickle.dumps(self._stage)
        return own

    def __setstate__(self, own: dict[str, Any]) -> None:
        vars(self).update(own)
        if isinstance(own["_stage"], bytes):
            self._stage = pickle.loads(own["_stage"])
