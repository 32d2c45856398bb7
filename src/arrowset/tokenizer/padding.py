"""Padding rows that are already tokenized, as collators do."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from arrowset.errors import ArgumentError, listed
from arrowset.schema.arrays import offsets_of
from arrowset.tokenizer.batch_encoding import BatchEncoding
from arrowset.tokenizer.plan import Plan
from arrowset.tokenizer.ragged import Ragged
from arrowset.tokenizer.runs import Ints, mask_of


def pad(inputs: Mapping[str, Any] | Sequence[Mapping[str, Any]], plan: Plan, tensors: str | None) -> BatchEncoding:
    """Pad the ids and masks of one row, a list of rows or a batch. Other keys pass through."""
    if not isinstance(inputs, Mapping):
        inputs = {key: [row[key] for row in inputs] for key in (inputs[0] if inputs else ["input_ids"])}
    if "input_ids" not in inputs:
        raise ArgumentError(f"There is no 'input_ids' to pad. The keys are: {listed(inputs)}.")
    ids = inputs["input_ids"]
    if len(ids) == 0:
        return BatchEncoding(inputs)
    tensors = tensors or {"torch": "pt", "numpy": "np"}.get(type(ids[0]).__module__)
    columns = {key: _plain(values) for key, values in inputs.items()}
    if isinstance(columns["input_ids"][0], list):
        return _pad_batch(columns, plan, tensors)
    batch = _pad_batch({key: [value] for key, value in columns.items()}, plan, tensors)
    return BatchEncoding({key: values[0] for key, values in batch.items()})


def _plain(values: Any) -> Any:
    if isinstance(values, list | tuple):
        return [value.tolist() if hasattr(value, "tolist") else value for value in values]
    return values.tolist() if hasattr(values, "tolist") else values


def _pad_batch(columns: dict[str, Any], plan: Plan, tensors: str | None) -> BatchEncoding:
    lengths = np.fromiter(map(len, columns["input_ids"]), np.int64)
    if "attention_mask" in plan.keys and "attention_mask" not in columns:
        columns["attention_mask"] = [[1] * length for length in lengths.tolist()]
    if padding := plan.padding:
        missing = np.maximum(padding.width(lengths.max()) - lengths, 0)
        fills = {"input_ids": padding.token_id, "token_type_ids": padding.type_id}
        for key, fill in {**fills, "attention_mask": 0, "special_tokens_mask": 1}.items():
            if key in columns:
                padded = _pad_column(columns[key], missing, fill, padding.left)
                columns[key] = padded.tensor(tensors) if tensors else padded.lists()
    return BatchEncoding(columns).convert_to_tensors(tensors)


def _pad_column(rows: list[list[int]], missing: Ints, fill: int, left: bool) -> Ragged:
    lengths = np.fromiter(map(len, rows), np.int64)
    bounds = offsets_of(lengths + missing)
    values = np.full(bounds[-1], fill, np.int64)
    held = mask_of(bounds[:-1] + missing * left, lengths, len(values))
    values[held] = np.fromiter(chain.from_iterable(rows), np.int64, lengths.sum())
    return Ragged(values, bounds)
