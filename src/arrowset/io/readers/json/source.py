"""JSON Lines, JSON arrays, and the rows under one field of an object. All are read as blocks of lines."""

import json
import re
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import pyarrow as pa

from arrowset.errors import CastError, ColumnError, LimitError, listed
from arrowset.io.datafile import DataFile
from arrowset.io.readers import limits
from arrowset.io.readers.cursor import BadLines, Cursor, DecodingSource
from arrowset.io.readers.json import arrow, scan
from arrowset.io.readers.json.scan import Lines, next_byte
from arrowset.io.readers.json.values import only_value, problem_of, values_in
from arrowset.io.readers.source import Span, converted
from arrowset.schema.containers import leaves
from arrowset.schema.encode import encode_rows
from arrowset.schema.fields import feature_of
from arrowset.schema.scalars import Json
from arrowset.table.pylist import collecting_later

_THREE_LINES = re.compile(rb"([^\r\n]*+)\s*+([^\r\n]*+)\s*+(.?)")
_HEAD_BYTES = 1 << 16
_TEXT = (pa.string(), pa.large_string())


@dataclass(frozen=True, kw_only=True)
class JsonSource(DecodingSource):
    """Reads JSON files."""

    field: str | None = None
    on_bad_lines: str = "error"

    hints = ("chunksize", "block_size", "use_threads")
    fixed: ClassVar[Mapping[str, tuple[object, ...]]] = {
        "newlines_in_values": (None,),
        "on_mixed_types": ("use_json",),
        "parse_agent_traces": (False,),
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        BadLines.check_policy(self.on_bad_lines)

    def _split(self, file: DataFile, piece_bytes: int) -> list[Span]:
        if self._can_seek(file) and self.field is None and self.on_bad_lines == "error":
            with self._open(Span(file, 0), _HEAD_BYTES) as cursor:
                if next_byte(cursor) == b"{" and _has_an_object_a_line(cursor):
                    return self._split_at_lines(file, piece_bytes)
        return super()._split(file, piece_bytes)

    def _tables(self, spans: Sequence[Span]) -> Iterator[pa.Table]:
        """Small files of JSON Lines are parsed as one. If that fails in any way, each is read on its own."""
        if len(spans) > 1 and self.field is None and self._is_utf8 and not any(span.file.codec for span in spans):
            text = b"\n".join(_content(span.file) for span in spans) + b"\n"
            if (table := self._by_arrow(Lines(memoryview(text), 0), in_array=False)) is not None:
                return iter([table])
        if self.columns is None or self.declared is not None or self.eager:
            return super()._tables(spans)
        return map(self._with_known_columns, super()._tables(spans))

    def _with_known_columns(self, table: pa.Table) -> pa.Table:
        if table.num_rows and table.num_columns < len(self.columns or ()) and self._unseen_columns:
            raise ColumnError(
                f"No row at the start of the files has the columns {listed(self._unseen_columns)}. "
                "Leave out columns= to see all, or declare them with features= if they come later."
            )
        return table

    @cached_property
    def _unseen_columns(self) -> list[str]:
        """A stream cannot wait for its last row to tell a rare column from a misspelt one."""
        unseen, left = list(self.columns or ()), limits.SEARCHED_BYTES
        for file in self.files:
            with closing(self._read_span(Span(file, 0))) as tables:
                for count, table in enumerate(tables, 1):
                    unseen = [name for name in unseen if name not in table.column_names]
                    if not unseen or count * limits.BLOCK_BYTES >= left:
                        break
            if not unseen or (left := left - file.size) <= 0:
                break
        return unseen

    def _read_span(self, span: Span) -> Generator[pa.Table, None, None]:
        with self._open(span) as cursor:
            bad = BadLines(cursor, self.on_bad_lines)
            first = next_byte(cursor)
            if self.field is not None and first:
                yield from self._read_field(cursor, bad, self.field)
            elif span.start == 0 and first == b"[":
                yield from self._read_array(cursor, bad)
            else:
                by_line = span.start > 0 or first != b"{" or _has_an_object_a_line(cursor)
                for lines in _lines(cursor) if by_line else scan.objects(cursor):
                    yield self._table(cursor, bad, lines, in_array=False)
            if next_byte(cursor):
                remedy = "A file must hold one JSON value, or, without field=, one object a line."
                raise cursor.error(cursor.position, f"more follows the end of the JSON value. {remedy}")
            bad.report()

    def _read_array(self, cursor: Cursor, bad: BadLines) -> Iterator[pa.Table]:
        of_objects = None
        for lines in scan.array_items(cursor):
            if of_objects is None:
                of_objects = lines.text[0] == ord("{")
            yield self._table(cursor, bad, lines, in_array=True, of_objects=of_objects)

    def _read_field(self, cursor: Cursor, bad: BadLines, field: str) -> Iterator[pa.Table]:
        for _ in scan.find_field(cursor, field):
            if next_byte(cursor) == b"[":
                yield from self._read_array(cursor, bad)
                continue
            stop = scan.value_end(cursor, keep=True)
            text = cursor.decode(cursor.position, stop)
            try:
                rows = _rows_of_columns(only_value(text))
            except ValueError as error:
                at, problem = problem_of(error, text)
                raise cursor.error(cursor.position + at, f"in the field {field!r}, {problem}.") from None
            yield converted(self._encode, rows, lambda _: cursor.place(cursor.position))
            cursor.position = stop

    @collecting_later
    def _table(self, cursor: Cursor, bad: BadLines, lines: Lines, in_array: bool, of_objects: bool = True) -> pa.Table:
        if of_objects and (table := self._by_arrow(lines, in_array)) is not None:
            return table
        if not cursor.data[lines.start : lines.start + len(lines.text)].isascii():
            cursor.decode(lines.start, lines.start + len(lines.text))
        rows, starts = _parse_lines(cursor, bad, lines, in_array, of_objects)
        if not of_objects:
            name = "text" if self.declared is None else self.declared.names[0]
            rows = [{name: row} for row in rows]
        return converted(self._encode, rows, lambda row: cursor.place(starts[row]))

    def _by_arrow(self, lines: Lines, in_array: bool) -> pa.Table | None:
        table = arrow.parse(lines.text, blank_lines=not in_array)
        if table is None:
            return None
        if self.declared is not None and not _casts_plainly(table.schema, self.declared):
            return None
        try:
            return self._shape(table)
        except CastError:
            return None

    def _encode(self, rows: list[dict[str, Any]]) -> pa.Table:
        if self.columns is not None:
            rows = [{name: value for name, value in row.items() if name in self.columns} for row in rows]
        if self.declared is None:
            return encode_rows(rows, narrow=False)
        declared = self._wanted(self.declared)
        for name in (field.name for field in declared if field.type in _TEXT and not field.metadata):
            for row in rows:
                if not isinstance(row.get(name), str | None):
                    row[name] = json.dumps(row[name], ensure_ascii=False, separators=(",", ":"))
        return encode_rows(rows, declared=declared, narrow=False).select(declared.names)


def _content(file: DataFile) -> bytes:
    with file.open() as stream:
        return stream.read()


def _casts_plainly(found: pa.Schema, declared: pa.Schema) -> bool:
    """A cast to Json would parse the strings that look like JSON, and one to text would respell 1.0 as 1."""
    types = dict(zip(found.names, found.types, strict=True))
    return not any(
        any(isinstance(leaf, Json) for leaf in leaves(feature_of(field)))
        or (field.type in _TEXT and types.get(field.name, pa.null()) not in (pa.string(), pa.int64(), pa.null()))
        for field in declared
    )


def _has_an_object_a_line(cursor: Cursor) -> bool:
    """Whether the file is JSON Lines, even with a broken first line, and not an object over several lines."""
    while True:
        lines = _THREE_LINES.match(cursor.data, cursor.position)
        assert lines is not None
        first, second, third = (line.strip() for line in lines.groups())
        if second and first.endswith(b"}"):
            return not second.startswith((b",", b"}", b"]"))
        if third or cursor.final:
            return not second or (second.startswith(b"{") and second.endswith(b"}") and third in (b"{", b""))
        cursor.fill()


def _lines(cursor: Cursor) -> Iterator[Lines]:
    for _ in cursor.blocks():
        if (stop := cursor.lines_end()) > cursor.position:
            yield Lines(memoryview(cursor.data)[cursor.position : stop], cursor.position)
            cursor.position = stop


def _parse_lines(
    cursor: Cursor, bad: BadLines, lines: Lines, in_array: bool, of_objects: bool
) -> tuple[list[Any], list[int]]:
    """The rows of a block, and where each starts."""
    rows: list[Any] = []
    starts: list[int] = []
    start = lines.start
    for line in bytes(lines.text).splitlines(keepends=True):
        text = line.decode()
        try:
            for value in [only_value(text)] if in_array else list(values_in(text)):
                if of_objects and type(value) is not dict:
                    raise ValueError(f"a row must be a JSON object, but this is {json.dumps(value)[:30]}")
                rows.append(value)
                starts.append(start + len(line) - len(line.lstrip()))
        except LimitError as error:
            raise LimitError(f"{cursor.place(start)}: {error}") from None
        except ValueError as error:
            at, problem = problem_of(error, text.rstrip("\r\n"))
            bad.add(start + at, problem, "Correct it")
        start += len(line)
    return rows, starts


def _rows_of_columns(value: Any) -> list[dict[str, Any]]:
    """The rows of an object of columns. As in pandas, a column is a list, or an object with a key a row."""
    kinds = set(map(type, value.values())) if isinstance(value, dict) else {type(None)}
    if kinds <= {list} and len(set(map(len, value.values()))) < 2:
        return [dict(zip(value, row, strict=True)) for row in zip(*value.values(), strict=True)]
    if kinds == {dict}:
        keys = dict.fromkeys(key for column in value.values() for key in column)
        return [{name: column.get(key) for name, column in value.items()} for key in keys]
    raise ValueError("there is neither a list of rows nor an object of columns of one length")
