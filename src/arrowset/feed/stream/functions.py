"""`map` and `filter` with a user's function.

They make the calls that a dataset makes, with two differences that users of streams rely on. The argument is a real
dict, and what the function returns is kept as the objects that it is.
"""

from collections import UserDict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from arrowset.errors import ArgumentError, ArgumentTypeError
from arrowset.feed.stream.apply import Apply, Expressions, Interrupted, Rearrange, without
from arrowset.feed.stream.objects import (
    ABSENT,
    Objects,
    columns_of,
    encoded,
    joined,
    place,
    place_arrow,
    python_values,
)
from arrowset.feed.stream.showing import as_rows, column_of
from arrowset.feed.stream.stage import Stage
from arrowset.formats.codec import codec_for
from arrowset.formats.frames import FRAMES
from arrowset.ops.call import Call, Outcome
from arrowset.ops.expression import is_expression
from arrowset.ops.filter import Filter
from arrowset.ops.lazy import Cells, are_identical
from arrowset.ops.map import Map
from arrowset.ops.specs import checked
from arrowset.run.change import Op
from arrowset.schema.embed import holds_files
from arrowset.schema.encode import encode_column
from arrowset.table.selection import Range
from arrowset.table.view import Placed, View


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


def filtered(stage: Stage, call: Call) -> Stage:
    """The stage for the arguments of `filter`."""
    if call.function is None:
        return stage
    if is_expression(call.function):
        return Apply((stage,), Expressions(call))
    step = OnFrames(Filter(call)) if call.format.type in FRAMES else _Flags(DictCall(**vars(call))).output
    return Apply((stage,), step, checked(call), keeps_schema=True)


def _unchanged(*arguments: Any) -> None:
    return None


class _Given(Cells):
    """The cells of a batch that may hold objects, with the dicts made of them and the error that ended the calls."""

    dicts: Sequence[dict[str, Any]] = ()
    failure: Exception | None = None

    def convert(self, name: str) -> Sequence[Any]:
        values = column_of(self.batch, name, self.codec, self.batched)
        return [values] if self.batched else values  # type: ignore[no-any-return]


@dataclass(frozen=True)
class DictCall(Call):
    """A call in the plain format or one of tensors."""

    def _call(self, batch: View, start: int, watched: bool) -> Outcome:
        cells = _Given(batch, codec_for(batch.schema, self.format), self.batched, watched=False)
        # A filter's result holds nothing of its argument, so it need not pay for images that it does not look at.
        is_lazy = not (watched or self.input_columns) and cells.codec.decodes and any(map(holds_files, batch.schema))
        outcome = Outcome(start, cells, {} if is_lazy else None, [])
        arguments: list[Iterable[Any]] = [cells[name] for name in self.input_columns]
        if not (is_lazy or arguments):
            columns = {name: cells[name] for name in batch.names}
            cells.dicts = [{name: one for name, (one,) in columns.items()}] if self.batched else as_rows(batch, columns)
            arguments = [cells.dicts]
        try:
            self._invoke(outcome, arguments)
        except Exception as error:
            if not (self.rowwise and outcome.results):
                raise
            cells.failure = error
        return outcome


def _finished(outcomes: Sequence[Outcome], output: View) -> View:
    """`output`, unless a call failed: then it has the rows before that one, which are still due."""
    cells = outcomes[0].cells
    if isinstance(cells, _Given) and cells.failure:
        raise Interrupted(cells.failure, len(outcomes[0].results), output)
    return output


class _Flags(Filter):
    def output(self, batch: View, start: int) -> View:
        outcomes = self.call(batch, start, watched=False)
        rows = np.concatenate([self._mask(outcome) for outcome in outcomes]).nonzero()[0]
        return _finished(outcomes, batch.select(rows))


class _Updates(Map):
    def output(self, batch: View, start: int) -> View:
        outcomes = self.call(batch, start, watched=True)
        return _finished(outcomes, joined([self._updated(outcome) for outcome in outcomes]))

    def _updated(self, outcome: Outcome) -> View:
        """The rows of one outcome: their columns that stay, then what the function returned."""
        cells, results = outcome.cells, self._mappings(outcome)
        stay = [name for name in cells.batch.names if name not in self.remove_columns]
        if self.call.batched:
            new = {name: _column(name, values, cells) for name, values in results[0].items()}
            count = self._length(outcome, new, stay)
        else:
            count = len(results)
            new = {name: _cells(name, values, cells, name in stay) for name, values in columns_of(results).items()}
        names = dict.fromkeys([*stay, *new])
        placed = [new.get(name) or _untouched(name, cells) for name in names]
        if count < cells.batch.num_rows and not self.call.batched:  # After a failure.
            placed = [(field, stored, selection.then(Range(range(count)))) for field, stored, selection in placed]
        return View.of(placed, count)

    def _mappings(self, outcome: Outcome) -> list[Any]:
        results, cells = outcome.results, outcome.cells
        if self.remove_columns and isinstance(cells, _Given):
            for result, argument in zip(results, cells.dicts, strict=False):
                if result is argument:
                    for name in self.remove_columns:
                        result.pop(name, None)
        if {dict}.issuperset(map(type, results)):
            return results
        return [self._mapping(outcome, index) for index in range(len(results))]

    def _mapping(self, outcome: Outcome, index: int) -> Mapping[str, Any]:
        result = outcome.results[index]
        if self.call.batched and hasattr(result, "arrow_columns"):
            return dict(result.arrow_columns())
        if result is not None and not isinstance(result, Mapping):
            raise ArgumentTypeError(
                f"For {self.call.place(outcome, index)}, the function returned a {type(result).__name__}. "
                "Return a dict of columns, or None to change nothing."
            )
        return dict(result.data if isinstance(result, UserDict) else result or {})

    def _length(self, outcome: Outcome, new: Mapping[str, Placed | None], stay: Sequence[str]) -> int:
        given = outcome.cells.batch.num_rows
        lengths = {name: len(placed[2]) if placed else given for name, placed in new.items()}
        if len(set(lengths.values())) > 1:
            sizes = ", ".join(f"{length} of {name!r}" for name, length in lengths.items())
            raise ArgumentError(f"For {self.call.place(outcome)}, the function returned unequal columns: {sizes}.")
        count = next(iter(lengths.values()), given if stay else 0)
        self._check_length(outcome, count, [name for name in stay if name not in new])
        return count


def _cells(name: str, values: Objects, cells: Cells, stays: bool) -> Placed | None:
    """A column from what the calls for each row returned. None if they all returned what they were given."""
    if name in cells.read and cells.codec.format.type is None and are_identical(values.values, cells[name]):
        return None
    if values.gaps and stays:
        old = python_values(cells.batch, name)
        return place(name, Objects([a if b is ABSENT else b for a, b in zip(old, values.values, strict=False)], True))
    return place(name, values)


def _column(name: str, values: Any, cells: Cells) -> Placed | None:
    """A column that the call for a batch returned."""
    if isinstance(values, pa.Array | pa.ChunkedArray) or hasattr(values, "__arrow_array__"):
        return place_arrow(*encode_column(name, values))
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable) or getattr(values, "ndim", 1) == 0:
        raise ArgumentTypeError(f"With batched=True, {name!r} needs a value for each row, not {repr(values)[:80]}.")
    return place(name, Objects(list(values)))


def _untouched(name: str, cells: Cells) -> Placed:
    """A column that was not replaced. Lists, dicts and images stay the objects that the function may have changed."""
    field = cells.batch.schema.field(name)
    is_mutable = pa.types.is_nested(field.type) or (field.metadata and cells.codec.decodes)
    if name in cells.read and cells.codec.format.type is None and is_mutable:
        return place(name, Objects(cells[name][0] if cells.batched else cells[name], hint=field))  # type: ignore[arg-type]
    return cells.batch.placed(name)


@dataclass(frozen=True)
class OnFrames:
    """The operation of a dataset as it is, for the formats whose batch is a table."""

    op: Op
    remove_columns: tuple[str, ...] = ()

    def __call__(self, batch: View, start: int) -> View:
        batch = encoded(batch, batch.names, start)
        return without(self.op(batch, start).apply(batch), self.remove_columns)
