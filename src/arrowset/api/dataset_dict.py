"""`DatasetDict`: a dataset for each split."""

from __future__ import annotations  # So that the signatures do not import numpy.random.

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from html import escape
from typing import Any, Literal, Self

import numpy as np

from arrowset.api.dataset import Dataset
from arrowset.api.from_files import DictFromFiles
from arrowset.api.reading import Columns
from arrowset.api.splits import Splits, without
from arrowset.api.storage import DictStorageMethods
from arrowset.api.table import Table
from arrowset.errors import ArgumentError
from arrowset.io.locations import PathLike
from arrowset.schema.features import Features

FileNames = Mapping[str, PathLike | None] | None


class DatasetDict(Splits, DictFromFiles, DictStorageMethods):
    """A dict from the name of a split to its `Dataset`. Each method is that of `Dataset`, applied to every split."""

    _member = Dataset

    @property
    def num_rows(self) -> dict[str, int]:
        """The number of rows of each split."""
        return {name: split.num_rows for name, split in self._splits().items()}

    @property
    def shape(self) -> dict[str, tuple[int, int]]:
        """The numbers of rows and columns of each split."""
        return {name: split.shape for name, split in self._splits().items()}

    @property
    def data(self) -> dict[str, Table]:
        """The Arrow table of each split."""
        return {name: split.data for name, split in self._splits().items()}

    @property
    def cache_files(self) -> dict[str, list[dict[str, str]]]:
        """The files of each split."""
        return {name: split.cache_files for name, split in self._splits().items()}

    def cleanup_cache_files(self) -> dict[str, int]:
        """Remove the unused cached results of each split, and count them."""
        return dict(self._each("cleanup_cache_files", locals()))

    def unique(self, column: str) -> dict[str, list[Any]]:
        """The distinct values of a column in each split."""
        return dict(self._each("unique", locals()))

    def flatten(self, max_depth: int = 16) -> Self:
        """Replace each struct by a column for each field."""
        return self._each("flatten", locals())

    def class_encode_column(self, column: str, include_nulls: bool = False) -> Self:
        """Turn a column into a `ClassLabel`. As in `datasets`, each split gets the classes that it has itself."""
        return self._each("class_encode_column", locals())

    def align_labels_with_mapping(self, label2id: Mapping[str, int], label_column: str) -> Self:
        """Renumber the classes of a column as `label2id` does."""
        return self._each("align_labels_with_mapping", locals())

    def drop_duplicates(self, columns: Columns = None) -> Self:
        """Keep the first of each set of equal rows, within each split."""
        return self._each("drop_duplicates", locals())

    def set_format(
        self, type: str | None = None, columns: Columns = None, output_all_columns: bool = False, **format_kwargs: Any
    ) -> None:
        """Set the format of every split."""
        self._each("set_format", locals())

    def with_format(
        self, type: str | None = None, columns: Columns = None, output_all_columns: bool = False, **format_kwargs: Any
    ) -> Self:
        """The same splits in another format."""
        return self._each("with_format", locals())

    def reset_format(self) -> None:
        """Read every split as plain Python again."""
        self._each("reset_format", locals())

    @contextmanager
    def formatted_as(
        self, type: str | None = None, columns: Columns = None, output_all_columns: bool = False, **format_kwargs: Any
    ) -> Iterator[None]:
        """Use a format for every split inside a `with` block."""
        with ExitStack() as stack:
            for split in self._splits().values():
                stack.enter_context(split.formatted_as(type, columns, output_all_columns, **format_kwargs))
            yield

    def set_transform(
        self, transform: Callable[[Any], Any] | None, columns: Columns = None, output_all_columns: bool = False
    ) -> None:
        """Read every split through a function."""
        self._each("set_transform", locals())

    def with_transform(
        self, transform: Callable[[Any], Any] | None, columns: Columns = None, output_all_columns: bool = False
    ) -> Self:
        """The same splits, read through a function."""
        return self._each("with_transform", locals())

    def map(
        self,
        function: Callable[..., Any] | Mapping[str, Any] | None = None,
        with_indices: bool = False,
        with_rank: bool = False,
        with_split: bool = False,
        input_columns: Columns = None,
        batched: bool = False,
        batch_size: int | None = 1000,
        drop_last_batch: bool = False,
        remove_columns: Columns = None,
        keep_in_memory: bool = False,
        load_from_cache_file: bool | None = None,
        cache_file_names: FileNames = None,
        writer_batch_size: int | None = 1000,
        features: Features | None = None,
        disable_nullable: bool = False,
        fn_kwargs: Mapping[str, Any] | None = None,
        num_proc: int | Literal["auto"] | None = None,
        desc: str | None = None,
        try_original_type: bool | None = True,
        on_mixed_types: Literal["use_json"] | None = None,
        *,
        executor: str | None = None,
        resources: Mapping[str, float] | None = None,
    ) -> Self:
        """Map every split. With `with_split`, the function also gets the name of the split."""
        shared = without(locals(), "with_split", "cache_file_names")
        functions = self._with_split(function) if with_split else None
        return self._each("map", shared, function=functions, cache_file_name=cache_file_names)

    def filter(
        self,
        function: Callable[..., Any] | Any | None = None,
        with_indices: bool = False,
        with_rank: bool = False,
        input_columns: Columns = None,
        batched: bool = False,
        batch_size: int | None = 1000,
        keep_in_memory: bool = False,
        load_from_cache_file: bool | None = None,
        cache_file_names: FileNames = None,
        writer_batch_size: int | None = 1000,
        fn_kwargs: Mapping[str, Any] | None = None,
        num_proc: int | Literal["auto"] | None = None,
        desc: str | None = None,
        *,
        executor: str | None = None,
        resources: Mapping[str, float] | None = None,
    ) -> Self:
        """Filter every split."""
        return self._each("filter", without(locals(), "cache_file_names"), cache_file_name=cache_file_names)

    def flatten_indices(
        self,
        keep_in_memory: bool = False,
        cache_file_names: FileNames = None,
        writer_batch_size: int | None = 1000,
        features: Features | None = None,
        disable_nullable: bool = False,
        num_proc: int | Literal["auto"] | None = None,
        new_fingerprint: str | None = None,
    ) -> Self:
        """Write the rows of every split out in their present order."""
        return self._each("flatten_indices", without(locals(), "cache_file_names"), cache_file_name=cache_file_names)

    def sort(
        self,
        column_names: str | Sequence[str],
        reverse: bool | Sequence[bool] = False,
        null_placement: str = "at_end",
        keep_in_memory: bool = False,
        load_from_cache_file: bool | None = None,
        indices_cache_file_names: FileNames = None,
        writer_batch_size: int | None = 1000,
    ) -> Self:
        """Sort every split."""
        return self._each("sort", without(locals(), "indices_cache_file_names"))

    def shuffle(
        self,
        seeds: int | Mapping[str, int | None] | None = None,
        seed: int | None = None,
        generators: Mapping[str, np.random.Generator] | None = None,
        keep_in_memory: bool = False,
        load_from_cache_file: bool | None = None,
        indices_cache_file_names: FileNames = None,
        writer_batch_size: int | None = 1000,
        *,
        lazy: bool = False,
    ) -> Self:
        """Shuffle every split, with one seed for all or one for each."""
        if seed is not None and seeds is not None:
            raise ArgumentError("Pass `seed` or `seeds`, not both.")
        each = seeds if isinstance(seeds, Mapping) else dict.fromkeys(self, seed if seeds is None else seeds)
        return self._each("shuffle", {"lazy": lazy}, seed=each, generator=generators)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        """A dataset holds no open file, so there is nothing to close."""

    def _repr_html_(self) -> str:
        return "".join(f"<h4>{escape(str(name))}</h4>{split._repr_html_()}" for name, split in self._splits().items())
