"""The operations on whole columns, as steps: each encodes just the objects that it reads, and keeps the others."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import pyarrow as pa

from arrowset.errors import ColumnError, listed
from arrowset.feed.stream.batch.converting import decoded, encoded
from arrowset.feed.stream.batch.objects import (
    Dicts,
    Objects,
    objects_in,
    place,
)
from arrowset.ops.cast import Cast, relabel_media
from arrowset.ops.function.call import Call
from arrowset.ops.specs import filter_op, map_op
from arrowset.ops.tokenize import Tokenize
from arrowset.run.change import Change, Op
from arrowset.schema.decode import decoder
from arrowset.schema.embed import holds_files
from arrowset.schema.fields import feature_of
from arrowset.table.view import View


@dataclass(frozen=True)
class Rearrange:
    """One of the functions of `ops.columns`, with its argument."""

    function: Callable[[View, Any], View]
    argument: Any

    def __call__(self, batch: View, start: int) -> View:
        output = self.function(batch, self.argument)
        if isinstance(batch, Dicts) and not isinstance(output, Dicts) and len(output.names) < len(batch.names):
            return decoded(output, output.names)  # Or else they would hold on to the whole dicts.
        return output


def without(view: View, names: tuple[str, ...]) -> View:
    """`remove_columns`. A stream's rows need not all have the same columns, so those that are missing do no harm."""
    if isinstance(view, Dicts):
        for row, name in product(view.rows, names):
            row.pop(name, None)
        return Dicts(view.rows, view.source)
    removed = set(names)
    return view.project([name for name in view.names if name not in removed])


@dataclass(frozen=True)
class Declare:
    """Gives the columns of `schema` its types. If it is `whole`, it lists all the columns; those missing are null."""

    schema: pa.Schema
    whole: bool
    allows_others: bool = False

    def __call__(self, batch: View, start: int) -> View:
        names = self.schema.names
        others = [name for name in batch.names if self.schema.get_field_index(name) < 0]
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
        usable = [name for name in arrow.names if not objects_in(arrow, name)] or arrow.names[:1]
        arrow = encoded(arrow.project(usable), usable, start)
        if not self._bound or not self._bound[0].equals(arrow.schema):
            is_map = isinstance(function, Mapping)
            op = map_op(self.call, arrow.schema, None, None, True) if is_map else filter_op(self.call, arrow.schema)
            self._bound[:] = arrow.schema, op
        change: Change = self._bound[1](arrow, start)
        written = change.new.column_names
        names = [name for name in batch.names if name in written or name not in self.remove_columns]
        return replace(change, names=tuple(dict.fromkeys([*names, *written]))).apply(batch)


@dataclass(frozen=True)
class Tokenizing:
    """`tokenize`."""

    op: Tokenize

    def __call__(self, batch: View, start: int) -> View:
        return self.op(encoded(batch, self.op.columns, start), start).apply(batch)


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


@dataclass(frozen=True)
class OnFrames:
    """The operation of a dataset as it is, for the formats whose batch is a table."""

    op: Op
    remove_columns: tuple[str, ...] = ()

    def __call__(self, batch: View, start: int) -> View:
        batch = encoded(batch, batch.names, start)
        return without(self.op(batch, start).apply(batch), self.remove_columns)
