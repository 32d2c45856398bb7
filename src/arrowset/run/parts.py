"""Parts: the output for a span of a job, committed at once by a record that names its files.

Files without a record are the remains of a crash. So a job resumes by reading the records, removing every other file,
and running the gaps.
"""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, BinaryIO, TypeAlias

import pyarrow as pa
import xxhash

from arrowset.cache.records import fresh_name, read_record, write_record
from arrowset.run.change import Change
from arrowset.run.pieces import Extent, source_rows
from arrowset.table.selection import as_array

Part: TypeAlias = dict[str, Any]

_RECORD_SUFFIX = ".part.json"
_COMMIT_SECONDS = 1.0
_BATCH_BYTES = 8 << 20
_BUFFER_BYTES = 256 << 10  # Each buffer of each column is a write of its own.
_MOST_JOINED_BYTES = 256 << 20
_MOST_WAITING_TABLES = 4096
_MOST_OPEN_FILES = 16


class BatchWriter:
    """Writes tables of one schema to a new Arrow file in `folder`, joining small ones into large record batches."""

    def __init__(self, folder: str, schema: pa.Schema) -> None:
        self.name = f"{fresh_name()}.arrow"
        self.schema = schema
        self.num_rows = 0
        self._sink = pa.BufferedOutputStream(pa.OSFile(os.path.join(folder, self.name), "wb"), _BUFFER_BYTES)
        self._stream = pa.ipc.new_stream(self._sink, schema)
        self._waiting: list[pa.Table] = []
        self._waiting_bytes = 0

    def write(self, table: pa.Table) -> None:
        size = table.get_total_buffer_size()  # Quick, but of a slice it counts the whole.
        if size > _BATCH_BYTES // 16:
            size = table.nbytes
        if size > _BATCH_BYTES:
            self._flush()
        self._waiting.append(table)
        self._waiting_bytes += size
        self.num_rows += table.num_rows
        if self._waiting_bytes > _BATCH_BYTES or len(self._waiting) >= _MOST_WAITING_TABLES:
            self._flush()

    def _flush(self) -> None:
        if self._waiting:
            table = pa.concat_tables(self._waiting)
            joins = self._waiting_bytes < min(table.column(0).num_chunks * _BATCH_BYTES // 2, _MOST_JOINED_BYTES)
            self._stream.write_table(table.combine_chunks() if joins else table)
            self._waiting, self._waiting_bytes = [], 0

    def close(self) -> None:
        with self._sink:
            self._flush()
            self._stream.close()


class PartWriter:
    """Takes the changes of consecutive units from position `start`, and commits them about once a second.

    Changes are stored as they come, in one file for each schema: widening early could widen the wrong way.
    `notes` gives whatever else belongs in the record of a part that ends at a position.
    """

    def __init__(self, folder: str, start: int, dtype: str, notes: Callable[[int], dict[str, Any]]) -> None:
        self.parts: list[Part] = []
        self._folder, self._dtype, self._notes = folder, dtype, notes
        self._begin(start)

    def _begin(self, start: int) -> None:
        self._start = self._stop = start
        self._began = time.monotonic()
        self._extents: list[Extent] = []
        self._writers: list[tuple[BatchWriter, str]] = []
        self._rows: BinaryIO | None = None
        self._rows_name = f"{fresh_name()}.rows"
        self._listed_rows = 0
        self._files: list[str] = []
        self._is_void = True
        self.is_whole = True

    def add(self, change: Change, first_row: int) -> None:
        """Take one change of the current unit."""
        self.is_whole = False
        self._is_void &= change.is_void
        written = change.new.schema.names
        extent = Extent(list(change.names), written, "", change.num_rows, None, 0, None, 0)
        if written:
            writer, extent.layout = self._writer_for(change.new.schema)
            extent.file, extent.offset = writer.name, writer.num_rows
            writer.write(change.new)
        last = self._extents[-1] if self._extents else None
        if last and (last.file != extent.file or last.names != extent.names):
            last = None
        if last and not change.num_rows:
            return
        keeps = len(written) < len(change.names)
        if keeps and change.num_rows:
            self._place_rows(extent, change, first_row, listed=bool(last and last.rows_file))
        if last and (not keeps or (last.rows_file, last.first + last.num_rows) == (extent.rows_file, extent.first)):
            last.num_rows += change.num_rows
        else:
            self._extents.append(extent)

    def _writer_for(self, schema: pa.Schema) -> tuple[BatchWriter, str]:
        for known in reversed(self._writers):
            if known[0].schema.equals(schema, check_metadata=True):
                return known
        if len(self._writers) == _MOST_OPEN_FILES:
            self._writers.pop(0)[0].close()
        self._writers.append((BatchWriter(self._folder, schema), xxhash.xxh3_128_hexdigest(schema.serialize())))
        self._files.append(self._writers[-1][0].name)
        return self._writers[-1]

    def _place_rows(self, extent: Extent, change: Change, first_row: int, listed: bool) -> None:
        if change.rows is None and not listed:
            extent.first = first_row
            return
        if self._rows is None:
            self._rows = open(os.path.join(self._folder, self._rows_name), "wb")  # noqa: SIM115
            self._files.append(self._rows_name)
        self._rows.write(as_array(source_rows(change, first_row, self._dtype)).astype(self._dtype, copy=False).data)
        extent.rows_file, extent.first = self._rows_name, self._listed_rows
        self._listed_rows += change.num_rows

    def reach(self, position: int) -> None:
        """Note that every unit before `position` has been added."""
        self._stop = position
        self.is_whole = True

    def is_due(self) -> bool:
        return time.monotonic() - self._began >= _COMMIT_SECONDS

    def commit(self) -> None:
        """Make the units so far a part."""
        if self._stop == self._start:
            return
        self.is_whole = False
        self._close()
        sizes = {name: os.path.getsize(os.path.join(self._folder, name)) for name in self._files}
        part: Part = {"name": fresh_name() + _RECORD_SUFFIX, "span": [self._start, self._stop], "sizes": sizes}
        part |= {
            "extents": [vars(extent) for extent in self._extents],
            "void": self._is_void,
            **self._notes(self._stop),
        }
        write_record(os.path.join(self._folder, part["name"]), part)
        self.parts.append(part)
        self._begin(self._stop)

    def _close(self) -> None:
        while self._writers:
            self._writers.pop()[0].close()
        if self._rows is not None:
            self._rows.close()

    def abort(self) -> None:
        """Remove what is not committed."""
        self._writers.clear()
        with suppress(OSError):
            self._close()
        for name in self._files:
            with suppress(OSError):
                os.unlink(os.path.join(self._folder, name))


def committed_parts(folder: str) -> list[Part] | None:
    """The parts in `folder` in order and without overlap, or None if one of them is damaged."""
    records = [read_record(os.path.join(folder, name)) for name in os.listdir(folder) if name.endswith(_RECORD_SUFFIX)]
    sound = [record for record in records if record and has_files(folder, record["sizes"])]
    if len(sound) < len(records):
        return None
    parts: list[Part] = []
    for part in sorted(sound, key=lambda part: part["span"]):
        if not parts or part["span"][0] >= parts[-1]["span"][1]:  # A task that was retried may have left two.
            parts.append(part)
    return parts


def has_files(folder: str, sizes: dict[str, int]) -> bool:
    """Whether these files are in `folder`, with these sizes."""
    try:
        return all(os.path.getsize(os.path.join(folder, name)) == size for name, size in sizes.items())
    except FileNotFoundError:
        return False


def files_of(parts: Sequence[Part]) -> list[str]:
    """The names of the records of `parts` and of their data."""
    return [name for part in parts for name in (part["name"], *part["sizes"])]


def gaps(parts: Sequence[Part], total: int) -> list[range]:
    """The spans of `0..total` that the ordered `parts` leave open."""
    edges = [0, *(edge for part in parts for edge in part["span"]), total]
    return [range(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True) if start < stop]
