"""One pass over a CSV file: its header, and then its rows as columns of text.

Each block goes to Arrow's parser if that is safe, and else to the dialect's own, which also finds the bad lines.
"""

import codecs
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from itertools import filterfalse, islice
from typing import TYPE_CHECKING, Any, NamedTuple

import pyarrow as pa
import pyarrow.csv

from arrowset.io.readers import limits
from arrowset.io.readers.csv import header
from arrowset.io.readers.csv.dialect import Record
from arrowset.io.readers.csv.types import without, words_array
from arrowset.io.readers.cursor import BadLines, Cursor
from arrowset.io.readers.source import empty_table
from arrowset.schema.arrays import strings_of

if TYPE_CHECKING:
    from arrowset.io.readers.csv.cells import CellSource

_PEEKED_ROWS = 3
_COLUMNS_A_STEP = 32  # Each step makes a chunk of each column, so a wide table takes larger ones.


class Cells(NamedTuple):
    """A block of text columns. `place` gives the file and line of a row, until the next block is read."""

    table: pa.Table
    place: Callable[[int], str]


class CsvFile:
    """Building one consumes everything up to the first row."""

    def __init__(self, source: "CellSource", cursor: Cursor) -> None:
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
        cursor, stop = self._cursor, self._cursor.lines_end()
        if not cursor.final and len(cursor.data) > 2 * limits.BLOCK_BYTES:
            # The window has grown for one record. Matching it field by field, only to find it still open, is slow.
            stop = plain if (plain := self.dialect.plain_end(cursor.data, cursor.position, stop)) is not None else stop
        for record in self.dialect.records(cursor.data, cursor.position, stop, cursor.final):
            cursor.position = record.stop
            self._number += 1
            if self._number - 1 not in self._skipped:
                yield record

    def _filled_records(self) -> Iterator[Record]:
        for _ in self._cursor.blocks():
            yield from filterfalse(_is_blank, self._records())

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
            raise cursor.error(record.start, f"{record.problem}. {header.separator_remedy(cursor, record)}")
        guessed = (source.delimiter or source.sep) is None
        if guessed and (row is not None or len(record.fields) == 1):
            header.check_separator(cursor, record, self.dialect)
        if row is None:
            cursor.position, self._number = record.start, self._number - 1
            return [str(number) for number in range(len(record.fields))]
        if given:
            return list(given)
        start = cursor.offset + record.start
        below = self._peek()
        problem = source.header == "infer" and header.title_problem(record, below, guessed)
        if problem := problem or (source.skipinitialspace is None and header.spaces_problem(record)):
            raise cursor.error(start - cursor.offset, problem)
        return header.unique_names(record.fields)

    def _peek(self) -> list[Record]:
        """The next few rows, which are not consumed."""
        cursor = self._cursor
        while True:
            before = cursor.position, self._number
            rows = list(islice(filterfalse(_is_blank, self._records()), _PEEKED_ROWS))
            cursor.position, self._number = before
            if len(rows) == _PEEKED_ROWS or cursor.final or (rows and len(cursor.data) > limits.MAX_RECORD_BYTES // 4):
                return rows
            cursor.fill()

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
        table = self._parse(start, stop)
        if table is None:
            return None
        if len(self.names) > 1 and self._may_hold_empty_rows(table, start, stop):
            return None
        cursor.position = stop
        return Cells(table.select(self.kept), partial(self._place_of_row, start, stop))

    def _parse(self, start: int, stop: int) -> pa.Table | None:
        """Arrow is faster in small steps. But it fails on a longer record, and drops a line feed cut from its CR."""
        data, step = self._cursor.data, limits.BLOCK_BYTES // 6 * (1 + len(self.names) // _COLUMNS_A_STEP) + 1
        whole = stop - start + 1
        parsing, converting = self._arrow_options
        converting.check_utf8 = not data.isascii()  # The check costs by the cell, which tells in a table of numbers.
        for size in (step, whole) if step < whole and b"\r" not in data[start + step - 1 : stop : step] else (whole,):
            reading = pyarrow.csv.ReadOptions(use_threads=False, block_size=size, column_names=self.names)
            with suppress(pa.ArrowInvalid):
                return pyarrow.csv.read_csv(pa.py_buffer(data)[start:stop], reading, parsing, converting)
        return None

    @cached_property
    def _arrow_options(self) -> tuple[Any, Any]:
        quote = self.dialect.quote.decode() or False
        parsing = pyarrow.csv.ParseOptions(delimiter=self.dialect.separator, quote_char=quote, newlines_in_values=True)
        converting = pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(self.names, pa.string()),
            include_columns=self.kept or self.names[:1],
            null_values=[""],
            strings_can_be_null=self.source._empty_is_null,
        )
        return parsing, converting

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
        columns = [strings_of([record.fields[numbers[name]] for record in records]) for name in self.kept]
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
                self._bad.add(record.start, *header.diagnose(self._cursor, record, self.dialect, width))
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
