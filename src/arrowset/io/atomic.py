"""Writing a file or a folder so that a kill or a full disk leaves the old one whole.

Output is staged as `cache.staging` describes. Old files are unlinked and never rewritten, so whoever has them open or
mapped keeps the data. Output that takes the place of older files is flushed to the device first, or a power cut could
lose both.

A folder is swapped whole where the system can do that. A folder that must stay where it is (it holds other files, or
is a mount point or the working directory) gets its new content through a journal: the finished output is renamed to
a hidden folder inside it, which is the moment of commit, and its files are then moved up. `settle` ends that move
after a kill.
"""

import errno
import json
import os
import shutil
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from arrowset.cache.staging import STAGING, beside, claimed, staged_file
from arrowset.io.locations import PathLike, StorageOptions, is_url, local_path

_JOURNAL = ".arrowset-commit"
_OBSOLETE = ".arrowset-obsolete"
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


@contextmanager
def atomic_file(path: PathLike, storage_options: StorageOptions = None) -> Iterator[BinaryIO]:
    """A binary file whose content appears at `path`, a local path or a URL, when the block ends without an error."""
    if is_url(path):
        from arrowset.io.remote import Remote

        with Remote(str(path), storage_options).writing() as file:
            yield file
        return
    target = local_path(path)
    if target.exists() and not target.is_file():  # A pipe or a terminal cannot be replaced, only written to.
        with open(target, "wb") as file:
            yield file
        return
    with staged_file(target) as staged:
        with open(staged, "wb") as file:
            yield file
        if target.exists():
            _flush(staged)


@contextmanager
def atomic_folder(path: PathLike, replaces: Callable[[Path], Collection[str]] = lambda _: ()) -> Iterator[Path]:
    """An empty folder whose content appears at the local `path` when the block ends without an error.

    `replaces(path)` gives the files of the earlier output, relative to `path`. They go, and so do files that the new
    output also has. Everything else in the folder stays.
    """
    target = local_path(path).resolve()
    if target.exists() and not target.is_dir():
        raise NotADirectoryError(f"{path} is a file, so a folder cannot be written there.")
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(f"{path} is read-only. Write to another folder.")
    with claimed(_claim_for(target)) as claim:
        staged = claim.with_name(claim.name + ".d")
        _replay(target)
        shutil.rmtree(staged, ignore_errors=True)
        earlier = set(replaces(target))
        staged.mkdir()
        try:
            with suppress(FileNotFoundError):
                shutil.copymode(target, staged)
            yield staged
            _commit(staged, target, earlier)
        finally:
            shutil.rmtree(staged, ignore_errors=True)


def is_committing(folder: Path) -> bool:
    """Whether `folder` is partway between its old content and its new."""
    return (folder / _JOURNAL).exists()


def settle(folder: Path) -> None:
    """Wait for, or complete, a commit to `folder` that is under way. Readers call this first."""
    if is_committing(folder):
        with claimed(_claim_for(folder.resolve())):
            _replay(folder)


def _claim_for(folder: Path) -> Path:
    pinned = folder.is_dir() and (os.path.ismount(folder) or not os.access(folder.parent, os.W_OK))
    return folder / STAGING if pinned else beside(folder)


def _commit(staged: Path, target: Path, earlier: set[str]) -> None:
    if not target.exists():
        staged.rename(target)
        return
    new = set(_files_under(staged))
    flush = _flush if any((target / name).exists() for name in earlier | new) else lambda *_: None
    flush(*staged.rglob("*"), staged)
    movable = staged.parent != target and not _holds_working_directory(target)
    same_owner = len({(stat.st_uid, stat.st_gid) for stat in (staged.stat(), target.stat())}) == 1
    if movable and same_owner and _holds_only(target, earlier | new) and _exchange(staged, target):
        flush(target.parent)  # The swap must last before the old files go.
        return
    for name in new:
        path = target / name
        if path.is_dir() or any(parent.is_file() for parent in path.parents) or not _inside(target, name):
            raise FileExistsError(f"{path} cannot be written: a file, folder or link in {target} is in its way.")
    (staged / _OBSOLETE).write_text(json.dumps(sorted(earlier - new)))
    flush(staged / _OBSOLETE, staged)
    staged.rename(target / _JOURNAL)
    flush(target)
    _replay(target)


def _flush(*paths: Path) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno != errno.EINVAL:  # Some network file systems cannot flush a folder.
                raise
        finally:
            os.close(descriptor)


def _holds_working_directory(folder: Path) -> bool:
    try:
        return Path.cwd().is_relative_to(folder)
    except FileNotFoundError:
        return False


def _holds_only(folder: Path, names: set[str]) -> bool:
    expected = names | {str(parent) for name in names for parent in Path(name).parents}
    return all(str(entry.relative_to(folder)) in expected and not entry.is_symlink() for entry in folder.rglob("*"))


def _files_under(folder: Path) -> list[str]:
    return [str(entry.relative_to(folder)) for entry in folder.rglob("*") if not entry.is_dir()]


def _exchange(first: Path, second: Path) -> bool:
    """Swap two folders in one step, and say whether the system could."""
    import ctypes

    swap = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    return swap is not None and swap(_AT_FDCWD, bytes(first), _AT_FDCWD, bytes(second), _RENAME_EXCHANGE) == 0


def _replay(target: Path) -> None:
    """Move a committed journal's files into place. Any step may be cut short and done again."""
    journal = target / _JOURNAL
    if not journal.exists() or journal.is_symlink():
        return
    if (journal / _OBSOLETE).exists():
        for name in json.loads((journal / _OBSOLETE).read_text()):
            if _inside(target, name):
                (target / name).unlink(missing_ok=True)
                if "/" in name:
                    with suppress(OSError):  # The folder stays unless this was its last file.
                        (target / name).parent.rmdir()
        (journal / _OBSOLETE).unlink()
    for name in _files_under(journal):
        if not _inside(target, name):
            raise PermissionError(f"{target / name} lies behind a link that leads out of {target}. Remove the link.")
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        os.replace(journal / name, target / name)
    shutil.rmtree(journal)


def _inside(folder: Path, name: str) -> bool:
    """A journal may have come with downloaded data, so it is trusted with its own folder and nothing else."""
    return (folder / name).parent.resolve().is_relative_to(folder.resolve())
