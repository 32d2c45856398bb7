"""`class_encode_column` and `align_labels_with_mapping`: replacing each value of a column by a class number."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa

from arrowset.errors import ArgumentError, CastError, listed
from arrowset.ops.distinct import unique
from arrowset.run.change import Change
from arrowset.schema.arrays import one_column
from arrowset.schema.containers import AnyList, map_leaves
from arrowset.schema.fields import feature_of, field_of
from arrowset.schema.scalars import ClassLabel, Value
from arrowset.table.gather import join
from arrowset.table.view import View


@dataclass(frozen=True)
class Relabel:
    """Replaces each of the `old` values, alone or in a list, by the label at the same place in `new`."""

    field: pa.Field
    old: pa.Array
    new: pa.Array
    threads = True

    @classmethod
    def encoding(cls, view: View, column: str, include_nulls: bool) -> "Relabel":
        """Makes a class of each distinct value. The names are the values as text, sorted."""
        if not isinstance(feature := feature_of(view.placed(column)[0]), Value):
            raise ArgumentError(f"Only a column of plain values can be encoded, and {column!r} is {feature}.")
        old = unique(view, column)
        texts = [None if value is None and not include_nulls else str(value) for value in old.to_pylist()]
        names = sorted({text for text in texts if text is not None})
        numbers: dict[str | None, int] = {name: number for number, name in enumerate(names)}
        return cls(field_of(column, ClassLabel(names=names)), old, pa.array(map(numbers.get, texts), pa.int64()))

    @classmethod
    def aligning(cls, view: View, column: str, label2id: Mapping[str, int]) -> "Relabel":
        """Renumbers the classes as `label2id` does, ignoring case. The label -1 stays."""
        feature = feature_of(view.placed(column)[0])
        label = feature.feature if isinstance(feature, AnyList) else feature
        if not isinstance(label, ClassLabel):
            raise ArgumentError(f"Column {column!r} is {feature}, but must be a ClassLabel or a list of them.")
        wanted = ClassLabel(names=sorted(label2id, key=label2id.__getitem__))
        numbers = {name.lower(): number for name, number in label2id.items()}
        pairs = {at: numbers[name.lower()] for at, name in enumerate(label.names) if name.lower() in numbers}
        pairs[-1] = -1
        field = field_of(column, map_leaves(feature, lambda _: wanted))
        return cls(field, pa.array(list(pairs), pa.int64()), pa.array(list(pairs.values()), pa.int64()))

    def reads(self, source: View) -> Sequence[str]:
        return [self.field.name]

    def batch_rows(self, source: View) -> int:
        return source.project([self.field.name]).rows_in()

    def __call__(self, batch: View, start: int) -> Change:
        labels = self._replace(join([batch.column(self.field.name)]))
        return Change(one_column(self.field, labels), tuple(batch.names), batch.num_rows)

    def _replace(self, values: pa.Array) -> pa.Array:
        import pyarrow.compute as pc

        if pa.types.is_nested(values.type):
            lengths = pc.list_value_length(values).fill_null(0)
            bounds = pa.concat_arrays([pa.array([0], lengths.type), pc.cumulative_sum(lengths)])
            kind = pa.LargeListArray if pa.types.is_large_list(values.type) else pa.ListArray
            return kind.from_arrays(bounds, self._replace(values.flatten()), mask=values.is_null()).cast(
                self.field.type
            )
        places = pc.index_in(values, self.old)
        if unknown := values.filter(places.is_null()).drop_null().unique().to_pylist():
            raise CastError(f"Column {self.field.name!r} has the labels {listed(unknown)}, which the mapping lacks.")
        return self.new.take(places)
