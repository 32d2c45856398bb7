"""Deciding what a call of `load_dataset` means, before any data file is read or downloaded."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from arrowset.errors import (
    ArgumentError,
    ArgumentTypeError,
    DataFilesNotFoundError,
    DatasetNotFoundError,
    ScriptError,
    listed,
)
from arrowset.io.datafile import DataFile
from arrowset.io.download import DownloadConfig
from arrowset.io.info import DatasetInfo, Version
from arrowset.io.locations import PathLike, is_url, join, local_path, public
from arrowset.io.resolve.card import CARD_FILE, DEFAULT_CONFIG, Card
from arrowset.io.resolve.detect import MEDIA_FORMATS, detect_splits
from arrowset.io.resolve.trees import LocalTree, Tree, match_url, remote_tree
from arrowset.io.saved.layout import DICT_FILE, STATE_FILE
from arrowset.io.splits import check_split_name

Paths: TypeAlias = PathLike | Sequence[PathLike]
DataFiles: TypeAlias = Paths | Mapping[Any, Paths]

BUILDERS = ("csv", "json", "text", "parquet", "arrow", "webdataset", *MEDIA_FORMATS)
_HUB_ID = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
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
    if text in BUILDERS:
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
        raise DatasetNotFoundError(f"{text} does not exist, and is neither a Hub id nor one of: {listed(BUILDERS)}.")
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
    folder = os.fspath(data_dir) if data_dir is not None else card.inside(str(entry.get("data_dir") or ""))
    patterns = _patterns(data_files) if data_files is not None else None if overridden else card.data_files(entry)
    if patterns is None:
        files = detect_splits(_everything(origin.tree, folder, config))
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
    files: list[DataFile] = []
    for pattern in patterns:
        if folder and not is_url(pattern) and not pattern.startswith(("/", "~", "file://")):
            pattern = join(folder, pattern)
        found = match_url(pattern, _options_for(pattern, config)) if is_url(pattern) else tree.match(pattern).values()
        files += found
        if not found and (required or (not files and pattern.endswith(patterns[-1]))):
            inside = "" if is_url(pattern) or os.path.isabs(pattern) else f" in {tree.where or os.getcwd()}"
            raise DataFilesNotFoundError(f"No file matches {public(pattern)!r}{inside}.")
    return files


def _options_for(url: str, config: DownloadConfig) -> dict[str, Any]:
    """The storage options, and the Hub token if the URL leads to the Hub: no other server may see it."""
    options = config.storage_options
    if url.startswith("hf://") and config.token is not None:
        return {"token": config.token, **options.get("hf", options)}
    return options
