"""The ways to make a `Dataset` from data in memory, an Arrow file, a generator or a database."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, Self

import pyarrow as pa

from arrowset.api.base import DatasetBase
from arrowset.errors import ArgumentError, ArgumentTypeError, ColumnError, listed
from arrowset.formats.spec import PLAIN
from arrowset.io.info import DatasetInfo
from arrowset.io.locations import PathLike
from arrowset.io.splits import NamedSplit, Split
from arrowset.ops.generate import Generate, shards_of
from arrowset.ops.select import checked_rows
from arrowset.run.runner import RunOptions, run_source
from arrowset.schema.encode import encode_columns, encode_rows
from arrowset.schema.features import Features
from arrowset.schema.fields import adopt, features_of, schema_of
from arrowset.table.files import ArrowFile
from arrowset.table.view import View

SplitName = NamedSplit | str | None


class Constructors(DatasetBase):
    """Values are inferred, widened and checked against `features` in the same way on every route."""

    def __init__(
        self,
        arrow_table: Any,
        info: DatasetInfo | None = None,
        split: SplitName = None,
        indices_table: Any = None,
        fingerprint: str | None = None,
    ) -> None:
        """Wrap an Arrow table, without a copy. The first column of `indices_table` selects rows."""
        table = getattr(arrow_table, "table", arrow_table) if not isinstance(arrow_table, pa.Table) else arrow_table
        if not isinstance(table, pa.Table):
            raise ArgumentTypeError(f"Dataset() takes a pyarrow.Table, not a {type(table).__name__}. Try from_dict.")
        self._view, self._format = _checked(View.from_table(adopt(table)), info, indices_table), PLAIN
        self._describe(info and info.copy(), split)

    @classmethod
    def from_file(
        cls,
        filename: PathLike,
        info: DatasetInfo | None = None,
        split: SplitName = None,
        indices_filename: PathLike | None = None,
        in_memory: bool = False,
    ) -> Self:
        """Open an Arrow file by memory map."""
        indices = None if indices_filename is None else ArrowFile(indices_filename).table
        view = _checked(View.from_files([ArrowFile(filename)]), info, indices)
        return cls._of(view.in_memory() if in_memory else view, info and info.copy(), split)

    @classmethod
    def from_buffer(
        cls,
        buffer: pa.Buffer,
        info: DatasetInfo | None = None,
        split: SplitName = None,
        indices_buffer: pa.Buffer | None = None,
    ) -> Self:
        """Wrap an Arrow IPC stream that is in memory."""
        indices = None if indices_buffer is None else pa.ipc.open_stream(indices_buffer).read_all()
        return cls(pa.ipc.open_stream(buffer).read_all(), info, split, indices)

    @classmethod
    def from_dict(
        cls,
        mapping: Mapping[str, Any],
        features: Features | None = None,
        info: DatasetInfo | None = None,
        split: SplitName = None,
        on_mixed_types: Literal["use_json"] | None = None,
    ) -> Self:
        """Make a dataset, in memory, from a list or array for each column.

        >>> Dataset.from_dict({"text": ["good", "bad"], "label": [1, 0]})[0]
        {'text': 'good', 'label': 1}
        """
        columns = mapping.arrow_columns() if hasattr(mapping, "arrow_columns") else mapping
        if len(columns) and (absent := [name for name in features or () if name not in columns]):
            raise ColumnError(f"`features` names {listed(absent)}, but the data has only {listed(columns)}.")
        return cls._encoded(encode_columns, columns, features, info, split)

    @classmethod
    def from_list(
        cls,
        mapping: Sequence[Mapping[str, Any]],
        features: Features | None = None,
        info: DatasetInfo | None = None,
        split: SplitName = None,
        on_mixed_types: Literal["use_json"] | None = None,
    ) -> Self:
        """Make a dataset, in memory, from a dict for each row. A key that some rows lack is null there."""
        return cls._encoded(encode_rows, mapping if type(mapping) is list else list(mapping), features, info, split)

    @classmethod
    def from_pandas(
        cls,
        df: Any,
        features: Features | None = None,
        info: DatasetInfo | None = None,
        split: SplitName = None,
        preserve_index: bool | None = None,
    ) -> Self:
        """Make a dataset, in memory, from a pandas frame. By default its index is kept unless it is a plain range."""
        if not hasattr(df, "columns"):
            raise ArgumentTypeError(f"from_pandas takes a DataFrame, not a {type(df).__name__}.")
        if preserve_index or (preserve_index is None and type(df.index).__name__ != "RangeIndex"):
            df = df.copy(deep=False)
            for level, name in enumerate(df.index.names):
                column = f"__index_level_{level}__" if name is None or name in df.columns else name
                if features is None or column in features or name is not None:
                    df[column] = df.index.get_level_values(level)
        return cls._encoded(encode_columns, df, features, info, split, narrow=False)

    @classmethod
    def from_polars(
        cls, df: Any, features: Features | None = None, info: DatasetInfo | None = None, split: SplitName = None
    ) -> Self:
        """Make a dataset, in memory, from a polars frame."""
        return cls._encoded(encode_columns, df, features, info, split, narrow=False)

    @classmethod
    def _encoded(
        cls,
        encode: Callable[..., pa.Table],
        data: Any,
        features: Features | None,
        info: DatasetInfo | None,
        split: SplitName,
        narrow: bool = True,
    ) -> Self:
        stated = info.features if info else None
        if features is not None and stated is not None and features != stated:
            raise ArgumentError(f"`features` is {features}, but `info.features` is {stated}. Pass only one of them.")
        features = stated if features is None else features
        table = encode(data, declared=None if features is None else schema_of(features), narrow=narrow)
        return cls._of(View.from_table(table), info and info.copy(), split)

    @classmethod
    def from_generator(
        cls,
        generator: Callable[..., Iterable[Mapping[str, Any]]],
        features: Features | None = None,
        cache_dir: PathLike | None = None,
        keep_in_memory: bool = False,
        gen_kwargs: Mapping[str, Any] | None = None,
        num_proc: int | Literal["auto"] | None = None,
        split: SplitName = Split.TRAIN,
        fingerprint: str | None = None,
        *,
        writer_batch_size: int | None = None,
        executor: str | None = None,
        resources: Mapping[str, float] | None = None,
    ) -> Self:
        """Make a dataset, on disk, from a function that yields a dict for each row.

        Each list in `gen_kwargs` is a list of shards, which `num_proc` workers share. The result is cached until the
        function, its arguments or a file that it reads changes.
        """
        if not callable(generator):
            raise ArgumentTypeError(f"`generator` must be a function that yields rows, not {generator!r}.")
        source = Generate(generator, shards_of(gen_kwargs or {}), None if features is None else schema_of(features))
        options = RunOptions(
            "Generate", num_proc, executor, resources, cache_dir, keep_in_memory, new_fingerprint=fingerprint
        )
        return cls._of(run_source(source, options), None, split)

    @classmethod
    def from_sql(
        cls,
        sql: Any,
        con: Any,
        features: Features | None = None,
        cache_dir: PathLike | None = None,
        keep_in_memory: bool = False,
        *,
        params: Any = None,
        chunksize: int | None = None,
    ) -> Self:
        """Make a dataset, on disk, from a query or a table's name. The query runs on every call.

        `con` is a sqlite3 connection, or a SQLAlchemy URL, engine or connection. `params` fill placeholders.
        """
        from arrowset.io.sql import Query

        source = Query(sql, con, params, None if features is None else schema_of(features))
        options = RunOptions("Query", cache_dir=cache_dir, keep_in_memory=keep_in_memory, load_from_cache_file=False)
        return cls._of(run_source(source, options), None, Split.TRAIN)


def _checked(view: View, info: DatasetInfo | None, indices: Any) -> View:
    """`view` with the features of `info`, which must fit its Arrow types, and with the rows that `indices` lists."""
    if info is not None and info.features is not None:
        schema = schema_of(info.features)
        wrong = [new.name for new in schema if new.name not in view or view.schema.field(new.name).type != new.type]
        if wrong:
            raise ArgumentError(
                f"info.features does not fit the data in the columns {listed(wrong)}. The data has "
                f"{features_of(view.schema)}. Leave it out, and use cast to change types."
            )
        view = view.with_fields(schema)
    return view if indices is None else view.select(checked_rows(indices.column(0), view.num_rows, from_end=False))
