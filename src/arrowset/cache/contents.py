"""The hash of a file's content, computed once and then remembered by the file's size, times and inode."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

import xxhash

from arrowset.cache.records import read_record, write_record
from arrowset.config import cache_root
from arrowset.table.files import READ_EVENT, ArrowFile

DIGESTS = "digests"

_BLOCK_BYTES = 1 << 18  # A file within one block is hashed sooner than it is looked up.
_SECOND_NS = 10**9
_TICK_NS = 30 * 10**6

_scope: ContextVar[tuple[str, dict[str, str]] | None] = ContextVar("scope", default=None)


def signature(stat: os.stat_result) -> str:
    """What changes when a file does. A program can put back the mtime, but not the ctime."""
    return f"{stat.st_size}/{stat.st_mtime_ns}/{stat.st_ctime_ns}/{stat.st_ino}"


def is_settled(stat: os.stat_result) -> bool:
    """Whether any further write would change the signature. One in the same tick of the clock would not."""
    tick = _TICK_NS if stat.st_ctime_ns % _SECOND_NS else 2 * _SECOND_NS
    return time.time_ns() - stat.st_ctime_ns > tick


@contextmanager
def hashing_for(root: str) -> Iterator[dict[str, str]]:
    """Remember digests in the cache at `root`. Yields the signature of each file that is hashed meanwhile."""
    seen: dict[str, str] = {}
    token = _scope.set((root, seen))
    try:
        yield seen
    finally:
        _scope.reset(token)


def have_changed(signatures: dict[str, str]) -> bool:
    """Whether any of these files is no longer as it was when it was hashed."""
    try:
        return any(signature(os.stat(path)) != known for path, known in signatures.items())
    except FileNotFoundError:
        return True


def file_digest(path: str | os.PathLike[str]) -> str:
    """The hash of the content of the file at `path`."""
    path = os.path.abspath(path)
    sys.audit(READ_EVENT, path)
    stat = os.stat(path)
    if scope := _scope.get():
        scope[1][path] = signature(stat)
    return _remembered(path, stat, lambda: _hash_path(path))


def mapped_digest(file: ArrowFile) -> str:
    """The hash of an open Arrow file, whose path may lead elsewhere by now."""
    return _remembered(file.path, file.stat, lambda: xxhash.xxh3_128_hexdigest(memoryview(file.buffer).cast("B")))


def _hash_path(path: str) -> str:
    hasher = xxhash.xxh3_128()
    with open(path, "rb", buffering=0) as file:
        while block := file.read(_BLOCK_BYTES):
            hasher.update(block)
    return hasher.hexdigest()


def _remembered(path: str, stat: os.stat_result, compute: Callable[[], str]) -> str:
    if stat.st_size <= _BLOCK_BYTES:
        return compute()
    scope = _scope.get()
    folder = os.path.join(scope[0] if scope else cache_root(), DIGESTS)
    memo = os.path.join(folder, xxhash.xxh3_128_hexdigest(os.fsencode(path)))
    record = read_record(memo)
    if record and record.get("signature") == signature(stat):
        return str(record["digest"])
    settled = is_settled(stat)
    digest = compute()
    if settled:
        with suppress(OSError):  # A cache that cannot be written only costs the time to hash again.
            os.makedirs(folder, exist_ok=True)
            write_record(memo, {"path": path, "signature": signature(stat), "digest": digest})
    return digest


def forget_stale(root: str) -> None:
    """Drop the remembered digests of files that have changed or are gone."""
    for memo in Path(root, DIGESTS).glob("[0-9a-f]" * 32):
        record = read_record(str(memo))
        if record and "signature" in record and have_changed({record["path"]: record["signature"]}):
            memo.unlink(missing_ok=True)
