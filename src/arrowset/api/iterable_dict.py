"""`IterableDatasetDict`: a stream for each split."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from arrowset.api.dataset_dict import DatasetDict
from arrowset.api.iterable import IterableDataset
from arrowset.api.splits import Splits, without

if TYPE_CHECKING:
    from huggingface_hub import CommitInfo


class IterableDatasetDict(Splits):
    """A dict from the name of a split to its `IterableDataset`, whose methods it applies to every split."""

    _member = IterableDataset

    def with_format(self, type: str | None = None) -> Self:
        """Give every split this format."""
        return self._each("with_format", locals())

    def map(
        self,
        function: Callable[..., Any] | Mapping[str, Any] | None = None,
        with_indices: bool = False,
        with_split: bool = False,
        input_columns: str | Sequence[str] | None = None,
        batched: bool = False,
        batch_size: int | None = 1000,
        drop_last_batch: bool = False,
        remove_columns: str | Sequence[str] | None = None,
        fn_kwargs: Mapping[str, Any] | None = None,
    ) -> Self:
        """Map every split. With `with_split`, the function also gets the split's name."""
        arguments = without(locals(), "with_split")
        return self._each("map", arguments, function=self._with_split(function) if with_split else None)

    def filter(
        self,
        function: Callable[..., Any] | Any | None = None,
        with_indices: bool = False,
        input_columns: str | Sequence[str] | None = None,
        batched: bool = False,
        batch_size: int | None = 1000,
        fn_kwargs: Mapping[str, Any] | None = None,
    ) -> Self:
        """Filter every split."""
        return self._each("filter", locals())

    def shuffle(
        self,
        seed: int | None = None,
        generator: np.random.Generator | None = None,
        buffer_size: int = 1000,
        max_buffer_input_shards: int = 10,
    ) -> Self:
        """Shuffle every split."""
        return self._each("shuffle", locals())

    def push_to_hub(
        self,
        repo_id: str,
        config_name: str = "default",
        set_default: bool | None = None,
        data_dir: str | None = None,
        commit_message: str | None = None,
        commit_description: str | None = None,
        private: bool | None = None,
        token: str | None = None,
        revision: str | None = None,
        create_pr: bool | None = False,
        max_shard_size: int | str | None = None,
        num_shards: Mapping[str, int] | None = None,
        embed_external_files: bool = True,
        num_proc: int | None = None,
    ) -> "CommitInfo":
        """Publish the splits as one config of a Hub repository, as `DatasetDict.push_to_hub` does."""
        arguments = without(locals(), "self")
        with ExitStack() as stack:
            splits = {name: stack.enter_context(split._collected()) for name, split in self._splits().items()}
            return DatasetDict(splits).push_to_hub(**arguments)
