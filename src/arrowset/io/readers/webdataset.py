"""WebDataset: a tar archive in which neighbouring files of one stem form a row, with a column for each suffix.

Members are read in place, and nothing is extracted. Text, integers, JSON and NumPy arrays are decoded. Whatever
would need unpickling stays bytes.
"""

import io
import re
import tarfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import Any, Self

import numpy as np
import pyarrow as pa

from arrowset.errors import LimitError, ParseError
from arrowset.io.datafile import DataFile
from arrowset.io.readers import limits
from arrowset.io.readers.json.values import only_value
from arrowset.io.readers.source import FileSource, Span, converted
from arrowset.io.readers.suffixes import format_of
from arrowset.schema.audio import Audio
from arrowset.schema.encode import encode_rows
from arrowset.schema.fields import field_of
from arrowset.schema.image import Image

_MEMBER = re.compile(r"((?:.*/)?(?!__)[^./]+)\.([^/]*)", re.DOTALL)
_MEDIA = {"imagefolder": Image(), "audiofolder": Audio()}
_CODECS = {"gz": "gzip", "zst": "zstd", "bz2": "bz2", "lz4": "lz4"}
_PART_BYTES = 1 << 18
_BLOCK_ROWS = 10_000
_DECODERS: dict[str, Callable[[bytes], Any]] = {
    **dict.fromkeys(("txt", "text", "transcript"), bytes.decode),
    **dict.fromkeys(("cls", "cls2", "index", "inx", "id"), int),
    **dict.fromkeys(("json", "jsn"), lambda data: only_value(data.decode())),
    "npy": lambda data: np.lib.format.read_array(io.BytesIO(data), allow_pickle=False),
}

Row = dict[str, Any]


class _Header(tarfile.TarInfo):
    """`tarfile` takes a damaged or missing header for the end of the archive. This one raises."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile, /) -> Self:
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if isinstance(error, tarfile.EOFHeaderError):  # type: ignore[attr-defined]
                raise
            raise tarfile.ReadError(str(error)) from None


@dataclass(frozen=True, kw_only=True)
class WebDatasetSource(FileSource):
    """Reads WebDataset archives."""

    def _read_span(self, span: Span) -> Iterator[pa.Table]:
        rows: list[Row] = []
        size = 0
        for row, weight in self._rows(span.file):
            rows.append(row)
            size += weight
            if size >= limits.BLOCK_BYTES or len(rows) == _BLOCK_ROWS:
                yield self._table(span.file, rows)
                rows, size = [], 0
        if rows:
            yield self._table(span.file, rows)

    def _table(self, file: DataFile, rows: list[Row]) -> pa.Table:
        return converted(self._encode, rows, lambda row: f"{file.name}, sample {rows[row]['__key__']!r}")

    def _encode(self, rows: list[Row]) -> pa.Table:
        names = set(chain.from_iterable(rows))
        media = [field_of(name, _MEDIA[kind]) for name in names if (kind := format_of(f"x.{name}")) in _MEDIA]
        table = encode_rows(rows, hints=pa.schema(media), narrow=False)
        if self.declared is not None:
            table = table.drop_columns([name for name in ("__key__", "__url__") if name not in self.declared.names])
        return self._shape(table)

    def _rows(self, file: DataFile) -> Iterator[tuple[Row, int]]:
        row: Row = {}
        key, size = None, 0
        for name, stem, column, data in _members(file):
            if stem != key:
                if key is not None:
                    yield {**row, "__key__": key, "__url__": file.name}, size
                row, key, size = {}, stem, 0
            if column in row:
                raise ParseError(f"{file.name}: the member {name!r} appears twice. Remove one of them.")
            if self.columns is None or column in self.columns:
                row[column], weight = _decoded(file, name, data)
                size = _checked_size(file, name, size + weight)
        if key is not None:
            yield {**row, "__key__": key, "__url__": file.name}, size


def _members(file: DataFile) -> Iterator[tuple[str, str, str, bytes]]:
    """The name, stem, suffix and content of each member that is part of a row."""
    try:
        with (
            file.open() as stream,
            tarfile.open(None, "r|" if file.codec else "r:", stream, tarinfo=_Header) as archive,
        ):
            while member := archive.next():
                archive.members.clear()  # type: ignore[attr-defined]  # It would keep every header.
                if not (parts := _MEMBER.fullmatch(member.name)) or member.isdir():
                    continue
                if not member.isfile() or (content := archive.extractfile(member)) is None:
                    raise ParseError(
                        f"{file.name}: the member {member.name!r} is a link or a device, and is not followed. "
                        "Pack the archive with tar --dereference --hard-dereference."
                    )
                _checked_size(file, member.name, member.size)
                yield member.name, parts[1], parts[2], content.read()
    except tarfile.TarError as error:
        raise ParseError(f"{file.name}: this is not a whole tar archive ({error}). Fetch or pack it again.") from None


def _checked_size(file: DataFile, name: str, size: int) -> int:
    if size > limits.MAX_RECORD_BYTES:
        most = limits.MAX_RECORD_BYTES >> 20
        raise LimitError(f"{file.name}: the sample of {name!r} is larger than the limit of {most} MiB. Split it.")
    return size


def _decoded(file: DataFile, name: str, data: bytes) -> tuple[Any, int]:
    """The value of a member, and its size."""
    suffixes = name.lower().split(".")
    try:
        if suffixes[-1] in _CODECS:
            unpacked = pa.CompressedInputStream(pa.BufferReader(data), _CODECS[suffixes.pop()])
            parts = iter(partial(unpacked.read, _PART_BYTES), b"")
            data = b"".join(islice(parts, limits.MAX_RECORD_BYTES // _PART_BYTES + 1))
        _checked_size(file, name, len(data))
        if format_of(name) in _MEDIA:
            return {"bytes": data, "path": name}, len(data)
        return _DECODERS.get(suffixes[-1], bytes)(data), len(data)
    except LimitError:
        raise
    except (ValueError, OSError, MemoryError) as error:
        raise ParseError(
            f"{file.name}: the member {name!r} cannot be decoded ({error}). Correct it, or leave it out with columns=."
        ) from None
