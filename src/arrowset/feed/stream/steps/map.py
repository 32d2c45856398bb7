"""`map` with a user's function, whose results are kept as the objects that they are."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, product
from typing import Any

import pyarrow as pa

from arrowset.errors import ArgumentError, ArgumentTypeError
from arrowset.feed.stream.batch.objects import (
    ABSENT,
    Dicts,
    Objects,
    columns_of,
    filled,
    joined,
    place,
    place_arrow,
    python_values,
)
from arrowset.feed.stream.stage import Stage
from arrowset.feed.stream.stages.apply import Apply
from arrowset.feed.stream.steps.calls import DictCall, Given
from arrowset.feed.stream.steps.columns import Expressions, OnFrames, Rearrange, without
from arrowset.formats.codec import transpose
from arrowset.formats.frames import FRAMES
from arrowset.ops.function.call import Call
from arrowset.ops.function.lazy import Cells, are_identical
from arrowset.ops.function.updates import as_dict
from arrowset.ops.map import Map
from arrowset.ops.specs import checked
from arrowset.schema.encode import encode_column
from arrowset.table.selection import Range
from arrowset.table.view import Placed, View

_FEW = 8


def mapped(stage: Stage, call: Call, remove_columns: tuple[str, ...], drop_last: bool) -> Stage:
    """The stage for the arguments of `map`."""
    if call.function is None and not drop_last:
        return Apply((stage,), Rearrange(without, remove_columns))
    if isinstance(call.function, Mapping):
        return Apply((stage,), Expressions(call, remove_columns))
    call = checked(replace(call, function=_unchanged) if call.function is None else call)
    if call.format.type in FRAMES:
        return Apply((stage,), OnFrames(Map(call), remove_columns), call, drop_last)
    return Apply((stage,), _Updates(DictCall(**vars(call)), remove_columns).output, call, drop_last)


def _unchanged(*arguments: Any) -> None:
    return None


@dataclass(frozen=True)
class _Updates(Map):
    call: DictCall

    def output(self, batch: View, start: int) -> View:
        cells = self.call.run(batch, start)
        batch, results = cells.batch, self._mappings(cells)
        if isinstance(batch, Dicts):
            updates = _few_by_row(results, cells.sizes, len(batch.rows[0])) if self.call.batched else results
            if updates is not None:
                return cells.finished(self._merged(batch, updates))
        return cells.finished(self._columns(cells, results))

    def _columns(self, cells: Given, results: list[dict[str, Any]]) -> View:
        removed = set(self.remove_columns)
        stay = dict.fromkeys(name for name in cells.batch.names if name not in removed)
        if self.call.batched:
            lengths = self._lengths(cells, results, stay)
            count, names = sum(lengths), dict.fromkeys(chain.from_iterable(results))
            new = {name: _of_batches(name, results, lengths, cells, name in stay) for name in names}
        else:
            count = len(results)
            new = {name: _of_rows(name, values, cells, name in stay) for name, values in columns_of(results).items()}
        placed = [new.get(name) or _untouched(name, cells) for name in {**stay, **new}]
        if cells.failure:
            placed = [(field, stored, selection.then(Range(range(count)))) for field, stored, selection in placed]
        return View.of(placed, count)

    def _merged(self, batch: Dicts, results: Sequence[Mapping[str, Any]]) -> Dicts:
        """Rows that came as dicts stay dicts. They are the stream's own, and the function got copies."""
        rows, source = batch.rows[: len(results)], batch.source
        if len(rows) < batch.num_rows:
            source = source.select(range(len(rows)))
        for name in source.hints:
            if any(name in new and new[name] is not row.get(name) for row, new in zip(rows, results, strict=True)):
                source = source._replace(hints={key: hint for key, hint in source.hints.items() if key != name})
        for row, name in product(rows, self.remove_columns):
            row.pop(name, None)
        for row, result in zip(rows, results, strict=True):
            row.update(result)
        return Dicts(rows, source)

    def _mappings(self, cells: Given) -> list[dict[str, Any]]:
        results = cells.results
        for result, argument in zip(results, cells.dicts if self.remove_columns else (), strict=False):
            if result is argument:
                for name in self.remove_columns:
                    result.pop(name, None)
        if {dict}.issuperset(map(type, results)):
            return results
        for index, result in enumerate(results):
            if result is not None and not isinstance(result, Mapping):
                raise ArgumentTypeError(
                    f"For {self.call.place(cells.one_call(index))}, the function returned a {type(result).__name__}. "
                    "Return a dict of columns, or None to change nothing."
                )
        return [{} if result is None else as_dict(result, self.call.batched) for result in results]

    def _lengths(self, cells: Given, results: list[dict[str, Any]], stay: Collection[str]) -> list[int]:
        """The rows that each batch became. Its columns are made lists, unless they are Arrow data."""
        lengths = []
        for index, (result, size) in enumerate(zip(results, cells.sizes, strict=False)):
            if not {list}.issuperset(map(type, result.values())):
                result = results[index] = {name: _listed(name, values) for name, values in result.items()}
            found = set(map(len, result.values())) or {size if stay else 0}
            if len(found) > 1:
                sizes = ", ".join(f"{len(values)} of {name!r}" for name, values in result.items())
                where = self.call.place(cells.one_call(index))
                raise ArgumentError(f"For {where}, the function returned columns of different lengths: {sizes}.")
            lengths.append(found.pop())
            if lengths[-1] != size and (kept := [name for name in stay if name not in result]):
                self._check_length(cells.one_call(index), lengths[-1], kept)
        return lengths


def _few_by_row(results: list[dict[str, Any]], sizes: list[int], width: int) -> list[dict[str, Any]] | None:
    """Batched results as rows, if they have a value for each, and that is less work than taking wide rows apart."""
    rows = []
    for result, size in zip(results, sizes, strict=False):
        if len(result) * _FEW > width or any(type(part) is not list or len(part) != size for part in result.values()):
            return None
        rows += transpose(result, size)
    return rows


def _listed(name: str, values: Any) -> Any:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable) or getattr(values, "ndim", 1) == 0:
        raise ArgumentTypeError(f"With batched=True, {name!r} needs a value for each row, not {repr(values)[:80]}.")
    return list(values)


def _of_rows(name: str, values: Objects, cells: Cells, stays: bool) -> Placed:
    """A column from the value returned for each row. It keeps its type if those are the ones that were given."""
    was_given = name in cells.read and cells.codec.format.type is None
    if was_given and are_identical(values.values, filled(cells.batch, name)):
        return cells.batch.placed(name)
    if values.gaps and stays:
        old = python_values(cells.batch, name)
        return place(name, Objects([a if b is ABSENT else b for a, b in zip(old, values.values, strict=False)], True))
    return place(name, values)


def _of_batches(
    name: str, results: Sequence[Mapping[str, Any]], lengths: Sequence[int], cells: Given, stays: bool
) -> Placed:
    """A column from what the call for each batch returned."""
    parts = [result.get(name) for result in results]
    if {list}.issuperset(map(type, parts)):
        return _of_rows(name, Objects(list(chain.from_iterable(parts))), cells, stays)  # type: ignore[arg-type]
    views = []
    for index, (part, length) in enumerate(zip(parts, lengths, strict=True)):
        if part is None:
            old = cells.batch.slice(index * cells.size, (index + 1) * cells.size)
            views.append(old.project([name]) if stays else View.of([], length))
        else:
            column = place(name, Objects(part)) if type(part) is list else place_arrow(*encode_column(name, part))
            views.append(View.of([column], length))
    return joined(views).placed(name)


def _untouched(name: str, cells: Cells) -> Placed:
    """A column that was not replaced, with what a batched function assigned to the list that it was given."""
    batch = cells.batch
    if cells.batched and name in cells.read and cells.codec.format.type is None:
        values = list(chain.from_iterable(cells[name]))
        if len(values) == batch.num_rows and not are_identical(values, filled(batch, name)):
            return place(name, Objects(values))
    return batch.placed(name)
