"""Listing a cache's entries, and choosing those to remove."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from arrowset.cache.contents import forget_stale
from arrowset.cache.locks import try_lock
from arrowset.cache.records import read_record
from arrowset.cache.store import MANIFEST, RESULTS, TEMPORARY, entry_names, folders_of, keys_in, remove_entry, root_of


@dataclass(frozen=True)
class Summary:
    """An entry as `arrowset cache` lists it. `origin` is None if unfinished, and `sources` are its input's folders."""

    root: str
    key: str
    name: str
    size: int
    last_used: float
    origin: str | None
    num_rows: int | None
    sources: list[str]

    def in_use(self) -> bool:
        """Whether a live process reads or builds it."""
        return try_lock(self.root, f"{self.key}/{self.name}") is None

    def remove(self) -> bool:
        """Remove it unless it is in use. Returns whether it is gone."""
        return remove_entry(self.root, self.key, self.name)


def summaries(root: str) -> list[Summary]:
    """Every entry, the least recently used first."""
    return sorted(_summaries(root), key=lambda summary: summary.last_used)


def _summaries(root: str) -> Iterator[Summary]:
    for key in keys_in(root):
        for name in entry_names(root, key):
            folder = os.path.join(root, RESULTS, key, name)
            with suppress(FileNotFoundError, NotADirectoryError):  # Removed meanwhile.
                size = sum(file.stat().st_size for file in os.scandir(folder))
                manifest = read_record(os.path.join(folder, MANIFEST)) or {}
                used = os.stat(folder).st_mtime
                facts = manifest.get("origin"), manifest.get("num_rows"), manifest.get("sources", [])
                yield Summary(root, key, name, size, used, *facts)


def prune(root: str, *, older_than: float | None = None, max_size: int | None = None) -> list[Summary]:
    """Remove entries unused for `older_than` seconds, then the least recently used down to `max_size` bytes."""
    entries = summaries(root)
    total = sum(entry.size for entry in entries)
    removed = []
    for entry in sorted(entries, key=lambda entry: entry.key != TEMPORARY):
        is_old = older_than is not None and time.time() - entry.last_used >= older_than
        is_excess = max_size is not None and total > max_size
        if (is_old or is_excess or entry.key == TEMPORARY) and entry.remove():
            total -= entry.size
            removed.append(entry)
    forget_stale(root)
    return removed


def remove_derived(paths: Iterable[str]) -> int:
    """Remove the unused entries that were computed from these files, at any remove. Returns their number."""
    reached = folders_of(paths)
    entries = summaries(root_of(reached))
    removed = 0
    for folder in reached:  # Grows as it goes.
        derived = [entry for entry in entries if folder in entry.sources]
        entries = [entry for entry in entries if folder not in entry.sources]
        reached += [os.path.join(entry.root, RESULTS, entry.key, entry.name) for entry in derived]
        removed += sum(entry.remove() for entry in derived)
    return removed
