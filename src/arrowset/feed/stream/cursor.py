"""One reading of a stage, which cuts and joins its batches and knows the position of every row."""

from collections import deque
from typing import Any

from arrowset.feed.stream.batch.objects import joined
from arrowset.feed.stream.stage import MOST_ROWS, START, Batches, Demand, Position, Stage
from arrowset.table.view import View

_MOST_DROPPED = 16 * MOST_ROWS


class Cursor:
    """One reading of a stage."""

    def __init__(self, stage: Stage, position: Position | None = None) -> None:
        self._mark, self._to_drop = position or START
        self._demand = Demand()
        self._batches = stage.run(self._mark, self._demand)
        self._queue: deque[list[Any]] = deque()  # For each batch: the mark before it, the rows given, and its view.
        self._held = 0

    def position(self) -> Position:
        """Where the next row is."""
        return (self._queue[0][0], self._queue[0][1]) if self._queue else (self._mark, self._to_drop)

    def read(self, most: int) -> View | None:
        """One row or more, as far as the current batch goes. None at the end."""
        if not self._held and not self._fetch(most):
            return None
        entry = self._queue[0]
        view: View = entry[2]
        start, stop = entry[1], min(entry[1] + most, view.num_rows)
        entry[1] = stop
        self._held -= stop - start
        if stop == view.num_rows:
            self._queue.popleft()
        return view if stop - start == view.num_rows else view.slice(start, stop)

    def take(self, count: int) -> View | None:
        """Exactly `count` rows, unless they end sooner. None at the end."""
        parts = []
        while count and (part := self.read(count)):
            parts.append(part)
            count -= part.num_rows
        return joined(parts) if parts else None

    def available(self, count: int) -> int:
        """How many of the next `count` rows exist. They stay to be read."""
        while self._held < count and self._fetch(count - self._held):
            pass
        return min(self._held, count)

    def peek(self, count: int) -> View | None:
        """What `take` would give."""
        parts = []
        count = self.available(count)
        for _, start, view in self._queue:
            if count > 0:
                parts.append(view.slice(start, start + count))
                count -= parts[-1].num_rows
        return joined(parts) if parts else None

    def _fetch(self, rows: int) -> bool:
        while True:
            self._demand.rows = rows + min(self._to_drop, _MOST_DROPPED)
            view, after = next(self._batches, (None, None))
            if view is None:
                return False
            before, self._mark = self._mark, after
            dropped = min(self._to_drop, view.num_rows)
            self._to_drop -= dropped
            if dropped < view.num_rows:
                self._queue.append([before, dropped, view])
                self._held += view.num_rows - dropped
                return True


def passed_on(stage: Stage, position: Position | None, demand: Demand) -> Batches:
    """The batches of `stage`, marked with its positions."""
    source = Cursor(stage, position)
    while view := source.read(demand.rows):
        yield view, source.position()
