"""`pack`, which carries an unfinished row from one batch to the next."""

import base64
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa

from arrowset.feed.stream.batch.converting import encoded_where_possible, table_of
from arrowset.feed.stream.batch.objects import Objects, filled, place, typed, without_rows
from arrowset.feed.stream.cursor import Cursor
from arrowset.feed.stream.stage import Batches, Demand, Stage
from arrowset.ops.pack import Packing
from arrowset.table.view import View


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
