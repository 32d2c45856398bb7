"""The stages that put columns side by side: of several streams, or of a stream and a list."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from arrowset.errors import RowIndexError
from arrowset.feed.stream.batch.objects import Objects, place
from arrowset.feed.stream.cursor import Cursor
from arrowset.feed.stream.stage import MOST_ROWS, Batches, Demand
from arrowset.feed.stream.stages.select import Ordered
from arrowset.ops.columns import beside
from arrowset.table.view import View


@dataclass(frozen=True, eq=False)
class Beside(Ordered):
    """The columns of all inputs. Those of an input that has ended, which `names` lists, are None from there on."""

    names: tuple[tuple[str, ...], ...]

    def run(self, mark: Any, demand: Demand) -> Batches:
        sources = list(map(Cursor, self.inputs, mark or [None] * len(self.inputs)))
        while count := min(filter(None, [each.available(min(demand.rows, MOST_ROWS)) for each in sources]), default=0):
            views = [each.take(count) or _nones(names, count) for each, names in zip(sources, self.names, strict=True)]
            yield beside(views), [each.position() for each in sources]

    @property
    def num_shards(self) -> int:
        return 1


def _nones(names: Sequence[str], count: int) -> View:
    return View.of([place(name, Objects([None] * count)) for name in names], count)


@dataclass(frozen=True, eq=False)
class Added(Ordered):
    """`add_column`. `values` has one for each row, or more."""

    name: str
    values: Objects

    def run(self, mark: Any, demand: Demand) -> Batches:
        position, start = mark or (None, 0)
        source = Cursor(self.inputs[0], position)
        while view := source.read(min(demand.rows, max(len(self.values) - start, 1))):
            if start == len(self.values):
                raise RowIndexError(f"Column {self.name!r} has {start} values, but the stream has more rows.")
            added = View.of([place(self.name, self.values)], len(self.values)).slice(start, start + view.num_rows)
            start += view.num_rows
            yield beside([view, added]), (source.position(), start)

    @property
    def schema(self) -> None:
        return None
