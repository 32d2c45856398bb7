"""One pass over a stream, in batches that are as large as can be made without keeping the reader waiting."""

import time
from collections.abc import Iterator
from operator import length_hint
from typing import Any

from arrowset.feed.stream.batch.objects import Dicts
from arrowset.feed.stream.batch.showing import batches_of, rows_of
from arrowset.feed.stream.cursor import Cursor
from arrowset.feed.stream.stage import MOST_ROWS, START, Position, Stage, advanced, paced
from arrowset.formats.spec import Format
from arrowset.table.view import View

# A pass begins with one row. It then reads ahead for a share of its time so far, and at most for this long.
_AHEAD_SECONDS = 0.01
_AHEAD_SHARE = 0.25
# A column costs each stage some time a batch, however few its rows. Wide streams get ten times that on top.
_COLUMN_SECONDS = 1e-4
_COLUMNS_LIKE_DICTS = 5  # A batch of dicts costs a stage as much as this many columns.
_MOST_LARGE_BATCHES = 16


class Reading:
    """Knows the position of the next row that the caller will get, however many have been read ahead."""

    def __init__(self, stage: Stage | None, start: Position | None = None) -> None:
        self._stage, self.has_rows = stage, stage is not None
        self._position = start or START
        self._rows, self._size = 0, 1  # The rows read from that position, and those in one item.
        self._count, self._items = 0, iter(())  # How many items they make, and those not given yet.

    def position(self) -> Position:
        """Where the next row is."""
        return advanced(self._position, min((self._count - length_hint(self._items)) * self._size, self._rows))

    def items(self, format: Format, batch_size: int | None = None, drop_last: bool = False) -> Iterator[Any]:
        """Each row or, with `batch_size`, each batch."""
        if self._stage is None:
            return
        source, wanted, self._size = Cursor(self._stage, self._position), 1, batch_size or 1
        stages, spent = self._stage.num_open, 0.0
        while True:
            self._position, self._rows, began = source.position(), 0, time.perf_counter()
            view = source.take(wanted * batch_size) if batch_size else source.read(wanted)
            if view is None:
                return
            items = _items(view, format, batch_size, drop_last)
            spent += time.perf_counter() - began
            seconds = min(spent * _AHEAD_SHARE, _AHEAD_SECONDS) + _COLUMN_SECONDS * _columns_passed(view, stages)
            wanted = min(paced(wanted, began, seconds), max(MOST_ROWS // self._size, _MOST_LARGE_BATCHES))
            self._rows, self._count, self._items = view.num_rows, len(items), iter(items)
            yield from self._items


def _columns_passed(view: View, stages: int) -> int:
    """Dicts pass through the stages whole, once they have been made."""
    if isinstance(view, Dicts):
        return stages * _COLUMNS_LIKE_DICTS + (len(view.source.columns.schema) if view.source.columns else 0)
    return stages * len(view.schema)


def _items(view: View, format: Format, batch_size: int | None, drop_last: bool) -> list[Any]:
    if batch_size is None:
        return rows_of(view, format)
    return batches_of(
        view.slice(0, view.num_rows // batch_size * batch_size) if drop_last else view, format, batch_size
    )
