"""The columns and features of streams that are to be combined. No value is converted."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from arrowset.feed.stream.batch.converting import encoded_where_possible
from arrowset.feed.stream.batch.objects import with_nulls, without_rows
from arrowset.feed.stream.cursor import Cursor
from arrowset.feed.stream.stage import Stage, Through
from arrowset.feed.stream.stages.apply import Apply
from arrowset.feed.stream.stages.beside import Beside
from arrowset.ops.columns import beside
from arrowset.ops.concat import check_agreement
from arrowset.schema.widen import common_schema
from arrowset.table.view import View

_ROWS_THAT_SHOW_TYPES = 5


@dataclass(frozen=True, eq=False)
class Typed(Through):
    """Its input, with the features of the whole combination."""

    seen: pa.Schema | None = field(repr=False)  # Not a part of the stream's identity, as first rows may be random.

    @property
    def schema(self) -> pa.Schema | None:
        return self.seen


def lined_up(stages: Sequence[Stage]) -> tuple[Stage, ...]:
    """The stages with the same columns, to go end to end or in turn. A column that one lacks is null there."""
    check_agreement([stage.schema for stage in stages if stage.schema is not None])
    heads = list(map(_head, stages))
    schema = common_schema([encoded_where_possible(head).table() for head in heads])
    names = dict.fromkeys(name for head in heads for name in head.names)
    whole = pa.schema([schema.field(name) if name in schema.names else pa.field(name, pa.null()) for name in names])
    seen = whole if len(schema) == len(whole) else None

    def fitted(stage: Stage) -> Stage:
        if stage.schema is not None and stage.schema.equals(whole, check_metadata=True):
            return stage
        return Typed((Apply((stage,), _Filled(whole)),), seen)

    return tuple(map(fitted, stages))


def side_by_side(stages: Sequence[Stage]) -> Stage:
    """The columns of all `stages`, whose names must differ."""
    heads = list(map(_head, stages))
    names = beside([head.slice(0, 0) for head in heads]).names
    schema = pa.schema([each for head in heads for each in encoded_where_possible(head).schema])
    stage = Beside(tuple(stages), tuple(tuple(head.names) for head in heads))
    return Typed((stage,), schema if len(schema) == len(names) else None)


def _head(stage: Stage) -> View:
    """A batch that shows the columns. Where they are not known, it takes running the stage for a few rows."""
    if stage.schema is not None:
        return without_rows(stage.schema)
    return Cursor(stage).take(_ROWS_THAT_SHOW_TYPES) or View.of([], 0)


@dataclass(frozen=True)
class _Filled:
    schema: pa.Schema = field(repr=False)

    def __call__(self, batch: View, start: int) -> View:
        return with_nulls(batch, self.schema)
