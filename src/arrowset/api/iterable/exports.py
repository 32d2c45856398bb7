"""The ways out of an `IterableDataset`. Each reads the whole stream, and hands it to its namesake in `Dataset`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from arrowset.api.dataset import Dataset
from arrowset.api.iterable.base import StreamBase
from arrowset.api.splits import without
from arrowset.feed.stream.batch.converting import encoded
from arrowset.feed.stream.collect import collected, in_memory, tables_of
from arrowset.feed.stream.cursor import Cursor
from arrowset.io.locations import StorageOptions

if TYPE_CHECKING:
    from huggingface_hub import CommitInfo

    from arrowset.io.writers.output import Target

_ROWS_IN_A_BATCH = 1000


class StreamExports(StreamBase):
    """Those that write a file hold a large stream on disk, and not in memory, until they are done."""

    def to_list(self) -> list[dict[str, Any]]:
        """A list with a dict for each row."""
        return self._converted(Dataset.to_list, None, False)  # type: ignore[no-any-return]

    def to_dict(self, batch_size: int | None = None, batched: bool = False) -> Any:
        """A dict of lists or, with `batched`, an iterator of such dicts of `batch_size` rows."""
        return self._converted(Dataset.to_dict, batch_size, batched)

    def to_pandas(self, batch_size: int | None = None, batched: bool = False) -> Any:
        """A pandas DataFrame or, with `batched`, an iterator of frames of `batch_size` rows."""
        return self._converted(Dataset.to_pandas, batch_size, batched)

    def to_polars(
        self,
        batch_size: int | None = None,
        batched: bool = False,
        schema_overrides: dict[str, Any] | None = None,
        rechunk: bool = True,
    ) -> Any:
        """A polars DataFrame or, with `batched`, an iterator of frames of `batch_size` rows."""
        return self._converted(lambda rows: rows.to_polars(None, False, schema_overrides, rechunk), batch_size, batched)

    def _converted(self, convert: Callable[[Dataset], Any], batch_size: int | None, batched: bool) -> Any:
        if not batched:
            return convert(Dataset._of(in_memory(list(tables_of(self._current())))))
        source = Cursor(self._current())
        views = iter(lambda: source.take(batch_size or _ROWS_IN_A_BATCH), None)
        return (convert(Dataset._of(encoded(view, view.names))) for view in views)

    @contextmanager
    def _collected(self) -> Iterator[Dataset]:
        with collected(self._current()) as view:
            yield Dataset._of(view, self._info_to_share(), self._split)

    def to_csv(
        self,
        path_or_buf: "Target",
        batch_size: int | None = None,
        storage_options: StorageOptions = None,
        **to_csv_kwargs: Any,
    ) -> int:
        """Write CSV, with the options of `Dataset.to_csv`."""
        with self._collected() as dataset:
            return dataset.to_csv(path_or_buf, batch_size, storage_options=storage_options, **to_csv_kwargs)

    def to_json(
        self,
        path_or_buf: "Target",
        batch_size: int | None = None,
        storage_options: StorageOptions = None,
        **to_json_kwargs: Any,
    ) -> int:
        """Write JSON Lines, with the options of `Dataset.to_json`."""
        with self._collected() as dataset:
            return dataset.to_json(path_or_buf, batch_size, storage_options=storage_options, **to_json_kwargs)

    def to_parquet(
        self,
        path_or_buf: "Target",
        batch_size: int | None = None,
        storage_options: StorageOptions = None,
        **parquet_writer_kwargs: Any,
    ) -> int:
        """Write Parquet, with the options of `Dataset.to_parquet`."""
        with self._collected() as dataset:
            return dataset.to_parquet(path_or_buf, batch_size, storage_options, **parquet_writer_kwargs)

    def to_sql(self, name: str, con: Any, batch_size: int | None = None, **sql_writer_kwargs: Any) -> int:
        """Insert the rows into the table `name`, with the options of `Dataset.to_sql`."""
        with self._collected() as dataset:
            return dataset.to_sql(name, con, batch_size, **sql_writer_kwargs)

    def push_to_hub(
        self,
        repo_id: str,
        config_name: str = "default",
        set_default: bool | None = None,
        split: str | None = None,
        data_dir: str | None = None,
        commit_message: str | None = None,
        commit_description: str | None = None,
        private: bool | None = None,
        token: str | None = None,
        revision: str | None = None,
        create_pr: bool | None = False,
        max_shard_size: int | str | None = None,
        num_shards: int | None = None,
        embed_external_files: bool = True,
        num_proc: int | None = None,
    ) -> "CommitInfo":
        """Publish the rows as one split of a Hub repository, as `Dataset.push_to_hub` does."""
        arguments = without(locals(), "self")
        with self._collected() as dataset:
            return dataset.push_to_hub(**arguments)
