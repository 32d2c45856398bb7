"""One column of a dataset, read lazily."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from arrowset.api.base import DatasetBase
from arrowset.errors import missing_column
from arrowset.formats.reader import Reader
from arrowset.formats.spec import Format
from arrowset.ops.columns import flatten
from arrowset.ops.select import checked_row, checked_rows, is_row_number
from arrowset.schema.arrays import Typed, to_numpy
from arrowset.schema.base import FeatureType
from arrowset.schema.decode import decoder
from arrowset.schema.fields import export, features_of
from arrowset.table.buffers import NUMBERS
from arrowset.table.gather import join
from arrowset.table.view import View

_SHOWN_ROWS = 5
_ROWS_AHEAD = 1000


class Column(Sequence[Any]):
    """What `dataset[name]` gives: a sequence in the dataset's format. `column[name]` is a field of a struct."""

    def __init__(self, source: "DatasetBase | Column", column_name: str) -> None:
        self.source, self.column_name = source, column_name
        view: View = source._view
        if isinstance(source, Column):
            prefix = f"{source.column_name}."
            view = flatten(view.project([source.column_name]), 2)
            view = view.rename({name: name[len(prefix) :] for name in view.names})
            if column_name not in view or not isinstance(source.features, dict):
                raise missing_column(column_name, source.features if isinstance(source.features, dict) else ())
        self._view: View = view.project([column_name])
        self._format: Format = source._format
        if self._format.columns is not None:
            covered = isinstance(source, Column) or column_name in self._format.columns
            self._format = Format(self._format.type, kwargs=self._format.kwargs) if covered else Format()
        self._reader = Reader(self._view, self._format)
        if source._format.type == "custom" and not isinstance(source, Column):  # A transform may need other columns.
            self._view, self._format, self._reader = source._view, source._format, source._reader

    @property
    def features(self) -> FeatureType:
        """The column's type."""
        return features_of(self._view.schema)[self.column_name]

    def __len__(self) -> int:
        return self._view.num_rows

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            return Column(self, key)
        if is_row_number(key):
            return self._reader.row(checked_row(key, len(self)))[self.column_name]
        return self._reader.column(self.column_name, checked_rows(key, len(self), from_end=True))

    def __iter__(self) -> Iterator[Any]:
        codec, name = self._reader.codec, self.column_name
        if codec.decodes or not codec.by_column:
            return map(self.__getitem__, range(len(self)))
        return chain.from_iterable(codec.cells(name, table.column(0)) for table in self._view.batches(_ROWS_AHEAD))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        field = self._view.schema.field(self.column_name)
        if self._format.type is None and field.type.id in NUMBERS:
            values = join([self._view.column(self.column_name)])
            if not values.null_count:  # What NumPy would make of the Python numbers, without making them.
                array = to_numpy(values)
                wide = np.float64 if array.dtype.kind == "f" else np.uint64 if array.dtype == np.uint64 else np.int64
                return array.astype(dtype or wide)
        return np.asarray(self[:], dtype)

    def __arrow_array__(self, type: pa.DataType | None = None) -> pa.ChunkedArray:
        if self._format.type == "custom":
            return pa.chunked_array([pa.array(self[:], type)])
        values = export(self._view.table()).column(0)
        return values if type is None else values.cast(type)

    def typed_values(self) -> Any:
        """The values as another dataset takes them in. Images, sound and JSON keep their feature, undecoded."""
        if self._format.type == "custom":
            return self[:]
        values, feature = self._view.column(self.column_name), self.features
        return Typed(feature, values) if decoder(feature) else values

    def __eq__(self, value: object) -> bool:
        return list(self) == (list(value) if isinstance(value, Column) else value)

    def __fingerprint__(self) -> object:
        return self._view, self._format

    def __reduce__(self) -> tuple[Any, ...]:
        return Column, (DatasetBase._of(self._view, format=self._format), self.column_name)

    def __repr__(self) -> str:
        shown = [repr(self[row]) for row in range(min(len(self), _SHOWN_ROWS))]
        return f"Column([{', '.join(shown + ['...'] * (len(self) > _SHOWN_ROWS))}])"
