"""The methods of `Dataset` that read rows, and choose the format in which they come."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

from arrowset.api.base import DatasetBase
from arrowset.api.column import Column
from arrowset.api.table import Table
from arrowset.errors import ArgumentError
from arrowset.formats.codec import codec_for
from arrowset.formats.frames import FRAMES
from arrowset.formats.spec import PLAIN, Format
from arrowset.ops.distinct import unique
from arrowset.ops.select import checked_row, checked_rows, is_row_number
from arrowset.schema.fields import export

Columns = str | Sequence[str] | None


class ReadingMethods(DatasetBase):
    """Indexing, iteration and formats."""

    def __getitem__(self, key: Any) -> Any:
        """A row for an integer; a batch for a slice, range, list, array or mask; a `Column` for a name."""
        if type(key) is int and 0 <= key < self._view.num_rows:
            return self._reader.row(key)
        if isinstance(key, str):
            return self._reader.column(key, range(len(self))) if self._format.type in FRAMES else Column(self, key)
        if type(key) is not slice and is_row_number(key):
            return self._reader.row(checked_row(key, self._view.num_rows))
        return self._reader.batch(checked_rows(key, self._view.num_rows, from_end=True))

    def __getitems__(self, keys: Sequence[int]) -> list[Any]:
        """Several rows, gathered at once. torch's `DataLoader` calls this."""
        return self._reader.rows(checked_rows(keys, self._view.num_rows, from_end=True))

    def __iter__(self) -> Iterator[Any]:
        return self._reader.iter_rows()

    def iter(self, batch_size: int, drop_last_batch: bool = False) -> Iterator[Any]:
        """Go through the rows in order, `batch_size` at a time."""
        if batch_size < 1:
            raise ArgumentError(f"batch_size must be 1 or more, not {batch_size}.")
        return self._reader.iter_batches(batch_size, drop_last_batch)

    def unique(self, column: str) -> list[Any]:
        """The distinct values of a column, in the order in which they first appear."""
        values = unique(self._view, column)
        return codec_for(self._view.schema, PLAIN).converter(column).cells(values)

    @property
    def num_rows(self) -> int:
        """The number of rows."""
        return self._view.num_rows

    @property
    def num_columns(self) -> int:
        """The number of columns."""
        return len(self._view.schema)

    @property
    def column_names(self) -> list[str]:
        """The names of the columns, in order."""
        return self._view.names

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        return self.num_rows, self.num_columns

    @property
    def data(self) -> Table:
        """The rows as an Arrow table. Rows that are not adjacent on disk are gathered into memory."""
        return Table(export(self._view.table()))

    @property
    def format(self) -> dict[str, Any]:
        """The arguments of `set_format` that are in force."""
        format = self._format
        return {
            "type": format.type,
            "format_kwargs": dict(format.kwargs),
            "columns": self.column_names if format.columns is None else list(format.columns),
            "output_all_columns": format.output_all_columns,
        }

    def set_format(
        self, type: str | None = None, columns: Columns = None, output_all_columns: bool = False, **format_kwargs: Any
    ) -> None:
        """From now on, read rows as "numpy", "torch", "tensorflow", "jax", "pandas", "polars", "arrow" or plain Python.

        Only `columns` are returned, unless `output_all_columns` adds the rest as plain Python. `format_kwargs`, such as
        `dtype` or `device`, go to the framework.
        """
        format_kwargs.update(format_kwargs.pop("format_kwargs", {}))  # So that `set_format(**other.format)` works.
        self._set_format(Format.of(type, columns, output_all_columns, **format_kwargs))

    def with_format(
        self, type: str | None = None, columns: Columns = None, output_all_columns: bool = False, **format_kwargs: Any
    ) -> Self:
        """The same rows in another format: see `set_format`."""
        dataset = self._derive(self._view)
        dataset.set_format(type, columns, output_all_columns, **format_kwargs)
        return dataset

    def reset_format(self) -> None:
        """From now on, read all columns as plain Python."""
        self._set_format(PLAIN)

    @contextmanager
    def formatted_as(
        self, type: str | None = None, columns: Columns = None, output_all_columns: bool = False, **format_kwargs: Any
    ) -> Iterator[None]:
        """Use a format inside a `with` block: see `set_format`."""
        before = self._format
        self.set_format(type, columns, output_all_columns, **format_kwargs)
        try:
            yield
        finally:
            self._set_format(before)

    def set_transform(
        self, transform: Callable[[Any], Any] | None, columns: Columns = None, output_all_columns: bool = False
    ) -> None:
        """From now on, pass what is read through `transform`, a function from a batch to a batch. Nothing is stored."""
        self.set_format("custom", columns, output_all_columns, transform=transform)

    def with_transform(
        self, transform: Callable[[Any], Any] | None, columns: Columns = None, output_all_columns: bool = False
    ) -> Self:
        """The same rows, read through a function: see `set_transform`."""
        return self.with_format("custom", columns, output_all_columns, transform=transform)
