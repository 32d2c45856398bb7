"""`Dataset`, put together from its topics."""

from __future__ import annotations  # So that the signatures do not import numpy.random.

from typing import TYPE_CHECKING, Self

import numpy as np

from arrowset.api.cluster import ClusterMethods
from arrowset.api.columns import ColumnMethods
from arrowset.api.constructors import Constructors
from arrowset.api.exports import ExportMethods
from arrowset.api.from_files import FromFiles
from arrowset.api.reading import ReadingMethods
from arrowset.api.rows import RowMethods
from arrowset.api.storage import StorageMethods
from arrowset.api.tokens import TokenMethods
from arrowset.api.training import TrainingMethods
from arrowset.api.transforms import TransformMethods
from arrowset.io.locations import PathLike

if TYPE_CHECKING:
    from arrowset.api.dataset_dict import DatasetDict
    from arrowset.api.iterable import IterableDataset


class Dataset(
    Constructors,
    FromFiles,
    ReadingMethods,
    RowMethods,
    ColumnMethods,
    TransformMethods,
    TokenMethods,
    TrainingMethods,
    StorageMethods,
    ExportMethods,
    ClusterMethods,
):
    """Rows with named, typed columns, in memory or mapped from disk. A transform returns a new dataset."""

    def train_test_split(
        self,
        test_size: float | None = None,
        train_size: float | None = None,
        shuffle: bool = True,
        stratify_by_column: str | None = None,
        seed: int | None = None,
        generator: np.random.Generator | None = None,
        keep_in_memory: bool = False,
        load_from_cache_file: bool | None = None,
        train_indices_cache_file_name: PathLike | None = None,
        test_indices_cache_file_name: PathLike | None = None,
        writer_batch_size: int | None = 1000,
        train_new_fingerprint: str | None = None,
        test_new_fingerprint: str | None = None,
    ) -> DatasetDict:
        """Split the rows into "train" and "test". A size is a fraction or a number of rows; the test's default is 0.25.

        `stratify_by_column` names a `ClassLabel` column whose proportions both parts keep.
        """
        from arrowset.api.dataset_dict import DatasetDict

        train, test = self._train_and_test(test_size, train_size, shuffle, stratify_by_column, seed, generator)
        return DatasetDict(train=train, test=test)

    def to_iterable_dataset(self, num_shards: int | None = 1) -> IterableDataset:
        """The rows as a stream of `num_shards` shards, which workers and nodes can share. Nothing is copied."""
        from arrowset.api.iterable import IterableDataset

        return IterableDataset._of_dataset(self, num_shards)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        """A dataset holds no open file, so there is nothing to close."""

    def __repr__(self) -> str:
        return f"Dataset({{\n    features: {self.column_names},\n    num_rows: {self.num_rows}\n}})"

    def _repr_html_(self) -> str:
        from arrowset.api.notebook import html_of

        return html_of(self._view)
