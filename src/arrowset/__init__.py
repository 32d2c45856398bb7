"""From raw files to training batches: the API of Hugging Face `datasets`, many times faster."""

import importlib
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "Column": "arrowset.api.column",
    "concatenate_datasets": "arrowset.api.combine",
    "interleave_datasets": "arrowset.api.combine",
    "Dataset": "arrowset.api.dataset",
    "DatasetDict": "arrowset.api.dataset_dict",
    "get_dataset_config_names": "arrowset.api.load",
    "get_dataset_split_names": "arrowset.api.load",
    "load_dataset": "arrowset.api.load",
    "load_from_disk": "arrowset.api.load",
    "disable_caching": "arrowset.config",
    "enable_caching": "arrowset.config",
    "is_caching_enabled": "arrowset.config",
    "DownloadConfig": "arrowset.io.download",
    "DownloadMode": "arrowset.io.download",
    "VerificationMode": "arrowset.io.download",
    "DatasetInfo": "arrowset.io.info",
    "Version": "arrowset.io.info",
    "NamedSplit": "arrowset.io.splits",
    "ReadInstruction": "arrowset.io.splits",
    "Split": "arrowset.io.splits",
    "SplitDict": "arrowset.io.splits",
    "SplitInfo": "arrowset.io.splits",
    "are_progress_bars_disabled": "arrowset.progress",
    "disable_progress_bars": "arrowset.progress",
    "enable_progress_bars": "arrowset.progress",
    "is_progress_bar_enabled": "arrowset.progress",
    "Array2D": "arrowset.schema.features",
    "Array3D": "arrowset.schema.features",
    "Array4D": "arrowset.schema.features",
    "Array5D": "arrowset.schema.features",
    "Audio": "arrowset.schema.features",
    "ClassLabel": "arrowset.schema.features",
    "Features": "arrowset.schema.features",
    "Image": "arrowset.schema.features",
    "Json": "arrowset.schema.features",
    "LargeList": "arrowset.schema.features",
    "List": "arrowset.schema.features",
    "Sequence": "arrowset.schema.features",
    "Translation": "arrowset.schema.features",
    "TranslationVariableLanguages": "arrowset.schema.features",
    "Value": "arrowset.schema.features",
    "Tokenizer": "arrowset.tokenizer.tokenizer",
    "IterableDataset": "arrowset.api.iterable",
    "IterableColumn": "arrowset.api.iterable",
    "IterableDatasetDict": "arrowset.api.iterable_dict",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'arrowset' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
