"""A view: named stored columns, in groups that each have a row selection.

Selecting rows composes the selections, and the column operations rearrange names, so none of them copies data. A
column that `map` wrote after a shuffle is in a group of its own, whose rows are already in order.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa

from arrowset.errors import ArgumentError, listed, missing_column
from arrowset.schema.arrays import one_column, without_columns
from arrowset.schema.base import Values
from arrowset.table.files import ArrowFile
from arrowset.table.gather import Plan, plan
from arrowset.table.selection import Range, Rows, Selection, combine_tokens, in_ranges, selection_of
from arrowset.table.stored import FileColumn, FileDigest, FileSet, Stored

Placed = tuple[pa.Field, Stored, Selection]

_BATCH_BYTES = 16 << 20


class View:
    """An immutable table. `columns` gives each name its stored data and its group, an index into `selections`."""

    __slots__ = ("__weakref__", "_columns", "_selections", "num_rows", "schema")

    def __init__(
        self, schema: pa.Schema, columns: dict[str, tuple[Stored, int]], selections: Sequence[Selection], num_rows: int
    ) -> None:
        self.schema = schema
        self.num_rows = num_rows
        self._columns = columns
        self._selections = selections

    @classmethod
    def of(cls, placed: Sequence[Placed], num_rows: int) -> "View":
        """A view of the given columns. Those with the same selection object, or an equal range, form a group."""
        groups: dict[object, tuple[int, Selection]] = {}
        columns = {}
        for field, stored, selection in placed:
            key = selection.rows if isinstance(selection, Range) else selection
            columns[field.name] = (stored, groups.setdefault(key, (len(groups), selection))[0])
        schema = pa.schema([field for field, _, _ in placed])
        if len(columns) < len(placed):
            repeated = [name for name, count in Counter(schema.names).items() if count > 1]
            raise ArgumentError(f"Column names must differ, but these are repeated: {listed(repeated)}. Rename them.")
        return cls(schema, columns, [selection for _, selection in groups.values()], num_rows)

    @classmethod
    def from_table(cls, table: pa.Table) -> "View":
        """A view of a table in memory."""
        return cls._whole(table, [Stored(column) for column in table.columns])

    @classmethod
    def from_files(cls, files: Sequence[ArrowFile]) -> "View":
        """A view of one or more files with the same schema, end to end."""
        source = FileSet(files)
        return cls._whole(source.table, [FileColumn(source, index) for index in range(source.table.num_columns)])

    @classmethod
    def _whole(cls, table: pa.Table, stored: Sequence[Stored]) -> "View":
        everything = Range(range(table.num_rows))
        return cls.of([(*pair, everything) for pair in zip(table.schema, stored, strict=True)], table.num_rows)

    @property
    def names(self) -> list[str]:
        return list(self._columns)

    @property
    def files(self) -> list[ArrowFile]:
        """The files that hold the columns."""
        file_sets = {id(stored.files): stored.files for stored, _ in self._columns.values()}
        return list(dict.fromkeys(file for files in file_sets.values() for file in files))

    @property
    def is_adjacent(self) -> bool:
        """Whether the rows follow one another in every stored column."""
        return all(isinstance(each, Range) and each.rows.step == 1 for each in self._selections)

    def __contains__(self, name: object) -> bool:
        return name in self._columns

    def locate(self, name: str) -> tuple[Stored, Selection]:
        """The data of a column, and which of its rows the view shows."""
        if name not in self._columns:
            raise missing_column(name, self._columns)
        stored, group = self._columns[name]
        return stored, self._selections[group]

    def placed(self, name: str) -> Placed:
        """A column as `View.of` takes it."""
        stored, selection = self.locate(name)
        return self.schema.field(name), stored, selection

    def select(self, rows: Selection | Rows) -> "View":
        """The view of the rows at the given positions."""
        outer = selection_of(rows)
        return View(self.schema, self._columns, [inner.then(outer) for inner in self._selections], len(outer))

    def slice(self, start: int, stop: int) -> "View":
        """The view of the rows `start..stop`, cut off at the end."""
        return self.select(Range(range(self.num_rows)[start:stop]))

    def project(self, names: Sequence[str]) -> "View":
        """The view of the given columns, in that order."""
        if list(names) == self.names:
            return self
        return View.of([self.placed(name) for name in names], self.num_rows)

    def rename(self, new_names: Mapping[str, str]) -> "View":
        """The view with some columns under other names."""
        renamed = []
        for field, stored, selection in map(self.placed, self._columns):
            renamed.append((field.with_name(new_names.get(field.name, field.name)), stored, selection))
        return View.of(renamed, self.num_rows)

    def with_fields(self, fields: Iterable[pa.Field]) -> "View":
        """The view with other features for some columns, which must be stored in the same way."""
        new = {field.name: field for field in fields}
        return View.of([(new.get(old.name, old), *self.locate(old.name)) for old in self.schema], self.num_rows)

    def with_columns(self, other: "View") -> "View":
        """The view with the columns of `other`, which is as long: in place of those with their names, else last."""
        names = {**self._columns, **other._columns}
        return View.of([(other if name in other else self).placed(name) for name in names], other.num_rows)

    def in_memory(self, sharing: "View | None" = None) -> "View":
        """The view with its columns copied into memory, but for those that the view `sharing` also has."""
        shared = {stored for stored, _ in sharing._columns.values()} if sharing is not None else set()
        columns = {
            name: (stored if stored in shared else stored.copied(), group)
            for name, (stored, group) in self._columns.items()
        }
        return View(self.schema, columns, self._selections, self.num_rows)

    def column(self, name: str, rows: Rows | None = None) -> Values:
        """The values of one column at the given positions, or all of them."""
        stored, selection = self.locate(name)
        return stored.gather(selection.resolve(range(self.num_rows) if rows is None else rows))

    def table(self, rows: Rows | None = None) -> pa.Table:
        """The rows at the given positions, or all of them."""
        rows = range(self.num_rows) if rows is None else rows
        if not self._columns:
            return without_columns(len(rows))
        resolved = [selection.resolve(rows) for selection in self._selections]
        plans: dict[tuple[int, int], Plan] = {}
        arrays = []
        for stored, group in self._columns.values():
            if (values := stored.without_plan(resolved[group])) is None:
                bounds = stored.bounds
                layout = (group, id(bounds) if len(bounds) > 2 else 0)
                if layout not in plans:
                    plans[layout] = plan(bounds, resolved[group])
                values = plans[layout](stored.chunk)
            arrays.append(values)
        return pa.Table.from_arrays(arrays, schema=self.schema)

    def stored_tables(self) -> list[pa.Table]:
        """A table for each column, with all that is stored in it: at least the values that the view shows."""
        return [one_column(field, stored.data) for field, stored, _ in map(self.placed, self._columns)]

    def row_bytes(self) -> float:
        """The estimated mean size of a row."""
        return sum(stored.row_bytes_at(self._selections[group]) for stored, group in self._columns.values())

    def rows_in(self, size: int = _BATCH_BYTES) -> int:
        """How many rows make up about `size` bytes; at least one."""
        return max(int(size / max(self.row_bytes(), 8)), 1)

    def batches(self, max_rows: int | None = None) -> Iterator[pa.Table]:
        """All the rows in order, in tables of about 16 MB and at most `max_rows` rows."""
        step = min(self.rows_in(), max_rows or self.num_rows or 1)
        for rows in in_ranges(self.num_rows, step):
            yield self.table(rows)

    def digest(self, file_digest: FileDigest) -> str:
        """A name that is equal only for views with the same content. `file_digest` names a file without a token."""
        tokens = [selection.token() for selection in self._selections]
        columns = [(stored.digest(file_digest), tokens[group]) for stored, group in self._columns.values()]
        return combine_tokens(self.schema.serialize().to_pybytes(), self.num_rows, columns)

    def __deepcopy__(self, memo: object) -> "View":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """Files go by path. Of data in memory, or in a file that has been replaced, only the selected rows go."""
        gone = {file for file in self.files if not file.is_current()}
        everything, groups, columns = Range(range(self.num_rows)), dict[Selection, int](), {}
        for name in self._columns:
            stored, selection = self.locate(name)
            stored = stored.apart_from(gone) if gone else stored
            if self.num_rows < stored.held_rows():
                stored, selection = Stored(self.column(name)), everything
            columns[name] = stored, groups.setdefault(selection, len(groups))
        return _unpickled, (self.schema.serialize().to_pybytes(), columns, list(groups), self.num_rows)


def _unpickled(schema: bytes, columns: dict[str, tuple[Stored, int]], selections: list[Selection], rows: int) -> View:
    return View(pa.ipc.read_schema(pa.py_buffer(schema)), columns, selections, rows)
