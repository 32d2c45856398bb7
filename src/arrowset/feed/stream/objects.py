"""Columns of Python objects, which stand in a batch beside the Arrow ones.

What a generator or a function gives is not encoded until an operation needs Arrow data. So tensors, images, tuples and
objects of any other class come out of a stream as they went in, and no value depends on the others in its batch.
"""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import chain, repeat
from typing import Any

import pyarrow as pa

from arrowset.errors import CastError
from arrowset.formats.codec import codec_for
from arrowset.formats.spec import PLAIN
from arrowset.schema.base import Values
from arrowset.schema.encode import encode_column
from arrowset.schema.objects import split_dicts
from arrowset.table.gather import join
from arrowset.table.selection import Range, Rows, Selection, selection_of
from arrowset.table.stored import Stored
from arrowset.table.view import Placed, View

ABSENT: Any = object()  # Stands for a key that one row lacks and others have.
_NULL = pa.null()


class Objects(Stored):
    """With `gaps`, some of the `values` may be `ABSENT`. `hint` is the field that they were read from."""

    row_bytes = 8.0

    def __init__(self, values: list[Any], gaps: bool = False, hint: pa.Field | None = None) -> None:
        self.values, self.gaps, self.hint = values, gaps, hint

    def __len__(self) -> int:
        return len(self.values)

    def gather(self, rows: Rows) -> list[Any]:
        if isinstance(rows, range) and rows.step == 1:
            return self.values[rows.start : rows.stop]
        return list(map(self.values.__getitem__, rows if isinstance(rows, range) else rows.tolist()))


class _Key(Objects):
    """One key of `values`, which are dicts."""

    def __init__(self, values: list[dict[str, Any]], gaps: bool, key: str) -> None:
        super().__init__(values, gaps)
        self.key = key

    def gather(self, rows: Rows) -> list[Any]:
        return list(map(dict.get, super().gather(rows), repeat(self.key), repeat(ABSENT)))


class Dicts(View):
    """A batch of dicts that nothing else refers to. Its columns are not even listed until one is asked for."""

    def __init__(self, rows: list[dict[str, Any]]) -> None:
        self.rows, self.num_rows = rows, len(rows)
        self._selections = [Range(range(len(rows)))]

    @cached_property
    def _columns(self) -> dict[str, tuple[Stored, int]]:  # type: ignore[override]
        rows, count = self.rows, len(set().union(*self.rows))
        names = rows[0] if len(rows[0]) == count else dict.fromkeys(chain.from_iterable(rows))
        gaps = sum(map(len, rows)) < count * len(rows)
        return {name: (_Key(rows, gaps, name), 0) for name in names}

    @cached_property
    def schema(self) -> pa.Schema:
        return _untyped(tuple(self._columns))

    def select(self, rows: Selection | Rows) -> View:
        chosen = selection_of(rows)
        if not len(chosen):  # No dict would be left to name the columns.
            return super().select(chosen)
        return Dicts(Objects(self.rows).gather(chosen.resolve(range(len(chosen)))))


@lru_cache(16)
def _untyped(names: tuple[str, ...]) -> pa.Schema:
    return pa.schema([pa.field(name, _NULL) for name in names])


def place(name: str, objects: Objects) -> Placed:
    """A column of objects as `View.of` takes it. Its field says nothing but the name."""
    return pa.field(name, _NULL), objects, Range(range(len(objects)))


def place_arrow(field: pa.Field, values: Values) -> Placed:
    """An Arrow column as `View.of` takes it."""
    return field, Stored(values), Range(range(len(values)))


def objects_in(view: View, name: str) -> Objects | None:
    """The objects behind a column, unless it is Arrow data."""
    stored = view.locate(name)[0]
    return stored if isinstance(stored, Objects) else None


def columns_of(rows: Sequence[Mapping[str, Any]]) -> dict[str, Objects]:
    """One or more rows as columns."""
    if (columns := split_dicts(rows)) is not None:
        return {name: Objects(values) for name, values in columns.items()}
    names = dict.fromkeys(chain.from_iterable(rows))
    return {name: Objects([row.get(name, ABSENT) for row in rows], gaps=True) for name in names}


def dicts_in(view: View) -> list[dict[str, Any]] | None:
    """The rows of a batch that is held as dicts."""
    return view.rows if isinstance(view, Dicts) else None


def python_values(view: View, name: str) -> list[Any]:
    """The values of a column as a row shows them, and `ABSENT` in the rows that lack it."""
    if name not in view:
        return [ABSENT] * view.num_rows
    values = view.column(name)
    return values if type(values) is list else codec_for(view.schema, PLAIN).cells(name, values)  # type: ignore[return-value]


def filled(view: View, name: str) -> Any:
    """The Arrow data of a column, or the list of its objects with None in its gaps."""
    values, objects = view.column(name), objects_in(view, name)
    return [None if value is ABSENT else value for value in values] if objects and objects.gaps else values


def encoded(view: View, names: Iterable[str], first_row: int = 0, declared: pa.Schema | None = None) -> View:
    """`view` with those of the columns `names` that it has as Arrow data, in the types of `declared` if given."""
    new = {}
    for name in names:
        if name in view and (objects := objects_in(view, name)):
            field = declared.field(name) if declared else None
            values = filled(view, name)
            new[name] = place_arrow(
                *encode_column(name, values, declared=field, hint=objects.hint, first_row=first_row)
            )
    return View.of([new.get(name) or view.placed(name) for name in view.names], view.num_rows) if new else view


def encoded_where_possible(view: View, first_row: int = 0) -> View:
    """The columns of `view` that Arrow can hold."""
    placed = []
    for name in view.names:
        with suppress(CastError):
            placed.append(encoded(view.project([name]), [name], first_row).placed(name))
    return View.of(placed, view.num_rows)


def table_of(view: View, first_row: int = 0) -> pa.Table:
    """All of `view` as Arrow data."""
    return encoded(view, view.names, first_row).table()


def with_nulls(view: View, schema: pa.Schema) -> View:
    """`view` with a column of nulls for each field of `schema` that it lacks."""
    if all(name in view for name in schema.names):
        return view
    lacking = [place_arrow(field, pa.nulls(view.num_rows, field.type)) for field in schema if field.name not in view]
    return View.of([*map(view.placed, view.names), *lacking], view.num_rows)


def without_rows(schema: pa.Schema) -> View:
    """A batch on which an operation can be tried."""
    return View.from_table(pa.Table.from_batches([], schema))


def joined(views: Sequence[View]) -> View:
    """Batches end to end. A column whose type differs between them becomes objects, so that no value changes."""
    if len(views) == 1:
        return views[0]
    if all(dicts := [dicts_in(view) for view in views]):
        return Dicts(list(chain.from_iterable(dicts)))  # type: ignore[arg-type]
    names = dict.fromkeys(chain.from_iterable(view.names for view in views))
    return View.of([_joined_column(views, name) for name in names], sum(view.num_rows for view in views))


def _joined_column(views: Sequence[View], name: str) -> Placed:
    present = [view for view in views if name in view]
    held = [objects_in(view, name) for view in present]
    fields = [objects.hint if objects else view.schema.field(name) for objects, view in zip(held, present, strict=True)]
    alike = all(field is not None and field.equals(fields[0], check_metadata=True) for field in fields)
    gaps = len(present) < len(views) or any(objects and objects.gaps for objects in held)
    if alike and not gaps and not any(held):
        return place_arrow(fields[0], join([view.column(name) for view in views]))
    values: list[Any] = []
    for view in views:
        values += python_values(view, name)
    return place(name, Objects(values, gaps, fields[0] if alike else None))
