"""The methods of `Dataset` that turn text into training tokens."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, Self

from arrowset.api.base import DatasetBase
from arrowset.run.runner import RunOptions, run_op, run_source


class TokenMethods(DatasetBase):
    """`tokenize` and `pack`."""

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
        desc: str | None = None,
        num_proc: int | Literal["auto"] | None = None,
        executor: str | None = None,
        resources: Mapping[str, float] | None = None,
        keep_in_memory: bool = False,
        load_from_cache_file: bool | None = None,
        cache_file_name: str | os.PathLike[str] | None = None,
        new_fingerprint: str | None = None,
    ) -> Self:
        """Add `input_ids` and the masks for the text in `column`, paired with that in `pair_column` if given.

        `tokenizer` is a name on the Hub, a folder, a tokenizer.json, or a tokenizer object of ours, of transformers or
        of `tokenizers`. The options from `add_special_tokens` to `split_special_tokens` are those of transformers, and
        the rest are those of `map`. It uses every core without `num_proc`.

        Null text gives null. `padding=True` pads to the longest row of the whole dataset. With
        `return_overflowing_tokens`, each window is a row that repeats the other columns, and
        `overflow_to_sample_mapping` is the number of the row that it came from.
        """
        from arrowset.ops.tokenize import Tokenize
        from arrowset.tokenizer.plan import Options
        from arrowset.tokenizer.tokenizer import as_tokenizer

        options = Options(
            add_special_tokens, padding, truncation, max_length, stride, is_split_into_words, pad_to_multiple_of,
            padding_side, return_token_type_ids, return_attention_mask, return_overflowing_tokens,
            return_special_tokens_mask, return_offsets_mapping, return_length, split_special_tokens,
        )  # fmt: skip
        tokenizer = as_tokenizer(tokenizer, borrow=True)
        op = Tokenize.of(tokenizer, column, pair_column, remove_columns, options).fitted_to(self._view)
        run = RunOptions("Measure", num_proc, executor, resources, None, keep_in_memory, load_from_cache_file)
        if op.pads_to_longest:
            op = op.padded_to(run_op(op.measuring(self._view), self._view, run))
        run = replace(run, desc=desc or "Tokenize", cache_file_name=cache_file_name, new_fingerprint=new_fingerprint)
        return self._run(op, run)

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
        desc: str | None = None,
        keep_in_memory: bool = False,
        load_from_cache_file: bool | None = None,
        cache_file_name: str | os.PathLike[str] | None = None,
    ) -> Self:
        """Pack tokenized documents into rows of `length` tokens.

        "split" joins the documents in order and cuts every `length` tokens. "best_fit" keeps each document whole,
        unless it is longer than `length`, and fills rows from `batch_size` documents at a time.

        The result has `columns`, by default all that hold lists of numbers. `separator` is a token id that ends every
        document. `position_ids` restart at each document and row, and `document_lengths` lists the parts of each row.
        No token is lost, unless `drop_last` drops the last, unfinished row.
        """
        from arrowset.ops.pack import Pack, Packing

        packing = Packing(length, strategy, columns, separator, position_ids, document_lengths, drop_last, batch_size)
        source = Pack(self._view.project(packing.names(self._view.schema)), packing)
        options = RunOptions(
            desc=desc or "Pack",
            keep_in_memory=keep_in_memory,
            load_from_cache_file=load_from_cache_file,
            cache_file_name=cache_file_name,
        )
        return self._derive(run_source(source, options, beside=source.view))
