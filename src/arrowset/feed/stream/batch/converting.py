"""Turning the columns of a batch from Arrow data into objects, and back. Neither is done until a stage needs it."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa

from arrowset.errors import CastError
from arrowset.feed.stream.batch.objects import (
    ABSENT,
    NO_SOURCE,
    Dicts,
    Objects,
    Source,
    filled,
    objects_in,
    place,
    place_arrow,
    python_values,
    typed,
)
from arrowset.formats.codec import transpose
from arrowset.ops.function.lazy import is_mutable
from arrowset.schema.encode import encode_column
from arrowset.table.view import Placed, View


def decoded(view: View, names: Iterable[str]) -> View:
    """`view` with each of the columns `names` as a list of objects of its own."""
    new = {name: _decoded(view, name) for name in names if type(view.locate(name)[0]) is not Objects}
    return _replaced(view, new)


def _decoded(view: View, name: str) -> Placed:
    origin = field, stored, _ = typed(view, name)
    values = python_values(view, name)
    if isinstance(stored, Objects):
        return place(name, Objects(values, stored.gaps, stored.hint))
    objects = Objects(values, hint=field)
    objects.origin = None if is_mutable(field) else origin
    return place(name, objects)


def as_dicts(view: View) -> View:
    """`view` as a dict for each row, if all its columns are objects."""
    columns = {name: objects for name in view.names if (objects := objects_in(view, name))}
    if len(columns) < len(view.names):
        return view
    known = [name for name, each in columns.items() if each.origin]
    hints = {name: each.hint for name, each in columns.items() if each.hint is not None and not each.origin}
    source = Source(view.project(known) if known else None, hints) if known or hints else NO_SOURCE
    return Dicts(as_rows(view, {name: view.column(name) for name in columns}), source)


def as_rows(view: View, columns: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    """The rows of the converted `columns` of `view`, each with the keys that it came with."""
    rows = transpose(columns, view.num_rows)
    for name in columns:
        if (objects := objects_in(view, name)) and objects.gaps:
            for row, value in zip(rows, view.column(name), strict=True):
                if value is ABSENT:
                    del row[name]
    return rows


def encoded(view: View, names: Iterable[str], first_row: int = 0, declared: pa.Schema | None = None) -> View:
    """`view` with those of the columns `names` that it has as Arrow data. Objects get the types of `declared`."""
    new = {}
    for name in names:
        if name in view and objects_in(view, name):
            new[name] = _, stored, _ = typed(view, name)
            if isinstance(stored, Objects):
                field, values = declared.field(name) if declared else None, filled(view, name)
                new[name] = place_arrow(
                    *encode_column(name, values, declared=field, hint=stored.hint, first_row=first_row)
                )
    return _replaced(view, new)


def _replaced(view: View, new: Mapping[str, Placed]) -> View:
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
