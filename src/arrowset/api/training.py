"""The methods of `Dataset` that feed a training loop."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from arrowset.api.base import DatasetBase

if TYPE_CHECKING:
    from arrowset.feed.loader import Loader


class TrainingMethods(DatasetBase):
    """`loader` and `to_tf_dataset`."""

    def loader(
        self,
        batch_size: int,
        shuffle: bool = False,
        seed: int | None = None,
        rank: int | None = None,
        world_size: int | None = None,
        drop_last: bool = False,
        *,
        padding: bool | Mapping[str, Any] = False,
        padding_side: str = "right",
        pad_to_multiple_of: int | None = None,
        group_by_length: str | None = None,
        shuffle_block_size: int | None = None,
        collate_fn: Callable[[list[Any]], Any] | None = None,
        num_workers: int = 0,
        prefetch: int = 2,
        pin_memory: bool = False,
    ) -> "Loader":
        """Batches in the dataset's format, one epoch for each iteration, in an order that can be resumed exactly.

        Args:
            batch_size: The rows in a batch of one rank.
            shuffle: Give each epoch a new random order, in constant memory.
            seed: Fixes that order. By default it is drawn from NumPy's global state, or is 0 with several ranks.
            rank: This process's share of each step. With `world_size`, it defaults to that of torch.distributed.
            world_size: The number of ranks. All take the same number of steps.
            drop_last: Leave out the rows that do not fill a batch on every rank.
            padding: Pad each column of lists of numbers to the longest in its batch: with -100 for "labels" and 0 for
                the others. A mapping such as `{"input_ids": 50256}` gives other values.
            padding_side: "right" or "left".
            pad_to_multiple_of: Round the padded length up to a multiple of this.
            group_by_length: A column of lists, strings or lengths. Rows of a similar length then share a batch.
            shuffle_block_size: Shuffle blocks of this many adjacent rows, and then the rows of every 64 blocks. This
                keeps reads local when the data is larger than the page cache.
            collate_fn: Makes the batch from a list of rows.
            num_workers: Processes that make the batches. Use them for slow decoding, transforms or `collate_fn`.
            prefetch: How many pieces of work are under way in the background, or in each worker.
            pin_memory: Return torch tensors in pinned memory.

        Example:
            >>> loader = Dataset.from_dict({"ids": [[1], [2, 3], [4]]}).loader(2, padding=True)
            >>> list(loader)
            [{'ids': [[1, 0], [2, 3]]}, {'ids': [[4]]}]
        """
        from arrowset.feed.batches import BatchMaker
        from arrowset.feed.epoch import Sampling
        from arrowset.feed.loader import Loader
        from arrowset.feed.padding import Padding

        sampling = Sampling.of(batch_size, shuffle, rank, world_size, drop_last, shuffle_block_size, group_by_length)
        shown = self._view.project(self._format.shown(self._view.names))
        pad = Padding.of(shown.schema, padding, padding_side, pad_to_multiple_of)
        maker = BatchMaker(shown, self._format, pad, collate_fn)
        return Loader(self._view, maker, sampling, seed, num_workers, prefetch, pin_memory)

    def to_tf_dataset(
        self,
        batch_size: int | None = None,
        columns: str | Sequence[str] | None = None,
        shuffle: bool = False,
        collate_fn: Callable[..., Any] | None = None,
        drop_remainder: bool = False,
        collate_fn_args: Mapping[str, Any] | None = None,
        label_cols: str | Sequence[str] | None = None,
        prefetch: bool = True,
        num_workers: int = 0,
        num_test_batches: int = 20,
    ) -> Any:
        """A `tf.data.Dataset` of int64, float32 and string tensors, with a known cardinality.

        Args:
            batch_size: The rows in a batch. None gives single rows.
            columns: The model's inputs: a dict of them, or one bare tensor. By default, a dict of all the columns.
            shuffle: Give each epoch a new random order, in constant memory. `tf.random.set_seed` fixes it.
            collate_fn: Makes a dict of arrays from a list of rows, which are in the NumPy format or transformed.
            drop_remainder: Leave out a last batch that is not full.
            collate_fn_args: Keyword arguments for `collate_fn`.
            label_cols: The labels. With them, each element is a pair of inputs and labels.
            prefetch: Prepare batches while the model runs.
            num_workers: Processes that make the batches.
            num_test_batches: How many rows are collated, one at a time, to find the tensors' shapes.
        """
        from arrowset.feed.epoch import Sampling
        from arrowset.feed.tensorflow import Outputs, numpy_batches, tf_dataset

        outputs = Outputs.of(columns, label_cols)
        collate = partial(collate_fn, **collate_fn_args or {}) if collate_fn else None
        maker = numpy_batches(self._view, self._format, outputs, collate)
        sampling = Sampling.of(1 if batch_size is None else batch_size, shuffle, 0, 1, drop_remainder)
        return tf_dataset(maker, outputs, sampling, batch_size is not None, prefetch, num_workers, num_test_batches)
