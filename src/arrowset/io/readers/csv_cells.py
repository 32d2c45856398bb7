"""The options of CSV files, and reading a file's header and its cells as text."""

import codecs
import csv
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.csv

from arrowset.errors import ArgumentError, missing_column
from arrowset.io.datafile import DataFile
from arrowset.io.readers import csv_header, limits
from arrowset.io.readers.buffers import text_array_of
from arrowset.io.readers.csv_dialect import Dialect, Record
from arrowset.io.readers.csv_types import without, words_array
from arrowset.io.readers.cursor import BadLines, Cursor, DecodingSource, even_offsets, spans_from
from arrowset.io.readers.source import Span, empty_table

_HEAD_BYTES = 32 << 10


class Cells(NamedTuple):
    """A block of text columns. `place` gives the file and line of a row, until the next block is read."""

    table: pa.Table
    place: Callable[[int], str]


@dataclass(frozen=True, kw_only=True)
class CellSource(DecodingSource):
    """The part of the CSV reader that knows nothing of types. Options left at None are checked against the file."""

    sep: str | None = None
    delimiter: str | None = None
    header: int | str | None = "infer"
    names: Sequence[str] | None = None
    column_names: Sequence[str] | None = None
    usecols: Sequence[str | int] | Callable[[str], bool] | None = None
    skiprows: int | Sequence[int] | None = None
    nrows: int | None = None
    skipinitialspace: bool | None = None
    skip_blank_lines: bool = True
    quotechar: str | None = '"'
    quoting: int = csv.QUOTE_MINIMAL
    doublequote: bool = True
    escapechar: str | None = None
    comment: str | None = None
    keep_default_na: bool = True
    na_filter: bool = True
    on_bad_lines: str = "error"

    def __post_init__(self) -> None:
        super().__post_init__()
        BadLines.check_policy(self.on_bad_lines)
        if self.quoting not in (csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONE):
            raise ArgumentError(f"quoting={self.quoting!r} is not supported. Use 0, 1 or 3, and `features` for types.")
        if self.header not in ("infer", None) and (type(self.header) is not int or self.header < 0):
            raise ArgumentError(f'header={self.header!r} is not supported. Pass a row number, None or "infer".')
        if callable(self.skiprows):
            raise ArgumentError("skiprows must be a number of rows, or a list of row numbers.")
        if (self.delimiter or self.sep) in ("", "\n", "\r"):
            raise ArgumentError(f"{self.delimiter or self.sep!r} cannot separate fields.")
        for name in ("quotechar", "escapechar", "comment"):
            if len((mark := getattr(self, name) or "").encode()) > 1:
                raise ArgumentError(f"{name}={mark!r} must be one ASCII character.")
        if (names := self.column_names or self.names) and len(set(names)) < len(names):
            raise ArgumentError(f"The column names {list(names)} are not all different.")

    def _dialect(self, file: DataFile) -> Dialect:
        tabs = ".tsv" in PurePosixPath(file.name.lower()).suffixes
        return self._dialects[tabs]

    @cached_property
    def _dialects(self) -> list[Dialect]:
        quote = None if self.quoting == csv.QUOTE_NONE else self.quotechar
        quote_mark, escape, comment = ((mark or "").encode() for mark in (quote, self.escapechar, self.comment))
        rest = (quote_mark, escape, comment, self.doublequote, bool(self.skipinitialspace))
        return [Dialect(self.delimiter or self.sep or default, *rest) for default in ",\t"]

    @property
    def _empty_is_null(self) -> bool:
        return self.keep_default_na and self.na_filter

    def _split(self, file: DataFile, piece_bytes: int) -> list[Span]:
        dialect = self._dialect(file)
        counts_rows = self.nrows is not None or not isinstance(self.skiprows or 0, int) or self.on_bad_lines != "error"
        if counts_rows or not (self.eager and self._can_seek(file) and dialect.suits_arrow):
            return super()._split(file, piece_bytes)
        with self._open(Span(file, 0), _HEAD_BYTES) as cursor:
            _File(self, cursor)
            starts = [0]
            known = cursor.offset + cursor.position
        with file.open() as stream:
            for offset in even_offsets(file, piece_bytes):
                if offset <= known:
                    continue
                stream.seek(offset)
                certain = dialect.record_start(stream.read(_HEAD_BYTES))
                start = self._walk(Span(file, 0, known), offset) if certain is None else offset + certain
                if start is None:
                    break
                starts.append(known := start)
        return spans_from(file, starts)

    def _walk(self, span: Span, offset: int) -> int | None:
        """The start of a record at or past `offset`, found by following the quotes from the start of `span`."""
        with self._open(span, min(limits.BLOCK_BYTES, _HEAD_BYTES * 4)) as cursor:
            for _ in cursor.blocks():
                end = self._dialect(span.file).plain_end(cursor.data, cursor.position, cursor.lines_end())
                if end is None or len(cursor.data) > limits.MAX_RECORD_BYTES // 4:
                    return None
                if cursor.offset + end >= offset:
                    return cursor.offset + end
                cursor.position = end
        return None

    def _cells(self, span: Span, block_bytes: int | None = None, quiet: bool = False) -> Iterator[Cells]:
        """The wanted columns of a span, as text."""
        with self._open(span, block_bytes) as cursor:
            if span.start == 0:
                file = _File(self, cursor)
            else:
                with self._open(Span(span.file, 0), _HEAD_BYTES) as head:
                    file = _File(self, head)
                file.move_to(cursor)
            yield from file.cells()
            if not quiet:
                file.report()

    def _kept(self, names: list[str]) -> list[str]:
        """The columns of a file that are read."""
        if callable(self.usecols):
            names = list(filter(self.usecols, names))
        elif self.usecols is not None:
            for column in self.usecols:
                if column not in names and column not in range(len(names)):
                    raise missing_column(column, names)
            names = [name for number, name in enumerate(names) if name in self.usecols or number in self.usecols]
        wanted = self.columns if self.columns is not None or self.declared is None else self.declared.names
        if wanted is None or not names:
            return names
        present = set(names)
        for name in wanted:
            if name not in present and (self.declared is not None or name not in self._all_names):
                raise missing_column(name, names)
        return sorted(present.intersection(wanted), key=names.index)

    @cached_property
    def _all_names(self) -> set[str]:
        names: set[str] = set()
        for file in self.files:
            with self._open(Span(file, 0), _HEAD_BYTES) as cursor:
                names.update(_File(self, cursor).names)
        return names


class _File:
    """One pass over a CSV file. Building it consumes everything up to the first row."""

    def __init__(self, source: CellSource, cursor: Cursor) -> None:
        self.source = source
        self.dialect = source._dialect(cursor.file)
        skip = source.skiprows or 0
        self._skipped = range(skip) if isinstance(skip, int) else frozenset(skip)
        self._last_skipped = skip - 1 if isinstance(skip, int) else max(skip)
        self._number = 0
        self._empty_rows = 0
        self.move_to(cursor)
        self.names = self._read_names()

    @cached_property
    def kept(self) -> list[str]:
        return self.source._kept(self.names)

    def move_to(self, cursor: Cursor) -> None:
        self._cursor = cursor
        self._bad = BadLines(cursor, self.source.on_bad_lines)

    def _records(self) -> Iterator[Record]:
        """Consume the whole records in the window, but for those that `skiprows` names."""
        cursor = self._cursor
        for record in self.dialect.records(cursor.data, cursor.position, cursor.lines_end(), cursor.final):
            cursor.position = record.stop
            self._number += 1
            if self._number - 1 not in self._skipped:
                yield record

    def _filled_records(self) -> Iterator[Record]:
        for _ in self._cursor.blocks():
            yield from (record for record in self._records() if not _is_blank(record))

    def _read_names(self) -> list[str]:
        source, cursor = self.source, self._cursor
        given = source.column_names or source.names
        row: Any = (None if given else 0) if source.header == "infer" else source.header
        if given and row is None:
            return list(given)
        record = next(islice(self._filled_records(), row or 0, None), None)
        if record is None:
            return list(given or ())
        cursor.decode(record.start, record.stop)
        if record.problem:
            raise cursor.error(record.start, f"{record.problem}. {csv_header.separator_remedy(cursor, record)}")
        if (source.delimiter or source.sep) is None:
            csv_header.check_separator(cursor, record, self.dialect)
        if row is None:
            cursor.position, self._number = record.start, self._number - 1
            return [str(number) for number in range(len(record.fields))]
        if given:
            return list(given)
        if source.header == "infer" or source.skipinitialspace is None:
            start = cursor.offset + record.start
            while not (following := self._peek()) and not cursor.final:
                cursor.fill()
            if source.header == "infer":
                csv_header.check_title(cursor, start, record, following)
            if source.skipinitialspace is None:
                csv_header.check_spaces(cursor, start, record)
        return csv_header.unique_names(record.fields)

    def _peek(self) -> Record | None:
        before = self._cursor.position, self._number
        record = next((record for record in self._records() if not _is_blank(record)), None)
        self._cursor.position, self._number = before
        return record

    def cells(self) -> Iterator[Cells]:
        cursor, left = self._cursor, self.source.nrows
        schema = pa.schema([(name, pa.string()) for name in self.kept])
        found = False
        for _ in cursor.blocks() if self.names and left != 0 else ():
            cells = (left is None and self._by_arrow()) or self._by_record(left)
            if cells.table.num_rows:
                found = True
                yield cells
            if left is not None and not (left := left - cells.table.num_rows):
                break
        if self.names and not found:
            yield Cells(empty_table(schema), lambda _: cursor.file.name)

    def _by_arrow(self) -> Cells | None:
        """Parse the window with Arrow, unless it holds anything that needs a closer look."""
        cursor, start = self._cursor, self._cursor.position
        if self._number <= self._last_skipped or not self.source.skip_blank_lines:
            return None
        stop = self.dialect.plain_end(cursor.data, start, cursor.lines_end())
        if stop is None or stop == start or cursor.data.startswith(codecs.BOM_UTF8, start):
            return None
        if cursor.final and stop < len(cursor.data):
            return None
        try:
            table = pyarrow.csv.read_csv(pa.py_buffer(cursor.data)[start:stop], *self._arrow_options)
        except pa.ArrowInvalid:
            return None
        if len(self.names) > 1 and self._may_hold_empty_rows(table, start, stop):
            return None
        cursor.position = stop
        return Cells(table.select(self.kept), partial(self._place_of_row, start, stop))

    @cached_property
    def _arrow_options(self) -> tuple[Any, Any, Any]:
        reading = pyarrow.csv.ReadOptions(use_threads=False, block_size=1 << 30, column_names=self.names)
        quote = self.dialect.quote.decode() or False
        parsing = pyarrow.csv.ParseOptions(delimiter=self.dialect.separator, quote_char=quote, newlines_in_values=True)
        converting = pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(self.names, pa.string()),
            include_columns=self.kept or self.names[:1],
            null_values=[""],
            strings_can_be_null=self.source._empty_is_null,
        )
        return reading, parsing, converting

    def _may_hold_empty_rows(self, table: pa.Table, start: int, stop: int) -> bool:
        if self.source._empty_is_null and not all(column.null_count for column in table.columns):
            return False
        row, data = self.dialect.separator.encode() * (len(self.names) - 1), self._cursor.data
        return data.startswith(row, start) or any(data.find(end + row, start, stop) >= 0 for end in (b"\n", b"\r"))

    def _place_of_row(self, start: int, stop: int, row: int) -> str:
        records = (record for record in self.dialect.records(self._cursor.data, start, stop, True) if record.fields)
        return self._cursor.place(next(islice(records, row, None)).start)

    def _by_record(self, most: int | None) -> Cells:
        cursor, start = self._cursor, self._cursor.position
        records = list(islice(self._rows(), most))
        cursor.decode(start, cursor.position)
        numbers = {name: number for number, name in enumerate(self.names)}
        columns = [text_array_of([record.fields[numbers[name]] for record in records]) for name in self.kept]
        if self.source._empty_is_null:
            columns = [without(column, words_array(("",))) for column in columns]
        table = pa.Table.from_arrays([pa.nulls(len(records)), *columns], ["", *self.kept])
        return Cells(table.select(range(1, table.num_columns)), lambda row: cursor.place(records[row].start))

    def _rows(self) -> Iterator[Record]:
        width = len(self.names)
        for record in self._records():
            found = len(record.fields)
            if found == width and (width == 1 or record.quoted or any(record.fields)):
                yield record
            elif not _is_blank(record):
                self._cursor.decode(record.start, record.stop)
                self._bad.add(record.start, *csv_header.diagnose(self._cursor, record, self.dialect, width))
            elif not self.source.skip_blank_lines:
                yield record._replace(fields=[b""] * width)
            elif found > 1:
                self._empty_rows += 1

    def report(self) -> None:
        self._bad.report()
        if self._empty_rows:
            warnings.warn(
                f"{self._cursor.file.name}: left out {self._empty_rows} empty rows, which hold only separators. "
                "Pass skip_blank_lines=False to keep them as rows of nulls.",
                stacklevel=1,
            )


def _is_blank(record: Record) -> bool:
    return not (record.problem or record.quoted or any(field.strip() for field in record.fields))
