"""The lengths by which the loader groups rows, read without the rows themselves."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from arrowset.errors import ArgumentError
from arrowset.schema.arrays import from_numpy, to_numpy
from arrowset.schema.base import Values
from arrowset.table import buffers
from arrowset.table.gather import join, plan
from arrowset.table.selection import IndexArray
from arrowset.table.view import View


def length_reader(view: View, name: str) -> Callable[[IndexArray], IndexArray]:
    """A function from rows to their lengths: of a list in items, of a string in bytes, or as integers give them."""
    stored, selection = view.locate(name)
    kind = stored.data.type
    if pa.types.is_integer(kind):
        return lambda rows: _numbers(view.column(name, rows).fill_null(0))
    if pa.types.is_fixed_size_list(kind):
        return np.zeros_like
    if kind.id not in (*buffers.LISTS, *buffers.STRINGS, *buffers.BINARIES):
        raise ArgumentError(f"group_by_length needs a column of lists, strings or lengths, but {name!r} holds {kind}.")

    def bounds_of(chunk: int) -> pa.Array:
        return from_numpy(np.asarray(buffers.offsets(stored.chunk(chunk))))

    def lengths(rows: IndexArray) -> IndexArray:
        gather = plan(stored.bounds, selection.resolve(rows))
        return _numbers(gather(lambda chunk: bounds_of(chunk)[1:])) - _numbers(gather(bounds_of))

    return lengths


def _numbers(values: Values) -> IndexArray:
    return to_numpy(join([values]))
