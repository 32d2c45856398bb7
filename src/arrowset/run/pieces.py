"""Pieces: stretches of a job's output that share one layout, in memory or in the files of a part."""

import os
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pyarrow as pa

from arrowset.run.change import NO_COLUMNS, Change
from arrowset.table.files import ArrowFile
from arrowset.table.selection import IndexArray, Rows


def source_rows(change: Change, first_row: int, dtype: str) -> Rows:
    """The row of the source behind each row of a change to the batch that begins at `first_row`."""
    if change.rows is None:
        return range(first_row, first_row + change.num_rows)
    rows: IndexArray = np.add(change.rows, first_row, dtype=dtype, casting="unsafe")
    return rows


def map_rows(path: str, dtype: str) -> IndexArray:
    """A file of bare row numbers as an array."""
    with pa.memory_map(path) as mapped:
        return np.frombuffer(mapped.read_buffer(), dtype)


class Piece(Protocol):
    """`names` are its columns. It holds those in `written`, and the others are the source's, at `rows()`."""

    names: list[str]
    written: list[str]
    num_rows: int

    def table(self) -> pa.Table: ...

    def rows(self) -> Rows: ...


class MemoryPiece:
    """One change."""

    def __init__(self, change: Change, first_row: int, dtype: str) -> None:
        self.names = list(change.names)
        self.written = change.new.schema.names
        self.num_rows = change.num_rows
        self._table = change.new
        self._rows = source_rows(change, first_row, dtype)

    def table(self) -> pa.Table:
        return self._table

    def rows(self) -> Rows:
        return self._rows


@dataclass
class Extent:
    """Where a piece lies in the files of its part. Its fields are stored as JSON.

    Its written columns are in `file` from row `offset`. Its source rows run on from `first`, or are listed in
    `rows_file` from position `first`. `layout` is a hash of the file's schema.
    """

    names: list[str]
    written: list[str]
    layout: str
    num_rows: int
    file: str | None
    offset: int
    rows_file: str | None
    first: int


class Folder:
    """Reads the extents in one folder. Only the latest file stays mapped: there may be more than the kernel allows."""

    def __init__(self, path: str, dtype: str) -> None:
        self.path = path
        self.dtype = dtype
        self._latest: ArrowFile | None = None

    def open(self, name: str) -> ArrowFile:
        path = os.path.join(self.path, name)
        if self._latest is None or self._latest.path != path:
            self._latest = ArrowFile(path)
        return self._latest


class FilePiece:
    """One extent."""

    def __init__(self, folder: Folder, extent: Extent) -> None:
        self.names, self.written, self.num_rows = extent.names, extent.written, extent.num_rows
        self.extent = extent
        self._folder = folder

    def table(self) -> pa.Table:
        if self.extent.file is None:
            return NO_COLUMNS
        return self._folder.open(self.extent.file).table.slice(self.extent.offset, self.num_rows)

    def rows(self) -> Rows:
        extent = self.extent
        if extent.rows_file is None:
            return range(extent.first, extent.first + self.num_rows)
        listed = map_rows(os.path.join(self._folder.path, extent.rows_file), self._folder.dtype)
        return listed[extent.first : extent.first + self.num_rows]
