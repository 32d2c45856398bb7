"""Plain text: a row for each line, paragraph or file. Every kind of line end is read as a line feed."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from arrowset.errors import ArgumentError, listed
from arrowset.io.datafile import DataFile
from arrowset.io.readers.cursor import Cursor, DecodingSource
from arrowset.io.readers.positions import line_bounds
from arrowset.io.readers.source import Span
from arrowset.schema.arrays import string_array, strings_of

_UNITS = ("line", "paragraph", "document")


@dataclass(frozen=True, kw_only=True)
class TextSource(DecodingSource):
    """Reads text files into one column."""

    sample_by: str = "line"
    keep_linebreaks: bool = False

    hints = ("chunksize",)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.sample_by not in _UNITS:
            raise ArgumentError(f"sample_by={self.sample_by!r} is not one of {listed(_UNITS)}.")
        if self.declared is not None and len(self.declared) != 1:
            raise ArgumentError(f"Text files have one column, but `features` declares {listed(self.declared.names)}.")

    def _split(self, file: DataFile, piece_bytes: int) -> list[Span]:
        if self.sample_by == "line" and self._can_seek(file):
            return self._split_at_lines(file, piece_bytes)
        return super()._split(file, piece_bytes)

    def _read_span(self, span: Span) -> Iterator[pa.Table]:
        schema = pa.schema({"text" if self.declared is None else self.declared.names[0]: pa.string()})
        self._wanted(schema)
        with self._open(span) as cursor:
            tables = (pa.Table.from_arrays([texts], schema=schema) for texts in self._texts(cursor))
            yield from self._shape_file(span.file, tables)

    def _texts(self, cursor: Cursor) -> Iterator[pa.Array]:
        if cursor.final and cursor.position == len(cursor.data):
            yield strings_of([b""] if self.sample_by == "document" else [])
        for _ in cursor.blocks():
            stop = self._rows_end(cursor)
            if stop > cursor.position:
                texts = self._rows(_with_line_feeds(cursor.data[cursor.position : stop]))
                try:
                    texts.validate(full=True)
                except pa.ArrowInvalid:
                    cursor.decode(cursor.position, stop)
                    raise
                cursor.position = stop
                yield texts

    def _rows_end(self, cursor: Cursor) -> int:
        if cursor.final or self.sample_by == "line":
            return cursor.lines_end()
        return cursor.position if self.sample_by == "document" else _paragraphs_end(cursor)

    def _rows(self, data: bytes) -> pa.Array:
        if self.sample_by == "document":
            return strings_of([data])
        if self.sample_by == "paragraph":
            return strings_of([paragraph for paragraph in data.split(b"\n\n") if paragraph])
        bounds = line_bounds(data)
        if self.keep_linebreaks:
            return string_array(bounds, data)
        text = data.replace(b"\n", b"")
        bounds -= np.arange(len(bounds))
        bounds[-1] = len(text)
        return string_array(bounds, text)


def _with_line_feeds(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def _paragraphs_end(cursor: Cursor) -> int:
    """The start of the last run of two or more line ends. Runs are read in pairs, so they must not be cut."""
    last = max(cursor.data.rfind(pair, cursor.position) for pair in (b"\n\n", b"\n\r", b"\r\r"))
    return max(len(cursor.data[: max(last, 0)].rstrip(b"\r\n")), cursor.position)
