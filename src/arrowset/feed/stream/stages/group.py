"""`batch`: a row of lists for each group of adjacent rows."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from arrowset.feed.stream.batch.converting import table_of
from arrowset.feed.stream.batch.objects import Objects, filled, objects_in, place, with_types, without_rows
from arrowset.feed.stream.cursor import Cursor
from arrowset.feed.stream.stage import MOST_ROWS, Batches, Demand, Mixing, Stage
from arrowset.ops.group import grouped, run_starts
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
