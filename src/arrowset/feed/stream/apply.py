"""The stage that runs an operation on each batch, and the operations on Arrow columns as its steps."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeAlias

import pyarrow as pa

from arrowset.errors import ColumnError, RowIndexError, listed
from arrowset.feed.stream.objects import Objects, encoded, objects_in, place, without_rows
from arrowset.feed.stream.select import Ordered, Take
from arrowset.feed.stream.stage import MOST_ROWS, Batches, Cursor, Demand, Stage, advanced
from arrowset.ops import columns
from arrowset.ops.call import Call
from arrowset.ops.cast import Cast, relabel_media
from arrowset.ops.specs import filter_op, map_op
from arrowset.ops.tokenize import Tokenize
from arrowset.schema.decode import decoder
from arrowset.schema.embed import holds_files
from arrowset.schema.fields import feature_of
from arrowset.table.view import View

Step: TypeAlias = Callable[[View, int], View]  # From a batch and the number of its first row to the new batch.

_CONCURRENT_BATCHES = 16


class Interrupted(Exception):
    """A step failed with `error` after it had turned the first `rows` rows of its batch into `output`."""

    def __init__(self, error: Exception, rows: int, output: View) -> None:
        self.error, self.rows, self.output = error, rows, output


@dataclass(frozen=True, eq=False)
class Apply(Stage):
    """Runs `step` on as many rows as are wanted, or on the whole batches that `call` asks for.

    `call` is that of a user's function. Any other step is tried on no rows to learn its schema.
    """

    step: Step
    call: Call | None = None
    drop_last: bool = False
    keeps_schema: bool = False

    def run(self, mark: Any, demand: Demand) -> Batches:
        position, start = mark or (None, 0)
        source, read, made = Cursor(self.inputs[0], position), 1, 1
        while True:
            position = source.position()
            view = self._next(source, min(-(-demand.rows * read // made), MOST_ROWS))
            if view is None:
                return
            try:
                output = self.step(view, start)
            except Interrupted as stop:
                failure = stop.error
                yield stop.output, (advanced(position, stop.rows), start + stop.rows)
                break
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
    if isinstance(stage, Apply) and stage.call is not None and not (stage.call.batched or stage.keeps_schema):
        return stage.over(lambda each: first_rows(each, count))
    return Take((stage,), count)


@dataclass(frozen=True)
class Rearrange:
    """One of the functions of `ops.columns`, with its argument."""

    function: Callable[[View, Any], View]
    argument: Any

    def __call__(self, batch: View, start: int) -> View:
        return self.function(batch, self.argument)


def without(view: View, names: tuple[str, ...]) -> View:
    """`remove_columns`. A stream's rows need not all have the same columns, so those that are missing do no harm."""
    return view.project([name for name in view.names if name not in names])


@dataclass(frozen=True)
class Declare:
    """Gives the columns of `schema` its types. If it is `whole`, it lists all the columns; those missing are null."""

    schema: pa.Schema
    whole: bool
    allows_others: bool = False

    def __call__(self, batch: View, start: int) -> View:
        names = self.schema.names
        others = [name for name in batch.names if name not in names]
        if self.whole and others and not self.allows_others:
            raise ColumnError(f"The rows have the columns {listed(others)}, which `features` lacks: {listed(names)}.")
        typed = encoded(
            batch.project([name for name in names if name in batch or not self.whole]), names, start, self.schema
        )
        typed = relabel_media(typed, self.schema)
        if not typed.schema.equals(self.schema, check_metadata=True):
            typed = Cast(self.schema)(typed, start).apply(typed)
        return typed.with_columns(batch.project(others)) if self.whole else batch.with_columns(typed)


@dataclass(frozen=True)
class Expressions:
    """`filter` with an Arrow expression, or `map` with a dict of them. They are bound to each schema that comes."""

    call: Call
    remove_columns: tuple[str, ...] = ()
    _bound: list[Any] = field(default_factory=list, init=False, repr=False)

    def __call__(self, batch: View, start: int) -> View:
        function = self.call.function
        text = str(list(map(str, function.values())) if isinstance(function, Mapping) else function)
        arrow = encoded(batch, [name for name in batch.names if name in text or "FieldPath" in text], start)
        if arrow is not batch or any(objects_in(batch, name) for name in batch.names):
            arrow = arrow.project([name for name in arrow.names if not objects_in(arrow, name)] or arrow.names[:1])
            arrow = encoded(arrow, arrow.names, start)
        if not self._bound or not self._bound[0].equals(arrow.schema):
            is_map = isinstance(function, Mapping)
            op = map_op(self.call, arrow.schema, None, None, True) if is_map else filter_op(self.call, arrow.schema)
            self._bound[:] = arrow.schema, op
        change = self._bound[1](arrow, start)
        written = change.new.column_names
        names = [name for name in batch.names if name in written or name not in self.remove_columns]
        return replace(change, names=tuple(dict.fromkeys([*names, *written]))).apply(batch)


@dataclass(frozen=True)
class Tokenizing:
    """`tokenize`. The job is taken to be as large as the text that has come so far."""

    op: Tokenize

    def __call__(self, batch: View, start: int) -> View:
        arrow = encoded(batch, self.op.columns, start)
        size = sum(arrow.locate(name)[0].row_bytes for name in self.op.columns) * (start + batch.num_rows)
        return replace(self.op, job_bytes=int(size))(arrow, start).apply(batch)


@dataclass(frozen=True)
class Decoding:
    """Decodes images and sound on threads."""

    threads: int

    def __call__(self, batch: View, start: int) -> View:
        decoded = []
        with ThreadPoolExecutor(self.threads) as pool:
            for each in batch.schema:
                if batch.num_rows > 1 and holds_files(each) and (decode := decoder(feature_of(each))):
                    values = list(pool.map(decode, batch.column(each.name).to_pylist()))
                    decoded.append(place(each.name, Objects(values, hint=each)))
        return batch.with_columns(View.of(decoded, batch.num_rows))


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
            yield columns.beside([view, added]), (source.position(), start)

    @property
    def schema(self) -> None:
        return None
