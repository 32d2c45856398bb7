"""Staging a local file under a fixed hidden name beside its target, and renaming it into place.

The name is claimed with a lock that dies with its holder, so writers of one target take turns, and each clears what a
dead one left.
"""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

STAGING = ".arrowset-tmp"


@contextmanager
def staged_file(target: Path) -> Iterator[Path]:
    """A path to write to, whose content appears at `target` when the block ends without an error."""
    target = target.resolve()
    with claimed(beside(target)) as staged:
        yield staged
        with suppress(FileNotFoundError):
            shutil.copymode(target, staged)
        os.replace(staged, target)


def beside(target: Path) -> Path:
    """The staging name of `target`."""
    return target.with_name(f".{os.fsdecode(os.fsencode(target.name)[:200])}{STAGING}")


@contextmanager
def claimed(path: Path) -> Iterator[Path]:
    """Hold the file `path` against every other thread and process, and remove it afterwards."""
    path.parent.mkdir(parents=True, exist_ok=True)
    while True:
        with open(os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666), "rb", buffering=0) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                if _still_at(path, lock.fileno()):  # Otherwise the last holder renamed or removed it while we waited.
                    yield path
                    return
            finally:
                if _still_at(path, lock.fileno()):
                    path.unlink()
                fcntl.flock(lock, fcntl.LOCK_UN)  # Closing would not unlock it while a forked child lives.


def _still_at(path: Path, descriptor: int) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(descriptor))
    except FileNotFoundError:
        return False
