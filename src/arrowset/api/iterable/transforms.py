"""The methods of `IterableDataset` that change columns: with a function, a type, a name or a tokenizer."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import pyarrow as pa

from arrowset.api.iterable.base import StreamBase
from arrowset.arguments import as_names
from arrowset.errors import ArgumentError
from arrowset.feed.stream.batch.objects import Objects
from arrowset.feed.stream.stages.apply import Apply
from arrowset.feed.stream.stages.beside import Added
from arrowset.feed.stream.stages.pack import Packed
from arrowset.feed.stream.steps.columns import Declare, Decoding, Rearrange, Tokenizing, without
from arrowset.feed.stream.steps.filter import filtered
from arrowset.feed.stream.steps.map import mapped
from arrowset.ops import columns
from arrowset.ops.function.call import Call
from arrowset.ops.pack import Packing
from arrowset.ops.tokenize import Tokenize
from arrowset.schema.base import FeatureType
from arrowset.schema.containers import map_leaves
from arrowset.schema.features import Audio, Features, Image
from arrowset.schema.fields import field_of, schema_of
from arrowset.tokenizer.plan import Options

Function = Callable[..., Any]
_DECODING_THREADS = 32


class StreamTransforms(StreamBase):
    """Each returns a new stream, and computes nothing until that is read."""

    def map(
        self,
        function: Function | Mapping[str, Any] | None = None,
        with_indices: bool = False,
        input_columns: str | Sequence[str] | None = None,
        batched: bool = False,
        batch_size: int | None = 1000,
        drop_last_batch: bool = False,
        remove_columns: str | Sequence[str] | None = None,
        features: Features | None = None,
        fn_kwargs: Mapping[str, Any] | None = None,
    ) -> Self:
        """Add or replace columns with what `function` returns for each row, or with `batched` for each batch.

        The arguments are those of `Dataset.map`. Without `features`, values of any class come out as they went in.
        """
        call = Call.of(function, self._format, batched, batch_size, input_columns, with_indices, False, fn_kwargs)
        stage = mapped(self._stage, call, as_names(remove_columns), batched and drop_last_batch)
        if features is not None:
            stage = Apply((stage,), Declare(schema_of(features), whole=True, allows_others=True))
        return self._derive(stage)

    def filter(
        self,
        function: Function | Any | None = None,
        with_indices: bool = False,
        input_columns: str | Sequence[str] | None = None,
        batched: bool = False,
        batch_size: int | None = 1000,
        fn_kwargs: Mapping[str, Any] | None = None,
    ) -> Self:
        """Keep the rows for which a function or an Arrow expression is true. The arguments are those of `map`."""
        call = Call.of(function, self._format, batched, batch_size, input_columns, with_indices, False, fn_kwargs)
        return self._derive(filtered(self._stage, call))

    def select_columns(self, column_names: str | Sequence[str]) -> Self:
        """Keep only these columns, in this order."""
        return self._checked(Apply((self._stage,), Rearrange(columns.keep, as_names(column_names))))

    def remove_columns(self, column_names: str | Sequence[str]) -> Self:
        """Drop these columns from the rows that have them."""
        return self._derive(Apply((self._stage,), Rearrange(without, as_names(column_names))))

    def rename_column(self, original_column_name: str, new_column_name: str) -> Self:
        """Give one column a name that no column has."""
        return self.rename_columns({original_column_name: new_column_name})

    def rename_columns(self, column_mapping: Mapping[str, str]) -> Self:
        """Rename several columns at once, from each key to its value."""
        return self._checked(Apply((self._stage,), Rearrange(columns.rename, dict(column_mapping))))

    def add_column(self, name: str, column: Any) -> Self:
        """Add a list or array, with one value for each row, as the last column."""
        return self._derive(Added((self._stage,), name, Objects(list(column))))

    def cast(self, features: Features) -> Self:
        """Give the rows these types. A value that does not fit is an error, and a column that they lack is null."""
        return self._derive(Apply((self._stage,), Declare(schema_of(features), whole=True)))

    def cast_column(self, column: str, feature: FeatureType) -> Self:
        """Give one column another type."""
        return self._checked(Apply((self._stage,), Declare(pa.schema([field_of(column, feature)]), whole=False)))

    def decode(self, enable: bool = True, num_threads: int | None = None) -> Self:
        """Turn the decoding of images and sound on or off. It runs on `num_threads` threads, or with 0 on none."""
        if (features := self.features) is None:
            raise ArgumentError("The features of this stream are not known. Declare them first, with cast(features).")
        stage = self._stage
        if isinstance(stage, Apply) and isinstance(stage.step, Decoding):
            stage = stage.inputs[0]

        def switched(leaf: FeatureType) -> FeatureType:
            return replace(leaf, decode=enable) if isinstance(leaf, Image | Audio) else leaf

        schema = schema_of({name: map_leaves(feature, switched) for name, feature in features.items()})
        stage = Apply((stage,), Declare(schema, whole=True, allows_others=True))
        if enable and num_threads != 0:
            stage = Apply((stage,), Decoding(num_threads or _DECODING_THREADS), keeps_schema=True)
        return self._derive(stage)

    def tokenize(
        self,
        tokenizer: Any,
        column: str = "text",
        pair_column: str | None = None,
        *,
        remove_columns: str | Sequence[str] | None = None,
        add_special_tokens: bool = True,
        padding: bool | str = False,
        truncation: bool | str | None = None,
        max_length: int | None = None,
        stride: int = 0,
        is_split_into_words: bool = False,
        pad_to_multiple_of: int | None = None,
        padding_side: str | None = None,
        return_token_type_ids: bool | None = None,
        return_attention_mask: bool | None = None,
        return_overflowing_tokens: bool = False,
        return_special_tokens_mask: bool = False,
        return_offsets_mapping: bool = False,
        return_length: bool = False,
        split_special_tokens: bool | None = None,
    ) -> Self:
        """As `Dataset.tokenize`, except that a stream has no longest row to pad to: use `padding="max_length"`."""
        options = Options(
            add_special_tokens, padding, truncation, max_length, stride, is_split_into_words, pad_to_multiple_of,
            padding_side, return_token_type_ids, return_attention_mask, return_overflowing_tokens,
            return_special_tokens_mask, return_offsets_mapping, return_length, split_special_tokens,
        )  # fmt: skip
        op = Tokenize.of(tokenizer, column, pair_column, remove_columns, options)
        return self._checked(Apply((self._stage,), Tokenizing(op)))

    def pack(
        self,
        length: int,
        strategy: str = "split",
        *,
        columns: str | Sequence[str] | None = None,
        separator: int | None = None,
        position_ids: bool = False,
        document_lengths: bool = False,
        drop_last: bool = False,
        batch_size: int = 1000,
    ) -> Self:
        """As `Dataset.pack`. It reads `batch_size` documents at a time."""
        packing = Packing(length, strategy, columns, separator, position_ids, document_lengths, drop_last, batch_size)
        return self._checked(Packed((self._stage,), packing))
