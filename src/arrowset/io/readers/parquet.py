"""Parquet. Files are split between row groups, and `filters` skips the groups that their statistics rule out."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from arrowset.errors import ArgumentError, ParseError, listed
from arrowset.io.datafile import DataFile
from arrowset.io.readers import limits
from arrowset.io.readers.filters import as_expression, filtered
from arrowset.io.readers.source import FileSource, Span, empty_table, parser_errors
from arrowset.schema.fields import adopt

_POLICIES = ("error", "warn", "skip")
_BUFFER_BYTES = 1 << 18


@dataclass(frozen=True, kw_only=True)
class ParquetSource(FileSource):
    """Reads Parquet files."""

    filters: Any = None
    on_bad_files: str = "error"

    hints = ("batch_size", "fragment_scan_options")

    def __post_init__(self) -> None:
        as_expression(self.filters)
        if self.on_bad_files not in _POLICIES:
            raise ArgumentError(f"on_bad_files={self.on_bad_files!r} is not one of {listed(_POLICIES)}.")

    def parts(self, piece: int) -> list[Span]:
        """Each row group."""
        (span,) = self._pieces[piece]
        if self.on_bad_files != "error":
            return [span]
        with _open(span.file) as (_, parquet):
            groups = range(parquet.num_row_groups)[span.start : span.stop]
        return [Span(span.file, span.weight // len(groups), group, group + 1) for group in groups]

    def _split(self, file: DataFile, piece_bytes: int) -> list[Span]:
        if file.local is None or self.on_bad_files != "error":
            return super()._split(file, piece_bytes)
        with _open(file) as (_, parquet):
            groups = parquet.num_row_groups
        count = max(1, min(groups, -(-file.size // piece_bytes)))
        return [Span(file, file.size // count, groups * k // count, groups * (k + 1) // count) for k in range(count)]

    def _read_span(self, span: Span) -> Iterator[pa.Table]:
        try:
            with _open(span.file) as (stream, parquet):
                first_row = sum(parquet.metadata.row_group(group).num_rows for group in range(span.start))
                yield from self._shape_file(span.file, self._scan(stream, parquet, span), first_row)
        except ParseError as error:
            if self.on_bad_files == "error":
                raise ParseError(f'{error} Replace the file, or pass on_bad_files="skip".') from None
            warnings.warn(f"Skipped {error}", stacklevel=1)

    def _scan(self, stream: Any, parquet: pq.ParquetFile, span: Span) -> Iterator[pa.Table]:
        schema = parquet.schema_arrow
        if self.declared is None:
            self._wanted(schema)
        names = None if self.columns is None else [name for name in schema.names if name in self.columns]
        groups = list(range(parquet.num_row_groups))[span.start : span.stop]
        rows = _batch_rows(parquet.metadata, groups)
        if self.filters is None:
            batches = parquet.iter_batches(rows, groups, names, use_threads=len(self._pieces) == 1)
        else:
            filtered(empty_table(schema), self.filters)
            batches = _matching(stream, groups, rows, names, as_expression(self.filters))
        empty = True
        for batch in batches:
            empty = False
            yield adopt(pa.Table.from_batches([batch]).replace_schema_metadata(schema.metadata))
        if empty:
            yield adopt(empty_table(schema))


@contextmanager
def _open(file: DataFile) -> Iterator[tuple[Any, pq.ParquetFile]]:
    with file.open() if file.local is None else pa.OSFile(file.local) as stream, parser_errors(file, "Parquet"):
        if file.local:
            yield stream, pq.ParquetFile(stream, buffer_size=_BUFFER_BYTES, pre_buffer=False)
        else:
            whole = stream if stream.seekable() else pa.BufferReader(stream.read())
            yield whole, pq.ParquetFile(whole, pre_buffer=True)


def _batch_rows(metadata: pq.FileMetaData, groups: list[int]) -> int:
    """The number of rows that fill a block, in the row group whose rows are the largest."""
    sizes = (group.total_byte_size / max(group.num_rows, 1) for group in map(metadata.row_group, groups))
    return max(1, min(1 << 16, int(4 * limits.BLOCK_BYTES / max(1, *sizes, 1))))


def _matching(stream: Any, groups: list[int], rows: int, names: list[str] | None, condition: Any) -> Iterator[Any]:
    import pyarrow.dataset as ds

    fragment = ds.ParquetFileFormat().make_fragment(stream)
    # One at a time: a filtered scan of several row groups does not always keep their order.
    for group in groups:
        rows_of_group = fragment.subset(row_group_ids=[group])
        yield from rows_of_group.to_batches(columns=names, filter=condition, batch_size=rows, batch_readahead=1)
