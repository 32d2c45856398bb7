"""The ways out of a `Dataset`: files, SQL, data frames, Python objects, Arrow streams and `datasets`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import pyarrow as pa

from arrowset.api.base import DatasetBase
from arrowset.cache.fingerprint import fingerprint
from arrowset.config import cache_root
from arrowset.errors import ArgumentTypeError
from arrowset.extras import require
from arrowset.formats.codec import codec_for
from arrowset.formats.frames import to_pandas
from arrowset.formats.spec import PLAIN, Format
from arrowset.io import hf
from arrowset.io.info import DatasetInfo
from arrowset.io.locations import StorageOptions
from arrowset.io.splits import NamedSplit
from arrowset.io.writers.batches import Batches, row_ranges
from arrowset.ops.copy import Copy
from arrowset.run.runner import RunOptions, run_op
from arrowset.schema.fields import export, export_schema, schema_of, without_file_decoding

if TYPE_CHECKING:
    from arrowset.io.writers.output import Target

_ROWS_IN_A_BATCH = 1000
# Each batch is a transaction, which waits for the disk, and makes a Python object of each value.
_SQL_BATCH_BYTES, _SQL_BATCH_ROWS = 32 << 20, 50_000


class ExportMethods(DatasetBase):
    """Exports ignore the format. They parse `Json`, and give images and sound as they are stored."""

    def to_json(
        self,
        path_or_buf: "Target",
        batch_size: int | None = None,
        num_proc: int | None = None,
        storage_options: StorageOptions = None,
        *,
        orient: str = "records",
        lines: bool | None = None,
        index: bool = False,
        force_ascii: bool = True,
        indent: int | None = None,
        double_precision: int | None = None,
        date_format: str | None = None,
        date_unit: str | None = None,
        compression: str | None = "infer",
        mode: str = "w",
    ) -> int:
        """Write JSON Lines to a path, a URL or an open file, and return the number of bytes before compression.

        `lines=False` writes one array, and `orient` chooses another of pandas' layouts. Floats keep every digit and
        times are ISO 8601, unless `double_precision`, `date_format="epoch"` or `date_unit` ask for less.
        """
        from arrowset.io.writers.json import JsonWriter, json_cells
        from arrowset.io.writers.output import check_mode, write_blocks

        check_mode(mode)
        cells = json_cells(double_precision, date_format, date_unit)
        writer = JsonWriter(orient, orient == "records" if lines is None else lines, index, indent, cells, force_ascii)
        blocks = writer.blocks(Batches(self._view, batch_size, num_proc))
        return write_blocks(blocks, path_or_buf, compression, storage_options)

    def to_csv(
        self,
        path_or_buf: "Target",
        batch_size: int | None = None,
        num_proc: int | None = None,
        storage_options: StorageOptions = None,
        *,
        sep: str = ",",
        header: bool | Sequence[str] = True,
        columns: Sequence[str] | None = None,
        na_rep: str = "",
        lineterminator: str = "\n",
        encoding: str | None = None,
        compression: str | None = "infer",
        mode: str = "w",
        **to_csv_kwargs: Any,
    ) -> int:
        """Write CSV to a path, a URL or an open file, and return the number of bytes before compression.

        Lists and dicts are written as JSON. Any other option of `pandas.DataFrame.to_csv` works too, more slowly.
        """
        from arrowset.io.writers.csv import CsvWriter
        from arrowset.io.writers.output import check_mode, write_blocks

        check_mode(mode)
        others = {name: value for name, value in to_csv_kwargs.items() if (name, value) != ("index", False)}
        writer = CsvWriter(sep, header, na_rep, lineterminator, encoding or "utf-8", others)
        view = self._view if columns is None else self._view.project(columns)
        return write_blocks(
            writer.blocks(Batches(view, batch_size, num_proc)), path_or_buf, compression, storage_options
        )

    def to_parquet(
        self,
        path_or_buf: "Target",
        batch_size: int | None = None,
        storage_options: StorageOptions = None,
        **parquet_writer_kwargs: Any,
    ) -> int:
        """Write Parquet, with row groups of `batch_size` rows or about 16 MB, and return the data's size in memory.

        The other options, such as `compression="zstd"`, are those of `pyarrow.parquet.ParquetWriter`.
        """
        from arrowset.io.writers.output import opened
        from arrowset.io.writers.parquet import write_parquet

        batches = Batches(self._view, self._view.rows_in() if batch_size is None else batch_size)
        with opened(path_or_buf, storage_options) as file:
            tables = batches.render("Writing Parquet", lambda table, _: table)
            return write_parquet(tables, self._view.schema, file, parquet_writer_kwargs)

    def to_sql(
        self, name: str, con: Any, batch_size: int | None = None, num_proc: int | None = None, **sql_writer_kwargs: Any
    ) -> int:
        """Insert the rows into the table `name`, and return their number. Lists and dicts are written as JSON.

        `con` and the other options, such as `if_exists="append"`, are those of `pandas.DataFrame.to_sql`.
        """
        from arrowset.io.writers.frames import write_sql

        size = min(self._view.rows_in(_SQL_BATCH_BYTES), _SQL_BATCH_ROWS) if batch_size is None else batch_size
        return write_sql(Batches(self._view, size, num_proc), name, con, sql_writer_kwargs)

    def to_pandas(self, batch_size: int | None = None, batched: bool = False) -> Any:
        """A pandas DataFrame or, with `batched`, an iterator of frames of `batch_size` rows."""
        return self._converted(to_pandas, batch_size, batched)

    def to_polars(
        self,
        batch_size: int | None = None,
        batched: bool = False,
        schema_overrides: dict[str, Any] | None = None,
        rechunk: bool = True,
    ) -> Any:
        """A polars DataFrame or, with `batched`, an iterator of frames of `batch_size` rows. `Json` stays text."""
        from_arrow = require("polars").from_arrow
        return self._converted(
            lambda table: from_arrow(table, schema_overrides=schema_overrides, rechunk=rechunk), batch_size, batched
        )

    def to_dict(self, batch_size: int | None = None, batched: bool = False) -> Any:
        """A dict of lists or, with `batched`, an iterator of such dicts of `batch_size` rows."""
        return self._converted(lambda table: codec_for(table.schema, PLAIN).batch(table), batch_size, batched)

    def to_list(self) -> list[dict[str, Any]]:
        """A list with a dict for each row."""
        return list(self._converted(lambda table: codec_for(table.schema, PLAIN).rows(table), None, False))

    def _converted(self, convert: Callable[[pa.Table], Any], batch_size: int | None, batched: bool) -> Any:
        view = self._view
        if any(field.metadata for field in view.schema):
            view = view.with_fields(without_file_decoding(view.schema))
        if not batched:
            return convert(view.table())
        return (convert(view.table(rows)) for rows in row_ranges(view.num_rows, batch_size or _ROWS_IN_A_BATCH))

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """The rows as a stream of Arrow batches, by which DuckDB, polars and pyarrow read a dataset directly."""
        batches: Iterator[pa.RecordBatch] = (
            batch for table in self._view.batches() for batch in export(table).to_batches()
        )
        reader = pa.RecordBatchReader.from_batches(export_schema(self._view.schema), batches)
        return reader.__arrow_c_stream__(requested_schema)

    def to_hf(self) -> Any:
        """This dataset as a `datasets.Dataset`, with its features, format and info, for libraries that need that class.

        It maps the same files. Where it cannot, as after a `map` of shuffled rows, they are copied to the cache first.
        """
        datasets = require("datasets")
        view = self._view
        if view.files and view.num_rows and not hf.can_lend(view):
            view = run_op(Copy(), view, RunOptions())
        table, indices = hf.hf_tables(view)
        info = datasets.DatasetInfo.from_dict({**self._info.to_dict(), "features": self.features.to_dict()})
        if table.schema != info.features.arrow_schema:  # Our files hold plain types in the place of its extensions.
            table = table.cast(info.features.arrow_schema)
        split = datasets.NamedSplit(str(self._split)) if isinstance(self._split, NamedSplit) else self._split
        other = datasets.Dataset(table, info, split, indices, fingerprint(self._view)[:32])
        format = self._format
        if format != PLAIN:
            other.set_format(
                format.type, format.columns and list(format.columns), format.output_all_columns, **format.kwargs
            )
        return other

    @classmethod
    def from_hf(cls, dataset: Any) -> Self:
        """A `datasets.Dataset` as one of ours, with its features, format and info. Its files are read, never written.

        Files that hold other values than the dataset shows, as after `flatten`, are copied to the cache.
        """
        if not isinstance(dataset, require("datasets").Dataset):
            raise ArgumentTypeError(f"from_hf takes a datasets.Dataset, not a {type(dataset).__name__}.")
        view = hf.view_of(dataset, schema_of({name: dataset.features[name] for name in dataset.column_names}))
        if dataset.cache_files and view.num_rows and not view.files:
            view = run_op(Copy(), view, RunOptions(cache_dir=cache_root()))
        info = DatasetInfo.from_dict(require("datasets.utils.py_utils").asdict(replace(dataset.info, features=None)))
        split = dataset.split if isinstance(dataset.split, str | None) else NamedSplit(str(dataset.split))
        format = Format.of(
            dataset._format_type, dataset._format_columns, dataset._output_all_columns, **dataset._format_kwargs
        )
        return cls._of(view, info, split, format)
