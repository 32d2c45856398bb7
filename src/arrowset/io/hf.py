"""Exchanging tables with the `datasets` package, so that both libraries map the same files.

A table of `datasets` is a grid of blocks, each a file with a list of steps replayed on it, and one array of row
indices for all columns. A view fits that form unless its columns have different scattered selections.
"""

import os
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from arrowset.extras import require
from arrowset.schema.arrays import from_numpy
from arrowset.schema.cast import cast_column
from arrowset.schema.fields import adopt, adopt_schema, export
from arrowset.table.concat import concat_rows
from arrowset.table.files import ArrowFile
from arrowset.table.selection import Range, as_array
from arrowset.table.stored import FileColumn
from arrowset.table.view import View

# `datasets` opens files again by path, in workers too, so what it was given is never pruned while this process lives.
_lent: dict[str, object] = {}


def can_lend(view: View) -> bool:
    """Whether `datasets` can read `view` from the files that it is in."""
    located = [view.locate(name) for name in view.names]
    if not located or not view.num_rows or not all(isinstance(stored, FileColumn) for stored, _ in located):
        return False
    if not all(file.is_current() and file.buffer[:6].to_pybytes() != b"ARROW1" for file in view.files):
        return False
    return _is_sliced(view) or len({(id(selection), len(stored.data)) for stored, selection in located}) == 1


def _is_sliced(view: View) -> bool:
    selections = (view.locate(name)[1] for name in view.names)
    return all(isinstance(selection, Range) and selection.rows.step == 1 for selection in selections)


def hf_tables(view: View) -> tuple[Any, Any]:
    """The data of `view` as a table of `datasets`, and its indices or None. In memory, unless `can_lend`."""
    tables = require("datasets.table")
    if not can_lend(view):
        return tables.InMemoryTable(export(view.table())), None
    _lent.update({file.path: file.lease for file in view.files})
    sliced = _is_sliced(view)
    runs = groupby(view.names, lambda name: (id(view.locate(name)[0].files), id(view.locate(name)[1])))
    data = tables.concat_tables([_mapped(view.project(list(names)), sliced) for _, names in runs], axis=1)
    if sliced:
        return data, None
    rows = as_array(view.locate(view.names[0])[1].resolve(range(view.num_rows)))
    return data, tables.InMemoryTable(pa.table({"indices": from_numpy(rows.astype(np.uint64))}))


def _mapped(view: View, sliced: bool) -> Any:
    """The table for columns that have their files and their selection in common."""
    tables = require("datasets.table")
    columns: list[Any] = [view.locate(name)[0] for name in view.names]
    positions = [column._index for column in columns]
    blocks = [tables.MemoryMappedTable.from_file(file.path).select(positions) for file in columns[0].files]
    table = tables.concat_tables([block.rename_columns(view.names) for block in blocks])
    selection: Any = view.locate(view.names[0])[1]
    return table.slice(selection.rows.start, view.num_rows) if sliced and view.num_rows < len(table) else table


def view_of(dataset: Any, schema: pa.Schema) -> View:
    """The rows of a dataset of `datasets`, whose features are `schema`. It has `files` if they could be shared."""
    view = _replayed(dataset.data)
    if view is None or view.names != schema.names or view.schema.types != schema.types:
        table = adopt(dataset.data.table)
        columns = [
            column if field.type == target.type else cast_column(field, column, target)
            for field, column, target in zip(table.schema, table.columns, schema, strict=True)
        ]
        view = View.from_table(pa.Table.from_arrays(columns, schema=schema))
    view = view.with_fields(schema)
    if dataset._indices is None:
        return view
    return view.select(dataset._indices.column(0).to_numpy().astype(np.int64))


def _replayed(table: Any) -> View | None:
    """The view of a table's files, or None if some of it is in memory or has gone through a step that we lack."""
    if hasattr(table, "blocks"):
        grid: list[list[Any]] = [[_replayed(block) for block in row] for row in table.blocks]
        if not grid or any(block is None for row in grid for block in row):
            return None
        return concat_rows(
            [View.of([b.placed(name) for b in row for name in b.names], row[0].num_rows) for row in grid]
        )
    if not hasattr(table, "path") or not _is_still_mapped(table):
        return None
    view = View.from_files([ArrowFile(table.path)])
    for step, arguments, options in table.replays:
        if (stepped := _step(view, step, [*arguments, *options.values()])) is None:
            return None
        view = stepped
    return view


def _is_still_mapped(table: Any) -> bool:
    """Whether the table's path still leads to the file that its buffers lie in. Linux can tell us that."""
    maps = Path("/proc/self/maps")
    if not maps.exists():
        return os.path.exists(table.path)
    name = os.fsencode(" " + os.path.realpath(table.path))
    spans = [line.split()[0].split(b"-") for line in maps.read_bytes().splitlines() if line.endswith(name)]
    buffers = [buffer for column in table.table.columns for chunk in column.chunks[:1] for buffer in chunk.buffers()]
    return any(
        int(low, 16) <= buffer.address < int(high, 16) for buffer in filter(None, buffers) for low, high in spans
    )


def _step(view: View, step: str, arguments: list[Any]) -> View | None:
    if step == "replace_schema_metadata":
        return view
    if step == "cast":
        return view if adopt_schema(arguments[0]).types == view.schema.types else None
    if step == "slice":
        start, length = arguments
        return view.slice(start, view.num_rows if length is None else start + length)
    if step == "select":
        return view.project([name if isinstance(name, str) else view.names[name] for name in arguments[0]])
    if step == "drop":
        return view.project([name for name in view.names if name not in arguments[0]])
    if step == "rename_columns":
        return view.rename(dict(zip(view.names, arguments[0], strict=True)))
    return None
