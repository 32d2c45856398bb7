"""The methods of `Dataset` that choose and order rows. None of them copies a row."""

from __future__ import annotations  # So that the signatures do not import numpy.random.

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from arrowset.api.base import DatasetBase
from arrowset.arguments import as_names
from arrowset.errors import ArgumentError
from arrowset.io.locations import PathLike
from arrowset.ops import split
from arrowset.ops.concat import appended
from arrowset.ops.distinct import first_rows
from arrowset.ops.select import checked_rows, shard_rows
from arrowset.ops.shuffle import generator_for, permutation
from arrowset.ops.sort import sorted_rows
from arrowset.run.runner import RunOptions
from arrowset.table.permutation import Permutation
from arrowset.table.selection import Cycle, Rows, Selection


class RowMethods(DatasetBase):
    """The arguments about index files and fingerprints are accepted and not needed: an order is kept in memory."""

    def _at(self, rows: Selection | Rows) -> Self:
        return self._derive(self._view.select(rows))

    def select(
        self,
        indices: Iterable[int],
        keep_in_memory: bool = False,
        indices_cache_file_name: PathLike | None = None,
        writer_batch_size: int | None = 1000,
        new_fingerprint: str | None = None,
    ) -> Self:
        """The rows with these numbers, in this order, or those where a boolean mask is true."""
        return self._at(checked_rows(indices, len(self), from_end=False) if len(self) else range(0))

    def skip(self, n: int) -> Self:
        """All rows but the first `n`."""
        return self.select(range(n, len(self)))

    def take(self, n: int) -> Self:
        """The first `n` rows, or all if there are fewer."""
        return self.select(range(min(n, len(self))))

    def repeat(self, num_times: int) -> Self:
        """The rows `num_times` over, in constant memory."""
        if num_times is None:
            raise ArgumentError("A Dataset cannot repeat for ever. Use to_iterable_dataset().repeat(None).")
        return self._at(Cycle(len(self), len(self) * max(int(num_times), 0)))

    def shard(
        self,
        num_shards: int,
        index: int,
        contiguous: bool = True,
        keep_in_memory: bool = False,
        indices_cache_file_name: PathLike | None = None,
        writer_batch_size: int | None = 1000,
    ) -> Self:
        """One of `num_shards` near-equal parts: adjacent rows, or else every `num_shards`-th row."""
        return self._at(shard_rows(len(self), num_shards, index, contiguous))

    def shuffle(
        self,
        seed: int | None = None,
        generator: np.random.Generator | None = None,
        keep_in_memory: bool = False,
        load_from_cache_file: bool | None = None,
        indices_cache_file_name: PathLike | None = None,
        writer_batch_size: int | None = 1000,
        new_fingerprint: str | None = None,
        *,
        lazy: bool = False,
    ) -> Self:
        """The rows in random order: the one that `datasets` gives for the seed, at 8 bytes of memory a row.

        With `lazy=True` the order is another one, computed as rows are read, and needs no memory at any size.
        """
        generator = generator_for(seed, generator)
        if lazy:
            return self._at(Permutation(len(self), int(generator.integers(1 << 63))))
        return self._at(permutation(len(self), generator))

    def sort(
        self,
        column_names: str | Sequence[str],
        reverse: bool | Sequence[bool] = False,
        null_placement: str = "at_end",
        keep_in_memory: bool = False,
        load_from_cache_file: bool | None = None,
        indices_cache_file_name: PathLike | None = None,
        writer_batch_size: int | None = 1000,
        new_fingerprint: str | None = None,
    ) -> Self:
        """The rows in the order of one or more columns. Equal rows keep their order. The keys may exceed memory."""
        options = RunOptions(desc="Sort", keep_in_memory=keep_in_memory, load_from_cache_file=load_from_cache_file)
        return self._at(sorted_rows(self._view, as_names(column_names), reverse, null_placement, options))

    def drop_duplicates(self, columns: str | Sequence[str] | None = None) -> Self:
        """The first of each set of rows that are exactly equal in `columns`, by default in all of them."""
        keys = self._view.project(as_names(columns) or self._view.names)
        return self._at(first_rows(keys, RunOptions(desc="Find duplicates")))

    def add_item(self, item: Mapping[str, Any], new_fingerprint: str | None = None) -> Self:
        """Add one row at the end."""
        return self._derive(appended(self._view, item))

    def _train_and_test(
        self,
        test_size: float | None,
        train_size: float | None,
        shuffle: bool,
        stratify_by_column: str | None,
        seed: int | None,
        generator: np.random.Generator | None,
    ) -> tuple[Self, Self]:
        if not len(self):
            return self, self
        train, test = split.split_sizes(len(self), train_size, test_size)
        if not shuffle:
            if stratify_by_column is not None:
                raise ArgumentError("stratify_by_column needs shuffle=True.")
            return self._at(range(train)), self._at(range(train, train + test))
        generator = generator_for(seed if generator is None else None, generator)
        if stratify_by_column is not None:
            train_rows, test_rows = split.stratified(self._view, stratify_by_column, train, test, generator)
            return self._at(train_rows), self._at(test_rows)
        order = permutation(len(self), generator)
        return self._at(order[test : test + train]), self._at(order[:test])
