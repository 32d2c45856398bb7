"""`filter` with a function. It writes only the numbers of the rows that stay."""

import marshal
from collections.abc import Sequence, Sized
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from arrowset.errors import ArgumentError, ArgumentTypeError
from arrowset.ops.function.call import Call, Outcome
from arrowset.run.change import NO_COLUMNS, Change
from arrowset.schema.numbers import as_ndarray
from arrowset.table.buffers import mask_of
from arrowset.table.view import View

_BATCHES_AT_ONCE = 64
_BYTES_AT_ONCE = 1 << 19
_TRUTH_OF_LETTERS = bytes(letter not in b"FN" for letter in range(256))  # False and None.


@dataclass(frozen=True)
class Filter:
    call: Call
    threads = False

    @property
    def grain(self) -> int | None:
        return None if self.call.is_async else self.call.batch_size if self.call.batched else 1

    def reads(self, source: View) -> Sequence[str]:
        return self.call.reads(source)

    def batch_rows(self, source: View) -> int:
        rows = self.call.batch_rows(source)
        if self.grain is None:
            return rows
        # A filter's output is small, so several batches go at once, and share the runner's cost for each unit.
        return rows * max(min(source.project(self.reads(source)).rows_in(_BYTES_AT_ONCE) // rows, _BATCHES_AT_ONCE), 1)

    def __call__(self, batch: View, start: int) -> Change:
        masks = [self._mask(outcome) for outcome in self.call(batch, start, watched=False)]
        return keeping(batch, masks[0] if len(masks) == 1 else np.concatenate(masks))

    def _mask(self, outcome: Outcome) -> NDArray[np.bool_]:
        if not self.call.batched or not outcome.results:
            return truths(outcome.results)
        flags, count = outcome.results[0], outcome.cells.batch.num_rows
        if not hasattr(flags, "__iter__") or isinstance(flags, str | dict) or getattr(flags, "ndim", 1) == 0:
            raise ArgumentTypeError(
                f"For {self.call.place(outcome)}, the function returned a {type(flags).__name__}. "
                "With batched=True it must return one flag for each row."
            )
        mask = truths(flags if isinstance(flags, Sized) else list(flags))
        if len(mask) != count:
            raise ArgumentError(
                f"For {self.call.place(outcome)}, the function returned {len(mask)} flags. It must return {count}."
            )
        return mask


def truths(flags: Any) -> NDArray[np.bool_]:
    """Whether each of `flags` is true."""
    if isinstance(flags, pa.Array | pa.ChunkedArray):
        return mask_of(flags.cast(pa.bool_()))
    if hasattr(flags, "__array__") and (array := as_ndarray(flags)).dtype.kind in "biu" and array.size == len(array):
        return array.astype(np.bool_).ravel()
    if type(flags) is list and flags and type(flags[0]) is bool:
        with suppress(ValueError):  # The fastest way to read a list of bools: `marshal` gives each one letter.
            if len(letters := marshal.dumps(flags, 2)[5:]) == len(flags):
                return np.frombuffer(letters.translate(_TRUTH_OF_LETTERS), np.bool_)
    # Under a table format, comparing a row's column gives a column of one flag.
    columns = {kind for kind in set(map(type, flags)) if hasattr(kind, "__array__") and issubclass(kind, Sized)}
    if columns:
        flags = [bool(as_ndarray(flag) if type(flag) in columns else flag) for flag in flags]
    return np.fromiter(flags, np.bool_, len(flags))


def keeping(batch: View, mask: NDArray[np.bool_]) -> Change:
    """The change that keeps the rows of `batch` where `mask` is true."""
    rows = mask.nonzero()[0]
    return Change(NO_COLUMNS, tuple(batch.names), len(rows), rows)
