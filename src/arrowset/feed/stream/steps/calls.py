"""Calling a user's function as a dataset does, but with real dicts, and on batches that may hold objects."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa

from arrowset.feed.stream.batch.converting import as_dicts, as_rows, decoded
from arrowset.feed.stream.batch.objects import Dicts, dicts_in, with_types
from arrowset.feed.stream.batch.showing import column_in_batches, column_of
from arrowset.feed.stream.stages.apply import Interrupted
from arrowset.formats.codec import codec_for, transpose
from arrowset.ops.function.call import Call, Outcome
from arrowset.ops.function.lazy import Cells, is_mutable
from arrowset.schema.embed import holds_files
from arrowset.table.view import View

_NO_TYPES = pa.schema([])


class Given(Cells):
    """The values that each call gets, of a batch that may hold objects, and the `results` of those calls."""

    def __init__(self, batch: View, start: int, call: Call) -> None:
        schema = _NO_TYPES if call.format.type is None and isinstance(batch, Dicts) else batch.schema
        super().__init__(batch, codec_for(schema, call.format), call.batched, watched=False)
        self.start = start
        self.size = (call.batch_size or batch.num_rows) if call.batched else 1  # The rows that go to one call.
        self.results: list[Any] = []
        self.failure: Exception | None = None  # What ended the calls early.

    def convert(self, name: str) -> Sequence[Any]:
        if self.batched:
            return column_in_batches(self.batch, name, self.codec, self.size)
        return column_of(self.batch, name, self.codec, batched=False)  # type: ignore[no-any-return]

    def given(self, name: str, index: int) -> Any:
        rows = dicts_in(self.batch)
        return rows[index].get(name) if rows and not self.read else super().given(name, index)

    @property
    def sizes(self) -> list[int]:
        """The rows of each call."""
        whole, rest = divmod(self.batch.num_rows, self.size)
        return [self.size] * whole + [rest] * (rest > 0)

    def one_call(self, index: int) -> Outcome:
        """The outcome for one row or batch, as the operations of a dataset take it."""
        first = index * self.size
        own = Cells(self.batch.slice(first, first + self.size), self.codec, self.batched, watched=False)
        return Outcome(self.start + first, own, None, self.results[index : index + 1])

    def finished(self, output: View) -> View:
        """`output`, unless a call failed: then it has the rows before that one, which are still due."""
        if self.failure:
            raise Interrupted(self.failure, len(self.results) * self.size, output)
        return output


@dataclass(frozen=True)
class DictCall(Call):
    """A call in the plain format or one of tensors. One outcome has the results of several rows or batches."""

    @cached_property
    def is_async(self) -> bool:  # Asked several times a batch.
        return super().is_async

    def run(self, batch: View, start: int, only_looks: bool = False) -> Given:
        """Call the function. If it fails after some calls, their results come back with the error.

        `only_looks` says that nothing of the argument is in the result, as for a filter.
        """
        # Images that a filter does not look at need no decoding.
        is_lazy = only_looks and self.rowwise and not self.input_columns and _has_files(batch)
        cells = Given(batch if is_lazy else self._prepared(batch, only_looks), start, self)
        outcome = Outcome(start, cells, {} if is_lazy else None, cells.results)
        try:
            arguments = [] if is_lazy else self._arguments(cells)
            if not (only_looks or self.batched):
                cells.records = arguments.copy() if self.input_columns else _records(cells.dicts)
            self._invoke(outcome, arguments)
        except Exception as error:
            if self.is_async or not cells.results:
                raise
            cells.failure = error
        self._await([outcome])
        return cells

    def _prepared(self, batch: View, only_looks: bool) -> View:
        """`batch` with the values that the function sees as objects, which later stages then find decoded.

        After a filter, lists and images stay Arrow data: as objects they might have changed, and need encoding again.
        """
        if self.format.type is not None:
            return with_types(batch)
        if isinstance(batch, Dicts):
            return batch
        names = self.input_columns or batch.names
        batch = decoded(batch, [name for name in names if not (only_looks and is_mutable(batch.placed(name)[0]))])
        return batch if self.batched or self.input_columns else as_dicts(batch)

    def _arguments(self, cells: Given) -> list[Any]:
        if self.input_columns:
            return [cells[name] for name in self.input_columns]
        batch = cells.batch
        if self.batched:
            cells.dicts = transpose({name: cells[name] for name in batch.names}, len(cells.sizes))
        elif self.format.type is None and (dicts := dicts_in(batch)):
            cells.dicts = list(map(dict.copy, dicts))
        else:
            cells.dicts = as_rows(batch, {name: cells[name] for name in batch.names})
        return [cells.dicts]

    def _indices(self, rows: range) -> Iterable[Any]:
        size = self.batch_size or len(rows)
        return (list(rows[at : at + size]) for at in range(0, len(rows), size)) if self.batched else rows

    def place(self, outcome: Outcome, index: int = 0) -> str:
        cells = outcome.cells
        return super().place(cells.one_call(index) if isinstance(cells, Given) else outcome)


def _records(rows: Sequence[dict[str, Any]]) -> list[Sequence[Any]]:
    """The columns that may hold dicts, as far as the first row tells."""
    values = rows[0].items() if rows else ()
    names = [name for name, value in values if value is None or type(value) is dict or _may_list_dicts(value)]
    return [[row.get(name) for row in rows] for name in names]


def _may_list_dicts(value: Any) -> bool:
    return type(value) is list and (not value or type(value[0]) is dict)


def _has_files(batch: View) -> bool:
    return not isinstance(batch, Dicts) and any(is_mutable(field) and holds_files(field) for field in batch.schema)
