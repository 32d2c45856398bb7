"""The ways to make an `IterableDataset`: from a generator, from files, or from data in memory."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from arrowset.api.dataset import Dataset
from arrowset.api.iterable.base import StreamBase
from arrowset.errors import ArgumentError, ArgumentTypeError
from arrowset.feed.stream.stage import Stage
from arrowset.feed.stream.stages.apply import Apply
from arrowset.feed.stream.stages.generated import Generated
from arrowset.feed.stream.stages.sources import LazyFrame, of_files, of_view
from arrowset.feed.stream.steps.columns import Declare
from arrowset.io.info import DatasetInfo
from arrowset.io.locations import PathLike
from arrowset.io.readers.source import FileSource
from arrowset.io.splits import NamedSplit, Split
from arrowset.ops.generate import shards_of
from arrowset.schema.features import Features
from arrowset.schema.fields import schema_of

if TYPE_CHECKING:
    from arrowset.io.resolve.plan import Paths

SplitName = NamedSplit | str | None


class StreamConstructors(StreamBase):
    """Those with a namesake in `Dataset` take its arguments. `keep_in_memory` means nothing to a stream."""

    @classmethod
    def _of_source(cls, source: FileSource, info: DatasetInfo | None, split: SplitName) -> Self:
        return cls(of_files(source), info, split)

    @classmethod
    def _of_dataset(cls, dataset: Dataset, num_shards: int | None) -> Self:
        format = dataset._format
        if format.type == "custom" or (format.columns is not None and format.output_all_columns):
            raise ArgumentError("A stream has one format for all columns, and no transform. Call with_format first.")
        view = dataset._view.project(format.shown(dataset._view.names))
        stage = of_view(view, 1 if num_shards is None else num_shards)
        return cls._of(stage, dataset._info_to_share(), dataset._split, replace(format, columns=None))

    @classmethod
    def from_generator(
        cls,
        generator: Callable[..., Iterable[Mapping[str, Any]]],
        features: Features | None = None,
        gen_kwargs: Mapping[str, Any] | None = None,
        split: SplitName = Split.TRAIN,
    ) -> Self:
        """Stream the dicts that a function yields. Each list in `gen_kwargs` is a list of shards.

        Without `features`, values of any class come out as they were yielded.
        """
        if not callable(generator):
            raise ArgumentTypeError(f"`generator` must be a function that yields rows, not {generator!r}.")
        stage: Stage = Generated((), generator, shards_of(gen_kwargs or {}))
        return cls(stage if features is None else Apply((stage,), Declare(schema_of(features), True)), None, split)

    @classmethod
    def from_file(cls, filename: PathLike) -> Self:
        """Stream an Arrow file."""
        return cls._of_dataset(Dataset.from_file(filename), 1)

    @classmethod
    def from_dict(
        cls,
        mapping: Mapping[str, Any],
        features: Features | None = None,
        info: DatasetInfo | None = None,
        split: SplitName = None,
        num_shards: int | None = 1,
    ) -> Self:
        """Stream a list or array for each column."""
        return cls._of_dataset(Dataset.from_dict(mapping, features, info, split), num_shards)

    @classmethod
    def from_list(
        cls,
        mapping: Sequence[Mapping[str, Any]],
        features: Features | None = None,
        info: DatasetInfo | None = None,
        split: SplitName = None,
        num_shards: int | None = 1,
    ) -> Self:
        """Stream a dict for each row."""
        return cls._of_dataset(Dataset.from_list(mapping, features, info, split), num_shards)

    @classmethod
    def from_pandas(
        cls,
        df: Any,
        features: Features | None = None,
        info: DatasetInfo | None = None,
        split: SplitName = None,
        preserve_index: bool | None = None,
        num_shards: int | None = 1,
    ) -> Self:
        """Stream a pandas frame."""
        return cls._of_dataset(Dataset.from_pandas(df, features, info, split, preserve_index), num_shards)

    @classmethod
    def from_polars(
        cls, df: Any, features: Features | None = None, info: DatasetInfo | None = None, split: SplitName = None
    ) -> Self:
        """Stream a polars frame. A lazy one is computed as it is read."""
        if not hasattr(df, "collect_batches"):
            return cls._of_dataset(Dataset.from_polars(df, features, info, split), 1)
        empty = Dataset.from_polars(df.clear().collect(), features, info, split)
        stage = Apply((LazyFrame((), df),), Declare(empty._view.schema, True))
        return cls(stage, empty._info_to_share(), split)

    @staticmethod
    def from_csv(
        path_or_paths: "Paths",
        split: SplitName = None,
        features: Features | None = None,
        keep_in_memory: bool = False,
        **kwargs: Any,
    ) -> Any:
        """Stream CSV files. `kwargs` are the options of the format, such as `sep`."""
        return Dataset.from_csv(path_or_paths, split, features, streaming=True, **kwargs)

    @staticmethod
    def from_json(
        path_or_paths: "Paths",
        split: SplitName = None,
        features: Features | None = None,
        keep_in_memory: bool = False,
        field: str | None = None,
        **kwargs: Any,
    ) -> Any:
        """Stream JSON or JSON Lines files. `field` names the key that holds the rows."""
        return Dataset.from_json(path_or_paths, split, features, field=field, streaming=True, **kwargs)

    @staticmethod
    def from_parquet(
        path_or_paths: "Paths",
        split: SplitName = None,
        features: Features | None = None,
        keep_in_memory: bool = False,
        columns: list[str] | None = None,
        filters: Any = None,
        fragment_scan_options: Any = None,
        on_bad_files: str = "error",
        **kwargs: Any,
    ) -> Any:
        """Stream Parquet files, or only the given `columns` and the rows that pass `filters`."""
        kwargs |= {"columns": columns, "filters": filters, "on_bad_files": on_bad_files}
        return Dataset.from_parquet(path_or_paths, split, features, streaming=True, **kwargs)

    @staticmethod
    def from_text(
        path_or_paths: "Paths",
        split: SplitName = None,
        features: Features | None = None,
        keep_in_memory: bool = False,
        keep_linebreaks: bool = False,
        sample_by: str = "line",
        **kwargs: Any,
    ) -> Any:
        """Stream text files, with a row for each line, "paragraph" or "document"."""
        kwargs |= {"keep_linebreaks": keep_linebreaks, "sample_by": sample_by}
        return Dataset.from_text(path_or_paths, split, features, streaming=True, **kwargs)
