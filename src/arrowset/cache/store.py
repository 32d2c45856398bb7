"""The folders of the cache, and who may remove them.

An entry is `results/<key>/<name>/`. It is finished once it holds a manifest, and never changes after that: computing
a key again makes a new entry beside it. Whoever reads or builds an entry holds a shared lock on it, its lease, and
removing one takes that lock exclusively. So an entry in use is never removed, and a dead process holds on to nothing.
"""

import atexit
import os
import re
import shutil
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Any

from arrowset.cache.contents import DIGESTS
from arrowset.cache.locks import LOCK_FILE, lock, try_lock
from arrowset.cache.records import fresh_name, read_record, write_record
from arrowset.config import cache_root

RESULTS = "results"
TEMPORARY = "temporary"
MANIFEST = "manifest.json"

# The cache may be a folder that also holds the user's files, so only names of these forms are ours.
_KEY = re.compile(f"[0-9a-f]{{32}}|{TEMPORARY}")
_NAME = re.compile("[0-9a-f]{16}-[0-9a-f]{16}")
_OWN_PATH = re.compile(f"/(?:{RESULTS}|{DIGESTS})/(?:{_KEY.pattern})(?:/|$)")

_until_exit: dict["Entry", int] = {}


class Entry:
    """One folder of the cache, leased for as long as this object lives. It may not exist."""

    def __init__(self, root: str, key: str, name: str) -> None:
        self.root, self.key, self.name = root, key, name
        self.folder = os.path.join(root, RESULTS, key, name)
        self._lease = lock(root, f"{key}/{name}", shared=True)

    @classmethod
    def create(cls, root: str, key: str) -> "Entry":
        """A new, empty entry. Names sort by age."""
        entry = cls(root, key, f"{time.time_ns():016x}-{fresh_name()}")
        for _ in range(3):  # The key's folder may be removed for being empty, just after it is made.
            with suppress(FileNotFoundError):
                os.makedirs(entry.folder)
                break
        return entry

    @classmethod
    def temporary(cls, root: str) -> "Entry":
        """An entry that lasts until this process ends. The first clears away those of dead processes."""
        if not any(entry.root == root for entry in list(_until_exit)):
            remove_unused(root, TEMPORARY)
        entry = cls.create(root, TEMPORARY)
        _until_exit[entry] = os.getpid()
        return entry

    def path(self, name: str) -> str:
        return os.path.join(self.folder, name)

    def manifest(self) -> dict[str, Any] | None:
        """What the entry holds, or None if it is not finished."""
        return read_record(self.path(MANIFEST))

    def finish(self, manifest: dict[str, Any]) -> None:
        write_record(self.path(MANIFEST), manifest)

    def keep_only(self, names: Collection[str]) -> None:
        """Remove every file but these and the manifest."""
        for name in set(os.listdir(self.folder)).difference(names, [MANIFEST]):
            with suppress(FileNotFoundError):
                os.unlink(self.path(name))

    def touch(self) -> None:
        """Record that the entry was used now."""
        os.utime(self.folder)

    def discard(self) -> None:
        """Give up the lease, and remove the entry unless it is in use elsewhere."""
        _until_exit.pop(self, None)
        self._lease.release()
        remove_entry(self.root, self.key, self.name)


@atexit.register
def _discard_temporary() -> None:
    for entry, process in list(_until_exit.items()):
        if process == os.getpid() and os.path.isdir(entry.folder):
            entry.discard()


def keys_in(root: str) -> list[str]:
    """The keys that have a folder in a cache."""
    return list(filter(_KEY.fullmatch, _listing(os.path.join(root, RESULTS))))


def entry_names(root: str, key: str) -> list[str]:
    """The entries of a key, newest first."""
    return sorted(filter(_NAME.fullmatch, _listing(os.path.join(root, RESULTS, key))), reverse=True)


def is_cache_path(path: str) -> bool:
    """Whether `path` is a part of any cache."""
    return _OWN_PATH.search(path) is not None


def place_of(folder: str) -> tuple[str, str] | None:
    """The root and key of the entry whose folder this is, if it is one."""
    key_folder = os.path.dirname(folder)
    root, results = os.path.split(os.path.dirname(key_folder))
    is_entry = results == RESULTS and is_cache_path(folder) and os.path.isfile(os.path.join(root, LOCK_FILE))
    return (root, os.path.basename(key_folder)) if is_entry else None


def folders_of(paths: Iterable[str]) -> list[str]:
    """The folders that hold these files."""
    return list(dict.fromkeys(map(os.path.dirname, paths)))


def root_of(folders: Iterable[str]) -> str:
    """The cache for the results of a dataset in these folders: the one that it is in, or else the default one."""
    return next((place[0] for place in map(place_of, folders) if place), None) or str(cache_root())


def remove_unused(root: str, key: str, *, finished: bool = True) -> None:
    """Remove the entries of a key that nobody holds, or only those that are not finished."""
    for name in entry_names(root, key):
        if finished or not os.path.exists(os.path.join(root, RESULTS, key, name, MANIFEST)):
            remove_entry(root, key, name)


def remove_entry(root: str, key: str, name: str) -> bool:
    """Remove an entry unless it is in use. Returns whether it is gone."""
    held = try_lock(root, f"{key}/{name}")
    if held is None:
        return False
    with held:
        folder = os.path.join(root, RESULTS, key, name)
        with suppress(FileNotFoundError):
            os.unlink(os.path.join(folder, MANIFEST))
        shutil.rmtree(folder, ignore_errors=True)  # A worker of a dead process may still be writing there.
        with suppress(OSError):
            os.rmdir(os.path.dirname(folder))
        return not os.path.exists(folder)


def _listing(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []
