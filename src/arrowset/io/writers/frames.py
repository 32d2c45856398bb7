"""Batches as pandas frames of scalars, and writing those to an SQL table."""

from typing import Any

import pyarrow as pa

from arrowset.extras import require
from arrowset.io.writers.batches import Batches
from arrowset.io.writers.cells import nested_as_json


def scalar_frame(table: pa.Table, start: int) -> Any:
    """A frame indexed from `start`, with JSON for lists and dicts. Integers beside nulls stay integers."""
    pandas = require("pandas")

    def nullable(arrow_type: pa.DataType) -> Any:
        return pandas.ArrowDtype(arrow_type) if pa.types.is_integer(arrow_type) or arrow_type == pa.bool_() else None

    frame = nested_as_json(table).to_pandas(types_mapper=nullable)
    frame.index = pandas.RangeIndex(start, start + len(frame))
    return frame


def write_sql(batches: Batches, name: str, connection: Any, options: dict[str, Any]) -> int:
    """Insert all rows, and return their number. `options` are those of `DataFrame.to_sql`."""
    view = batches.view
    frames = batches.render("Writing SQL", scalar_frame) if view.num_rows else [scalar_frame(view.table(), 0)]
    options = {"index": False, **options}
    for frame in frames:
        frame.to_sql(name, connection, **options)
        options["if_exists"] = "append"
    return view.num_rows
