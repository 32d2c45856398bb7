"""What all readers share: cutting files into pieces, and giving each table the declared columns and types.

A piece is a list of spans, and a span is a part of one file. The plan depends on the files alone, so that
threads, processes and clusters all read the same pieces.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import pyarrow as pa

from arrowset.errors import ArrowsetError, CastError, LimitError, ParseError, listed, missing_column
from arrowset.io.datafile import DataFile
from arrowset.io.heap import reuse_freed_blocks
from arrowset.io.readers import limits
from arrowset.schema.cast import cast_column
from arrowset.table.view import View

_ROW_NUMBER = re.compile(r", row \d+(?=: )")


class Span(NamedTuple):
    """A part of a file, in the reader's unit: bytes, or row groups. `stop` is None at the end of the file."""

    file: DataFile
    weight: int
    start: int = 0
    stop: int | None = None


@dataclass(frozen=True, kw_only=True)
class FileSource:
    """The base of the readers. The fields that a reader adds are its options."""

    files: tuple[DataFile, ...]
    declared: pa.Schema | None = None
    columns: tuple[str, ...] | None = None
    eager: bool = False
    """Whether all pieces are read before any row is used. A stream keeps files apart, to shuffle and share them."""

    threads: ClassVar[bool] = True
    hints: ClassVar[tuple[str, ...]] = ()
    """Options of `datasets` that only tune its speed."""
    fixed: ClassVar[Mapping[str, tuple[object, ...]]] = {}
    """Options of `datasets` of which only these values are supported."""

    def __fingerprint__(self) -> object:
        return type(self).__name__, {field.name: getattr(self, field.name) for field in fields(self)}

    def weights(self) -> Sequence[int]:
        """The bytes of each piece."""
        return [sum(span.weight for span in piece) for piece in self._pieces]

    def read(self, piece: int) -> Iterator[pa.Table]:
        """The rows of one piece, in tables of bounded size."""
        reuse_freed_blocks()
        if self.declared is not None and piece == 0:
            yield empty_table(self._wanted(self.declared))
        tables = self._tables(self._pieces[piece])
        yield from merge_small(tables) if self.eager else tables

    def file_of(self, piece: int) -> DataFile:
        """The first file of a piece, which in a stream is its only one."""
        return self._pieces[piece][0].file

    def parts(self, piece: int) -> list[Span]:
        """The smallest parts of a piece that `read_part` can read on their own."""
        return self._pieces[piece]

    def read_part(self, part: Span) -> Iterator[pa.Table]:
        """The rows of one of the `parts`."""
        return self._tables([part])

    def read_whole(self, run: Callable[["FileSource"], View]) -> View:
        """All the rows, by as many runs as the format needs."""
        return run(self)

    def looking_ahead(self, cast_to: pa.Schema | None) -> "FileSource":
        """A source for a reader that cannot go back, and that will cast some columns. It may read the files twice."""
        return self

    def _tables(self, spans: Sequence[Span]) -> Iterator[pa.Table]:
        for span in spans:
            yield from self._read_span(span)

    def _read_span(self, span: Span) -> Iterator[pa.Table]:
        raise NotImplementedError

    def _split(self, file: DataFile, piece_bytes: int) -> list[Span]:
        """Cut a large file into spans of about `piece_bytes`, if it can be read from the middle."""
        return [Span(file, file.size)]

    @cached_property
    def _planned_files(self) -> Sequence[DataFile]:
        return self.files

    @cached_property
    def _pieces(self) -> list[list[Span]]:
        share = sum(file.size for file in self._planned_files) // 4 + 1
        piece_bytes = min(max(share, limits.MIN_PIECE_BYTES), limits.BLOCK_BYTES)
        piece_bytes = piece_bytes if self.eager else limits.STREAM_PIECE_BYTES
        pieces: list[list[Span]] = []
        room = 0
        for file in self._planned_files:
            if file.size > piece_bytes:
                pieces += [[span] for span in self._split(file, piece_bytes)]
                room = 0
            elif self.eager and room > file.size and len(pieces[-1]) < limits.MAX_PIECE_FILES:
                pieces[-1].append(Span(file, file.size))
                room -= file.size
            else:
                pieces.append([Span(file, file.size)])
                room = piece_bytes - file.size
        return pieces

    def _wanted(self, schema: pa.Schema) -> pa.Schema:
        """The fields of `schema` that `columns` asks for. They must all be there."""
        if self.columns is None:
            return schema
        present, wanted = set(schema.names), set(self.columns)
        for name in self.columns:
            if name not in present:
                raise missing_column(name, schema.names)
        return pa.schema([field for field in schema if field.name in wanted])

    def _shape(self, table: pa.Table, first_row: int = 0) -> pa.Table:
        """Keep the wanted columns that `table` has, and give them their declared types."""
        if self.columns is not None:
            wanted = set(self.columns)
            table = table.select([name for name in table.column_names if name in wanted])
        return table if self.declared is None else _as_declared(table, self._wanted(self.declared), first_row)

    def _shape_file(self, file: DataFile, tables: Iterable[pa.Table], first_row: int = 0) -> Iterator[pa.Table]:
        """Shape the consecutive tables of a file that has rows but no lines."""
        for table in tables:
            try:
                shaped = self._shape(table, first_row)
            except CastError as error:
                raise CastError(f"{file.name}: {error}") from None
            first_row += table.num_rows
            yield shaped


def _as_declared(table: pa.Table, schema: pa.Schema, first_row: int) -> pa.Table:
    found = {field.name: (field, column) for field, column in zip(table.schema, table.columns, strict=True)}
    if extra := found.keys() - schema.names:
        raise CastError(
            f"Found the columns {listed(sorted(extra))}, which `features` does not declare. "
            "Declare them, or leave them out with columns=[...]."
        )
    columns = [
        cast_column(*found[field.name], field, first_row) if field.name in found else pa.nulls(len(table), field.type)
        for field in schema
    ]
    return pa.Table.from_arrays(columns, schema=schema)


@contextmanager
def parser_errors(file: DataFile, format_name: str) -> Iterator[None]:
    """Name the file in Arrow's complaints about its content. For some it raises a bare OSError without a number."""
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        about_content = isinstance(error, pa.ArrowException) or (type(error) is OSError and not error.errno)
        if isinstance(error, ArrowsetError | MemoryError) or not about_content:
            raise
        raise ParseError(f"{file.name}: this is not a whole {format_name} file ({str(error).strip()}).") from None


def empty_table(schema: pa.Schema) -> pa.Table:
    """A table without rows. `Schema.empty_table` would import pandas."""
    return pa.Table.from_batches([], schema)


def merge_small(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Join neighbouring small tables of one schema, so that many small files do not become many small batches."""
    held: list[pa.Table] = []
    size = 0
    for table in tables:
        weight = table.get_total_buffer_size()
        if held and (size + weight > limits.BLOCK_BYTES or not table.schema.equals(held[0].schema, True)):
            yield _joined(held)
            held, size = [], 0
        held.append(table)
        size += weight
    if held:
        yield _joined(held)


def _joined(tables: list[pa.Table]) -> pa.Table:
    tables = [table for table in tables if table.num_rows] or tables[:1]
    return tables[0] if len(tables) == 1 else pa.concat_tables(tables).combine_chunks()


def converted(convert: Callable[[Any], pa.Table], rows: Any, place: Callable[[int], str]) -> pa.Table:
    """`convert(rows)`. An error names the `place` of the first row that causes it, and not its number in `rows`."""
    try:
        return convert(rows)
    except (CastError, LimitError, UnicodeError) as error:
        errors = [error]

    def fails(row: int) -> bool:
        try:
            convert(rows[: row + 1])
        except (CastError, LimitError, UnicodeError) as error:
            errors.append(error)
            return True
        return False

    where = place(bisect_left(range(len(rows) - 1), True, key=fails))
    kind = LimitError if isinstance(errors[-1], LimitError) else CastError
    raise kind(f"{where}: {_ROW_NUMBER.sub('', str(errors[-1]), count=1)}")
