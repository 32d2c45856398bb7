"""Where an export goes: a path or URL, written atomically, or an open file; compressed or not."""

import bz2
import gzip
import io
import lzma
import os
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from typing import IO, Any, TypeAlias

import pyarrow as pa

from arrowset.errors import ArgumentError, ArgumentTypeError, listed
from arrowset.io.atomic import atomic_file
from arrowset.io.datafile import CODECS
from arrowset.io.locations import StorageOptions

Target: TypeAlias = str | bytes | os.PathLike[str] | IO[Any]

_CODECS = {**CODECS, ".zip": "zip"}


def opened(target: Target, storage_options: StorageOptions) -> AbstractContextManager[Any]:
    """The file to write to. One that the caller opened stays open."""
    if isinstance(target, str | bytes | os.PathLike):
        return atomic_file(os.fsdecode(target), storage_options)
    if not hasattr(target, "write"):
        raise ArgumentTypeError(f"Expected a path, a URL or an open file to write to, not {target!r}.")
    return nullcontext(target)


def check_mode(mode: str) -> None:
    """Refuse pandas' other modes, as a file is always replaced whole."""
    if mode != "w":
        raise ArgumentError(f'An export replaces its file, so mode cannot be {mode!r}. To append, open it with "ab".')


def write_blocks(
    blocks: Iterable[Any], target: Target, compression: str | None, storage_options: StorageOptions
) -> int:
    """Write blocks of bytes, and return their size before compression. "infer" goes by the file's name."""
    name = os.fsdecode(target) if isinstance(target, str | bytes | os.PathLike) else ""
    stem, suffix = os.path.splitext(os.path.basename(name))
    codec = _CODECS.get(suffix.lower()) if compression == "infer" else compression
    if codec is not None and codec not in _CODECS.values():
        choices = listed(["infer", None, *dict.fromkeys(_CODECS.values())])
        raise ArgumentError(f"There is no compression {codec!r}. The choices are: {choices}.")
    written = 0
    with opened(target, storage_options) as file, _compressing(file, codec, stem or "data") as sink:
        for block in blocks:
            sink.write(str(block, "utf-8") if isinstance(sink, io.TextIOBase) else memoryview(block))
            written += len(block)
    return written


class _KeptOpen(io.RawIOBase):
    """Arrow's compressor closes the file under it, which must stay open to be committed."""

    def __init__(self, file: Any) -> None:
        self._file = file

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._file.write(data)
        return len(data)


@contextmanager
def _zip_member(file: Any, member: str) -> Iterator[Any]:
    with (
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open(member, "w", force_zip64=True) as sink,
    ):
        yield sink


def _compressing(file: Any, codec: str | None, member: str) -> AbstractContextManager[Any]:
    if codec is None:
        return nullcontext(file)
    if codec == "zip":
        return _zip_member(file, member)
    if codec == "gzip":
        return gzip.GzipFile("", "wb", 6, file, mtime=0)
    if codec == "bz2":
        return bz2.BZ2File(file, "wb")
    if codec == "xz":
        return lzma.LZMAFile(file, "wb")
    return closing(pa.CompressedOutputStream(_KeptOpen(file), codec))
