"""Finding files by pattern, in a local folder, in a listing of remote files, or behind a URL."""

import fnmatch
import glob
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from arrowset.io.datafile import DataFile
from arrowset.io.locations import StorageOptions, local_path, public

# Files that describe a dataset. A wildcard passes over them.
_NOT_DATA = frozenset(
    ("README.md", "config.json", "dataset_info.json", "dataset_infos.json", "dataset_dict.json", "dummy_data.zip")
)
_WILDCARD = re.compile(r"[*?\[]")


class Tree(Protocol):
    """Files under one root."""

    @property
    def where(self) -> str:
        """The root, for messages."""

    def match(self, pattern: str) -> dict[str, DataFile]:
        """The files that a path, a folder or a glob stands for, in order, by their paths from the root."""


@dataclass(frozen=True)
class LocalTree:
    where: str

    def match(self, pattern: str) -> dict[str, DataFile]:
        pattern = str(local_path(pattern)) if pattern.startswith(("~", "file://")) else pattern
        path = os.path.join(self.where, pattern)
        if os.path.isfile(path):
            return {pattern: DataFile.of(path)}
        if os.path.isdir(path):
            pattern = os.path.join(glob.escape(pattern), "**")
        names = sorted(set(glob.glob(pattern, root_dir=self.where or None, recursive=True)))
        paths = {name: os.path.join(self.where, name) for name in names if is_wanted(name, pattern)}
        # A broken link is not passed over: it stands for data that is missing, and opening it will say so.
        return {name: DataFile.of(path) for name, path in paths.items() if not os.path.isdir(path)}


@dataclass(frozen=True)
class ListedTree:
    where: str
    files: Mapping[str, DataFile]

    def match(self, pattern: str) -> dict[str, DataFile]:
        pattern = os.path.normpath(pattern)
        if pattern in self.files:
            return {pattern: self.files[pattern]}
        if not _WILDCARD.search(pattern):
            pattern = os.path.normpath(f"{pattern}/**")
        parts = pattern.split("/")
        names = sorted(name for name in self.files if _matches(name.split("/"), parts) and is_wanted(name, pattern))
        return {name: self.files[name] for name in names}


def _matches(path: list[str], pattern: list[str]) -> bool:
    """As `glob` matches: a wildcard stays within one level, and `**` stands for any number of them."""
    if not path or not pattern:
        return not path and not pattern
    if pattern[0] == "**":
        return len(pattern) == 1 or any(_matches(path[skip:], pattern[1:]) for skip in range(len(path)))
    return fnmatch.fnmatchcase(path[0], pattern[0]) and _matches(path[1:], pattern[1:])


def is_wanted(name: str, pattern: str = "**") -> bool:
    """Whether a match is data. Hidden files and folders such as `__MACOSX` are not, unless the pattern spells them."""
    return _special_parts(name) <= _special_parts(pattern) and name.rpartition("/")[2] not in _NOT_DATA


def _special_parts(path: str) -> int:
    *folders, name = path.split("/")
    return name.startswith(".") + sum(folder.startswith((".", "__")) and folder.strip(".") != "" for folder in folders)


def remote_tree(url: str, storage_options: StorageOptions) -> ListedTree:
    """The files under a remote folder."""
    from arrowset.io.remote import Remote

    files = Remote(url, storage_options).list()
    return ListedTree(public(url), {name: file.as_data_file() for name, file in files.items()})


def match_url(url: str, storage_options: StorageOptions) -> list[DataFile]:
    """The files that a URL stands for. Over HTTP that is always one, since `?` begins a query there."""
    from arrowset.io.remote import Remote

    remote = Remote(url, storage_options)
    inner, chain, outer = url.partition("::")
    wildcard = None if remote.is_http else _WILDCARD.search(inner)
    if not wildcard and not inner.endswith("/"):
        return [remote.stat().as_data_file()]
    cut = inner.rindex("/", 0, wildcard.start() if wildcard else None) + 1
    return list(remote_tree(inner[:cut] + chain + outer, storage_options).match(inner[cut:]).values())
