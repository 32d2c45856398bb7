"""Calling a user's function as a dataset does, but with real dicts, and on batches that may hold objects."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa

from arrowset.feed.stream.apply import Interrupted
from arrowset.feed.stream.converting import as_dicts, as_rows, decoded, is_mutable
from arrowset.feed.stream.objects import Dicts, dicts_in, with_types
from arrowset.feed.stream.showing import column_in_batches, column_of
from arrowset.formats.codec import codec_for, transpose
from arrowset.ops.function.call import Call, Outcome
from arrowset.ops.function.lazy import Cells
from arrowset.schema.embed import holds_files
from arrowset.table.view import View

_NO_TYPES = pa.schema([])


class Given(Cells):
    """The values that each call gets, of a batch that may hold objects. `size` rows go to one call."""

    size = 1
    failure: Exception | None = None  # What ended the calls early.

    def convert(self, name: str) -> Sequence[Any]:
        if self.batched:
            return column_in_batches(self.batch, name, self.codec, self.size)
        return column_of(self.batch, name, self.codec, batched=False)  # type: ignore[no-any-return]

    def given(self, name: str, index: int) -> Any:
        rows = dicts_in(self.batch)
        return rows[index].get(name) if rows and not self.read else super().given(name, index)


@dataclass(frozen=True)
class DictCall(Call):
    """A call in the plain format or one of tensors. One outcome has the results of several rows or batches."""

    @cached_property
    def is_async(self) -> bool:  # Asked several times a batch.
        return super().is_async

    def outcome(self, batch: View, start: int, only_looks: bool = False) -> Outcome:
        """Call the function. If it fails after some calls, their results come back with the error.

        `only_looks` says that nothing of the argument is in the result, as for a filter.
        """
        is_plain, is_whole_row = self.format.type is None, not (self.batched or self.input_columns)
        has_dicts = is_plain and isinstance(batch, Dicts)
        # Images that the function does not look at need no decoding.
        is_lazy = only_looks and is_whole_row and self.rowwise and not has_dicts and _has_files(batch)
        if not is_plain:
            batch = with_types(batch)
        elif not (has_dicts or is_lazy):
            names = self.input_columns or batch.names
            batch = decoded(batch, [name for name in names if not (only_looks and is_mutable(batch.placed(name)[0]))])
            batch = as_dicts(batch) if is_whole_row else batch
        schema = _NO_TYPES if is_plain and isinstance(batch, Dicts) else batch.schema
        cells = Given(batch, codec_for(schema, self.format), self.batched, watched=False)
        cells.size = (self.batch_size or batch.num_rows) if self.batched else 1
        outcome = Outcome(start, cells, {} if is_lazy else None, [])
        try:
            self._invoke(outcome, [] if is_lazy else self._arguments(cells))
        except Exception as error:
            if self.is_async or not outcome.results:
                raise
            cells.failure = error
        self._await([outcome])
        return outcome

    def _arguments(self, cells: Given) -> list[Iterable[Any]]:
        if self.input_columns:
            return [cells[name] for name in self.input_columns]
        batch = cells.batch
        if self.batched:
            cells.dicts = transpose({name: cells[name] for name in batch.names}, len(call_sizes(cells)))
        elif self.format.type is None and (dicts := dicts_in(batch)):
            cells.dicts = list(map(dict.copy, dicts))
        else:
            cells.dicts = as_rows(batch, {name: cells[name] for name in batch.names})
        return [cells.dicts]

    def _indices(self, rows: range) -> Iterable[Any]:
        size = self.batch_size or len(rows)
        return (list(rows[at : at + size]) for at in range(0, len(rows), size)) if self.batched else rows

    def place(self, outcome: Outcome, index: int = 0) -> str:
        return super().place(one_call(outcome, index))


def _has_files(batch: View) -> bool:
    return any(is_mutable(field) and holds_files(field) for field in batch.schema)


def one_call(outcome: Outcome, index: int) -> Outcome:
    """The part of `outcome` for one row or batch."""
    cells = outcome.cells
    size = cells.size if isinstance(cells, Given) else cells.batch.num_rows
    own = Cells(cells.batch.slice(index * size, (index + 1) * size), cells.codec, cells.batched, watched=False)
    return Outcome(outcome.start + index * size, own, None, outcome.results[index : index + 1])


def call_sizes(cells: Given) -> list[int]:
    """The rows of each call."""
    whole, rest = divmod(cells.batch.num_rows, cells.size)
    return [cells.size] * whole + [rest] * (rest > 0)


def finished(outcome: Any, output: View) -> View:
    """`output`, unless a call failed: then it has the rows before that one, which are still due."""
    if outcome.cells.failure:
        raise Interrupted(outcome.cells.failure, len(outcome.results) * outcome.cells.size, output)
    return output
