"""Named locks between processes and threads, which the kernel frees when their holder dies.

A name is one byte of the cache's single lock file, taken with a POSIX record lock. Unlike `flock`, such a lock is not
inherited by a forked child, works over NFS, and needs one descriptor however many are held. It belongs to the process,
so a table here keeps the threads apart.
"""

import errno
import fcntl
import os
import threading
import time
from collections.abc import Callable
from typing import Self

import xxhash

LOCK_FILE = "lock"

_EXCLUSIVE = -1
_LONGEST_POLL_SECONDS = 0.05

# Reentrant, since the collector may release a lock in the middle of taking another.
_mutex = threading.RLock()
_open_files: dict[tuple[int, int], "_LockFile"] = {}


def _forget_inherited() -> None:
    global _mutex, _open_files
    _mutex, _open_files = threading.RLock(), {}


os.register_at_fork(after_in_child=_forget_inherited)


class _LockFile:
    """The only descriptor that this process has for a lock file: closing any other would drop every lock."""

    def __init__(self, path: str) -> None:
        try:
            self.descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        except OSError:
            if not os.path.exists(path):
                raise
            self.descriptor = os.open(path, os.O_RDONLY)  # Enough for the shared locks of a read-only cache.
        stat = os.fstat(self.descriptor)
        self.path = path
        self.identity = (stat.st_dev, stat.st_ino)
        self.holders: dict[int, int] = {}
        self.users = 0
        _open_files[self.identity] = self

    @classmethod
    def enter(cls, root: str) -> "_LockFile":
        path = os.path.join(root, LOCK_FILE)
        try:
            stat = os.stat(path)
            file = _open_files.get((stat.st_dev, stat.st_ino)) or cls(path)
        except FileNotFoundError:
            os.makedirs(root, exist_ok=True)
            file = cls(path)
        file.users += 1
        return file

    def leave(self) -> None:
        self.users -= 1
        if not self.users:
            del _open_files[self.identity]
            os.close(self.descriptor)

    def take(self, byte: int, shared: bool) -> bool:
        holders = self.holders.get(byte, 0)
        if holders == _EXCLUSIVE or (holders and not shared):
            return False
        self.holders[byte] = holders + 1 if shared else _EXCLUSIVE
        try:
            fcntl.lockf(self.descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB, 1, byte)
        except OSError as error:
            self.give(byte)
            if error.errno in (errno.EACCES, errno.EAGAIN):
                return False
            remedy = "Set ARROWSET_CACHE or cache_dir to a folder that is writable and has file locks"
            raise OSError(error.errno, f"Cannot lock the cache. {remedy}", self.path) from error
        return True

    def give(self, byte: int) -> None:
        self.holders[byte] -= 1
        if self.holders[byte] <= 0:
            del self.holders[byte]
            fcntl.lockf(self.descriptor, fcntl.LOCK_UN, 1, byte)


class Lock:
    """A lock that is held until it is released, its `with` block ends, or nothing refers to it."""

    def __init__(self, file: _LockFile, byte: int) -> None:
        self._file: _LockFile | None = file
        self._byte = byte
        self._process = os.getpid()

    def release(self) -> None:
        with _mutex:
            file, self._file = self._file, None
            if file is not None and self._process == os.getpid():
                file.give(self._byte)
                file.leave()

    def __del__(self) -> None:
        if _mutex is not None and os is not None:  # The interpreter may be shutting down.
            self.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()


def try_lock(root: str, name: str, *, shared: bool = False) -> Lock | None:
    """The lock `name` of the cache at `root`, or None if it is taken."""
    byte = xxhash.xxh3_64_intdigest(os.fsencode(name)) >> 2
    with _mutex:
        file = _LockFile.enter(root)
        taken = None
        try:
            taken = Lock(file, byte) if file.take(byte, shared) else None
        finally:
            if taken is None:
                file.leave()
        return taken


def lock(root: str, name: str, *, shared: bool = False, on_wait: Callable[[], None] | None = None) -> Lock:
    """Wait for a lock. It polls, because a blocking call would see deadlocks between threads where there are none."""
    pause = 0.001
    while (taken := try_lock(root, name, shared=shared)) is None:
        time.sleep(pause)
        pause = min(pause * 2, _LONGEST_POLL_SECONDS)
        if on_wait and pause == _LONGEST_POLL_SECONDS:
            on_wait()
            on_wait = None
    return taken
