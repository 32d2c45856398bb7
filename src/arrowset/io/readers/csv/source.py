"""CSV and TSV: cells are read as text, and each column gets the one type that holds all of its cells.

The types are taken from the start of the data. When a later block does not fit them, what was read before cannot
simply be widened: 1.50 would become the text "1.5". So an eager load leaves a note in place of the column, and
`read_whole` reads that column again. A stream cannot take rows back, and raises unless they are still right.
"""

import re
import warnings
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import pyarrow as pa

from arrowset.errors import ArgumentError, LimitError, ParseError
from arrowset.io.readers import limits
from arrowset.io.readers.csv.cells import CellSource
from arrowset.io.readers.csv.file import Cells
from arrowset.io.readers.csv.types import (
    MARKER,
    MARKERS,
    TEXT,
    Spelling,
    first_number,
    is_text,
    type_of,
    without,
    words_array,
)
from arrowset.io.readers.source import FileSource, Span, converted, merge_small
from arrowset.schema.encode import encode_column
from arrowset.table.gather import join
from arrowset.table.view import View

_NOTE = "\0"
_SAMPLED_FILES = 16
_LOCAL_NUMBER = re.compile(r"-?\d+([,.' \u00a0\u202f]\d+)*,\d+(\.\d+)?")

Kinds = dict[str, int]


@dataclass(frozen=True, kw_only=True)
class CsvSource(CellSource):
    """Reads CSV files."""

    decimal: str | None = None
    thousands: str | None = None
    na_values: Any = None
    true_values: Sequence[str] | None = None
    false_values: Sequence[str] | None = None
    converters: Mapping[str, Callable[[str], Any]] | None = None
    _known: Kinds = field(default_factory=dict)
    """The kinds of cell that earlier passes found in each column."""

    hints = ("chunksize", "engine", "float_precision", "memory_map", "verbose", "warn_bad_lines")
    fixed: ClassVar[Mapping[str, tuple[object, ...]]] = {
        "index_col": (None, False),
        "lineterminator": (None, "\n", "\r"),
        "skipfooter": (0,),
        "mangle_dupe_cols": (True,),
        "error_bad_lines": (True,),
        **dict.fromkeys(("prefix", "dialect", "date_format"), (None,)),
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.decimal or ".") != 1 or len(self.thousands or ",") != 1 or self.thousands == (self.decimal or "."):
            raise ArgumentError(f"decimal={self.decimal!r} and thousands={self.thousands!r} must be two characters.")
        if not all(isinstance(name, str) for name in self.converters or ()):
            raise ArgumentError("The keys of `converters` must be column names.")

    def weights(self) -> Sequence[int]:
        """The bytes of each piece."""
        self._kinds  # noqa: B018  # Sampled once here, and not by each thread or worker.
        return super().weights()

    def read_whole(self, run: Callable[[FileSource], View]) -> View:
        """Read all the files, and then again each column whose type turned out wider than at their start."""
        latest = run(self)
        view = latest.project([name for name in latest.names if not name.startswith(_NOTE)])
        known: Kinds = {}
        while notes := [name.removeprefix(_NOTE).split(" ", 1) for name in latest.names if name.startswith(_NOTE)]:
            for flags, name in notes:
                known[name] = known.get(name, 0) | int(flags)
            again = tuple(dict.fromkeys(name for _, name in notes))
            latest = run(replace(self, _known=dict(known), columns=again))
            view = view.with_columns(latest.project(again))
        return view

    def looking_ahead(self, cast_to: pa.Schema | None) -> FileSource:
        """This source with the types of all its rows. Columns that will be cast to text are not parsed at all."""
        texts = {field.name: TEXT for field in cast_to or () if field.type in (pa.string(), pa.large_string())}
        return replace(self, _known=self._final_kinds | texts)

    def _tables(self, spans: Sequence[Span]) -> Iterator[pa.Table]:
        blocks = (cells for span in spans for cells in self._cells(span))
        if self.declared is not None:
            yield from map(self._as_declared, blocks)
        elif self.eager:
            yield from map(self._typed_or_noted, merge_small(cells.table for cells in blocks))
        else:
            kinds = dict(self._kinds)
            yield from (self._typed_in_stream(cells, kinds) for cells in blocks)

    @cached_property
    def _spelling(self) -> Spelling:
        markers = MARKERS if self._empty_is_null else ()
        true, false = (tuple(map(str, words or ())) for words in (self.true_values, self.false_values))
        return Spelling(self.decimal or ".", self.thousands, markers, true, false)

    def _columns(self, table: pa.Table) -> dict[str, pa.Array]:
        """The columns of a block, with null for the `na_values`."""
        columns = dict(zip(table.column_names, map(_one_array, table.columns), strict=True))
        for name, cells in columns.items() if self.na_values is not None and self.na_filter else ():
            words = self.na_values.get(name, ()) if isinstance(self.na_values, Mapping) else self.na_values
            words = [words] if isinstance(words, str | int | float) else words
            if name not in (self.converters or ()):
                spellings = (*map(str, words), *(f"{word}.0" for word in words if type(word) is int))
                columns[name] = without(cells, words_array(spellings))
        return columns

    def _table(self, block: pa.Table, convert: Callable[[str, pa.Array], pa.Array], known: Kinds) -> pa.Table:
        """The block with its columns converted, but for those that keep the type `known` of them."""
        columns = self._columns(block)
        parsed = self._spelling.parse_alike(columns, known)
        fields = []
        for name, cells in columns.items():
            if converter := (self.converters or {}).get(name):
                values = [converter(cell or "") for cell in cells.to_pylist()]
                column_field, columns[name] = encode_column(name, values, narrow=False)
            else:
                columns[name] = parsed[name] if name in parsed else convert(name, cells)
                column_field = pa.field(name, columns[name].type)
            fields.append(column_field)
        return pa.Table.from_arrays(list(columns.values()), schema=pa.schema(fields)) if fields else block

    @cached_property
    def _kinds(self) -> Kinds:
        """What the start of the data holds. A stream looks further, because it cannot read again."""
        if self.declared is not None:
            return {}
        return self._survey(limits.BLOCK_BYTES // (64 if self.eager else 1) + 1)

    @cached_property
    def _final_kinds(self) -> Kinds:
        return self._survey(None)

    def _survey(self, most_bytes: int | None) -> Kinds:
        kinds, left = dict(self._known), most_bytes
        # An error is raised again when that part is read. But it takes long to reach the limit a second time.
        with suppress(ParseError) if self.eager else suppress(ParseError, LimitError):
            for file in self.files[: most_bytes and _SAMPLED_FILES]:
                with closing(self._cells(Span(file, 0), most_bytes, quiet=True)) as blocks:
                    for block in blocks:
                        self._learn(kinds, file.name, self._columns(block.table))
                        if left is not None and (left := left - 2 * block.table.get_total_buffer_size()) <= 0:
                            return kinds
        return kinds

    def _learn(self, kinds: Kinds, file_name: str, columns: dict[str, pa.Array]) -> None:
        likely = {name: first_number(cells) for name, cells in columns.items() if name not in kinds and self.eager}
        confirmed = self._spelling.parse_alike(columns, likely)
        for name, cells in columns.items():
            flags = likely[name] if name in confirmed else self._spelling.parse(cells, kinds.get(name, 0))[0]
            if name not in kinds and is_text(flags):
                self._warn_of_commas(file_name, name, cells)
            kinds[name] = flags

    def _warn_of_commas(self, file_name: str, name: str, cells: pa.Array) -> None:
        if self.decimal or self.thousands or name in (self.converters or ()):
            return
        written = [cell.strip() for cell in cells[:50].to_pylist() if cell not in (None, *MARKERS)]
        odd = [cell for cell in written if "," in cell]
        if odd and all(map(_LOCAL_NUMBER.fullmatch, odd)) and not any(re.search(r"[^\W\d]", cell) for cell in written):
            warnings.warn(
                f"{file_name}: column {name!r} is read as text, because of values such as {odd[0]!r}. "
                'If they are numbers, pass decimal="," or thousands=",". Pass decimal="." to keep the text.',
                stacklevel=1,
            )

    def _typed_or_noted(self, block: pa.Table) -> pa.Table:
        notes = []

        def convert(name: str, cells: pa.Array) -> pa.Array:
            known = self._kinds.get(name, 0)
            flags, values = self._spelling.parse(cells, known)
            if values.type == type_of(known) and (known != MARKER or flags == MARKER):
                return values
            notes.append(f"{_NOTE}{flags} {name}")
            return pa.nulls(len(cells), type_of(known))

        table = self._table(block, convert, self._kinds)
        for note in notes:
            table = table.append_column(note, pa.nulls(len(table)))
        return table

    def _typed_in_stream(self, block: Cells, kinds: Kinds) -> pa.Table:
        def convert(name: str, cells: pa.Array) -> pa.Array:
            known = kinds.get(name, 0)
            flags, values = self._spelling.parse(cells, known)
            if known in (0, MARKER) and flags != known and (flags == MARKER or values.type != pa.string()):
                flags, values = self._spelling.parse(cells, self._final_kinds.get(name, 0))
            if known and is_text(flags) != is_text(known):
                raise self._changed_type(block, name, cells, known)
            kinds[name] = flags
            return values

        return self._shape(self._table(block.table, convert, {}))

    def _changed_type(self, block: Cells, name: str, cells: pa.Array, known: int) -> ParseError:
        def changes(row: int) -> bool:
            return is_text(self._spelling.parse(cells[: row + 1], known)[0]) != is_text(known)

        row = bisect_left(range(len(cells) - 1), True, key=changes)
        return ParseError(
            f"{block.place(row)}: column {name!r} was read as {type_of(known)} so far, which {cells[row].as_py()!r} "
            "changes, and a stream cannot take rows back. Declare the types with features=, or load without streaming."
        )

    def _as_declared(self, block: Cells) -> pa.Table:
        return converted(lambda rows: self._shape(self._table(rows, self._for_declared, {})), *block)

    def _for_declared(self, name: str, cells: pa.Array) -> pa.Array:
        """The cells in the form from which the declared type is one cast away."""
        assert self.declared is not None
        target = self.declared.field(name)
        if target.metadata or not pa.types.is_primitive(target.type):
            return self._spelling.cleaned(cells) if pa.types.is_decimal(target.type) else cells
        if pa.types.is_temporal(target.type):
            return self._spelling.cleaned(cells)
        values = self._spelling.parse(cells)[1]
        return self._spelling.standard(self._spelling.cleaned(cells)) if values.type == pa.string() else values


def _one_array(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else join([column])
