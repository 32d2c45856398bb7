"""Making one dataset of several, and several of one."""

from collections.abc import Sequence
from typing import Any

from arrowset.api.dataset import Dataset
from arrowset.api.splits import Splits
from arrowset.errors import ArgumentError, listed
from arrowset.formats.spec import PLAIN
from arrowset.io.info import DatasetInfo
from arrowset.io.splits import NamedSplit
from arrowset.ops.columns import beside
from arrowset.ops.concat import concatenated
from arrowset.ops.interleave import check_mixture, interleaved_rows
from arrowset.table.view import View


def concatenate_datasets(
    dsets: Sequence[Any], info: DatasetInfo | None = None, split: NamedSplit | None = None, axis: int = 0
) -> Any:
    """Put datasets end to end, or with `axis=1` side by side. No data is copied."""
    if axis not in (0, 1):
        raise ArgumentError(f"axis must be 0, for rows, or 1, for columns, not {axis!r}.")
    dsets = _alike(dsets)
    return _combined((beside if axis else concatenated)([each._view for each in dsets]), dsets, info, split)


def interleave_datasets(
    datasets: Sequence[Any],
    probabilities: Sequence[float] | None = None,
    seed: int | None = None,
    info: DatasetInfo | None = None,
    split: NamedSplit | None = None,
    stopping_strategy: str = "first_exhausted",
) -> Any:
    """Take rows from several datasets in turn, or at random with the given `probabilities`.

    "first_exhausted" stops when one runs out. "all_exhausted" goes on, repeating rows, until each has run out once.
    "all_exhausted_without_replacement" takes every row exactly once.
    """
    datasets = _alike(datasets)
    check_mixture(len(datasets), probabilities, stopping_strategy)
    rows = interleaved_rows([len(each) for each in datasets], probabilities, seed, stopping_strategy)
    return _combined(concatenated([each._view for each in datasets]).select(rows), datasets, info, split)


def split_dataset_by_node(dataset: Any, rank: int, world_size: int, strategy: str = "auto") -> Any:
    """The part of a dataset for one of `world_size` nodes."""
    if strategy != "auto":
        raise ArgumentError(f"A Dataset is split into adjacent rows, so strategy must be 'auto', not {strategy!r}.")
    return dataset.shard(world_size, rank)


def _alike(datasets: Sequence[Any]) -> list[Any]:
    datasets = list(datasets)
    if not datasets:
        raise ArgumentError("There are no datasets to combine: the list is empty.")
    for position, dataset in enumerate(datasets):
        if isinstance(dataset, Splits):
            raise ArgumentError(
                f"Item {position} has the splits {listed(dataset)}. Choose one, as in dataset['train']."
            )
        if not isinstance(dataset, Dataset):
            raise ArgumentError(f"Item {position} is a {type(dataset).__name__}, but all must be of type Dataset.")
    return datasets


def _combined(view: View, parts: Sequence[Dataset], info: DatasetInfo | None, split: NamedSplit | None) -> Dataset:
    """`view` with the format of its `parts` if they all have the same one, and with their descriptions merged."""
    format = parts[0]._format if all(part._format == parts[0]._format for part in parts) else PLAIN
    infos = {id(part._info): part._info for part in parts}.values()
    return Dataset._of(view, info.copy() if info else DatasetInfo.from_merge(infos), split, format)
