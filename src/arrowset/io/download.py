"""Bringing remote files into the cache, and the options that steer it.

A copy is an entry of the cache like any result, so it is listed and pruned with them. Its key is the hash of its URL
and its name the version that the server reported, so a changed file is fetched anew and nothing in the cache shows a
URL, let alone its signature.
"""

import enum
import os
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import xxhash

from arrowset.cache.locks import lock
from arrowset.cache.store import Entry, entry_names, remove_unused
from arrowset.config import cache_root
from arrowset.errors import ArgumentError, listed
from arrowset.io.datafile import DataFile
from arrowset.io.locations import PathLike
from arrowset.progress import Progress

if TYPE_CHECKING:
    from arrowset.io.remote import RemoteFile

_CONNECTIONS = 8
_COPY_BYTES = 8 << 20

# Copies are opened by path, in workers too, so they stay leased while this process lives.
_in_use: dict[tuple[str, str], Entry] = {}


class _Mode(enum.StrEnum):
    @classmethod
    def _missing_(cls, value: object) -> Self:
        raise ArgumentError(f"{value!r} is not a {cls.__name__}. The choices are: {listed(map(str, cls))}.")


class DownloadMode(_Mode):
    """What `load_dataset` may reuse: everything, the downloads only, or nothing."""

    REUSE_DATASET_IF_EXISTS = "reuse_dataset_if_exists"
    REUSE_CACHE_IF_EXISTS = "reuse_cache_if_exists"
    FORCE_REDOWNLOAD = "force_redownload"


class VerificationMode(_Mode):
    """Whether `load_dataset` checks each split against the row count that the dataset card gives."""

    ALL_CHECKS = "all_checks"
    BASIC_CHECKS = "basic_checks"
    NO_CHECKS = "no_checks"


@dataclass
class DownloadConfig:
    """How remote files are reached, and where their copies go."""

    cache_dir: PathLike | None = None
    force_download: bool = False
    resume_download: bool = False
    local_files_only: bool = False
    proxies: dict[str, str] | None = field(default=None, repr=False)
    user_agent: str | None = None
    extract_compressed_file: bool = False
    force_extract: bool = False
    delete_extracted: bool = False
    extract_on_the_fly: bool = False
    use_etag: bool = True
    num_proc: int | None = None
    max_retries: int = 1
    token: str | bool | None = field(default=None, repr=False)
    storage_options: dict[str, Any] = field(default_factory=dict, repr=False)
    download_desc: str | None = None
    disable_tqdm: bool = False

    def __post_init__(self) -> None:
        if self.proxies:
            raise ArgumentError("proxies= is not supported. Set the HTTPS_PROXY environment variable instead.")


def is_offline(config: DownloadConfig) -> bool:
    """Whether the Hub must not be asked, by argument or by one of the Hugging Face environment variables."""
    switches = (os.environ.get(name, "") for name in ("HF_HUB_OFFLINE", "HF_DATASETS_OFFLINE"))
    return config.local_files_only or any(switch.lower() in ("1", "true", "yes", "on") for switch in switches)


def download_all(files: Sequence[DataFile], config: DownloadConfig, cache_dir: PathLike | None) -> list[DataFile]:
    """The same files under the same names, all on this machine."""
    remote = {file.stored: file.size for file in files if not isinstance(file.stored, str)}
    if not remote:
        return list(files)
    paths: dict[object, str] = {}
    pool = ThreadPoolExecutor(config.num_proc or _CONNECTIONS)
    try:
        with Progress(config.download_desc or "Downloading", sum(remote.values()), "B") as progress:
            copies = pool.map(lambda stored: stored.download(config, cache_dir), remote)
            for stored, path in zip(remote, copies, strict=True):
                paths[stored] = path
                progress.advance(0 if config.disable_tqdm else remote[stored])
    finally:
        pool.shutdown(cancel_futures=True)
    return [_at(file, paths[file.stored]) if file.stored in paths else file for file in files]


def _at(file: DataFile, path: str) -> DataFile:
    return replace(file, stored=path, size=file.size if file.member else os.path.getsize(path))


def cached_copy(file: "RemoteFile", config: DownloadConfig, cache_dir: PathLike | None) -> str:
    """The path of a whole copy of `file`. Copies of its earlier versions are removed."""
    root, key = str(cache_root(config.cache_dir or cache_dir)), xxhash.xxh3_128_hexdigest(file.identity.encode())
    entry = None if config.force_download else _find_copy(file, root, key)
    if entry is None:
        with lock(root, key):  # Of all who want it at once, one fetches it.
            entry = None if config.force_download else _find_copy(file, root, key)
            entry = _in_use[root, key] = entry or _fetch(file, Entry.create(root, key))
            remove_unused(root, key)
    _in_use[root, key] = entry
    return entry.path(file.version)


def _find_copy(file: "RemoteFile", root: str, key: str) -> Entry | None:
    for name in entry_names(root, key):
        entry = Entry(root, key, name)
        path = Path(entry.path(file.version))
        if entry.manifest() and path.exists() and file.size in (None, path.stat().st_size):
            with suppress(OSError):  # The cache may be read-only.
                entry.touch()
            return entry
    return None


def _fetch(file: "RemoteFile", entry: Entry) -> Entry:
    try:
        with open(entry.path(file.version), "wb") as copy, file.open() as source:
            shutil.copyfileobj(source, copy, _COPY_BYTES)
            file.check_unchanged()
    except BaseException:
        entry.discard()
        raise
    entry.finish({"origin": "Download"})
    return entry
