"""The stages whose rows are made of several: `batch` and `pack`."""

import base64
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from arrowset.feed.stream.converting import encoded_where_possible, table_of
from arrowset.feed.stream.objects import Objects, filled, objects_in, place, typed, with_types, without_rows
from arrowset.feed.stream.stage import MOST_ROWS, Batches, Cursor, Demand, Mixing, Stage
from arrowset.ops.group import grouped, run_starts
from arrowset.ops.pack import Packing
from arrowset.table.selection import IndexArray
from arrowset.table.view import View


@dataclass(frozen=True, eq=False)
class Grouped(Stage):
    """A row of lists for each run of equal `by_column`, or else for every `size` rows."""

    size: int | None
    by_column: tuple[str, ...]
    drop_last: bool

    def run(self, mark: Any, demand: Demand) -> Batches:
        source = Cursor(self.inputs[0], mark)
        while len(bounds := self._bounds(source, min(demand.rows, MOST_ROWS))) > 1:
            view = source.take(int(bounds[-1]))
            assert view is not None
            yield _lists(view, bounds), source.position()

    def _bounds(self, source: Cursor, wanted: int) -> IndexArray:
        """Where the next whole groups begin and end."""
        if self.size and not self.by_column:
            count = source.available(max(min(wanted, MOST_ROWS // self.size), 1) * self.size)
            whole = np.arange(0, count + 1, self.size)
            return whole if self.drop_last or whole[-1] == count else np.append(whole, count)
        count = wanted + 1
        while view := source.peek(count):
            bounds = np.append(0, run_starts(table_of(view.project(self.by_column))))
            if view.num_rows < count or len(bounds) > 1:
                return np.append(bounds, view.num_rows) if view.num_rows < count else bounds
            count *= 4
        return np.zeros(1, np.int64)

    @cached_property
    def schema(self) -> pa.Schema | None:
        schema = self.inputs[0].schema
        return None if schema is None else _lists(without_rows(schema), np.zeros(1, np.int64)).schema

    def mixed(self, mixing: Mixing) -> Stage:
        """Reading several shards at a time would tear the groups apart."""
        return self if self.by_column else super().mixed(mixing._replace(width=1))


def _lists(view: View, bounds: IndexArray) -> View:
    view = with_types(view)
    arrow = [name for name in view.names if not objects_in(view, name)]
    lists, spans = View.from_table(grouped(view.project(arrow).table(), bounds)), list(pairwise(bounds.tolist()))
    placed = []
    for name in view.names:
        values = None if name in lists else filled(view, name)
        placed.append(place(name, Objects([values[a:b] for a, b in spans])) if values else lists.placed(name))
    return View.of(placed, len(spans))


@dataclass(frozen=True, eq=False)
class Packed(Stage):
    """`pack`. Its mark holds the tokens of the unfinished row, which are the only data in any position."""

    packing: Packing

    def run(self, mark: Any, demand: Demand) -> Batches:
        position, start, carry = mark or (None, 0, None)
        if start is None:
            return
        source, carry = Cursor(self.inputs[0], position), from_text(carry) if isinstance(carry, str) else carry
        while view := source.take(self.packing.batch_size):
            rows, carry = self.packing.step(carry, self._tokens(view, start, carry), start)
            start += view.num_rows
            yield View.from_table(rows), (source.position(), start, carry)
        if carry is not None:
            yield View.from_table(self.packing.finish(carry)), (None, None, None)

    def _tokens(self, view: View, start: int, carry: pa.Table | None) -> pa.Table:
        """The columns that may be packed. After the first batch they are known, and so are their types."""
        if carry is not None:
            placed = [typed(view, name) for name in carry.column_names]
            for at, (field, stored, _) in enumerate(placed):
                if isinstance(stored, Objects) and stored.hint is None:
                    placed[at] = place(field.name, Objects(filled(view, field.name), hint=carry.field(at)))
            return table_of(View.of(placed, view.num_rows), start)
        names = self.packing.columns
        return table_of(view.project(names), start) if names else encoded_where_possible(view, start).table()

    @cached_property
    def schema(self) -> pa.Schema | None:
        schema = self.inputs[0].schema
        return None if schema is None else self.packing.step(None, without_rows(schema).table())[0].schema


def to_text(table: pa.Table) -> str:
    """A small table in a form that JSON holds."""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
        writer.write_table(table)
    return base64.b64encode(sink.getvalue()).decode()


def from_text(text: str) -> pa.Table:
    """The table that `to_text` was given."""
    table = pa.ipc.open_stream(base64.b64decode(text)).read_all()
    table.validate(full=True)
    return table
