"""Several streams as one: interleaved, or side by side."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from arrowset.feed.stream.apply import Apply, Rearrange
from arrowset.feed.stream.chain import picked
from arrowset.feed.stream.objects import (
    Objects,
    encoded_where_possible,
    joined,
    objects_in,
    place,
    with_nulls,
    without_rows,
)
from arrowset.feed.stream.select import Ordered
from arrowset.feed.stream.shuffle import Seeded
from arrowset.feed.stream.stage import MOST_ROWS, Batches, Cursor, Demand, Stage, Through
from arrowset.ops.columns import beside
from arrowset.ops.concat import Conform, check_agreement
from arrowset.schema.widen import common_schema
from arrowset.table.selection import IndexArray
from arrowset.table.view import View

_ROWS_THAT_SHOW_TYPES = 5


@dataclass(frozen=True, eq=False)
class Interleave(Seeded):
    """Each draw takes a row from one input. As in `datasets`, an input has run out as soon as its last row is taken."""

    probabilities: tuple[float, ...] | None
    strategy: str

    def run(self, mark: Any, demand: Demand) -> Batches:
        drawn, positions, ended = mark or (0, [None] * len(self.inputs), [False] * len(self.inputs))
        sources, ended = list(map(Cursor, self.inputs, positions)), list(ended)
        once = self.strategy == "all_exhausted_without_replacement"
        while not (any if self.strategy == "first_exhausted" else all)(ended):
            draws = self._draws(drawn, min(demand.rows, MOST_ROWS))
            stop, last = _first_to_end(sources, draws, ended if once else [False] * len(ended))
            draws, drawn = draws[:stop], drawn + stop
            views = [source.take(count) for source, count in zip(sources, _counts(draws, sources), strict=True)]
            if last is not None:
                ended[last] = True
                sources[last] = sources[last] if once else Cursor(self.inputs[last])
            if parts := [view for view in views if view]:
                draws = draws[np.array([view is not None for view in views])[draws]]
                order = np.empty(len(draws), np.int64)
                order[draws.argsort(kind="stable")] = np.arange(len(draws))
                yield joined(parts).select(order), (drawn, [source.position() for source in sources], ended.copy())

    def _draws(self, start: int, count: int) -> IndexArray:
        if self.probabilities is None:
            return np.arange(start, start + count) % len(self.inputs)
        return self.generator(start).choice(len(self.inputs), count, p=self.probabilities)

    @property
    def num_shards(self) -> int:
        return min(each.num_shards for each in self.inputs)

    def pick(self, shards: Sequence[int]) -> Stage:
        count, chosen = self.num_shards, set(shards)
        return self.over(lambda each: picked(each, [at for at in range(each.num_shards) if at % count in chosen]))


def _counts(draws: IndexArray, sources: Sequence[Cursor]) -> list[int]:
    return np.bincount(draws, minlength=len(sources)).tolist()  # type: ignore[no-any-return]


def _first_to_end(sources: Sequence[Cursor], draws: IndexArray, spent: Sequence[bool]) -> tuple[int, int | None]:
    """The number of `draws` up to the first that leaves its source without rows, and that source, if there is one."""
    stop, last = len(draws), None
    for number, count in enumerate(_counts(draws, sources)):
        if count and not spent[number] and (left := sources[number].available(count + 1)) <= count:
            end = int((draws == number).nonzero()[0][max(left - 1, 0)]) + 1
            if end <= stop:
                stop, last = end, number
    return stop, last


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


def lined_up(stages: Sequence[Stage]) -> tuple[Stage, ...]:
    """The stages with the same columns, to go end to end or in turn. A column that one lacks is null there."""
    heads = [_head(stage) for stage in stages]
    typed = [_typed(head) for head in heads]
    check_agreement([table.schema for table in typed])
    schema = common_schema(typed)
    names = dict.fromkeys(name for head in heads for name in head.names)
    whole = pa.schema([schema.field(name) if name in schema.names else pa.field(name, pa.null()) for name in names])

    def fitted(stage: Stage) -> Stage:
        if stage.schema is not None and stage.schema.equals(whole, check_metadata=True):
            return stage
        return Typed((Apply((stage,), Rearrange(_fitted, whole)),), whole if len(schema) == len(whole) else None)

    return tuple(map(fitted, stages))


def side_by_side(stages: Sequence[Stage]) -> Stage:
    """`concatenate_datasets` with `axis=1`."""
    heads = [_head(stage) for stage in stages]
    names, typed = beside([head.slice(0, 0) for head in heads]).names, [_typed(head).schema for head in heads]
    schema = pa.schema([field for each in typed for field in each])
    stage = Beside(tuple(stages), tuple(tuple(head.names) for head in heads))
    return Typed((stage,), schema if len(schema) == len(names) else None)


def _head(stage: Stage) -> View:
    """A batch that shows the columns. Where they are not known, it takes running the stage for a few rows."""
    if stage.schema is not None:
        return without_rows(stage.schema)
    return Cursor(stage).take(_ROWS_THAT_SHOW_TYPES) or View.of([], 0)


def _typed(head: View) -> pa.Table:
    return encoded_where_possible(head).table()


def _fitted(view: View, schema: pa.Schema) -> View:
    """`view` with every column of `schema`. Its Arrow columns gain the fields that their structs lack."""
    widened = Conform(pa.schema([field for field in schema if _is_narrower(view, field)]))
    if widened.schema:
        part = view.project(widened.schema.names)
        view = view.with_columns(widened(part, 0).apply(part))
    return with_nulls(view, schema)


def _is_narrower(view: View, field: pa.Field) -> bool:
    if field.name not in view or objects_in(view, field.name):
        return False
    own = view.project([field.name])
    if own.schema.field(0).equals(field, check_metadata=True):
        return False
    return bool(
        common_schema([without_rows(pa.schema([field])).table(), own.slice(0, 0).table()]).field(0).equals(field)
    )


@dataclass(frozen=True, eq=False)
class Typed(Through):
    """Its input, with the features that the first rows of the streams to be combined have shown."""

    seen: pa.Schema | None

    @property
    def schema(self) -> pa.Schema | None:
        return self.seen
