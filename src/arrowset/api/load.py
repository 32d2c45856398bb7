"""`load_dataset`, `load_from_disk` and the functions that look at a dataset without loading it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, TypeAlias

from arrowset.api.dataset import Dataset
from arrowset.api.dataset_dict import DatasetDict
from arrowset.io.download import DownloadConfig, DownloadMode, VerificationMode
from arrowset.io.loader import Loader, select_rows
from arrowset.io.locations import PathLike
from arrowset.io.resolve.plan import DataFiles, find_origin, make_plan
from arrowset.io.saved.read import open_saved
from arrowset.io.splits import NamedSplit, ReadInstruction, SplitLike
from arrowset.run.runner import RunOptions
from arrowset.schema.features import Features

Splits: TypeAlias = SplitLike | Sequence[SplitLike] | Mapping[str, SplitLike] | None


def load_dataset(
    path: PathLike,
    name: str | None = None,
    data_dir: PathLike | None = None,
    data_files: DataFiles | None = None,
    split: Splits = None,
    cache_dir: PathLike | None = None,
    features: Features | None = None,
    download_config: DownloadConfig | None = None,
    download_mode: DownloadMode | str | None = None,
    verification_mode: VerificationMode | str | None = None,
    keep_in_memory: bool | None = None,
    save_infos: bool = False,
    revision: str | None = None,
    token: bool | str | None = None,
    streaming: bool = False,
    num_proc: int | Literal["auto"] | None = None,
    storage_options: dict[str, Any] | None = None,
    *,
    executor: str | None = None,
    trust_remote_code: bool | None = None,
    **config_kwargs: Any,
) -> Any:
    """Load data files, a folder or a dataset on the Hub.

    `path` is a builder ("csv", "json", "text", "parquet", "arrow", "webdataset", "imagefolder", "audiofolder") for
    the `data_files` or `data_dir`, or else a file, a folder, a URL or a Hub id, of which `name` picks a config.
    `config_kwargs` are `columns`, `filters` and the options of the file format, such as `sep`.

    Returns a `DatasetDict`, or a `Dataset` if `split` is a name or an expression such as "train[:5%]+test", or a list
    of them for a list. With `streaming=True` they are the iterable classes, and files are read as rows are needed.
    """
    mode = DownloadMode(download_mode or DownloadMode.REUSE_DATASET_IF_EXISTS)
    check_sizes = save_infos or VerificationMode(verification_mode or "basic_checks") != VerificationMode.NO_CHECKS
    download = _download_config(download_config, mode, token, storage_options)
    plan = make_plan(find_origin(path, revision, download, cache_dir), name, data_dir, data_files, download)
    loader = Loader(plan, features, config_kwargs, download)
    requests = {key: ReadInstruction.from_spec(each).bind(plan.files) for key, each in _requests(split, plan.files)}
    if streaming:
        from arrowset.api.iterable import IterableDataset
        from arrowset.api.iterable_dict import IterableDatasetDict

        streams = {key: IterableDataset._of_source(*loader.stream(each), _name(each)) for key, each in requests.items()}
        return _shaped(streams, split, IterableDatasetDict)
    run = RunOptions(
        desc="Loading",
        num_proc=num_proc,
        executor=executor,
        cache_dir=cache_dir,
        keep_in_memory=bool(keep_in_memory),
        load_from_cache_file=mode == DownloadMode.REUSE_DATASET_IF_EXISTS,
    )
    views, info = loader.views([name for each in requests.values() for name in each.split_names], run, check_sizes)
    datasets = {key: Dataset._of(select_rows(views, each), info.copy(), _name(each)) for key, each in requests.items()}
    return _shaped(datasets, split, DatasetDict)


def _download_config(
    given: DownloadConfig | None, mode: DownloadMode | str | None, token: bool | str | None, options: Any
) -> DownloadConfig:
    config = given or DownloadConfig()
    return replace(
        config,
        force_download=config.force_download or mode == DownloadMode.FORCE_REDOWNLOAD,
        token=config.token if token is None else token,
        storage_options={**config.storage_options, **(options or {})},
    )


def _requests(split: Splits, available: Mapping[str, object]) -> list[tuple[Any, SplitLike]]:
    if split is None:
        return [(name, name) for name in available]
    if isinstance(split, Mapping):
        return list(split.items())
    return list(enumerate(split)) if isinstance(split, list | tuple) else [(0, str(split))]


def _name(instruction: ReadInstruction) -> NamedSplit:
    return NamedSplit(str(instruction))


def _shaped(results: dict[Any, Any], split: Splits, as_dict: Callable[[dict[Any, Any]], Any]) -> Any:
    """The results in the shape that `split` had."""
    if split is None or isinstance(split, Mapping):
        return as_dict(results)
    return list(results.values()) if isinstance(split, list | tuple) else results[0]


def load_from_disk(
    dataset_path: PathLike,
    keep_in_memory: bool | None = None,
    storage_options: dict[str, Any] | None = None,
    *,
    verify: bool = False,
) -> Any:
    """Open the `Dataset` or `DatasetDict` that `save_to_disk` wrote, of arrowset or of `datasets`.

    Sizes and row counts are always checked. `verify=True` also reads every byte and compares the checksums.
    """
    opened = open_saved(dataset_path, storage_options, verify)
    if isinstance(opened, dict):
        return DatasetDict({split: Dataset._of_saved(saved, keep_in_memory) for split, saved in opened.items()})
    return Dataset._of_saved(opened, keep_in_memory)


def get_dataset_config_names(
    path: PathLike,
    revision: str | None = None,
    download_config: DownloadConfig | None = None,
    download_mode: DownloadMode | str | None = None,
    data_files: DataFiles | None = None,
    *,
    token: bool | str | None = None,
    storage_options: dict[str, Any] | None = None,
) -> list[str]:
    """The configs of a dataset. Only its card is read."""
    download = _download_config(download_config, download_mode, token, storage_options)
    origin = find_origin(path, revision, download, None)
    if data_files is not None:
        return [str(make_plan(origin, None, None, data_files, download).info.config_name)]
    return origin.card.config_names()


def get_dataset_split_names(
    path: PathLike,
    config_name: str | None = None,
    data_files: DataFiles | None = None,
    download_config: DownloadConfig | None = None,
    download_mode: DownloadMode | str | None = None,
    revision: str | None = None,
    token: bool | str | None = None,
    *,
    data_dir: PathLike | None = None,
    storage_options: dict[str, Any] | None = None,
) -> list[str]:
    """The splits of one config of a dataset. No data file is read."""
    download = _download_config(download_config, download_mode, token, storage_options)
    return list(
        make_plan(find_origin(path, revision, download, None), config_name, data_dir, data_files, download).files
    )
