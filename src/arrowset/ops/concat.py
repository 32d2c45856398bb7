"""Datasets end to end, whose columns and types may first have to be lined up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from arrowset.errors import CastError
from arrowset.run.change import Change
from arrowset.run.runner import RunOptions, run_op
from arrowset.schema.base import FeatureType
from arrowset.schema.cast import cast_column
from arrowset.schema.containers import AnyList
from arrowset.schema.encode import encode_rows
from arrowset.schema.fields import feature_of
from arrowset.schema.scalars import ClassLabel, Json, Value, family_of
from arrowset.schema.widen import common_schema, conform
from arrowset.table.concat import concat_rows
from arrowset.table.view import View


def concatenated(views: Sequence[View]) -> View:
    """The rows of all `views`. A column that one lacks is null there, and types must agree where they are not null."""
    views = [view for view in views if view.num_rows] or views[:1]
    check_agreement([view.schema for view in views])
    return _widened(views)


def check_agreement(schemas: Sequence[pa.Schema]) -> None:
    """Raise unless each column has one type in all `schemas`, apart from nulls and the width of offsets."""
    known: dict[str, FeatureType] = {}
    for position, schema in enumerate(schemas):
        if position and schema.equals(schemas[0], check_metadata=True):
            continue
        for field in schema:
            feature = feature_of(field)
            if not _agree(earlier := known.setdefault(field.name, feature), feature):
                raise CastError(
                    f"Column {field.name!r} is {feature} in one dataset and {earlier} in another. "
                    "Give them one type with cast_column."
                )
            known[field.name] = feature if earlier == _NULL else earlier


def appended(view: View, row: Mapping[str, Any]) -> View:
    """`view` and one more row. A column widens if the row needs that, but a `ClassLabel` takes only its classes."""
    table = encode_rows([row], hints=view.schema, first_row=view.num_rows, narrow=False)
    for at, field in enumerate(table.schema):
        if field.name in view and isinstance(feature_of(old := view.schema.field(field.name)), ClassLabel):
            table = table.set_column(at, old, cast_column(field, table.column(at), old, view.num_rows))
    return _widened([view, View.from_table(table)])


_NULL = Value("null")


def _agree(left: FeatureType, right: FeatureType) -> bool:
    if left == right or _NULL in (left, right):
        return True
    if isinstance(left, dict) and isinstance(right, dict):
        return all(_agree(left[name], right[name]) for name in left.keys() & right.keys())
    if isinstance(left, dict | Json) and isinstance(right, dict | Json):
        return True
    if isinstance(left, AnyList) and isinstance(right, AnyList):
        return _agree(left.feature, right.feature)
    return family_of(left) == family_of(right) and family_of(left) in ("string", "binary")


def _widened(views: Sequence[View]) -> View:
    if all(view.schema.equals(views[0].schema, check_metadata=True) for view in views):
        return concat_rows(views)
    schema = common_schema([table for view in views for table in view.stored_tables()])
    return concat_rows([_conformed(view, schema) for view in views])


def _conformed(view: View, schema: pa.Schema) -> View:
    op = Conform(schema)
    if all(field.name in view for field in schema) and not op.reads(view):
        return view.project(schema.names)
    return run_op(op, view, RunOptions(desc="Align"))


@dataclass(frozen=True)
class Conform:
    """Widens columns to `schema`, and adds those that are missing."""

    schema: pa.Schema
    threads = True

    def reads(self, source: View) -> Sequence[str]:
        return [old.name for old in source.schema if not old.equals(self.schema.field(old.name), check_metadata=True)]

    def batch_rows(self, source: View) -> int:
        return source.project(self.reads(source)).rows_in()

    def __call__(self, batch: View, start: int) -> Change:
        differing = self.reads(batch)
        written = pa.schema([field for field in self.schema if field.name in differing or field.name not in batch])
        return Change(conform(batch.project(differing).table(), written), tuple(self.schema.names), batch.num_rows)
