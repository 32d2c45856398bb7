"""The methods of `Dataset` that compute: their results are cached, resumed, and can run on many processes."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Self

from arrowset.api.base import DatasetBase
from arrowset.arguments import as_names
from arrowset.cache.upkeep import remove_derived
from arrowset.io.locations import PathLike
from arrowset.ops.cast import Cast
from arrowset.ops.copy import Copy
from arrowset.ops.function.call import Call
from arrowset.ops.group import Groups, check_grouping
from arrowset.ops.specs import filter_op, map_op
from arrowset.run.runner import RunOptions, run_op, run_source
from arrowset.schema.features import Features
from arrowset.schema.fields import schema_of

Function = Callable[..., Any]
_SUFFIX = "_{rank:05d}_of_{num_proc:05d}"


class TransformMethods(DatasetBase):
    """A dataset that lives in files has its results cached. One that lives in memory is transformed in memory."""

    def map(
        self,
        function: Function | Mapping[str, Any] | None = None,
        with_indices: bool = False,
        with_rank: bool = False,
        input_columns: str | Sequence[str] | None = None,
        batched: bool = False,
        batch_size: int | None = 1000,
        drop_last_batch: bool = False,
        remove_columns: str | Sequence[str] | None = None,
        keep_in_memory: bool = False,
        load_from_cache_file: bool | None = None,
        cache_file_name: PathLike | None = None,
        writer_batch_size: int | None = 1000,
        features: Features | None = None,
        disable_nullable: bool = False,
        fn_kwargs: Mapping[str, Any] | None = None,
        num_proc: int | Literal["auto"] | None = None,
        suffix_template: str = _SUFFIX,
        new_fingerprint: str | None = None,
        desc: str | None = None,
        try_original_type: bool | None = True,
        on_mixed_types: Literal["use_json"] | None = "use_json",
        *,
        executor: str | None = None,
        resources: Mapping[str, float] | None = None,
    ) -> Self:
        """Add or replace columns with what `function` returns for each row, or with `batched` for each batch.

        `function` gets a mapping, or the values of `input_columns`, then the row numbers and the worker's rank if they
        are asked for, then `fn_kwargs`. It may be async, and may change its argument in place. A batch may come back
        with another number of rows. Instead of a function, pass a dict of Arrow expressions.

        `features` declares the result's types. `num_proc`, a number or "auto", runs on worker processes, and
        `executor="ray"` on a cluster, with `resources` for each task. The result is the same in every case.

            ds.map(lambda row: {"words": len(row["text"].split())})
            ds.map({"total": pc.field("price") * pc.field("count")})
        """
        size = batch_size if batched else writer_batch_size
        call = Call.of(function, self._format, batched, size, input_columns, with_indices, with_rank, fn_kwargs)
        op = map_op(call, self._view.schema, remove_columns, features, bool(try_original_type))
        view = self._view
        if batched and drop_last_batch and call.batch_size:
            view = view.slice(0, len(self) - len(self) % call.batch_size)
        options = RunOptions(
            desc or "Map", num_proc, executor, resources, None, keep_in_memory, load_from_cache_file, cache_file_name,
            new_fingerprint,
        )  # fmt: skip
        return self._derive(run_op(op, view, options))

    def filter(
        self,
        function: Function | Any | None = None,
        with_indices: bool = False,
        with_rank: bool = False,
        input_columns: str | Sequence[str] | None = None,
        batched: bool = False,
        batch_size: int | None = 1000,
        keep_in_memory: bool = False,
        load_from_cache_file: bool | None = None,
        cache_file_name: PathLike | None = None,
        writer_batch_size: int | None = 1000,
        fn_kwargs: Mapping[str, Any] | None = None,
        num_proc: int | Literal["auto"] | None = None,
        suffix_template: str = _SUFFIX,
        new_fingerprint: str | None = None,
        desc: str | None = None,
        *,
        executor: str | None = None,
        resources: Mapping[str, float] | None = None,
    ) -> Self:
        """Keep the rows for which a function or an Arrow expression is true. The arguments are those of `map`.

        ds.filter(lambda row: len(row["text"]) > 20)
        ds.filter(pc.field("lang") == "en")
        """
        if function is None:
            return self._derive(self._view)
        size = batch_size if batched else None
        call = Call.of(function, self._format, batched, size, input_columns, with_indices, with_rank, fn_kwargs)
        options = RunOptions(
            desc or "Filter", num_proc, executor, resources, None, keep_in_memory, load_from_cache_file,
            cache_file_name, new_fingerprint,
        )  # fmt: skip
        return self._run(filter_op(call, self._view.schema), options)

    def flatten_indices(
        self,
        keep_in_memory: bool = False,
        cache_file_name: PathLike | None = None,
        writer_batch_size: int | None = 1000,
        features: Features | None = None,
        disable_nullable: bool = False,
        num_proc: int | Literal["auto"] | None = None,
        new_fingerprint: str | None = None,
    ) -> Self:
        """Write the rows out in their present order, so that reading them in order does not jump about the disk."""
        view = self._view if features is None else run_op(Cast(schema_of(features)), self._view)
        options = RunOptions(desc="Flatten", keep_in_memory=keep_in_memory, cache_file_name=cache_file_name)
        return self._derive(run_op(Copy(), view, options))

    def batch(
        self,
        batch_size: int | None = None,
        by_column: str | Sequence[str] | None = None,
        drop_last_batch: bool = False,
        num_proc: int | Literal["auto"] | None = None,
        new_fingerprint: str | None = None,
    ) -> Self:
        """Make one row of lists from every `batch_size` rows, or from each run of rows equal in `by_column`."""
        keys = as_names(by_column)
        check_grouping(batch_size, self._view.project(keys).names)
        groups = Groups(self._view, batch_size, keys, drop_last_batch)
        return self._derive(run_source(groups, RunOptions(desc="Batch"), beside=self._view))

    @property
    def cache_files(self) -> list[dict[str, str]]:
        """The Arrow files that hold the columns. There are none if the dataset lives in memory."""
        return [{"filename": file.path} for file in self._view.files]

    def cleanup_cache_files(self) -> int:
        """Remove the cached results of transforms of these files that no process has open. Returns their number."""
        return remove_derived(file.path for file in self._view.files)
