"""`tokenize`: a column of text to columns of ids and masks, from Arrow to Arrow."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from arrowset.arguments import as_names
from arrowset.errors import ArgumentError, TokenizerError, missing_column
from arrowset.run.change import Change
from arrowset.schema.arrays import offsets_of
from arrowset.table.stored import Stored
from arrowset.table.view import View
from arrowset.tokenizer.layout import Layout
from arrowset.tokenizer.pipeline import Pipeline
from arrowset.tokenizer.plan import SAMPLES, Options, Plan
from arrowset.tokenizer.texts import Texts, holds_text
from arrowset.tokenizer.tokenizer import as_tokenizer

# Large enough that NumPy's cost for each call vanishes, and small enough that a batch's arrays stay in the CPU's cache.
_BATCH_BYTES = 2 << 20
# A small job gets smaller batches, so that the threads finish together.
_FEWEST_BATCHES = 16
_MOST_BATCH_BYTES = 64 << 20
_UNWEIGHED_ROWS = 100
# What a row costs however short its text is, in bytes of text.
_ROW_BYTES = 16


@dataclass(frozen=True)
class Tokenize:
    """Tokenizes `columns`, a text and perhaps its pair. `job_bytes` tells the engine how much text is coming."""

    pipeline: Pipeline
    plan: Plan
    columns: tuple[str, ...]
    remove_columns: tuple[str, ...] = ()
    job_bytes: int = 0
    most_rows: int = _BATCH_BYTES

    @classmethod
    def of(
        cls,
        tokenizer: Any,
        column: str,
        pair_column: str | None,
        remove_columns: str | Sequence[str] | None,
        options: Options,
    ) -> "Tokenize":
        """The operation for the arguments of `Dataset.tokenize`."""
        columns = (column,) if pair_column is None else (column, pair_column)
        removed = as_names(remove_columns)
        return cls(*as_tokenizer(tokenizer).plan(options), columns, removed)

    def fitted_to(self, source: View) -> "Tokenize":
        """This operation, checked against `source` and told its size."""
        self._check(source.schema)
        most_rows = min(_rows_within_limit(source.locate(name)[0], source.num_rows) for name in self.columns)
        return replace(self, job_bytes=int(self._row_bytes(source) * source.num_rows), most_rows=most_rows)

    def _row_bytes(self, source: View) -> float:
        return sum(stored.row_bytes_at(selection) for stored, selection in map(source.locate, self.columns))

    def _check(self, schema: pa.Schema) -> None:
        """Raise unless the columns exist and hold text."""
        for name in (*self.columns, *self.remove_columns):
            if name not in schema.names:
                raise missing_column(name, schema.names)
        for name in self.columns:
            kind, words_given = schema.field(name).type, self.plan.words_given
            if holds_text(kind, words_given):
                continue
            if holds_text(kind, not words_given):
                remedy = f"Pass is_split_into_words={not words_given}."
            else:
                remedy = "Choose another column, or cast this one to strings."
            wanted = "lists of words" if words_given else "text"
            raise TokenizerError(f"Column {name!r} holds {kind}, not {wanted}, so it cannot be tokenized. {remedy}")

    @property
    def pads_to_longest(self) -> bool:
        """Whether it needs the length of the longest row, which `measuring` finds and `padded_to` takes."""
        return self.plan.padding is not None and self.plan.padding.length is None

    def measuring(self, source: View) -> "Tokenize":
        """The operation whose only column is the length of each row before padding."""
        plan = self.plan._replace(keys=("length",), padding=None)
        return replace(self, plan=plan, remove_columns=tuple(source.names))

    def padded_to(self, measured: View) -> "Tokenize":
        """This operation, given the result of `measuring`."""
        import pyarrow.compute as pc

        assert self.plan.padding is not None
        length = pc.max(measured.column("length")).as_py() or 0
        return replace(self, plan=self.plan._replace(padding=self.plan.padding._replace(length=length)))

    @property
    def threads(self) -> bool:
        return self.pipeline.repeatable

    def reads(self, source: View) -> Sequence[str]:
        return self.columns

    def batch_rows(self, source: View) -> int:
        padded = self.plan.padding.width(0) if self.plan.padding else 0
        size = min(max(self.job_bytes // _FEWEST_BATCHES, _BATCH_BYTES // 8), _BATCH_BYTES)
        rows = size // int(self._row_bytes(source) + padded + _ROW_BYTES)
        return max(min(rows, self.most_rows), 1)

    def __call__(self, batch: View, start: int) -> Change:
        if self.pads_to_longest:
            raise ArgumentError("A stream has no known longest row. Pass padding='max_length', or pad each batch.")
        self._check(batch.schema)
        self.pipeline.engine.expect(self.job_bytes)
        sides = [Texts(batch.column(name), self.plan.words_given) for name in self.columns]
        layout = Layout(self.pipeline, self.plan, sides, start)
        new = pa.Table.from_arrays([layout.column(key).arrow() for key in self.plan.keys], list(self.plan.keys))
        kept = [name for name in batch.names if name not in self.remove_columns]
        rows = layout.samples if SAMPLES in self.plan.keys else None
        return Change(new, tuple(dict.fromkeys([*kept, *self.plan.keys])), len(layout), rows)


def _rows_within_limit(stored: Stored, selected: int) -> int:
    """The fewest adjacent rows that may add up to `_MOST_BATCH_BYTES`: long documents tend to come together."""
    if selected < stored.data.num_chunks:  # Weighing every chunk would take longer than the job.
        return _UNWEIGHED_ROWS
    ends = offsets_of(np.array([chunk.nbytes for chunk in stored.data.chunks], np.int64))
    reached = np.interp(ends + _MOST_BATCH_BYTES, ends, stored.bounds, right=_BATCH_BYTES + len(stored))
    return int((reached - stored.bounds).min())
