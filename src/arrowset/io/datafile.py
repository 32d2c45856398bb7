"""One input file, wherever it lies and however it is packed, as the readers see it."""

import io
import lzma
import os
import zipfile
import zlib
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, BinaryIO, Self, cast

import pyarrow as pa

from arrowset.errors import ArrowsetError, ParseError
from arrowset.io.locations import PathLike, local_path

if TYPE_CHECKING:
    from arrowset.io.remote import RemoteFile

CODECS = {".gz": "gzip", ".gzip": "gzip", ".zst": "zstd", ".zstd": "zstd", ".bz2": "bz2", ".lz4": "lz4", ".xz": "xz"}
_BUFFER_BYTES = 1 << 16


@dataclass(frozen=True)
class DataFile:
    """A file on this machine or behind a URL, or a member of a zip archive that is either."""

    name: str  # For messages, and for what a file's name says: format, compression, label. It holds no secret.
    size: int  # As stored, before any decompression that the name asks for.
    stored: "str | RemoteFile" = field(repr=False)  # Where the bytes are: the archive, for a member.
    member: str | None = None

    @classmethod
    def of(cls, path: PathLike) -> Self:
        """The local file at `path`."""
        where = str(local_path(path))
        return cls(where, os.path.getsize(where), where)

    @property
    def codec(self) -> str | None:
        """The compression that the name shows."""
        return CODECS.get(os.path.splitext(self.name)[1].lower())

    @property
    def plain_name(self) -> str:
        """The name without its compression suffix."""
        return os.path.splitext(self.name)[0] if self.codec else self.name

    @property
    def local(self) -> str | None:
        """A path whose bytes are exactly what `open` gives, fit for memory mapping and byte ranges, if there is one."""
        return self.stored if isinstance(self.stored, str) and not self.member and not self.codec else None

    def open(self) -> BinaryIO:
        """The decompressed content, buffered. It is seekable unless the file has a `codec`."""
        if not self.member and not self.codec:
            return _open_stored(self.stored)
        return cast(BinaryIO, io.BufferedReader(_Unpacked(self), _BUFFER_BYTES))

    def members(self) -> list["DataFile"]:
        """The files in this zip archive, by name. They are read in place and never extracted."""
        try:
            entries = sorted(_archive(self.stored).infolist(), key=lambda entry: entry.filename)
        except zipfile.BadZipFile as error:
            raise ParseError(f"{self.name} is not a whole zip archive ({error}). Fetch or pack it again.") from error
        files = (entry for entry in entries if not entry.is_dir())
        return [DataFile(f"{self.name}/{file.filename}", file.file_size, self.stored, file.filename) for file in files]

    def __fingerprint__(self) -> tuple[Any, ...]:
        from arrowset.cache.contents import file_digest

        content = file_digest(self.stored) if isinstance(self.stored, str) else self.stored.version
        return self.name, self.member, content


def _open_stored(stored: "str | RemoteFile") -> BinaryIO:
    return open(stored, "rb") if isinstance(stored, str) else stored.open()


def _archive(stored: "str | RemoteFile") -> zipfile.ZipFile:
    stat = os.stat(stored) if isinstance(stored, str) else None
    return _opened_archive(stored, os.getpid(), stat and (stat.st_ino, stat.st_size, stat.st_ctime_ns))


@lru_cache(maxsize=8)
def _opened_archive(stored: "str | RemoteFile", _process: int, _version: object) -> zipfile.ZipFile:
    """Kept open, because reading the index again for each member would take quadratic time."""
    return zipfile.ZipFile(stored if isinstance(stored, str) else stored.open())


class _Unpacked(io.RawIOBase):
    """The content of a compressed file or an archive's member. Its errors name the file."""

    def __init__(self, file: DataFile) -> None:
        self._file = file
        self._opened = ExitStack()
        try:
            packed = _archive(file.stored).open(file.member) if file.member else _open_stored(file.stored)
        except (RuntimeError, zipfile.BadZipFile) as error:  # A password, an unknown method or a broken header.
            raise ParseError(f"{file.name} cannot be unpacked ({error}). Extract it with another tool.") from error
        self._stream: Any = self._opened.enter_context(packed)
        if file.codec:
            decompressor = (
                lzma.LZMAFile if file.codec == "xz" else partial(pa.CompressedInputStream, compression=file.codec)
            )
            self._stream = self._opened.enter_context(decompressor(packed))

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return not self._file.codec

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return int(self._stream.seek(offset, whence))

    def tell(self) -> int:
        return int(self._stream.tell())

    def readinto(self, buffer: Any) -> int:
        try:
            return int(self._stream.readinto(buffer))
        except (ArrowsetError, ConnectionError):
            raise
        except (OSError, EOFError, lzma.LZMAError, zlib.error, zipfile.BadZipFile) as error:
            packing = self._file.codec or "zip"
            raise ParseError(
                f"{self._file.name} is damaged, or is not {packing} data ({error}). Fetch it again or rename it."
            ) from error

    def close(self) -> None:
        self._opened.close()
        super().close()
