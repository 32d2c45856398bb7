"""Columns of Python objects, which stand in a batch beside the Arrow ones.

What a generator or a function gives is not encoded until an operation needs Arrow data. So tensors, images, tuples and
objects of any other class come out of a stream as they went in, and no value depends on the others in its batch.

Arrow data that a function was shown stays as objects too, so that the next stage and the reader do not decode it again.
Such a column remembers its origin, and `typed` goes back to that without encoding anything.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import chain, repeat
from typing import Any, NamedTuple

import pyarrow as pa

from arrowset.formats.codec import codec_for
from arrowset.formats.spec import PLAIN
from arrowset.ops.function.lazy import are_identical
from arrowset.schema.base import Values
from arrowset.schema.objects import split_dicts
from arrowset.table import gather
from arrowset.table.selection import Range, Rows, Selection, selection_of
from arrowset.table.stored import Stored
from arrowset.table.view import Placed, View

ABSENT: Any = object()  # Stands for a key that one row lacks and others have.
_NULL = pa.null()
_MOST_BYTES_COPIED = 1 << 20


class Objects(Stored):
    """With `gaps`, some of the `values` may be `ABSENT`. `hint` is the field that they were read from.

    `origin` is a column with the same values and a known type. Values that can be changed in place have none.
    """

    row_bytes = 8.0
    origin: Placed | None = None

    def __init__(self, values: list[Any], gaps: bool = False, hint: pa.Field | None = None) -> None:
        self.values, self.gaps, self.hint = values, gaps, hint

    def __len__(self) -> int:
        return len(self.values)

    def gather(self, rows: Rows) -> list[Any]:
        return _picked(self.values, rows)


class _Key(Objects):
    """One key of `values`, which are dicts."""

    def __init__(self, values: list[dict[str, Any]], gaps: bool, key: str, source: "Source") -> None:
        super().__init__(values, gaps, source.hints.get(key))
        self.key, self._before = key, source.columns

    def gather(self, rows: Rows) -> list[Any]:
        return list(map(dict.get, super().gather(rows), repeat(self.key), repeat(ABSENT)))

    @cached_property
    def origin(self) -> Placed | None:  # type: ignore[override]
        before, key = self._before, self.key
        if before is not None and key in before and are_identical(self.gather(range(len(self))), before.column(key)):
            return typed(before, key)
        return None


class Source(NamedTuple):
    """What dicts remember of the Arrow columns that they were made from.

    `columns` are those with an origin, as they were before any function changed the dicts. Of the others, whose values
    may be large, there are only `hints`, and a function that replaces such a value must drop its hint.
    """

    columns: View | None
    hints: Mapping[str, pa.Field]

    def select(self, rows: Selection | Rows) -> "Source":
        """The source of some of the dicts."""
        return self if self.columns is None else Source(self.columns.select(rows), self.hints)


NO_SOURCE = Source(None, {})


class Dicts(View):
    """A batch of dicts that nothing else refers to. Its columns are not even listed until one is asked for."""

    def __init__(self, rows: list[dict[str, Any]], source: Source = NO_SOURCE) -> None:
        self.rows, self.num_rows, self.source = rows, len(rows), source
        self._selections = [Range(range(len(rows)))]

    @cached_property
    def _columns(self) -> dict[str, tuple[Stored, int]]:  # type: ignore[override]
        rows, count = self.rows, len(set().union(*self.rows))
        names = rows[0] if len(rows[0]) == count else dict.fromkeys(chain.from_iterable(rows))
        gaps = sum(map(len, rows)) < count * len(rows)
        return {name: (_Key(rows, gaps, name, self.source), 0) for name in names}

    @cached_property
    def schema(self) -> pa.Schema:
        return _untyped(tuple(self._columns))

    def select(self, rows: Selection | Rows) -> View:
        chosen = selection_of(rows)
        if not len(chosen):  # No dict would be left to name the columns.
            return super().select(chosen)
        return Dicts(_picked(self.rows, chosen.resolve(range(len(chosen)))), self.source.select(chosen))


def _picked(values: list[Any], rows: Rows) -> list[Any]:
    if isinstance(rows, range) and rows.step == 1:
        return values[rows.start : rows.stop]
    return list(map(values.__getitem__, rows if isinstance(rows, range) else rows.tolist()))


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


def typed(view: View, name: str) -> Placed:
    """A column, or its origin if it has one."""
    placed = _, stored, selection = view.placed(name)
    if isinstance(stored, Objects) and (origin := stored.origin):
        return origin[0].with_name(name), origin[1], origin[2].then(selection)
    return placed


def with_types(view: View) -> View:
    """`view` with the origin of each column that has one."""
    is_new = isinstance(view, Dicts) and view.source.columns is None
    if is_new or not any(getattr(view.locate(name)[0], "origin", None) for name in view.names):
        return view
    return View.of([typed(view, name) for name in view.names], view.num_rows)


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
    dicts = [view.rows for view in views if isinstance(view, Dicts) and view.source is NO_SOURCE]
    if len(dicts) == len(views):
        return Dicts(list(chain.from_iterable(dicts)))
    views = list(map(with_types, views))
    names = dict.fromkeys(chain.from_iterable(view.names for view in views))
    return View.of([_joined_column(views, name) for name in names], sum(view.num_rows for view in views))


def _joined_column(views: Sequence[View], name: str) -> Placed:
    present = [view for view in views if name in view]
    held = [objects_in(view, name) for view in present]
    fields = [objects.hint if objects else view.schema.field(name) for objects, view in zip(held, present, strict=True)]
    alike = all(field is not None and field.equals(fields[0], check_metadata=True) for field in fields)
    gaps = len(present) < len(views) or any(objects and objects.gaps for objects in held)
    if alike and not gaps and not any(held):
        # Small parts are copied into one chunk, from which rows are gathered soonest.
        is_small = views[0].locate(name)[0].row_bytes * sum(view.num_rows for view in views) < _MOST_BYTES_COPIED
        parts = [view.column(name) for view in views]
        return place_arrow(fields[0], gather.join(parts) if is_small else gather.chain(parts))
    values: list[Any] = []
    for view in views:
        values += python_values(view, name)
    return place(name, Objects(values, gaps, fields[0] if alike else None))
