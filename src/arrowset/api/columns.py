"""The methods of `Dataset` that add, drop, rename and retype columns."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import pyarrow as pa

from arrowset.api.base import DatasetBase
from arrowset.arguments import as_names
from arrowset.errors import ArgumentError, listed
from arrowset.io.locations import PathLike
from arrowset.ops import columns
from arrowset.ops.cast import Cast, relabel_media
from arrowset.ops.labels import Relabel
from arrowset.run.runner import RunOptions
from arrowset.schema.arrays import one_column
from arrowset.schema.base import FeatureType
from arrowset.schema.encode import encode_column
from arrowset.schema.features import Features
from arrowset.schema.fields import field_of, schema_of
from arrowset.table.view import View


class ColumnMethods(DatasetBase):
    """Only the methods that change a type write anything, and they write only that column."""

    def select_columns(self, column_names: str | Sequence[str], new_fingerprint: str | None = None) -> Self:
        """Keep only these columns, in this order."""
        return self._derive(columns.keep(self._view, as_names(column_names)))

    def remove_columns(self, column_names: str | Sequence[str], new_fingerprint: str | None = None) -> Self:
        """Drop these columns."""
        return self._derive(columns.remove(self._view, as_names(column_names)))

    def rename_column(
        self, original_column_name: str, new_column_name: str, new_fingerprint: str | None = None
    ) -> Self:
        """Give one column a name that no column has."""
        if new_column_name in self._view:
            raise ArgumentError(f"The name {new_column_name!r} is taken. The columns are: {listed(self._view.names)}.")
        return self.rename_columns({original_column_name: new_column_name})

    def rename_columns(self, column_mapping: Mapping[str, str], new_fingerprint: str | None = None) -> Self:
        """Rename several columns at once, from each key to its value."""
        dataset = self._derive(columns.rename(self._view, column_mapping))
        if (formatted := self._format.columns) is not None:
            dataset._set_format(replace(self._format, columns=tuple(column_mapping.get(n, n) for n in formatted)))
        return dataset

    def add_column(
        self, name: str, column: Any, new_fingerprint: str | None = None, feature: FeatureType | None = None
    ) -> Self:
        """Add a list or array, with one value for each row, as the last column."""
        declared = None if feature is None else field_of(name, feature)
        field, values = encode_column(name, column, declared=declared, narrow=False)
        added = View.from_table(one_column(field, values))
        return self._derive(columns.beside([self._view, added]))

    def flatten(self, new_fingerprint: str | None = None, max_depth: int = 16) -> Self:
        """Replace each struct by a column for each of its fields, named as in "answers.text"."""
        return self._derive(columns.flatten(self._view, max_depth))

    def cast(
        self,
        features: Features,
        batch_size: int | None = 1000,
        keep_in_memory: bool = False,
        load_from_cache_file: bool | None = None,
        cache_file_name: PathLike | None = None,
        writer_batch_size: int | None = 1000,
        num_proc: int | str | None = None,
    ) -> Self:
        """Give the columns the types and the order of `features`. A value that does not fit is an error."""
        options = RunOptions(
            desc="Cast",
            keep_in_memory=keep_in_memory,
            load_from_cache_file=load_from_cache_file,
            cache_file_name=cache_file_name,
        )
        return self._cast(schema_of(features), options)

    def cast_column(self, column: str, feature: FeatureType, new_fingerprint: str | None = None) -> Self:
        """Give one column another type."""
        schema = self._view.schema
        position = schema.get_field_index(self._view.placed(column)[0].name)
        return self._cast(schema.set(position, field_of(column, feature)), RunOptions(desc="Cast"))

    def _cast(self, schema: pa.Schema, options: RunOptions) -> Self:
        op, view = Cast(schema), relabel_media(self._view, schema)
        if op.reads(view) or options.cache_file_name:
            return self._derive(view)._run(op, options)
        return self._derive(view.project(schema.names))

    def class_encode_column(self, column: str, include_nulls: bool = False) -> Self:
        """Turn a column into a `ClassLabel`, whose names are its distinct values as text, sorted."""
        return self._run(Relabel.encoding(self._view, column, include_nulls), RunOptions(desc="Encode labels"))

    def align_labels_with_mapping(self, label2id: Mapping[str, int], label_column: str) -> Self:
        """Renumber the classes of a column as a model's `label2id` does. Names match in any case."""
        return self._run(Relabel.aligning(self._view, label_column, label2id), RunOptions(desc="Align labels"))
