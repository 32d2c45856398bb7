"""Padding the lists of many batches at once, each to the longest in its own batch.

It goes from Arrow to Arrow, so every format then finds lists of one length and stacks them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

from arrowset.arguments import whole_number
from arrowset.errors import ArgumentError, ArgumentTypeError, CastError, missing_column
from arrowset.schema.arrays import chunks_of, from_numpy, to_numpy
from arrowset.schema.fields import feature_of
from arrowset.table import buffers
from arrowset.table.gather import join, take

# The target that the losses of torch and transformers leave out. Zero would be learned as a real label.
_DEFAULTS = {"labels": -100}


@dataclass(frozen=True)
class Padding:
    """`values` has the padding value of each column that is padded."""

    values: dict[str, Any]
    left: bool
    multiple: int

    @classmethod
    def of(cls, schema: pa.Schema, padding: bool | Mapping[str, Any], side: str, multiple: int | None) -> Self | None:
        """Padding for the columns that `padding` names, and for every other list of numbers with its default value."""
        if not isinstance(padding, bool | Mapping):
            raise ArgumentTypeError(f"padding must be True, False or a dict of each column's value, not {padding!r}.")
        if padding is False:
            if side != "right" or multiple is not None:
                raise ArgumentError("padding_side and pad_to_multiple_of say how to pad, so they need padding=True.")
            return None
        given = {} if padding is True else padding
        multiple = 1 if multiple is None else whole_number("pad_to_multiple_of", multiple, 1)
        if side not in ("left", "right"):
            raise ArgumentError(f"padding_side must be 'left' or 'right', not {side!r}.")
        for name in given:
            if name not in schema.names:
                raise missing_column(name, schema.names)
            if not _has_free_length(schema.field(name)):
                raise ArgumentError(f"Column {name!r} cannot be padded: it does not hold lists of any length.")
            if given[name] is None:
                raise ArgumentError(f"The padding value of {name!r} is None. Has the tokenizer no padding token?")
        numeric = [field.name for field in schema if _has_free_length(field) and _holds_numbers(field.type)]
        return cls({name: _DEFAULTS.get(name, 0) for name in numeric} | dict(given), side == "left", multiple)

    def apply(self, table: pa.Table, bounds: Sequence[int]) -> pa.Table:
        """`table` padded, where batch `k` is its rows `bounds[k]..bounds[k + 1]`."""
        for name in self.values:
            index = table.schema.get_field_index(name)
            table = table.set_column(index, table.field(index), self._pad(name, table.column(index), bounds))
        return table

    def _pad(self, name: str, column: pa.ChunkedArray, bounds: Sequence[int]) -> pa.Array:
        if column.null_count:
            raise CastError(f"Column {name!r} has a null in place of a list, which cannot be padded. Filter it out.")
        (lists,) = chunks_of(join([column]))
        starts = np.asarray(buffers.offsets(lists))
        lengths, items = np.diff(starts), lists.flatten()
        longest = np.maximum.reduceat(lengths, bounds[:-1])
        widths = np.repeat(-(-longest // self.multiple) * self.multiple, np.diff(bounds))
        new_starts = np.concatenate([[0], widths.cumsum()])
        if new_starts[-1] == len(items):
            return lists
        shifts = new_starts[:-1] + (widths - lengths if self.left else 0) - (starts[:-1] - starts[0])
        places = np.arange(len(items)) + np.repeat(shifts, lengths)
        padded = _scatter(items, places, new_starts[-1], self._filler(name, items))
        return type(lists).from_arrays(from_numpy(new_starts), padded, type=lists.type)

    def _filler(self, name: str, items: pa.Array) -> pa.Array:
        """One item of padding. Where items are lists, such as character offsets, it has the first one's shape."""
        like = items[0].as_py() if len(items) else None
        try:
            return pa.array([_filled(like, self.values[name])]).cast(items.type)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError) as error:
            raise CastError(
                f"Column {name!r} holds {items.type}, so it cannot be padded with {self.values[name]!r}. "
                "Give it another value in `padding`, or cast the column."
            ) from error


def _scatter(items: pa.Array, places: buffers.Array, size: int, filler: pa.Array) -> pa.Array:
    """An array of `size` with `items` at `places`, and `filler` everywhere else."""
    if items.type.id in buffers.NUMBERS and not items.null_count and not filler.null_count:
        numbers = to_numpy(filler).repeat(size)
        numbers[places] = to_numpy(items)
        return from_numpy(numbers)
    sources = np.full(size, len(items))
    sources[places] = np.arange(len(items))
    return take(pa.concat_arrays([items, filler]), from_numpy(sources))


def _filled(like: Any, value: Any) -> Any:
    return [_filled(item, value) for item in like] if isinstance(like, list) and not isinstance(value, list) else value


def _has_free_length(field: pa.Field) -> bool:
    is_list = pa.types.is_list(field.type) or pa.types.is_large_list(field.type)
    return bool(is_list) and getattr(feature_of(field), "shape", (None,))[0] is None


def _holds_numbers(kind: pa.DataType) -> bool:
    if kind.id in buffers.LISTS:
        return _holds_numbers(kind.value_type)
    return kind.id in buffers.NUMBERS or kind.id == buffers.BOOL
