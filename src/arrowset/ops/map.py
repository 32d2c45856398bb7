"""`map` with a function. It writes only the columns that the function changes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from arrowset.errors import ArgumentTypeError, CastError, listed
from arrowset.formats.frames import FRAMES
from arrowset.ops.cast import declare
from arrowset.ops.function.call import Call, Outcome
from arrowset.ops.function.lazy import DELETED
from arrowset.ops.function.updates import updated_columns
from arrowset.run.change import NO_COLUMNS, Change
from arrowset.schema.encode import encode_columns
from arrowset.schema.widen import common_schema, conform
from arrowset.table.view import View


@dataclass(frozen=True)
class Map:
    """`features` is the schema that the output must have, if one was declared."""

    call: Call
    remove_columns: tuple[str, ...] = ()
    features: pa.Schema | None = None
    try_original_type: bool = True
    threads = False

    @property
    def grain(self) -> int | None:
        return 1 if self.call.rowwise else None

    def reads(self, source: View) -> Sequence[str]:
        source.project(self.remove_columns)
        self.call.reads(source)
        return source.names  # Even a column that the function cannot see may be cast, or merged with its output.

    def batch_rows(self, source: View) -> int:
        return self.call.batch_rows(source)

    def __call__(self, batch: View, start: int) -> Change:
        if not batch.num_rows:
            return Change(NO_COLUMNS, tuple(name for name in batch.names if name not in self.remove_columns), 0)
        changes = [(self._change(each), each.cells.batch) for each in self.call(batch, start, watched=True)]
        if len(changes) == 1:
            return changes[0][0]
        return _replacing([change.apply(part).table() for change, part in changes])

    def _change(self, outcome: Outcome) -> Change:
        batch = outcome.cells.batch
        kinds = set(map(type, outcome.results)) - {type(None)}
        if not kinds:
            return Change(NO_COLUMNS, tuple(batch.names), batch.num_rows, is_void=True)
        if all(issubclass(kind, Mapping) for kind in kinds) and self.call.format.type not in FRAMES:
            change = self._updating(outcome)
        else:
            change = _replacing([self._whole(outcome, index) for index in range(len(outcome.results))])
            if self.call.batched and self.call.format.type == "arrow":
                change = _without_untouched(change, outcome.cells.table)
        return change if self.features is None else declare(change, batch, self.features, outcome.start)

    def _updating(self, outcome: Outcome) -> Change:
        batch = outcome.cells.batch
        columns = updated_columns(outcome, self.remove_columns, self.try_original_type)
        written = {name: values for name, values in columns.items() if values is not None and values is not DELETED}
        if self.call.batched:
            written = {name: values[0] for name, values in written.items()}
        new = self._encode(written, outcome) if written else NO_COLUMNS
        stay = [name for name in batch.names if name in columns or name not in self.remove_columns]
        names = tuple(name for name in dict.fromkeys([*stay, *columns]) if columns.get(name) is not DELETED)
        change = Change(new, names, new.num_rows if written else batch.num_rows if names else 0)
        self._check_length(outcome, change.num_rows, change.kept)
        return change

    def _check_length(self, outcome: Outcome, returned: int, kept: Sequence[str]) -> None:
        if kept and returned != (given := outcome.cells.batch.num_rows):
            raise CastError(
                f"For {self.call.place(outcome)}, the function returned {returned} rows, but the columns "
                f"{listed(kept)} still have {given}. Return them too, or list them in remove_columns."
            )

    def _whole(self, outcome: Outcome, index: int) -> pa.Table:
        """The rows of one call that returned a table, or was given one. They replace all the columns."""
        result, batch = outcome.results[index], outcome.cells.batch
        if result is None:
            return batch.table(range(index, index + 1))
        if isinstance(result, Mapping) and not self.call.batched:
            result = {name: [value] for name, value in result.items()}
        if not isinstance(result, Mapping) and not hasattr(result, "columns"):
            raise ArgumentTypeError(
                f"For {self.call.place(outcome, index)}, the function returned a {type(result).__name__}. "
                "Return a dict of columns, a table, or None to change nothing."
            )
        return self._encode(_with_named_index(result) if hasattr(result, "iloc") else result, outcome, index)

    def _encode(self, columns: Any, outcome: Outcome, index: int = 0) -> pa.Table:
        declared = self.features
        if declared is not None and isinstance(columns, Mapping):
            declared = pa.schema([field for field in declared if field.name in columns])
        batch = outcome.cells.batch
        hints = None
        if self.try_original_type and isinstance(columns, Mapping):
            hints = pa.schema([batch.schema.field(name) for name in columns if name in batch])
        elif self.try_original_type:  # A table states its own types, and lacks only features such as ClassLabel.
            hints = pa.schema([field for field in batch.schema if field.metadata])
        return encode_columns(columns, declared=declared, hints=hints, first_row=outcome.start + index)


def _with_named_index(frame: Any) -> Any:
    """A pandas frame with the columns that `groupby` or `set_index` moved to its index."""
    names = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return frame.assign(**{str(name): frame.index.get_level_values(name) for name in names}) if names else frame


def _without_untouched(change: Change, given: pa.Table) -> Change:
    """`change`, keeping instead of writing the columns that still lie where those of `given` do."""
    new, untouched = change.new, set()
    for name in set(new.column_names).intersection(given.column_names):
        if new.field(name).equals(given.field(name), check_metadata=True):
            ours, theirs = new.column(name), given.column(name)
            if _places(ours) == _places(theirs) and (not ours.type.num_fields or ours.equals(theirs)):
                untouched.add(name)
    return replace(change, new=new.select([name for name in new.column_names if name not in untouched]))


def _places(values: pa.ChunkedArray) -> list[Any]:
    return [(each.offset, len(each), [part and part.address for part in each.buffers()]) for each in values.chunks]


def _replacing(tables: Sequence[pa.Table]) -> Change:
    schema = common_schema(tables)
    table = pa.concat_tables([conform(table, schema) for table in tables])
    return Change(table, tuple(schema.names), table.num_rows)
