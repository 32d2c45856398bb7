"""A batch as users see it, in a format: the codecs of a dataset, extended to columns of objects."""

from typing import Any

import pyarrow as pa

from arrowset.errors import CastError
from arrowset.feed.stream.batch.converting import as_rows, encoded, table_of
from arrowset.feed.stream.batch.objects import dicts_in, filled, objects_in, with_types
from arrowset.formats.backends import BACKENDS
from arrowset.formats.codec import Codec, codec_for, transpose
from arrowset.formats.spec import Format
from arrowset.table.gather import join
from arrowset.table.view import View

_PACKAGES = {"jax": "jaxlib"}  # Where a format's tensors are defined, if not under its own name.


def for_format(view: View, format: Format) -> View:
    """`view` as it is converted soonest: every format but the plain one starts from Arrow data."""
    return view if format.type is None else with_types(view)


def rows_of(view: View, format: Format) -> list[Any]:
    """Each row on its own, for the stream's reader to keep."""
    if format.type is None and (dicts := dicts_in(view)):
        return dicts
    view = for_format(view, format)
    codec = codec_for(view.schema, format)
    if not codec.by_column:
        table = table_of(view)
        return codec_for(table.schema, format).rows(table)
    return as_rows(view, {name: column_of(view, name, codec, batched=False) for name in codec.names})


def batches_of(view: View, format: Format, size: int) -> list[Any]:
    """The rows in batches of `size`."""
    view = for_format(view, format)
    codec, starts = codec_for(view.schema, format), range(0, view.num_rows, size)
    if codec.by_column:
        return transpose({name: column_in_batches(view, name, codec, size) for name in codec.names}, len(starts))
    if format.type == "arrow" and not any(objects_in(view, name) for name in view.names):
        whole = codec.batch(view.table())
        return [whole.slice(start, size) for start in starts]
    tables = [table_of(view.slice(start, start + size)) for start in starts]
    return [codec_for(table.schema, format).batch(table) for table in tables]


def column_in_batches(view: View, name: str, codec: Codec, size: int) -> list[Any]:
    """One column as it stands in each batch of `size` rows."""
    starts = range(0, view.num_rows, size)
    if len(starts) == 1:
        return [column_of(view, name, codec, batched=True)]
    if codec.format.type is None:
        values = column_of(view, name, codec, batched=True)
        return [values[start : start + size] for start in starts]
    if objects_in(view, name):
        return [column_of(view.slice(start, start + size), name, codec, batched=True) for start in starts]
    chunk = join([view.column(name)])
    if isinstance(chunk, pa.ChunkedArray):
        return [codec.column(name, chunk.slice(start, size)) for start in starts]
    span = codec.converter(name).spanner(chunk)
    return [span(start, min(start + size, view.num_rows)) for start in starts]


def column_of(view: View, name: str, codec: Codec, batched: bool) -> Any:
    """One column as it stands in a batch, or else in each row."""
    values = filled(view, name)
    if type(values) is not list:
        return codec.column(name, values) if batched else codec.cells(name, values)
    format = codec.format
    if format.type is None:
        return values
    package = _PACKAGES.get(format.type, format.type)
    if package != "numpy" and all(kind.__module__.startswith(package) for kind in set(map(type, values))):
        # Tensors that a function made keep their dtype and device.
        return BACKENDS[format.type](format.kwargs).stack(values) if batched else values
    try:
        column = encoded(view.project([name]), [name])
    except CastError:  # Nothing that a tensor could hold.
        return values
    return column_of(column, name, codec_for(column.schema, format), batched)
