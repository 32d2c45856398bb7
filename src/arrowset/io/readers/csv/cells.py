"""The options of CSV files, and where a large one can be cut."""

import csv
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from arrowset.errors import ArgumentError, missing_column
from arrowset.io.datafile import DataFile
from arrowset.io.readers import limits
from arrowset.io.readers.csv.dialect import Dialect
from arrowset.io.readers.csv.file import Cells, CsvFile
from arrowset.io.readers.cursor import BadLines, DecodingSource, even_offsets, spans_from
from arrowset.io.readers.source import Span

_HEAD_BYTES = 32 << 10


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
            CsvFile(self, cursor)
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

    def _cells(self, span: Span, block_bytes: int | None = None, quiet: bool = False) -> Generator[Cells, None, None]:
        """The wanted columns of a span, as text."""
        with self._open(span, block_bytes) as cursor:
            if span.start == 0:
                file = CsvFile(self, cursor)
            else:
                with self._open(Span(span.file, 0), _HEAD_BYTES) as head:
                    file = CsvFile(self, head)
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
        return list(filter(set(wanted).__contains__, names))

    @cached_property
    def _all_names(self) -> set[str]:
        names: set[str] = set()
        for file in self.files:
            with self._open(Span(file, 0), _HEAD_BYTES) as cursor:
                names.update(CsvFile(self, cursor).names)
        return names
