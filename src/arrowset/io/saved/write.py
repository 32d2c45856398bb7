"""Saving a dataset, or a dict of them, to a local folder or an object store."""

import uuid
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import pyarrow as pa
import xxhash

from arrowset.errors import ArgumentError, ArrowsetError
from arrowset.io.atomic import atomic_folder
from arrowset.io.locations import PathLike, StorageOptions, is_url, public
from arrowset.io.saved.layout import DICT_FILE, STATE_FILE, Folder, Saved, Shard, format_state, side_files, to_json
from arrowset.io.saved.read import local_folder, remote_folder
from arrowset.io.shards import Shards
from arrowset.progress import Progress
from arrowset.schema.fields import export, export_schema

Create: TypeAlias = Callable[[str], AbstractContextManager[BinaryIO]]
# Each dataset by its split, which is None for one saved on its own.
Parts: TypeAlias = Mapping[str | None, tuple[Saved, Shards]]

_HASH_ASIDE_BYTES = 1 << 20


def save(parts: Parts, path: PathLike, storage_options: StorageOptions) -> None:
    """Save `parts` at `path`, in place of the dataset that was there."""
    for saved, _ in parts.values():
        format_state(saved.format)  # Fails now, and not after the data has been written.
    if is_url(path):
        _save_remote(parts, str(path), storage_options)
        return
    with atomic_folder(path, lambda target: _replaced(local_folder(target), parts)) as staged:

        def create(name: str) -> BinaryIO:
            (staged / name).parent.mkdir(exist_ok=True)
            return open(staged / name, "wb")

        _write(parts, create, tag="")


def _save_remote(parts: Parts, url: str, storage_options: StorageOptions) -> None:
    """An object store cannot swap folders. So the data goes under new names, and the JSON files then point to it."""
    from arrowset.io.remote import Remote

    root = Remote(url, storage_options)
    before = root.list()
    earlier = _replaced(remote_folder(public(url), before), parts)
    written: list[str] = []

    def create(name: str) -> AbstractContextManager[BinaryIO]:
        written.append(name)
        return (root / name).writing()

    try:
        _write(parts, create, tag=f"-{uuid.uuid4().hex[:8]}")
    except BaseException:
        if all(name.endswith(".arrow") for name in written):
            for name in written:
                with suppress(ArrowsetError):
                    (root / name).remove()
        raise
    folders = {name.rpartition("/")[0] for name in [*written, *earlier]}
    abandoned = [name for name in before if name.rpartition("/")[0] in folders and Path(name).match(_TAGGED)]
    # The JSON files go first, so that none is ever left pointing to missing data.
    for name in sorted({*earlier, *abandoned} & set(before) - set(written), key=lambda name: name.endswith(".arrow")):
        (root / name).remove()


_TAGGED = f"data-{'[0-9]' * 5}-of-{'[0-9]' * 5}-{'[0-9a-f]' * 8}.arrow"


def _replaced(folder: Folder, parts: Parts) -> list[str]:
    """The files of what was saved here before. A `state.json` that is someone else's stops the save."""
    names = folder.own_files()
    for split in parts:
        inner, prefix = (folder, "") if split is None else (folder / split, f"{split}/")
        own = inner.own_files()
        if not own and inner.read(STATE_FILE) is not None:
            raise ArgumentError(
                f"{inner.where}/{STATE_FILE} is not part of a saved dataset, and saving would overwrite it. "
                "Move it, or save to another folder."
            )
        names += [prefix + name for name in own]
    return names


def _write(parts: Parts, create: Create, tag: str) -> None:
    small_files: dict[str, bytes] = {}
    with Progress("Saving", sum(saved.view.num_rows for saved, _ in parts.values())) as progress:
        for split, (saved, shards) in parts.items():
            prefix = "" if split is None else f"{split}/"
            schema = export_schema(saved.view.schema)
            records = []
            for index in range(shards.count):
                name = f"data-{shards.suffix(index)}{tag}.arrow"
                with create(prefix + name) as file:
                    records.append(_write_shard(name, file, schema, shards.tables(index), progress))
            small_files |= {prefix + name: content for name, content in side_files(saved, records).items()}
    if None not in parts:
        small_files[DICT_FILE] = to_json({"splits": list(parts)})
    for name, content in small_files.items():
        with create(name) as file:
            file.write(content)


def _write_shard(name: str, file: BinaryIO, schema: pa.Schema, tables: Iterable[pa.Table], progress: Progress) -> Shard:
    rows = 0
    with ThreadPoolExecutor(1) as hasher:
        sink = _ChecksumSink(file, hasher)
        with pa.ipc.new_stream(pa.PythonFile(sink, "w"), schema) as writer:
            for table in tables:
                writer.write_table(export(table))
                rows += table.num_rows
                progress.advance(table.num_rows)
    return Shard(name, sink.size, rows, sink.hash.hexdigest())


class _ChecksumSink:
    """Writes to a file and hashes what passes, a large buffer on another thread while it is written."""

    closed = False

    def __init__(self, file: BinaryIO, hasher: ThreadPoolExecutor) -> None:
        self._file = file
        self._hasher = hasher
        self.hash = xxhash.xxh3_128()
        self.size = 0

    def write(self, data: Any) -> None:
        hashing: Future[None] | None = None
        if len(data) < _HASH_ASIDE_BYTES:
            self.hash.update(data)
        else:
            hashing = self._hasher.submit(self.hash.update, data)
        self._file.write(data)
        self.size += len(data)
        if hashing:
            hashing.result()
