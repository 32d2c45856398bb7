"""The stage that runs an operation, its step, on each batch."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import pyarrow as pa

from arrowset.feed.stream.batch.objects import without_rows
from arrowset.feed.stream.cursor import Cursor
from arrowset.feed.stream.stage import MOST_ROWS, Batches, Demand, Stage, advanced, paced
from arrowset.feed.stream.stages.select import Take
from arrowset.feed.stream.steps.columns import Declare
from arrowset.formats.frames import FRAMES
from arrowset.ops.function.call import Call
from arrowset.table.view import View

Step: TypeAlias = Callable[[View, int], View]  # From a batch and the number of its first row to the new batch.

_CONCURRENT_BATCHES = 16
# However many rows are wanted, a step takes on few at first, and then about this long: they may be decoded images.
_FIRST_ROWS = 64
_STEP_SECONDS = 0.1


class Interrupted(Exception):
    """A step failed with `error` after it had turned the first `rows` rows of its batch into `output`."""

    def __init__(self, error: Exception, rows: int, output: View) -> None:
        self.error, self.rows, self.output = error, rows, output


@dataclass(frozen=True, eq=False)
class Apply(Stage):
    """Runs `step` on as many rows as are wanted, or on the whole batches that `call` asks for.

    `call` is that of a user's function. A step without one is tried on no rows to learn its schema.
    """

    step: Step
    call: Call | None = None
    drop_last: bool = False
    keeps_schema: bool = False

    def run(self, mark: Any, demand: Demand) -> Batches:
        position, start = mark or (None, 0)
        source, read, made, most = Cursor(self.inputs[0], position), 1, 1, _FIRST_ROWS
        while True:
            position = source.position()
            # One dropped row says little, and in a chain of filters each would double what the others ask for.
            wanted = -(-demand.rows * (read - (read > made)) // made)
            view = self._next(source, min(wanted, most))
            if view is None:
                return
            began = time.perf_counter()
            try:
                output = self.step(view, start)
            except Interrupted as stop:
                failure = stop.error
                yield stop.output, (advanced(position, stop.rows), start + stop.rows)
                break
            most = paced(most, began, _STEP_SECONDS)
            start, read, made = start + view.num_rows, read + view.num_rows, made + output.num_rows
            yield output, (source.position(), start)
        raise failure

    def _next(self, source: Cursor, wanted: int) -> View | None:
        call = self.call
        if call is None or call.rowwise:
            return source.read(wanted)
        size = call.batch_size if call.batched else 1
        if size is None:
            return source.take(1 << 62)
        at_once = MOST_ROWS // 2 if call.is_async else wanted  # Async calls only overlap if they start together.
        view = source.take(max(at_once // size, _CONCURRENT_BATCHES if call.is_async else 1) * size)
        count = view.num_rows - view.num_rows % size if view else 0
        return view if not (view and self.drop_last) else view.slice(0, count) if count else None

    @cached_property
    def schema(self) -> pa.Schema | None:
        if self.call is not None and not self.keeps_schema:
            return None
        schema = self.inputs[0].schema
        if schema is None and isinstance(self.step, Declare) and self.step.whole:
            return self.step.schema
        return schema if schema is None or self.keeps_schema else self.step(without_rows(schema), 0).schema

    def pieces(self) -> list[Stage]:
        if self.call is not None and (self.call.with_indices or self.drop_last):
            return [self]
        return [replace(self, inputs=(piece,)) for piece in self.inputs[0].pieces()]


def first_rows(stage: Stage, count: int) -> Stage:
    """`take`. It goes before the functions that give a row for each row, which then see no others."""
    call = stage.call if isinstance(stage, Apply) and not stage.keeps_schema else None
    if call is not None and not call.batched and call.format.type not in FRAMES:
        return stage.over(lambda each: first_rows(each, count))
    return Take((stage,), count)
