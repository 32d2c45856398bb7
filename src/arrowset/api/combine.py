"""Making one dataset of several, and several of one."""

from collections.abc import Sequence
from typing import Any

from arrowset.api.dataset import Dataset
from arrowset.api.description import Described
from arrowset.api.splits import Splits
from arrowset.errors import ArgumentError, listed
from arrowset.formats.spec import PLAIN
from arrowset.io.info import DatasetInfo
from arrowset.io.splits import NamedSplit
from arrowset.ops.columns import beside
from arrowset.ops.concat import concatenated
from arrowset.ops.interleave import check_mixture, interleaved_rows
from arrowset.ops.shuffle import generator_for


def concatenate_datasets(
    dsets: Sequence[Any], info: DatasetInfo | None = None, split: NamedSplit | None = None, axis: int = 0
) -> Any:
    """Put datasets end to end, or with `axis=1` side by side. No data is copied."""
    if axis not in (0, 1):
        raise ArgumentError(f"axis must be 0, for rows, or 1, for columns, not {axis!r}.")
    dsets = _alike(dsets)
    if not isinstance(dsets[0], Dataset):
        from arrowset.feed.stream.stages.align import lined_up, side_by_side
        from arrowset.feed.stream.stages.chain import Chain

        stages = [each._stage for each in dsets]
        return _combined(side_by_side(stages) if axis else Chain(lined_up(stages)), dsets, info, split)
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
    if not isinstance(datasets[0], Dataset):
        from arrowset.feed.stream.stages.align import lined_up
        from arrowset.feed.stream.stages.interleave import Interleave

        weights = None if probabilities is None else tuple(map(float, probabilities))
        is_drawn = seed is None and weights is not None
        own_seed = int(generator_for(None, None).integers(1 << 62)) if is_drawn else int(seed or 0)
        stage = Interleave(lined_up([each._stage for each in datasets]), own_seed, is_drawn, weights, stopping_strategy)
        return _combined(stage, datasets, info, split)
    rows = interleaved_rows([len(each) for each in datasets], probabilities, seed, stopping_strategy)
    return _combined(concatenated([each._view for each in datasets]).select(rows), datasets, info, split)


def split_dataset_by_node(dataset: Any, rank: int, world_size: int, strategy: str = "auto") -> Any:
    """The part of a dataset for one of `world_size` nodes.

    Of a stream, "shards" gives a node whole shards, and "examples" every `world_size`-th row. "auto" is "shards" if
    every node gets equally many of them.
    """
    if hasattr(dataset, "_stage"):
        from arrowset.feed.stream.stages.nodes import node_part

        return dataset._derive(node_part(dataset._stage, rank, world_size, strategy))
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
        if not isinstance(dataset, Described) or isinstance(dataset, Dataset) != isinstance(datasets[0], Dataset):
            raise ArgumentError(
                f"Item {position} is a {type(dataset)}, but all must be "
                "Datasets, or all IterableDatasets, of arrowset. Convert it with to_iterable_dataset or from_hf."
            )
    return datasets


def _combined(rows: Any, parts: Sequence[Any], info: DatasetInfo | None, split: NamedSplit | None) -> Any:
    """A view or a stream's stage, with the format of its `parts` if they share one, and their descriptions merged."""
    format = parts[0]._format if all(part._format == parts[0]._format for part in parts) else PLAIN
    infos = {id(part._info): part._info for part in parts}.values()
    info = info.copy() if info else DatasetInfo.from_merge(infos)
    return parts[0]._of(rows, info, split, format)
