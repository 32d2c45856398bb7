"""From raw files to training batches: the API of Hugging Face `datasets`, many times faster."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from arrowset import aliases
from arrowset.api.column import Column
from arrowset.api.combine import concatenate_datasets, interleave_datasets
from arrowset.api.dataset import Dataset
from arrowset.api.dataset_dict import DatasetDict
from arrowset.api.load import get_dataset_config_names, get_dataset_split_names, load_dataset, load_from_disk
from arrowset.config import disable_caching, enable_caching, is_caching_enabled
from arrowset.io.download import DownloadConfig, DownloadMode, VerificationMode
from arrowset.io.info import DatasetInfo, Version
from arrowset.io.splits import NamedSplit, ReadInstruction, Split, SplitDict, SplitInfo
from arrowset.progress import (
    are_progress_bars_disabled,
    disable_progress_bars,
    enable_progress_bars,
    is_progress_bar_enabled,
)
from arrowset.schema.features import (
    Array2D,
    Array3D,
    Array4D,
    Array5D,
    Audio,
    ClassLabel,
    Features,
    Image,
    Json,
    LargeList,
    List,
    Sequence,
    Translation,
    TranslationVariableLanguages,
    Value,
)

if TYPE_CHECKING:
    from arrowset.api.iterable import IterableColumn, IterableDataset
    from arrowset.api.iterable_dict import IterableDatasetDict
    from arrowset.feed.loader import Loader
    from arrowset.tokenizer.tokenizer import Tokenizer

__version__ = "0.1.0"

disable_progress_bar = disable_progress_bars
enable_progress_bar = enable_progress_bars

__all__ = [
    "Array2D", "Array3D", "Array4D", "Array5D", "Audio", "ClassLabel", "Column", "Dataset", "DatasetDict",
    "DatasetInfo", "DownloadConfig", "DownloadMode", "Features", "Image", "IterableColumn", "IterableDataset",
    "IterableDatasetDict", "Json", "LargeList", "List", "Loader", "NamedSplit", "ReadInstruction", "Sequence", "Split",
    "SplitDict", "SplitInfo", "Tokenizer", "Translation", "TranslationVariableLanguages", "Value", "VerificationMode",
    "Version", "are_progress_bars_disabled", "concatenate_datasets", "disable_caching", "disable_progress_bar",
    "disable_progress_bars", "enable_caching", "enable_progress_bar", "enable_progress_bars",
    "get_dataset_config_names", "get_dataset_split_names", "interleave_datasets", "is_caching_enabled",
    "is_progress_bar_enabled", "load_dataset", "load_from_disk",
]  # fmt: skip

# Streams, the loader and the tokenizer are a third of the import time, so they are imported on first use.
_ON_FIRST_USE = {
    "IterableColumn": "api.iterable",
    "IterableDataset": "api.iterable",
    "IterableDatasetDict": "api.iterable_dict",
    "Loader": "feed.loader",
    "Tokenizer": "tokenizer.tokenizer",
}


def __getattr__(name: str) -> Any:
    if name not in _ON_FIRST_USE:
        raise AttributeError(f"module 'arrowset' has no attribute {name!r}")
    return getattr(import_module(f"arrowset.{_ON_FIRST_USE[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *_ON_FIRST_USE]


aliases.install()
