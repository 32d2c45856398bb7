"""Files behind a URL, through fsspec: listing them, reading them across dropped connections, and writing them."""

import io
import os
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from typing import Any, BinaryIO, TypeVar, cast

import fsspec
import xxhash

from arrowset.errors import ArgumentError, DamagedDataError, DataFilesNotFoundError
from arrowset.io.datafile import DataFile
from arrowset.io.download import DownloadConfig, cached_copy
from arrowset.io.locations import PathLike, StorageOptions, public
from arrowset.io.network import attempt

T = TypeVar("T")

_BLOCK_BYTES = 4 << 20
_SILENCE_SECONDS = 60
_VERSION_KEYS = ("ETag", "etag", "blob_id", "generation", "Content-MD5", "Digest", "CRC")
_TIME_KEYS = ("Last-Modified", "LastModified", "last_modified", "mtime", "created")
# A time in whole seconds tells versions apart only once that second is safely past.
_SETTLED_SECONDS = 60
_UNKNOWN = "unknown-"


@dataclass(frozen=True, eq=False, repr=False)
class Remote:
    """A URL, with the options that reach it."""

    url: str
    options: StorageOptions = None

    def __repr__(self) -> str:
        return public(self.url)

    @property
    def is_http(self) -> bool:
        return self.url.startswith(("http://", "https://"))

    def call(self, action: Callable[[Any, str], T]) -> T:
        """The result of `action(file_system, path)`, retried, with errors that hold no secret."""
        return attempt(lambda: action(*self._connect()), self.url, self.options)

    def _connect(self) -> tuple[Any, str]:
        options = dict(self.options or {})
        if "::" not in self.url:
            options = dict(options.get(self.url.partition("://")[0], options))
        if self.is_http:
            from aiohttp import ClientTimeout

            # By default aiohttp ignores proxy settings, and ends any transfer after five minutes.
            timeout = ClientTimeout(sock_connect=_SILENCE_SECONDS, sock_read=_SILENCE_SECONDS)
            options["client_kwargs"] = {"timeout": timeout, "trust_env": True, **options.get("client_kwargs", {})}
            options["headers"] = {"Accept-Encoding": "identity", **options.get("headers", {})}
            options.setdefault("encoded", "%" in self.url.partition("?")[2])  # Quoting it anew would void a signature.
        return cast(tuple[Any, str], fsspec.url_to_fs(self.url, **options))

    def stat(self) -> "RemoteFile":
        """The file as it is now."""
        info = self.call(lambda fs, path: _fresh(fs).info(path))
        if info["type"] == "directory":
            raise DataFilesNotFoundError(f"{self} is a folder. End it with a slash to read the files in it.")
        return self._file(self.url, info)

    def list(self) -> dict[str, "RemoteFile"]:
        """Every file under this folder, by its path from here."""

        def find(fs: Any, path: str) -> dict[str, Any]:
            found = _fresh(fs).find(path, detail=True)
            return {name[len(path) :].lstrip("/"): info for name, info in found.items() if not name.endswith("/")}

        return {name: self._file((self / name).url, info) for name, info in self.call(find).items() if name}

    def __truediv__(self, name: str) -> "Remote":
        inner, chain, outer = self.url.partition("::")
        separator = "" if inner.endswith("/") else "/"
        return Remote(f"{inner}{separator}{name}{chain}{outer}", self.options)

    def _file(self, url: str, info: dict[str, Any]) -> "RemoteFile":
        return RemoteFile(Remote(url, self.options), info.get("size"), _version(info))

    def read_bytes(self) -> bytes:
        """The whole content."""
        return self.call(lambda fs, path: bytes(_fresh(fs).cat_file(path)))

    def remove(self) -> None:
        """Delete the file."""
        self.call(lambda fs, path: fs.rm_file(path))

    @contextmanager
    def writing(self) -> Iterator[BinaryIO]:
        """A file whose content appears at the URL when the block ends without an error."""
        if self.is_http:
            raise ArgumentError(f"{self} cannot be written to. Write to a local path or an object store.")

        def begin(fs: Any, path: str) -> Any:
            if not fs.async_impl:  # An object store has no folders, and would take this for a request for a bucket.
                fs.makedirs(fs._parent(path), exist_ok=True)
            return fs.open(path, "wb", autocommit=False)

        upload = self.call(begin)
        try:
            with io.BufferedWriter(_Upload(self, upload)) as file:
                yield cast(BinaryIO, file)
            attempt(upload.close, self.url, self.options, again=False)
            attempt(upload.commit, self.url, self.options, again=False)
        except BaseException:
            with suppress(Exception):
                upload.discard()
            raise


def _fresh(fs: Any) -> Any:
    fs.invalidate_cache()
    return fs


def _version(info: dict[str, Any]) -> str:
    """A name that changes whenever the content does. Where the server gives nothing to go by, it is always new."""
    marks = [info[key] for key in _VERSION_KEYS if info.get(key)]
    marks = marks or [info[key] for key in _TIME_KEYS if info.get(key) and _is_settled(info[key])]
    return xxhash.xxh3_64_hexdigest(f"{marks}{info.get('size')}".encode()) if marks else _UNKNOWN + uuid.uuid4().hex


def _is_settled(moment: Any) -> bool:
    try:
        moment = parsedate_to_datetime(moment) if isinstance(moment, str) else moment
    except ValueError:
        return False
    return bool(time.time() - (moment if isinstance(moment, int | float) else moment.timestamp()) > _SETTLED_SECONDS)


@dataclass(frozen=True)
class RemoteFile:
    """One version of a remote file."""

    remote: Remote
    size: int | None
    version: str = field(repr=False)

    def open(self) -> BinaryIO:
        """The content, fetched as it is read. It is seekable if the server tells its size."""
        return cast(BinaryIO, io.BufferedReader(_Download(self), _BLOCK_BYTES))

    @property
    def identity(self) -> str:
        """What tells this file from others. A query may choose the content, so it counts; a password does not."""
        return public(self.remote.url) + self.remote.url.partition("?")[2]

    def as_data_file(self) -> DataFile:
        """This file for the readers. Of a chain such as `zip://a.csv::https://...`, the first link gives the name."""
        inner, _, outer = self.remote.url.partition("::")
        return DataFile(
            f"{public(outer)}/{inner.partition('://')[2]}" if outer else public(inner), self.size or 0, self
        )

    def download(self, config: DownloadConfig, cache_dir: PathLike | None) -> str:
        """The path of a local copy."""
        return cached_copy(self, config, cache_dir)

    def check_unchanged(self) -> None:
        """Raise if the URL now leads to other content."""
        now = self.remote.stat()
        if now.size != self.size or (now.version != self.version and not self.version.startswith(_UNKNOWN)):
            raise DamagedDataError(f"{self.remote} changed while it was being read. Load it again.")


class _Download(io.RawIOBase):
    """Reads a remote file, and goes on from the same byte on a new connection when one drops."""

    def __init__(self, file: RemoteFile) -> None:
        self._file = file
        self._position = 0
        self._handle: Any = None
        self._has_ranges = file.size is not None
        self._checked = False

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._file.size is not None

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self._file.size or 0)[whence]
        if position != self._position:
            self._disconnect()
            self._position = max(position, 0)
        return self._position

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self.read(4 * _BLOCK_BYTES), b""))

    def readinto(self, buffer: Any) -> int:
        size = self._file.size
        wanted = len(buffer) if size is None else min(len(buffer), size - self._position)
        if wanted <= 0:
            return 0
        data = self._file.remote.call(lambda fs, path: self._read(fs, path, wanted))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def _read(self, fs: Any, path: str, wanted: int) -> bytes:
        if not self._checked:
            self._file.check_unchanged()
            self._checked = True
        try:
            if self._handle is None:
                self._connect(fs, path)
            data: bytes = self._handle.read(wanted)
            if not data and self._file.size is not None:
                raise EOFError("the server sent less than it announced")
        except Exception as error:
            self._disconnect()
            self._checked = False
            if isinstance(error, ValueError) and self._file.remote.is_http and self._has_ranges:
                self._has_ranges = False  # This is how fsspec says that the server ignored the Range header.
                return self._read(fs, path, wanted)
            raise
        return data

    def _connect(self, fs: Any, path: str) -> None:
        is_http = self._file.remote.is_http
        known = {"size": self._file.size or 1} if is_http else {}  # Spares fsspec a request.
        if is_http and not (self._position and self._has_ranges):
            self._handle = fs.open(path, block_size=0, **known)
            while (gap := self._position - self._handle.tell()) and self._handle.read(min(gap, _BLOCK_BYTES)):
                pass
        else:
            self._handle = fs.open(path, cache_type="none", **known)
            self._handle.seek(self._position)

    def _disconnect(self) -> None:
        handle, self._handle = self._handle, None
        if handle is not None:
            handle.close()

    def close(self) -> None:
        self._disconnect()
        super().close()


class _Upload(io.RawIOBase):
    """Passes writes on, with errors that hold no secret. The store's own client retries each part."""

    def __init__(self, remote: Remote, upload: Any) -> None:
        self._remote = remote
        self._upload = upload

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return int(self._upload.tell())

    def write(self, data: Any) -> int:
        attempt(lambda: self._upload.write(data), self._remote.url, self._remote.options, again=False)
        return memoryview(data).nbytes
