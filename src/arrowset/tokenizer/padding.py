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
from arrowset.tokenizer.runs import Ints, covered

_KINDS = {"torch": "pt", "numpy": "np"}


def pad_rows(inputs: Mapping[str, Any] | Sequence[Mapping[str, Any]], plan: Plan, tensors: str | None) -> BatchEncoding:
    """Pad the ids and masks of one row, a list of rows or a batch. Other keys pass through."""
    if not isinstance(inputs, Mapping):
        inputs = {key: [row[key] for row in inputs] for key in (inputs[0] if inputs else ["input_ids"])}
    if "input_ids" not in inputs:
        raise ArgumentError(f"There is no 'input_ids' to pad. The keys are: {listed(inputs)}.")
    ids = inputs["input_ids"]
    if len(ids) == 0:
        return BatchEncoding(inputs)
    tensors = tensors or _KINDS.get(type(ids[0]).__module__)
    if tensors or hasattr(ids, "tolist") or hasattr(ids[0], "tolist"):
        inputs = {key: _plain(values) for key, values in inputs.items()}
    if isinstance(inputs["input_ids"][0], list | tuple):
        return BatchEncoding(_pad_batch(dict(inputs), plan, tensors)).convert_to_tensors(tensors)
    batch = _pad_batch({key: [value] for key, value in inputs.items()}, plan, tensors)
    if tensors:
        batch = BatchEncoding(batch).convert_to_tensors(tensors).data
    return BatchEncoding({key: values[0] for key, values in batch.items()})


def _plain(values: Any) -> Any:
    if isinstance(values, list | tuple):
        return [value.tolist() if hasattr(value, "tolist") else value for value in values]
    return values.tolist() if hasattr(values, "tolist") else values


def _pad_batch(columns: dict[str, Any], plan: Plan, tensors: str | None) -> dict[str, Any]:
    lengths = list(map(len, columns["input_ids"]))
    if "attention_mask" in plan.keys and "attention_mask" not in columns:
        columns["attention_mask"] = [[1] * length for length in lengths]
    if padding := plan.padding:
        width = padding.width(max(lengths))
        missing = [width - length if length < width else 0 for length in lengths]
        for key, fill in padding.fills.items():
            if (rows := columns.get(key)) is None:
                continue
            if tensors:
                columns[key] = _as_ragged(rows, np.array(missing), fill, padding.left).tensor(tensors)
            else:
                columns[key] = _as_lists(rows, missing, fill, padding.left)
    return columns


def _as_lists(rows: list[list[int]], missing: list[int], fill: int, left: bool) -> list[list[int]]:
    padded = []
    for row, count in zip(rows, missing, strict=True):
        values = [fill] * (len(row) + count)
        values[slice(count, None) if left else slice(len(row))] = row
        padded.append(values)
    return padded


def _as_ragged(rows: list[list[int]], missing: Ints, fill: int, left: bool) -> Ragged:
    lengths = np.fromiter(map(len, rows), np.int64)
    bounds = offsets_of(lengths + missing)
    values = np.full(bounds[-1], fill, np.int64)
    held = covered(bounds[:-1] + missing * left, lengths, len(values))
    values[held] = np.fromiter(chain.from_iterable(rows), np.int64, lengths.sum())
    return Ragged(values, bounds)
