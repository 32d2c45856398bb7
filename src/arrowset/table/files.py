"""Arrow IPC files: opened by memory map, written as streams."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import pyarrow as pa

from arrowset.errors import DamagedDataError
from arrowset.schema.fields import adopt

READ_EVENT = "arrowset.read"
"""The audit event by which a running function is seen to depend on a file that Python did not open."""

_RANDOM_ACCESS_MAGIC = b"ARROW1"


class ArrowFile:
    """An open Arrow file. Its data stays readable when the path is replaced or removed, and it holds no descriptor.

    `token` names the content, where the opener knows a name for it. `lease` is kept alive as long as the file is.
    """

    def __init__(self, path: str | os.PathLike[str], token: str | None = None, lease: object = None) -> None:
        self.path = os.path.abspath(path)
        sys.audit(READ_EVENT, self.path)
        self.token = token
        self.lease = lease
        with pa.memory_map(self.path) as mapped:
            self.stat = os.fstat(mapped.fileno())
            self.buffer = mapped.read_buffer()
        is_stream = bytes(memoryview(self.buffer)[: len(_RANDOM_ACCESS_MAGIC)]) != _RANDOM_ACCESS_MAGIC
        try:
            table = (pa.ipc.open_stream if is_stream else pa.ipc.open_file)(self.buffer).read_all()
        except (pa.ArrowInvalid, OSError) as error:
            raise DamagedDataError(
                f"{self.path} is cut short or is not an Arrow file ({error}). Restore it, or write it again."
            ) from error
        self.table = adopt(table)

    def is_current(self) -> bool:
        """Whether the path still leads to the content that is open."""
        try:
            return _version(os.stat(self.path)) == _version(self.stat)
        except OSError:
            return False

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (self.path, self.token, _version(self.stat))


def _version(stat: os.stat_result) -> tuple[int, int]:
    # No inode: it may differ between the nodes that share a folder.
    return stat.st_size, stat.st_mtime_ns


def _reopen(path: str, token: str | None, version: tuple[int, int]) -> ArrowFile:
    with suppress(FileNotFoundError):
        if _version((file := ArrowFile(path, token)).stat) == version:
            return file
    raise DamagedDataError(
        f"{path} was removed or replaced after a dataset that reads it was pickled. "
        "Build the dataset again, and use save_to_disk to keep one for later."
    )


def write_file(path: str | os.PathLike[str], tables: Iterable[pa.Table], schema: pa.Schema) -> int:
    """Write `tables` as one IPC stream, a record batch for each of their chunks. Returns the number of rows."""
    num_rows = 0
    with pa.OSFile(os.fspath(path), "wb") as sink, pa.ipc.new_stream(sink, schema) as writer:
        for table in tables:
            writer.write_table(table)
            num_rows += table.num_rows
    return num_rows
