"""The rows of a tokenizer's result, laid out as runs.

Every row is the same series of runs: padding, special tokens and a window of each text, of which only the lengths
differ from row to row. So a mask is one `repeat` of a value for each run, and the ids are such a mask with the texts'
tokens copied over it. No column is made until it is asked for.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from arrowset.schema.arrays import offsets_of
from arrowset.tokenizer.pipeline import Pipeline
from arrowset.tokenizer.plan import SAMPLES, Plan
from arrowset.tokenizer.ragged import Ragged
from arrowset.tokenizer.runs import Ints, covered, take_runs
from arrowset.tokenizer.template import SPECIAL, Piece, count_special
from arrowset.tokenizer.texts import Texts
from arrowset.tokenizer.trimming import space_counts, trim
from arrowset.tokenizer.windows import cut

if TYPE_CHECKING:
    from arrowset.tokenizer.engine import Encoded

PADDING = -2


class Layout:
    """Encodes `sides`, which are the texts and perhaps their pairs. `first_row` is the number of the first text."""

    def __init__(self, pipeline: Pipeline, plan: Plan, sides: Sequence[Texts], first_row: int = 0) -> None:
        self.pipeline, self.plan, self.sides, self._first_row = pipeline, plan, sides, first_row
        # With dropout a second encoding would differ, so all that may be asked for is kept from the first.
        everything = not pipeline.repeatable
        self._encoded = self._encode(offsets=everything or "offset_mapping" in plan.keys, words=everything)
        bounds = [side.row_bounds(encoded) for side, encoded in zip(sides, self._encoded, strict=True)]
        lengths = [np.diff(side) for side in bounds]
        masks = [side.nulls for side in sides if side.nulls is not None]
        nulls = np.any(masks, axis=0) if masks else None
        if nulls is not None:
            lengths = [side * ~nulls for side in lengths]

        self.pieces = pipeline.template.pieces(len(sides) == 2, plan.add_special_tokens)
        self.samples, self.windows = cut(lengths, plan.truncation, count_special(self.pieces), first_row)
        self.nulls = None if nulls is None else nulls[self.samples]
        self._starts = [side[self.samples] + window.starts for side, window in zip(bounds, self.windows, strict=True)]
        self.runs = np.ones((len(self.samples), len(self.pieces)), np.int64)
        for index, piece in enumerate(self.pieces):
            if piece.side != SPECIAL:
                self.runs[:, index] = self.windows[piece.side].lengths
        self._pad()
        if self.nulls is not None:
            self.runs[self.nulls] = 0
        self._run_bounds = offsets_of(self.runs.reshape(-1))
        self.bounds = self._run_bounds[:: len(self.pieces)].copy()

    def _encode(self, *, offsets: bool, words: bool) -> list["Encoded"]:
        return [side.encode(self.pipeline.engine, offsets=offsets, words=words) for side in self.sides]

    def _pad(self) -> None:
        padding = self.plan.padding
        if padding is None:
            return
        lengths = self.runs.sum(axis=1)
        leading = np.diff(self.samples, prepend=-1) > 0
        missing = np.maximum(padding.width(lengths[leading].max(initial=0)) - lengths, 0)
        at = 0 if padding.left else len(self.pieces)
        piece = Piece(PADDING, padding.type_id, padding.type_id, padding.token_id)
        self.pieces = (*self.pieces[:at], piece, *self.pieces[at:])
        self.runs = np.insert(self.runs, at, missing, axis=1)

    def __len__(self) -> int:
        return len(self.samples)

    def column(self, key: str, dtype: Any = None) -> Ragged:
        """One column of the result. Without a `dtype`, it is as narrow as `datasets` stores it."""
        if key == SAMPLES:
            return Ragged(self.samples + self._first_row, None)
        if key == "length":
            return Ragged(np.diff(self.bounds), None, self.nulls)
        if key == "offset_mapping":
            values = self.offsets()
        elif key == "input_ids":
            values = self.ids(dtype or np.int32)
        elif key == "token_type_ids":
            values = self._type_ids(dtype)
        elif key == "attention_mask":
            values = self._fill([piece.side != PADDING for piece in self.pieces], dtype or np.int8)
        else:
            values = self._fill([piece.side < 0 for piece in self.pieces], dtype or np.int8)
        return Ragged(values, self.bounds, self.nulls)

    def ids(self, dtype: Any = np.int32) -> NDArray[Any]:
        """The id of every token."""
        fills = [piece.token_id for piece in self.pieces]
        return self._compose(fills, [encoded.ids for encoded in self._encoded], dtype)

    def words(self) -> NDArray[np.int32]:
        """The word of every token, or -1."""
        encoded = self._encoded if self._encoded[0].words is not None else self._encode(offsets=False, words=True)
        return self._compose([-1] * len(self.pieces), [side.words for side in encoded], np.int32)

    def offsets(self) -> Ints:
        """The characters of every token, as [tokens, 2]."""
        encoded = self._encoded if self._encoded[0].offsets is not None else self._encode(offsets=True, words=False)
        offsets = self._compose_pairs([side.offsets for side in encoded]).astype(np.int64)
        if self.pipeline.template.trims:
            counts = [space_counts(self.pipeline, *side) for side in zip(self.sides, encoded, strict=True)]
            spaces = self._compose_pairs(counts)
            for add_prefix_space in self.pipeline.template.trims:
                trim(offsets, spaces, self._run_bounds, add_prefix_space)
        return offsets

    def _type_ids(self, dtype: Any) -> NDArray[Any]:
        types = np.tile([piece.type_id for piece in self.pieces], (len(self), 1))
        for index, piece in enumerate(self.pieces):
            if piece.overflow_type != piece.type_id:
                types[self.windows[piece.side].numbers > 0, index] = piece.overflow_type
        narrow = np.int8 if max(piece.type_id for piece in self.pieces) < 128 else np.int64
        return types.astype(dtype or narrow).repeat(self.runs.reshape(-1))

    def _fill(self, values: Sequence[int], dtype: Any) -> NDArray[Any]:
        """Every token with the value of its run."""
        if len(set(values)) == 1:
            return np.full(self.bounds[-1], values[0], dtype)
        return np.tile(np.array(values, dtype), len(self)).repeat(self.runs.reshape(-1))

    def _compose(self, fills: Sequence[int], sources: Sequence[Any], dtype: Any) -> NDArray[Any]:
        """Every token with its value in `sources`, which has an array a side, or else with that of its run."""
        texts = [(index, piece.side) for index, piece in enumerate(self.pieces) if piece.side >= 0]
        kept = [take_runs(sources[side], self._starts[side], self.runs[:, index]) for index, side in texts]
        if len(kept) == 1 and len(kept[0]) == self.bounds[-1]:
            return kept[0].astype(dtype, copy=False)
        values = self._fill(fills, dtype)
        for (index, _), tokens in zip(texts, kept, strict=True):
            starts = self._run_bounds[index : -1 : len(self.pieces)]
            values[covered(starts, self.runs[:, index], len(values))] = tokens
        return values

    def _compose_pairs(self, sources: Sequence[Any]) -> NDArray[np.int32]:
        """`_compose` for two int32 a token, moved as one int64, with zeros outside the texts."""
        packed = [np.ascontiguousarray(source).view(np.int64).reshape(-1) for source in sources]
        return self._compose([0] * len(self.pieces), packed, np.int64).view(np.int32).reshape(-1, 2)
