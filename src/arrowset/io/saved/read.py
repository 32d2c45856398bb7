"""Opening a saved dataset, and checking it against its manifest."""

import os
import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa
import xxhash

from arrowset.config import cpu_count
from arrowset.errors import DamagedDataError, DatasetNotFoundError
from arrowset.formats.spec import Format
from arrowset.io.atomic import is_committing, settle
from arrowset.io.datafile import DataFile
from arrowset.io.download import DownloadConfig, download_all
from arrowset.io.info import INFO_FILE, DatasetInfo
from arrowset.io.locations import PathLike, StorageOptions, is_url, local_path, public
from arrowset.io.saved.layout import DICT_FILE, MANIFEST_FILE, STATE_FILE, Folder, Saved, Shard
from arrowset.schema.fields import schema_of
from arrowset.table.files import ArrowFile
from arrowset.table.view import View

if TYPE_CHECKING:
    from arrowset.io.remote import RemoteFile

_REMEDY = "Restore it from a copy, or save the dataset again."
_MOST_REOPENINGS = 20


class NoChecksumsWarning(UserWarning):
    """A dataset that was to be verified has no checksums, because another library saved it."""


def local_folder(path: Path) -> Folder:
    def read(name: str) -> bytes | None:
        try:
            return (path / name).read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None

    return Folder(str(path), read)


def remote_folder(where: str, files: Mapping[str, "RemoteFile"]) -> Folder:
    return Folder(where.rstrip("/"), lambda name: files[name].remote.read_bytes() if name in files else None)


def is_saved(path: PathLike) -> bool:
    """Whether `path` is the folder of a saved dataset or dict."""
    if str(path).startswith(("http://", "https://")):
        return False
    if is_url(path):
        from arrowset.io.remote import Remote

        names = set(Remote(str(path)).list())
    else:
        names = {name for name in (DICT_FILE, STATE_FILE, INFO_FILE) if (local_path(path) / name).is_file()}
    return DICT_FILE in names or {STATE_FILE, INFO_FILE} <= names


def open_saved(path: PathLike, storage_options: StorageOptions, verify: bool) -> Saved | dict[str, Saved]:
    """The dataset saved at `path`, or those of a saved dict by their splits."""
    if is_url(path):
        return _open_remote(str(path), storage_options, verify)
    root = local_path(path)
    opener = _Opener(local_folder(root), lambda names: [str(root / name) for name in names], verify, is_local=True)
    for _ in range(_MOST_REOPENINGS):  # A save that lands meanwhile could leave us with parts of two datasets.
        settle(root.parent)
        settle(root)
        before = _stamp(root)
        try:
            opened = opener.open()
        except (DamagedDataError, FileNotFoundError):
            if _stamp(root) == before:
                raise
        else:
            if _stamp(root) == before:
                return opened
    raise DamagedDataError(f"{root} changed each time it was opened. Wait until it is no longer being saved.")


def _stamp(root: Path) -> object:
    """Differs after any save has begun to land in `root`."""
    stats = [path.stat() for path in (root / STATE_FILE, root / DICT_FILE) if path.exists()]
    return [(stat.st_ino, stat.st_ctime_ns) for stat in stats], is_committing(root) and object()


def _open_remote(url: str, storage_options: StorageOptions, verify: bool) -> Saved | dict[str, Saved]:
    from arrowset.io.remote import Remote

    files = Remote(url, storage_options).list()
    folder = remote_folder(public(url), files)

    def fetch(names: list[str]) -> list[str]:
        for name in names:
            if name not in files:
                raise DamagedDataError(f"{folder.where}/{name} is missing. {_REMEDY}")
        wanted = [DataFile(name, files[name].size or 0, files[name]) for name in names]
        return [str(file.stored) for file in download_all(wanted, DownloadConfig(), None)]

    return _Opener(folder, fetch, verify, is_local=False).open()


@dataclass(frozen=True)
class _Opener:
    """`fetch` turns paths inside the folder into paths on this machine."""

    root: Folder
    fetch: Callable[[list[str]], list[str]]
    verify: bool
    is_local: bool

    def open(self) -> Saved | dict[str, Saved]:
        splits = self.root.split_names()
        if self.root.read(STATE_FILE) is not None and (splits is None or self.root.read(INFO_FILE) is not None):
            return self._dataset(self.root, "")
        if splits is None:
            raise DatasetNotFoundError(
                f"{self.root.where} is not a saved dataset: there is no {STATE_FILE} or {DICT_FILE} in it. "
                "Check the path, or use load_dataset for data files."
            )
        return {split: self._dataset(self.root / split, f"{split}/") for split in splits}

    def _dataset(self, folder: Folder, prefix: str) -> Saved:
        state = folder.state()
        shards = folder.shards(state) if state else {}
        info = folder.parse(INFO_FILE, DatasetInfo.from_dict)
        if state is None or info is None:
            raise DamagedDataError(f"{folder.where}/{INFO_FILE if state else STATE_FILE} is missing. {_REMEDY}")
        paths = self.fetch([prefix + name for name in state.filenames])
        manifest = Path(folder.where, MANIFEST_FILE)
        recorded_at = manifest.stat().st_ctime_ns if shards and self.is_local else 0
        files = [
            _open_shard(f"{folder.where}/{name}", path, shards.get(name), recorded_at)
            for name, path in zip(state.filenames, paths, strict=True)
        ]
        for label, file, _ in files:
            if file.table.schema != files[0].file.table.schema:
                raise DamagedDataError(f"{label} has other columns than {files[0].label}. {_REMEDY}")
        if self.verify:
            _verify(folder.where, files)
        view = _with_features([each.file for each in files], info)
        return Saved(view, info, state.split, Format.of(**state.format))


class _OpenShard(NamedTuple):
    label: str  # For messages.
    file: ArrowFile
    recorded: Shard | None


def _open_shard(label: str, path: str, shard: Shard | None, recorded_at: int) -> _OpenShard:
    if not os.path.isfile(path):
        raise DamagedDataError(f"{label} is missing. {_REMEDY}")
    if shard and (size := os.path.getsize(path)) != shard.size:
        raise DamagedDataError(f"{label} has {size:,} bytes, but was saved with {shard.size:,}. {_REMEDY}")
    file = ArrowFile(path)
    if shard and file.table.num_rows != shard.rows:
        raise DamagedDataError(
            f"{label} has {file.table.num_rows:,} rows, but was saved with {shard.rows:,}. {_REMEDY}"
        )
    if shard and file.stat.st_ctime_ns <= recorded_at:  # Untouched since, so the cache need not hash it again.
        file.token = shard.xxh3_128
    return _OpenShard(label, file, shard)


def _verify(where: str, files: list[_OpenShard]) -> None:
    with ThreadPoolExecutor(cpu_count()) as pool:
        faults = [fault for fault in pool.map(lambda entry: _fault(*entry), files) if fault]
    if faults:
        raise DamagedDataError(f"{'; '.join(faults)}. {_REMEDY}")
    if not all(each.recorded for each in files):
        warnings.warn(f"{where} has no checksums, so only its structure was checked.", NoChecksumsWarning, stacklevel=7)


def _fault(label: str, file: ArrowFile, shard: Shard | None) -> str | None:
    if shard and xxhash.xxh3_128_hexdigest(file.buffer) != shard.xxh3_128:
        return f"{label} does not match its checksum"
    try:
        file.table.validate(full=True)
    except pa.ArrowException as error:
        return f"{label} is not valid Arrow data ({error})"
    return None


def _with_features(files: list[ArrowFile], info: DatasetInfo) -> View:
    """The features of `dataset_info.json` win over those inside the files, because people edit label names there."""
    declared = schema_of(info.features) if info.features else pa.schema([])
    if not files:
        return View.from_table(pa.Table.from_batches([], declared))
    view = View.from_files(files)
    if declared.equals(view.schema, check_metadata=True):
        return view
    return view.with_fields(
        new for new in declared if new.name in view and view.schema.field(new.name).type == new.type
    )
