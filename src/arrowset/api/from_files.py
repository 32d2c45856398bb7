"""`from_csv` and its kin, for `Dataset` and `DatasetDict`. Each is `load_dataset` with other arguments."""

from collections.abc import Mapping
from typing import Any

from arrowset.io.locations import PathLike
from arrowset.io.resolve.plan import Paths
from arrowset.io.splits import NamedSplit
from arrowset.schema.features import Features


class FromFiles:
    """Loading the files of one split."""

    @staticmethod
    def from_csv(
        path_or_paths: Paths,
        split: NamedSplit | str | None = None,
        features: Features | None = None,
        cache_dir: PathLike | None = None,
        keep_in_memory: bool = False,
        num_proc: int | None = None,
        **kwargs: Any,
    ) -> Any:
        """Load CSV files. `kwargs` are the options of the format, such as `sep`."""
        return _load("csv", path_or_paths, split, features, cache_dir, keep_in_memory, num_proc=num_proc, **kwargs)

    @staticmethod
    def from_json(
        path_or_paths: Paths,
        split: NamedSplit | str | None = None,
        features: Features | None = None,
        cache_dir: PathLike | None = None,
        keep_in_memory: bool = False,
        field: str | None = None,
        num_proc: int | None = None,
        **kwargs: Any,
    ) -> Any:
        """Load JSON or JSON Lines files. `field` names the key that holds the rows."""
        options = {"field": field, "num_proc": num_proc, **kwargs}
        return _load("json", path_or_paths, split, features, cache_dir, keep_in_memory, **options)

    @staticmethod
    def from_text(
        path_or_paths: Paths,
        split: NamedSplit | str | None = None,
        features: Features | None = None,
        cache_dir: PathLike | None = None,
        keep_in_memory: bool = False,
        num_proc: int | None = None,
        keep_linebreaks: bool = False,
        sample_by: str = "line",
        **kwargs: Any,
    ) -> Any:
        """Load text files, with a row for each line, "paragraph" or "document"."""
        options = {"keep_linebreaks": keep_linebreaks, "sample_by": sample_by, "num_proc": num_proc, **kwargs}
        return _load("text", path_or_paths, split, features, cache_dir, keep_in_memory, **options)

    @staticmethod
    def from_parquet(
        path_or_paths: Paths,
        split: NamedSplit | str | None = None,
        features: Features | None = None,
        cache_dir: PathLike | None = None,
        keep_in_memory: bool = False,
        columns: list[str] | None = None,
        num_proc: int | None = None,
        filters: Any = None,
        fragment_scan_options: Any = None,
        on_bad_files: str = "error",
        **kwargs: Any,
    ) -> Any:
        """Load Parquet files, or only the given `columns` and the rows that pass `filters`."""
        options = {"columns": columns, "filters": filters, "on_bad_files": on_bad_files, "num_proc": num_proc}
        options |= {"fragment_scan_options": fragment_scan_options, **kwargs}
        return _load("parquet", path_or_paths, split, features, cache_dir, keep_in_memory, **options)


class DictFromFiles:
    """Loading the files of several splits."""

    @staticmethod
    def from_csv(
        path_or_paths: Mapping[str, Paths],
        features: Features | None = None,
        cache_dir: PathLike | None = None,
        keep_in_memory: bool = False,
        **kwargs: Any,
    ) -> Any:
        """Load the CSV files of each split. `kwargs` are the options of the format, such as `sep`."""
        return _load("csv", path_or_paths, None, features, cache_dir, keep_in_memory, **kwargs)

    @staticmethod
    def from_json(
        path_or_paths: Mapping[str, Paths],
        features: Features | None = None,
        cache_dir: PathLike | None = None,
        keep_in_memory: bool = False,
        **kwargs: Any,
    ) -> Any:
        """Load the JSON or JSON Lines files of each split."""
        return _load("json", path_or_paths, None, features, cache_dir, keep_in_memory, **kwargs)

    @staticmethod
    def from_text(
        path_or_paths: Mapping[str, Paths],
        features: Features | None = None,
        cache_dir: PathLike | None = None,
        keep_in_memory: bool = False,
        **kwargs: Any,
    ) -> Any:
        """Load the text files of each split."""
        return _load("text", path_or_paths, None, features, cache_dir, keep_in_memory, **kwargs)

    @staticmethod
    def from_parquet(
        path_or_paths: Mapping[str, Paths],
        features: Features | None = None,
        cache_dir: PathLike | None = None,
        keep_in_memory: bool = False,
        columns: list[str] | None = None,
        **kwargs: Any,
    ) -> Any:
        """Load the Parquet files of each split, or only the given `columns`."""
        return _load("parquet", path_or_paths, None, features, cache_dir, keep_in_memory, columns=columns, **kwargs)


def _load(
    builder: str,
    paths: Paths | Mapping[str, Paths],
    split: NamedSplit | str | None,
    features: Features | None,
    cache_dir: PathLike | None,
    keep_in_memory: bool,
    **options: Any,
) -> Any:
    """`load_dataset`, except that `split` gives plain paths their split's name."""
    from arrowset.api.load import load_dataset

    if not isinstance(paths, Mapping):
        split = str(split or "train")
        paths = {split: paths}
    return load_dataset(
        builder, None, None, paths, split, cache_dir, features, keep_in_memory=keep_in_memory, **options
    )
