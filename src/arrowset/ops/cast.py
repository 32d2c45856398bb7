"""`cast`, and holding an operation's output to declared features. Only the columns that differ are written."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from arrowset.errors import ColumnError, listed
from arrowset.run.change import NO_COLUMNS, Change
from arrowset.schema.cast import cast_column
from arrowset.schema.fields import feature_of
from arrowset.schema.media import FileFeature
from arrowset.table.view import View


@dataclass(frozen=True)
class Cast:
    """Gives the columns the types and the order of `schema`."""

    schema: pa.Schema
    threads = True

    def reads(self, source: View) -> Sequence[str]:
        if sorted(self.schema.names) != sorted(source.names):
            raise ColumnError(
                f"`features` has the columns {listed(self.schema.names)}, but must have those of the dataset: "
                f"{listed(source.names)}. To change one column, use cast_column."
            )
        return [field.name for field in self.schema if _differ(source.schema.field(field.name), field)]

    def batch_rows(self, source: View) -> int:
        return source.project(self.reads(source)).rows_in()

    def __call__(self, batch: View, start: int) -> Change:
        return declare(Change(NO_COLUMNS, tuple(batch.names), batch.num_rows), batch, self.schema, start)


def relabel_media(view: View, schema: pa.Schema) -> View:
    """`view` with the options that `schema` gives its images and sounds, which change only how they are decoded."""
    media = {old.name: type(feature) for old in view.schema if isinstance(feature := feature_of(old), FileFeature)}
    return view.with_fields(new for new in schema if media.get(new.name) is type(feature_of(new)))


def declare(change: Change, batch: View, schema: pa.Schema, start: int) -> Change:
    """`change`, with its output in `schema`. A column that only `schema` has is null."""
    if extra := [name for name in change.names if schema.get_field_index(name) < 0]:
        raise ColumnError(
            f"The result has the columns {listed(extra)}, which `features` lacks: {listed(schema.names)}."
        )
    output, written = change.apply(batch), set(change.new.column_names)
    fields, arrays = [], []
    for field in schema:
        if field.name not in output:
            arrays.append(pa.nulls(change.num_rows, field.type))
        elif _differ(old := output.schema.field(field.name), field) or field.name in written:
            arrays.append(cast_column(old, output.column(field.name), field, start))
        else:
            continue
        fields.append(field)
    return Change(pa.Table.from_arrays(arrays, schema=pa.schema(fields)), tuple(schema.names), change.num_rows)


def _differ(old: pa.Field, new: pa.Field) -> bool:
    return not old.equals(new, check_metadata=True)
