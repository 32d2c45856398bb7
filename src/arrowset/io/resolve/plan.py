"""Deciding what a call of `load_dataset` means, before any data file is read or downloaded."""

import os
import re
import warnings
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from arrowset.errors import (
    ArgumentError,
    ArgumentTypeError,
    DataFilesNotFoundError,
    DatasetNotFoundError,
    RemoteError,
    ScriptError,
    listed,
)
from arrowset.io.datafile import DataFile
from arrowset.io.download import DownloadConfig
from arrowset.io.info import DatasetInfo, Version
from arrowset.io.locations import PathLike, is_url, join, local_path, public
from arrowset.io.readers import FORMATS
from arrowset.io.resolve.card import CARD_FILE, DEFAULT_CONFIG, Card
from arrowset.io.resolve.detect import data_among, detect_splits
from arrowset.io.resolve.trees import LocalTree, Tree, match_url, remote_tree
from arrowset.io.saved.layout import DICT_FILE, STATE_FILE
from arrowset.io.splits import check_split_name

Paths: TypeAlias = PathLike | Sequence[PathLike]
DataFiles: TypeAlias = Paths | Mapping[Any, Paths]

_HUB_ID = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_CONNECTIONS = 16
_NOT_BUILDER_OPTIONS = ("config_name", "data_files", "data_dir", "default", "description", "version", "features")


@dataclass(frozen=True)
class Plan:
    """The files of each split. Without a `format`, their names decide it, and files of other kinds are left out."""

    where: str
    format: str | None
    files: dict[str, list[DataFile]]
    info: DatasetInfo
    options: dict[str, Any] = field(default_factory=dict)  # For the reader, from the dataset card.


@dataclass(frozen=True)
class Origin:
    """Where the data files and the card of a dataset are looked for."""

    tree: Tree
    name: str
    card: Card
    builder: str | None = None
    only_file: str | None = None


def find_origin(path: PathLike, revision: str | None, config: DownloadConfig, cache_dir: PathLike | None) -> Origin:
    """Take `path` as a builder's name, else a URL, else a local folder or file, else an id on the Hub."""
    text = os.fspath(path)
    name = Path(public(text)).name
    if text in FORMATS:
        return Origin(LocalTree(""), text, Card(CARD_FILE), builder=text)
    if text.endswith(".py"):
        raise _script_error(text)
    if text.startswith(("http://", "https://")) or (not is_url(text) and local_path(text).is_file()):
        return Origin(LocalTree(""), name.partition(".")[0], Card(CARD_FILE), only_file=text)
    tree: Tree
    if is_url(text):
        tree = remote_tree(text, _options_for(text, config))
    elif local_path(text).is_dir():
        tree, name = LocalTree(str(local_path(text))), local_path(text).name
    elif isinstance(path, str) and _HUB_ID.fullmatch(text):
        from arrowset.io.hub.repository import hub_tree

        tree = hub_tree(text, revision, config, cache_dir)
    else:
        raise DatasetNotFoundError(f"{text} does not exist, and is neither a Hub id nor one of: {listed(FORMATS)}.")
    if tree.match(f"{name}.py"):
        raise _script_error(public(text))
    if tree.match(DICT_FILE) or (tree.match(STATE_FILE) and tree.match("data-*.arrow")):
        raise ArgumentError(f"{tree.where} was written by save_to_disk. Open it with load_from_disk.")
    return Origin(tree, name, read_card(tree, config, cache_dir))


def _script_error(where: str) -> ScriptError:
    return ScriptError(
        f"{where} is built by a loading script, and arrowset never runs code that comes with data. Load its files "
        'with a builder, as in load_dataset("json", data_files=...), or on the Hub try revision="refs/convert/parquet".'
    )


def read_card(tree: Tree, config: DownloadConfig, cache_dir: PathLike | None) -> Card:
    file = tree.match(CARD_FILE).get(CARD_FILE)
    if file is None:
        return Card(CARD_FILE)
    path = file.stored if isinstance(file.stored, str) else file.stored.download(config, cache_dir)
    return Card.parse(file.name, Path(path).read_bytes())


def make_plan(
    origin: Origin, name: str | None, data_dir: PathLike | None, data_files: DataFiles | None, config: DownloadConfig
) -> Plan:
    """The files that the arguments choose. Where they leave it open, the card decides, and then the files' names."""
    card = origin.card
    data_files = origin.only_file if data_files is None else data_files
    overridden = data_files is not None or data_dir is not None
    if origin.builder and not overridden:
        raise ArgumentError(f"Say which {origin.builder} files to load, with data_files= or data_dir=.")
    has_choice = card.entries("configs") and (name or not overridden)
    chosen = card.choose(name) if has_choice or not overridden else name or card.default_config() or DEFAULT_CONFIG
    entry = card.by_config("configs").get(chosen, {})
    folder = os.fspath(data_dir or "") if overridden else card.inside(str(entry.get("data_dir") or ""))
    patterns = _patterns(data_files) if data_files is not None else None if overridden else card.data_files(entry)
    if patterns is None:
        everything = _everything(origin.tree, folder, config)
        files = _by_split(everything if origin.builder else data_among(everything))
    else:
        files = {
            check_split_name(split): _matching(origin.tree, folder, each, config, required=data_files is not None)
            for split, each in patterns.items()
        }
    # Files that the caller picked may be of any shape, so the card describes them only if a config was named too.
    info = DatasetInfo() if overridden and not name else card.info(chosen)
    info.splits = None if overridden else info.splits
    info.dataset_name, info.config_name, info.version = origin.name, chosen, info.version or Version("0.0.0")
    options = {key: value for key, value in entry.items() if key not in _NOT_BUILDER_OPTIONS}
    return Plan(origin.tree.where or public(folder) or "data_files", origin.builder, files, info, options)


def _by_split(files: Mapping[str, DataFile]) -> dict[str, list[DataFile]]:
    splits = detect_splits(files)
    placed = {file.name for members in splits.values() for file in members}
    if left_out := [name for name, file in data_among(files).items() if file.name not in placed]:
        warnings.warn(
            f"These files name no split, and are left out: {listed(left_out, 3)}. Choose the files with data_files=.",
            stacklevel=4,
        )
    return splits


def _patterns(data_files: DataFiles) -> dict[str, list[str]]:
    by_split = data_files if isinstance(data_files, Mapping) else {"train": data_files}
    try:
        patterns = {
            str(split): [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
            for split, paths in by_split.items()
        }
    except TypeError:
        raise ArgumentTypeError("data_files must be a path, a list of paths, or a dict of either by split.") from None
    if not patterns or not all(patterns.values()):
        raise DataFilesNotFoundError("data_files is empty, or has an empty list for a split. Give at least one path.")
    return patterns


def _everything(tree: Tree, folder: str, config: DownloadConfig) -> dict[str, DataFile]:
    if is_url(folder):
        tree, folder = remote_tree(folder, _options_for(folder, config)), ""
    elif isinstance(tree, LocalTree):
        tree, folder = LocalTree(os.path.join(tree.where, local_path(folder) if not tree.where else folder)), ""
    prefix = os.path.normpath(folder) + "/"
    files = {name.removeprefix(prefix): file for name, file in tree.match(folder).items()}
    if not files:
        raise DataFilesNotFoundError(f"There are no data files in {os.path.join(tree.where, folder).rstrip('/')}.")
    return files


def _matching(tree: Tree, folder: str, patterns: list[str], config: DownloadConfig, required: bool) -> list[DataFile]:
    """The files of one split. A caller's pattern must match; of a card's several patterns, one is enough."""

    def match(pattern: str) -> list[DataFile]:
        return match_url(pattern, _options_for(pattern, config)) if is_url(pattern) else [*tree.match(pattern).values()]

    patterns = [each if not folder or _is_absolute(each) else join(folder, each) for each in patterns]
    with ThreadPoolExecutor(_CONNECTIONS) as pool:
        found = list((pool.map if any(map(is_url, patterns)) else map)(match, patterns))
    for pattern, files in zip(patterns, found, strict=True):
        if not files and (required or not any(found)):
            inside = "" if _is_absolute(pattern) else f" in {tree.where or os.getcwd()}"
            raise DataFilesNotFoundError(f"No file matches {public(pattern)!r}{inside}.")
    return [file for files in found for file in files]


def _is_absolute(pattern: str) -> bool:
    return is_url(pattern) or pattern.startswith(("/", "~", "file://"))


def _options_for(url: str, config: DownloadConfig) -> dict[str, Any]:
    """The storage options, and the Hub token if the URL leads to the Hub: no other server may see it."""
    options = config.storage_options
    if config.local_files_only:
        raise RemoteError(f"Only its server can say whether {public(url)} has changed, but local_files_only is set.")
    if url.startswith(("http://", "https://")):
        from huggingface_hub import constants, utils

        if url.startswith(f"{constants.ENDPOINT}/"):
            return {"headers": utils.build_hf_headers(token=config.token), **options}  # type: ignore[attr-defined]
    if url.startswith("hf://") and config.token is not None:
        return {"token": config.token, **options.get("hf", options)}
    return options
