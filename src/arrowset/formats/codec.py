"""Codecs: a format applied to one schema, turning Arrow tables into batches and rows."""

from collections import deque
from collections.abc import Mapping, MutableMapping, Sequence
from functools import cached_property
from typing import Any

import pyarrow as pa

from arrowset.errors import ArgumentTypeError
from arrowset.formats.backends import BACKENDS, Backend
from arrowset.formats.frames import FRAMES
from arrowset.formats.python import PythonColumn
from arrowset.formats.spec import Format
from arrowset.formats.tensors import NumPyColumn, TensorColumn
from arrowset.schema.arrays import one_column
from arrowset.schema.base import Values
from arrowset.schema.decode import decoder
from arrowset.schema.fields import export_schema, feature_of


class Codec:
    """The plain and tensor formats, in which a batch is a dict with one converted value a column.

    `names` are the columns that the format shows, in the order in which it shows them.
    """

    by_column = True

    def __init__(self, schema: pa.Schema, format: Format) -> None:
        self.schema = schema
        self.format = format
        self._formatted, self._plain = format.split(schema.names)
        self.names = self._formatted + self._plain
        self._converters: dict[str, PythonColumn | TensorColumn] = {}

    def batch(self, table: pa.Table) -> Any:
        """The rows of `table` as one batch."""
        return {name: self.converter(name).column(table.column(name)) for name in self.names}

    def rows(self, table: pa.Table) -> list[Any]:
        """Each row of `table` on its own."""
        if not self.by_column:
            return [self.row(table.slice(row, 1)) for row in range(table.num_rows)]
        return transpose({name: self.cells(name, table.column(name)) for name in self.names}, table.num_rows)

    def row(self, table: pa.Table) -> Any:
        """The only row of `table`."""
        return self.rows(table)[0]

    def column(self, name: str, values: Values) -> Any:
        """One column, as it stands in a batch."""
        return self.converter(name).column(values)

    def cells(self, name: str, values: Values) -> Sequence[Any]:
        """One column, as it stands in each row. Only for a codec that works `by_column`."""
        return self.converter(name).cells(values)

    def converter(self, name: str) -> PythonColumn | TensorColumn:
        """What converts one column; to Python objects if the format does not cover it."""
        found = self._converters.get(name)
        if found is None:
            feature = feature_of(self.schema.field(name))
            if self._backend is None or not self._covers(name):
                found = PythonColumn(decoder(feature))
            else:
                found = (NumPyColumn if self.format.type == "numpy" else TensorColumn)(feature, self._backend)
            self._converters[name] = found
        return found

    @cached_property
    def decodes(self) -> bool:
        """Whether reading a row decodes anything, such as an image."""
        return any(decoder(feature_of(self.schema.field(name))) for name in self.names)

    @cached_property
    def _backend(self) -> Backend | None:
        backend = BACKENDS.get(self.format.type)
        return backend(self.format.kwargs) if backend else None

    def _covers(self, name: str) -> bool:
        return self.format.columns is None or name in self.format.columns


class FrameCodec(Codec):
    """Arrow, pandas and polars, in which a row is a table of one row."""

    by_column = False

    def batch(self, table: pa.Table) -> Any:
        # A frame can hold every column, so the plain ones of `output_all_columns` simply follow the others.
        shown = table if self.format.columns is None else table.select(self.names)
        if self._arrow_metadata:
            return shown.replace_schema_metadata(self._arrow_metadata)
        return FRAMES[self.format.type](shown)

    row = batch

    def column(self, name: str, values: Values) -> Any:
        if not self._covers(name):
            return super().column(name, values)
        return FRAMES[self.format.type](one_column(self.schema.field(name), values))[name]

    @cached_property
    def _arrow_metadata(self) -> dict[bytes, bytes] | None:
        """The schema's metadata in the Arrow format, if that is all that an export adds."""
        if self.format.type != "arrow":
            return None
        shown = pa.schema(map(self.schema.field, self.names))
        exported = export_schema(shown)
        return exported.metadata if exported.remove_metadata().equals(shown, check_metadata=True) else None


class TransformCodec(Codec):
    """A user's function of a plain batch. A row is the first of a batch of one."""

    by_column = False

    def batch(self, table: pa.Table) -> Any:
        return self.transformed(super().batch(table))

    def row(self, table: pa.Table) -> Any:
        return self.only_row(self.batch(table))

    def transformed(self, plain: dict[str, Any]) -> Any:
        """What the function makes of a plain batch."""
        output = self.format.kwargs["transform"]({name: plain[name] for name in self._formatted})
        if self._plain:
            if not isinstance(output, MutableMapping):
                raise ArgumentTypeError(f"With output_all_columns, a transform must return a dict, not {type(output)}.")
            output.update({name: plain[name] for name in self._plain})
        return output

    def only_row(self, batch: Any) -> Any:
        """The row that a transformed batch of one holds."""
        try:
            return {name: values[0] for name, values in batch.items()}
        except (AttributeError, TypeError, LookupError) as error:
            found = repr(batch)[:200]
            raise ArgumentTypeError(f"To read a row, a transform must return a dict of lists, not {found}.") from error


_WIDE = 64


def transpose(columns: Mapping[str, Any], count: int) -> list[dict[str, Any]]:
    """The `count` rows of a batch."""
    if len(columns) > _WIDE:
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    rows: list[dict[str, Any]] = [{} for _ in range(count)]
    for name, values in columns.items():  # Twice as fast as the above, while the rows fit in the CPU's cache.
        for row, value in zip(rows, values, strict=True):
            row[name] = value
    return rows


_recent: deque[Codec] = deque(maxlen=16)


def codec_for(schema: pa.Schema, format: Format) -> Codec:
    """The codec of `format` for tables with `schema`."""
    # Not a dict: a schema is slow to hash, and its hash leaves out the metadata that holds the features.
    for codec in tuple(_recent):
        if codec.format is format and (codec.schema is schema or codec.schema.equals(schema, check_metadata=True)):
            return codec
    kind = TransformCodec if format.type == "custom" else FrameCodec if format.type in FRAMES else Codec
    codec = kind(schema, format)
    _recent.appendleft(codec)
    return codec
